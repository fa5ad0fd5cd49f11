/* sin, cos and tan, of x = n pi/2 + r with |r| about pi/4 at most. */
#include "formula/maths/maths.h"
#include "formula/maths/notation.h"

/* In z = r^2: (sin(r) / r - 1) / z, (cos(r) - 1) / z and (tan(r) / r - 1) / z. */
static fit sin_tail = {{3, {-0.166666538, 0.00833212864, -0.000195104338}},
                       {6,
                        {-0.16666666666666632, 0.008333333333322394, -0.00019841269829791824,
                         2.7557313686064705e-06, -2.505075715516634e-08, 1.589673768554071e-10}}};
static fit cos_tail = {{4, {-0.5, 0.0416666158, -0.00138865854, 2.43745617e-05}},
                       {7,
                        {-0.5, 0.04166666666666647, -0.0013888888888861923, 2.480158728405459e-05,
                         -2.7557313106791696e-07, 2.087558078064989e-09, -1.1353214062927816e-11}}};
static fit tan_tail = {
    {7,
     {0.333333522, 0.133325532, 0.0540727824, 0.0212142207, 0.0110156657, -0.000142775345,
      0.0044928412}},
    {15,
     {0.3333333333333338, 0.13333333333325745, 0.0539682539726823, 0.021869488405409143,
      0.00886323782298637, 0.003592101927981387, 0.0014560380498432508, 0.0005889022307096322,
      0.00024361631229445575, 8.390477719051948e-05, 6.659021538829212e-05, -2.4832439577408706e-05,
      4.7965012452844215e-05, -2.3940662280357672e-05, 9.724675710451541e-06}}};

/* Each part is rounded down, and so positive, which keeps the sign of a zero. */
static const double half_pi[2][3] = {
    {0x1.921fb4p+0, 0x1.4442d0p-24, 0x1.846988p-48},
    {0x1.921fb54442d18p+0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e08p-107}};

/* The digits of 2/pi after the point, in base 2^24 and in base 2^53. */
static const uint64_t digits_f32[] = {0xA2F983, 0x6E4E44, 0x1529FC, 0x2757D1, 0xF534DD,
                                      0xC0DB62, 0x95993C, 0x439041, 0xFE5163};
static const uint64_t digits_f64[] = {
    0x145F306DC9C882, 0x14A7F09D5F47D4, 0x1A6EE06DB14ACC, 0x13C439041FE516, 0x757BD778AC36E,
    0x91B8E909374B8,  0x324977504E8C,   0x121CFE1DEB1CB1, 0x534E7DD1046BE,  0x14BAED1213A671,
    0x18135A2FBF209C, 0x191D639835339F, 0x93908BF177BF2,  0xA0EC7FE25FFF7,  0x102CC07F79788C,
    0xB5A0A6D1F6D36,  0xFD9E4F96136E9,  0x1D18FD9A797FA8, 0x16BA93DD63F5F2, 0x1F17B3D0739F78,
    0x14A525D4D7F6BF, 0xC47E357421580,  0x198237E3DB5D5F};

typedef enum { SIN, COS, TAN } function;

/* The low bits of `quadrant` hold n, plus 1 for the cosine. */
typedef struct angle {
    kw_id quadrant, r;
} angle;

static kw_id evaluate(kw_code *c, function which, angle x) {
    const kw_id one = num(c, 1);
    const kw_id z = mul(c, x.r, x.r);
    /* Only the exponent and the last bit are kept: a negative n borrows from all the others. */
    const double base = ldexp(1, fraction_bits(c));
    const kw_id is_even = equal(c, bit_and(c, x.quadrant, num(c, base + 1)), num(c, base));
    if (which == TAN) {
        const kw_id tangent = mul_add(c, mul(c, x.r, z), polynomial(c, tan_tail, z), x.r);
        return choose(c, is_even, tangent, divide(c, num(c, -1), tangent));
    }
    const kw_id sine = mul(c, x.r, mul_add(c, polynomial(c, sin_tail, z), z, one));
    const kw_id cosine = mul_add(c, polynomial(c, cos_tail, z), z, one);
    const kw_id half_turns = shift_left(c, x.quadrant, c->type == KW_F64 ? 62 : 30);
    return flip_sign(c, choose(c, is_even, sine, cosine), half_turns);
}

