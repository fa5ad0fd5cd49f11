#include "devices/cpu/search/exact.h"

#include "base/bits.h"
#include "devices/cpu/prefetch.h"
#include "devices/cpu/search/reference.h"

/* With no more queries, and rows of these bytes, packing waits for memory. */
enum { FEW_QUERIES = 32, LONG_ROW = 64 };

/* The greatest sum * weight that can still give a wanted key. */
static double limit_of(const kw_exact *exact, int32_t query) {
    const double bound = kw_results_bound(exact->results, query);
    const kw_metric metric = exact->results->job->metric;
    if (metric != KW_COSINE) return kw_sum_limit(metric, bound);
    if (bound >= 2) return INFINITY; /* keys are clamped to 2, from any way past it */
    return (bound - 1 + 0x1p-48) * sqrt(exact->query_lengths[query].squares);
}

static kw_rows pack_queries(void *operation, kw_range rows, kw_range cells, char *buffer) {
    const kw_exact *exact = operation;
    const kw_search_job *job = exact->results->job;
    const int64_t skipped = cells.first * kw_type_size(job->queries.type);
    double *to = (double *)buffer;
    for (int64_t i = 0; i < rows.count; i++, to += cells.count) {
        const int32_t query = exact->queries[rows.first + i];
        exact->isa->wide->widen(to, kw_results_query(exact->results, query) + skipped,
                                job->queries.type, cells.count);
        if (job->metric != KW_COSINE) continue;
        const double unit = exact->query_lengths[query].unit;
        for (int64_t c = 0; c < cells.count; c++)
            to[c] *= unit;
    }
    return (kw_rows){buffer, cells.count * KW_SIZE_OF(double)};
}

/* Scales a packed panel for cosine, and measures its columns' lengths along the way. */
static void scale_panel(const kw_exact *exact, kw_range columns, kw_range cells, double *panel) {
    const kw_matrix *base = &exact->results->job->base;
    double *units = exact->units + columns.first;
    double *squares = exact->squares + columns.first;
    for (int64_t j = 0; cells.first == 0 && j < exact->nest.tile->columns; j++) {
        const int32_t row = exact->rows[columns.first + kw_min(j, columns.count - 1)];
        units[j] = j < columns.count ? kw_row_unit(base, kw_matrix_row(base, row)) : 0;
        squares[j] = 0;
    }
    exact->isa->wide->scale_panel(panel, cells.count, units, squares);
    for (int64_t j = 0; cells.first + cells.count == base->columns && j < columns.count; j++)
        exact->weights[columns.first + j] = -1 / sqrt(squares[j]);
}

/* The nest takes the next panel of this slab, or else the next slab. */
static void prefetch_after(const kw_exact *exact, kw_range columns, kw_range cells) {
    const kw_matrix *base = &exact->results->job->base;
    if (columns.first + columns.count < exact->row_count)
        columns.first += columns.count;
    else
        cells.first += cells.count;
    const int64_t size = kw_type_size(base->type);
    const int64_t bytes = kw_min(cells.count, base->columns - cells.first) * size;
    const int64_t end = kw_min(columns.first + columns.count, exact->row_count);
    for (int64_t j = columns.first; j < end && bytes > 0; j++)
        kw_prefetch(kw_matrix_row(base, exact->rows[j]) + cells.first * size, bytes);
}

static const char *pack_points(void *operation, kw_range columns, kw_range cells, char *buffer) {
    const kw_exact *exact = operation;
    const kw_search_job *job = exact->results->job;
    const int64_t skipped = cells.first * kw_type_size(job->base.type);
    const char *rows[KW_MOST_TILE_COLUMNS];
    for (int64_t j = 0; j < columns.count; j++)
        rows[j] = kw_matrix_row(&job->base, exact->rows[columns.first + j]) + skipped;
    exact->isa->wide->pack_panel((double *)buffer, rows, columns.count, job->base.type,
                                 cells.count);
    if (exact->prefetches) prefetch_after(exact, columns, cells);
    if (job->metric == KW_COSINE) scale_panel(exact, columns, cells, (double *)buffer);
    return buffer;
}

