/* Numbers in CSV, against the C library's correctly rounded strtod. */
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "io/files.h"

enum { COUNT = 100000 };

static double values[COUNT];

/* Any finite bits, or in three cases of four an everyday magnitude. */
static double random_double(uint64_t *seed) {
    const uint64_t bits = next_random(seed);
    double value;
    memcpy(&value, &bits, sizeof value);
    if (isfinite(value) && next_random(seed) % 4 == 0) return value;
    return ldexp((double)(int64_t)bits, (int)(next_random(seed) % 120) - 115);
}

static void expect_values(int64_t count) {
    kw_table *table = load("a.csv", NULL);
    assert_int_equal(kw_table_shape(table, 0), count);
    const double *read = kw_table_data(table);
    for (int64_t i = 0; i < count; i++)
        if (read[i] != values[i] || !signbit(read[i]) != !signbit(values[i]))
            fail_msg("line %d: %a is not %a", (int)i + 1, read[i], values[i]);
    kw_table_destroy(table);
}

static void reading_rounds_correctly(void **state) {
    (void)state;
    uint64_t seed = 1;
    FILE *file = fopen("a.csv", "w");
    assert_non_null(file);
    for (int i = 0; i < COUNT; i++) {
        /* Every other one is the midpoint of two doubles, or as near as its digits come. */
        const double value = random_double(&seed) / 2;
        const long double shown = i % 2 ? value : ((long double)value + nextafter(value, 0)) / 2;
        char text[1400];
        const int digits = i % 100 == 0 ? 900 : (int)(next_random(&seed) % 24);
        assert_true(snprintf(text, sizeof text, i % 3 ? "%.*Le" : "%.*Lf", digits, shown) > 0);
        values[i] = strtod(text, NULL);
        assert_true(fprintf(file, "%s\n", text) > 0);
    }
    assert_int_equal(fclose(file), 0);
    expect_values(COUNT);
}

static void a_far_digit_breaks_a_tie(void **state) {
    (void)state;
    char text[2000];
    const int size = snprintf(text, sizeof text,
                              "9007199254740993\n9007199254740993.%0900d\n"
                              "0.%0400de400\n1e-99999999999999999999\n",
                              1, 5);
    put("a.csv", text, (size_t)size);
    memcpy(values, (const double[]){0x1p53, 0x1p53 + 2, 5, 0}, 4 * sizeof(double));
    expect_values(4);
}

static void writing_reads_back_to_the_same_bits(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < COUNT; i++)
        values[i] = i < 2098 ? ldexp(1, i - 1074) : random_double(&seed);
    for (int i = 0; i < 120; i++)
        values[3000 + i] = nextafter(pow(10, i % 40 - 20), i < 40 ? 0 : i < 80 ? INFINITY : 1);
    succeeds(save("a.csv", KW_F64, COUNT, 1, values));
    expect_values(COUNT);
    static char text[32 * COUNT];
    get("a.csv", text, sizeof text);
    char *at = text;
    for (int i = 0; i < COUNT; i++)
        assert_true(strtod(at, &at) == values[i]);
}

static void writing_is_plain(void **state) {
    (void)state;
    const double row[] = {0.1,  -0.0, 1200,    0.0001,  1.5e-5, 1e16,     -12.25,
                          1e23, NAN,  DBL_MAX, 1. / 3., 0.3,    -INFINITY};
    succeeds(save("a.csv", KW_F64, 1, COUNT_OF(row), row));
    char text[200];
    get("a.csv", text, sizeof text);
    assert_string_equal(text, "0.1,-0,1200,0.0001,1.5e-5,1e16,-12.25,1e23,nan,"
                              "1.7976931348623157e308,0.3333333333333333,0.3,-inf\n");
    succeeds(save("a.tsv", KW_I64, 1, 2, (const int64_t[]){INT64_MIN, INT64_MAX}));
    get("a.tsv", text, sizeof text);
    assert_string_equal(text, "-9223372036854775808\t9223372036854775807\n");
}

static void ignores_the_callers_rounding_mode(void **state) {
    (void)state;
    put("a.csv", "0.1\n", 4);
    values[0] = 0.1;
    assert_int_equal(fesetround(FE_DOWNWARD), 0);
    expect_values(1);
    assert_int_equal(fegetround(), FE_DOWNWARD);
    assert_int_equal(fesetround(FE_TONEAREST), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_rounds_correctly),
        cmocka_unit_test(a_far_digit_breaks_a_tie),
        cmocka_unit_test(writing_reads_back_to_the_same_bits),
        cmocka_unit_test(writing_is_plain),
        cmocka_unit_test(ignores_the_callers_rounding_mode),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
