#include "devices/cpu/search/sketch.h"

#include "devices/cpu/search/projection.h"
#include "runtime/pool.h"

enum { RUN_BYTES = 512, MOST_RUN_BITS = 5, POINTS_PER_ITEM = 16 * KW_ENCODER_BATCH };
_Static_assert(KW_ENCODER_BATCH % KW_MOST_TILE_COLUMNS == 0, "a batch fills whole panels");

static const char *sample_point(const kw_matrix *base, kw_shuffle order, int64_t i) {
    return kw_matrix_row(base, kw_shuffle_row(order, i));
}

static kw_status fit_frame(const kw_cpu *cpu, kw_sketch *sketch, const kw_matrix *base,
                           kw_error *error) {
    kw_codebook *book = &sketch->book;
    kw_memory *memory = cpu->device.host.memory;
    book->centre = kw_allocate_zeroed(memory, book->padded * KW_SIZE_OF(double), error);
    if (!book->centre) return KW_NO_MEMORY;
    double *sample =
        kw_allocate(memory, KW_FRAME_SAMPLE * book->columns * KW_SIZE_OF(double), error);
    if (!sample) return KW_NO_MEMORY;
    const kw_shuffle order = kw_shuffle_of(base->rows);
    for (int64_t i = 0; i < KW_FRAME_SAMPLE; i++)
        cpu->isa->wide->widen(sample + i * book->columns, sample_point(base, order, i), base->type,
                              book->columns);
    book->scale = kw_frame_fit(book->metric, sample, KW_FRAME_SAMPLE, book->columns, book->centre);
    kw_free(sample);
    return KW_OK;
}

static float *lay_out_sample(kw_encoder *encoder, const kw_codebook *book, int64_t rows,
                             kw_arena *arena) {
    kw_encoder_init(encoder, book, arena);
    return kw_arena_take(arena, rows * book->padded, sizeof(float));
}

static kw_status fit_projection(const kw_cpu *cpu, kw_sketch *sketch, const kw_matrix *base,
                                kw_demand demand, kw_error *error) {
    kw_codebook *book = &sketch->book;
    const int64_t rows = kw_projection_sample_rows(base->rows, book->padded,
                                                   kw_size_product(demand.points, demand.queries),
                                                   kw_memory_spare(cpu->device.host.memory));
    /* A projection bounds only the Euclidean norm. */
    if (rows == 0 || book->fold != KW_FOLD_PRODUCT || book->metric == KW_DOT) return KW_OK;
    kw_encoder encoder;
    kw_arena arena = {0};
    lay_out_sample(&encoder, book, rows, &arena);
    arena = (kw_arena){kw_allocate(cpu->device.host.memory, arena.bytes, error), 0};
    if (!arena.base) return KW_NO_MEMORY;
    float *sample = lay_out_sample(&encoder, book, rows, &arena);

    const kw_shuffle order = kw_shuffle_of(base->rows);
    for (int64_t i = 0; i < rows; i++)
        kw_encoder_frame(&encoder, sample_point(base, order, i), base->type,
                         sample + i * book->padded);
    for (int64_t c = 0; c < rows * book->padded; c++)
        sample[c] = fabsf(sample[c]) <= 4 ? sample[c] : 0; /* outliers must not steer the fit */
    const kw_status status = kw_projection_fit(cpu, sample, rows, book->padded, demand.queries,
                                               &book->projection, error);
    kw_free(arena.base);
    return status;
}

static void lay_out(kw_sketch *sketch, kw_arena *arena) {
    const int64_t points = kw_round_up(sketch->points, KW_MOST_TILE_COLUMNS);
    sketch->panels = kw_arena_take(arena, points * sketch->cells, sketch->tile->cell_bytes);
    sketch->terms.steps = kw_arena_take(arena, points, sizeof(float));
    sketch->terms.errors = kw_arena_take(arena, points, sizeof(float));
    sketch->terms.extras = kw_arena_take(arena, points, sizeof(float));
    sketch->terms.offsets = kw_arena_take(arena, points, sizeof(int32_t));
    if (sketch->rechecks) sketch->full = kw_codes_take(arena, &sketch->book, KW_FULL, points);
}

typedef struct worker_state {
    kw_encoder encoder;
    kw_codes batch[KW_FORM_COUNT];
} worker_state;

typedef struct encoding {
    const kw_sketch *sketch;
    const kw_matrix *base;
    kw_progress *progress;
    int64_t item_points;
    worker_state *workers;
} encoding;

