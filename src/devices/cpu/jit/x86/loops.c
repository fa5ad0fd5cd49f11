/* The code never touches the stack: it saves registers, and spills, in the pass's scratch. So a
 * frame of any size needs no probes, and the return address is always where an unwinder looks. */
#include "devices/cpu/jit/x86/loops.h"

#include <stddef.h>

/* Offsets and pitches are in bytes. RBP is left to profilers. */
enum {
    POINTER = RAX, /* a stream, or any passing value */
    PASS = RCX,
    LANE = RDX, /* the offset into streams, or into a tile's panel */
    END = RSI,  /* where LANE stops */
    SCRATCH = R8,
    STREAMS = R9, /* the list, or a tile's panel */
    SPLATS = RDI, /* the list, or the cells of a tile's first row */
    ROW = RBX,    /* the offset into splats, or the pitch of a tile's cells */
    ROWS_LEFT = R12,
    OUT = R13,
    FOLDS = R14,
    ENVIRONMENT = R15,
    /* A tile's present cell in its rows 0 and 3. Other shapes keep a splat in the first, and use
       both for look-ups. */
    CELL = R10,
    LOWER_CELL = R11
};

enum { SAVED_GENERAL = 0, SAVED_XMM = 64, LOOKUP_VECTOR = 256 }; /* in the scratch */

#define FIELD(name) x86_at(PASS, offsetof(kw_pass, name))

static void scalar(kw_emitter *out, x86_scalar_op op, int32_t to, x86_operand from) {
    kw_x86_scalar(out, op, x86_general(to), from);
}

static bool is_tile(const kw_emitter *out) {
    return out->loop->shape == KW_SHAPE_TILE;
}

static bool has_lanes_out(const kw_emitter *out) {
    return !is_tile(out) && out->loop->collect == KW_COLLECT_EACH;
}

/* Saves or restores what the convention has the callee keep. */
static void keep_registers(kw_emitter *out, bool saves) {
    static const int32_t kept[] = {RBX, R12, R13, R14, R15, /* and for Win64 */ RSI, RDI};
    const bool win64 = out->convention == KW_WIN64;
    for (int i = 0; i < KW_COUNT_OF(kept) - (win64 ? 0 : 2); i++) {
        const x86_operand reg = x86_general(kept[i]);
        const x86_operand slot = x86_at(SCRATCH, SAVED_GENERAL + 8 * i);
        kw_x86_scalar(out, X86_MOV, saves ? slot : reg, saves ? reg : slot);
    }
    for (int i = 6; win64 && i < 16; i++) {
        const x86_operand reg = {.kind = X86_XMM, .reg = i};
        const x86_operand slot = x86_at(SCRATCH, SAVED_XMM + 16 * (i - 6));
        kw_x86_vector(out, saves ? X86_VSTORE : X86_VLOAD, saves ? slot : reg, x86_none(),
                      saves ? reg : slot, 0);
    }
}

static void load_as_offset(kw_emitter *out, int32_t to, x86_operand elements) {
    scalar(out, X86_MOV, to, elements);
    kw_x86_immediate(out, X86_SHL, to, x86_number_shift(out));
}

static void enter_tile(kw_emitter *out) {
    scalar(out, X86_MOV, STREAMS, FIELD(panel));
    scalar(out, X86_MOV, SPLATS, FIELD(cells.data));
    scalar(out, X86_MOV, ROW, FIELD(cells.pitch));
    scalar(out, X86_MOV, END, FIELD(count));
    int32_t shift = 0;
    while ((int64_t)1 << shift < kw_loop_width(out->loop))
        shift++;
    kw_x86_immediate(out, X86_SHL, END, shift);
}

/* LANE starts at the first column, so whatever else it indexes is moved back by as much. */
static void enter_rectangle(kw_emitter *out) {
    scalar(out, X86_MOV, STREAMS, FIELD(streams));
    scalar(out, X86_MOV, SPLATS, FIELD(splats));
    load_as_offset(out, ROW, FIELD(first_row));
    load_as_offset(out, LANE, FIELD(first_column));
    load_as_offset(out, END, FIELD(count));
    scalar(out, X86_ADD, END, x86_general(LANE));
    scalar(out, X86_SUB, FOLDS, x86_general(LANE));
    if (has_lanes_out(out)) scalar(out, X86_SUB, OUT, x86_general(LANE));
}

