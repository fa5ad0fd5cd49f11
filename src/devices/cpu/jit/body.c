#include "devices/cpu/jit/body.h"

#include <inttypes.h>
#include <stdlib.h>

/* The constants that expansions use. In the pool they follow the tail's mask, and the program's
 * own follow them. */
enum { SIGN, MAGNITUDE, LOWEST_POWER, HIGHEST_POWER, EXPONENT_BIAS, COEFFICIENTS };
static const float coefficients[] = KW_EXP2_COEFFICIENTS;
enum { STOCK = COEFFICIENTS + KW_COUNT_OF(coefficients) };

enum {
    MOST_VECTORS = 4,
    MOST_COPIES = KW_TILE_ROWS * MOST_VECTORS,
    LONGEST_EXPANSION = STOCK + 2 /* actions, of FAST_EXP2 */
};

static void emit_constant(kw_emitter *out, uint64_t bits) {
    const kw_primitives *primitives = kw_loop_primitives(out->loop);
    if (out->listing)
        kw_text_add(out->listing, "    pool+%" PRId64 ": 0x%" PRIx64 "\n", out->length, bits);
    _Alignas(64) char vector[64];
    primitives->splat(vector, bits, 1);
    kw_emit(out, vector, primitives->vector_bytes);
}

void kw_emit_constants(kw_emitter *out) {
    const kw_program *program = out->loop->program;
    const uint64_t sign = kw_number_bits(program->type, -0.0);
    for (int32_t i = 0; i < kw_loop_vectors(out->loop); i++)
        emit_constant(out, sign | (sign - 1));
    emit_constant(out, 0);
    const uint64_t stock[] = {sign, sign - 1, kw_number_bits(KW_F32, KW_EXP2_LOWEST),
                              kw_number_bits(KW_F32, KW_EXP2_HIGHEST),
                              kw_number_bits(KW_F32, KW_EXP2_BIAS)};
    for (int i = 0; i < STOCK; i++)
        emit_constant(out, i < COEFFICIENTS
                               ? stock[i]
                               : kw_number_bits(KW_F32, coefficients[i - COEFFICIENTS]));
    for (int32_t k = 0; k < program->count; k++)
        if (program->code[k].op == KW_OP_CONSTANT) emit_constant(out, program->code[k].immediate);
}

/* A value for each of the copies that go abreast. */
typedef struct bundle {
    int32_t of[MOST_COPIES];
} bundle;

typedef struct lowering {
    const kw_loop *loop;
    kw_body *body;
    int32_t action_count;
    int32_t *names;       /* (instructions, the body's copies): the value of each */
    int32_t totals;       /* the first of (rows, outputs) values; for a tile, (rows, vectors) */
    int32_t vectors;      /* of the list in turn */
    int32_t first, count; /* the copies in turn, numbered row by row */
    int32_t tail_mask;    /* or KW_NO_VALUE */
} lowering;

static int32_t add_value(const lowering *self, kw_lifetime lifetime, kw_area area, int32_t index,
                         int32_t row, int32_t vector) {
    self->body->values[self->body->value_count] =
        (kw_value){lifetime, {(int16_t)area, (int8_t)row, (int8_t)vector, index}, 0};
    self->body->carried += lifetime == KW_LIFE_CARRIED;
    return self->body->value_count++;
}

static int32_t *name_of(const lowering *self, int32_t instruction, int32_t row, int32_t vector) {
    const kw_unroll *unroll = &self->body->unroll;
    return &self->names[(instruction * unroll->rows + row) * unroll->vectors + vector];
}

static int32_t row_of(const lowering *self, int32_t copy) {
    return (self->first + copy) / self->vectors;
}

static int32_t vector_of(const lowering *self, int32_t copy) {
    return (self->first + copy) % self->vectors;
}

static bundle named(const lowering *self, int32_t instruction) {
    bundle values = {{0}};
    for (int32_t copy = 0; copy < self->count; copy++)
        values.of[copy] = *name_of(self, instruction, row_of(self, copy), vector_of(self, copy));
    return values;
}

static void give_name(const lowering *self, int32_t instruction, bundle values) {
    for (int32_t copy = 0; copy < self->count; copy++)
        *name_of(self, instruction, row_of(self, copy), vector_of(self, copy)) = values.of[copy];
}

static bundle same(int32_t value) {
    bundle values;
    for (int32_t copy = 0; copy < MOST_COPIES; copy++)
        values.of[copy] = value;
    return values;
}