static void lay_out_workers(encoding *work, int64_t count, kw_arena *arena) {
    const kw_codebook *book = &work->sketch->book;
    work->workers = kw_arena_take(arena, count, sizeof *work->workers);
    for (int64_t i = 0; i < count; i++) {
        worker_state *worker = arena->base ? &work->workers[i] : &(worker_state){0};
        kw_encoder_init(&worker->encoder, book, arena);
        for (kw_code_form form = 0; form < KW_FORM_COUNT; form++)
            worker->batch[form] = kw_codes_take(arena, book, form, KW_ENCODER_BATCH);
    }
}

KW_INLINE void scatter_cells(char *column, const uint8_t *row, int64_t cells, int64_t cell_bytes,
                             int64_t width) {
    for (int64_t c = 0; c < cells; c++)
        memcpy(column + c * width * cell_bytes, row + c * cell_bytes, (size_t)cell_bytes);
}

/* Turns a batch's rows into the columns of panels, from `position` on. */
static void store_panels(const kw_sketch *sketch, kw_codes batch, int64_t position) {
    const int64_t width = sketch->tile->columns;
    const int64_t cell_bytes = sketch->tile->cell_bytes;
    for (int64_t first = 0; first < KW_ENCODER_BATCH; first += width) {
        char *panel = sketch->panels + (position + first) * sketch->cells * cell_bytes;
        for (int64_t j = 0; j < width; j++) {
            const uint8_t *row = batch.rows + (first + j) * batch.pitch;
            if (cell_bytes == 4)
                scatter_cells(panel + j * 4, row, sketch->cells, 4, width);
            else
                scatter_cells(panel + j * 8, row, sketch->cells, 8, width);
        }
    }
    for (int64_t i = 0; i < KW_ENCODER_BATCH; i++) {
        sketch->terms.steps[position + i] = batch.terms[i].step;
        sketch->terms.errors[position + i] = batch.terms[i].error;
        sketch->terms.extras[position + i] = batch.terms[i].extra;
        sketch->terms.offsets[position + i] = batch.terms[i].offset;
    }
}

/* The last point is repeated to fill its panel. */
static void encode_points(void *argument, int64_t item, int32_t worker_number) {
    const encoding *work = argument;
    const kw_sketch *sketch = work->sketch;
    worker_state *worker = &work->workers[worker_number];
    const kw_range points =
        kw_range_piece((kw_range){0, work->base->rows}, item, work->item_points);
    for (int64_t first = points.first; first < points.first + points.count;
         first += KW_ENCODER_BATCH) {
        if (kw_progress_cancelled(work->progress)) return;
        const char *rows[KW_ENCODER_BATCH];
        for (int64_t i = 0; i < KW_ENCODER_BATCH; i++)
            rows[i] = kw_matrix_row(work->base,
                                    kw_sketch_row(sketch, kw_min(first + i, sketch->points - 1)));
        kw_codes codes[KW_FORM_COUNT] = {worker->batch[KW_FULL], worker->batch[KW_PROJECTED]};
        if (sketch->rechecks) codes[KW_FULL] = kw_codes_from(sketch->full, first);
        kw_encode(&worker->encoder, rows, KW_ENCODER_BATCH, work->base->type, codes, NULL);
        store_panels(sketch, codes[sketch->form], first);
    }
}

static kw_status encode(const kw_cpu *cpu, const kw_sketch *sketch, const kw_matrix *base,
                        kw_error *error) {
    const kw_host *host = &cpu->device.host;
    const int64_t share = kw_ceil_div(base->rows, kw_pool_size(host->pool));
    encoding work = {.sketch = sketch,
                     .base = base,
                     .progress = host->progress,
                     .item_points = kw_min(POINTS_PER_ITEM, kw_round_up(share, KW_ENCODER_BATCH))};
    const int64_t items = kw_ceil_div(base->rows, work.item_points);
    const int64_t workers = kw_min(items, kw_pool_size(host->pool));
    kw_arena arena = {0};
    lay_out_workers(&work, workers, &arena);
    arena = (kw_arena){kw_allocate(host->memory, arena.bytes, error), 0};
    if (!arena.base) return KW_NO_MEMORY;
    lay_out_workers(&work, workers, &arena);
    kw_pool_run(host->pool, items, encode_points, &work);
    kw_free(arena.base);
    return kw_progress_check(host->progress, error);
}

