#include "devices/cuda/search/boxes.h"

enum { SLABS = KW_BOX_TILE / KW_BOX_CHUNK }; /* that a stage cuts each segment into */

/* Carves the levels from `lowest` up out of `memory`, which may be NULL; returns their size. */
static int64_t lay_out(kw_box_tree *tree, int lowest, void *memory) {
    kw_arena arena = {memory, 0};
    for (int height = lowest; height <= tree->top; height++) {
        kw_box_level *level = &tree->levels[height];
        const int64_t entries = (int64_t)level->groups * KW_WARP, sides = height > 0 ? 2 : 1;
        level->values =
            kw_arena_take(&arena, entries * tree->columns * sides, kw_type_size(tree->type));
        level->rows = kw_arena_take(&arena, entries, sizeof(int32_t));
    }
    return arena.bytes;
}

static kw_box_tree outline(const kw_matrix *points, kw_metric metric) {
    kw_box_tree tree = {.type = points->type == KW_F64 && metric != KW_COSINE ? KW_F64 : KW_F32,
                        .columns = (int32_t)points->columns};
    for (int64_t entries = points->rows;; tree.top++) {
        entries = tree.levels[tree.top].groups = (int32_t)kw_ceil_div(entries, KW_WARP);
        if (entries == 1) return tree;
    }
}

int64_t kw_gpu_boxes_bytes(const kw_matrix *points, kw_metric metric) {
    kw_box_tree tree = outline(points, metric);
    return lay_out(&tree, 0, NULL);
}

static int64_t first_segment(int64_t rows) {
    int64_t segment = KW_BOX_CHUNK;
    while (segment < rows)
        segment *= SLABS;
    return segment;
}

/* The counts of all stages, which one call clears. */
static int64_t bins_of(int64_t rows) {
    int64_t segments = 1;
    for (int64_t segment = first_segment(rows); segment > KW_BOX_CHUNK; segment /= SLABS)
        segments += kw_ceil_div(rows, segment);
    return segments * KW_BOX_THREADS;
}

int64_t kw_gpu_order_bytes(const kw_matrix *points) {
    return (bins_of(points->rows) + 3 * points->rows) * KW_SIZE_OF(int32_t);
}

static kw_status put_in_order(kw_gpu *gpu, kw_order_arguments order, kw_error *error) {
    const int64_t rows = order.points.rows, bytes = kw_gpu_order_bytes(&order.points);
    void *memory = NULL;
    kw_status status = kw_gpu_allocate(gpu, bytes, &memory, error);
    if (status) return status;
    int32_t *lists[] = {memory, (int32_t *)memory + rows};
    order.tickets = (uint32_t *)memory + 2 * rows;
    order.counts = (int32_t *)memory + 3 * rows;
    status = kw_gpu_zero(gpu, order.counts, bins_of(rows) * KW_SIZE_OF(int32_t), error);

    const kw_grid tiles = {{kw_ceil_div(rows, KW_BOX_TILE), 1}, KW_BOX_THREADS, 0};
    const kw_grid chunks = {{kw_ceil_div(rows, KW_BOX_CHUNK), 1}, KW_BOX_THREADS, 0};
    order.segment = (int32_t)first_segment(rows);
    for (; !status && order.segment > KW_BOX_CHUNK; order.segment /= SLABS) {
        order.to = lists[order.from == lists[0]];
        status = kw_gpu_launch(gpu, KW_KERNEL_boxes_bin, tiles, &order, error);
        if (!status) status = kw_gpu_launch(gpu, KW_KERNEL_boxes_move, tiles, &order, error);
        order.from = order.to;
        order.counts += kw_ceil_div(rows, order.segment) * KW_BOX_THREADS;
    }
    if (!status) status = kw_gpu_launch(gpu, KW_KERNEL_boxes_halve, chunks, &order, error);
    kw_gpu_release(gpu, memory, bytes);
    return status;
}

static kw_status allocate(kw_gpu *gpu, kw_gpu_boxes *boxes, int lowest, kw_error *error) {
    kw_scratch *memory = &boxes->memory;
    *memory = (kw_scratch){NULL, lay_out(&boxes->tree, lowest, NULL)};
    if (memory->bytes > 0 && kw_gpu_allocate(gpu, memory->bytes, &memory->data, error))
        return error->status;
    lay_out(&boxes->tree, lowest, memory->data);
    return KW_OK;
}

static kw_status fit(kw_gpu *gpu, const kw_box_tree *tree, const uint8_t *mask, kw_error *error) {
    for (int32_t level = 1; level <= tree->top; level++) {
        kw_box_fit_arguments arguments = {*tree, level, level == 1 ? mask : NULL};
        const kw_grid grid = kw_grid_flat((int64_t)tree->levels[level].groups * KW_WARP * KW_WARP);
        if (kw_gpu_launch(gpu, KW_KERNEL_boxes_fit, grid, &arguments, error)) return error->status;
    }
    return KW_OK;
}

kw_status kw_gpu_boxes_build(kw_gpu *gpu, const kw_matrix *points, kw_metric metric,
                             const uint8_t *mask, kw_gpu_boxes *boxes, kw_error *error) {
    boxes->tree = outline(points, metric);
    if (allocate(gpu, boxes, 0, error)) return error->status;
    const kw_order_arguments order = {
        .points = *points, .by_direction = metric == KW_COSINE, .tree = boxes->tree};
    return put_in_order(gpu, order, error) ? error->status : fit(gpu, &boxes->tree, mask, error);
}

kw_status kw_gpu_boxes_refit(kw_gpu *gpu, const kw_box_tree *tree, const uint8_t *mask,
                             kw_gpu_boxes *boxes, kw_error *error) {
    boxes->tree = *tree;
    return allocate(gpu, boxes, 1, error) ? error->status : fit(gpu, &boxes->tree, mask, error);
}
