/* All ranks search their own rows for the same queries, and merge their lists. In a self-search,
 * each rank's points take their turn as the queries. */
#include "ops/search/sharded.h"

#include "base/hash.h"
#include "formula/formula.h"
#include "ops/partial.h"
#include "runtime/streamer.h"

typedef struct shared_search {
    const kw_sweep *sweep;
    kw_peers *peers;
    kw_device *device;
    kw_search_job job;
    const kw_view *results;
    int64_t batch; /* queries in one exchange */
} shared_search;

/* `place` is the row of the results that the first query has; -1 if they are another rank's. */
static kw_status answer(const shared_search *self, const kw_view *queries, int64_t number,
                        int64_t place, kw_error *error) {
    const int64_t rows = queries->shape[0];
    const kw_view like = kw_view_slice(self->results, 0, rows);
    kw_search_job job = self->job;
    job.first_query = number;
    kw_partial found;
    kw_status status = kw_partial_create(
        self->device, job.metric == KW_DOT ? KW_REDUCE_KMAX : KW_REDUCE_KMIN, &like, &found, error);
    if (!status)
        status = kw_sweep_answer(self->sweep, job, queries,
                                 (kw_view[]){found.values, found.indices}, error);
    if (!status) status = kw_partial_share(&found, self->peers, error);
    if (!status && place >= 0) {
        const kw_view distances = kw_view_slice(&self->results[KW_DISTANCES], place, rows);
        const kw_view indices = kw_view_slice(&self->results[KW_NEIGHBOURS], place, rows);
        status = kw_partial_deliver(self->device, &found, &distances, &indices, error);
    }
    kw_partial_destroy(self->device, &found);
    return status;
}

static kw_status answer_queries(const shared_search *self, kw_error *error) {
    const kw_view *all = &self->sweep->queries->buffer.view;
    kw_status status = KW_OK;
    for (int64_t first = 0; first < all->shape[0] && !status; first += self->batch) {
        const kw_view queries =
            kw_view_slice(all, first, kw_min(self->batch, all->shape[0] - first));
        status = answer(self, &queries, first, first, error);
    }
    return status;
}

/* Copies the index's own points from number `first` on, across its parts. */
static kw_status copy_points(const shared_search *self, int64_t first, const kw_view *to,
                             kw_error *error) {
    const kw_index *index = self->sweep->index;
    for (const kw_part *part = index->parts; part < index->parts + index->part_count; part++) {
        const int64_t start = kw_max(first, part->first);
        const int64_t end = kw_min(first + to->shape[0], part->first + part->points.view.shape[0]);
        if (start >= end) continue;
        const kw_view from = kw_view_slice(&part->points.view, start - part->first, end - start);
        const kw_view place = kw_view_slice(to, start - first, end - start);
        if (kw_transfer(self->device, &place, &from, error)) return error->status;
        kw_stream_let_go(self->device, &from);
    }
    return KW_OK;
}

static kw_status answer_points_of(const shared_search *self, int32_t owner, kw_error *error) {
    const kw_index *index = self->sweep->index;
    const bool are_ours = owner == self->peers->rank;
    struct {
        int64_t first, count;
    } points = {self->job.first_index, index->count};
    kw_status status = kw_peers_broadcast(self->peers, &points, sizeof points, owner, error);
    for (int64_t done = 0; !status && done < points.count; done += self->batch) {
        const int64_t shape[] = {kw_min(self->batch, points.count - done), index->columns};
        const kw_view like = kw_view_dense(NULL, index->type, 2, shape);
        kw_buffer queries;
        status = kw_buffer_create(self->device, KW_ON_HOST, &like, &queries, error);
        if (!status && are_ours) status = copy_points(self, done, &queries.view, error);
        if (!status)
            status = kw_peers_broadcast(self->peers, queries.view.data, kw_view_bytes(&like), owner,
                                        error);
        if (!status)
            status = answer(self, &queries.view, points.first + done, are_ours ? done : -1, error);
        kw_buffer_destroy(self->device, &queries);
    }
    return status;
}

static kw_status meet(shared_search *self, kw_shard *shard, kw_error *error) {
    const kw_sweep *sweep = self->sweep;
    const kw_index *index = sweep->index;
    const uint64_t metric =
        index->formula ? kw_formula_hash(index->formula) : (uint64_t)index->metric;
    const kw_agenda agenda = {
        sweep->queries ? "a search" : "a self-search",
        {{"the count of columns", index->columns},
         {"the count of queries", sweep->queries ? sweep->query_count : 0},
         {"k", self->job.k}},
        sweep->queries ? "the metric or the bound" : "the points' type, the metric or the bound",
        kw_hash_real(kw_hash(metric, sweep->queries ? 0 : (uint64_t)index->type), self->job.bound)};
    if (kw_peers_meet(self->peers, &agenda, index->count, shard, error)) return error->status;
    /* A query may be held as it came, and its list three times over. */
    const int64_t query_bytes = kw_size_sum(index->columns * kw_type_size(index->type),
                                            kw_size_product(self->job.k, 3 * sizeof(kw_ranked)));
    self->batch = kw_max(1, kw_stream_room(self->device) / 4 / query_bytes);
    return kw_peers_least(self->peers, &self->batch, error);
}

kw_status kw_sweep_shards(const kw_sweep *sweep, const kw_search_job *goal,
                          const kw_view results[KW_RESULTS], kw_error *error) {
    kw_context *context = sweep->index->context;
    kw_search_tally tally = {0};
    shared_search self = {sweep, kw_context_peers(context), context->device, *goal, results, 0};
    kw_shard shard;
    if (meet(&self, &shard, error)) return error->status;
    const int64_t queries = sweep->queries ? sweep->query_count : shard.total;
    if (kw_sweep_begin(sweep, queries, &self.job, &tally, error)) return error->status;
    self.job.first_index = shard.first;

    kw_status status = sweep->queries ? answer_queries(&self, error) : KW_OK;
    for (int32_t owner = 0; !sweep->queries && owner < self.peers->count && !status; owner++)
        status = answer_points_of(&self, owner, error);
    kw_sweep_explain(sweep, &tally);
    return status;
}
