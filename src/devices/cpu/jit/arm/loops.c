/* As on x86, the code never touches the stack. It needs no general register that a callee keeps. */
#include "devices/cpu/jit/arm/loops.h"

#include <stddef.h>

/* Offsets and pitches are in bytes. */
enum {
    PASS,
    SCRATCH,
    POOL,
    ENVIRONMENT,
    LANE,    /* the offset into streams, or into a tile's panel */
    END,     /* where LANE stops */
    STREAMS, /* the list, or a tile's panel */
    SPLATS,  /* the list, or the cells of a tile's first row */
    ROW,     /* the offset into splats, or the pitch of a tile's cells */
    ROWS_LEFT,
    OUT,
    FOLDS,
    CELL,    /* a tile's present cell in its first row */
    POINTER, /* a stream, or any passing value */
    /* For look-ups: */
    AT,
    POSITION,
    VALUE
};

enum { FIRST_KEPT = 8, KEPT_VECTORS = 8, LOOKUP_VECTOR = KEPT_VECTORS * ARM_VECTOR_BYTES };

#define FIELD(name) ((arm_address){PASS, offsetof(kw_pass, name)})

static void load(kw_emitter *out, int32_t to, arm_address from) {
    kw_arm_memory(out, ARM_LOAD, to, from);
}

static void add(kw_emitter *out, int32_t to, int32_t a, int32_t b) {
    kw_arm_scalar(out, ARM_ADD, to, a, b, 0);
}

static void advance(kw_emitter *out, int32_t reg, int64_t bytes) {
    kw_arm_immediate(out, ARM_ADD, reg, reg, bytes);
}

static void load_shifted(kw_emitter *out, int32_t to, arm_address from, int32_t shift) {
    load(out, to, from);
    kw_arm_scalar(out, ARM_ADD, to, ARM_ZERO, to, shift);
}

static bool is_tile(const kw_emitter *out) {
    return out->loop->shape == KW_SHAPE_TILE;
}

static bool has_lanes_out(const kw_emitter *out) {
    return !is_tile(out) && out->loop->collect == KW_COLLECT_EACH;
}

static void keep_vectors(kw_emitter *out, arm_memory_op op) {
    for (int32_t i = 0; i < KEPT_VECTORS; i++)
        kw_arm_memory(out, op, FIRST_KEPT + i,
                      (arm_address){SCRATCH, (int64_t)i * ARM_VECTOR_BYTES});
}

static void enter_tile(kw_emitter *out) {
    enum { WIDTH_SHIFT = 6 }; /* four vectors */
    load(out, STREAMS, FIELD(panel));
    load(out, SPLATS, FIELD(cells.data));
    load(out, ROW, FIELD(cells.pitch));
    load_shifted(out, END, FIELD(count), WIDTH_SHIFT);
}

/* LANE starts at the first column, so whatever else it indexes is moved back by as much. */
static void enter_rectangle(kw_emitter *out) {
    const int32_t shift = arm_number_shift(out);
    load(out, STREAMS, FIELD(streams));
    load(out, SPLATS, FIELD(splats));
    load_shifted(out, ROW, FIELD(first_row), shift);
    load_shifted(out, LANE, FIELD(first_column), shift);
    load(out, END, FIELD(count));
    kw_arm_scalar(out, ARM_ADD, END, LANE, END, shift);
    kw_arm_scalar(out, ARM_SUB, FOLDS, FOLDS, LANE, 0);
    if (has_lanes_out(out)) kw_arm_scalar(out, ARM_SUB, OUT, OUT, LANE, 0);
}

void kw_arm_enter(kw_emitter *out) {
    kw_arm_begin(out, POOL);
    load(out, SCRATCH, FIELD(scratch));
    keep_vectors(out, ARM_STORE_VECTOR);
    load(out, ENVIRONMENT, FIELD(environment));
    load(out, ROWS_LEFT, FIELD(rows));
    load(out, FOLDS, FIELD(folds));
    load(out, OUT, FIELD(out));
    (is_tile(out) ? enter_tile : enter_rectangle)(out);
}

void kw_arm_leave(kw_emitter *out) {
    keep_vectors(out, ARM_LOAD_VECTOR);
    kw_arm_return(out);
}

kw_label kw_arm_open_rows(kw_emitter *out, int32_t rows) {
    kw_arm_immediate(out, ARM_COMPARE, ARM_ZERO, ROWS_LEFT, rows);
    const kw_label label = kw_arm_skip_if(out, ARM_LESS);
    if (is_tile(out)) {
        add(out, LANE, ARM_ZERO, ARM_ZERO);
        add(out, CELL, SPLATS, ARM_ZERO);
    } else {
        load_shifted(out, LANE, FIELD(first_column), arm_number_shift(out));
    }
    return label;
}

void kw_arm_close_rows(kw_emitter *out, int32_t rows, kw_label label) {
    if (!is_tile(out)) advance(out, ROW, rows << arm_number_shift(out));
    load(out, POINTER, FIELD(out_pitch));
    for (int32_t row = 0; row < rows; row++) {
        if (is_tile(out)) add(out, SPLATS, SPLATS, ROW);
        add(out, OUT, OUT, POINTER);
    }
    advance(out, FOLDS, rows * kw_loop_width(out->loop));
    kw_arm_immediate(out, ARM_SUB, ROWS_LEFT, ROWS_LEFT, rows);
    kw_arm_immediate(out, ARM_COMPARE, ARM_ZERO, ROWS_LEFT, rows);
    kw_arm_repeat_if(out, ARM_NOT_LESS, label);
    kw_arm_close(out, label);
}

