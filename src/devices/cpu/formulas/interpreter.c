#include "devices/cpu/formulas/interpreter.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"

/* A value's room: the widest tile, which is also enough to make the dispatch a small part. */
enum { SLOT_BYTES = KW_TILE_ROWS * KW_MOST_TILE_COLUMNS * 4 };

typedef struct placement {
    int32_t slot;     /* shared with values that are never needed at the same time */
    int32_t last_use; /* the position of the last instruction that reads it */
    uint32_t outputs; /* bit k: it is output k */
} placement;

struct kw_interpreter {
    kw_loop loop;
    int32_t slot_count;
    placement values[];
};

static void place_values(kw_interpreter *self, int32_t *vacant) {
    const kw_program *program = self->loop.program;
    placement *values = self->values;
    for (int32_t k = 0; k < program->count; k++) {
        values[k].last_use = k;
        for (int i = 0; i < kw_ops[program->code[k].op].operands; i++)
            values[program->code[k].operands[i]].last_use = k;
    }
    for (int i = 0; i < program->output_count; i++)
        values[program->outputs[i]].outputs |= 1U << i;

    int32_t vacancies = 0;
    for (int32_t k = 0; k < program->count; k++) {
        values[k].slot = vacancies > 0 ? vacant[--vacancies] : self->slot_count++;
        if (values[k].last_use == k) vacant[vacancies++] = values[k].slot;
        for (int i = 0; i < kw_ops[program->code[k].op].operands; i++) {
            placement *operand = &values[program->code[k].operands[i]];
            if (operand->last_use != k) continue;
            operand->last_use = -1; /* it may be an operand twice */
            vacant[vacancies++] = operand->slot;
        }
    }
}

kw_interpreter *kw_interpreter_create(const kw_loop *loop) {
    const size_t count = (size_t)loop->program->count;
    kw_interpreter *self = calloc(1, sizeof *self + count * sizeof(placement));
    int32_t *vacant = malloc(count * sizeof *vacant);
    if (self && vacant) {
        self->loop = *loop;
        place_values(self, vacant);
    } else {
        free(self);
        self = NULL;
    }
    free(vacant);
    return self;
}

int64_t kw_interpreter_scratch(const kw_interpreter *interpreter) {
    return interpreter->slot_count * (SLOT_BYTES + KW_SIZE_OF(kw_lanes));
}

/* One block of a pass. Its leaves lie at these offsets, in bytes, from their lists' entries. */
typedef struct frame {
    const kw_primitives *primitives;
    kw_extent block;
    int64_t row_bytes; /* in a slot */
    const char *const *splats, *const *streams;
    int64_t splat_offset, splat_pitch, stream_offset;
    kw_rows folds;
    char *out;
} frame;

static kw_lanes splat_rows(const frame *at, kw_type type, const char *first, char *slot) {
    const int64_t vector = at->primitives->vector_bytes;
    for (int64_t i = 0; i < at->block.rows; i++, first += at->splat_pitch) {
        uint64_t wide = 0;
        uint32_t narrow = 0;
        if (type == KW_F64)
            memcpy(&wide, first, sizeof wide);
        else
            memcpy(&narrow, first, sizeof narrow);
        at->primitives->splat(slot + i * vector, wide | narrow, 1);
    }
    return (kw_lanes){slot, vector, 0};
}

static kw_lanes leaf(const kw_loop *loop, const kw_pass *pass, const frame *at,
                     const kw_instruction *instruction, char *slot) {
    const uint64_t k = instruction->immediate;
    const int64_t vector = at->primitives->vector_bytes;
    switch (instruction->op) {
    case KW_OP_CONSTANT: at->primitives->splat(slot, k, 1); break;
    case KW_OP_SCALAR: at->primitives->splat(slot, pass->environment->scalars[k], 1); break;
    case KW_OP_FOLD: return (kw_lanes){at->folds.data, at->folds.pitch, vector};
    default:
        if (instruction->op == KW_OP_INPUT && loop->shape != KW_SHAPE_MAP)
            return splat_rows(at, loop->program->type, at->splats[k] + at->splat_offset, slot);
        return (kw_lanes){at->streams[k] + at->stream_offset, 0, vector};
    }
    return (kw_lanes){slot, 0, 0};
}

