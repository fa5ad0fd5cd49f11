/* The public calls of convolution: their checks, and the staging of their arrays. */
#include <inttypes.h>

#include "ops/conv/passes.h"
#include "ops/gemm/floats.h"
#include "runtime/options.h"

enum { IMAGES = KW_CONV_IMAGES, FILTERS = KW_CONV_FILTERS, OUT = KW_CONV_OUT, BIAS, ARRAYS };

/* Of strides, paddings and pools: it keeps every coordinate inside an int64_t. */
#define MOST_STEP ((int64_t)INT32_MAX)

static const kw_conv2d_options defaults = {
    .size = sizeof defaults, .stride_y = 1, .stride_x = 1, .pool_y = 1, .pool_x = 1};

void kw_conv2d_options_init(kw_conv2d_options *options, int64_t size) {
    kw_options_init(options, size, &defaults);
}

typedef struct conv_call {
    kw_conv_role result;
    const kw_array *arrays[ARRAYS];
    const char *names[KW_CONV_ROLES];
} conv_call;

typedef struct conv_task {
    kw_task task;
    conv_call call;
    kw_convolution conv;
} conv_task;

static kw_status run(kw_task *task, kw_device *device, kw_error *error) {
    const conv_task *self = (conv_task *)task;
    const int result = (int)self->call.result;
    const kw_view *target = &self->call.arrays[result]->buffer.view;
    kw_context_set_explanation(self->call.arrays[result]->context, "convolution on %s, for %s",
                               device->name, self->call.names[result]);
    if (kw_view_count(target) == 0) return KW_OK;
    kw_buffer staged[ARRAYS] = {0};
    kw_status status = kw_stage_output(device, KW_ON_DEVICE, target, &staged[result], error);
    for (int i = 0; i < ARRAYS && !status; i++)
        if (i != result && self->call.arrays[i])
            status = kw_stage_input(device, &self->call.arrays[i]->buffer.view, KW_DENSE,
                                    &staged[i], error);
    kw_convolution conv = self->conv;
    for (int i = 0; i < KW_CONV_ROLES; i++)
        conv.views[i] = &staged[i].view;
    conv.bias = self->call.arrays[BIAS] ? &staged[BIAS].view : NULL;
    kw_buffer spare = {0};
    if (!status && result == IMAGES)
        status = kw_buffer_create(device, KW_ON_DEVICE, conv.views[FILTERS], &spare, error);
    conv.spare = spare.view.data;
    kw_progress *progress = device->host.progress;
    kw_progress_start(progress, kw_view_count(target));
    if (!status) status = kw_convolution_run(&conv, self->call.result, device, error);
    if (!status) progress->done = progress->total;
    kw_buffer_destroy(device, &spare);
    if (!status) status = kw_stage_deliver(device, target, &staged[result], error);
    for (int i = 0; i < ARRAYS; i++)
        kw_buffer_destroy(device, &staged[i]);
    return status;
}

static kw_status check_pair(const char *name, kw_pair pair, int64_t least, kw_error *error) {
    if (kw_min(pair.y, pair.x) >= least && kw_max(pair.y, pair.x) <= MOST_STEP) return KW_OK;
    return kw_fail(error, KW_INVALID,
                   "%s is (%" PRId64 ", %" PRId64 "), but each must be %" PRId64 " to 2^31 - 1",
                   name, pair.y, pair.x, least);
}

static kw_status read_options(const kw_conv2d_options *given, conv_call *call, kw_convolution *conv,
                              kw_error *error) {
    kw_conv2d_options options = defaults;
    if (kw_options_read(&options, given, "kw_conv2d_options", error)) return KW_INVALID;
    call->arrays[BIAS] = options.bias;
    *conv = (kw_convolution){.stride = {options.stride_y, options.stride_x},
                             .padding = {options.padding_y, options.padding_x},
                             .pool = {options.pool_y, options.pool_x},
                             .relu = options.relu != 0,
                             .counts = true};
    if (check_pair("stride", conv->stride, 1, error) ||
        check_pair("padding", conv->padding, 0, error) || check_pair("pool", conv->pool, 1, error))
        return KW_INVALID;
    if (call->result != KW_CONV_OUT &&
        (options.bias || options.relu || conv->pool.y * conv->pool.x > 1))
        return kw_fail(error, KW_INVALID,
                       "bias, relu or pool is set, but a gradient is of the convolution alone");
    return KW_OK;
}

