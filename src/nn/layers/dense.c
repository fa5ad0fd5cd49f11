/* y = x * weight^T + bias, along the last axis; and the flattening that may come before it. */
#include "nn/layers/module.h"

enum { WEIGHT, BIAS };

static kw_status shape(kw_module *module, kw_error *error) {
    (void)error;
    const int64_t inputs = kw_sample_last(&module->in);
    const int64_t channels = module->in.rank == 1 ? module->in.inner : 1;
    module->out.shape[module->out.rank - 1] = module->units;
    module->out.steps = module->out.rank > 1;
    module->out.inner = 0;
    kw_module_add_parameter(
        module, (kw_parameter){"weight", 2, {module->units, inputs}, channels, .fan_in = inputs});
    kw_module_add_parameter(module, (kw_parameter){"bias", 1, {module->units}, .fan_in = inputs});
    return KW_OK;
}

static kw_view lines(const kw_pass *pass, char *data, const kw_sample *sample) {
    const int64_t columns = kw_sample_last(sample);
    return kw_matrix_at(pass->algebra, data, pass->rows * (kw_sample_count(sample) / columns),
                        columns);
}

static kw_view weights(const kw_module *module, const kw_pass *pass, char *data) {
    return kw_matrix_at(pass->algebra, data, module->units, kw_sample_last(&module->in));
}

static void forward(kw_module *module, const kw_pass *pass) {
    kw_finish finish = kw_with_bias(pass->algebra, module->parameters[BIAS].value);
    finish.relu = module->relu;
    kw_multiply(
        pass->algebra, lines(pass, module->y, &module->out), lines(pass, module->x, &module->in),
        kw_axes_swapped(weights(module, pass, module->parameters[WEIGHT].value), 0, 1), &finish);
}

static void backward(kw_module *module, const kw_pass *pass, char *dy, char *dx) {
    const kw_parameter *weight = &module->parameters[WEIGHT];
    const kw_view delta = lines(pass, dy, &module->out);
    if (weight->gradient)
        kw_multiply(pass->algebra, weights(module, pass, weight->gradient),
                    kw_axes_swapped(delta, 0, 1), lines(pass, module->x, &module->in), NULL);
    kw_bias_gradient(pass->algebra, &module->sites[0], &module->parameters[BIAS], &delta);
    if (dx)
        kw_multiply(pass->algebra, lines(pass, dx, &module->in), delta,
                    weights(module, pass, weight->value), NULL);
}

const kw_module_kind kw_dense_kind = {shape, forward, backward, .takes_relu = true};

static kw_status flatten(kw_module *module, kw_error *error) {
    (void)error;
    module->out = (kw_sample){1, {kw_sample_count(&module->in)}, .inner = module->in.inner};
    module->in_place = true;
    return KW_OK;
}

const kw_module_kind kw_flatten_kind = {.shape = flatten};
