/* What the parts of the translator share. */
#ifndef CLC_TRANSLATE_TRANSLATOR_H
#define CLC_TRANSLATE_TRANSLATOR_H

#include <spirv/unified1/OpenCL.std.h>

#include "spirv/types.h"
#include "translate/translate.h"

/* A SPIR-V value, flattened as spv_lanes says. */
typedef struct lanes {
    ir_value **at;
    uint32_t count;
} lanes;

/* What an id stands for. There is no recursion, so each has one meaning at a time. */
typedef struct meaning {
    lanes value;
    ir_block *block; /* of a label */
    uint32_t call; /* for a label, the call that `block` is for; for a function, 1 while it runs */
    uint32_t slot; /* the first of a phi's */
} meaning;

/* The program, or libclc. */
typedef struct unit {
    const spv_module *module;
    spv_types types;
    meaning *meanings;
} unit;

typedef struct translator {
    clc_kernel *kernel;
    ir_program *ir;
    clc_job *job;
    unit *unit; /* of the function being read */
    unit program, library;
    clc_map library_functions;
    uint32_t calls;
    int depth;
} translator;

/* values.c */
lanes tr_new_lanes(translator *t, uint32_t count);
lanes tr_scalar(translator *t, ir_value *value);
lanes tr_pair(translator *t, ir_value *low, ir_value *high);
ir_value *tr_lane(translator *t, lanes value, uint32_t index);
lanes tr_value(translator *t, uint32_t id);
lanes tr_operand(translator *t, const spv_op *op, uint32_t index);
ir_value *tr_scalar_operand(translator *t, const spv_op *op, uint32_t index);
spv_type *tr_result_type(translator *t, const spv_op *op);
spv_type *tr_operand_type(translator *t, const spv_op *op, uint32_t index);
const spv_id *tr_about(translator *t, uint32_t id);
void tr_check_lanes(translator *t, spv_type *type, lanes value);
void tr_descend(translator *t); /* undo it with t->depth-- */
_Noreturn void tr_refuse(translator *t, const char *what);

/* instructions.c: any instruction but those of control flow. */
lanes tr_instruction(translator *t, const spv_op *op);

/* functions.c */
lanes tr_call(translator *t, unit *home, uint32_t function, uint32_t count, const lanes *arguments);

/* composites.c */
lanes tr_composite(translator *t, const spv_op *op);
lanes tr_recut(translator *t, lanes value, uint32_t bits); /* the same bits, in other lanes */
ir_value *tr_pick(translator *t, lanes value, ir_value *index, ir_value *otherwise);

/* arithmetic.c */
lanes tr_arithmetic(translator *t, const spv_op *op);
lanes tr_dot(translator *t, const spv_op *op);
lanes tr_any_or_all(translator *t, const spv_op *op);
ir_value *tr_magnitude(ir_program *ir, ir_value *x);
ir_value *tr_is_nan(ir_program *ir, ir_value *x);

/* conversions.c */
lanes tr_conversion(translator *t, const spv_op *op);
ir_value *tr_resize_float(ir_program *ir, ir_value *x, uint32_t bits, SpvFPRoundingMode mode);
ir_value *tr_widen_half(ir_program *ir, ir_value *x); /* leaves other floats as they are */

/* memory.c */
ir_place tr_place(translator *t, const spv_op *op, uint32_t index); /* aligned as its type is */
ir_place tr_element(translator *t, ir_place place, ir_value *index, uint32_t size);
lanes tr_load(translator *t, ir_place place, spv_type *type);
void tr_store(translator *t, ir_place place, spv_type *type, lanes value);
lanes tr_load_row(translator *t, ir_place place, uint32_t bits, uint32_t count);
void tr_store_row(translator *t, ir_place place, lanes value);
void tr_copy(translator *t, ir_place to, ir_place from, ir_value *size);
ir_space tr_space(translator *t, const spv_type *pointer);
lanes tr_memory(translator *t, const spv_op *op);

/* variables.c */
lanes tr_variable(translator *t, const spv_op *op);
lanes tr_private_copy(translator *t, spv_type *type, lanes pointer,
                      uint32_t id); /* of a parameter */

/* groups.c */
lanes tr_atomic(translator *t, const spv_op *op);
lanes tr_group(translator *t, const spv_op *op);

/* work_items.c */
ir_value *tr_work_item(translator *t, SpvBuiltIn which, uint32_t axis);

/* images.c */
lanes tr_image(translator *t, const spv_op *op);
clc_shape tr_image_shape(translator *t, const spv_type *image);

/* builtins.c: an OpExtInst. Those below it give NULL, or no lanes, for a function not theirs. */
lanes tr_builtin(translator *t, const spv_op *op);
ir_value *tr_integer_builtin(ir_program *ir, uint32_t which, ir_value *const x[3]);
ir_value *tr_leading_zeros(ir_program *ir, ir_value *x); /* as 32 bits */
ir_value *tr_float_builtin(ir_program *ir, uint32_t which, ir_value *const x[3]);
lanes tr_library_builtin(translator *t, uint32_t which, const spv_op *arguments);
lanes tr_vector_access(translator *t, uint32_t which, const spv_op *arguments);

#endif
