#include "devices/cuda/hopper_products.h"

#include "devices/cuda/hopper.h"

enum {
    TILE = KW_TENSOR_TILE,
    SIDE = KW_HOPPER_DEPTH,
    HALF_BYTES = 2,
    LARGEST = 1 << 29 /* of any size or count, so that the kernels' sums stay within 32 bits */
};

static bool starts_on_chunk(const void *data) {
    return (uintptr_t)data % KW_CHUNK_BYTES == 0;
}

static bool is_map_stride(int64_t stride, kw_type type) {
    return stride > 0 && stride < (int64_t)1 << 37 &&
           stride * kw_float_size(type) % KW_CHUNK_BYTES == 0;
}

/* Compares a count of large tiles with one of plain tiles. On an H200, a multiprocessor takes about
 * 700 ns for each slab of a large one and 2100 for the rest of it. Plain ones run two at a time,
 * in 840 and 5000. */
static bool is_quicker(const kw_gpu *gpu, int64_t large, int64_t plain, int64_t depth) {
    const int64_t at_once = gpu->multiprocessors, slabs = kw_ceil_div(depth, SIDE);
    return plain > at_once && kw_max(large, plain) <= LARGEST &&
           kw_ceil_div(large, at_once) * (700 * slabs + 2100) <
               kw_ceil_div(plain, KW_NEST_BLOCKS * at_once) * (840 * slabs + 5000);
}

/* A matrix as a map has it: its lines are rows, or columns if it is turned. */
typedef struct lines {
    kw_operand x; /* with its lines as rows */
    int64_t count, length;
} lines;

static lines lines_of(const kw_panel *panel) {
    const kw_block *block = &panel->blocks.at[0];
    if (!kw_panel_is_turned(panel)) return (lines){panel->operand, block->rows, block->columns};
    return (lines){kw_operand_transposed(panel->operand), block->columns, block->rows};
}

static bool is_shared(const kw_panel *panel, int64_t items) {
    return items == 1 || panel->operand.item_stride == 0;
}

/* f16 is never cut into Strassen's blocks, so a panel starts where its operand does. */
static bool can_map(const kw_panel *panel, int64_t items) {
    const lines all = lines_of(panel);
    const kw_operand *x = &all.x;
    return !x->addresses && starts_on_chunk(x->data) && x->column_stride == 1 &&
           is_map_stride(x->row_stride, x->type) && kw_max(all.count, all.length) <= LARGEST &&
           (is_shared(panel, items) || is_map_stride(x->item_stride, x->type));
}

static kw_status map_panel(const kw_gpu *gpu, const kw_panel *panel, int64_t items,
                           int32_t box_lines, kw_tensor_map *map, kw_error *error) {
    const lines all = lines_of(panel);
    const int64_t size = kw_float_size(all.x.type);
    const bool shared = is_shared(panel, items);
    const kw_map_axis axes[] = {{all.length * size / HALF_BYTES, 0, SIDE, 1},
                                {all.count, all.x.row_stride * size, box_lines, 1},
                                {shared ? 1 : items, shared ? 0 : all.x.item_stride * size, 1, 1}};
    return kw_hopper_map(gpu, all.x.data, KW_COUNT_OF(axes), axes, map, error);
}

static int64_t product_tiles(const kw_gpu_product *p, int64_t tile_rows) {
    return p->items * kw_ceil_div(p->m, tile_rows) * kw_ceil_div(p->n, TILE);
}

static bool can_finish(const kw_gpu_product *p) {
    const kw_operand *bias = &p->finish.bias;
    return !kw_panel_is_turned(&p->c) && p->n % KW_TENSOR_CHUNK == 0 &&
           (!bias->data || bias->row_stride == 0 || bias->column_stride == 0);
}

