/* What text and trees mean, and what is refused. */
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/formulas.h"

/* At x = 2 and y = -3, which are arrays so that no kernel is folded away. Takes the formula. */
static double value_of(kw_context *context, kw_formula *formula) {
    kw_plan *plan = NULL;
    expect_ok(context, kw_map_create(context, formula, KW_REDUCE_NONE, NULL, &plan));
    bind_matrix(context, plan, "x", KW_ROLE_PARAMETER, KW_F64, 1, 1, (double[]){2});
    bind_matrix(context, plan, "y", KW_ROLE_PARAMETER, KW_F64, 1, 1, (double[]){-3});
    double value = 0;
    expect_ok(context, run_plan(context, plan, &value, 1));
    kw_plan_destroy(plan);
    kw_formula_destroy(formula);
    return value;
}

static void expect_result(kw_context *context, const char *text, double right) {
    const double found = value_of(context, parsed(text));
    if (found != right && !(isnan(found) && isnan(right)))
        fail_msg("%.200s is %.17g, but must be %.17g", text, found, right);
}

static void text_means_what_python_would_make_of_it(void **state) {
    (void)state;
    static const struct {
        const char *text;
        double value;
    } cases[] = {
        {"-2**2", -4},
        {"-x**2", -4},
        {"2**3**2", 512},
        {"x**3**x", 512},
        {"x**-x", 0.25},
        {"y / x", -1.5},
        {"1 / 2", 0.5},
        {"y // x", -2},
        {"y % x", 1},
        {"x % y", -1},
        {"1 // (x / 20)", 9},
        {"x - y - 1", 4},
        {"12 / x / y", -2},
        {"+x - -y", -1},
        {"x + y * x ** x", -10},
        {"x > y", 1},
        {"x <= y", 0},
        {"y < x < 1", 0},
        {"y < 0 < x == 2", 1},
        {"not x == 3", 1},
        {"x and y", 1},
        {"0 and x or y", 1},
        {"not x or not y", 0},
        {"x if y > 0 else y if x > 0 else 7", -3},
        {"where(x, y, log(y))", -3},
        {"min(x, y) + max(x, y)", -1},
        {"min(log(y), x)", 2},
        {"max(x, log(y))", 2},
        {"fma(x + 2**-51, x - 2**-51, -4)", -0x1p-102},
        {"round(x + 0.5) + round(y - 0.5)", -2},
        {"x * pi", 2 * M_PI},
        {"x - inf", -INFINITY},
        {"x + nan", NAN},
        {"0 * (x / 0)", NAN},
        {"1e3 + .5 + 2. + 25E-2", 1002.75},
        {"1e999", INFINITY},
        {"4.9e-324", 0x1p-1074},
        {"9007199254740993.0000001", 0x1p53 + 2},
        {"sq(v) = v*v; r = sq(x) + sq(y); r", 13},
        {"x = x + 1; x = x * x; x;", 9},
        {"f(x, z) = x - z + y; f(10, x)", 5},
        {"f(v) = v + 1; f(v) = 2 * f(v); f(x)", 6},
        {"sin(v) = v; pi = 3; sin(x) * pi", 6},
        {"exp = 5; exp + exp(0)", 6},
        {"\tx\r\n+ 1 ", 3},
    };
    kw_context *context = open_device(NULL);
    for (int i = 0; i < COUNT_OF(cases); i++)
        expect_result(context, cases[i].text, cases[i].value);
    kw_context_destroy(context);
}

static void the_locale_is_ignored(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        kw_context_destroy(context);
        skip();
    }
    assert_string_equal(localeconv()->decimal_point, ",");
    const double found = value_of(context, parsed("x*0.25 + 1234.5"));
    assert_non_null(setlocale(LC_ALL, "C"));
    assert_true(found == 1235);
    kw_context_destroy(context);
}

static void expect_words(const char *message, const char *words) {
    if (!strstr(message, words)) fail_msg("\"%s\" lacks \"%s\"", message, words);
}

static void expect_refusal(const char *text, kw_status status, const char *words) {
    char message[KW_MESSAGE_SIZE];
    kw_formula *formula = (kw_formula *)message;
    assert_int_equal(kw_formula_parse(text, &formula, message, sizeof message), status);
    assert_null(formula);
    expect_words(message, words);
}

static void syntax_errors_give_their_position(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"len(x)", "position 1 ", "no function named len"},
        {"len(\"ab\")", "position 5 ", "no meaning"},
        {"x.y", "position 2 ", "no meaning"},
        {"x /* 1", "position 4 ", "expected a number"},
        {"x ^ 2", "position 3 ", "written with **"},
        {"(x + 1", "position 7 ", "its end"},
        {"x y", "position 3 ", "expected an operator"},
        {"2x", "position 2 ", "expected an operator"},
        {"1e+", "position 4 ", "exponent needs digits"},
        {"x + sin(x, y)", "position 5 ", "sin takes 1 argument, not 2"},
        {"f(a) = a; f(1, 2)", "position 11 ", "f takes 1 argument, not 2"},
        {"f(a) = f(a); f(1)", "position 8 ", "no function named f"},
        {"f(a, a) = a; 1", "position 6 ", "two arguments are named a"},
        {"a = 1", "position 6 ", "and then the result"},
        {"x; y", "position 4 ", "the result comes last"},
        {"x if y", "position 7 ", "else"},
        {"x + \xC3\xA9", "position 5 ", "no meaning"},
        {" ", "position 2 ", "its end"},
        {"", "the formula", "empty"},
        {NULL, "the formula", "NULL"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (int part = 1; part < 3; part++)
            expect_refusal(cases[i][0], KW_INVALID, cases[i][part]);
}

