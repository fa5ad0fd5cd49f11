/* OpenCL's images on Direct3D's. That samples only floats, at normalised coordinates, so every
 * read of the nearest texel is addressed here and becomes a load. */
#include <spirv/unified1/spirv.h>

#include "passes/passes.h"

typedef struct sampler {
    uint32_t id, addressing;
    bool is_normalised, is_linear;
} sampler;

static bool is_image_op(const ir_value *value) {
    return (value->op >= IR_IMAGE_READ && value->op <= IR_IMAGE_FORMAT) ||
           value->op == IR_IMAGE_WRITE;
}

static uint32_t argument_of(const clc_kernel *kernel, const ir_value *value,
                            clc_argument_kind kind) {
    if (!ir_is_constant(value) || value->number >= kernel->argument_count ||
        kernel->arguments[value->number].kind != kind)
        clc_give_up(kernel->ir.job, "the kernel \"%s\" chooses an image or a sampler as it runs",
                    kernel->name);
    return (uint32_t)value->number;
}

/* Adds it if it is new. With `is_any`, one of another element will do. */
static uint32_t view_of(clc_kernel *kernel, uint32_t argument, clc_element element, bool is_any) {
    for (uint32_t i = 0; i < kernel->view_count; i++)
        if (kernel->views[i].argument == argument &&
            (is_any || kernel->views[i].element == element))
            return i;
    return CLC_APPEND(kernel->ir.job, kernel->views, kernel->view_count,
                      (clc_view){argument, 0, element});
}

static uint32_t view_for(clc_kernel *kernel, const ir_value *value) {
    const uint32_t argument = argument_of(kernel, value->args[0], CLC_IMAGE);
    if (value->op == IR_IMAGE_WRITE && !kernel->arguments[argument].is_writable)
        clc_give_up(kernel->ir.job, "the SPIR-V is damaged: a read-only image is written");
    return view_of(kernel, argument, value->number & 3, value->op == IR_IMAGE_SIZE);
}

static void number_view(clc_kernel *kernel, clc_view *view) {
    struct clc_dxil_metadata *metadata = kernel->metadata;
    size_t *counter =
        kernel->arguments[view->argument].is_writable ? &metadata->num_uavs : &metadata->num_srvs;
    unsigned *count = &metadata->args[view->argument].image.num_buf_ids;
    metadata->args[view->argument].image.buf_ids[(*count)++] = view->id = (uint32_t)(*counter)++;
}

static void number_arguments(clc_kernel *kernel) {
    IR_EACH_BLOCK (block, &kernel->ir)
        IR_EACH (value, block->first)
            if (value->op == IR_IMAGE_READ || value->op == IR_IMAGE_WRITE) view_for(kernel, value);
    for (uint32_t i = 0; i < kernel->argument_count; i++) {
        if (kernel->arguments[i].kind == CLC_SAMPLER)
            kernel->metadata->args[i].sampler.sampler_id =
                (unsigned)kernel->metadata->num_samplers++;
        if (kernel->arguments[i].kind != CLC_IMAGE) continue;
        const uint32_t first = view_of(kernel, i, CLC_FLOATS, true);
        number_view(kernel, &kernel->views[first]);
    }
    for (uint32_t i = 0; i < kernel->view_count; i++)
        if (view_of(kernel, kernel->views[i].argument, CLC_FLOATS, true) != i)
            number_view(kernel, &kernel->views[i]);
}

static sampler inline_sampler(clc_kernel *kernel, uint64_t state) {
    struct clc_dxil_metadata *metadata = kernel->metadata;
    sampler self = {0, state >> 2 & 7, state & 2, state & 1};
    size_t i = 0;
    while (i < metadata->num_const_samplers &&
           (metadata->const_samplers[i].addressing_mode != self.addressing ||
            metadata->const_samplers[i].normalized_coords != self.is_normalised ||
            metadata->const_samplers[i].filter_mode != self.is_linear))
        i++;
    if (i == CLC_MAX_SAMPLERS)
        clc_give_up(kernel->ir.job, "the kernel \"%s\" has over %d samplers", kernel->name,
                    CLC_MAX_SAMPLERS);
    if (i == metadata->num_const_samplers) {
        metadata->num_const_samplers++;
        metadata->const_samplers[i].sampler_id = (unsigned)metadata->num_samplers++;
        metadata->const_samplers[i].addressing_mode = self.addressing;
        metadata->const_samplers[i].normalized_coords = self.is_normalised;
        metadata->const_samplers[i].filter_mode = self.is_linear;
    }
    self.id = metadata->const_samplers[i].sampler_id;
    return self;
}