static bundle fresh(const lowering *self) {
    bundle values = {{0}};
    for (int32_t copy = 0; copy < self->count; copy++)
        values.of[copy] = add_value(self, KW_LIFE_PASSING, KW_AREA_SPILL, -1, 0, 0);
    return values;
}

static void add_action(lowering *self, int32_t op, int32_t immediate, int32_t result, int32_t a,
                       int32_t b, int32_t c) {
    self->body->actions[self->action_count++] =
        (kw_action){.op = op, .immediate = immediate, .result = result, .operands = {a, b, c}};
}

/* `from` has as many bundles as the operation has operands. */
static bundle apply_to(lowering *self, bundle to, int32_t op, int32_t immediate,
                       const bundle *from) {
    const int32_t operands = op == KW_ACTION_COPY ? 1 : kw_ops[op].operands;
    for (int32_t copy = 0; copy < self->count; copy++)
        add_action(self, op, immediate, to.of[copy], from[0].of[copy],
                   operands > 1 ? from[1].of[copy] : KW_NO_VALUE,
                   operands > 2 ? from[2].of[copy] : KW_NO_VALUE);
    return to;
}

static bundle binary(lowering *self, kw_op op, bundle a, bundle b) {
    return apply_to(self, fresh(self), op, 0, (bundle[3]){a, b});
}

/* As in kernels/primitives.c, step for step. */
static bundle fast_exp2(lowering *self, bundle a) {
    a = binary(self, KW_OP_MAX, same(LOWEST_POWER), a);
    a = binary(self, KW_OP_MIN, same(HIGHEST_POWER), a);
    const bundle whole = apply_to(self, fresh(self), KW_OP_FLOOR, 0, (bundle[3]){a});
    const bundle part = binary(self, KW_OP_SUB, a, whole);
    const bundle biased = binary(self, KW_OP_ADD, whole, same(EXPONENT_BIAS));
    const bundle scale = apply_to(self, fresh(self), KW_OP_SHIFT_LEFT, 23, (bundle[3]){biased});
    bundle power = same(COEFFICIENTS);
    for (int32_t i = COEFFICIENTS + 1; i < STOCK; i++)
        power = apply_to(self, fresh(self), KW_OP_FMA, 0, (bundle[3]){power, part, same(i)});
    return binary(self, KW_OP_MUL, power, scale);
}

/* The patch's value starts as its third operand, which is what a skipped region leaves. */
static void open_region(lowering *self, int32_t patch, bundle masks) {
    const bundle usual = named(self, self->loop->program->code[patch].operands[2]);
    give_name(self, patch, apply_to(self, fresh(self), KW_ACTION_COPY, 0, (bundle[3]){usual}));
    int32_t any = masks.of[0];
    for (int32_t copy = 1; copy < self->count; copy++) {
        const int32_t either = add_value(self, KW_LIFE_PASSING, KW_AREA_SPILL, -1, 0, 0);
        add_action(self, KW_OP_OR, 0, either, any, masks.of[copy], KW_NO_VALUE);
        any = either;
    }
    add_action(self, KW_OP_RARE, 0, KW_NO_VALUE, any, KW_NO_VALUE, KW_NO_VALUE);
}

/* Of a tile, or else of one output. */
static bundle carried(const lowering *self, int32_t output) {
    const bool tile = self->loop->shape == KW_SHAPE_TILE;
    const int32_t pitch = tile ? self->vectors : self->loop->program->output_count;
    bundle values = {{0}};
    for (int32_t copy = 0; copy < self->count; copy++)
        values.of[copy] =
            self->totals + row_of(self, copy) * pitch + (tile ? vector_of(self, copy) : output);
    return values;
}

static void lower_instruction(lowering *self, int32_t k) {
    const kw_program *program = self->loop->program;
    const kw_instruction *at = &program->code[k];
    bundle from[3] = {{{0}}};
    for (int i = 0; i < kw_ops[at->op].operands; i++)
        from[i] = named(self, at->operands[i]);
    bundle result;
    switch (at->op) {
    case KW_OP_RARE: open_region(self, (int32_t)at->immediate, from[0]); return;
    case KW_OP_PATCH:
        from[2] = named(self, k);
        apply_to(self, from[2], KW_OP_SELECT, 0, from);
        add_action(self, KW_OP_PATCH, 0, KW_NO_VALUE, KW_NO_VALUE, KW_NO_VALUE, KW_NO_VALUE);
        return;
    case KW_OP_NEG: result = binary(self, KW_OP_XOR, from[0], same(SIGN)); break;
    case KW_OP_ABS: result = binary(self, KW_OP_AND, from[0], same(MAGNITUDE)); break;
    case KW_OP_BOTH: result = binary(self, KW_OP_AND, from[0], from[1]); break;
    case KW_OP_EITHER: result = binary(self, KW_OP_OR, from[0], from[1]); break;
    case KW_OP_FAST_EXP2: result = fast_exp2(self, from[0]); break;
    default: {
        const bool ends_step = self->loop->shape == KW_SHAPE_TILE && k == program->count - 1;
        result = apply_to(self, ends_step ? carried(self, 0) : fresh(self), at->op,
                          (int32_t)at->immediate, from);
    }
    }
    give_name(self, k, result);
}

