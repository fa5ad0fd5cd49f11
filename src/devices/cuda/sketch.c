#include "devices/cuda/sketch.h"

bool kw_gpu_can_sketch(const kw_matrix *base, kw_metric metric) {
    return metric != KW_MANHATTAN && metric != KW_CHEBYSHEV && base->rows > 0 &&
           base->columns <= KW_SCREEN_MAX_COLUMNS;
}

kw_gpu_frame kw_gpu_frame_lay_out(kw_arena *arena, int64_t columns) {
    kw_gpu_frame frame;
    frame.centre = kw_arena_take(arena, kw_round_up(columns, KW_TENSOR_CHUNK), sizeof(double));
    frame.narrow_centre =
        kw_arena_take(arena, kw_round_up(columns, KW_TENSOR_CHUNK), sizeof(float));
    frame.scales = kw_arena_take(arena, 1, sizeof *frame.scales);
    return frame;
}

/* Returns the bytes that the arrays take from `memory`, which may be NULL. */
static int64_t lay_out(kw_gpu_sketch *sketch, const kw_matrix *base, bool is_raw, void *memory) {
    kw_arena arena = {memory, 0};
    if (!is_raw) { /* first, so that the codes start on a line of the cache */
        sketch->codes = kw_arena_take(&arena, base->rows, kw_code_bytes(base->columns));
        sketch->biases =
            kw_arena_take(&arena, kw_round_up(base->rows, KW_TENSOR_TILE), sizeof(float));
    }
    sketch->frame = kw_gpu_frame_lay_out(&arena, base->columns);
    return arena.bytes;
}

int64_t kw_gpu_sketch_bytes(const kw_matrix *base) {
    kw_gpu_sketch sketch;
    return lay_out(&sketch, base, false, NULL);
}

static kw_status fit(kw_gpu *gpu, const kw_matrix *base, const kw_gpu_sketch *sketch, bool is_raw,
                     kw_error *error) {
    kw_fit_arguments job = {*base, kw_shuffle_of(base->rows), sketch->metric, is_raw,
                            sketch->frame};
    return kw_gpu_launch(gpu, KW_KERNEL_fit_frame, (kw_grid){{1, 1}, KW_FIT_THREADS, 0}, &job,
                         error);
}

kw_status kw_gpu_fit_frame(kw_gpu *gpu, const kw_matrix *base, const kw_gpu_sketch *sketch,
                           double *scale, kw_error *error) {
    if (fit(gpu, base, sketch, false, error)) return error->status;
    return kw_gpu_download(gpu, scale, &sketch->frame.scales->scale, sizeof *scale, error);
}

/* Completes `arguments`, which name the points, their order and the outputs. */
static kw_status encode(kw_gpu *gpu, const kw_gpu_sketch *sketch, kw_encode_arguments arguments,
                        kw_error *error) {
    /* A lane takes several chunks, to outweigh the work that each row costs all of its lanes. */
    const int32_t per_lane = arguments.points.rows > gpu->multiprocessors * KW_WARP ? 4 : 1;
    const int32_t chunks = kw_code_chunks(arguments.points.columns);
    arguments.lanes = 1;
    while (arguments.lanes < KW_WARP && arguments.lanes * per_lane < chunks)
        arguments.lanes *= 2;
    arguments.metric = sketch->metric;
    arguments.frame = sketch->frame;
    const kw_grid grid = kw_grid_flat(arguments.points.rows * arguments.lanes);
    return kw_gpu_launch(gpu, KW_KERNEL_encode, grid, &arguments, error);
}

kw_status kw_gpu_sketch_make(kw_gpu *gpu, const kw_matrix *base, kw_metric metric, bool is_raw,
                             kw_gpu_sketch *sketch, kw_error *error) {
    *sketch = (kw_gpu_sketch){.metric = metric};
    kw_scratch *memory = &sketch->memory;
    memory->bytes = lay_out(sketch, base, is_raw, NULL);
    kw_status status = kw_gpu_allocate(gpu, memory->bytes, &memory->data, error);
    if (status) return status;
    lay_out(sketch, base, is_raw, memory->data);

    const kw_encode_arguments arguments = {.points = *base,
                                           .order = kw_shuffle_of(base->rows),
                                           .codes = sketch->codes,
                                           .biases = sketch->biases};
    status = fit(gpu, base, sketch, is_raw, error);
    if (!status && !is_raw) status = encode(gpu, sketch, arguments, error);
    if (status) {
        kw_gpu_release(gpu, memory->data, memory->bytes);
        memory->data = NULL;
    }
    return status;
}

kw_status kw_gpu_encode_queries(kw_gpu *gpu, const kw_gpu_sketch *sketch,
                                const kw_round_arguments *round, kw_error *error) {
    kw_encode_arguments arguments = {.points = round->queries,
                                     .order = {round->chosen_count, 1},
                                     .chosen = round->chosen,
                                     .codes = round->query_codes,
                                     .queries = round->coded_queries};
    arguments.points.rows = round->chosen_count;
    return encode(gpu, sketch, arguments, error);
}

kw_status kw_gpu_encode_sized(kw_gpu *gpu, const kw_gpu_sketch *sketch, const kw_matrix *points,
                              void *codes, kw_code_size *sizes, kw_error *error) {
    const kw_encode_arguments arguments = {
        .points = *points, .order = {points->rows, 1}, .codes = codes, .sizes = sizes};
    return encode(gpu, sketch, arguments, error);
}
