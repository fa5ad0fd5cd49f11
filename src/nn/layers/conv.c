/* Convolution in one or two dimensions. One is two with a height of 1. */
#include "nn/layers/module.h"
#include "ops/conv/passes.h"

enum { WEIGHT, BIAS };

static kw_status shape(kw_module *module, kw_error *error) {
    if (kw_module_slide(module, module->units, error)) return KW_INVALID;
    const int32_t dimensions = module->dimensions;
    const int64_t channels = module->in.rank > dimensions ? kw_sample_last(&module->in) : 1;
    const int64_t fan_in = kw_size_product(channels, module->window.y * module->window.x);
    kw_parameter weight = {"weight",
                           2 + dimensions,
                           {module->units, channels, module->window.y},
                           channels,
                           .fan_in = fan_in};
    weight.shape[1 + dimensions] = module->window.x;
    kw_module_add_parameter(module, weight);
    kw_module_add_parameter(module, (kw_parameter){"bias", 1, {module->units}, .fan_in = fan_in});
    module->fixed_scratch = module->parameters[WEIGHT].count;
    return KW_OK;
}

/* Writes one of the three, or its gradient, from the other two. */
static void convolve(const kw_module *module, const kw_pass *pass, kw_conv_role result, char *x,
                     char *weight, char *y) {
    kw_algebra *algebra = pass->algebra;
    if (algebra->status) return;
    if (!algebra->device->table->conv) {
        algebra->status =
            kw_fail(algebra->error, KW_UNSUPPORTED, "%s has no convolution", algebra->device->name);
        return;
    }
    const kw_view images = kw_images_at(module, pass, x, &module->in);
    const kw_view out = kw_images_at(module, pass, y, &module->out);
    const kw_view filters = kw_tensor_at(
        algebra, weight, 4,
        (int64_t[]){module->units, module->window.y, module->window.x, images.shape[3]});
    const kw_view bias = kw_vector_at(algebra, module->parameters[BIAS].value, module->units);
    const kw_convolution conv = {.views = {&images, &filters, &out},
                                 .bias = result == KW_CONV_OUT ? &bias : NULL,
                                 .stride = module->stride,
                                 .padding = module->padding,
                                 .pool = {1, 1},
                                 .relu = result == KW_CONV_OUT && module->relu,
                                 .spare = module->scratch};
    algebra->status = kw_convolution_run(&conv, result, algebra->device, algebra->error);
}

static void forward(kw_module *module, const kw_pass *pass) {
    convolve(module, pass, KW_CONV_OUT, module->x, module->parameters[WEIGHT].value, module->y);
}

static void backward(kw_module *module, const kw_pass *pass, char *dy, char *dx) {
    const kw_parameter *weight = &module->parameters[WEIGHT];
    const int64_t positions = pass->rows * (kw_sample_count(&module->out) / module->units);
    const kw_view delta = kw_matrix_at(pass->algebra, dy, positions, module->units);
    if (weight->gradient) convolve(module, pass, KW_CONV_FILTERS, module->x, weight->gradient, dy);
    kw_bias_gradient(pass->algebra, &module->sites[0], &module->parameters[BIAS], &delta);
    if (dx) convolve(module, pass, KW_CONV_IMAGES, dx, weight->value, dy);
}

const kw_module_kind kw_conv_kind = {shape, forward, backward, .takes_relu = true};