/* `operands` are those of the instruction that gave `value`. */
static void deliver(const kw_loop *loop, const kw_pass *pass, const frame *at,
                    const kw_instruction *instruction, const kw_lanes *operands, kw_lanes value,
                    uint64_t outputs) {
    const int64_t vector = at->primitives->vector_bytes;
    if (loop->collect != KW_COLLECT_EACH) {
        const kw_op op = kw_loop_collector(loop, instruction);
        while (outputs)
            at->primitives->collect(op, at->block, op == KW_OP_FMA ? operands : &value,
                                    at->out + kw_pop_bit(&outputs) * vector, pass->out_pitch);
        return;
    }
    for (int64_t i = 0; i < at->block.rows; i++) {
        char *to = at->out + i * pass->out_pitch;
        const char *from = value.data + i * value.pitch;
        const int64_t run = value.step ? at->row_bytes : vector;
        for (int64_t done = 0; done < at->row_bytes; done += run)
            memmove(to + done, from, (size_t)run);
    }
}

static void run_block(const kw_interpreter *self, const kw_pass *pass, const frame *at) {
    const kw_program *program = self->loop.program;
    const kw_primitives *primitives = at->primitives;
    kw_lanes *held = (kw_lanes *)(pass->scratch + (int64_t)self->slot_count * SLOT_BYTES);
    for (int32_t k = 0; k < program->count; k++) {
        const kw_instruction *instruction = &program->code[k];
        const bool rare = instruction->op == KW_OP_RARE;
        if (rare) {
            const kw_lanes mask = held[self->values[instruction->operands[0]].slot];
            if (primitives->any(at->block, mask)) continue;
            k = (int32_t)instruction->immediate;
            instruction = &program->code[k];
        }
        const placement *value = &self->values[k];
        char *slot = pass->scratch + (int64_t)value->slot * SLOT_BYTES;
        const int count = kw_ops[instruction->op].operands;
        kw_lanes operands[3];
        if (count == 0) {
            held[value->slot] = leaf(&self->loop, pass, at, instruction, slot);
        } else {
            for (int i = 0; i < 3; i++)
                operands[i] = held[self->values[instruction->operands[i < count ? i : 0]].slot];
            if (rare) operands[1] = operands[2]; /* the patch of a region that was skipped */
            primitives->apply(instruction, pass->environment->tables, at->block, operands, slot,
                              at->row_bytes);
            held[value->slot] = (kw_lanes){slot, at->row_bytes, primitives->vector_bytes};
        }
        if (value->outputs)
            deliver(&self->loop, pass, at, instruction, operands, held[value->slot],
                    value->outputs);
    }
}

static void run_tile(const kw_interpreter *self, const kw_pass *pass) {
    const int64_t size = kw_type_size(self->loop.program->type);
    const int64_t width = kw_loop_width(&self->loop);
    frame at = {.primitives = kw_loop_primitives(&self->loop),
                .block = {pass->rows, width / size},
                .row_bytes = width,
                .splats = &pass->cells.data,
                .streams = &pass->panel,
                .splat_pitch = pass->cells.pitch,
                .folds = {pass->folds, width},
                .out = pass->out};
    for (int64_t c = 0; c < pass->count; c++, at.splat_offset += size, at.stream_offset += width) {
        run_block(self, pass, &at);
        at.folds.data = pass->out;
    }
}

static void run_rectangle(const kw_interpreter *self, const kw_pass *pass) {
    const int64_t size = kw_type_size(self->loop.program->type);
    const int64_t width = kw_loop_width(&self->loop);
    const int64_t columns = kw_min(kw_round_up(pass->count * size, width), SLOT_BYTES) / size;
    const int64_t rows = SLOT_BYTES / (columns * size);
    frame at = {.primitives = kw_loop_primitives(&self->loop),
                .splats = pass->splats,
                .streams = pass->streams,
                .splat_pitch = size,
                .folds.pitch = width};
    for (int64_t i = 0; i < pass->rows; i += rows) {
        for (int64_t j = 0; j < pass->count; j += columns) {
            at.block = (kw_extent){kw_min(rows, pass->rows - i), kw_min(columns, pass->count - j)};
            at.row_bytes = kw_round_up(at.block.count * size, at.primitives->vector_bytes);
            at.splat_offset = (pass->first_row + i) * size;
            at.stream_offset = (pass->first_column + j) * size;
            if (pass->folds) at.folds.data = pass->folds + i * width + j * size;
            at.out = pass->out + i * pass->out_pitch;
            if (self->loop.collect == KW_COLLECT_EACH) at.out += j * size;
            run_block(self, pass, &at);
        }
    }
}

void kw_interpreter_run(const kw_interpreter *interpreter, const kw_pass *pass) {
    if (interpreter->loop.shape == KW_SHAPE_TILE)
        run_tile(interpreter, pass);
    else
        run_rectangle(interpreter, pass);
}
