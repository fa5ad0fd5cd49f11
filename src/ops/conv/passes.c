#include "ops/conv/passes.h"

static kw_pair plane_of(const kw_view *view) {
    return (kw_pair){view->shape[1], view->shape[2]};
}

static kw_patches patches_of(const kw_convolution *conv) {
    const kw_view *images = conv->views[KW_CONV_IMAGES];
    return (kw_patches){.images = images->data,
                        .type = images->type,
                        .count = images->shape[0],
                        .channels = images->shape[3],
                        .size = plane_of(images),
                        .taps = plane_of(conv->views[KW_CONV_FILTERS]),
                        .stride = conv->stride,
                        .origin = {-conv->padding.y, -conv->padding.x},
                        .windows = plane_of(conv->views[KW_CONV_OUT]),
                        .pool = conv->pool};
}

/* Between every `step`th pixel of a dense array. */
static kw_pixel strides_of(const kw_view *view, kw_pair step) {
    const int64_t line = view->shape[2] * view->shape[3];
    return (kw_pixel){view->shape[1] * line, kw_min(step.y, view->shape[1]) * line,
                      kw_min(step.x, view->shape[2]) * view->shape[3]};
}

static kw_status forward(const kw_convolution *conv, kw_device *device, kw_error *error) {
    const kw_view *out = conv->views[KW_CONV_OUT];
    const kw_conv_job job = {.patches = patches_of(conv),
                             .sums = kw_sums_type(conv->views[KW_CONV_IMAGES]->type, out->type),
                             .filter_count = out->shape[3],
                             .filters = conv->views[KW_CONV_FILTERS]->data,
                             .bias = conv->bias ? conv->bias->data : NULL,
                             .bias_type = conv->bias ? conv->bias->type : out->type,
                             .relu = conv->relu,
                             .out = out->data,
                             .out_type = out->type,
                             .out_strides = strides_of(out, (kw_pair){1, 1}),
                             .counts = conv->counts};
    return device->table->conv->convolve(device, &job, error);
}

static kw_status filter_gradient(const kw_convolution *conv, kw_device *device, kw_error *error) {
    const kw_view *gradient = conv->views[KW_CONV_FILTERS];
    const kw_filter_gradient_job job = {
        .patches = patches_of(conv),
        .sums = kw_sums_type(conv->views[KW_CONV_IMAGES]->type, gradient->type),
        .filter_count = gradient->shape[0],
        .out_gradient = conv->views[KW_CONV_OUT]->data,
        .filter_gradient = gradient->data,
        .filter_gradient_type = gradient->type,
        .counts = conv->counts};
    return device->table->conv->filter_gradient(device, &job, error);
}

/* Along one axis, pixel p met tap t at position (p + padding - t) / stride, if that is whole. So
 * the pixels first + i * stride all met the same taps, `stride` apart. Taken from the last, tap j
 * of those met pixel i at position origin + i + j: a convolution of stride 1. */
typedef struct phase {
    int64_t pixels, taps, last_tap, origin;
} phase;

static phase phase_of(int64_t first, int64_t pixels, int64_t taps, int64_t stride,
                      int64_t padding) {
    const int64_t first_tap = (first + padding) % stride;
    const int64_t count = first_tap < taps ? kw_ceil_div(taps - first_tap, stride) : 0;
    return (phase){.pixels = kw_ceil_div(pixels - first, stride),
                   .taps = count,
                   .last_tap = first_tap + (count - 1) * stride,
                   .origin = (first + padding) / stride - (count - 1)};
}

/* The taps of a phase, as filters with which to convolve the output's gradient. */
static kw_view turned_filters(const kw_convolution *conv, phase y, phase x) {
    const kw_view *filters = conv->views[KW_CONV_FILTERS];
    kw_view turned =
        kw_view_dense(filters->data, filters->type, 4,
                      (int64_t[]){filters->shape[3], y.taps, x.taps, filters->shape[0]});
    turned.on_device = filters->on_device;
    if (kw_view_count(&turned) == 0) return turned;
    const kw_pixel strides = strides_of(filters, conv->stride);
    turned.data += (y.last_tap * filters->shape[2] + x.last_tap) * filters->shape[3] *
                   kw_type_size(filters->type);
    turned.strides[0] = 1;
    turned.strides[1] = -strides.y;
    turned.strides[2] = -strides.x;
    turned.strides[3] = strides.image;
    return turned;
}

static kw_status image_gradient_phase(const kw_convolution *conv, kw_pair first, kw_device *device,
                                      kw_error *error) {
    const kw_view *gradient = conv->views[KW_CONV_IMAGES];
    const kw_view *out = conv->views[KW_CONV_OUT];
    const kw_pair size = plane_of(gradient);
    const kw_pair taps = plane_of(conv->views[KW_CONV_FILTERS]);
    const phase y = phase_of(first.y, size.y, taps.y, conv->stride.y, conv->padding.y);
    const phase x = phase_of(first.x, size.x, taps.x, conv->stride.x, conv->padding.x);
    const kw_view turned = turned_filters(conv, y, x);
    kw_view filters = kw_view_dense(conv->spare, turned.type, 4, turned.shape);
    filters.on_device = turned.on_device;
    const int64_t skipped = (first.y * size.x + first.x) * gradient->shape[3];
    const kw_conv_job job = {.patches = {.images = out->data,
                                         .type = out->type,
                                         .count = out->shape[0],
                                         .channels = out->shape[3],
                                         .size = plane_of(out),
                                         .taps = {y.taps, x.taps},
                                         .stride = {1, 1},
                                         .origin = {y.origin, x.origin},
                                         .windows = {y.pixels, x.pixels},
                                         .pool = {1, 1}},
                             .sums = kw_sums_type(out->type, gradient->type),
                             .filter_count = gradient->shape[3],
                             .filters = filters.data,
                             .bias_type = gradient->type,
                             .out = gradient->data + skipped * kw_type_size(gradient->type),
                             .out_type = gradient->type,
                             .out_strides = strides_of(gradient, conv->stride),
                             .counts = conv->counts};
    kw_status status = kw_progress_check(device->host.progress, error);
    if (!status) status = kw_transfer(device, &filters, &turned, error);
    return status ? status : device->table->conv->convolve(device, &job, error);
}

static kw_status image_gradient(const kw_convolution *conv, kw_device *device, kw_error *error) {
    const kw_pair size = plane_of(conv->views[KW_CONV_IMAGES]);
    kw_status status = KW_OK;
    for (int64_t y = 0; y < kw_min(conv->stride.y, size.y) && !status; y++)
        for (int64_t x = 0; x < kw_min(conv->stride.x, size.x) && !status; x++)
            status = image_gradient_phase(conv, (kw_pair){y, x}, device, error);
    return status;
}

kw_status kw_convolution_run(const kw_convolution *conv, kw_conv_role result, kw_device *device,
                             kw_error *error) {
    if (result == KW_CONV_OUT) return forward(conv, device, error);
    return result == KW_CONV_IMAGES ? image_gradient(conv, device, error)
                                    : filter_gradient(conv, device, error);
}
