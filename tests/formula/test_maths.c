/* Every maths function against libm in long double, over its whole range. With
 * KERNWELD_TEST_ROUNDS set, it draws that many times more arguments and prints the worst errors. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/formulas.h"

enum { ARGUMENTS = 12000, MOST_ULPS = 4 };

static long double rsqrt_of(long double x) {
    return 1 / sqrtl(x);
}

static long double sigmoid_of(long double x) {
    return x < 0 ? expl(x) / (1 + expl(x)) : 1 / (1 + expl(-x));
}

static long double sign_of(long double x) {
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

typedef struct function {
    const char *text;
    long double (*of_one)(long double);
    long double (*of_two)(long double, long double);
    double most_ulps;
    double exponent; /* if not 0, y is this */
} function;

#define EXACT(text, of)                                                                            \
    { text, of, NULL, 0, 0 }
#define CLOSE(text, of)                                                                            \
    { text, of, NULL, MOST_ULPS, 0 }
#define POWER(exponent)                                                                            \
    { "x ** " #exponent, NULL, powl, MOST_ULPS, exponent }

static const function functions[] = {
    EXACT("abs(x)", fabsl),
    EXACT("sign(x)", sign_of),
    EXACT("floor(x)", floorl),
    EXACT("ceil(x)", ceill),
    EXACT("round(x)", nearbyintl),
    {"sqrt(x)", sqrtl, NULL, 0.501, 0},
    CLOSE("rsqrt(x)", rsqrt_of),
    CLOSE("exp(x)", expl),
    CLOSE("exp2(x)", exp2l),
    CLOSE("expm1(x)", expm1l),
    CLOSE("log(x)", logl),
    CLOSE("log2(x)", log2l),
    CLOSE("log10(x)", log10l),
    CLOSE("log1p(x)", log1pl),
    CLOSE("sin(x)", sinl),
    CLOSE("cos(x)", cosl),
    CLOSE("tan(x)", tanl),
    CLOSE("asin(x)", asinl),
    CLOSE("acos(x)", acosl),
    CLOSE("atan(x)", atanl),
    CLOSE("sinh(x)", sinhl),
    CLOSE("cosh(x)", coshl),
    CLOSE("tanh(x)", tanhl),
    CLOSE("erf(x)", erfl),
    CLOSE("sigmoid(x)", sigmoid_of),
    {"pow(x, y)", NULL, powl, MOST_ULPS, 0},
    {"atan2(x, y)", NULL, atan2l, MOST_ULPS, 0},
    POWER(2),
    POWER(3),
    POWER(4),
    POWER(-1),
    POWER(-2),
    POWER(0.5),
    POWER(-3),
};

typedef struct format {
    kw_type type;
    int digits, least_exponent, most_exponent; /* as in float.h */
} format;

static const format formats[] = {{KW_F32, FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX_EXP},
                                 {KW_F64, DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX_EXP}};

/* Each is also negated, and each meets every other as a second argument. */
static const double landmarks[] = {0, 0.5, 1, 1.5, 2, 2.5, 3, 10, 0x1p-149, 0x1p-126, 0x1p-1074,
                                   0x1p-1022, 0x1p23, 0x1p53, 0x1p23 + 1, 0x1p52 + 1, FLT_MAX,
                                   DBL_MAX, INFINITY, NAN,
                                   /* The nearest that each type comes to a multiple of pi / 2: */
                                   16367173 * 0x1p72, 6381956970095103 * 0x1p797};

/* Results overflow or vanish here, or the method changes. */
static const double edges[] = {1,       0.5,     2,       0.7071,  88.7228, 89.4159, 87.3365,
                               103.972, 709.782, 710.475, 708.396, 745.133, 128,     149,
                               1024,    1074,    0x1p16,  0x1p39,  0x1p64,  0x1p512, 0x1p-60};

static double stored(const format *form, long double value) {
    return form->type == KW_F32 ? (float)value : (double)value;
}

static double draw(random_state *random, const format *form) {
    const double sign = random_below(random, 2) ? 1 : -1;
    const double fraction = random_uniform(random);
    const int lowest = form->least_exponent - form->digits;
    const int any_exponent = lowest + (int)random_below(random, form->most_exponent - lowest);
    const int few = (int)random_below(random, 24);
    switch (random_below(random, 7)) {
    case 0: return sign * ldexp(1 + fraction, any_exponent);
    case 1: return sign * ldexp(1 + fraction, few - 12);
    case 2: return sign * fraction;
    case 3: return sign * fraction * form->most_exponent;
    case 4: return sign * round(ldexp(fraction, few));
    case 5: return sign * round(ldexp(fraction, 2 * few)) * M_PI_2;
    default: return sign * RANDOM_CHOICE(random, edges) * (1 + ldexp(fraction - 0.5, -2 * few));
    }
}

static void draw_arguments(random_state *random, const format *form, double *x, double *y) {
    const int64_t signed_landmarks = 2 * COUNT_OF(landmarks);
    for (int64_t i = 0; i < ARGUMENTS; i++) {
        const int64_t own = i % signed_landmarks, other = i / signed_landmarks;
        const bool is_landmark = other < signed_landmarks;
        x[i] = stored(form, is_landmark ? copysign(landmarks[own / 2], own % 2 ? -1 : 1)
                                        : draw(random, form));
        y[i] = stored(form, is_landmark ? copysign(landmarks[other / 2], other % 2 ? -1 : 1)
                                        : draw(random, form));
        /* Powers that span the range, rather than overflow. */
        if (!is_landmark && i % 3 == 0)
            y[i] = stored(form, (2.2 * random_uniform(random) - 1.1) * form->most_exponent /
                                    log2(fabs(x[i])));
    }
}

/* Infinity counts as the next number after the largest. A wrong NaN or sign is infinitely far. */
static double ulps_between(const format *form, double found, long double right) {
    if (isnan(found) || isnan(right)) return isnan(found) && isnan(right) ? 0 : INFINITY;
    if (!signbit(found) != !signbit(right)) return INFINITY;
    if (right == 0 || isinf(right)) return found == right ? 0 : INFINITY;
    const long double top = ldexpl(1, form->most_exponent);
    const long double size = fminl(fabsl(right), top);
    const int exponent =
        (int)fmin(fmax(ilogbl(size) + 1, form->least_exponent), form->most_exponent);
    return (double)ldexpl(fabsl(fminl(fabs(found), top) - size), form->digits - exponent);
}

static double worst_error(kw_context *context, const function *tested, const format *form,
                          uint64_t seed) {
    double *x = allocate(3 * (int64_t)ARGUMENTS, sizeof *x);
    double *y = x + ARGUMENTS, *found = y + ARGUMENTS;
    draw_arguments(&(random_state){seed}, form, x, y);
    kw_plan *plan = map_of(context, tested->text, KW_REDUCE_NONE);
    bind_matrix(context, plan, "x", KW_ROLE_PARAMETER, form->type, 1, ARGUMENTS, x);
    bind_matrix(context, plan, "y", KW_ROLE_PARAMETER, form->type, 1, ARGUMENTS, y);
    expect_ok(context, run_plan(context, plan, found, ARGUMENTS));
    double worst = 0;
    for (int64_t i = 0; i < ARGUMENTS; i++) {
        const long double right =
            tested->of_one ? tested->of_one(x[i])
                           : tested->of_two(x[i], tested->exponent ? tested->exponent : y[i]);
        const double error = ulps_between(form, found[i], right);
        if (error > tested->most_ulps && worst <= tested->most_ulps)
            print_error("%s of %d digits at x = %a, y = %a is %a, but must be %a: %g ULP\n",
                        tested->text, form->digits, x[i], y[i], found[i], stored(form, right),
                        error);
        worst = fmax(worst, error);
    }
    kw_plan_destroy(plan);
    free(x);
    return worst;
}

static void functions_keep_their_bounds(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const uint64_t rounds = test_rounds(1);
    int failures = 0;
    for (const function *tested = functions; tested < functions + COUNT_OF(functions); tested++) {
        double worst[COUNT_OF(formats)] = {0};
        for (int f = 0; f < COUNT_OF(formats); f++) {
            for (uint64_t round = 0; round < rounds && worst[f] <= tested->most_ulps; round++)
                worst[f] = fmax(worst[f], worst_error(context, tested, &formats[f], round));
            failures += worst[f] > tested->most_ulps;
        }
        if (rounds > 1)
            print_message("%-12s f32 %.2f  f64 %.2f\n", tested->text, worst[0], worst[1]);
    }
    assert_int_equal(failures, 0);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(functions_keep_their_bounds)};
    return run_on_each_device("maths", tests, COUNT_OF(tests));
}
