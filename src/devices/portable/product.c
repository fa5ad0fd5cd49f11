#include "devices/portable/product.h"

#include <stdlib.h>

#include "devices/portable/call.h"

enum {
    DEEPEST_PART = 1 << 14, /* so that an f32 sum does not stall */
    SCRATCH_BYTES = 32 << 20,
    MOST_SUMS = 1 << 30, /* and their parts, in one call */
    THREADS_PER_UNIT = 2048
};

/* How a product is cut. None of it depends on free memory, so neither do its bits. */
typedef struct layout {
    int64_t side; /* of a thread's share of a tile; 0 without tiles */
    int64_t parts, part_depth;
    int64_t members; /* rows of a pooling window */
    bool partial;    /* the sums pass through working memory */
} layout;

/* The sums of one call. */
typedef struct panel {
    const kw_portable_product *product;
    layout cut;
    int64_t first_item, items, first_row, rows, first_column, columns;
    char *partials;
} panel;

static int64_t tiles_of(int64_t rows, int64_t columns, int64_t side) {
    return kw_ceil_div(rows, 16 * side) * kw_ceil_div(columns, 16 * side);
}

static int64_t choose_side(const kw_backend *backend, const kw_gemm_job *job) {
    const int64_t sums = job->m * job->n;
    if (kw_min(job->m, job->n) < 8 || sums < 512 || kw_size_product(sums, job->k) <= 1 << 16)
        return 0;
    const bool fills_device = job->items * tiles_of(job->m, job->n, 8) >= backend->units;
    return job->sums == KW_F32 && kw_min(job->m, job->n) > 64 && fills_device ? 8 : 4;
}

static layout plan(const kw_backend *backend, const kw_portable_product *product) {
    const kw_gemm_job *job = &product->job;
    layout cut = {.side = choose_side(backend, job), .members = 1};
    if (product->terms == KW_TERMS_PATCHES_AS_A)
        cut.members = product->patches->pool.y * product->patches->pool.x;
    /* More parts, of some least depth, until there are threads to fill the device. */
    const int64_t threads = kw_size_product(
        job->items, cut.side ? KW_GROUP * tiles_of(job->m, job->n, cut.side) : job->m * job->n);
    const int64_t wanted =
        THREADS_PER_UNIT * (int64_t)backend->units / (cut.side ? 4 : 1) / kw_max(threads, 1);
    const int64_t parts =
        kw_clamp(kw_min(wanted, 1024), 1, kw_max(1, job->k / (cut.side ? 256 : 32)));
    cut.part_depth = kw_clamp(kw_round_up(kw_ceil_div(job->k, parts), 16), 16, DEEPEST_PART);
    cut.parts = kw_max(1, kw_ceil_div(job->k, cut.part_depth));
    cut.partial = cut.parts > 1 || cut.members > 1 || product->terms == KW_TERMS_BLOCKS;
    return cut;
}

/* ---- The operands ---- */

/* a, or b turned so that its columns are lanes as a's rows are. */
static kw_operand lanes_of(const panel *some, bool of_a) {
    const kw_gemm_job *job = &some->product->job;
    kw_operand x = of_a ? job->a : kw_operand_transposed(job->b);
    x.data += some->first_item * x.item_stride * kw_float_size(x.type);
    return x;
}

static bool is_patches(const panel *some, bool of_a) {
    return some->product->terms == (of_a ? KW_TERMS_PATCHES_AS_A : KW_TERMS_PATCHES_AS_B);
}

static bool lies_along_depth(const panel *some, bool of_a) {
    const kw_operand x = lanes_of(some, of_a);
    return is_patches(some, of_a) ? of_a : llabs(x.column_stride) <= llabs(x.row_stride);
}

/* Whether its cells come in aligned fours, each wholly within the panel or wholly outside. */
static bool has_quads(const kw_backend *backend, const panel *some, bool of_a) {
    const kw_operand x = lanes_of(some, of_a);
    const bool along_depth = lies_along_depth(some, of_a);
    if (!some->cut.side || some->product->terms == KW_TERMS_BLOCKS || !backend->is_gpu)
        return false;
    const int64_t lanes = of_a ? some->first_row | some->rows : some->first_column | some->columns;
    const int64_t edges = along_depth ? some->product->job.k : lanes;
    const int64_t start = (int64_t)((uintptr_t)x.data / (uintptr_t)kw_float_size(x.type) % 4);
    if (is_patches(some, of_a)) return (start | edges | some->product->patches->channels) % 4 == 0;
    return (along_depth ? x.column_stride : x.row_stride) == 1 &&
           (start | edges | x.item_stride | (along_depth ? x.row_stride : x.column_stride)) % 4 ==
               0;
}

