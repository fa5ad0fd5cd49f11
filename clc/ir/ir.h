/* The back end's form of a kernel: one function of scalars in SSA. A value has a width but no type,
 * and an operation says whether it takes the bits as a float. */
#ifndef CLC_IR_IR_H
#define CLC_IR_IR_H

#include "base/map.h"

typedef enum ir_op {
    /* Leaves are in no block, and equal ones are the same value. `number` holds: */
    IR_CONSTANT,
    IR_ADDRESS,  /* a private variable << 32 | an offset in it */
    IR_TABLE,    /* a constant variable; this is the upper half of a pointer to it */
    IR_BUFFER,   /* a UAV << 32 | a word of the inputs; the upper half of a pointer argument */
    IR_INPUT,    /* a constant buffer << 32 | a word of it */
    IR_LOCAL_ID, /* an axis */
    IR_GROUP_ID,

    /* Two integers of one width. A shift by the width or more gives any value. */
    IR_ADD,
    IR_MUL,
    IR_AND,
    IR_OR,
    IR_XOR,
    IR_EQ, /* these commute */
    IR_ULT,
    IR_SLT,
    IR_SUB,
    IR_UDIV,
    IR_SDIV,
    IR_UREM,
    IR_SREM,
    IR_SHL,
    IR_SHR,
    IR_SAR,

    IR_ZEXT,
    IR_SEXT,
    IR_TRUNC,
    IR_PACK, /* 64 bits from the lower and the upper half */
    IR_HIGH,
    IR_SELECT,
    IR_LEADING_ZEROS, /* of 32 bits; -1 for 0 */
    IR_COUNT_BITS,

    /* Floats of 32 bits. Those of 64 must all fold away. */
    IR_FADD,
    IR_FSUB,
    IR_FMUL,
    IR_FDIV,
    IR_FMIN,
    IR_FMAX,
    IR_SQRT,
    IR_RSQRT,
    IR_FLOOR,
    IR_CEIL,
    IR_CHOP,
    IR_RINT,
    IR_SIN,
    IR_COS,
    IR_EXP2,
    IR_LOG2,
    IR_FEQ,
    IR_FLT,
    IR_FLE, /* false for NaN */
    IR_F2S,
    IR_F2U,
    IR_S2F,
    IR_U2F,
    IR_FWIDEN,
    IR_FNARROW,
    IR_DOUBLE, /* any other work on doubles */

    IR_PHI,   /* an argument for each of its block's predecessors */
    IR_GET,   /* of the slot `number`; ir_build_ssa turns slots into phis */
    IR_TUPLE, /* has 0 bits, as do the other results with several parts */
    IR_PART,  /* `number` of such a result */

    IR_LOAD,  /* offset, buffer */
    IR_FETCH, /* the same: four words of a buffer */

    /* Images as OpenCL has them: see kernel.h. */
    IR_IMAGE_READ,   /* image, sampler, three coordinates */
    IR_IMAGE_SIZE,   /* image */
    IR_IMAGE_FORMAT, /* image: the channel order and the data type */
    /* And as Direct3D has them. `number` is a view. */
    IR_TEXEL_LOAD,   /* three coordinates */
    IR_TEXEL_SAMPLE, /* three coordinates, sampler */
    IR_TEXEL_COUNT,

    /* These have effects. */
    IR_SET,
    IR_STORE,       /* offset, buffer, value; or up to four words for a buffer */
    IR_ATOMIC,      /* offset, buffer, value, comparand; `number` is an ir_atomic */
    IR_BARRIER,     /* `number` holds DXIL's flags */
    IR_PRINT,       /* the lanes of the format and the arguments; `number` is a clc_print */
    IR_IMAGE_WRITE, /* image, three coordinates, four channels */
    IR_TEXEL_STORE  /* three coordinates, four channels */
} ir_op;

typedef enum ir_space { IR_PRIVATE, IR_LOCAL, IR_GLOBAL, IR_READ_ONLY, IR_EMBEDDED } ir_space;

/* In DXIL's order. */
typedef enum ir_atomic {
    IR_ATOMIC_ADD,
    IR_ATOMIC_AND,
    IR_ATOMIC_OR,
    IR_ATOMIC_XOR,
    IR_ATOMIC_SMIN,
    IR_ATOMIC_SMAX,
    IR_ATOMIC_UMIN,
    IR_ATOMIC_UMAX,
    IR_ATOMIC_SWAP,
    IR_ATOMIC_SWAP_IF_EQUAL
} ir_atomic;

enum { IR_WAIT_FOR_GROUP = 1, IR_FENCE_GLOBAL = 2, IR_FENCE_LOCAL = 8 };

typedef struct ir_value ir_value;
typedef struct ir_block ir_block;

struct ir_value {
    uint8_t op, bits;
    uint8_t space, align; /* of an access to memory */
    uint32_t count;
    uint32_t mark; /* for any pass to use */
    uint64_t number;
    ir_value *next, *replacement;
    ir_block *block; /* where it was first put */
    ir_value *args[];
};

struct ir_block {
    ir_value *phis, *first, *last;
    ir_value *condition;  /* if it has two successors; true takes the first */
    ir_block *targets[2]; /* never equal; none means return */
    ir_block **sources;
    uint32_t source_count;
    uint32_t visit, position; /* see ir_order */
    ir_block *dominator;      /* see ir_find_dominators */
    uint32_t tree_position, tree_size;
    uint32_t mark;
};

typedef struct ir_variable {
    uint32_t size, align;
} ir_variable;

typedef struct ir_program {
    clc_job *job;
    ir_block *entry;
    ir_block *block;   /* where values are being added */
    ir_block **blocks; /* see ir_order */
    uint32_t block_count, block_room, blocks_made, visit;
    clc_map leaves;
    ir_variable *variables;
    uint32_t variable_count;
    uint8_t *slot_bits;
    uint32_t slot_count;
    bool changed; /* a branch or a phi has gone, which may let more fold */
} ir_program;

/* Where an access goes. `buffer` means nothing in private and local memory. */
typedef struct ir_place {
    ir_space space;
    ir_value *offset, *buffer;
    uint32_t align;
} ir_place;

/* NOLINTBEGIN(bugprone-macro-parentheses): `block` is the name to declare */
#define IR_EACH_BLOCK(block, ir)                                                                   \
    for (ir_block **at_##block = (ir)->blocks, *block;                                             \
         at_##block < (ir)->blocks + (ir)->block_count && (block = *at_##block); at_##block++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define IR_EACH(value, list) for (ir_value * (value) = (list); (value); (value) = (value)->next)

static inline bool ir_is_leaf(const ir_value *value) {
    return value->op <= IR_GROUP_ID;
}

static inline bool ir_is_constant(const ir_value *value) {
    return value->op == IR_CONSTANT;
}

static inline bool ir_has_effect(const ir_value *value) {
    return value->op >= IR_SET;
}

static inline bool ir_is_access(const ir_value *value) {
    return value->op == IR_LOAD || value->op == IR_STORE || value->op == IR_ATOMIC;
}

static inline uint64_t ir_ones(uint32_t bits) {
    return bits >= 64 ? UINT64_MAX : ((uint64_t)1 << bits) - 1;
}

static inline uint64_t ir_sign_bit(uint32_t bits) {
    return ir_ones(bits) ^ ir_ones(bits) >> 1;
}

#endif
