/* Program-scope constants. */
#include <string.h>

#include "passes/passes.h"

static bool is_table_load(const ir_value *value) {
    return value->op == IR_LOAD && value->space == IR_READ_ONLY && value->args[1]->op == IR_TABLE;
}

/* What a load gives, if that is known; or NULL. */
static ir_value *known_value(clc_kernel *kernel, const ir_value *load) {
    if (!is_table_load(load) || !ir_is_constant(load->args[0])) return NULL;
    const clc_table *table = &kernel->tables[load->args[1]->number];
    const uint64_t offset = load->args[0]->number, size = load->bits / 8U;
    for (uint32_t i = 0; i < table->link_count; i++) {
        const clc_link_in_table link = table->links[i];
        if (link.offset == offset && size == 4) return ir_leaf(&kernel->ir, IR_TABLE, link.table);
        if (link.offset < offset + size && offset < link.offset + 4) return NULL;
    }
    uint64_t number = 0;
    if (offset + size <= table->size) memcpy(&number, table->bytes + offset, size);
    return ir_constant(&kernel->ir, load->bits, number);
}

bool clc_read_tables(clc_kernel *kernel) {
    bool any = false;
    IR_EACH_BLOCK (block, &kernel->ir)
        IR_EACH (value, block->first)
            if ((value->replacement = known_value(kernel, value))) any = true;
    if (any) ir_simplify(&kernel->ir);
    return any;
}

enum { UNUSED, INDEXED, ADDRESSED };

/* The tables that a used one points to need addresses too. */
static void note_use(const clc_kernel *kernel, uint8_t *uses, uint64_t index, uint8_t use,
                     int depth) {
    const bool is_first = uses[index] == UNUSED;
    if (use > uses[index]) uses[index] = use;
    /* Deeper than this, there are too many in any case. */
    for (uint32_t i = 0;
         is_first && depth <= CLC_MAX_CONSTS + 1 && i < kernel->tables[index].link_count; i++)
        note_use(kernel, uses, kernel->tables[index].links[i].table, ADDRESSED, depth + 1);
}

static void note_uses(const clc_kernel *kernel, uint8_t *uses, const ir_value *list) {
    for (const ir_value *value = list; value; value = value->next)
        for (uint32_t i = 0; i < value->count; i++)
            if (value->args[i]->op == IR_TABLE)
                note_use(kernel, uses, value->args[i]->number,
                         i == 1 && is_table_load(value) ? INDEXED : ADDRESSED, 0);
}

/* The other tables' leaves have been replaced by now. */
static ir_value *embed(ir_program *ir, ir_value *value, void *state) {
    (void)state;
    if (!is_table_load(value)) return value;
    value->space = IR_EMBEDDED;
    value->args[1] = ir_word(ir, (uint32_t)value->args[1]->number);
    return value;
}

void clc_place_tables(clc_kernel *kernel) {
    ir_program *ir = &kernel->ir;
    struct clc_dxil_metadata *metadata = kernel->metadata;
    uint8_t *uses = clc_take(ir->job, kernel->table_count, 1);
    uint32_t *ids = clc_take(ir->job, kernel->table_count, sizeof *ids);
    IR_EACH_BLOCK (block, ir) {
        note_uses(kernel, uses, block->phis);
        note_uses(kernel, uses, block->first);
    }
    for (uint32_t i = 0; i < kernel->table_count; i++)
        if (uses[i] == ADDRESSED) ids[i] = (uint32_t)metadata->num_uavs++;
    for (uint32_t i = 0; i < kernel->table_count; i++) {
        const clc_table *table = &kernel->tables[i];
        for (uint32_t j = 0; j < table->link_count; j++)
            memcpy(table->bytes + table->links[j].offset, &ids[table->links[j].table], 4);
        if (uses[i] != ADDRESSED) continue;
        if (metadata->num_consts == CLC_MAX_CONSTS)
            clc_give_up(ir->job, "the kernel \"%s\" takes the addresses of over %d constants",
                        kernel->name, CLC_MAX_CONSTS);
        metadata->consts[metadata->num_consts].data =
            clc_keep_copy(ir->job, table->bytes, table->size);
        metadata->consts[metadata->num_consts].size = table->size;
        metadata->consts[metadata->num_consts++].uav_id = ids[i];
        ir_leaf(ir, IR_TABLE, i)->replacement = ir_word(ir, ids[i]);
    }
    ir_rewrite(ir, embed, NULL);
}
