/* The primitives, and the layer that is made of them. */
#include <math.h>

#include "nn/coop/call.h"
#include "ops/gemm/matmul.h"
#include "runtime/options.h"

#define READ(name, array, axes)                                                                    \
    { name, array, axes, .access = KW_READS }

/* ---- Primitives ----------------------------------------------------------------------------- */

static void apply_matrix(kw_coop_work *work, const kw_view *matrix, const kw_view *x,
                         const kw_view *bias, const kw_view *y) {
    const kw_finish finish = {.bias = bias->data ? kw_operand_of(bias) : (kw_operand){0}};
    kw_multiply(&work->algebra, *y, *x, kw_axes_swapped(*matrix, 0, 1), &finish);
}

static void multiply(kw_coop_work *work) {
    apply_matrix(work, &work->views[0], &work->views[1], &work->views[2], &work->views[3]);
}

kw_status kw_coop_multiply(kw_context *context, const kw_array *matrix, const kw_array *x,
                           const kw_array *bias, kw_array *y) {
    const kw_coop_call call = {multiply, .arguments = {READ("matrix", matrix, "oi"),
                                                       READ("x", x, "bi"),
                                                       {"bias", bias, "o", .optional = true},
                                                       {"y", y, "bo", .access = KW_OVERWRITES}}};
    return kw_coop_submit(context, &call, NULL);
}

static void add_products(kw_coop_work *work, const kw_view *a, const kw_view *b,
                         const kw_view *matrix) {
    kw_multiply(&work->algebra, *matrix, kw_axes_swapped(*a, 0, 1), *b, &(kw_finish){.beta = 1});
}

static void add_outer(kw_coop_work *work) {
    add_products(work, &work->views[0], &work->views[1], &work->views[2]);
}

kw_status kw_coop_add_outer(kw_context *context, const kw_array *a, const kw_array *b,
                            kw_array *matrix) {
    const kw_coop_call call = {add_outer,
                               .arguments = {READ("a", a, "bo"),
                                             READ("b", b, "bi"),
                                             {"matrix", matrix, "oi", .access = KW_UPDATES}}};
    return kw_coop_submit(context, &call, NULL);
}

static void add_vector(kw_coop_work *work) {
    kw_coop_add_rows(work, &work->views[0], &work->views[1]);
}

kw_status kw_coop_add_vector(kw_context *context, const kw_array *a, kw_array *sum) {
    const kw_coop_call call = {
        add_vector, .arguments = {READ("a", a, "bo"), {"sum", sum, "o", .access = KW_UPDATES}}};
    return kw_coop_submit(context, &call, NULL);
}

enum { LARGER, SUM, PRODUCT };

/* Without an array, b is a number. */
static void combine(kw_coop_work *work) {
    static const char *const texts[] = {
        [LARGER] = "max(a, b)", [SUM] = "a + b", [PRODUCT] = "a * b"};
    const int operation = (int)work->numbers[0];
    const kw_view *b = operation == PRODUCT ? NULL : &work->views[1];
    kw_coop_compute(work, &work->views[2],
                    (kw_rule){texts[operation],
                              .inputs = {{"a", &work->views[0], 0}, {"b", b, work->numbers[1]}}});
}

static kw_status submit_combination(kw_context *context, int operation, const kw_array *a,
                                    const kw_array *b, double factor, kw_array *out) {
    const kw_coop_call call = {combine,
                               {READ("a", a, "*"),
                                {"b", b, "*", .optional = operation == PRODUCT},
                                {"out", out, "*", KW_OVERWRITES, .may_be_an_input = true}},
                               {operation, factor}};
    return kw_coop_submit(context, &call, NULL);
}

kw_status kw_coop_max(kw_context *context, const kw_array *a, const kw_array *b, kw_array *out) {
    return submit_combination(context, LARGER, a, b, 0, out);
}

kw_status kw_coop_add(kw_context *context, const kw_array *a, const kw_array *b, kw_array *out) {
    return submit_combination(context, SUM, a, b, 0, out);
}

kw_status kw_coop_scale(kw_context *context, const kw_array *a, double factor, kw_array *out) {
    return submit_combination(context, PRODUCT, a, NULL, factor, out);
}

/* ---- The layer ------------------------------------------------------------------------------ */