static void collect(lowering *self, int32_t output) {
    const int32_t k = self->loop->program->outputs[output];
    const kw_instruction *at = &self->loop->program->code[k];
    const kw_op op = kw_loop_collector(self->loop, at);
    const bundle totals = carried(self, output);
    bundle from[3] = {named(self, k), totals, totals};
    for (int i = 0; op == KW_OP_FMA && i < 2; i++)
        from[i] = named(self, at->operands[i]);
    if (self->tail_mask == KW_NO_VALUE) {
        apply_to(self, totals, op, 0, from);
        return;
    }
    const bundle all_lanes = apply_to(self, fresh(self), op, 0, from);
    apply_to(self, totals, KW_OP_SELECT, 0, (bundle[3]){same(self->tail_mask), all_lanes, totals});
}

static void store(lowering *self) {
    const bundle values = named(self, self->loop->program->outputs[0]);
    bundle to = carried(self, 0);
    for (int32_t copy = 0; self->loop->shape != KW_SHAPE_TILE && copy < self->count; copy++)
        to.of[copy] = add_value(self, KW_LIFE_PASSING, KW_AREA_OUT, 0, 0, vector_of(self, copy));
    if (to.of[0] != values.of[0]) apply_to(self, to, KW_ACTION_COPY, 0, (bundle[3]){values});
}

/* Copies share a leaf wherever they can, and the tail shares the round's invariants. */
static int32_t leaf(const lowering *self, int32_t k, int32_t pool_index, int32_t row,
                    int32_t vector) {
    const kw_instruction *at = &self->loop->program->code[k];
    const int32_t index = (int32_t)at->immediate;
    const bool tile = self->loop->shape == KW_SHAPE_TILE;
    if (at->op == KW_OP_FOLD)
        return tile ? self->totals + row * self->vectors + vector
                    : add_value(self, KW_LIFE_PASSING, KW_AREA_FOLD, 0, row, vector);
    if (at->op == KW_OP_COLUMN || (at->op == KW_OP_INPUT && self->loop->shape == KW_SHAPE_MAP))
        return row > 0 ? *name_of(self, k, 0, vector)
                       : add_value(self, KW_LIFE_PASSING, KW_AREA_STREAM, index, 0, vector);
    if (vector > 0 || self->tail_mask != KW_NO_VALUE) return *name_of(self, k, row, 0);
    if (at->op == KW_OP_INPUT)
        return add_value(self, tile ? KW_LIFE_PASSING : KW_LIFE_INVARIANT, KW_AREA_SPLAT, index,
                         row, 0);
    if (row > 0) return *name_of(self, k, 0, 0);
    return at->op == KW_OP_SCALAR
               ? add_value(self, KW_LIFE_INVARIANT, KW_AREA_SCALAR, index, 0, 0)
               : add_value(self, KW_LIFE_INVARIANT, KW_AREA_POOL, pool_index, 0, 0);
}

static void name_leaves(const lowering *self) {
    const kw_program *program = self->loop->program;
    int32_t pool_index = kw_loop_vectors(self->loop) + 1 + STOCK;
    for (int32_t k = 0; k < program->count; k++) {
        if (kw_ops[program->code[k].op].operands > 0) continue;
        for (int32_t row = 0; row < self->body->unroll.rows; row++)
            for (int32_t vector = 0; vector < self->vectors; vector++)
                *name_of(self, k, row, vector) = leaf(self, k, pool_index, row, vector);
        pool_index += program->code[k].op == KW_OP_CONSTANT;
    }
}

