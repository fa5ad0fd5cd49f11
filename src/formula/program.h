/* A formula as a target sees it: straight-line SSA over a few primitives. `exp`, `sin` and the rest
 * are already expanded, and nothing of the user's text is left.
 *
 * Instruction k defines value k, from earlier values. A value is a number of the program's one
 * type, or a mask (true or false, in any form that the target likes). Arithmetic is IEEE 754: to
 * nearest, with subnormals, never contracted or reordered. So all targets give the same bits, but
 * for which NaN they give and where a primitive says otherwise. No primitive can fail or has an
 * effect, so spare lanes may compute on anything. Every value is used, and none is computed twice
 * outside rare regions. */
#ifndef KW_FORMULA_PROGRAM_H
#define KW_FORMULA_PROGRAM_H

#include "base/text.h"
#include "base/view.h"

/* a, b and c are the operands, and k is the immediate. */
typedef enum {
    /* Leaves. None lies in a rare region, and a target may load one again rather than keep it. */
    KW_OP_CONSTANT, /* the number whose bits are k (the low 32 in f32); any pattern may occur */
    KW_OP_SCALAR,   /* the job's scalar k, which is exact in the program's type */
    KW_OP_INPUT,    /* map: the element of input k. Pairwise: row feature k, or the row's cell */
    KW_OP_COLUMN,   /* pairwise: column feature k, or the column's cell */
    KW_OP_FOLD,     /* pairwise: the fold's value, so far or finished */

    /* Entry a of table k if 0 <= a < its count, else 0. a is whole, infinite or NaN. Bad indices
     * are found and reported before a job is run, so a target reports nothing. */
    KW_OP_LOOKUP,

    KW_OP_NEG, /* flips the sign bit */
    KW_OP_ABS, /* clears it */
    KW_OP_ADD,
    KW_OP_SUB,
    KW_OP_MUL,
    KW_OP_DIV,
    KW_OP_FMA,  /* a * b + c, rounded once */
    KW_OP_FNMA, /* c - a * b, rounded once */
    KW_OP_SQRT,
    KW_OP_ROUND, /* to a whole number, ties to even */
    KW_OP_FLOOR,
    /* a < b ? a : b, and a > b ? a : b, as x86 has them. If k is 1, b is never NaN, and a GPU may
     * use its fmin or fmax, whichever zero that picks. */
    KW_OP_MIN,
    KW_OP_MAX,
    /* 2^a within 2^-22 of itself; results under 2^-126 may be 0. Only in f32 pairwise sums, and
     * only for a device that asks for it. */
    KW_OP_FAST_EXP2,

    /* On a number's bits, as an unsigned integer that wraps. Shifts are by k, 1 to the width - 1.
     */
    KW_OP_AND,
    KW_OP_OR,
    KW_OP_XOR,
    KW_OP_INTEGER_ADD,
    KW_OP_INTEGER_SUB,
    KW_OP_SHIFT_LEFT,
    KW_OP_SHIFT_RIGHT,

    /* Masks, of two numbers: with a NaN, only NOT_EQUAL is true. */
    KW_OP_LESS,
    KW_OP_LESS_EQUAL,
    KW_OP_EQUAL,
    KW_OP_NOT_EQUAL,
    /* Masks, of two masks. */
    KW_OP_BOTH,
    KW_OP_EITHER,

    KW_OP_SELECT, /* a ? b : c, bit for bit, of a mask and two numbers */

    /* The slow path for rare arguments. RARE, whose operand is a mask and which defines no value,
     * opens a region that ends with the PATCH at position k. PATCH is SELECT on the same mask.
     * Values of the region are used only within it and as the PATCH's b, so where the mask is false
     * in every lane, a target jumps over the region and takes c. Regions do not nest. Treating RARE
     * as nothing is correct too, but slow: a region has up to a few hundred instructions. */
    KW_OP_RARE,
    KW_OP_PATCH,

    KW_OP_COUNT
} kw_op;

typedef struct kw_op_traits {
    const char *name;
    int32_t operands;
    bool gives_mask;
} kw_op_traits;

extern const kw_op_traits kw_ops[KW_OP_COUNT];

/* Has no padding, and what is unused is 0, so programs compare as bytes. */
typedef struct kw_instruction {
    int32_t op; /* a kw_op */
    int32_t operands[3];
    uint64_t immediate;
} kw_instruction;

enum {
    KW_MOST_INSTRUCTIONS = 1 << 18,
    KW_MOST_OUTPUTS = 16,
    KW_MOST_SCALARS = 256,
    KW_MOST_TABLES = 16
};

typedef struct kw_program {
    kw_type type;  /* KW_F32 or KW_F64 */
    int32_t count; /* at least 1 */
    const kw_instruction *code;
    int32_t output_count;
    int32_t outputs[KW_MOST_OUTPUTS]; /* numbers; they may be leaves, and may repeat */
    /* Each exceeds the immediates of its kind of instruction, though not all need occur. */
    int32_t input_count, column_count, scalar_count, table_count;
} kw_program;

/* The definition of the primitives from KW_OP_NEG on, for one lane. Numbers are given as their
 * bits, and masks as 1 or 0. */
uint64_t kw_op_evaluate(kw_type type, kw_op op, uint64_t immediate, const uint64_t operands[3]);

/* The bits of `value` rounded to `type`, and back. */
uint64_t kw_number_bits(kw_type type, double value);
double kw_number_value(kw_type type, uint64_t bits);

/* A line for each instruction. */
void kw_program_print(const kw_program *program, kw_text *text);

#endif