static void bind_operand(const kw_backend *backend, kw_call *call, const panel *some, bool of_a) {
    const kw_operand x = lanes_of(some, of_a);
    kw_call_setting(call, of_a ? "A_ALONG_DEPTH" : "B_ALONG_DEPTH",
                    some->cut.side && lies_along_depth(some, of_a));
    kw_call_setting(call, of_a ? "A_QUADS" : "B_QUADS", has_quads(backend, some, of_a));
    kw_call_array(call, of_a ? "a" : "b", x.data, x.type);
    kw_call_count(call, of_a ? "a_item" : "b_item", x.item_stride);
    kw_call_count(call, of_a ? "a_lane" : "b_lane", x.row_stride);
    kw_call_count(call, of_a ? "a_depth" : "b_depth", x.column_stride);
}

static void bind_blocks(kw_call *call, const kw_gemm_job *job) {
    enum { BOTH = 2 * KW_MOST_BLOCKS };
    int64_t starts[BOTH] = {0}, signs[BOTH] = {0}, lanes[BOTH] = {0}, depths[BOTH] = {0};
    for (int i = 0; i < BOTH; i++) {
        const bool of_a = i < KW_MOST_BLOCKS;
        const kw_operand *x = of_a ? &job->a : &job->b;
        const kw_blocks *blocks = of_a ? &job->a_blocks : &job->b_blocks;
        if (i % KW_MOST_BLOCKS >= blocks->count) continue;
        const kw_block *block = &blocks->at[i % KW_MOST_BLOCKS];
        starts[i] = block->row * x->row_stride + block->column * x->column_stride;
        signs[i] = block->sign;
        lanes[i] = of_a ? block->rows : block->columns;
        depths[i] = of_a ? block->columns : block->rows;
    }
    kw_call_list(call, "block_starts", starts, BOTH);
    kw_call_list(call, "block_signs", signs, BOTH);
    kw_call_list(call, "block_lanes", lanes, BOTH);
    kw_call_list(call, "block_depths", depths, BOTH);
}

static void bind_windows(kw_call *call, const kw_patches *p) {
    kw_call_count(call, "windows_y", p->windows.y);
    kw_call_count(call, "windows_x", p->windows.x);
}

static void bind_patches(kw_call *call, const kw_patches *p) {
    bind_windows(call, p);
    kw_call_count(call, "channels", p->channels);
    kw_call_count(call, "taps_x", p->taps.x);
    kw_call_count(call, "size_y", p->size.y);
    kw_call_count(call, "size_x", p->size.x);
    kw_call_count(call, "stride_y", p->stride.y);
    kw_call_count(call, "stride_x", p->stride.x);
    kw_call_count(call, "origin_y", p->origin.y);
    kw_call_count(call, "origin_x", p->origin.x);
    kw_call_count(call, "pool_y", p->pool.y);
    kw_call_count(call, "pool_x", p->pool.x);
}

/* ---- The calls ---- */

static void bind_finish(kw_call *call, const panel *some, const kw_block *block) {
    const kw_portable_product *product = some->product;
    const kw_finish *finish = &product->job.finish;
    const kw_operand *c = &product->job.c;
    const bool biased = block->opens && finish->bias.data;
    const kw_operand *bias = biased ? &finish->bias : c;
    const bool has_windows = product->terms == KW_TERMS_PATCHES_AS_A;
    kw_call_setting(call, "WINDOWS", has_windows);
    kw_call_number(call, "alpha", finish->alpha * block->sign);
    kw_call_number(call, "beta", block->opens ? finish->beta : 1);
    kw_call_count(call, "biased", biased);
    kw_call_count(call, "relu", block->closes && finish->relu);
    kw_call_array(call, "c", kw_operand_at(c, some->first_item, block->row, block->column),
                  c->type);
    kw_call_count(call, "c_item", has_windows ? product->out_strides.image : c->item_stride);
    kw_call_count(call, "c_strip", product->out_strides.y);
    kw_call_count(call, "c_row", has_windows ? product->out_strides.x : c->row_stride);
    kw_call_count(call, "c_column", c->column_stride);
    kw_call_array(call, "bias", kw_operand_at(bias, some->first_item, block->row, block->column),
                  bias->type);
    kw_call_count(call, "bias_item", bias->item_stride);
    kw_call_count(call, "bias_row", bias->row_stride);
    kw_call_count(call, "bias_column", bias->column_stride);
}

static kw_call *begin(kw_portable *self, const char *kernel, const panel *some) {
    const kw_type sums = some->product->job.sums;
    kw_call *call = kw_call_begin(self, kernel, sums, NULL);
    kw_call_count(call, "items", some->items);
    kw_call_count(call, "first_row", some->first_row);
    kw_call_count(call, "first_column", some->first_column);
    kw_call_count(call, "parts", some->cut.parts);
    if (some->cut.partial) kw_call_array(call, "partials", some->partials, sums);
    return call;
}

