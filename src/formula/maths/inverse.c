/* The inverses of sin, cos and tan. */
#include "formula/maths/maths.h"
#include "formula/maths/notation.h"

/* In z = t^2: (asin(t) / t - 1) / z for |t| <= 1/2, and (atan(t) / t - 1) / z for |t| <= 1. */
static fit asin_tail = {
    {5, {0.166667536, 0.0749524161, 0.0454770885, 0.0241476335, 0.042218525}},
    {12,
     {0.16666666666665383, 0.07500000000343027, 0.04464285682347476, 0.030381959332041786,
      0.022371753499284355, 0.017359771498210042, 0.013884594542049631, 0.012173304875283964,
      0.006510745066274136, 0.01957419448096752, -0.016294512501965747, 0.031959257206670394}}};
static fit atan_tail = {{8,
                         {-0.333331525, 0.199937731, -0.142110556, 0.106660083, -0.075522244,
                          0.0432120152, -0.016368039, 0.00292072352}},
                        {20, {-0.3333333333333307,     0.1999999999995146,    -0.14285714282575074,
                              0.11111111007025647,     -0.0909090700298691,   0.07692279839263498,
                              -0.06666404057423572,    0.05880527814054047,   -0.05253518552052635,
                              0.047223222207196235,    -0.04219178986138974,  0.036641911990471454,
                              -0.029903860984200812,   0.021984857472911932,  -0.013900565073512198,
                              0.007196507556705763,    -0.00288492116251232,  0.0008313229706094337,
                              -0.00015216114535430677, 1.3225107288944469e-05}}};

static kw_id odd_series(kw_code *c, const fit tail, kw_id t, kw_id z) {
    return mul_add(c, mul(c, t, z), polynomial(c, tail, z), t);
}

/* share * pi - x. */
static kw_id from_pi(kw_code *c, double share, kw_id x) {
    const twofold whole = twofold_constant(c, share * KW_PI, share * KW_PI_REST);
    return sub(c, whole.high, sub(c, x, whole.low));
}

/* asin(size) where it is small, and else acos(size) / 2. */
static kw_id small_arc(kw_code *c, kw_id size, kw_id is_small) {
    const kw_id half = num(c, 0.5);
    const kw_id z = choose(c, is_small, mul(c, size, size), neg_mul_add(c, size, half, half));
    return odd_series(c, asin_tail, choose(c, is_small, size, root(c, z)), z);
}

kw_id kw_expand_asin(kw_code *c, kw_id x) {
    const kw_id is_small = less_equal(c, magnitude(c, x), num(c, 0.5));
    const kw_id arc = small_arc(c, magnitude(c, x), is_small);
    return flip_sign(c, choose(c, is_small, arc, from_pi(c, 0.5, add(c, arc, arc))), x);
}

kw_id kw_expand_acos(kw_code *c, kw_id x) {
    const kw_id is_small = less_equal(c, magnitude(c, x), num(c, 0.5));
    const kw_id arc = small_arc(c, magnitude(c, x), is_small);
    const kw_id twice = add(c, arc, arc);
    const kw_id outer = choose(c, less(c, x, num(c, 0)), from_pi(c, 1, twice), twice);
    return choose(c, is_small, from_pi(c, 0.5, flip_sign(c, arc, x)), outer);
}

/* The angle in the first quadrant whose tangent is t, or 1 / t where it is steep. */
static kw_id acute(kw_code *c, kw_id t, kw_id is_steep) {
    const kw_id arc = odd_series(c, atan_tail, t, mul(c, t, t));
    return choose(c, is_steep, from_pi(c, 0.5, arc), arc);
}

kw_id kw_expand_atan(kw_code *c, kw_id x) {
    const kw_id size = magnitude(c, x);
    const kw_id is_steep = less(c, num(c, 1), size);
    const kw_id t = choose(c, is_steep, divide(c, num(c, 1), size), size);
    return flip_sign(c, acute(c, t, is_steep), x);
}

kw_id kw_expand_atan2(kw_code *c, kw_id y, kw_id x) {
    const kw_id rise = magnitude(c, y);
    const kw_id run = magnitude(c, x);
    const kw_id is_steep = less(c, run, rise);
    const kw_id ratio = divide(c, choose(c, is_steep, run, rise), choose(c, is_steep, rise, run));
    /* Two zeros or two infinities have no ratio. */
    const kw_id if_equal = choose(c, equal(c, run, num(c, 0)), run, num(c, 1));
    const kw_id arc = acute(c, choose(c, equal(c, rise, run), if_equal, ratio), is_steep);
    return flip_sign(c, choose(c, has_sign(c, x), from_pi(c, 1, arc), arc), y);
}
