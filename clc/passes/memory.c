/* Accesses to memory, as DXIL has them: whole words, of one buffer or array. */
#include "passes/passes.h"

enum { MOST_TRACED = 64, MOST_PRIVATE_BYTES = 1 << 24 };

/* ---- Parts of words ---- */

static ir_place word_of(ir_program *ir, ir_place place) {
    if (place.space != IR_GLOBAL && place.space != IR_READ_ONLY)
        place.offset = ir_with(ir, IR_SHR, place.offset, 2);
    else if (place.align < 4)
        place.offset = ir_with(ir, IR_AND, place.offset, ~3U);
    return place;
}

static ir_value *shift_in_word(ir_program *ir, ir_place place) {
    if (place.align >= 4) return ir_word(ir, 0);
    return ir_with(ir, IR_SHL, ir_with(ir, IR_AND, place.offset, 3), 3);
}

/* The bytes that can be moved at once. */
static uint32_t step_of(ir_place place, uint32_t bits) {
    return clc_align_at(4, place.align | bits / 8);
}

static ir_value *load(ir_program *ir, ir_place place, uint32_t bits) {
    const uint32_t step = step_of(place, bits), count = bits / 8 / step;
    ir_value *pieces[8];
    for (uint32_t i = 0; i < count; i++) {
        const ir_place at = ir_advance(ir, place, i * step);
        ir_value *word = ir_load(ir, word_of(ir, at), 32);
        pieces[i] =
            ir_resize(ir, ir_binary(ir, IR_SHR, word, shift_in_word(ir, at)), 8 * step, false);
    }
    return ir_join(ir, bits, count, pieces);
}

/* Other work items may be writing the rest of a shared word. */
static void store_part(ir_program *ir, ir_place place, ir_value *part) {
    const ir_place word = word_of(ir, place);
    ir_value *shift = shift_in_word(ir, place);
    ir_value *others =
        ir_not(ir, ir_binary(ir, IR_SHL, ir_word(ir, (uint32_t)ir_ones(part->bits)), shift));
    ir_value *bits = ir_binary(ir, IR_SHL, ir_low(ir, part), shift);
    if (place.space == IR_PRIVATE) {
        ir_store(ir, word,
                 ir_binary(ir, IR_OR, ir_binary(ir, IR_AND, ir_load(ir, word, 32), others), bits));
    } else {
        ir_update(ir, word, IR_ATOMIC_AND, others, NULL);
        ir_update(ir, word, IR_ATOMIC_OR, bits, NULL);
    }
}

static void store(ir_program *ir, ir_place place, ir_value *value) {
    const uint32_t step = step_of(place, value->bits);
    for (uint32_t at = 0; at < value->bits / 8U; at += step) {
        ir_value *piece = ir_slice(ir, value, 8 * at, 8 * step);
        if (step == 4)
            ir_store(ir, word_of(ir, ir_advance(ir, place, at)), piece);
        else
            store_part(ir, ir_advance(ir, place, at), piece);
    }
}

static ir_value *access_words(ir_program *ir, const ir_value *access, ir_place place) {
    if (access->op == IR_LOAD) return load(ir, place, access->bits);
    if (access->op == IR_ATOMIC)
        return ir_update(ir, word_of(ir, place), (ir_atomic)access->number, access->args[2],
                         access->args[3]);
    store(ir, place, access->args[2]);
    return NULL;
}

/* ---- Which buffer ---- */

typedef struct lowering {
    clc_kernel *kernel;
    uint32_t *buffers[2]; /* the UAVs that a global and a constant pointer can name */
    uint32_t buffer_counts[2];
} lowering;

static void list_buffers(lowering *self) {
    const clc_kernel *kernel = self->kernel;
    clc_job *job = kernel->ir.job;
    for (uint32_t i = 0; i < kernel->argument_count; i++) {
        const clc_argument *argument = &kernel->arguments[i];
        const int list = argument->space == IR_READ_ONLY;
        if (argument->kind == CLC_POINTER && argument->space != IR_LOCAL)
            CLC_APPEND(job, self->buffers[list], self->buffer_counts[list],
                       kernel->metadata->args[i].globconstptr.buf_id);
    }
    for (size_t i = 0; i < kernel->metadata->num_consts; i++)
        CLC_APPEND(job, self->buffers[1], self->buffer_counts[1],
                   kernel->metadata->consts[i].uav_id);
}

