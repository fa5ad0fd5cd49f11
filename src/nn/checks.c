#include "nn/checks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ops/gemm/floats.h"
#include "runtime/options.h"

static const kw_net_options net_defaults = {
    .size = sizeof net_defaults, .precision = 32, .most_values = INT64_MAX};

static const kw_train_options train_defaults = {.size = sizeof train_defaults,
                                                .loss = KW_SQUARED_ERROR,
                                                .optimizer = KW_ADAM,
                                                .learning_rate = 1e-3,
                                                .momentum = 0.9,
                                                .beta2 = 0.999,
                                                .epsilon = 1e-8,
                                                .weight_decay = NAN,
                                                .epochs = 1,
                                                .batch_size = 128,
                                                .shuffle = 1};

void kw_net_options_init(kw_net_options *options, int64_t size) {
    kw_options_init(options, size, &net_defaults);
}

void kw_train_options_init(kw_train_options *options, int64_t size) {
    kw_options_init(options, size, &train_defaults);
}

kw_status kw_net_options_read(kw_net_options *options, const kw_net_options *given,
                              kw_error *error) {
    *options = net_defaults;
    if (kw_options_read(options, given, "kw_net_options", error)) return KW_INVALID;
    if (options->precision == 16 || options->precision == 32 || options->precision == 64)
        return KW_OK;
    return kw_fail(error, KW_INVALID, "precision is %" PRId64 ", but must be 16, 32 or 64",
                   options->precision);
}

/* The comparisons are quiet: this runs with the caller's traps. */
static kw_status check_rates(const kw_train_options *o, kw_error *error) {
    const struct {
        const char *name;
        double value, least, bound;
        const char *rule;
    } rates[] = {{"learning_rate", o->learning_rate, 0, 1e18, "at least 0 and below 1e18"},
                 {"momentum", o->momentum, 0, 1, "at least 0 and below 1"},
                 {"beta2", o->beta2, 0, 1, "at least 0 and below 1"},
                 {"epsilon", o->epsilon, 1e-37, 1e18, "at least 1e-37 and below 1e18"},
                 {"weight_decay", o->weight_decay, 0, 1e18, "at least 0 and below 1e18"}};
    for (int i = 0; i < KW_COUNT_OF(rates); i++)
        if (isnan(rates[i].value) || isless(rates[i].value, rates[i].least) ||
            isgreaterequal(rates[i].value, rates[i].bound))
            return kw_fail(error, KW_INVALID, "%s is %g, but must be %s", rates[i].name,
                           rates[i].value, rates[i].rule);
    return KW_OK;
}

kw_status kw_train_options_read(kw_train_options *options, const kw_train_options *given,
                                kw_error *error) {
    *options = train_defaults;
    if (kw_options_read(options, given, "kw_train_options", error)) return KW_INVALID;
    if (options->loss != KW_SQUARED_ERROR && options->loss != KW_CROSS_ENTROPY)
        return kw_fail(error, KW_INVALID,
                       "loss is %d, but must be KW_SQUARED_ERROR or KW_CROSS_ENTROPY",
                       options->loss);
    if (options->optimizer < KW_MOMENTUM || options->optimizer > KW_ADAMW)
        return kw_fail(error, KW_INVALID,
                       "optimizer is %d, but must be KW_MOMENTUM, KW_ADAM or KW_ADAMW",
                       options->optimizer);
    if (options->epochs < 0)
        return kw_fail(error, KW_INVALID, "epochs is %" PRId64 ", but cannot be negative",
                       options->epochs);
    if (options->batch_size < 1)
        return kw_fail(error, KW_INVALID, "batch_size is %" PRId64 ", but must be at least 1",
                       options->batch_size);
    if (isnan(options->weight_decay))
        options->weight_decay = options->optimizer == KW_ADAMW ? 0.01 : 0;
    return check_rates(options, error);
}

kw_status kw_check_classes(kw_loss_kind loss, int64_t classes, kw_error *error) {
    if (loss != KW_CROSS_ENTROPY || classes <= 1 << 24) return KW_OK;
    return kw_fail(error, KW_LIMIT, "there are %" PRId64 " classes; the limit is 2^24", classes);
}

kw_descent kw_descent_of(const kw_train_options *options) {
    return (kw_descent){options->optimizer, options->learning_rate, options->momentum,
                        options->beta2,     options->epsilon,       options->weight_decay};
}

static kw_status refuse_shape(const kw_array *array, const char *name, const kw_view *like,
                              kw_error *error) {
    kw_form shape = {""};
    for (int axis = 0, used = 0; axis < like->rank; axis++) {
        char *end = shape.text + used;
        const size_t room = sizeof shape.text - (size_t)used;
        used += like->shape[axis] < 0
                    ? snprintf(end, room, "batch")
                    : snprintf(end, room, "%s%" PRId64, axis ? ", " : "", like->shape[axis]);
    }
    return kw_fail(error, KW_INVALID, "%s is %s, but must have the shape (%s)", name,
                   kw_form_of(&array->buffer.view).text, shape.text);
}

kw_status kw_check_like(const kw_context *context, const kw_array *array, const char *name,
                        const kw_view *like, kw_view *view, kw_error *error) {
    if (kw_array_check_input(context, array, name, error)) return KW_INVALID;
    *view = array->buffer.view;
    if (view->rank == like->rank + 1 && view->shape[like->rank] == 1) view->rank--;
    if (view->rank == like->rank - 1 && like->shape[view->rank] == 1) {
        view->shape[view->rank] = view->strides[view->rank] = 1;
        view->rank++;
    }
    bool fits = view->rank == like->rank;
    for (int axis = 0; fits && axis < like->rank; axis++)
        fits = like->shape[axis] < 0 || like->shape[axis] == view->shape[axis];
    return fits ? KW_OK : refuse_shape(array, name, like, error);
}

kw_status kw_check_result(const kw_context *context, const kw_array *array, const char *name,
                          const kw_view *like, const kw_array *const *others, int count,
                          kw_view *view, kw_error *error) {
    if (kw_check_floats(context, array, name, 0, KW_MAX_RANK, error) ||
        kw_check_like(context, array, name, like, view, error) ||
        kw_array_check_output(context, array, name, &array->buffer.view, error))
        return KW_INVALID;
    return kw_check_apart(array, name, others, count, error);
}

kw_view kw_batch_like(int64_t rows, const kw_sample *sample) {
    kw_view like = {.rank = 1 + sample->rank, .shape = {rows}};
    memcpy(like.shape + 1, sample->shape, sizeof sample->shape);
    return like;
}

kw_view kw_targets_like(kw_view out, kw_loss_kind loss) {
    out.rank -= loss == KW_CROSS_ENTROPY;
    return out;
}

int32_t kw_tell_shape(int32_t rank, const int64_t *shape, int64_t *to) {
    if (to) memcpy(to, shape, (size_t)rank * sizeof *to);
    return rank;
}