void kw_x86_enter(kw_emitter *out) {
    kw_x86_bare(out, X86_ENDBR64);
    if (out->convention == KW_SYSTEM_V) scalar(out, X86_MOV, PASS, x86_general(RDI));
    scalar(out, X86_MOV, SCRATCH, FIELD(scratch));
    keep_registers(out, true);
    scalar(out, X86_MOV, ENVIRONMENT, FIELD(environment));
    scalar(out, X86_MOV, ROWS_LEFT, FIELD(rows));
    scalar(out, X86_MOV, FOLDS, FIELD(folds));
    scalar(out, X86_MOV, OUT, FIELD(out));
    (is_tile(out) ? enter_tile : enter_rectangle)(out);
}

void kw_x86_leave(kw_emitter *out) {
    kw_x86_bare(out, X86_VZEROUPPER);
    keep_registers(out, false);
    kw_x86_bare(out, X86_RET);
}

kw_label kw_x86_open_rows(kw_emitter *out, int32_t rows) {
    kw_x86_immediate(out, X86_CMP, ROWS_LEFT, rows);
    const kw_label label = kw_x86_skip_if(out, X86_LESS);
    if (!is_tile(out)) {
        load_as_offset(out, LANE, FIELD(first_column));
        return label;
    }
    scalar(out, X86_XOR, LANE, x86_general(LANE));
    scalar(out, X86_MOV, CELL, x86_general(SPLATS));
    if (rows > 3) {
        scalar(out, X86_LEA, LOWER_CELL, x86_indexed(SPLATS, ROW, 1, 0));
        scalar(out, X86_ADD, LOWER_CELL, x86_general(ROW));
    }
    return label;
}

void kw_x86_close_rows(kw_emitter *out, int32_t rows, kw_label label) {
    if (!is_tile(out)) kw_x86_immediate(out, X86_ADD, ROW, rows << x86_number_shift(out));
    for (int32_t row = 0; row < rows; row++) {
        if (is_tile(out)) scalar(out, X86_ADD, SPLATS, x86_general(ROW));
        scalar(out, X86_ADD, OUT, FIELD(out_pitch));
    }
    kw_x86_immediate(out, X86_ADD, FOLDS, rows * kw_loop_width(out->loop));
    kw_x86_immediate(out, X86_SUB, ROWS_LEFT, rows);
    kw_x86_immediate(out, X86_CMP, ROWS_LEFT, rows);
    kw_x86_repeat_if(out, X86_NOT_LESS, label);
    kw_x86_close(out, label);
}

/* Returns the condition on which there is another round. */
static x86_condition test_lanes(kw_emitter *out, int32_t vectors, bool whole) {
    if (whole) scalar(out, X86_LEA, POINTER, x86_at(LANE, vectors * x86_vector_bytes(out)));
    scalar(out, X86_CMP, whole ? POINTER : LANE, x86_general(END));
    return whole ? X86_NOT_GREATER : X86_LESS;
}

kw_label kw_x86_open_lanes(kw_emitter *out, int32_t vectors, bool whole) {
    return kw_x86_skip_if(out, (x86_condition)(test_lanes(out, vectors, whole) ^ 1));
}

void kw_x86_close_lanes(kw_emitter *out, int32_t rows, int32_t vectors, bool whole,
                        kw_label label) {
    if (is_tile(out)) kw_x86_immediate(out, X86_ADD, CELL, 1 << x86_number_shift(out));
    if (is_tile(out) && rows > 3)
        kw_x86_immediate(out, X86_ADD, LOWER_CELL, 1 << x86_number_shift(out));
    kw_x86_immediate(out, X86_ADD, LANE, vectors * x86_vector_bytes(out));
    kw_x86_repeat_if(out, test_lanes(out, vectors, whole), label);
    kw_x86_close(out, label);
}

/* Brings a list's entry into a register, unless it is `at_hand` there. */
static int32_t entry(kw_emitter *out, int32_t list, int32_t index, int32_t reg, int32_t *at_hand) {
    if (*at_hand != index) scalar(out, X86_MOV, reg, x86_at(list, 8 * (int64_t)index));
    *at_hand = index;
    return reg;
}

static x86_operand in_pool(int64_t offset) {
    return (x86_operand){.kind = X86_POOL, .offset = (int32_t)offset};
}

