/* Adding values to the current block. Each is folded first, so the result may be an older value. */
#ifndef CLC_IR_BUILD_H
#define CLC_IR_BUILD_H

#include "ir/ir.h"

#define IR_ARGS(...) CLC_COUNT(((ir_value *[]){__VA_ARGS__})), ((ir_value *[]){__VA_ARGS__})

/* A value in no block yet. `args` may be NULL, to fill them in later. */
ir_value *ir_new(ir_program *ir, ir_op op, uint32_t bits, uint64_t number, uint32_t count,
                 ir_value *const *args);

/* Adds such a value, or returns a simpler equal. */
ir_value *ir_add(ir_program *ir, ir_value *value);

/* Both at once. */
ir_value *ir_make(ir_program *ir, ir_op op, uint32_t bits, uint64_t number, uint32_t count,
                  ir_value *const *args);

/* A simpler equal of a value that is about to be added, or NULL. */
ir_value *ir_fold(ir_program *ir, ir_value *value);

ir_value *ir_leaf(ir_program *ir, ir_op op, uint64_t number);
ir_value *ir_constant(ir_program *ir, uint32_t bits, uint64_t number);
ir_value *ir_word(ir_program *ir, uint32_t number);
ir_value *ir_float(ir_program *ir, float number);

/* Operations whose result is as wide as their operands, or a comparison's one bit. */
ir_value *ir_unary(ir_program *ir, ir_op op, ir_value *a);
ir_value *ir_binary(ir_program *ir, ir_op op, ir_value *a, ir_value *b);
ir_value *ir_with(ir_program *ir, ir_op op, ir_value *a, uint64_t constant);

ir_value *ir_not(ir_program *ir, ir_value *a);
ir_value *ir_negate(ir_program *ir, ir_value *a);
ir_value *ir_select(ir_program *ir, ir_value *condition, ir_value *yes, ir_value *no);
ir_value *ir_negate_if(ir_program *ir, ir_value *condition, ir_value *a);
ir_value *ir_is_negative(ir_program *ir, ir_value *a);
ir_value *ir_is_nonzero(ir_program *ir, ir_value *a);
ir_value *ir_min(ir_program *ir, ir_value *a, ir_value *b, bool is_signed);
ir_value *ir_max(ir_program *ir, ir_value *a, ir_value *b, bool is_signed);
ir_value *ir_part(ir_program *ir, ir_value *tuple, uint32_t index);

ir_value *ir_resize(ir_program *ir, ir_value *a, uint32_t bits, bool is_signed);
ir_value *ir_low(ir_program *ir, ir_value *a);
ir_value *ir_high(ir_program *ir, ir_value *a);
ir_value *ir_pack(ir_program *ir, ir_value *low, ir_value *high);

/* `bits` of `a`, from bit `first`. */
ir_value *ir_slice(ir_program *ir, ir_value *a, uint32_t first, uint32_t bits);

/* The pieces side by side, the first lowest. Their widths must add up to `bits`. */
ir_value *ir_join(ir_program *ir, uint32_t bits, uint32_t count, ir_value *const *pieces);

/* The upper half of an unsigned product, from operations of the same width. */
ir_value *ir_upper_product(ir_program *ir, ir_value *a, ir_value *b);

uint32_t ir_new_slot(ir_program *ir, uint32_t bits);
ir_value *ir_get(ir_program *ir, uint32_t slot);
void ir_set(ir_program *ir, uint32_t slot, ir_value *value);

ir_place ir_new_variable(ir_program *ir, uint32_t size, uint32_t align);
ir_place ir_place_of(const ir_value *access);
ir_place ir_advance(ir_program *ir, ir_place place, uint32_t bytes);
ir_value *ir_load(ir_program *ir, ir_place place, uint32_t bits);
void ir_store(ir_program *ir, ir_place place, ir_value *value);

/* Returns the old value. `comparand` may be NULL. */
ir_value *ir_update(ir_program *ir, ir_place place, ir_atomic kind, ir_value *value,
                    ir_value *comparand);

#endif
