#include "nn/layers/module.h"

#include <inttypes.h>
#include <string.h>

int64_t kw_sample_count(const kw_sample *sample) {
    int64_t count = 1;
    for (int axis = 0; axis < sample->rank; axis++)
        count = kw_size_product(count, sample->shape[axis]);
    return count;
}

kw_view kw_samples_at(const kw_algebra *algebra, char *data, int64_t rows,
                      const kw_sample *sample) {
    int64_t shape[1 + KW_MAX_SAMPLE_RANK] = {rows};
    memcpy(shape + 1, sample->shape, sizeof sample->shape);
    return kw_tensor_at(algebra, data, 1 + sample->rank, shape);
}

void kw_module_add_parameter(kw_module *module, kw_parameter parameter) {
    const kw_view like = kw_view_dense(NULL, KW_F32, parameter.rank, parameter.shape);
    parameter.count = kw_view_count(&like);
    parameter.channels = kw_max(1, parameter.channels);
    module->parameters[module->parameter_count++] = parameter;
}

void kw_bias_gradient(kw_algebra *algebra, kw_inner_map **site, const kw_parameter *bias,
                      const kw_view *dy) {
    if (!bias->gradient) return;
    const kw_view gradient = kw_vector_at(algebra, bias->gradient, bias->count);
    kw_compute(algebra, site, &gradient,
               &(kw_rule){"dy", {{"dy", dy, 0}}, .reduction = KW_REDUCE_SUM});
}

kw_status kw_module_slide(kw_module *module, int64_t channels, kw_error *error) {
    const kw_sample *in = &module->in;
    const int32_t dimensions = module->dimensions ? module->dimensions : in->rank == 3 ? 2 : 1;
    if (in->rank != dimensions && in->rank != dimensions + 1)
        return kw_fail(error, KW_INVALID,
                       "its input has rank %d, but a %d-D window needs %d, or %d with channels",
                       in->rank, dimensions, dimensions, dimensions + 1);
    module->dimensions = dimensions;
    if (dimensions == 1) {
        module->window.y = module->stride.y = 1;
        module->padding.y = 0;
    }
    module->out = (kw_sample){.rank = dimensions + 1, .inner = channels};
    module->out.shape[dimensions] = channels;
    for (int axis = 0; axis < dimensions; axis++) {
        const bool x = axis == dimensions - 1;
        const int64_t window = x ? module->window.x : module->window.y;
        const int64_t reach = in->shape[axis] + 2 * (x ? module->padding.x : module->padding.y);
        if (window > reach)
            return kw_fail(error, KW_INVALID,
                           "its window is %" PRId64 " long, but its input only %" PRId64, window,
                           reach);
        module->out.shape[axis] = (reach - window) / (x ? module->stride.x : module->stride.y) + 1;
    }
    return KW_OK;
}

kw_view kw_images_at(const kw_module *module, const kw_pass *pass, char *data,
                     const kw_sample *sample) {
    const int32_t dimensions = module->dimensions;
    const int64_t shape[] = {pass->rows, dimensions == 2 ? sample->shape[0] : 1,
                             sample->shape[dimensions - 1],
                             sample->rank > dimensions ? kw_sample_last(sample) : 1};
    return kw_tensor_at(pass->algebra, data, 4, shape);
}
