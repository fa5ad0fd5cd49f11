/* Variables get their addresses: private, local, or a table of constant bytes. */
#include <string.h>

#include "translate/translator.h"

static uint32_t alignment_of(translator *t, uint32_t id, const spv_type *type) {
    const uint32_t asked = tr_about(t, id)->alignment;
    return asked > type->align ? asked : type->align;
}

static void write_lane(translator *t, uint32_t index, uint32_t offset, const ir_value *lane) {
    clc_table *table = &t->kernel->tables[index];
    if (lane->op == IR_TABLE)
        CLC_APPEND(t->job, table->links, table->link_count,
                   (clc_link_in_table){offset, (uint32_t)lane->number});
    else if (ir_is_constant(lane))
        memcpy(table->bytes + offset, &lane->number, (lane->bits + 7U) / 8);
    else
        spv_damaged(t->job, "a constant holds a private address");
}

static bool holds_pointers(const spv_type *type, int depth) {
    const uint32_t kinds = type->op.code == SpvOpTypeStruct ? type->length : type->members != NULL;
    for (uint32_t i = 0; i < kinds; i++)
        if (depth == 0 || holds_pointers(type->members[i].type, depth - 1)) return true;
    return type->op.code == SpvOpTypePointer;
}

/* Member by member, as a table may be far larger than a value can be. */
static void write_constant(translator *t, uint32_t table, uint32_t offset, spv_type *type,
                           uint32_t id) {
    const spv_op op = spv_definition(t->job, t->unit->module, id);
    const bool is_null = op.code == SpvOpConstantNull;
    if (op.code == SpvOpUndef || (is_null && !holds_pointers(type, 4))) return;
    if (op.code == SpvOpConstantComposite || op.code == SpvOpSpecConstantComposite) {
        tr_descend(t);
        for (uint32_t i = 0; i < op.count; i++) {
            const spv_member member = spv_member_at(type, i);
            if (member.type->size)
                write_constant(t, table, offset + member.offset, member.type, op.operands[i]);
        }
        t->depth--;
        return;
    }
    const lanes value = tr_value(t, id);
    tr_check_lanes(t, type, value);
    for (uint32_t i = 0; i < value.count; i++)
        write_lane(t, table, offset + spv_lanes(type)[i].offset, value.at[i]);
}

static lanes new_table(translator *t, const spv_op *op, spv_type *type) {
    clc_kernel *kernel = t->kernel;
    clc_table table = {.name = spv_name(t->job, t->unit->module, op->result),
                       .size = (uint32_t)clc_round_up(type->size ? type->size : 1, 4)};
    if (op->count < 2) clc_give_up(t->job, "the constant \"%s\" is unresolved", table.name);
    table.bytes = clc_take(t->job, table.size, 1);
    const uint32_t index = CLC_APPEND(t->job, kernel->tables, kernel->table_count, table);
    /* Set first, as the table may point to itself. */
    const lanes pointer = t->unit->meanings[op->result].value =
        tr_pair(t, ir_word(t->ir, 0), ir_leaf(t->ir, IR_TABLE, index));
    write_constant(t, index, 0, type, op->operands[1]);
    return pointer;
}

static lanes new_local(translator *t, const spv_op *op, const spv_type *type) {
    size_t *end = &t->kernel->metadata->local_mem_size;
    const size_t offset = clc_round_up(*end, alignment_of(t, op->result, type));
    *end = offset + type->size;
    return tr_pair(t, ir_word(t->ir, (uint32_t)offset), ir_word(t->ir, 0));
}

lanes tr_variable(translator *t, const spv_op *op) {
    const spv_type *pointer = tr_result_type(t, op);
    spv_type *type = spv_pointee(&t->unit->types, pointer);
    if (spv_storage(pointer) == SpvStorageClassInput)
        tr_refuse(t, "the address of a built-in variable");
    switch (tr_space(t, pointer)) {
    case IR_LOCAL: return new_local(t, op, type);
    case IR_READ_ONLY: return new_table(t, op, type);
    case IR_GLOBAL: tr_refuse(t, "OpenCL 2.0's global variables");
    default: break;
    }
    const ir_place place = ir_new_variable(t->ir, type->size, alignment_of(t, op->result, type));
    if (op->count > 1) tr_store(t, place, type, tr_operand(t, op, 1));
    return tr_pair(t, place.offset, place.buffer);
}

lanes tr_private_copy(translator *t, spv_type *type, lanes pointer, uint32_t id) {
    const spv_type *value = spv_pointee(&t->unit->types, type);
    const uint32_t promised = tr_about(t, id)->alignment;
    const ir_place from = {tr_space(t, type), pointer.at[0], pointer.at[1],
                           promised ? promised : value->align};
    const ir_place to = ir_new_variable(t->ir, value->size, alignment_of(t, id, value));
    tr_copy(t, to, from, ir_word(t->ir, value->size));
    return tr_pair(t, to.offset, to.buffer);
}
