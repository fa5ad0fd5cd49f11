#include "devices/portable/search/screen.h"

#include <float.h>

#include "devices/common/frame.h"
#include "devices/portable/copy.h"
#include "runtime/transfer.h"

bool kw_screen_takes(const kw_backend *backend, int64_t columns) {
    return columns <= KW_SCREEN_MAX_COLUMNS && 3 * columns < backend->most_laps;
}

static int64_t depth_of(const kw_round *round) {
    return round->lens.works ? round->job->base.columns : 0;
}

/* `values` has room for the sample in f64, and after that for it in its own type. */
static kw_status fit_frame(kw_round *round, int64_t count, double *values, double *centre,
                           kw_error *error) {
    const kw_matrix *base = &round->job->base;
    uint32_t rows[KW_FRAME_SAMPLE];
    for (int64_t i = 0; i < count; i++)
        rows[i] = (uint32_t)kw_shuffle_row(round->shuffle, i);
    double *raw = values + count * base->columns;
    if (kw_portable_fetch_rows(round->device, base, rows, count, raw, error)) return error->status;
    kw_widen(values, raw, base->type, count * base->columns);
    round->lens.scale = kw_frame_fit(round->job->metric, values, count, base->columns, centre);
    return KW_OK;
}

/* Makes the frame one that the lens's type holds exactly, and gives the centre's length. */
static double settle_frame(kw_lens *lens, kw_metric metric, double *centre, int64_t columns) {
    const double greatest = lens->real == KW_F64 ? 0x1p400 : 0x1p120;
    bool fits = lens->scale <= greatest && lens->scale >= 1 / greatest;
    for (int64_t c = 0; c < columns; c++)
        fits &= fabs(centre[c]) <= greatest;
    double squares = 0;
    for (int64_t c = 0; c < columns; c++) {
        centre[c] = !fits || metric == KW_DOT ? 0
                    : lens->real == KW_F64    ? centre[c]
                                              : (float)centre[c];
        squares += centre[c] * centre[c];
    }
    if (!fits) lens->scale = 1;
    return sqrt(squares);
}

static void bound_errors(kw_lens *lens, const kw_search_job *job, double centre_length) {
    const double columns = (double)job->base.columns;
    const bool is_wide = lens->real == KW_F64;
    const bool narrows = !is_wide && (job->base.type == KW_F64 || job->queries.type == KW_F64);
    /* Of the point itself, before it is centred. */
    const double early = job->metric == KW_COSINE ? (columns + 16) * (is_wide ? 0x1p-51 : 0x1p-22)
                         : narrows                ? 0x1p-23
                                                  : 0;
    const double flushed = 4 * (is_wide ? DBL_MIN : FLT_MIN) * lens->scale + FLT_MIN;
    lens->relative = 2 * early + 0x1p-22;
    lens->absolute = 2 * early * centre_length * lens->scale + sqrt(columns) * flushed;
    lens->summing = (columns + 8) * 0x1p-23;
}

kw_status kw_screen_focus(kw_round *round, kw_error *error) {
    kw_device *device = &round->device->device;
    const kw_search_job *job = round->job;
    kw_lens *lens = &round->lens;
    if (!lens->works) return KW_OK;
    const bool has_wide_data = job->base.type == KW_F64 || job->queries.type == KW_F64;
    lens->real = has_wide_data && round->device->backend->has_f64 ? KW_F64 : KW_F32;

    const int64_t columns = job->base.columns, row_bytes = columns * KW_SIZE_OF(double);
    const int64_t count = kw_clamp(kw_portable_allowance(round->device, 8 * KW_MIB) / row_bytes / 3,
                                   1, kw_min(KW_FRAME_SAMPLE, job->base.rows));
    double *centre = kw_allocate(device->host.memory, (1 + 2 * count) * row_bytes, error);
    if (!centre) return KW_NO_MEMORY;
    kw_status status = fit_frame(round, count, centre + columns, centre, error);
    if (!status) {
        bound_errors(lens, job, settle_frame(lens, job->metric, centre, columns));
        const kw_view from = kw_view_dense(centre, KW_F64, 1, &columns);
        kw_view to = kw_view_dense(round->far.centre, lens->real, 1, &columns);
        to.on_device = true;
        status = kw_transfer(device, &to, &from, error);
    }
    kw_free(centre);
    return status;
}

