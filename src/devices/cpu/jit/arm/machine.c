/* The primitives as NEON instructions. None takes an operand from memory. */
#include "devices/cpu/jit/arm/loops.h"

enum { SPARE = ARM_SPARE_VECTOR };

/* The primitives that are one instruction, on the same operands. */
static const arm_vector_op direct[KW_OP_COUNT] = {
    [KW_OP_ADD] = ARM_FADD,     [KW_OP_SUB] = ARM_FSUB,         [KW_OP_MUL] = ARM_FMUL,
    [KW_OP_DIV] = ARM_FDIV,     [KW_OP_SQRT] = ARM_FSQRT,       [KW_OP_ROUND] = ARM_FRINTN,
    [KW_OP_FLOOR] = ARM_FRINTM, [KW_OP_AND] = ARM_AND,          [KW_OP_OR] = ARM_ORR,
    [KW_OP_XOR] = ARM_EOR,      [KW_OP_INTEGER_ADD] = ARM_VADD, [KW_OP_INTEGER_SUB] = ARM_VSUB,
    [KW_OP_EQUAL] = ARM_FCMEQ};

static uint32_t memory_operands(kw_op op) {
    (void)op;
    return 0;
}

static void copy(kw_emitter *out, int32_t to, int32_t from) {
    if (to != from) kw_arm_vector(out, ARM_ORR, to, from, from);
}

static void move(kw_emitter *out, int32_t to, kw_source from) {
    if (from.reg != KW_NO_REGISTER)
        copy(out, to, from.reg);
    else if (from.home.area >= KW_AREA_SCALAR)
        kw_arm_splat(out, to, kw_arm_address(out, from.home));
    else
        kw_arm_memory(out, ARM_LOAD_VECTOR, to, kw_arm_address(out, from.home));
}

static void store(kw_emitter *out, kw_home to, int32_t from) {
    kw_arm_memory(out, ARM_STORE_VECTOR, from, kw_arm_address(out, to));
}

/* The instruction overwrites its addend. */
static void multiply_add(kw_emitter *out, arm_vector_op op, int32_t to, int32_t a, int32_t b,
                         int32_t addend) {
    const int32_t sum = to != addend && (to == a || to == b) ? SPARE : to;
    copy(out, sum, addend);
    kw_arm_vector(out, op, sum, a, b);
    copy(out, to, sum);
}

/* There is an instruction that overwrites each of the three. */
static void select_lanes(kw_emitter *out, int32_t to, int32_t mask, int32_t then,
                         int32_t otherwise) {
    if (to == then) {
        kw_arm_vector(out, ARM_BIF, to, otherwise, mask);
    } else if (to == otherwise) {
        kw_arm_vector(out, ARM_BIT, to, then, mask);
    } else {
        copy(out, to, mask);
        kw_arm_vector(out, ARM_BSL, to, then, otherwise);
    }
}

static void operate(kw_emitter *out, kw_op op, int32_t immediate, int32_t to,
                    const kw_source from[3]) {
    const int32_t a = from[0].reg, b = from[1].reg, c = from[2].reg;
    switch (op) {
    case KW_OP_LOOKUP: kw_arm_look_up(out, immediate, to, a); break;
    case KW_OP_FMA: multiply_add(out, ARM_FMLA, to, a, b, c); break;
    case KW_OP_FNMA: multiply_add(out, ARM_FMLS, to, a, b, c); break;
    case KW_OP_SHIFT_LEFT: kw_arm_vector(out, ARM_SHL, to, a, immediate); break;
    case KW_OP_SHIFT_RIGHT: kw_arm_vector(out, ARM_USHR, to, a, immediate); break;
    case KW_OP_LESS: kw_arm_vector(out, ARM_FCMGT, to, b, a); break;
    case KW_OP_LESS_EQUAL: kw_arm_vector(out, ARM_FCMGE, to, b, a); break;
    case KW_OP_SELECT: select_lanes(out, to, a, b, c); break;
    case KW_OP_NOT_EQUAL:
        kw_arm_vector(out, ARM_FCMEQ, to, a, b);
        kw_arm_vector(out, ARM_MVN, to, to, 0);
        break;
    case KW_OP_MIN: /* fmin and fmax treat NaNs and zeros differently */
    case KW_OP_MAX:
        kw_arm_vector(out, ARM_FCMGT, SPARE, op == KW_OP_MAX ? a : b, op == KW_OP_MAX ? b : a);
        select_lanes(out, to, SPARE, a, b);
        break;
    default: kw_arm_vector(out, direct[op], to, a, b);
    }
}

static kw_label open_region(kw_emitter *out, int32_t mask) {
    kw_arm_test_mask(out, mask);
    return kw_arm_skip_if(out, ARM_EQUAL);
}

const kw_machine kw_machine_neon = {.registers = SPARE,
                                    .scratch_bytes = KW_ARM_SCRATCH_BYTES,
                                    .enter = kw_arm_enter,
                                    .leave = kw_arm_leave,
                                    .open_rows = kw_arm_open_rows,
                                    .close_rows = kw_arm_close_rows,
                                    .open_lanes = kw_arm_open_lanes,
                                    .close_lanes = kw_arm_close_lanes,
                                    .open_region = open_region,
                                    .close_region = kw_arm_close,
                                    .move = move,
                                    .store = store,
                                    .memory_operands = memory_operands,
                                    .operate = operate};
