/* Instructions on images. Which image is meant is known only once variables are gone, so
 * passes/images.c does the real work. */
#include "translate/translator.h"

clc_shape tr_image_shape(translator *t, const spv_type *image) {
    const bool is_array = spv_operand(&image->op, 3);
    if (spv_operand(&image->op, 4)) tr_refuse(t, "a multisampled image");
    switch (spv_operand(&image->op, 1)) {
    case SpvDim1D: return is_array ? CLC_1D_ARRAY : CLC_1D;
    case SpvDim2D: return is_array ? CLC_2D_ARRAY : CLC_2D;
    case SpvDim3D: return CLC_3D;
    case SpvDimBuffer: return CLC_TEXEL_BUFFER;
    default: spv_damaged(t->job, "an image has a shape that OpenCL lacks");
    }
}

/* The image operands' mask is operand `mask`, if it is there. */
static clc_element element_of(const spv_type *texel, const spv_op *op, uint32_t mask) {
    if (texel->is_float) return CLC_FLOATS;
    return mask < op->count && op->operands[mask] & SpvImageOperandsSignExtendMask ? CLC_INTS
                                                                                   : CLC_UINTS;
}

/* Fills `count` words with the operand's lanes, then zeros. */
static void spread(translator *t, const spv_op *op, uint32_t index, ir_value **words,
                   uint32_t count) {
    const lanes value = tr_operand(t, op, index);
    for (uint32_t i = 0; i < count; i++) {
        words[i] = i < value.count ? tr_widen_half(t->ir, value.at[i]) : ir_word(t->ir, 0);
        if (words[i]->bits != 32) spv_damaged(t->job, "an image's operand has the wrong type");
    }
}

static lanes parts_of(translator *t, const spv_op *op, ir_value *tuple, uint32_t first) {
    const spv_type *type = tr_result_type(t, op);
    if (first + type->lane_count > 4) spv_damaged(t->job, "an image's result has the wrong type");
    const lanes result = tr_new_lanes(t, type->lane_count);
    for (uint32_t i = 0; i < result.count; i++) {
        ir_value *part = ir_part(t->ir, tuple, first + i);
        result.at[i] = type->is_float
                           ? tr_resize_float(t->ir, part, type->bits, SpvFPRoundingModeRTE)
                           : ir_resize(t->ir, part, type->bits, false);
    }
    return result;
}

static lanes read_texel(translator *t, const spv_op *op) {
    ir_value *args[5];
    spread(t, op, 0, args, 2);
    spread(t, op, 1, args + 2, 3);
    uint64_t number = element_of(tr_result_type(t, op), op, 2);
    if (op->code == SpvOpImageRead) args[1] = ir_word(t->ir, CLC_NO_SAMPLER);
    if (tr_operand_type(t, op, 1)->is_float) number |= CLC_FLOAT_COORDINATES;
    return parts_of(t, op, ir_make(t->ir, IR_IMAGE_READ, 0, number, CLC_COUNT(args), args), 0);
}

static void write_texel(translator *t, const spv_op *op) {
    ir_value *args[8];
    spread(t, op, 0, args, 1);
    spread(t, op, 1, args + 1, 3);
    spread(t, op, 2, args + 4, 4);
    ir_make(t->ir, IR_IMAGE_WRITE, 0, element_of(tr_operand_type(t, op, 2), op, 3), CLC_COUNT(args),
            args);
}

static lanes query(translator *t, const spv_op *op, ir_op what, uint32_t first) {
    return parts_of(t, op, ir_make(t->ir, what, 0, 0, IR_ARGS(tr_scalar_operand(t, op, 0))), first);
}

lanes tr_image(translator *t, const spv_op *op) {
    switch (op->code) {
    case SpvOpSampledImage:
        return tr_pair(t, tr_scalar_operand(t, op, 0), tr_scalar_operand(t, op, 1));
    case SpvOpImage: return tr_operand(t, op, 0);
    case SpvOpImageRead:
    case SpvOpImageSampleExplicitLod: return read_texel(t, op);
    case SpvOpImageWrite: write_texel(t, op); return (lanes){0};
    case SpvOpImageQueryOrder: return query(t, op, IR_IMAGE_FORMAT, 0);
    case SpvOpImageQueryFormat: return query(t, op, IR_IMAGE_FORMAT, 1);
    case SpvOpImageQuerySize:
    case SpvOpImageQuerySizeLod: return query(t, op, IR_IMAGE_SIZE, 0);
    default: tr_refuse(t, clc_format(t->job, "the SPIR-V instruction with opcode %d", op->code));
    }
}