/* The output's shape, from the images' and the filters'. */
static kw_status derive_shape(const conv_call *call, const kw_convolution *conv, int64_t shape[4],
                              kw_error *error) {
    const int64_t *images = call->arrays[IMAGES]->buffer.view.shape;
    const int64_t *filters = call->arrays[FILTERS]->buffer.view.shape;
    if (images[3] != filters[3])
        return kw_fail(error, KW_INVALID, "%s has %" PRId64 " channels, but %s has %" PRId64,
                       call->names[IMAGES], images[3], call->names[FILTERS], filters[3]);
    const kw_pair padded = {images[1] + 2 * conv->padding.y, images[2] + 2 * conv->padding.x};
    if (filters[1] < 1 || filters[2] < 1 || filters[1] > padded.y || filters[2] > padded.x)
        return kw_fail(error, KW_INVALID,
                       "a filter is %" PRId64 " x %" PRId64
                       ", but must be from 1 x 1 to the padded image's %" PRId64 " x %" PRId64,
                       filters[1], filters[2], padded.y, padded.x);
    const kw_pair positions = {(padded.y - filters[1]) / conv->stride.y + 1,
                               (padded.x - filters[2]) / conv->stride.x + 1};
    if (conv->pool.y > positions.y || conv->pool.x > positions.x)
        return kw_fail(error, KW_INVALID,
                       "pool is (%" PRId64 ", %" PRId64 "), but the convolution gives only %" PRId64
                       " x %" PRId64 " pixels",
                       conv->pool.y, conv->pool.x, positions.y, positions.x);
    if (kw_size_product(images[0], kw_size_product(positions.y, positions.x)) > (int64_t)1 << 60)
        return kw_fail(error, KW_LIMIT, "the filters have more than 2^60 positions");
    shape[0] = images[0];
    shape[1] = positions.y / conv->pool.y;
    shape[2] = positions.x / conv->pool.x;
    shape[3] = filters[0];
    return KW_OK;
}

static kw_status check_shapes(const conv_call *call, const kw_convolution *conv, kw_error *error) {
    int64_t shape[4];
    const kw_status status = derive_shape(call, conv, shape, error);
    if (status) return status;
    const kw_view *out = &call->arrays[OUT]->buffer.view;
    const kw_view like = kw_view_dense(NULL, out->type, 4, shape);
    for (int axis = 0; axis < 4; axis++)
        if (out->shape[axis] != shape[axis])
            return kw_fail(error, KW_INVALID, "%s is %s, but must be %s", call->names[OUT],
                           kw_form_of(out).text, kw_form_of(&like).text);
    const kw_array *bias = call->arrays[BIAS];
    if (bias && bias->buffer.view.shape[0] != shape[3])
        return kw_fail(error, KW_INVALID, "bias is %s, but there are %" PRId64 " filters",
                       kw_form_of(&bias->buffer.view).text, shape[3]);
    return KW_OK;
}

static kw_status check_arrays(const kw_context *context, const conv_call *call, kw_error *error) {
    const kw_array *const *arrays = call->arrays;
    for (int i = 0; i < KW_CONV_ROLES; i++)
        if (kw_check_floats(context, arrays[i], call->names[i], 4, 4, error)) return KW_INVALID;
    if (arrays[BIAS] && kw_check_floats(context, arrays[BIAS], "bias", 1, 1, error))
        return KW_INVALID;
    const int one = ((int)call->result + 1) % KW_CONV_ROLES;
    const int other = ((int)call->result + 2) % KW_CONV_ROLES;
    const kw_array *inputs[] = {arrays[one], arrays[other], arrays[BIAS]};
    const kw_array *result = arrays[call->result];
    const char *name = call->names[call->result];
    if (kw_check_same_type(inputs[0], call->names[one], inputs[1], call->names[other], error) ||
        kw_array_check_output(context, result, name, &result->buffer.view, error))
        return KW_INVALID;
    return kw_check_apart(result, name, inputs, KW_COUNT_OF(inputs), error);
}

static kw_status submit(kw_context *context, conv_call *call, const kw_conv2d_options *options,
                        kw_error *error) {
    kw_convolution conv;
    kw_status status = read_options(options, call, &conv, error);
    if (!status) status = check_arrays(context, call, error);
    if (!status) status = check_shapes(call, &conv, error);
    if (status) return status;
    if (!context->device->table->conv)
        return kw_fail(error, KW_UNSUPPORTED, "%s has no convolution", context->device->name);

    conv_task *self = kw_task_create(&context->memory, sizeof *self, run, ARRAYS, error);
    if (!self) return KW_NO_MEMORY;
    const int result = (int)call->result;
    self->call = *call;
    self->conv = conv;
    for (int i = 0; i < ARRAYS; i++)
        if (call->arrays[i])
            kw_task_use(&self->task, kw_array_resource(call->arrays[i]),
                        i == result ? KW_OVERWRITES : KW_READS);
    kw_queue_submit(&context->queue, &self->task);
    return KW_OK;
}

static kw_status enter(kw_context *context, conv_call call, const kw_conv2d_options *options) {
    if (!context) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = submit(context, &call, options, &error);
    return kw_context_report(context, status, &error);
}

kw_status kw_conv2d(kw_context *context, const kw_array *images, const kw_array *filters,
                    const kw_conv2d_options *options, kw_array *out) {
    const conv_call call = {KW_CONV_OUT, {images, filters, out}, {"images", "filters", "out"}};
    return enter(context, call, options);
}

kw_status kw_conv2d_image_gradient(kw_context *context, const kw_array *out_gradient,
                                   const kw_array *filters, const kw_conv2d_options *options,
                                   kw_array *image_gradient) {
    const conv_call call = {KW_CONV_IMAGES,
                            {image_gradient, filters, out_gradient},
                            {"image_gradient", "filters", "out_gradient"}};
    return enter(context, call, options);
}

kw_status kw_conv2d_filter_gradient(kw_context *context, const kw_array *out_gradient,
                                    const kw_array *images, const kw_conv2d_options *options,
                                    kw_array *filter_gradient) {
    const conv_call call = {KW_CONV_FILTERS,
                            {images, filter_gradient, out_gradient},
                            {"images", "filter_gradient", "out_gradient"}};
    return enter(context, call, options);
}
