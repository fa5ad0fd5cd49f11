#include "devices/cpu/programs.h"

#include <math.h>
#include <stdlib.h>

typedef struct builder {
    random_state *random;
    program_wish wish;
    kw_instruction *code;
    bool *used;
    int32_t count;
    int32_t *visible, visible_count; /* the numbers that may be operands */
    int32_t leaves, filler;          /* the leaves come first; the filler stands in for NaN */
} builder;

static int32_t add(builder *self, kw_op op, int32_t a, int32_t b, int32_t c, uint64_t immediate) {
    kw_instruction *at = &self->code[self->count];
    *at = (kw_instruction){op, {0}, immediate};
    const int32_t operands[] = {a, b, c};
    for (int i = 0; i < COUNT_OF(operands) && i < kw_ops[op].operands; i++)
        self->used[at->operands[i] = operands[i]] = true;
    return self->count++;
}

static int32_t unary(builder *self, kw_op op, int32_t a, uint64_t immediate) {
    return add(self, op, a, 0, 0, immediate);
}

static int32_t binary(builder *self, kw_op op, int32_t a, int32_t b) {
    return add(self, op, a, b, 0, 0);
}

static int32_t below(builder *self, int64_t limit) {
    return (int32_t)random_below(self->random, limit);
}

static int32_t any_number(builder *self) {
    if (below(self, 4) == 0) return below(self, self->leaves);
    return self->visible[self->visible_count - 1 -
                         below(self, kw_min(self->visible_count, self->wish.reach))];
}

/* Targets may differ in which NaN they give, so none may reach an operation on bits. */
static int32_t tamed(builder *self, int32_t a) {
    return add(self, KW_OP_SELECT, binary(self, KW_OP_EQUAL, a, a), a, self->filler, 0);
}

static int32_t any_mask(builder *self) {
    const int32_t a = any_number(self);
    const int32_t b = any_number(self);
    const int32_t mask = binary(self, (kw_op)(KW_OP_LESS + below(self, 4)), a, b);
    if (below(self, 3)) return mask;
    const int32_t other = any_mask(self);
    return binary(self, below(self, 2) ? KW_OP_BOTH : KW_OP_EITHER, mask, other);
}

static int32_t any_operation(builder *self) {
    const int32_t a = any_number(self);
    const int32_t b = any_number(self);
    const int32_t c = any_number(self);
    const kw_op op = (kw_op)(KW_OP_LOOKUP + below(self, KW_OP_LESS + 1 - KW_OP_LOOKUP));
    if (op == KW_OP_LOOKUP && self->wish.shape != KW_SHAPE_TILE) {
        const uint64_t table = (uint64_t)below(self, TABLES);
        return unary(self, op, unary(self, KW_OP_FLOOR, a, 0), table);
    }
    if (op == KW_OP_LOOKUP || (op == KW_OP_FAST_EXP2 && !self->wish.fast_exp2))
        return add(self, KW_OP_FMA, a, b, c, 0);
    if (op == KW_OP_LESS) return add(self, KW_OP_SELECT, any_mask(self), b, c, 0);
    if (op < KW_OP_AND) return add(self, op, a, b, c, 0);
    const int32_t bits = tamed(self, a);
    if (op < KW_OP_SHIFT_LEFT) return binary(self, op, bits, tamed(self, b));
    return unary(self, op, bits, 1 + (uint64_t)below(self, 8 * kw_type_size(self->wish.type) - 1));
}

/* Mixes into `result` the visible values from `first` on that nothing has read. */
static int32_t gather_unused(builder *self, int32_t result, int32_t first) {
    result = tamed(self, result);
    for (int32_t i = first; i < self->visible_count; i++)
        if (!self->used[self->visible[i]])
            result = binary(self, KW_OP_INTEGER_ADD, result, tamed(self, self->visible[i]));
    return result;
}

static void show(builder *self, int32_t value) {
    self->visible[self->visible_count++] = value;
}