static kw_range lower_list(lowering *self, int32_t vectors) {
    const kw_program *program = self->loop->program;
    const bool stores = self->loop->collect == KW_COLLECT_EACH;
    const int32_t start = self->action_count;
    const int32_t copies = self->body->unroll.rows * vectors;
    self->vectors = vectors;
    name_leaves(self);
    for (self->first = 0; self->first < copies; self->first += self->count) {
        self->count = (int32_t)kw_min(self->body->unroll.abreast, copies - self->first);
        for (int32_t k = 0; k < program->count; k++) {
            if (kw_ops[program->code[k].op].operands > 0) lower_instruction(self, k);
            for (int32_t output = 0; !stores && output < program->output_count; output++)
                if (program->outputs[output] == k) collect(self, output);
        }
        if (stores) store(self);
    }
    return (kw_range){start, self->action_count - start};
}

/* Goes backwards, to find each value's next reader, the actions that have none, and how many values
 * live at once. `next` has room for each value. */
static void trace(kw_body *body, kw_range list, int32_t *next) {
    for (int32_t v = 0; v < body->value_count; v++)
        next[v] = KW_NEVER_READ;
    int32_t live = 0;
    bool rare = false;
    for (int32_t at = (int32_t)kw_range_end(list) - 1; at >= list.first; at--) {
        kw_action *action = &body->actions[at];
        rare = action->op == KW_OP_PATCH || (rare && action->op != KW_OP_RARE);
        if (action->result != KW_NO_VALUE) {
            const kw_value *result = &body->values[action->result];
            action->result_read = next[action->result];
            next[action->result] = KW_NEVER_READ;
            if (action->result_read != KW_NEVER_READ) {
                live -= result->lifetime == KW_LIFE_PASSING;
            } else if (result->home.area == KW_AREA_SPILL) {
                action->op = KW_ACTION_NONE;
                continue;
            }
        }
        for (int i = 0; i < 3 && action->operands[i] != KW_NO_VALUE; i++)
            action->next_read[i] = next[action->operands[i]];
        for (int i = 0; i < 3 && action->operands[i] != KW_NO_VALUE; i++) {
            kw_value *value = &body->values[action->operands[i]];
            live +=
                value->lifetime == KW_LIFE_PASSING && next[action->operands[i]] == KW_NEVER_READ;
            value->reads += !rare;
            next[action->operands[i]] = at;
        }
        if (!rare && live > body->passing) body->passing = live;
    }
}

static void add_shared_values(lowering *self) {
    const kw_loop *loop = self->loop;
    for (int32_t i = 0; i < STOCK; i++)
        add_value(self, KW_LIFE_INVARIANT, KW_AREA_POOL, kw_loop_vectors(loop) + 1 + i, 0, 0);
    const bool tile = loop->shape == KW_SHAPE_TILE;
    const int32_t pitch = tile                               ? self->body->unroll.vectors
                          : loop->collect == KW_COLLECT_EACH ? 0
                                                             : loop->program->output_count;
    self->totals = self->body->value_count;
    for (int32_t i = 0; i < self->body->unroll.rows * pitch; i++)
        add_value(self, KW_LIFE_CARRIED, tile ? KW_AREA_FOLD : KW_AREA_OUT, 0, i / pitch,
                  i % pitch);
}

/* A bound on the actions of both lists, and on the values. */
static size_t room_for(const kw_program *program, kw_unroll unroll) {
    size_t each = 3 * KW_MOST_OUTPUTS;
    for (int32_t k = 0; k < program->count; k++)
        each += program->code[k].op == KW_OP_FAST_EXP2 ? LONGEST_EXPANSION
                : program->code[k].op >= KW_OP_RARE    ? 2
                                                       : 1;
    return STOCK + each * (size_t)unroll.rows * (size_t)(unroll.vectors + 1);
}

bool kw_body_init(kw_body *body, const kw_loop *loop, kw_unroll unroll) {
    const size_t room = room_for(loop->program, unroll);
    *body = (kw_body){.unroll = unroll,
                      .values = malloc(room * sizeof(kw_value)),
                      .actions = malloc(room * sizeof(kw_action))};
    lowering self = {.loop = loop,
                     .body = body,
                     .names = calloc(room, sizeof(int32_t)),
                     .tail_mask = KW_NO_VALUE};
    const bool made = body->values && body->actions && self.names;
    if (made) {
        add_shared_values(&self);
        body->round = lower_list(&self, unroll.vectors);
        if (loop->collect != KW_COLLECT_EACH) {
            self.tail_mask = add_value(&self, KW_LIFE_PASSING, KW_AREA_TAIL, 0, 0, 0);
            body->tail = lower_list(&self, 1);
        }
        trace(body, body->tail, self.names);
        body->passing = 0; /* the tail may spill */
        trace(body, body->round, self.names);
    }
    free(self.names);
    return made;
}

void kw_body_free(kw_body *body) {
    free(body->values);
    free(body->actions);
}
