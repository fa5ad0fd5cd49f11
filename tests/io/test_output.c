/* Files are written whole or not at all. */
#include <math.h>
#include <sys/stat.h>

#include "io/files.h"

static kw_output *start(const char *path, const kw_output_options *options, double value) {
    kw_output *output;
    succeeds(kw_output_create(path, options, &output, message, sizeof message));
    succeeds(kw_output_write(output, KW_F64, 0, NULL, &value, message, sizeof message));
    return output;
}

static void expect_text(const char *path, const char *expected) {
    char text[100];
    get(path, text, sizeof text);
    assert_string_equal(text, expected);
}

static void nothing_changes_before_the_commit(void **state) {
    (void)state;
    clear_folder();
    put("a.csv", "old", 3);
    kw_output *output = start("a.csv", NULL, 7);
    expect_text("a.csv", "old");
    kw_output_destroy(output);
    expect_text("a.csv", "old");
    assert_int_equal(clear_folder(), 1);
}

static void only_plain_npy_is_mapped(void **state) {
    (void)state;
    static const char *const names[] = {"a.npy", "a.npy.gz", "a.csv"};
    const double value = 7;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        kw_output *output;
        void *data;
        succeeds(kw_output_create(names[i], NULL, &output, message, sizeof message));
        assert_int_equal(kw_output_map(output, KW_F64, 0, NULL, &data, NULL, 0),
                         i == 0 ? KW_OK : KW_UNSUPPORTED);
        if (data)
            memcpy(data, &value, sizeof value);
        else
            succeeds(kw_output_write(output, KW_F64, 0, NULL, &value, message, sizeof message));
        succeeds(kw_output_commit(&output, 1, message, sizeof message));
        kw_output_destroy(output);
        kw_table *table = load(names[i], NULL);
        assert_memory_equal(kw_table_data(table), &value, sizeof value);
        kw_table_destroy(table);
    }
}

static void a_failed_commit_takes_back_the_others(void **state) {
    (void)state;
    clear_folder();
    put("old.csv", "old", 3);
    kw_output *outputs[] = {start("old.csv", NULL, 1), start("new.csv", NULL, 2),
                            start("blocked.csv", NULL, 3)};
    assert_int_equal(mkdir("blocked.csv", 0700), 0);
    fails(kw_output_commit(outputs, 3, message, sizeof message), "blocked.csv: cannot replace");
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        kw_output_destroy(outputs[i]);
    expect_text("old.csv", "old");
    assert_int_equal(clear_folder(), 2);
}

static void keeps_links_and_modes(void **state) {
    (void)state;
    clear_folder();
    put("real.csv", "old", 3);
    assert_int_equal(chmod("real.csv", 0640) | symlink("real.csv", "link.csv"), 0);
    kw_output *outputs[] = {start("link.csv", NULL, 1), start("other.csv", NULL, 2)};
    succeeds(kw_output_commit(outputs, 2, message, sizeof message));
    kw_output_destroy(outputs[0]);
    kw_output_destroy(outputs[1]);
    expect_text("real.csv", "1\n");
    struct stat facts;
    assert_int_equal(stat("real.csv", &facts), 0);
    assert_int_equal(facts.st_mode & 0777, 0640);
    assert_int_equal(clear_folder(), 3);
}

static void refuses_one_file_under_two_names(void **state) {
    (void)state;
    clear_folder();
    kw_output *outputs[] = {start("a.csv", NULL, 1), start("./a.csv", NULL, 2)};
    fails(kw_output_commit(outputs, 2, message, sizeof message), "two outputs");
    kw_output_destroy(outputs[0]);
    kw_output_destroy(outputs[1]);
    assert_int_equal(clear_folder(), 0);
}

static void refuses_values_that_the_format_cannot_hold(void **state) {
    (void)state;
    clear_folder();
    fails(save("a.bvecs", KW_I64, 1, 2, (const int64_t[]){255, -1}), "element 1 is -1");
    fails(save("a-ubyte", KW_I32, 1, 1, &(int32_t){256}), "is 256");
    fails(save("a.ivecs", KW_F64, 1, 1, &(double){0.5}), "is 0.5");
    fails(save("a.ivecs", KW_F32, 1, 1, &(float){NAN}), "is nan");
    fails(save("a.idx", KW_I64, 1, 1, &(int64_t){1LL << 31}), "is 2147483648");
    fails(save("a.fvecs", KW_I64, 1, 1, &(int64_t){(1 << 24) + 1}), "is 16777217");
    fails(save("a.fvecs", KW_I64, 1, 1, &(int64_t){(1LL << 60) + 1}), "cannot hold");
    fails(save("a.fvecs", KW_F64, 1, 1, &(double){0.1}), "is 0.1");
    fails(save("a.fvecs", KW_F32, 1, 0, NULL), "0 columns");
    fails(save("a.png", KW_U8, 1, 1, "x"), "end it in one of .csv");
    fails(save("absent/a.npy", KW_U8, 1, 1, "x"), "No such file");
    assert_int_equal(clear_folder(), 0);
}

static void rounds_when_asked_but_never_overflows(void **state) {
    (void)state;
    kw_output_options options;
    kw_output_options_init(&options, sizeof options);
    options.round = 1;
    kw_output *output = start("a.fvecs", &options, 0.1);
    succeeds(kw_output_commit(&output, 1, message, sizeof message));
    kw_output_destroy(output);
    kw_table *table = load("a.fvecs", NULL);
    assert_true(*(float *)kw_table_data(table) == 0.1F);
    kw_table_destroy(table);

    succeeds(kw_output_create("a.fvecs", &options, &output, message, sizeof message));
    fails(kw_output_write(output, KW_F64, 0, NULL, &(double){1e39}, message, sizeof message),
          "1e39");
    fails(kw_output_commit(&output, 1, message, sizeof message), "has failed");
    kw_output_destroy(output);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_changes_before_the_commit),
        cmocka_unit_test(only_plain_npy_is_mapped),
        cmocka_unit_test(a_failed_commit_takes_back_the_others),
        cmocka_unit_test(keeps_links_and_modes),
        cmocka_unit_test(refuses_one_file_under_two_names),
        cmocka_unit_test(refuses_values_that_the_format_cannot_hold),
        cmocka_unit_test(rounds_when_asked_but_never_overflows),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