/* Fits the codebook to `sample`, and picks the tile. */
static kw_status fit(const kw_cpu *cpu, kw_sketch *sketch, const kw_matrix *sample,
                     kw_metric metric, kw_demand demand, kw_error *error) {
    const kw_fold fold = kw_metric_fold(metric);
    kw_codebook *book = &sketch->book;
    *book = (kw_codebook){.isa = cpu->isa,
                          .metric = metric,
                          .fold = fold == KW_FOLD_SQUARED_GAP ? KW_FOLD_PRODUCT : fold,
                          .columns = sample->columns,
                          .padded = kw_round_up(sample->columns, KW_CODE_PADDING)};
    kw_status status = fit_frame(cpu, sketch, sample, error);
    if (!status) status = fit_projection(cpu, sketch, sample, demand, error);
    sketch->form = book->projection.columns ? KW_PROJECTED : KW_FULL;
    sketch->tile = &cpu->isa->tiles->bytes[book->fold];
    if (book->fold == KW_FOLD_PRODUCT && cpu->isa->screen_tile)
        sketch->tile = cpu->isa->screen_tile;
    sketch->cells = kw_ceil_div(kw_code_columns(book, sketch->form), sketch->tile->cell_bytes);
    return status;
}

/* Leaves `memory` NULL if the sketch is too large. */
static kw_status make_room(const kw_cpu *cpu, kw_sketch *sketch, int64_t most_bytes,
                           kw_error *error) {
    const kw_codebook *book = &sketch->book;
    kw_arena arena = {0};
    lay_out(sketch, &arena);
    const int64_t book_floats =
        2 * book->padded + (book->projection.columns ? kw_packed_floats(&book->projection) : 0);
    if (arena.bytes + book_floats * KW_SIZE_OF(float) > most_bytes) return KW_OK;
    if (!(sketch->memory = kw_allocate(cpu->device.host.memory, arena.bytes, error)))
        return KW_NO_MEMORY;
    lay_out(sketch, &(kw_arena){sketch->memory, 0});
    return KW_OK;
}

/* Hands over a whole sketch, or else destroys it. */
static kw_status conclude(kw_status status, kw_sketch *sketch, kw_sketch **created) {
    if (status || !sketch->memory)
        kw_sketch_destroy(sketch);
    else
        *created = sketch;
    return status;
}

kw_status kw_sketch_create(const kw_cpu *cpu, const kw_matrix *base, kw_metric metric,
                           kw_demand demand, int64_t most_bytes, kw_sketch **created,
                           kw_error *error) {
    *created = NULL;
    if (base->rows < KW_SKETCH_FEWEST_POINTS || base->columns > KW_SCREEN_MAX_COLUMNS) return KW_OK;
    kw_sketch *sketch = kw_allocate_zeroed(cpu->device.host.memory, sizeof *sketch, error);
    if (!sketch) return KW_NO_MEMORY;
    sketch->points = base->rows;
    const int64_t row_bytes = base->columns * kw_type_size(base->type);
    while (sketch->run_bits < MOST_RUN_BITS && row_bytes << sketch->run_bits < RUN_BYTES)
        sketch->run_bits++;
    sketch->runs = kw_shuffle_of(base->rows >> sketch->run_bits);
    kw_status status = fit(cpu, sketch, base, metric, demand, error);
    sketch->rechecks = sketch->form == KW_PROJECTED && kw_type_size(base->type) > 1;
    if (!status) status = make_room(cpu, sketch, most_bytes, error);
    if (!status && sketch->memory) status = encode(cpu, sketch, base, error);
    return conclude(status, sketch, created);
}

kw_status kw_sketch_reserve(const kw_cpu *cpu, const kw_matrix *like, kw_metric metric,
                            int64_t queries, int64_t points, int64_t most_bytes,
                            kw_sketch **created, kw_error *error) {
    *created = NULL;
    if (like->rows < KW_SKETCH_FEWEST_POINTS || like->columns > KW_SCREEN_MAX_COLUMNS) return KW_OK;
    kw_sketch *sketch = kw_allocate_zeroed(cpu->device.host.memory, sizeof *sketch, error);
    if (!sketch) return KW_NO_MEMORY;
    sketch->points = points;
    sketch->rechecks = true;
    kw_status status = fit(cpu, sketch, like, metric, (kw_demand){like->rows, queries}, error);
    if (!status) status = make_room(cpu, sketch, most_bytes, error);
    return conclude(status, sketch, created);
}

kw_status kw_sketch_refill(const kw_cpu *cpu, kw_sketch *sketch, const kw_matrix *base,
                           kw_error *error) {
    sketch->points = base->rows;
    if (sketch->runs.rows > 0) sketch->runs = kw_shuffle_of(base->rows >> sketch->run_bits);
    return encode(cpu, sketch, base, error);
}

void kw_sketch_destroy(kw_sketch *sketch) {
    if (!sketch) return;
    kw_free(sketch->tree);
    kw_free(sketch->memory);
    kw_free(sketch->book.projection.panels);
    kw_free(sketch->book.centre);
    kw_free(sketch);
}