/* Lists what a pointer's upper half can come from. Returns 0 if it cannot be followed. */
static uint32_t trace(ir_value *buffer, ir_value *seen[MOST_TRACED]) {
    uint32_t count = 0;
    seen[count++] = buffer;
    for (uint32_t next = 0; next < count; next++) {
        const ir_value *value = seen[next];
        if (value->op == IR_CONSTANT || value->op == IR_BUFFER) continue;
        if (value->op != IR_PHI && value->op != IR_SELECT) return 0;
        for (uint32_t i = value->op == IR_SELECT; i < value->count; i++) {
            ir_value *source = ir_resolve(value->args[i]);
            uint32_t at = 0;
            while (at < count && seen[at] != source)
                at++;
            if (at == MOST_TRACED) return 0;
            if (at == count) seen[count++] = source;
        }
    }
    return count;
}

static bool can_be(ir_value *const *sources, uint32_t count, uint32_t id) {
    for (uint32_t i = 0; i < count; i++)
        if ((sources[i]->op == IR_CONSTANT && sources[i]->number == id) ||
            (sources[i]->op == IR_BUFFER && sources[i]->number >> 32 == id))
            return true;
    return count == 0;
}

/* Branches to an access for each buffer that the pointer can name. An array of UAVs would be
 * shorter, but not every device can index one, and root descriptors cannot form one. */
static ir_value *access_buffer(const lowering *self, const ir_value *access) {
    ir_program *ir = &self->kernel->ir;
    ir_place place = ir_place_of(access);
    ir_value *buffer = place.buffer, *sources[MOST_TRACED];
    if (buffer->op == IR_BUFFER && buffer->number == CLC_PRINT_BUFFER) {
        place.buffer = ir_word(ir, (uint32_t)self->kernel->metadata->printf.uav_id);
        return access_words(ir, access, place);
    }
    const int list = place.space == IR_READ_ONLY;
    const uint32_t traced = trace(buffer, sources), *ids = self->buffers[list];
    uint32_t left = 0;
    for (uint32_t i = 0; i < self->buffer_counts[list]; i++)
        left += can_be(sources, traced, ids[i]);
    if (left == 0) return access->bits ? ir_constant(ir, access->bits, 0) : NULL; /* it is null */

    ir_block *done = left > 1 ? ir_new_block(ir) : NULL;
    const uint32_t slot = done && access->bits ? ir_new_slot(ir, access->bits) : 0;
    for (; left > 0; ids++) {
        if (!can_be(sources, traced, *ids)) continue;
        ir_block *other = --left ? ir_new_block(ir) : done;
        place.buffer = ir_word(ir, *ids);
        if (left) ir_leave_if(ir, ir_not(ir, ir_binary(ir, IR_EQ, buffer, place.buffer)), other);
        ir_value *result = access_words(ir, access, place);
        if (!done) return result;
        if (result) ir_set(ir, slot, result);
        ir_jump(ir, done);
        ir->block = other;
    }
    return access->bits ? ir_get(ir, slot) : NULL;
}

static ir_value *lower(ir_program *ir, ir_value *value, void *state) {
    if (!ir_is_access(value)) return value;
    if (value->space == IR_GLOBAL || value->space == IR_READ_ONLY)
        return access_buffer(state, value);
    return access_words(ir, value, ir_place_of(value));
}

/* ---- Private variables that stayed in memory ---- */

/* `starts` holds each variable's offset plus 1, once it has one. */
static void place_variables(clc_kernel *kernel, uint32_t *starts, const ir_value *list) {
    ir_program *ir = &kernel->ir;
    size_t *end = &kernel->metadata->priv_mem_size;
    for (const ir_value *value = list; value; value = value->next)
        for (uint32_t i = 0; i < value->count; i++) {
            ir_value *address = value->args[i];
            if (address->op != IR_ADDRESS) continue;
            const uint64_t index = address->number >> 32;
            if (!starts[index]) {
                *end = clc_round_up(*end, ir->variables[index].align);
                starts[index] = (uint32_t)*end + 1;
                *end += ir->variables[index].size;
            }
            if (*end > MOST_PRIVATE_BYTES)
                clc_give_up(ir->job, "the kernel \"%s\" needs over %d bytes of private memory",
                            kernel->name, MOST_PRIVATE_BYTES);
            address->replacement = ir_word(ir, starts[index] - 1 + (uint32_t)address->number);
        }
}

void clc_lower_memory(clc_kernel *kernel) {
    ir_program *ir = &kernel->ir;
    uint32_t *starts = clc_take(ir->job, ir->variable_count, sizeof *starts);
    IR_EACH_BLOCK (block, ir) {
        place_variables(kernel, starts, block->phis);
        place_variables(kernel, starts, block->first);
    }
    lowering self = {.kernel = kernel};
    list_buffers(&self);
    ir_rewrite(ir, lower, &self);
    ir_build_ssa(ir);
}
