/* CPU quotas, read from a made-up control-group tree in a temporary working folder. */
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "support/harness.h"

static void put(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static int32_t cpus_of_64(void) {
    return kw_cpus_within_quota(64, "membership", ".");
}

static void quota_rounds_up(void **state) {
    (void)state;
    assert_int_equal(cpus_of_64(), 64);
    put("membership", "0::/\n");
    put("cpu.max", "250000 100000\n");
    assert_int_equal(cpus_of_64(), 3);
    assert_int_equal(kw_cpus_within_quota(2, "membership", "."), 2);
    put("cpu.max", "max 100000\n");
    assert_int_equal(cpus_of_64(), 64);
}

static void tightest_parent_counts(void **state) {
    (void)state;
    mkdir("pod", 0700);
    mkdir("pod/box", 0700);
    put("membership", "0::/pod/box\n");
    put("pod/box/cpu.max", "800000 100000\n");
    assert_int_equal(cpus_of_64(), 8);
    put("pod/cpu.max", "1000 100000\n");
    assert_int_equal(cpus_of_64(), 1);
}

static void version_1_is_read(void **state) {
    (void)state;
    mkdir("cpu", 0700);
    mkdir("cpu/job", 0700);
    put("membership", "5:cpuset:/other\n4:cpu,cpuacct:/job\n");
    put("cpu/job/cpu.cfs_period_us", "100000\n");
    put("cpu/job/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cpus_of_64(), 64);
    put("cpu/job/cpu.cfs_quota_us", "500000\n");
    assert_int_equal(cpus_of_64(), 5);
}

static void affinity_counts(void **state) {
    (void)state;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(kw_usable_cpus(), 1);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quota_rounds_up),
        cmocka_unit_test(tightest_parent_counts),
        cmocka_unit_test(version_1_is_read),
        cmocka_unit_test(affinity_counts),
    };
    char folder[] = P_tmpdir "/kernweld-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0) return 1;
    const int failed = cmocka_run_group_tests_name("system", tests, NULL, NULL);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failed;
}