/* Cody and Waite's reduction. */
static angle reduce_moderate(kw_code *c, kw_id x, kw_id shift) {
    angle reduced = {mul_add(c, x, num(c, 2 / KW_PI), shift), x};
    const kw_id n = sub(c, reduced.quadrant, shift);
    for (int i = 0; i < 3; i++)
        reduced.r = neg_mul_add(c, n, num(c, half_pi[c->type == KW_F64][i]), reduced.r);
    return reduced;
}

static twofold exact_sum(kw_code *c, kw_id a, kw_id b) {
    const kw_id high = add(c, a, b);
    const kw_id of_b = sub(c, high, a);
    return (twofold){high, add(c, sub(c, a, sub(c, high, of_b)), sub(c, b, of_b))};
}

enum { WINDOW = 5 }; /* digits, which leave an error of 2^-71 in f32 and 2^-158 in f64 */

/* Finds the digits of 2/pi that matter to x: earlier ones only add whole turns. Returns x, scaled
 * down by the digits that were passed over. */
static kw_id slide_window(kw_code *c, kw_id x, kw_id window[WINDOW]) {
    const bool wide = c->type == KW_F64;
    const uint64_t *digits = wide ? digits_f64 : digits_f32;
    const int count = wide ? KW_COUNT_OF(digits_f64) : KW_COUNT_OF(digits_f32);
    const int bits = fraction_bits(c) + 1;
    for (int i = 0; i < WINDOW; i++)
        window[i] = num(c, (double)digits[i]);
    for (int first = 1; first + WINDOW <= count; first++) {
        const kw_id slides = less_equal(c, num(c, ldexp(2, 2 * bits)), magnitude(c, x));
        x = choose(c, slides, mul(c, x, num(c, ldexp(1, -bits))), x);
        for (int i = 0; i < WINDOW; i++)
            window[i] = choose(c, slides, num(c, (double)digits[first + i]), window[i]);
    }
    return x;
}

/* Payne and Hanek's reduction, in floating point. Each product is split exactly, and the pieces are
 * summed largest first. Their sum is exact until all that can cancel has done so. */
static angle reduce_huge(kw_code *c, kw_id x, kw_id shift) {
    enum { LARGE_PIECES = 3, PIECES_WITH_UNITS = 5 };
    kw_id window[WINDOW];
    kw_id scaled = slide_window(c, x, window);
    kw_id quadrant = shift;
    twofold sum = {num(c, 0), num(c, 0)};
    kw_id product = 0;
    for (int i = 0; i < 2 * WINDOW - 1; i++) {
        if (i % 2 == 0) {
            scaled = mul(c, scaled, num(c, ldexp(0.5, -fraction_bits(c))));
            product = mul(c, scaled, window[i / 2]);
        }
        kw_id piece = i % 2 ? mul_add(c, scaled, window[i / 2], neg(c, product)) : product;
        if (i < LARGE_PIECES)
            piece = neg_mul_add(c, nearest(c, mul(c, piece, num(c, 0.25))), num(c, 4), piece);
        const twofold added = exact_sum(c, sum.high, piece);
        sum = (twofold){added.high, add(c, added.low, sum.low)};
        if (i >= PIECES_WITH_UNITS) continue;
        const kw_id units = nearest(c, sum.high);
        quadrant = add(c, quadrant, units);
        sum = exact_sum(c, sub(c, sum.high, units), sum.low);
    }
    const twofold unit = twofold_constant(c, KW_PI / 2, KW_PI_REST / 2);
    const kw_id small = mul_add(c, sum.high, unit.low, mul(c, sum.low, unit.high));
    return (angle){quadrant, mul_add(c, sum.high, unit.high, small)};
}

static kw_id circular(kw_code *c, function which, kw_id x) {
    const kw_id shift = rounder(c, which == COS);
    const kw_id usual = evaluate(c, which, reduce_moderate(c, x, shift));
    const kw_id is_huge = less(c, num(c, pick(c, 0x1p16, 0x1p39)), magnitude(c, x));
    kw_code_open_rare(c, is_huge);
    return kw_code_close_rare(c, is_huge, evaluate(c, which, reduce_huge(c, x, shift)), usual);
}

kw_id kw_expand_sin(kw_code *c, kw_id x) {
    return circular(c, SIN, x);
}

kw_id kw_expand_cos(kw_code *c, kw_id x) {
    return circular(c, COS, x);
}

kw_id kw_expand_tan(kw_code *c, kw_id x) {
    return circular(c, TAN, x);
}
