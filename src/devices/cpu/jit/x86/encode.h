/* The x86-64 instructions that generated code uses: their bytes, and their lines in a listing. */
#ifndef KW_DEVICES_CPU_JIT_X86_ENCODE_H
#define KW_DEVICES_CPU_JIT_X86_ENCODE_H

#include "devices/cpu/jit/machine.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };

typedef enum {
    X86_NONE,
    X86_GENERAL,
    X86_HALF,   /* the low 32 bits of a general register */
    X86_VECTOR, /* ymm or zmm, as the loop has them */
    X86_XMM,
    X86_MASK,   /* AVX-512's k */
    X86_MEMORY, /* at `reg` + (`index` << `shift`) + `offset` */
    X86_POOL    /* at `offset` from the start of the code */
} x86_kind;

typedef struct x86_operand {
    x86_kind kind;
    int32_t reg;
    int32_t index, shift; /* RSP stands for no index, as it does in the encoding */
    int32_t offset;
} x86_operand;

/* clang-format off */
static inline x86_operand x86_none(void) { return (x86_operand){.kind = X86_NONE}; }
static inline x86_operand x86_general(int32_t reg) { return (x86_operand){.kind = X86_GENERAL, .reg = reg}; }
static inline x86_operand x86_vector(int32_t reg) { return (x86_operand){.kind = X86_VECTOR, .reg = reg}; }
static inline x86_operand x86_indexed(int32_t base, int32_t index, int32_t shift, int64_t offset) { return (x86_operand){X86_MEMORY, base, index, shift, (int32_t)offset}; }
static inline x86_operand x86_at(int32_t base, int64_t offset) { return x86_indexed(base, RSP, 0, offset); }
/* clang-format on */

static inline bool x86_is_memory(x86_operand operand) {
    return operand.kind >= X86_MEMORY;
}

static inline int32_t x86_vector_bytes(const kw_emitter *out) {
    return (int32_t)kw_loop_primitives(out->loop)->vector_bytes;
}

static inline bool x86_has_evex(const kw_emitter *out) {
    return x86_vector_bytes(out) == 64;
}

/* log2 of a number's size. */
static inline int32_t x86_number_shift(const kw_emitter *out) {
    return out->loop->program->type == KW_F64 ? 3 : 2;
}

/* General registers. One operand may be in memory, and 32 bits are used if one is X86_HALF. */
typedef enum { X86_MOV, X86_LEA, X86_ADD, X86_SUB, X86_CMP, X86_XOR, X86_SHL } x86_scalar_op;

void kw_x86_scalar(kw_emitter *out, x86_scalar_op op, x86_operand to, x86_operand from);
/* ADD, SUB, CMP or SHL. */
void kw_x86_immediate(kw_emitter *out, x86_scalar_op op, int32_t reg, int64_t immediate);

typedef enum { X86_ENDBR64, X86_VZEROUPPER, X86_RET } x86_bare_op;

void kw_x86_bare(kw_emitter *out, x86_bare_op op);

/* As encoded; the lowest bit negates. */
typedef enum {
    X86_NOT_BELOW = 3,
    X86_ZERO,
    X86_LESS = 12,
    X86_NOT_LESS,
    X86_NOT_GREATER,
    X86_GREATER
} x86_condition;

/* A place to come back to. */
kw_label kw_x86_mark(kw_emitter *out);
void kw_x86_repeat_if(kw_emitter *out, x86_condition condition, kw_label label);

/* The same, after a jump to where the label is closed. */
kw_label kw_x86_skip_if(kw_emitter *out, x86_condition condition);
void kw_x86_close(kw_emitter *out, kw_label label);

/* Vector instructions, without the suffix that the program's type gives them. */
typedef enum {
    X86_VLOAD,
    X86_VSTORE,
    X86_VBROADCAST,
    X86_VADD,
    X86_VSUB,
    X86_VMUL,
    X86_VDIV,
    X86_VMIN,
    X86_VMAX,
    X86_VSQRT,
    X86_VROUND,
    X86_VFMADD132,
    X86_VFMADD213,
    X86_VFMADD231,
    X86_VFNMADD132,
    X86_VFNMADD213,
    X86_VFNMADD231,
    X86_VAND,
    X86_VOR,
    X86_VXOR,
    X86_VPADD,
    X86_VPSUB,
    X86_VPSLL,
    X86_VPSRL,
    X86_VCMP,
    X86_VCVTT2SI,
    /* AVX2 alone. A blend's mask is the register whose number is the immediate. */
    X86_VBLENDV,
    X86_VTEST,
    /* AVX-512 alone. */
    X86_VPTERNLOG,
    X86_VPTESTM,
    X86_VPMOVM2,
    X86_KORTEST
} x86_vector_op;

/* Operands are in Intel's order, and `middle` may be X86_NONE. `immediate` counts only where the
 * instruction has one. */
void kw_x86_vector(kw_emitter *out, x86_vector_op op, x86_operand first, x86_operand middle,
                   x86_operand last, int32_t immediate);

#endif