static void offer_sums(void *operation, kw_range rows, kw_range columns, const char *tile) {
    const kw_exact *exact = operation;
    const double *sums = (const double *)tile;
    uint64_t masks[KW_TILE_ROWS];
    if (!exact->isa->wide->select(sums, rows.count, exact->weights + columns.first,
                                  exact->limits + rows.first, masks))
        return;
    const kw_metric metric = exact->results->job->metric;
    for (int64_t i = 0; i < rows.count; i++, sums += exact->nest.tile->columns) {
        uint64_t mask = masks[i] & kw_low_bits(columns.count);
        if (!mask) continue;
        const int32_t query = exact->queries[rows.first + i];
        while (mask) {
            const int j = kw_pop_bit(&mask);
            const double squares = metric == KW_COSINE ? exact->query_lengths[query].squares *
                                                             exact->squares[columns.first + j]
                                                       : 0;
            kw_results_offer(exact->results, query, exact->rows[columns.first + j],
                             kw_metric_key(metric, sums[j], squares));
        }
        exact->limits[rows.first + i] = limit_of(exact, query);
    }
}

void kw_exact_init(kw_exact *exact, const kw_isa *isa, kw_results *results, int64_t most_queries,
                   kw_arena *arena) {
    const kw_search_job *job = results->job;
    *exact = (kw_exact){.isa = isa,
                        .results = results,
                        .nest = {&isa->tiles->f64[kw_metric_fold(job->metric)], job->base.columns,
                                 pack_queries, pack_points, offer_sums},
                        .measures = kw_metric_fold(job->metric) == KW_FOLD_PRODUCT};
    exact->scratch = kw_arena_take(arena, kw_nest_scratch(&exact->nest, most_queries), 1);
    exact->query_lengths = kw_arena_take(arena, most_queries, sizeof(kw_length));
    exact->limits = kw_arena_take(arena, most_queries, sizeof(double));
    exact->weights = kw_arena_take(arena, KW_BLOCK_ROWS, sizeof(double));
    exact->units = kw_arena_take(arena, KW_BLOCK_ROWS, sizeof(double));
    exact->squares = kw_arena_take(arena, KW_BLOCK_ROWS, sizeof(double));
}

/* Up to KW_GAP_ROWS. Only f64 has units other than 1. */
static void measure_queries(const kw_exact *exact, kw_range some) {
    const kw_matrix *queries = &exact->results->job->queries;
    const char *rows[KW_GAP_ROWS];
    for (int64_t i = 0; i < KW_GAP_ROWS; i++)
        rows[i] = kw_results_query(exact->results, some.first + kw_min(i, some.count - 1));
    const bool scales = queries->type == KW_F64 && exact->results->job->metric == KW_COSINE;
    double unused[KW_GAP_ROWS], squares[KW_GAP_ROWS];
    if (!scales)
        exact->isa->wide->products(unused, squares, rows[0], rows, queries->type, queries->columns);
    for (int64_t i = 0; i < some.count; i++)
        exact->query_lengths[some.first + i] =
            scales ? kw_row_length(queries, rows[i]) : (kw_length){1, squares[i]};
}

void kw_exact_begin(kw_exact *exact) {
    const kw_results *results = exact->results;
    const kw_search_job *job = results->job;
    for (int64_t j = 0; j < KW_BLOCK_ROWS; j++)
        exact->weights[j] = kw_metric_flip(job->metric, 1);
    if (!exact->measures) return;
    for (int64_t first = 0; first < results->queries.count; first += KW_GAP_ROWS)
        measure_queries(exact, kw_range_piece((kw_range){0, results->queries.count},
                                              first / KW_GAP_ROWS, KW_GAP_ROWS));
}

