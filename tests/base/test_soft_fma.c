/* The multiply-add that the mingw-w64 build falls back on, against this system's. */
#include <float.h>

#include "base/windows/soft_fma.h"
#include "support/harness.h"

static bool same(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static void check(double a, double b, double c) {
    if (!same(kw_soft_fma(a, b, c), fma(a, b, c))) fail_msg("fma(%a, %a, %a)", a, b, c);
    const float x = (float)a, y = (float)b, z = (float)c;
    if (!same(kw_soft_fmaf(x, y, z), fmaf(x, y, z))) fail_msg("fmaf(%a, %a, %a)", x, y, z);
}

static void special_values(void **state) {
    (void)state;
    const double values[] = {0,       1,       1 + DBL_EPSILON, 0.5,     3,        DBL_TRUE_MIN,
                             DBL_MIN, DBL_MAX, FLT_TRUE_MIN,    FLT_MAX, INFINITY, NAN};
    const int64_t count = COUNT_OF(values);
    for (int64_t i = 0; i < 4 * count * count * count; i++)
        check(values[i / 4 % count] * (i & 1 ? -1 : 1), values[i / 4 / count % count],
              values[i / 4 / count / count] * (i & 2 ? -1 : 1));
}

/* Short significands make ties. */
static double random_number(random_state *random, int twos) {
    const int bits = 1 + (int)random_below(random, 53);
    const double significand = 1 + ldexp(floor(ldexp(random_uniform(random), bits)), -bits);
    return ldexp(random_below(random, 2) ? significand : -significand, twos);
}

static void ties_cancellation_and_the_ends_of_the_range(void **state) {
    (void)state;
    const int centres[] = {0, -70, 63, -530, 511};
    random_state random = {1};
    for (uint64_t round = 0; round < test_rounds(300000); round++) {
        const int twos = RANDOM_CHOICE(&random, centres) + (int)random_below(&random, 21) - 10;
        const double a = random_number(&random, twos), b = random_number(&random, twos);
        check(a, b, random_number(&random, 2 * twos + (int)random_below(&random, 281) - 140));
        check(a, b, -a * b);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(special_values),
        cmocka_unit_test(ties_cancellation_and_the_ends_of_the_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
