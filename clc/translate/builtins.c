/* OpenCL's extended instructions: those that take whole vectors, and the way to the others. */
#include <string.h>

#include "translate/translator.h"

static lanes shuffled(translator *t, const spv_op *arguments, uint32_t vectors) {
    lanes all = {0};
    for (uint32_t i = 0; i < vectors; i++) {
        const lanes vector = tr_operand(t, arguments, i);
        for (uint32_t j = 0; j < vector.count; j++)
            CLC_APPEND(t->job, all.at, all.count, vector.at[j]);
    }
    const lanes mask = tr_operand(t, arguments, vectors), result = tr_new_lanes(t, mask.count);
    for (uint32_t i = 0; i < mask.count; i++)
        result.at[i] =
            tr_pick(t, all, ir_with(t->ir, IR_AND, mask.at[i], all.count - 1), tr_lane(t, all, 0));
    return result;
}

/* A vector's lanes are chosen by their top bits, and a scalar by any bit. */
static lanes selected(translator *t, const spv_op *arguments) {
    const lanes flags = tr_operand(t, arguments, 2), result = tr_new_lanes(t, flags.count);
    for (uint32_t i = 0; i < flags.count; i++)
        result.at[i] = ir_select(
            t->ir, (flags.count > 1 ? ir_is_negative : ir_is_nonzero)(t->ir, flags.at[i]),
            tr_lane(t, tr_operand(t, arguments, 1), i), tr_lane(t, tr_operand(t, arguments, 0), i));
    return result;
}

/* The strings are known only once variables are gone, so passes/print.c does the real work. */
static lanes printed(translator *t, const spv_op *arguments) {
    clc_print print = {0};
    lanes all = {0};
    if (tr_space(t, tr_operand_type(t, arguments, 0)) != IR_READ_ONLY)
        tr_refuse(t, "a format for printf that is not a constant string");
    for (uint32_t i = 0; i < arguments->count; i++) {
        const spv_type *type = tr_operand_type(t, arguments, i);
        const lanes value = tr_operand(t, arguments, i);
        const bool is_pointer = type->op.code == SpvOpTypePointer;
        if (!is_pointer && type->bits < 8) tr_refuse(t, "printf of what is no number or pointer");
        for (uint32_t j = 0; j < value.count; j++)
            CLC_APPEND(t->job, all.at, all.count, value.at[j]);
        if (i > 0)
            CLC_APPEND(t->job, print.arguments, print.count,
                       (clc_print_argument){type->size, value.count, is_pointer,
                                            type->is_float && type->bits == 64});
    }
    const uint32_t site = CLC_APPEND(t->job, t->kernel->prints, t->kernel->print_count, print);
    return tr_scalar(t, ir_make(t->ir, IR_PRINT, 32, site, all.count, all.at));
}

/* No lanes, if the function is not one of those that are expanded here. */
static lanes lane_by_lane(translator *t, uint32_t which, const spv_op *arguments) {
    const lanes result = tr_new_lanes(t, tr_operand(t, arguments, 0).count);
    for (uint32_t i = 0; i < result.count; i++) {
        ir_value *x[3];
        for (uint32_t j = 0; j < 3; j++) {
            const lanes operand = tr_operand(t, arguments, j < arguments->count ? j : 0);
            x[j] = tr_lane(t, operand, i < operand.count ? i : 0);
        }
        result.at[i] = which >= OpenCLstd_SAbs ? tr_integer_builtin(t->ir, which, x)
                                               : tr_float_builtin(t->ir, which, x);
        if (!result.at[i]) return (lanes){0};
    }
    return result;
}

lanes tr_builtin(translator *t, const spv_op *op) {
    const spv_op set = spv_expect(t->job, t->unit->module, spv_operand(op, 0), SpvOpExtInstImport);
    if (strstr(spv_string(&set, 0), "DebugInfo") || strstr(spv_string(&set, 0), "debug"))
        return (lanes){0};
    if (strcmp(spv_string(&set, 0), "OpenCL.std") != 0)
        tr_refuse(t, clc_format(t->job, "the instruction set %s", spv_string(&set, 0)));
    const uint32_t which = spv_operand(op, 1);
    spv_op arguments = *op;
    arguments.operands += 2;
    arguments.count -= 2;
    switch (which) {
    case OpenCLstd_Prefetch: return (lanes){0};
    case OpenCLstd_Printf: return printed(t, &arguments);
    case OpenCLstd_Select: return selected(t, &arguments);
    case OpenCLstd_Shuffle: return shuffled(t, &arguments, 1);
    case OpenCLstd_Shuffle2: return shuffled(t, &arguments, 2);
    default: break;
    }
    if (which >= OpenCLstd_Vloadn && which <= OpenCLstd_Vstorea_halfn_r)
        return tr_vector_access(t, which, &arguments);
    const lanes result = lane_by_lane(t, which, &arguments);
    return result.count ? result : tr_library_builtin(t, which, &arguments);
}