bool kw_hopper_suits_product(const kw_gpu *gpu, const kw_gpu_product *p) {
    if (!gpu->is_hopper || p->terms != KW_TERMS_PRODUCTS || p->a.operand.type != KW_F16 ||
        p->sums != KW_F32 || p->runs > 1 || !can_finish(p))
        return false;
    return can_map(&p->a, p->items) && can_map(&p->b, p->items) && can_map(&p->c, p->items) &&
           is_quicker(gpu, product_tiles(p, KW_HOPPER_ROWS), product_tiles(p, TILE), p->k);
}

kw_status kw_multiply_on_hopper(kw_gpu *gpu, const kw_gpu_product *p, kw_error *error) {
    static const kw_gpu_kernel KERNELS[2][2] = {
        {KW_KERNEL_hopper_gemm, KW_KERNEL_hopper_gemm_b_turned},
        {KW_KERNEL_hopper_gemm_a_turned, KW_KERNEL_hopper_gemm_both_turned}};
    kw_hopper_gemm_arguments job = {.m = (int32_t)p->m,
                                    .n = (int32_t)p->n,
                                    .k = (int32_t)p->k,
                                    .tiles = (int32_t)product_tiles(p, KW_HOPPER_ROWS),
                                    .a_is_shared = is_shared(&p->a, p->items),
                                    .b_is_shared = is_shared(&p->b, p->items),
                                    .addend = p->c.operand,
                                    .finish = p->finish};
    kw_status status = map_panel(gpu, &p->a, p->items, SIDE, &job.a, error);
    if (!status) status = map_panel(gpu, &p->b, p->items, SIDE, &job.b, error);
    if (!status) status = map_panel(gpu, &p->c, p->items, TILE, &job.c, error);
    if (status) return status;
    return kw_gpu_launch(gpu, KERNELS[kw_panel_is_turned(&p->a)][kw_panel_is_turned(&p->b)],
                         kw_grid_hopper(gpu, job.tiles), &job, error);
}

static kw_extent count_boxes(const kw_patches *p, kw_extent box) {
    return (kw_extent){(int32_t)kw_ceil_div(p->windows.x, box.x),
                       (int32_t)kw_ceil_div(p->windows.y, box.y),
                       (int32_t)kw_ceil_div(p->count, box.images)};
}

static int64_t volume_of(kw_extent extent) {
    return (int64_t)extent.x * extent.y * extent.images;
}

static int64_t conv_tiles(const kw_conv_job *job, kw_extent box) {
    return kw_ceil_div(volume_of(count_boxes(&job->patches, box)), 2) *
           kw_ceil_div(job->filter_count, TILE);
}

/* The box of which the fewest cover the output. Each side tries the most, and its halvings. */
static kw_extent choose_box(const kw_patches *p) {
    const int64_t room = kw_block_windows(p);
    const kw_pair step = {p->pool.y * p->stride.y, p->pool.x * p->stride.x};
    kw_extent best = {1, 1, 1};
    int64_t fewest = INT64_MAX;
    for (int64_t x = kw_min(room, KW_LONGEST_BOX / step.x); x > 0; x /= 2) {
        const int64_t width = kw_min(x, p->windows.x);
        for (int64_t y = kw_min(room / width, KW_LONGEST_BOX / step.y); y > 0; y /= 2) {
            const int64_t height = kw_min(y, p->windows.y);
            const kw_extent box = {(int32_t)width, (int32_t)height,
                                   (int32_t)kw_min(room / width / height, p->count)};
            const int64_t boxes = volume_of(count_boxes(p, box));
            if (boxes < fewest) fewest = boxes, best = box;
        }
    }
    return best;
}

/* Whether each lies from `least` to `most`. */
static bool are_within(kw_pair both, int64_t least, int64_t most) {
    return kw_min(both.y, both.x) >= least && kw_max(both.y, both.x) <= most;
}