static kw_status encode(const kw_round *round, bool of_queries, kw_error *error) {
    const kw_matrix *points = of_queries ? &round->queries : &round->job->base;
    const int64_t count = of_queries ? points->rows : round->positions, depth = depth_of(round);
    kw_call *call = kw_call_begin(round->device, "codes", round->lens.real, NULL);
    kw_call_setting(call, "COSINE", round->job->metric == KW_COSINE);
    kw_round_bind_shuffle(call, of_queries ? (kw_shuffle){count, 1} : round->shuffle,
                          of_queries ? 0 : round->first_position);
    kw_call_count(call, "count", count);
    kw_call_count(call, "depth", depth);
    kw_call_count(call, "pitch", kw_code_pitch(count));
    kw_call_count(call, "row_stride", points->pitch / kw_type_size(points->type));
    kw_call_number(call, "scale", round->lens.scale);
    kw_call_array(call, "points", points->data, points->type);
    kw_call_array(call, "centre", round->far.centre, round->lens.real);
    kw_call_array(call, "codes", of_queries ? round->far.query_codes : round->far.point_codes,
                  KW_F32);
    kw_call_array(call, "squares", of_queries ? round->far.query_squares : round->far.point_squares,
                  KW_F32);
    const kw_effort effort = {kw_groups_for(count), 128.0 * (double)depth, 2 * depth, 0};
    return kw_call_run(call, effort, error);
}

kw_status kw_screen_take_queries(kw_round *round, kw_error *error) {
    if (encode(round, true, error)) return error->status;
    return kw_portable_download(&round->device->device, round->query_squares,
                                round->far.query_squares, round->queries.rows * KW_SIZE_OF(float),
                                error);
}

/* What a dot product's score may lose, for each unit of either side's squares. */
static double dot_doubt(const kw_lens *lens) {
    return 2 * lens->summing + 3 * lens->relative + 2 * lens->absolute;
}

/* A score is this times the point's squares, plus its fold. */
static double bias_factor(const kw_round *round) {
    const kw_metric metric = round->job->metric;
    if (metric == KW_MANHATTAN || metric == KW_CHEBYSHEV) return 0;
    return metric == KW_DOT ? -dot_doubt(&round->lens) : 0.5 - 2 * round->lens.summing;
}

static double greatest_score(const kw_round *round, double squares, double bound) {
    const kw_lens *lens = &round->lens;
    const kw_metric metric = round->job->metric;
    const int64_t columns = round->job->base.columns;
    const double flushed = (double)(columns + 1) * 0x1p-120;
    if (metric == KW_DOT)
        return (bound + kw_fold_underflow(columns)) * lens->scale * lens->scale +
               dot_doubt(lens) * squares + lens->absolute * (3 + lens->absolute) + flushed;

    /* The point's code is no longer than the query's plus the distance between them. */
    const double length = sqrt(squares * (1 + 2 * lens->summing) + flushed);
    const double lost = 2 * (lens->relative * length + lens->absolute) *
                        (metric == KW_MANHATTAN ? sqrt((double)columns) : 1);
    const double reach =
        (kw_frame_reach(metric, columns, lens->scale, bound) + lost) / (1 - lens->relative);
    if (metric == KW_MANHATTAN || metric == KW_CHEBYSHEV)
        return reach * (1 + lens->summing) + flushed;
    return (reach * reach - squares * (1 - 4 * lens->summing)) / 2 + flushed;
}

float kw_screen_threshold(const kw_round *round, int64_t query, double bound) {
    const float squares = round->query_squares[query];
    if (!round->lens.works || squares < 0) return INFINITY;
    const double score = greatest_score(round, squares, bound);
    if (!(score < FLT_MAX / 2)) return INFINITY;
    return score < -FLT_MAX ? -FLT_MAX : (float)(score + fabs(score) * 0x1p-22);
}

kw_status kw_screen_run(const kw_round *round, kw_error *error) {
    if (encode(round, false, error)) return error->status;
    const kw_backend *backend = round->device->backend;
    const kw_fold fold = kw_metric_fold(round->job->metric);
    const int64_t rows = round->queries.rows, depth = depth_of(round);
    const int64_t large_tiles = kw_ceil_div(rows, 128) * kw_ceil_div(round->positions, 128);
    const bool is_large = kw_min(rows, round->positions) > 64 && large_tiles >= backend->units;
    const int64_t side = is_large && backend->is_gpu ? 8 : 4;
    kw_call *call = kw_call_begin(round->device, "screen", KW_F32, NULL);
    kw_call_setting(call, "SIDE", side);
    kw_call_setting(call, "FOLD", fold == KW_FOLD_SQUARED_GAP ? KW_FOLD_PRODUCT : fold);
    kw_round_bind(call, round);
    kw_call_count(call, "depth", depth);
    kw_call_count(call, "query_pitch", kw_code_pitch(rows));
    kw_call_count(call, "point_pitch", kw_code_pitch(round->positions));
    kw_call_number(call, "bias_factor", bias_factor(round));
    kw_call_array(call, "query_codes", round->far.query_codes, KW_F32);
    kw_call_array(call, "point_codes", round->far.point_codes, KW_F32);
    kw_call_array(call, "squares", round->far.point_squares, KW_F32);
    const kw_effort effort = {kw_ceil_div(rows, 16 * side) *
                                  kw_ceil_div(round->positions, 16 * side),
                              (double)((depth + 16) * side * side * 2), depth + depth / 4 + 128, 0};
    return kw_call_run(call, effort, error);
}
