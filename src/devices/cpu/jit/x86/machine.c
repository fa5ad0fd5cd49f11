/* The primitives as x86 vector instructions. AVX-512 differs only in how it compares, selects and
 * tests a mask: masks stay in vector registers there too, so there is one kind to give out. */
#include "devices/cpu/jit/x86/loops.h"

enum { FIRST = 1, SECOND = 2, EITHER = 3, ANY = 7 }; /* operands that may be in memory */

static const struct primitive {
    x86_vector_op instruction;
    uint8_t memory;
    uint8_t immediate; /* a rounding mode, or a comparison; none of them signals */
} primitives[KW_OP_COUNT] = {
    [KW_OP_ADD] = {X86_VADD, EITHER, 0},
    [KW_OP_SUB] = {X86_VSUB, SECOND, 0},
    [KW_OP_MUL] = {X86_VMUL, EITHER, 0},
    [KW_OP_DIV] = {X86_VDIV, SECOND, 0},
    [KW_OP_FMA] = {X86_VFMADD132, ANY, 0},
    [KW_OP_FNMA] = {X86_VFNMADD132, ANY, 0},
    [KW_OP_SQRT] = {X86_VSQRT, FIRST, 0},
    [KW_OP_ROUND] = {X86_VROUND, FIRST, 8},
    [KW_OP_FLOOR] = {X86_VROUND, FIRST, 9},
    [KW_OP_MIN] = {X86_VMIN, SECOND, 0},
    [KW_OP_MAX] = {X86_VMAX, SECOND, 0},
    [KW_OP_AND] = {X86_VAND, EITHER, 0},
    [KW_OP_OR] = {X86_VOR, EITHER, 0},
    [KW_OP_XOR] = {X86_VXOR, EITHER, 0},
    [KW_OP_INTEGER_ADD] = {X86_VPADD, EITHER, 0},
    [KW_OP_INTEGER_SUB] = {X86_VPSUB, SECOND, 0},
    [KW_OP_SHIFT_LEFT] = {X86_VPSLL, 0, 0},
    [KW_OP_SHIFT_RIGHT] = {X86_VPSRL, 0, 0},
    [KW_OP_LESS] = {X86_VCMP, SECOND, 0x11},
    [KW_OP_LESS_EQUAL] = {X86_VCMP, SECOND, 0x12},
    [KW_OP_EQUAL] = {X86_VCMP, EITHER, 0x00},
    [KW_OP_NOT_EQUAL] = {X86_VCMP, EITHER, 0x04},
    [KW_OP_SELECT] = {X86_VBLENDV, SECOND, 0},
};

static const x86_operand k1 = {.kind = X86_MASK, .reg = 1};

static uint32_t memory_operands(kw_op op) {
    return primitives[op].memory;
}

static x86_operand operand(kw_emitter *out, kw_source from) {
    return from.reg == KW_NO_REGISTER ? kw_x86_address(out, from.home) : x86_vector(from.reg);
}

static void move(kw_emitter *out, int32_t to, kw_source from) {
    if (from.reg == to) return;
    const bool single = from.reg == KW_NO_REGISTER && from.home.area >= KW_AREA_SCALAR;
    kw_x86_vector(out, single ? X86_VBROADCAST : X86_VLOAD, x86_vector(to), x86_none(),
                  operand(out, from), 0);
}

static void store(kw_emitter *out, kw_home to, int32_t from) {
    kw_x86_vector(out, X86_VSTORE, kw_x86_address(out, to), x86_none(), x86_vector(from), 0);
}

/* Some instructions overwrite one of their three operands. Returns the one that `to` holds, after
 * copying one there if need be; of the other two, the last is the one that may be in memory. */
static int overwrite(kw_emitter *out, int32_t to, const kw_source from[3], int *middle, int *last) {
    int own = 0;
    while (own < 2 && from[own].reg != KW_NO_REGISTER)
        own++;
    for (int i = 0; i < 3; i++)
        if (from[i].reg == to) own = i;
    move(out, to, from[own]);
    const int low = own == 0;
    const int high = 2 - (own == 2);
    *last = from[low].reg == KW_NO_REGISTER ? low : high;
    *middle = low + high - *last;
    return own;
}

/* The forms 132, 213 and 231 add the middle operand, the last and the first. */
static void multiply_add(kw_emitter *out, x86_vector_op form132, int32_t to,
                         const kw_source from[3]) {
    int middle;
    int last;
    overwrite(out, to, from, &middle, &last);
    kw_x86_vector(out,
                  (x86_vector_op)(form132 + (middle == 2 ? 0
                                             : last == 2 ? 1
                                                         : 2)),
                  x86_vector(to), x86_vector(from[middle].reg), operand(out, from[last]), 0);
}

static void select_lanes(kw_emitter *out, int32_t to, const kw_source from[3]) {
    if (!x86_has_evex(out)) {
        kw_x86_vector(out, X86_VBLENDV, x86_vector(to), x86_vector(from[2].reg),
                      operand(out, from[1]), from[0].reg);
        return;
    }
    int middle;
    int last;
    int32_t columns[3]; /* of the truth table */
    columns[overwrite(out, to, from, &middle, &last)] = 0xF0;
    columns[middle] = 0xCC;
    columns[last] = 0xAA;
    kw_x86_vector(out, X86_VPTERNLOG, x86_vector(to), x86_vector(from[middle].reg),
                  operand(out, from[last]), (columns[0] & columns[1]) | (~columns[0] & columns[2]));
}

static void operate(kw_emitter *out, kw_op op, int32_t immediate, int32_t to,
                    const kw_source from[3]) {
    const struct primitive *how = &primitives[op];
    if (op == KW_OP_LOOKUP) {
        kw_x86_look_up(out, immediate, to, from[0].reg);
    } else if (op == KW_OP_SELECT) {
        select_lanes(out, to, from);
    } else if (kw_ops[op].operands == 3) {
        multiply_add(out, how->instruction, to, from);
    } else if (kw_ops[op].operands == 1) {
        kw_x86_vector(out, how->instruction, x86_vector(to), x86_none(), operand(out, from[0]),
                      how->immediate | immediate);
    } else {
        const bool swaps = from[0].reg == KW_NO_REGISTER;
        const bool through_k1 = how->instruction == X86_VCMP && x86_has_evex(out);
        kw_x86_vector(out, how->instruction, through_k1 ? k1 : x86_vector(to),
                      x86_vector(from[swaps].reg), operand(out, from[!swaps]), how->immediate);
        if (through_k1) kw_x86_vector(out, X86_VPMOVM2, x86_vector(to), x86_none(), k1, 0);
    }
}

static kw_label open_region(kw_emitter *out, int32_t mask) {
    if (x86_has_evex(out)) {
        kw_x86_vector(out, X86_VPTESTM, k1, x86_vector(mask), x86_vector(mask), 0);
        kw_x86_vector(out, X86_KORTEST, k1, x86_none(), k1, 0);
    } else {
        kw_x86_vector(out, X86_VTEST, x86_vector(mask), x86_none(), x86_vector(mask), 0);
    }
    return kw_x86_skip_if(out, X86_ZERO);
}

#define MACHINE(registers)                                                                         \
    {                                                                                              \
        registers, KW_X86_SCRATCH_BYTES, kw_x86_enter, kw_x86_leave, kw_x86_open_rows,             \
            kw_x86_close_rows, kw_x86_open_lanes, kw_x86_close_lanes, open_region, kw_x86_close,   \
            move, store, memory_operands, operate                                                  \
    }

const kw_machine kw_machine_avx2 = MACHINE(16);
const kw_machine kw_machine_avx512 = MACHINE(32);
