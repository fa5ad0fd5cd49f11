#include "devices/cpu/search/reference.h"

enum { CHUNK = 256 }; /* elements widened at a time */

typedef struct point {
    const char *row;
    kw_type type;
    kw_length length;
} point;

static double fold_pair(kw_fold fold, point q, point x, int64_t columns) {
    double sum = 0;
    for (int64_t first = 0; first < columns; first += CHUNK) {
        const int64_t count = kw_min(CHUNK, columns - first);
        double of_q[CHUNK];
        double of_x[CHUNK];
        kw_widen(of_q, q.row + first * kw_type_size(q.type), q.type, count);
        kw_widen(of_x, x.row + first * kw_type_size(x.type), x.type, count);
        for (int64_t c = 0; c < count; c++)
            sum = kw_fold_step(fold, sum, of_q[c] * q.length.unit, of_x[c] * x.length.unit);
    }
    return sum;
}

static double largest_magnitude(const kw_matrix *matrix, const char *row) {
    double largest = 0;
    for (int64_t first = 0; first < matrix->columns; first += CHUNK) {
        const int64_t count = kw_min(CHUNK, matrix->columns - first);
        double values[CHUNK];
        kw_widen(values, row + first * kw_type_size(matrix->type), matrix->type, count);
        for (int64_t c = 0; c < count; c++)
            largest = fabs(values[c]) > largest ? fabs(values[c]) : largest;
    }
    return largest;
}

double kw_row_unit(const kw_matrix *matrix, const char *row) {
    return matrix->type == KW_F64 ? kw_cosine_unit(largest_magnitude(matrix, row)) : 1;
}

kw_length kw_row_length(const kw_matrix *matrix, const char *row) {
    const point x = {row, matrix->type, {.unit = kw_row_unit(matrix, row)}};
    return (kw_length){x.length.unit, fold_pair(KW_FOLD_PRODUCT, x, x, matrix->columns)};
}

static point point_of(kw_metric metric, const kw_matrix *matrix, const char *row) {
    point x = {row, matrix->type, {.unit = 1}};
    if (metric == KW_COSINE) x.length = kw_row_length(matrix, row);
    return x;
}

static double key_of(const kw_search_job *job, point q, int64_t row) {
    const point x = point_of(job->metric, &job->base, kw_matrix_row(&job->base, row));
    const double sum = fold_pair(kw_metric_fold(job->metric), q, x, job->base.columns);
    return kw_metric_key(job->metric, sum, q.length.squares * x.length.squares);
}

double kw_reference_key(const kw_search_job *job, const char *query, int64_t row) {
    return key_of(job, point_of(job->metric, &job->queries, query), row);
}

void kw_reference_search(kw_results *results, const int32_t *rows, int64_t count) {
    const kw_search_job *job = results->job;
    for (int64_t query = 0; query < results->queries.count; query++) {
        const point q = point_of(job->metric, &job->queries, kw_results_query(results, query));
        for (int64_t j = 0; j < count; j++)
            kw_results_offer(results, query, rows[j], key_of(job, q, rows[j]));
    }
}