/* Its mask is true in few lanes, so that vectors go both ways. */
static int32_t any_region(builder *self) {
    const int32_t usual = any_number(self);
    const int32_t large = binary(self, KW_OP_LESS, self->filler, any_number(self));
    const int32_t mask = binary(self, KW_OP_BOTH, large, any_mask(self));
    const int32_t rare = unary(self, KW_OP_RARE, mask, 0);
    const int32_t outer = self->visible_count;
    for (int32_t left = 1 + below(self, kw_min(self->wish.length, 40)); left > 0; left--)
        show(self, any_operation(self));
    const int32_t result = gather_unused(self, self->visible[self->visible_count - 1], outer);
    self->visible_count = outer;
    self->code[rare].immediate = (uint64_t)self->count;
    return add(self, KW_OP_PATCH, mask, result, usual, 0);
}

static void add_leaves(builder *self, kw_op op, int32_t count) {
    for (int32_t k = 0; k < count; k++) {
        uint64_t immediate = (uint64_t)k;
        if (op == KW_OP_CONSTANT)
            immediate = kw_number_bits(self->wish.type, random_normal(self->random));
        show(self, unary(self, op, 0, immediate));
    }
}

static int32_t constant(builder *self, uint64_t bits) {
    return unary(self, KW_OP_CONSTANT, 0, bits);
}

/* A number from 1 to 2 that all of the bits sway, or a product with it, which a sum may fuse. */
static int32_t summable(builder *self, int32_t bits) {
    const kw_type type = self->wish.type;
    const uint64_t one = kw_number_bits(type, 1);
    bits = binary(self, KW_OP_XOR, bits, unary(self, KW_OP_SHIFT_RIGHT, bits, 12));
    bits = binary(self, KW_OP_AND, bits, constant(self, kw_number_bits(type, 2) - one - 1));
    bits = binary(self, KW_OP_OR, bits, constant(self, one));
    return below(self, 2) ? bits : binary(self, KW_OP_MUL, bits, self->filler);
}

kw_program random_program(random_state *random, program_wish wish) {
    const int64_t room = 400 + 2 * MOST_LEAVES * 4 + 200 * (int64_t)wish.length;
    builder self = {random, wish, allocate(room, sizeof(kw_instruction)),
                    allocate(room, sizeof(bool)), .visible = allocate(room, sizeof(int32_t))};
    const bool tile = wish.shape == KW_SHAPE_TILE;
    const int64_t most = kw_min(wish.reach, MOST_LEAVES);
    kw_program program = {.type = wish.type,
                          .code = self.code,
                          .output_count = wish.outputs,
                          .scalar_count = SCALARS,
                          .table_count = tile ? 0 : TABLES};
    program.input_count = tile ? 1 : 1 + below(&self, most);
    program.column_count = tile ? 1 : wish.shape == KW_SHAPE_MAP ? 0 : 1 + below(&self, most);
    self.filler = constant(&self, kw_number_bits(wish.type, 1.3));
    add_leaves(&self, KW_OP_CONSTANT, below(&self, most));
    add_leaves(&self, KW_OP_SCALAR, below(&self, SCALARS + 1));
    add_leaves(&self, KW_OP_INPUT, program.input_count);
    add_leaves(&self, KW_OP_COLUMN, program.column_count);
    add_leaves(&self, KW_OP_FOLD, wish.shape != KW_SHAPE_MAP);
    self.leaves = self.count;
    for (int32_t left = wish.length; left > 0; left--)
        show(&self, below(&self, 12) ? any_operation(&self) : any_region(&self));

    program.outputs[0] =
        summable(&self, gather_unused(&self, self.visible[self.visible_count - 1], 0));
    for (int32_t k = 1; k < wish.outputs; k++)
        program.outputs[k] = below(&self, 8) == 0 ? self.filler
                             : below(&self, 8) == 0
                                 ? program.outputs[k - 1]
                                 : summable(&self, tamed(&self, any_number(&self)));
    program.count = self.count;
    free(self.used);
    free(self.visible);
    return program;
}

void fill_numbers(random_state *random, kw_type type, char *to, int64_t count) {
    static const double odd[] = {0,     -0.0,   1,    -1,    0.5,      2.5,       -130,
                                 1e-40, 1e-310, 1e19, -1e30, INFINITY, -INFINITY, NAN};
    for (int64_t i = 0; i < count; i++) {
        const double value =
            random_below(random, 12) ? random_normal(random) : RANDOM_CHOICE(random, odd);
        if (type == KW_F64)
            ((double *)to)[i] = value;
        else
            ((float *)to)[i] = (float)value;
    }
}
