/* vload and vstore, with their forms for halves. */
#include "translate/translator.h"

/* The place of vector `offset`, from the operands that start at `first`: offset, pointer. */
static ir_place place_of(translator *t, const spv_op *arguments, uint32_t first, uint32_t bits,
                         uint32_t count, bool is_aligned) {
    ir_place place = tr_place(t, arguments, first + 1);
    const uint32_t size = (is_aligned && count == 3 ? 4 : count) * bits / 8;
    if (count > 16 || bits < 8) spv_damaged(t->job, "a vector access has the wrong type");
    if (is_aligned) place.align = clc_align_at(32, size);
    return tr_element(t, place, tr_scalar_operand(t, arguments, first), size);
}

static lanes loaded(translator *t, uint32_t which, const spv_op *arguments) {
    const spv_type *type = tr_result_type(t, arguments);
    const uint32_t bits = which == OpenCLstd_Vloadn ? type->bits : 16, count = type->lane_count;
    const ir_place place = place_of(t, arguments, 0, bits, count, which == OpenCLstd_Vloada_halfn);
    const lanes result = tr_load_row(t, place, bits, count);
    for (uint32_t i = 0; i < count; i++)
        result.at[i] = tr_resize_float(t->ir, result.at[i], type->bits, SpvFPRoundingModeRTE);
    return result;
}

static void store(translator *t, uint32_t which, const spv_op *arguments) {
    const lanes value = tr_operand(t, arguments, 0), stored = tr_new_lanes(t, value.count);
    const uint32_t bits = which == OpenCLstd_Vstoren ? tr_lane(t, value, 0)->bits : 16;
    const SpvFPRoundingMode mode =
        arguments->count > 3 ? arguments->operands[3] & 3 : SpvFPRoundingModeRTE;
    for (uint32_t i = 0; i < value.count; i++)
        stored.at[i] = tr_resize_float(t->ir, value.at[i], bits, mode);
    const bool is_aligned = which == OpenCLstd_Vstorea_halfn || which == OpenCLstd_Vstorea_halfn_r;
    tr_store_row(t, place_of(t, arguments, 1, bits, value.count, is_aligned), stored);
}

lanes tr_vector_access(translator *t, uint32_t which, const spv_op *arguments) {
    if (which == OpenCLstd_Vloadn || which == OpenCLstd_Vload_half ||
        which == OpenCLstd_Vload_halfn || which == OpenCLstd_Vloada_halfn)
        return loaded(t, which, arguments);
    store(t, which, arguments);
    return (lanes){0};
}