static sampler sampler_of(clc_kernel *kernel, const ir_value *value) {
    if (ir_is_constant(value) && value->number & CLC_INLINE_SAMPLER)
        return inline_sampler(kernel, value->number);
    const uint32_t index = argument_of(kernel, value, CLC_SAMPLER);
    const uint32_t id = kernel->metadata->args[index].sampler.sampler_id;
    if (!kernel->conf.args) return (sampler){id, SpvSamplerAddressingModeNone, true, false};
    const struct clc_runtime_arg_info *given = &kernel->conf.args[index];
    if (given->sampler.addressing_mode > SpvSamplerAddressingModeRepeatMirrored)
        clc_give_up(kernel->ir.job, "the addressing mode of argument %u is %u, but must be 0 to 4",
                    index, given->sampler.addressing_mode);
    return (sampler){id, given->sampler.addressing_mode, given->sampler.normalized_coords,
                     given->sampler.linear_filtering};
}

/* Word 0 is the channel order and word 1 the data type. SPIR-V counts each from 0, OpenCL from
 * 0x10B0 and 0x10D0, and the runtime may write either. */
static ir_value *format_word(clc_kernel *kernel, uint32_t argument, uint32_t word) {
    ir_program *ir = &kernel->ir;
    ir_value *given = ir_leaf(ir, IR_INPUT, kernel->metadata->args[argument].offset / 4 + word);
    return ir_min(ir, given, ir_with(ir, IR_SUB, given, word ? 0x10D0 : 0x10B0), false);
}

/* The border is opaque for the orders that have no alpha. */
static ir_value *border_alpha(clc_kernel *kernel, const clc_view *view) {
    ir_program *ir = &kernel->ir;
    const uint32_t opaque = 1 << SpvImageChannelOrderR | 1 << SpvImageChannelOrderRG |
                            1 << SpvImageChannelOrderRGB | 1 << SpvImageChannelOrderLuminance;
    ir_value *flags =
        ir_binary(ir, IR_SHR, ir_word(ir, opaque), format_word(kernel, view->argument, 0));
    ir_value *alpha = ir_with(ir, IR_AND, flags, 1);
    return view->element == CLC_FLOATS ? ir_unary(ir, IR_U2F, alpha) : alpha;
}

/* A coordinate as a whole number of texels, which may lie outside. By the formulas of the OpenCL
 * specification's "Image Addressing and Filtering". */
static ir_value *nearest(ir_program *ir, const sampler *state, ir_value *s, ir_value *size) {
    if (state->addressing == SpvSamplerAddressingModeRepeat)
        s = ir_binary(ir, IR_FSUB, s, ir_unary(ir, IR_FLOOR, s));
    if (state->addressing == SpvSamplerAddressingModeRepeatMirrored) {
        ir_value *pairs = ir_unary(ir, IR_RINT, ir_binary(ir, IR_FMUL, s, ir_float(ir, 0.5F)));
        s = ir_with(ir, IR_AND, ir_binary(ir, IR_FSUB, s, ir_binary(ir, IR_FADD, pairs, pairs)),
                    INT32_MAX);
    }
    ir_value *u =
        ir_unary(ir, IR_FLOOR, state->is_normalised ? ir_binary(ir, IR_FMUL, s, size) : s);
    if (state->addressing != SpvSamplerAddressingModeRepeat) return u;
    return ir_select(ir, ir_binary(ir, IR_FLT, u, size), u, ir_float(ir, 0));
}

static ir_value *clamped(ir_program *ir, ir_value *u, ir_value *size) {
    return ir_binary(ir, IR_FMIN, ir_binary(ir, IR_FMAX, u, ir_float(ir, 0)),
                     ir_binary(ir, IR_FSUB, size, ir_float(ir, 1)));
}

