/* The loss, and Adam with all its state in f16. */
#include <math.h>

#include "nn/coop/call.h"
#include "ops/gemm/floats.h"
#include "runtime/options.h"

enum { OUT, TARGET, GRADIENT, LARGEST };

static void squared_error(kw_coop_work *work) {
    const kw_view *views = work->views;
    kw_rule rule = {"2 * (out - target)",
                    .inputs = {{"out", &views[OUT], 0}, {"target", &views[TARGET], 0}}};
    if (views[GRADIENT].data) kw_coop_compute(work, &views[GRADIENT], rule);
    if (!views[LARGEST].data) return;
    const kw_view losses =
        kw_coop_temporary(work, KW_F32, &(kw_view){.rank = 2, .shape = {views[OUT].shape[0], 1}});
    rule.text = "(out - target) ** 2";
    rule.reduction = KW_REDUCE_SUM;
    kw_coop_compute(work, &losses, rule);
    /* A maximum passes over NaN, and a sum keeps it. */
    const kw_view most = kw_coop_temporary(work, KW_F32, &views[LARGEST]);
    const kw_view total = kw_coop_temporary(work, KW_F32, &views[LARGEST]);
    kw_coop_compute(work, &most, (kw_rule){"x", {{"x", &losses, 0}}, .reduction = KW_REDUCE_MAX});
    kw_coop_compute(work, &total, (kw_rule){"x", {{"x", &losses, 0}}, .reduction = KW_REDUCE_SUM});
    kw_coop_compute(work, &views[LARGEST],
                    (kw_rule){"where(total == total, max(most, 0), nan)",
                              .inputs = {{"most", &most, 0}, {"total", &total, 0}}});
}

kw_status kw_coop_squared_error(kw_context *context, const kw_array *out, const kw_array *target,
                                kw_array *gradient, kw_array *largest) {
    const kw_coop_call call = {
        squared_error, .arguments = {{"out", out, "bo", .access = KW_READS},
                                     {"target", target, "bo", .access = KW_READS},
                                     {"gradient", gradient, "bo", KW_OVERWRITES, .optional = true},
                                     {"largest", largest, "", KW_OVERWRITES, .optional = true,
                                      .has_own_type = true}}};
    kw_error error;
    const bool refused = largest && kw_check_floats(context, largest, "largest", 0, 0, &error);
    return kw_coop_submit(context, &call, refused ? &error : NULL);
}

enum { PARAMETERS, GRADIENTS, STATE };
enum { RATE, BETA1, BETA2, EPSILON };

static const kw_coop_adam_options defaults = {sizeof defaults, 0.01, 0.9, 0.999, 1e-7};

void kw_coop_adam_options_init(kw_coop_adam_options *options, int64_t size) {
    kw_options_init(options, size, &defaults);
}

/* The field at `offset` bytes into each element of the state. */
static kw_view field_of(kw_view state, kw_type type, int64_t offset) {
    state.data += offset;
    state.strides[0] *= kw_type_size(state.type) / kw_type_size(type);
    state.type = type;
    return state;
}

#define BOUNDED_GRADIENT "G = where(abs(g) == inf, 10000 * sign(g), g);"

static void adam(kw_coop_work *work) {
    const double *numbers = work->numbers;
    const kw_view *w = &work->views[PARAMETERS], *g = &work->views[GRADIENTS];
    if (w->shape[0] == 0) return;
    const kw_view m = field_of(work->views[STATE], KW_F16, 0);
    const kw_view v = field_of(work->views[STATE], KW_F16, 2);
    const kw_view t = field_of(work->views[STATE], KW_I32, 4);

    /* A map gives only floats. In f32 the count stops at 2^24, long after beta^t has vanished. */
    work->algebra.type = work->algebra.device->lacks_f64 ? KW_F32 : KW_F64;
    const kw_view counted = kw_coop_temporary(work, work->algebra.type, &t);
    kw_coop_compute(work, &counted,
                    (kw_rule){"t + (g == g)", .inputs = {{"t", &t, 0}, {"g", g, 0}}});
    work->algebra.type = KW_F32;
    kw_move(&work->algebra, &t, &counted);

    kw_coop_compute(
        work, &m,
        (kw_rule){BOUNDED_GRADIENT "where(g == g, beta * m + (1 - beta) * G, m)",
                  .inputs = {{"g", g, 0}, {"m", &m, 0}, {"beta", NULL, numbers[BETA1]}}});
    kw_coop_compute(
        work, &v,
        (kw_rule){BOUNDED_GRADIENT "where(g == g, min(beta * v + (1 - beta) * G * G, 65504), v)",
                  .inputs = {{"g", g, 0}, {"v", &v, 0}, {"beta", NULL, numbers[BETA2]}}});
    const kw_view step = kw_coop_temporary(work, KW_F32, w);
    kw_coop_compute(
        work, &step,
        (kw_rule){"rate * (m / (1 - beta1**t)) / sqrt(max(0, v / (1 - beta2**t)) + epsilon)",
                  .inputs = {{"m", &m, 0},
                             {"v", &v, 0},
                             {"t", &t, 0},
                             {"rate", NULL, numbers[RATE]},
                             {"beta1", NULL, numbers[BETA1]},
                             {"beta2", NULL, numbers[BETA2]},
                             {"epsilon", NULL, numbers[EPSILON]}}});
    kw_coop_compute(work, w,
                    (kw_rule){"where(g == g, w - step, w)",
                              .inputs = {{"g", g, 0}, {"w", w, 0}, {"step", &step, 0}}});
    kw_coop_compute(work, g, (kw_rule){.text = "zero", .inputs = {{"zero", NULL, 0}}});
}

static kw_status read_options(const kw_coop_adam_options *given, double *numbers, kw_error *error) {
    kw_coop_adam_options options = defaults;
    if (kw_options_read(&options, given, "kw_coop_adam_options", error)) return KW_INVALID;
    const struct {
        const char *name;
        double value, least, bound;
    } rates[] = {[RATE] = {"learning_rate", options.learning_rate, 0, INFINITY},
                 [BETA1] = {"beta1", options.beta1, 0, 1},
                 [BETA2] = {"beta2", options.beta2, 0, 1},
                 [EPSILON] = {"epsilon", options.epsilon, 0x1p-24, INFINITY}};
    for (int i = 0; i < KW_COUNT_OF(rates); i++) {
        numbers[i] = kw_coop_rounded(rates[i].value);
        if (!isgreaterequal(numbers[i], rates[i].least) || !isless(numbers[i], rates[i].bound))
            return kw_fail(error, KW_INVALID,
                           "%s is %g in f16, but must be at least %g and below %g", rates[i].name,
                           numbers[i], rates[i].least, rates[i].bound);
    }
    return KW_OK;
}

kw_status kw_coop_adam(kw_context *context, const kw_coop_adam_options *options,
                       kw_array *parameters, kw_array *gradients, kw_array *state) {
    kw_coop_call call = {adam,
                         .arguments = {{"parameters", parameters, "n", .access = KW_UPDATES},
                                       {"gradients", gradients, "n", .access = KW_UPDATES},
                                       {"state", state, "n", KW_UPDATES, .has_own_type = true}}};
    kw_error error;
    kw_status status = read_options(options, call.numbers, &error);
    if (!status && state && kw_array_type(state) != KW_I64)
        status = kw_fail(&error, KW_INVALID, "state is %s, but must hold i64",
                         kw_form_of(&state->buffer.view).text);
    return kw_coop_submit(context, &call, status ? &error : NULL);
}