static kw_status sum_panel(kw_portable *self, const panel *some, kw_error *error) {
    const kw_portable_product *product = some->product;
    const kw_gemm_job *job = &product->job;
    const layout *cut = &some->cut;
    kw_call *call = begin(self, "product", some);
    kw_call_setting(call, "TERMS", product->terms);
    kw_call_setting(call, "SIDE", cut->side);
    kw_call_setting(call, "PARTIAL", cut->partial);
    kw_call_count(call, "rows", some->first_row + some->rows);
    kw_call_count(call, "columns", some->first_column + some->columns);
    kw_call_count(call, "depth", job->k);
    kw_call_count(call, "part_depth", cut->part_depth);
    kw_call_count(call, "along_depth", lies_along_depth(some, job->m >= job->n));
    bind_operand(self->backend, call, some, true);
    bind_operand(self->backend, call, some, false);
    if (product->terms == KW_TERMS_BLOCKS) bind_blocks(call, job);
    if (product->patches) bind_patches(call, product->patches);
    if (!cut->partial) bind_finish(call, some, &job->c_blocks.at[0]);

    const int64_t sums = some->items * some->rows * some->columns;
    const int64_t depth = kw_min(cut->part_depth, job->k) + 1;
    const int64_t step = cut->side ? cut->side * cut->side + 8 : product->patches ? 256 : 32;
    const kw_effort effort = {cut->side ? some->items * cut->parts *
                                              tiles_of(some->rows, some->columns, cut->side)
                                        : kw_groups_for(sums * cut->parts),
                              (double)(depth * step), depth + depth / 4 + 128,
                              job->counts && !job->strassen ? sums / cut->members : 0};
    return kw_call_run(call, effort, error);
}

static kw_status finish_panel(kw_portable *self, const panel *some, const kw_block *block,
                              kw_error *error) {
    if (block->rows <= 0 || block->columns <= 0) return KW_OK;
    const layout *cut = &some->cut;
    kw_call *call = begin(self, "total", some);
    kw_call_count(call, "height", some->rows);
    kw_call_count(call, "width", some->columns);
    kw_call_count(call, "members", cut->members);
    kw_call_count(call, "c_rows", block->rows);
    kw_call_count(call, "c_columns", block->columns);
    if (some->product->terms == KW_TERMS_PATCHES_AS_A) bind_windows(call, some->product->patches);
    bind_finish(call, some, block);
    const int64_t laps = cut->members * (cut->parts + 2);
    const kw_effort effort = {
        kw_groups_for(some->items * some->rows / cut->members * some->columns), 64.0 * (double)laps,
        laps, 0};
    return kw_call_run(call, effort, error);
}

static kw_status take_panel(kw_portable *self, const panel *some, kw_error *error) {
    const kw_blocks *blocks = &some->product->job.c_blocks;
    kw_status status = sum_panel(self, some, error);
    for (int32_t i = 0; some->cut.partial && i < blocks->count && !status; i++)
        status = finish_panel(self, some, &blocks->at[i], error);
    return status;
}

/* As much of `whole` as `room` allows: all, or a multiple of `grain`, or at least of `least`. */
static int64_t fitting(int64_t whole, int64_t room, int64_t grain, int64_t least) {
    if (room >= whole) return whole;
    return room >= grain ? room / grain * grain : kw_max(least, room / least * least);
}

kw_status kw_portable_multiply(kw_portable *self, const kw_portable_product *product,
                               kw_error *error) {
    const kw_gemm_job *job = &product->job;
    if (kw_portable_check_type(self, job->sums, "this product", error) ||
        kw_portable_check_size(self, kw_max(kw_max(job->m, job->n), job->k),
                               "rows, columns or terms in a product", error))
        return error->status;
    panel some = {product, plan(self->backend, product), .partials = NULL};
    const int64_t members = some.cut.members, sum_bytes = some.cut.parts * kw_type_size(job->sums);
    const int64_t room =
        some.cut.partial ? kw_portable_allowance(self, SCRATCH_BYTES) / sum_bytes : MOST_SUMS;
    const int64_t columns = fitting(job->n, room / kw_min(job->m, 128 * members), 128, 1);
    const int64_t rows = fitting(job->m, room / columns, 128 * members, members);
    const int64_t items = fitting(job->items, room / columns / rows, 1, 1);

    kw_loan partials = {0};
    kw_status status = KW_OK;
    if (some.cut.partial)
        status = kw_portable_borrow(self, items * rows * columns * sum_bytes, &partials, error);
    some.partials = partials.data;
    const int64_t across = kw_ceil_div(job->n, columns), down = kw_ceil_div(job->m, rows);
    for (int64_t i = 0; i < across * down * kw_ceil_div(job->items, items) && !status; i++) {
        some.first_column = i % across * columns;
        some.first_row = i / across % down * rows;
        some.first_item = i / across / down * items;
        some.columns = kw_min(columns, job->n - some.first_column);
        some.rows = kw_min(rows, job->m - some.first_row);
        some.items = kw_min(items, job->items - some.first_item);
        status = take_panel(self, &some, error);
    }
    kw_portable_give_back(self, &partials);
    return status;
}
