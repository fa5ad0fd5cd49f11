/* Halves, and the layouts of matrices. Ours trains best on packed rows. */
#include <inttypes.h>

#include "base/float_modes.h"
#include "base/half.h"
#include "nn/coop/call.h"

enum { HALF = 2, BLOCK = 64 };

void kw_floats_to_halves(const float *floats, uint16_t *halves, int64_t count) {
    kw_float_modes modes;
    kw_float_modes_enter(&modes);
    for (int64_t i = 0; floats && halves && i < count; i++)
        halves[i] = kw_half_from_double(floats[i]);
    kw_float_modes_leave(&modes);
}

void kw_halves_to_floats(const uint16_t *halves, float *floats, int64_t count) {
    kw_float_modes modes;
    kw_float_modes_enter(&modes);
    for (int64_t i = 0; floats && halves && i < count; i++)
        floats[i] = kw_half_to_float(halves[i]);
    kw_float_modes_leave(&modes);
}

/* A line is a row, or in a column-major matrix a column. */
typedef struct lines {
    int64_t count, length, stride; /* the last two in bytes */
} lines;

static kw_status find_lines(int64_t rows, int64_t columns, kw_coop_layout layout, int64_t stride,
                            lines *found, kw_error *error) {
    if (layout < KW_COOP_ROW_MAJOR || layout > KW_COOP_TRAINING_OPTIMAL)
        return kw_fail(error, KW_INVALID, "layout is %d, but must be a KW_COOP_ layout", layout);
    if (rows < 1 || columns < 1)
        return kw_fail(error, KW_INVALID,
                       "the matrix is %" PRId64 " x %" PRId64 ", but cannot be empty", rows,
                       columns);
    const bool by_columns = layout == KW_COOP_COLUMN_MAJOR;
    *found = (lines){by_columns ? columns : rows,
                     kw_size_product(by_columns ? rows : columns, HALF), stride};
    if (stride == 0 || layout == KW_COOP_TRAINING_OPTIMAL) found->stride = found->length;
    if (found->stride < found->length ||
        kw_size_product(found->count, found->stride) > (int64_t)1 << 60 || found->stride % HALF)
        return kw_fail(error, KW_INVALID,
                       "the stride is %" PRId64 " bytes, but must be even, at least %" PRId64
                       ", and keep the matrix within 2^60",
                       found->stride, found->length);
    return KW_OK;
}

int64_t kw_coop_size(int64_t rows, int64_t columns, kw_coop_layout layout, int64_t stride) {
    lines found = {0};
    kw_error error;
    if (find_lines(rows, columns, layout, stride, &found, &error)) return -1;
    return (found.count - 1) * found.stride + found.length;
}

kw_status kw_coop_wrap(kw_context *context, int64_t rows, int64_t columns, kw_coop_layout layout,
                       int64_t stride, void *data, int32_t flags, kw_array **matrix) {
    lines found = {0};
    kw_error error;
    if (matrix) *matrix = NULL;
    if (find_lines(rows, columns, layout, stride, &found, &error))
        return kw_coop_submit(context, NULL, &error);
    int64_t strides[] = {1, 1};
    strides[layout == KW_COOP_COLUMN_MAJOR] = found.stride / HALF;
    return kw_array_wrap(context, KW_F16, 2, (int64_t[]){rows, columns}, strides, data, flags,
                         matrix);
}

static void convert(kw_coop_work *work) {
    kw_move(&work->algebra, &work->views[1], &work->views[0]);
}

kw_status kw_coop_convert(kw_context *context, const kw_array *from, kw_array *to) {
    const kw_coop_call call = {convert, .arguments = {{"from", from, "*", .access = KW_READS},
                                                      {"to", to, "*", .access = KW_OVERWRITES}}};
    return kw_coop_submit(context, &call, NULL);
}

/* Takes a block at `*end`, which becomes -1 once anything is wrong. */
static int64_t take_block(int64_t *end, int64_t bytes) {
    const int64_t start = *end;
    *end =
        start < 0 || bytes < 0 || start > (int64_t)1 << 60 ? -1 : start + kw_round_up(bytes, BLOCK);
    return start;
}

int64_t kw_coop_plan(int32_t layers, const int64_t *widths, kw_coop_places *places) {
    if (layers < 1 || !widths || !places) return -1;
    int64_t end = 0;
    for (int32_t l = 0; l < layers; l++) {
        places[l].weights =
            take_block(&end, kw_coop_size(widths[l + 1], widths[l], KW_COOP_ROW_MAJOR, 0));
        places[l].biases = take_block(&end, kw_coop_size(1, widths[l + 1], KW_COOP_ROW_MAJOR, 0));
    }
    const int64_t gradients = take_block(&end, end);
    for (int32_t l = 0; l < layers; l++) {
        places[l].weight_gradient = gradients + places[l].weights;
        places[l].bias_gradient = gradients + places[l].biases;
        places[l].optimal_weight_gradient =
            take_block(&end, kw_coop_size(widths[l + 1], widths[l], KW_COOP_TRAINING_OPTIMAL, 0));
    }
    return end;
}