void kw_exact_fold(kw_exact *exact, const int32_t *queries, int64_t query_count,
                   const int32_t *rows, int64_t row_count) {
    exact->queries = queries;
    exact->rows = rows;
    exact->row_count = row_count;
    const bool are_scattered = row_count > 1 && rows[row_count - 1] - rows[0] != row_count - 1;
    const kw_matrix *base = &exact->results->job->base;
    exact->prefetches = are_scattered || (query_count <= FEW_QUERIES && base->pitch >= LONG_ROW);
    kw_nest_run(&exact->nest, exact, (kw_range){0, query_count}, (kw_range){0, row_count},
                exact->scratch);
}

void kw_exact_run(kw_exact *exact, const int32_t *queries, int64_t query_count, const int32_t *rows,
                  int64_t row_count) {
    for (int64_t i = 0; i < query_count; i++)
        exact->limits[i] = limit_of(exact, queries[i]);
    kw_exact_fold(exact, queries, query_count, rows, row_count);
}

bool kw_exact_reads_in_place(const kw_search_job *job) {
    if (job->queries.type != job->base.type) return false;
    if (job->metric == KW_COSINE) return job->base.type != KW_F64;
    return job->metric == KW_DOT || kw_metric_fold(job->metric) == KW_FOLD_SQUARED_GAP;
}

/* One query cannot repay packing a panel, so the commonest folds do without. */
static void fold_in_place(const kw_exact *exact, int32_t query, const int32_t *rows, int64_t count,
                          double sums[KW_GAP_ROWS], double squares[KW_GAP_ROWS]) {
    const kw_matrix *base = &exact->results->job->base;
    const char *points[KW_GAP_ROWS], *own = kw_results_query(exact->results, query);
    for (int64_t j = 0; j < KW_GAP_ROWS; j++)
        points[j] = kw_matrix_row(base, rows[kw_min(j, count - 1)]);
    if (kw_metric_fold(exact->results->job->metric) == KW_FOLD_SQUARED_GAP) {
        exact->isa->wide->squared_gaps(sums, own, points, base->type, base->columns);
        return;
    }
    exact->isa->wide->products(sums, squares, own, points, base->type, base->columns);
    for (int64_t j = 0; j < count; j++)
        squares[j] *= exact->query_lengths[query].squares;
}

double kw_exact_worst(const kw_exact *exact, int32_t query, const int32_t *rows, int64_t count) {
    const kw_metric metric = exact->results->job->metric;
    double sums[KW_GAP_ROWS], squares[KW_GAP_ROWS] = {0}, worst = -INFINITY;
    fold_in_place(exact, query, rows, count, sums, squares);
    for (int64_t j = 0; j < count; j++) {
        const double key = kw_metric_key(metric, sums[j], squares[j]);
        worst = isnan(key) ? INFINITY : key > worst ? key : worst;
    }
    return worst;
}

void kw_exact_rerank(kw_exact *exact, int32_t query, const int32_t *rows, int64_t row_count) {
    const kw_search_job *job = exact->results->job;
    if (row_count == 0) return;
    if (!kw_exact_reads_in_place(job)) {
        kw_exact_run(exact, &query, 1, rows, row_count);
        return;
    }
    double sums[KW_GAP_ROWS], squares[KW_GAP_ROWS];
    fold_in_place(exact, query, rows, row_count, sums, squares);
    if (kw_metric_fold(job->metric) == KW_FOLD_PRODUCT) {
        for (int64_t j = 0; j < row_count; j++)
            kw_results_offer(exact->results, query, rows[j],
                             kw_metric_key(job->metric, sums[j], squares[j]));
        return;
    }
    const double limit = limit_of(exact, query);
    uint64_t mask = 0;
    for (int64_t j = 0; j < row_count; j++)
        mask |= (uint64_t)(sums[j] <= limit) << j;
    while (mask) {
        const int j = kw_pop_bit(&mask);
        kw_results_offer(exact->results, query, rows[j], kw_metric_key(job->metric, sums[j], 0));
    }
}