/* Going back, Y is its gradient. */
enum { WEIGHTS, BIASES, X, Y, WEIGHT_GRADIENT, BIAS_GRADIENT, X_GRADIENT };
enum { SLOPE, BACKWARD_SLOPE };

static const kw_coop_layer defaults = {
    .size = sizeof defaults, .slope = 0.001, .backward_slope = NAN};

void kw_coop_layer_init(kw_coop_layer *layer, int64_t size) {
    kw_options_init(layer, size, &defaults);
}

static void evaluate(kw_coop_work *work, const kw_view *y) {
    apply_matrix(work, &work->views[WEIGHTS], &work->views[X], &work->views[BIASES], y);
    kw_coop_compute(work, y,
                    (kw_rule){"max(z, slope * z)",
                              .inputs = {{"z", y, 0}, {"slope", NULL, work->numbers[SLOPE]}}});
}

static void forward(kw_coop_work *work) {
    evaluate(work, &work->views[Y]);
}

static void backward(kw_coop_work *work) {
    const kw_view *views = work->views;
    const kw_view d = kw_coop_temporary(work, KW_F16, &views[Y]);
    evaluate(work, &d);
    kw_coop_compute(work, &d,
                    (kw_rule){"where(y < 0, slope * g, g)",
                              .inputs = {{"y", &d, 0},
                                         {"g", &views[Y], 0},
                                         {"slope", NULL, work->numbers[BACKWARD_SLOPE]}}});
    add_products(work, &d, &views[X], &views[WEIGHT_GRADIENT]);
    kw_coop_add_rows(work, &d, &views[BIAS_GRADIENT]);
    if (views[X_GRADIENT].data)
        kw_multiply(&work->algebra, views[X_GRADIENT], d, views[WEIGHTS], NULL);
}

/* Starts a call with what both directions have. */
static kw_status read_layer(const kw_coop_layer *given, const kw_array *x, kw_coop_layer *layer,
                            kw_coop_call *call, kw_error *error) {
    *layer = defaults;
    if (!given) return kw_fail(error, KW_INVALID, "the layer is NULL");
    if (kw_options_read(layer, given, "kw_coop_layer", error)) return KW_INVALID;
    const double slopes[] = {layer->slope,
                             isnan(layer->backward_slope) ? layer->slope : layer->backward_slope};
    for (int i = SLOPE; i <= BACKWARD_SLOPE; i++) {
        if (!isgreaterequal(slopes[i], 0) || isgreater(slopes[i], 1))
            return kw_fail(error, KW_INVALID, "%sslope is %g, but must be from 0 to 1",
                           i == SLOPE ? "" : "backward_", slopes[i]);
        call->numbers[i] = kw_coop_rounded(slopes[i]);
    }
    call->arguments[WEIGHTS] = (kw_coop_argument)READ("weights", layer->weights, "oi");
    call->arguments[BIASES] = (kw_coop_argument)READ("biases", layer->biases, "o");
    call->arguments[X] = (kw_coop_argument)READ("x", x, "bi");
    return KW_OK;
}

kw_status kw_coop_eval(kw_context *context, const kw_coop_layer *layer, const kw_array *x,
                       kw_array *y) {
    kw_coop_call call = {forward, .arguments = {[Y] = {"y", y, "bo", .access = KW_OVERWRITES}}};
    kw_coop_layer whole;
    kw_error error;
    return kw_coop_submit(context, &call,
                          read_layer(layer, x, &whole, &call, &error) ? &error : NULL);
}

kw_status kw_coop_eval_backward(kw_context *context, const kw_coop_layer *layer, const kw_array *x,
                                const kw_array *y_gradient, kw_array *x_gradient) {
    kw_coop_call call = {backward, .arguments = {[Y] = READ("y_gradient", y_gradient, "bo"),
                                                 [X_GRADIENT] = {"x_gradient", x_gradient, "bi",
                                                                 KW_OVERWRITES, .optional = true}}};
    kw_coop_layer whole;
    kw_error error;
    const kw_status status = read_layer(layer, x, &whole, &call, &error);
    call.arguments[WEIGHT_GRADIENT] =
        (kw_coop_argument){"weight_gradient", whole.weight_gradient, "oi", .access = KW_UPDATES};
    call.arguments[BIAS_GRADIENT] =
        (kw_coop_argument){"bias_gradient", whole.bias_gradient, "o", .access = KW_UPDATES};
    return kw_coop_submit(context, &call, status ? &error : NULL);
}