static bool can_map_patches(const kw_patches *p) {
    enum { WIDEST_POOL = 8 }; /* so that a window fits a tile, and a box at any step */
    const int64_t depth = kw_patch_columns(p);
    return p->channels % SIDE == 0 && depth > 0 && depth <= KW_LONGEST_RUN &&
           are_within(p->stride, 1, KW_LONGEST_MAP_STEP) && are_within(p->pool, 1, WIDEST_POOL) &&
           are_within(p->size, 1, LARGEST) && are_within(p->origin, -LARGEST, LARGEST) &&
           are_within(p->windows, 1, LARGEST / WIDEST_POOL / KW_LONGEST_MAP_STEP) &&
           p->count <= LARGEST && starts_on_chunk(p->images) &&
           is_map_stride(kw_size_product(p->size.y * p->size.x, p->channels), KW_F16);
}

/* A pixel's results must be whole chunks, since others may lie between them. */
static bool can_map_conv(const kw_conv_job *job) {
    const kw_pixel out = job->out_strides;
    return can_map_patches(&job->patches) && job->filter_count <= LARGEST &&
           starts_on_chunk(job->filters) && starts_on_chunk(job->out) &&
           is_map_stride(job->filter_count, job->out_type) && is_map_stride(out.x, job->out_type) &&
           is_map_stride(out.y, job->out_type) && is_map_stride(out.image, job->out_type);
}

bool kw_hopper_suits_conv(const kw_gpu *gpu, const kw_conv_job *job, int64_t tiles,
                          kw_extent *box) {
    const kw_patches *p = &job->patches;
    if (!gpu->is_hopper || p->type != KW_F16 || job->sums != KW_F32 || !can_map_conv(job))
        return false;
    *box = choose_box(p);
    return is_quicker(gpu, conv_tiles(job, *box), tiles, kw_patch_columns(p));
}

kw_status kw_convolve_on_hopper(kw_gpu *gpu, const kw_conv_job *job, kw_extent box,
                                kw_error *error) {
    const kw_patches *p = &job->patches;
    kw_hopper_conv_arguments conv = {
        .job = *job,
        .box = box,
        .boxes = count_boxes(p, box),
        .box_rows = (int32_t)(volume_of(box) * p->pool.y * p->pool.x),
        .tap_slabs = (int32_t)(p->channels / SIDE),
        .tiles = (int32_t)conv_tiles(job, box),
        .finish = {.alpha = 1,
                   .bias = {(char *)job->bias, .column_stride = 1, .type = job->bias_type},
                   .relu = job->relu}};

    const int64_t pixel = p->channels * HALF_BYTES;
    const kw_map_axis images[] = {
        {p->channels, 0, SIDE, 1},
        {p->size.x, pixel, box.x * (int32_t)p->pool.x, (int32_t)p->stride.x},
        {p->size.y, p->size.x * pixel, box.y * (int32_t)p->pool.y, (int32_t)p->stride.y},
        {p->count, p->size.y * p->size.x * pixel, box.images, 1}};
    const int64_t size = kw_float_size(job->out_type);
    const kw_map_axis out[] = {{job->filter_count * size / HALF_BYTES, 0, SIDE, 1},
                               {p->windows.x, job->out_strides.x * size, box.x, 1},
                               {p->windows.y, job->out_strides.y * size, box.y, 1},
                               {p->count, job->out_strides.image * size, box.images, 1}};
    kw_status status =
        kw_hopper_map(gpu, p->images, KW_COUNT_OF(images), images, &conv.images, error);
    if (!status)
        status =
            kw_hopper_map_rows(gpu, job->filters, job->filter_count,
                               kw_patch_columns(p) / KW_TENSOR_CHUNK, TILE, &conv.filters, error);
    if (!status) status = kw_hopper_map(gpu, job->out, KW_COUNT_OF(out), out, &conv.out, error);
    if (status) return status;
    return kw_gpu_launch(gpu, KW_KERNEL_hopper_conv, kw_grid_hopper(gpu, conv.tiles), &conv, error);
}
