#include "devices/cuda/sketch.h"

bool kw_gpu_can_sketch(const kw_matrix *base, kw_metric metric) {
    return metric != KW_MANHATTAN && metric != KW_CHEBYSHEV && base->rows > 0 &&
           base->columns <= KW_SCREEN_MAX_COLUMNS;
}

/* Returns the bytes that the arrays take from `memory`, which may be NULL. */
static int64_t lay_out(kw_gpu_sketch *sketch, const kw_matrix *base, void *memory) {
    kw_arena arena = {memory, 0};
    sketch->centre = kw_arena_take(&arena, base->columns, sizeof(double));
    sketch->codes = kw_arena_take(&arena, base->rows, kw_code_bytes(base->columns));
    sketch->biases = kw_arena_take(&arena, kw_round_up(base->rows, KW_TENSOR_TILE), sizeof(float));
    return arena.bytes;
}

int64_t kw_gpu_sketch_bytes(const kw_matrix *base) {
    kw_gpu_sketch sketch;
    return lay_out(&sketch, base, NULL);
}

/* On the host, to the first few positions. */
kw_status kw_gpu_fit_frame(kw_gpu *gpu, const kw_matrix *base, kw_gpu_sketch *sketch,
                           kw_error *error) {
    /* The GPU idles meanwhile, and f16 forgives a rough frame. */
    const int64_t rows = kw_min(base->rows, kw_clamp(8192 / base->columns, 9, KW_FRAME_SAMPLE / 2));
    const int64_t count = rows * base->columns;
    const int64_t row_bytes = base->columns * KW_SIZE_OF(double), bytes = rows * row_bytes;
    double *sample = kw_allocate(gpu->device.host.memory, bytes + row_bytes, error);
    if (!sample) return KW_NO_MEMORY;
    double *centre = sample + count;

    void *gathered = NULL;
    kw_status status = kw_gpu_allocate(gpu, bytes, &gathered, error);
    kw_sample_arguments arguments = {*base, kw_shuffle_of(base->rows), rows, gathered};
    if (!status)
        status = kw_gpu_launch(gpu, KW_KERNEL_sample, kw_grid_flat(count), &arguments, error);
    if (!status) status = kw_gpu_download(gpu, sample, gathered, bytes, error);
    if (!status) {
        sketch->scale =
            KW_CODE_GAIN * kw_frame_fit(sketch->metric, sample, rows, base->columns, centre);
        status = kw_gpu_upload(gpu, sketch->centre, centre, row_bytes, error);
    }
    kw_gpu_release(gpu, gathered, bytes);
    kw_free(sample);
    return status;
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
    arguments.centre = sketch->centre;
    arguments.scale = sketch->scale;
    const kw_grid grid = kw_grid_flat(arguments.points.rows * arguments.lanes);
    return kw_gpu_launch(gpu, KW_KERNEL_encode, grid, &arguments, error);
}

kw_status kw_gpu_sketch_make(kw_gpu *gpu, const kw_matrix *base, kw_metric metric,
                             kw_gpu_sketch *sketch, kw_error *error) {
    *sketch = (kw_gpu_sketch){.metric = metric, .bytes = kw_gpu_sketch_bytes(base)};
    void *memory = NULL;
    kw_status status = kw_gpu_allocate(gpu, sketch->bytes, &memory, error);
    if (status) return status;
    lay_out(sketch, base, memory);

    const kw_encode_arguments arguments = {.points = *base,
                                           .order = kw_shuffle_of(base->rows),
                                           .codes = sketch->codes,
                                           .biases = sketch->biases};
    status = kw_gpu_fit_frame(gpu, base, sketch, error);
    if (!status) status = encode(gpu, sketch, arguments, error);
    if (status) {
        kw_gpu_release(gpu, memory, sketch->bytes);
        sketch->centre = NULL;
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