/* The pool's ones end as far from this address as the pass's lanes do from LANE. */
static x86_operand tail_mask(kw_emitter *out) {
    scalar(out, X86_LEA, POINTER, in_pool(kw_loop_width(out->loop)));
    scalar(out, X86_SUB, POINTER, x86_general(END));
    out->stream = -1;
    return x86_indexed(POINTER, LANE, 0, 0);
}

x86_operand kw_x86_address(kw_emitter *out, kw_home home) {
    const int64_t bytes = x86_vector_bytes(out);
    const int64_t across = home.vector * bytes;
    const int64_t in_tile = home.row * kw_loop_width(out->loop) + across;
    switch (home.area) {
    case KW_AREA_SPILL: return x86_at(SCRATCH, KW_X86_SCRATCH_BYTES + home.index * bytes);
    case KW_AREA_POOL: return in_pool(home.index * bytes);
    case KW_AREA_TAIL: return tail_mask(out);
    case KW_AREA_SCALAR:
        return x86_at(ENVIRONMENT, (int64_t)offsetof(kw_environment, scalars) + 8 * home.index);
    case KW_AREA_STREAM:
        return x86_indexed(is_tile(out) ? STREAMS
                                        : entry(out, STREAMS, home.index, POINTER, &out->stream),
                           LANE, 0, across);
    case KW_AREA_FOLD:
        return is_tile(out) ? x86_at(FOLDS, in_tile) : x86_indexed(FOLDS, LANE, 0, in_tile);
    case KW_AREA_OUT:
        if (has_lanes_out(out)) return x86_indexed(OUT, LANE, 0, across);
        return x86_at(OUT,
                      is_tile(out) ? in_tile : home.row * kw_loop_totals_pitch(out->loop) + across);
    default:
        if (!is_tile(out))
            return x86_indexed(entry(out, SPLATS, home.index, CELL, &out->splat), ROW, 0,
                               home.row << x86_number_shift(out));
        const int32_t base = home.row < 3 ? CELL : LOWER_CELL;
        return home.row % 3 ? x86_indexed(base, ROW, home.row % 3 - 1, 0) : x86_at(base, 0);
    }
}

/* A lane at a time: gathers are no quicker on most processors, and their 32-bit positions would
 * not reach the end of every table. What cannot be converted becomes 2^63, which is in none. */
void kw_x86_look_up(kw_emitter *out, int32_t table, int32_t to, int32_t positions) {
    enum { AT = CELL, VALUE = LOWER_CELL };
    const int32_t shift = x86_number_shift(out);
    const int64_t own = (int64_t)offsetof(kw_environment, tables) + table * KW_SIZE_OF(kw_table);
    const x86_operand lane = x86_indexed(SCRATCH, AT, 0, LOOKUP_VECTOR);
    const x86_operand value = {.kind = shift == 3 ? X86_GENERAL : X86_HALF, .reg = VALUE};
    kw_x86_vector(out, X86_VSTORE, x86_at(SCRATCH, LOOKUP_VECTOR), x86_none(),
                  x86_vector(positions), 0);
    scalar(out, X86_XOR, AT, x86_general(AT));
    const kw_label lanes = kw_x86_mark(out);
    kw_x86_vector(out, X86_VCVTT2SI, x86_general(POINTER), x86_none(), lane, 0);
    scalar(out, X86_XOR, VALUE, x86_general(VALUE));
    scalar(out, X86_CMP, POINTER, x86_at(ENVIRONMENT, own + (int64_t)offsetof(kw_table, count)));
    const kw_label within = kw_x86_skip_if(out, X86_NOT_BELOW);
    scalar(out, X86_MOV, VALUE, x86_at(ENVIRONMENT, own + (int64_t)offsetof(kw_table, data)));
    kw_x86_scalar(out, X86_MOV, value, x86_indexed(VALUE, POINTER, shift, 0));
    kw_x86_close(out, within);
    kw_x86_scalar(out, X86_MOV, lane, value);
    kw_x86_immediate(out, X86_ADD, AT, 1 << shift);
    kw_x86_immediate(out, X86_CMP, AT, x86_vector_bytes(out));
    kw_x86_repeat_if(out, X86_LESS, lanes);
    kw_x86_vector(out, X86_VLOAD, x86_vector(to), x86_none(), x86_at(SCRATCH, LOOKUP_VECTOR), 0);
}
