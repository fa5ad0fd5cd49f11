#include "base/system.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/sizes.h"

enum { PATH_SIZE = 1024 };

int64_t kw_process_id(void) {
    return getpid();
}

/* Reads up to two numbers from a group's file. One that is missing, or is "max", reads as 0. */
static void read_numbers(const char *root, const char *group, const char *name,
                         int64_t numbers[2]) {
    char path[3 * PATH_SIZE];
    char line[64] = "";
    (void)snprintf(path, sizeof path, "%s%s/%s", root, group, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file)) line[0] = '\0';
        (void)fclose(file);
    }
    char *rest = NULL;
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t cpus_of_group(int64_t cpus, const char *root, const char *group) {
    int64_t quota[2]; /* time, and the period that it is granted for */
    read_numbers(root, group, "cpu.max", quota);
    if (quota[0] <= 0) { /* version 1 has a tree for each controller */
        char tree[PATH_SIZE];
        int64_t period[2];
        (void)snprintf(tree, sizeof tree, "%s/cpu", root);
        read_numbers(tree, group, "cpu.cfs_quota_us", quota);
        read_numbers(tree, group, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? kw_min(cpus, kw_ceil_div(quota[0], quota[1])) : cpus;
}

int32_t kw_cpus_within_quota(int32_t cpus, const char *membership, const char *root) {
    int64_t allowed = cpus_of_group(cpus, root, "");
    FILE *file = fopen(membership, "re");
    if (!file) return (int32_t)allowed;
    for (char line[PATH_SIZE]; fgets(line, sizeof line, file);) {
        /* "0::/group" in version 2; "4:cpu,cpuacct:/group" in version 1 */
        char *group = strchr(line, '/');
        if (!group || !(strstr(line, "::/") || strstr(line, "cpu:/") || strstr(line, ":cpu,")))
            continue;
        for (char *end = group + strcspn(group, "\n"); end > group; end = strrchr(group, '/')) {
            *end = '\0';
            allowed = cpus_of_group(allowed, root, group);
        }
    }
    (void)fclose(file);
    return (int32_t)allowed;
}

int32_t kw_usable_cpus(void) {
    cpu_set_t set;
    const int64_t cpus =
        sched_getaffinity(0, sizeof set, &set) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&set);
    return kw_cpus_within_quota((int32_t)kw_max(cpus, 1), "/proc/self/cgroup", "/sys/fs/cgroup");
}

void kw_prefer_large_pages(void *block, int64_t bytes) {
    const int64_t page = 2 * KW_MIB;
    if (bytes < 2 * page) return;
    const int64_t lead = (int64_t)(-(uintptr_t)block % (uintptr_t)page);
    madvise((char *)block + lead, (size_t)((bytes - lead) / page * page), MADV_HUGEPAGE);
}

bool kw_may_have_gpu(void) {
#if defined(__linux__)
    /* Through which Mesa, NVIDIA, AMD, WSL, Mali and Adreno drivers work. */
    static const char *const nodes[] = {"/dev/dri", "/dev/nvidiactl", "/dev/kfd",
                                        "/dev/dxg", "/dev/mali0",     "/dev/kgsl-3d0"};
    for (int i = 0; i < KW_COUNT_OF(nodes); i++)
        if (access(nodes[i], F_OK) == 0) return true;
    return false;
#else
    return true;
#endif
}
