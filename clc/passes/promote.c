/* Private variables to slots. A variable is cut wherever an access starts or ends, so that unions,
 * casts and copies need no memory either. */
#include "passes/passes.h"

enum { LARGEST_VARIABLE = 4096 };

typedef struct byte_info {
    bool is_cut;   /* before this byte */
    uint32_t slot; /* of the piece that starts here, plus 1 */
} byte_info;

typedef struct variable_info {
    bool stays;
    byte_info *bytes; /* NULL until it is accessed */
} variable_info;

static uint32_t size_of(const ir_value *access) {
    return (access->op == IR_LOAD ? access : access->args[2])->bits / 8U;
}

static bool is_direct_access(const ir_value *value) {
    return (value->op == IR_LOAD || value->op == IR_STORE) && value->space == IR_PRIVATE &&
           value->args[0]->op == IR_ADDRESS;
}

static void note_access(ir_program *ir, variable_info *variables, const ir_value *access) {
    const uint64_t index = access->args[0]->number >> 32,
                   offset = (uint32_t)access->args[0]->number;
    const uint32_t size = ir->variables[index].size;
    variable_info *variable = &variables[index];
    variable->stays |= size > LARGEST_VARIABLE || offset + size_of(access) > size;
    if (variable->stays) return;
    if (!variable->bytes) variable->bytes = clc_scratch(ir->job, size + 1, sizeof(byte_info));
    variable->bytes[offset].is_cut = variable->bytes[offset + size_of(access)].is_cut = true;
}

static void note_uses(ir_program *ir, variable_info *variables, const ir_value *list) {
    for (const ir_value *value = list; value; value = value->next) {
        const bool is_direct = is_direct_access(value);
        if (is_direct) note_access(ir, variables, value);
        for (uint32_t i = is_direct; i < value->count; i++)
            if (value->args[i]->op == IR_ADDRESS)
                variables[value->args[i]->number >> 32].stays = true;
    }
}

/* The largest power of two that fits before the next cut. */
static uint32_t slot_at(ir_program *ir, byte_info *byte) {
    if (byte->slot) return byte->slot - 1;
    uint32_t room = 1;
    while (!byte[room].is_cut)
        room++;
    byte->slot = 1 + ir_new_slot(ir, room == 8 ? 64 : room >= 4 ? 32 : room >= 2 ? 16 : 8);
    return byte->slot - 1;
}

static ir_value *use_slots(ir_program *ir, ir_value *value, void *state) {
    if (!is_direct_access(value)) return value;
    const variable_info *variable = (variable_info *)state + (value->args[0]->number >> 32);
    if (variable->stays) return value;
    byte_info *bytes = variable->bytes + (uint32_t)value->args[0]->number;
    ir_value *pieces[8];
    uint32_t count = 0;
    for (uint32_t at = 0; at < size_of(value);) {
        const uint32_t slot = slot_at(ir, bytes + at), bits = ir->slot_bits[slot];
        if (value->op == IR_LOAD)
            pieces[count++] = ir_get(ir, slot);
        else
            ir_set(ir, slot, ir_slice(ir, value->args[2], 8 * at, bits));
        at += bits / 8;
    }
    return count ? ir_join(ir, value->bits, count, pieces) : NULL;
}

bool ir_promote_variables(ir_program *ir) {
    variable_info *variables = clc_scratch(ir->job, ir->variable_count, sizeof *variables);
    ir_order(ir);
    IR_EACH_BLOCK (block, ir) {
        note_uses(ir, variables, block->phis);
        note_uses(ir, variables, block->first);
    }
    bool any = false;
    for (uint32_t i = 0; i < ir->variable_count; i++)
        any |= variables[i].bytes && !variables[i].stays;
    if (any) ir_rewrite(ir, use_slots, variables);
    clc_clear_scratch(ir->job);
    return any;
}
