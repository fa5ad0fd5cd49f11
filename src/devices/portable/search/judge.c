#include "devices/portable/search/judge.h"

#include "runtime/pool.h"

enum { FINDINGS_PER_SHARE = 1 << 13 };

static bool rows_are_aligned(const kw_matrix *matrix) {
    const int64_t quad = 4 * kw_type_size(matrix->type);
    return (uintptr_t)matrix->data % (uintptr_t)quad == 0 && matrix->pitch % quad == 0;
}

kw_status kw_judge_run(const kw_round *round, int64_t listed, kw_error *error) {
    const kw_matrix *queries = &round->queries, *base = &round->job->base;
    const bool aligned = rows_are_aligned(queries) && rows_are_aligned(base);
    kw_call *call = kw_call_begin(round->device, "judge", KW_F64, NULL);
    kw_call_setting(call, "METRIC", round->job->metric);
    kw_call_setting(call, "FOLD", kw_metric_fold(round->job->metric));
    kw_round_bind(call, round);
    kw_call_count(call, "listed", listed);
    kw_call_count(call, "depth", base->columns);
    kw_call_count(call, "quad_depth", aligned ? base->columns : 0);
    kw_call_count(call, "scaled", (queries->type == KW_F64) + 2 * (base->type == KW_F64));
    kw_call_count(call, "query_stride", queries->pitch / kw_type_size(queries->type));
    kw_call_count(call, "point_stride", base->pitch / kw_type_size(base->type));
    kw_call_array(call, "queries", queries->data, queries->type);
    kw_call_array(call, "points", base->data, base->type);
    kw_call_array(call, "found", round->far.found, KW_WORD);
    const int64_t all = kw_ceil_div(queries->rows, 16) * kw_ceil_div(round->positions, 16);
    const kw_effort effort = {listed ? kw_groups_for(listed) : all, 4.0 * (double)base->columns,
                              2 * base->columns, 0};
    return kw_call_run(call, effort, error);
}

static int64_t shares_of(const kw_round *round) {
    return kw_min(kw_ceil_div(round->head->found, FINDINGS_PER_SHARE),
                  kw_pool_size(round->device->device.host.pool));
}

/* Each thread reads all findings, and takes those of its own queries. */
static void collect_share(void *argument, int64_t share, int32_t worker) {
    (void)worker;
    const kw_round *round = argument;
    const int64_t queries = kw_ceil_div(round->queries.rows, shares_of(round));
    kw_match matches[128];
    int64_t count = 0;
    for (const kw_finding *at = round->found; at < round->found + round->head->found; at++) {
        matches[count] = (kw_match){at->pair.query, at->pair.row, at->key};
        count += (uint64_t)(at->pair.query - share * queries) < (uint64_t)queries;
        if (count < KW_COUNT_OF(matches)) continue;
        kw_round_take(round, matches, count);
        count = 0;
    }
    kw_round_take(round, matches, count);
}

kw_status kw_judge_collect(const kw_round *round, kw_error *error) {
    kw_device *device = &round->device->device;
    if (kw_portable_download(device, round->found, round->far.found,
                             round->head->found * KW_SIZE_OF(kw_finding), error))
        return error->status;
    kw_pool_run(device->host.pool, shares_of(round), collect_share, (void *)round);
    return KW_OK;
}
