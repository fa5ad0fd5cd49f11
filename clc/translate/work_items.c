/* The work-item functions. Their values have 32 bits, as the work properties do. */
#include "translate/translator.h"

#define PROPERTY(t, field, axis) property(t, offsetof(struct clc_work_properties_data, field), axis)

static ir_value *property(translator *t, size_t offset, uint32_t axis) {
    const uint64_t buffer = t->kernel->metadata->work_properties_cbv_id;
    return ir_leaf(t->ir, IR_INPUT, buffer << 32 | (offset / 4 + axis));
}

/* x + width * (y + height * z), of ids less their offsets. */
static ir_value *linear_id(translator *t, SpvBuiltIn id, SpvBuiltIn size) {
    ir_value *sum = ir_word(t->ir, 0);
    for (uint32_t axis = 3; axis-- > 0;) {
        sum = ir_binary(t->ir, IR_MUL, sum, tr_work_item(t, size, axis));
        sum = ir_binary(t->ir, IR_ADD, sum, tr_work_item(t, id, axis));
        if (id == SpvBuiltInGlobalInvocationId)
            sum = ir_binary(t->ir, IR_SUB, sum, tr_work_item(t, SpvBuiltInGlobalOffset, axis));
    }
    return sum;
}

ir_value *tr_work_item(translator *t, SpvBuiltIn which, uint32_t axis) {
    ir_program *ir = t->ir;
    const struct clc_runtime_kernel_conf *conf = &t->kernel->conf;
    const uint32_t size = t->kernel->local_size[axis];
    switch (which) {
    case SpvBuiltInWorkDim: return PROPERTY(t, work_dim, 0);
    case SpvBuiltInNumWorkgroups: return PROPERTY(t, group_count_total_x, axis);
    case SpvBuiltInWorkgroupSize:
    case SpvBuiltInEnqueuedWorkgroupSize: return ir_word(ir, size);
    case SpvBuiltInGlobalSize:
        return ir_with(ir, IR_MUL, PROPERTY(t, group_count_total_x, axis), size);
    case SpvBuiltInLocalInvocationId: return ir_leaf(ir, IR_LOCAL_ID, axis);
    case SpvBuiltInGlobalOffset:
        return conf->support_global_work_id_offsets ? PROPERTY(t, global_offset_x, axis)
                                                    : ir_word(ir, 0);
    case SpvBuiltInWorkgroupId:
        return ir_binary(ir, IR_ADD, ir_leaf(ir, IR_GROUP_ID, axis),
                         conf->support_workgroup_id_offsets ? PROPERTY(t, group_id_offset_x, axis)
                                                            : ir_word(ir, 0));
    case SpvBuiltInGlobalInvocationId: {
        ir_value *id = ir_with(ir, IR_MUL, tr_work_item(t, SpvBuiltInWorkgroupId, axis), size);
        id = ir_binary(ir, IR_ADD, id, ir_leaf(ir, IR_LOCAL_ID, axis));
        return ir_binary(ir, IR_ADD, id, tr_work_item(t, SpvBuiltInGlobalOffset, axis));
    }
    case SpvBuiltInLocalInvocationIndex:
        return linear_id(t, SpvBuiltInLocalInvocationId, SpvBuiltInWorkgroupSize);
    case SpvBuiltInGlobalLinearId:
        return linear_id(t, SpvBuiltInGlobalInvocationId, SpvBuiltInGlobalSize);
    default: tr_refuse(t, clc_format(t->job, "SPIR-V's built-in variable %d", which));
    }
}
