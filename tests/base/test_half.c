#include "base/half.h"
#include "support/harness.h"

enum { HALF_INFINITY = 0x7C00 };

static void every_half_has_its_value(void **state) {
    (void)state;
    for (int bits = 0; bits < HALF_INFINITY; bits++) {
        const int exponent = bits >> 10;
        const double value = exponent ? ldexp(1024 + bits % 1024, exponent - 25) : ldexp(bits, -24);
        assert_true(kw_half_to_float((uint16_t)bits) == value);
        assert_true(kw_half_to_float((uint16_t)(bits | 0x8000)) == -value);
        assert_int_equal(kw_half_from_double(-value), bits | 0x8000);
    }
    assert_true(kw_half_to_float(HALF_INFINITY) == INFINITY);
    assert_true(isnan(kw_half_to_float(kw_half_from_double(NAN))));
}

static void every_midpoint_rounds_to_even(void **state) {
    (void)state;
    for (int bits = 0; bits < HALF_INFINITY; bits++) {
        const double above =
            bits + 1 < HALF_INFINITY ? kw_half_to_float((uint16_t)(bits + 1)) : 65536;
        const double midpoint = (kw_half_to_float((uint16_t)bits) + above) / 2;
        assert_int_equal(kw_half_from_double(midpoint), bits + bits % 2);
        assert_int_equal(kw_half_from_double(nextafter(midpoint, 0)), bits);
        assert_int_equal(kw_half_from_double(nextafter(midpoint, INFINITY)), bits + 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_has_its_value),
        cmocka_unit_test(every_midpoint_rounds_to_even),
    };
    return cmocka_run_group_tests_name("half", tests, NULL, NULL);
}
