/* The A64 instructions that generated code uses: their words, and their lines in a listing. */
#ifndef KW_DEVICES_CPU_JIT_ARM_ENCODE_H
#define KW_DEVICES_CPU_JIT_ARM_ENCODE_H

#include "devices/cpu/jit/machine.h"

enum {
    ARM_VECTOR_BYTES = 16,
    ARM_SPARE_VECTOR = 31, /* never given out */
    ARM_SPARE = 17,        /* a general register, which any call here may overwrite */
    ARM_ZERO = 31
};

/* log2 of a number's size. */
static inline int32_t arm_number_shift(const kw_emitter *out) {
    return out->loop->program->type == KW_F64 ? 3 : 2;
}

/* General registers. A comparison sets the flags, and its `to` is ARM_ZERO. */
typedef enum { ARM_ADD, ARM_SUB, ARM_COMPARE } arm_scalar_op;

/* to = a op (b << shift) */
void kw_arm_scalar(kw_emitter *out, arm_scalar_op op, int32_t to, int32_t a, int32_t b,
                   int32_t shift);
/* to = a op immediate, which is in [0, 2^32) */
void kw_arm_immediate(kw_emitter *out, arm_scalar_op op, int32_t to, int32_t a, int64_t immediate);

/* The function's two ends. The first sets `pool` to the start of the code. */
void kw_arm_begin(kw_emitter *out, int32_t pool);
void kw_arm_return(kw_emitter *out);

/* `offset` is a multiple of the size of what is moved. */
typedef struct arm_address {
    int32_t base;
    int64_t offset;
} arm_address;

typedef enum {
    ARM_LOAD, /* 64 bits, to a general register */
    ARM_LOAD_BITS,
    ARM_STORE_BITS,  /* these two move a number in a general register */
    ARM_LOAD_NUMBER, /* to a vector's first lane */
    ARM_LOAD_VECTOR,
    ARM_STORE_VECTOR
} arm_memory_op;

void kw_arm_memory(kw_emitter *out, arm_memory_op op, int32_t reg, arm_address address);
/* Loads a number to all lanes. */
void kw_arm_splat(kw_emitter *out, int32_t to, arm_address address);

/* As encoded; the lowest bit negates. */
typedef enum {
    ARM_EQUAL = 0,
    ARM_NOT_BELOW = 2,
    ARM_UNORDERED = 6,
    ARM_NOT_LESS = 10,
    ARM_LESS,
    ARM_GREATER,
    ARM_NOT_GREATER
} arm_condition;

/* A place to come back to. */
kw_label kw_arm_mark(kw_emitter *out);
void kw_arm_repeat_if(kw_emitter *out, arm_condition condition, kw_label label);

/* The same, after a jump to where the label is closed. */
kw_label kw_arm_skip_if(kw_emitter *out, arm_condition condition);
void kw_arm_close(kw_emitter *out, kw_label label);

/* Vector instructions, on lanes of the program's type. */
typedef enum {
    ARM_FADD,
    ARM_FSUB,
    ARM_FMUL,
    ARM_FDIV,
    ARM_FMLA,
    ARM_FMLS,
    ARM_FCMEQ,
    ARM_FCMGE,
    ARM_FCMGT,
    ARM_VADD,
    ARM_VSUB,
    ARM_AND,
    ARM_ORR,
    ARM_EOR,
    ARM_BSL, /* to = to ? a : b */
    ARM_BIT, /* to = b ? a : to */
    ARM_BIF, /* to = b ? to : a */
    /* These have no `b`... */
    ARM_MVN,
    ARM_FSQRT,
    ARM_FRINTN,
    ARM_FRINTM,
    /* ...and for these it is the distance. */
    ARM_SHL,
    ARM_USHR
} arm_vector_op;

void kw_arm_vector(kw_emitter *out, arm_vector_op op, int32_t to, int32_t a, int32_t b);

/* Sets ARM_EQUAL if no lane of the mask is true. Overwrites the spare vector. */
void kw_arm_test_mask(kw_emitter *out, int32_t mask);

/* Truncates a vector's first lane, saturating, and sets ARM_UNORDERED if it is NaN. */
void kw_arm_truncate(kw_emitter *out, int32_t to, int32_t from);

#endif