static ir_value *with_border(clc_kernel *kernel, uint32_t view, ir_value *texel,
                             ir_value *is_inside) {
    ir_program *ir = &kernel->ir;
    ir_value *channels[4];
    for (uint32_t i = 0; i < 4; i++) {
        ir_value *border = i == 3 ? border_alpha(kernel, &kernel->views[view]) : ir_word(ir, 0);
        channels[i] = ir_select(ir, is_inside, ir_part(ir, texel, i), border);
    }
    return ir_make(ir, IR_TUPLE, 0, 0, 4, channels);
}

static ir_value *sampled(clc_kernel *kernel, const ir_value *read, uint32_t view) {
    ir_program *ir = &kernel->ir;
    const clc_argument *image = &kernel->arguments[kernel->views[view].argument];
    if (image->is_writable || image->shape == CLC_TEXEL_BUFFER)
        clc_give_up(ir->job, "the SPIR-V is damaged: an image cannot take a sampler");
    sampler state = sampler_of(kernel, read->args[1]);
    const bool takes_floats = read->number & CLC_FLOAT_COORDINATES;
    if (!takes_floats) state.is_normalised = false;
    if (!state.is_normalised && state.addressing > SpvSamplerAddressingModeClamp)
        state.addressing = SpvSamplerAddressingModeClampToEdge; /* OpenCL leaves it undefined */
    const bool filters =
        state.is_linear && takes_floats && kernel->views[view].element == CLC_FLOATS;

    ir_value *sizes = ir_make(ir, IR_TEXEL_COUNT, 0, view, 0, NULL),
             *is_inside = ir_constant(ir, 1, 1);
    ir_value *at[] = {read->args[2], read->args[3], read->args[4], ir_word(ir, state.id)};
    for (uint32_t i = 0; i < clc_coordinates_of(image->shape); i++) {
        ir_value *size = ir_unary(ir, IR_U2F, ir_part(ir, sizes, i));
        ir_value *s = takes_floats ? at[i] : ir_unary(ir, IR_S2F, at[i]);
        if (i == clc_axes_of(image->shape)) {
            at[i] = clamped(ir, ir_unary(ir, IR_RINT, s), size);
        } else if (filters) {
            at[i] = state.is_normalised ? s : ir_binary(ir, IR_FDIV, s, size);
        } else {
            ir_value *u = nearest(ir, &state, s, size);
            at[i] = clamped(ir, u, size);
            is_inside = ir_binary(ir, IR_AND, is_inside, ir_binary(ir, IR_FEQ, u, at[i]));
        }
        if (!filters) at[i] = ir_unary(ir, IR_F2S, at[i]);
    }
    if (filters) return ir_make(ir, IR_TEXEL_SAMPLE, 0, view, 4, at);
    ir_value *texel = ir_make(ir, IR_TEXEL_LOAD, 0, view, 3, at);
    return state.addressing == SpvSamplerAddressingModeClamp
               ? with_border(kernel, view, texel, is_inside)
               : texel;
}

static ir_value *lower(ir_program *ir, ir_value *value, void *state) {
    if (!is_image_op(value)) return value;
    clc_kernel *kernel = state;
    if (value->op == IR_IMAGE_FORMAT) {
        const uint32_t image = argument_of(kernel, value->args[0], CLC_IMAGE);
        ir_value *order = format_word(kernel, image, 0), *type = format_word(kernel, image, 1);
        return ir_make(ir, IR_TUPLE, 0, 0, IR_ARGS(order, type, order, order));
    }
    const uint32_t view = view_for(kernel, value);
    if (value->op == IR_IMAGE_SIZE) return ir_make(ir, IR_TEXEL_COUNT, 0, view, 0, NULL);
    if (value->op == IR_IMAGE_WRITE)
        return ir_make(ir, IR_TEXEL_STORE, 0, view, 7, value->args + 1);
    if (value->args[1] != ir_word(ir, CLC_NO_SAMPLER)) return sampled(kernel, value, view);
    return ir_make(ir, IR_TEXEL_LOAD, 0, view, 3, value->args + 2);
}

void clc_lower_images(clc_kernel *kernel) {
    number_arguments(kernel);
    ir_rewrite(&kernel->ir, lower, kernel);
}