/* `count` of `before`, then `middle`, then `count` of `after`. The caller frees it. */
static char *repeated(int64_t count, const char *before, const char *middle, const char *after) {
    char *text = allocate(
        count * (int64_t)(strlen(before) + strlen(after)) + (int64_t)strlen(middle) + 1, 1);
    char *end = text;
    for (int64_t i = 0; i <= 2 * count; i++)
        end = stpcpy(end, i < count ? before : i == count ? middle : after);
    return text;
}

static void formulas_may_reach_their_limits(void **state) {
    (void)state;
    kw_context *context = open_cpu(1);
    const struct {
        char *text;
        double value;
    } cases[] = {{repeated(KW_MAX_FORMULA_DEPTH, "(", "x", " + y)"), 2 - 3 * KW_MAX_FORMULA_DEPTH},
                 {repeated(KW_MAX_FORMULA_DEPTH, "abs(", "y", ")"), 3},
                 {repeated(KW_MAX_FORMULA_LENGTH - 1, "", "x", " "), 2},
                 {repeated(1 << 15, "", "x", "+y"), 2 - 3 * (1 << 15)}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        expect_result(context, cases[i].text, cases[i].value);
        free(cases[i].text);
    }
    kw_context_destroy(context);
}

static void formulas_past_their_limits_are_refused(void **state) {
    (void)state;
    const struct {
        char *text;
        const char *words;
    } cases[] = {{repeated(KW_MAX_FORMULA_DEPTH + 1, "(", "x", ")"), "256 levels"},
                 {repeated(100000, "-", "x", ""), "256 levels"},
                 {repeated(100000, "not ", "x", ""), "256 levels"},
                 {repeated(100000, "x**", "x", ""), "256 levels"},
                 {repeated(100000, "x[", "x", "]"), "256 levels"},
                 {repeated(10000, "x if x else ", "x", ""), "256 levels"},
                 {repeated(KW_MAX_FORMULA_LENGTH, "", "x", " "), "longer than the limit"},
                 /* Each definition doubles the size. */
                 {repeated(60, "exp(v) = exp(exp(v)); ", "exp(x)", ""), "too large"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        expect_refusal(cases[i].text, KW_LIMIT, cases[i].words);
        free(cases[i].text);
    }
}

static kw_formula *applied(const char *operation, kw_formula *a, kw_formula *b) {
    kw_formula *result = NULL;
    assert_int_equal(
        kw_formula_apply(operation, b ? 2 : 1, (kw_formula *[]){a, b}, &result, NULL, 0), KW_OK);
    kw_formula_destroy(a);
    kw_formula_destroy(b);
    return result;
}

static void trees_are_formulas_too(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    kw_formula *x = NULL, *ten = NULL, *called = NULL, *slope = NULL;
    assert_int_equal(kw_formula_name("x", &x, NULL, 0), KW_OK);
    assert_int_equal(kw_formula_number(10, &ten, NULL, 0), KW_OK);
    kw_formula *body = parsed("_1 * _1 * _2 + y");
    assert_int_equal(kw_formula_call(body, 2, (kw_formula *[]){x, ten}, &called, NULL, 0), KW_OK);
    assert_int_equal(kw_formula_derivative(called, "x", &slope, NULL, 0), KW_OK);

    char message[KW_MESSAGE_SIZE];
    kw_formula *none = NULL;
    assert_int_equal(kw_formula_call(body, 1, &x, &none, message, sizeof message), KW_INVALID);
    expect_words(message, "uses _2, but has 1 operand");
    assert_int_equal(kw_formula_apply("pow", 1, &x, &none, message, sizeof message), KW_INVALID);
    expect_words(message, "pow takes 2 arguments, not 1");
    assert_int_equal(kw_formula_apply("len", 1, &x, &none, message, sizeof message), KW_INVALID);
    expect_words(message, "no operation len");
    assert_int_equal(kw_formula_apply("-", 1, &none, &none, message, sizeof message), KW_INVALID);
    expect_words(message, "NULL");
    kw_formula_destroy(body);

    assert_true(value_of(context, called) == 37);
    assert_true(value_of(context, slope) == 40);
    assert_true(value_of(context, applied("-", applied("-", x, NULL), ten)) == -12);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest on_devices[] = {
        cmocka_unit_test(text_means_what_python_would_make_of_it),
        cmocka_unit_test(the_locale_is_ignored),
        cmocka_unit_test(trees_are_formulas_too),
    };
    const struct CMUnitTest once[] = {
        cmocka_unit_test(syntax_errors_give_their_position),
        cmocka_unit_test(formulas_may_reach_their_limits),
        cmocka_unit_test(formulas_past_their_limits_are_refused),
    };
    return run_on_each_device("language", on_devices, COUNT_OF(on_devices)) |
           cmocka_run_group_tests(once, NULL, NULL);
}