/* Returns the condition on which there is another round. */
static arm_condition test_lanes(kw_emitter *out, int32_t vectors, bool whole) {
    if (whole) kw_arm_immediate(out, ARM_ADD, POINTER, LANE, (int64_t)vectors * ARM_VECTOR_BYTES);
    kw_arm_scalar(out, ARM_COMPARE, ARM_ZERO, whole ? POINTER : LANE, END, 0);
    return whole ? ARM_NOT_GREATER : ARM_LESS;
}

kw_label kw_arm_open_lanes(kw_emitter *out, int32_t vectors, bool whole) {
    return kw_arm_skip_if(out, (arm_condition)(test_lanes(out, vectors, whole) ^ 1));
}

void kw_arm_close_lanes(kw_emitter *out, int32_t rows, int32_t vectors, bool whole,
                        kw_label label) {
    (void)rows;
    if (is_tile(out)) advance(out, CELL, 1 << arm_number_shift(out));
    advance(out, LANE, (int64_t)vectors * ARM_VECTOR_BYTES);
    kw_arm_repeat_if(out, test_lanes(out, vectors, whole), label);
    kw_arm_close(out, label);
}

static arm_address indexed(kw_emitter *out, int32_t base, int32_t index, int64_t offset) {
    add(out, POINTER, base, index);
    return (arm_address){POINTER, offset};
}

static int32_t entry(kw_emitter *out, int32_t list, int32_t index) {
    load(out, POINTER, (arm_address){list, 8 * (int64_t)index});
    return POINTER;
}

static arm_address cell_of(kw_emitter *out, int32_t row) {
    int32_t base = CELL;
    for (int32_t bit = 0; row >> bit; bit++) {
        if (!(row >> bit & 1)) continue;
        kw_arm_scalar(out, ARM_ADD, POINTER, base, ROW, bit);
        base = POINTER;
    }
    return (arm_address){base, 0};
}

arm_address kw_arm_address(kw_emitter *out, kw_home home) {
    const int64_t bytes = ARM_VECTOR_BYTES, width = kw_loop_width(out->loop);
    const int64_t across = home.vector * bytes;
    const int64_t in_tile = home.row * width + across;
    switch (home.area) {
    case KW_AREA_SPILL: return (arm_address){SCRATCH, KW_ARM_SCRATCH_BYTES + home.index * bytes};
    case KW_AREA_POOL: return (arm_address){POOL, home.index * bytes};
    case KW_AREA_TAIL: /* the pool's ones end as far from here as the pass's lanes do from LANE */
        kw_arm_scalar(out, ARM_SUB, POINTER, POOL, END, 0);
        return indexed(out, POINTER, LANE, width);
    case KW_AREA_SCALAR:
        return (arm_address){ENVIRONMENT,
                             (int64_t)offsetof(kw_environment, scalars) + 8 * (int64_t)home.index};
    case KW_AREA_STREAM:
        return indexed(out, is_tile(out) ? STREAMS : entry(out, STREAMS, home.index), LANE, across);
    case KW_AREA_FOLD:
        return is_tile(out) ? (arm_address){FOLDS, in_tile} : indexed(out, FOLDS, LANE, in_tile);
    case KW_AREA_OUT:
        if (has_lanes_out(out)) return indexed(out, OUT, LANE, across);
        return (arm_address){
            OUT, is_tile(out) ? in_tile : home.row * kw_loop_totals_pitch(out->loop) + across};
    default:
        if (is_tile(out)) return cell_of(out, home.row);
        return indexed(out, entry(out, SPLATS, home.index), ROW, home.row << arm_number_shift(out));
    }
}

/* A lane at a time. As an unsigned number, a negative position is past the end of every table. */
void kw_arm_look_up(kw_emitter *out, int32_t table, int32_t to, int32_t positions) {
    const int32_t shift = arm_number_shift(out);
    const int64_t own = (int64_t)offsetof(kw_environment, tables) + table * KW_SIZE_OF(kw_table);
    kw_arm_memory(out, ARM_STORE_VECTOR, positions, (arm_address){SCRATCH, LOOKUP_VECTOR});
    add(out, AT, ARM_ZERO, ARM_ZERO);
    const kw_label lanes = kw_arm_mark(out);
    const arm_address lane = indexed(out, SCRATCH, AT, LOOKUP_VECTOR);
    kw_arm_memory(out, ARM_LOAD_NUMBER, ARM_SPARE_VECTOR, lane);
    add(out, VALUE, ARM_ZERO, ARM_ZERO);
    kw_arm_truncate(out, POSITION, ARM_SPARE_VECTOR);
    const kw_label is_number = kw_arm_skip_if(out, ARM_UNORDERED);
    load(out, ARM_SPARE, (arm_address){ENVIRONMENT, own + (int64_t)offsetof(kw_table, count)});
    kw_arm_scalar(out, ARM_COMPARE, ARM_ZERO, POSITION, ARM_SPARE, 0);
    const kw_label is_within = kw_arm_skip_if(out, ARM_NOT_BELOW);
    load(out, VALUE, (arm_address){ENVIRONMENT, own + (int64_t)offsetof(kw_table, data)});
    kw_arm_scalar(out, ARM_ADD, VALUE, VALUE, POSITION, shift);
    kw_arm_memory(out, ARM_LOAD_BITS, VALUE, (arm_address){VALUE, 0});
    kw_arm_close(out, is_within);
    kw_arm_close(out, is_number);
    kw_arm_memory(out, ARM_STORE_BITS, VALUE, lane);
    advance(out, AT, 1 << shift);
    kw_arm_immediate(out, ARM_COMPARE, ARM_ZERO, AT, ARM_VECTOR_BYTES);
    kw_arm_repeat_if(out, ARM_LESS, lanes);
    kw_arm_memory(out, ARM_LOAD_VECTOR, to, (arm_address){SCRATCH, LOOKUP_VECTOR});
}
