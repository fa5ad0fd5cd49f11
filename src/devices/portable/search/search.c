#include "devices/portable/search/search.h"

#include "devices/portable/copy.h"
#include "devices/portable/families.h"
#include "devices/portable/search/host_judge.h"
#include "devices/portable/search/judge.h"
#include "devices/portable/search/screen.h"
#include "runtime/pool.h"

enum {
    WORKING_BYTES = 128 << 20, /* a quarter for each side's codes, and the rest for lists */
    PAIR_BYTES = 64,
    FEWEST_WANTED = 1 << 15, /* pairs in a list that are worth a round's waits */
    MOST_PAIRS = 1 << 30,    /* in a round, so that its counts cannot wrap */
    QUERIES_PER_ITEM = 1 << 11
};

typedef struct search {
    kw_round round;
    const kw_labelling *labelling;
    bool has_f64, screens;
    kw_matrix host_queries; /* the block, for the host's judge */
    char *fetched_queries;
} search;

static bool fetches_queries(const search *self) {
    return !self->has_f64 && !self->labelling;
}

static void plan(search *self) {
    kw_round *round = &self->round;
    const kw_search_job *job = round->job;
    const int64_t quarter = kw_portable_allowance(round->device, WORKING_BYTES) / 4;
    /* Without f64, the host has the points of a round in their own types too. */
    const int64_t widest = kw_max(kw_type_size(job->base.type), kw_type_size(job->queries.type));
    const int64_t codes = self->screens && round->lens.works ? KW_SIZE_OF(float) : 0;
    const int64_t point_bytes = job->base.columns * (codes + (self->has_f64 ? 0 : widest)) + 32;
    const int64_t size = round->heaps.size = kw_max(job->k, 1);
    const int64_t pairs = kw_size_product(job->queries.rows, job->base.rows);
    round->capacity = kw_clamp(2 * quarter / PAIR_BYTES, 1, kw_max(pairs, 1));
    const int64_t most = kw_min(quarter / point_bytes, round->capacity / 4 / size);
    const int64_t blocks =
        pairs > round->capacity
            ? kw_ceil_div(job->queries.rows, kw_max(most, 1))
            : kw_ceil_div(job->queries.rows, kw_max(1, quarter / kw_max(point_bytes, 16 * size)));
    round->most_queries = kw_ceil_div(job->queries.rows, blocks);
    round->capacity = kw_max(round->capacity, round->most_queries);
    round->most_positions = kw_clamp(quarter / point_bytes, 1, kw_max(job->base.rows, 1));
}

static void lay_out_far(search *self, kw_arena *arena) {
    kw_round *round = &self->round;
    const int64_t columns = self->screens && round->lens.works ? round->job->base.columns : 0;
    const int64_t queries = kw_code_pitch(round->most_queries);
    const int64_t points = kw_code_pitch(round->most_positions);
    round->far.centre = kw_arena_take(arena, columns, sizeof(double));
    round->far.query_codes = kw_arena_take(arena, queries * columns, sizeof(float));
    round->far.query_squares = kw_arena_take(arena, queries, sizeof(float));
    round->far.point_codes = kw_arena_take(arena, points * columns, sizeof(float));
    round->far.point_squares = kw_arena_take(arena, points, sizeof(float));
    round->far.found = kw_arena_take(arena, self->has_f64 * round->capacity, sizeof(kw_finding));
    round->far.limits = kw_arena_take(arena, 1 + queries, sizeof(kw_limit));
    round->far.list = kw_arena_take(arena, round->capacity, sizeof(kw_candidate));
}

static void lay_out_near(search *self, kw_arena *arena) {
    kw_round *round = &self->round;
    const kw_matrix *queries = &round->job->queries;
    const int64_t entries = kw_size_product(round->most_queries, round->heaps.size);
    round->heaps.keys = kw_arena_take(arena, entries, sizeof(double));
    round->heaps.indices = kw_arena_take(arena, entries, sizeof(int64_t));
    round->query_squares = kw_arena_take(arena, round->most_queries, sizeof(float));
    round->head = kw_arena_take(arena, 1 + round->most_queries, sizeof(kw_limit));
    round->found = kw_arena_take(arena, round->capacity, sizeof(kw_finding));
    self->fetched_queries =
        kw_arena_take(arena, fetches_queries(self) * round->most_queries * queries->columns,
                      kw_type_size(queries->type));
}

/* ---- A round ---- */

static void for_each_query(search *self, kw_loop_body *body) {
    kw_pool_run(self->round.device->device.host.pool,
                kw_ceil_div(self->round.queries.rows, QUERIES_PER_ITEM), body, self);
}

static int64_t end_of_item(const kw_round *round, int64_t item) {
    return kw_min((item + 1) * QUERIES_PER_ITEM, round->queries.rows);
}

static void find_limits(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const search *self = argument;
    const kw_round *round = &self->round;
    kw_limit *limits = (kw_limit *)(round->head + 1);
    for (int64_t query = item * QUERIES_PER_ITEM; query < end_of_item(round, item); query++) {
        const kw_heap heap = kw_round_heap(round, query);
        const int64_t row = heap.indices[0] - round->job->first_index;
        limits[query] =
            (kw_limit){self->screens ? kw_screen_threshold(round, query, heap.keys[0]) : 0,
                       heap.indices[0] < 0 ? UINT32_MAX : (uint32_t)kw_clamp(row, 0, UINT32_MAX),
                       heap.keys[0]};
    }
}

/* `listed` pairs are in the list already. */
static kw_status send_limits(search *self, int64_t listed, kw_error *error) {
    kw_round *round = &self->round;
    *round->head = (kw_round_head){.listed = (uint32_t)listed};
    for_each_query(self, find_limits);
    return kw_portable_upload(&round->device->device, round->far.limits, round->head,
                              (1 + round->queries.rows) * KW_SIZE_OF(kw_limit), error);
}

/* Takes the list, of at most `listed` pairs, or if that is 0 the whole slice, into the results. If
 * the head then shows that a list overflowed, it has taken nothing. */
static kw_status judge(search *self, int64_t listed, kw_error *error) {
    kw_round *round = &self->round;
    if ((self->has_f64 && kw_judge_run(round, listed, error)) ||
        kw_portable_download(&round->device->device, round->head, round->far.limits,
                             sizeof *round->head, error))
        return error->status;
    if (kw_max(round->head->listed, round->head->found) > round->capacity) return KW_OK;
    round->job->tally->reranked += round->head->listed;
    return self->has_f64 ? kw_judge_collect(round, error)
                         : kw_host_judge(round, &self->host_queries, error);
}

static kw_status take_hints(search *self, kw_error *error) {
    kw_round *round = &self->round;
    const int64_t count = round->queries.rows;
    const int64_t *hints = self->labelling->labels + round->first_query;
    kw_candidate *list = (kw_candidate *)round->found;
    for (int64_t query = 0; query < count; query++)
        list[query] =
            (kw_candidate){(uint32_t)query, (uint32_t)(hints[query] - round->job->first_index)};
    round->positions = round->job->base.rows;
    if (send_limits(self, count, error) ||
        kw_portable_upload(&round->device->device, round->far.list, list,
                           count * KW_SIZE_OF(kw_candidate), error))
        return error->status;
    return judge(self, count, error);
}

/* Of the points after the first `seen`, about k / seen beat a query's bound. */
static int64_t slice_after(const search *self, int64_t seen, bool screens) {
    const kw_round *round = &self->round;
    const int64_t queries = round->queries.rows, k = round->job->k;
    const int64_t longest =
        kw_min(screens ? round->most_positions : INT32_MAX, MOST_PAIRS / queries);
    if (k == 0) return longest;
    const int64_t wanted = kw_min(FEWEST_WANTED, round->capacity / 2) / queries;
    const double each = (double)kw_max(kw_size_product(2, k), wanted);
    return (int64_t)fmin((double)longest, each * fmax(1, (double)seen / (double)k));
}

static kw_status take_part(search *self, int64_t seen, kw_error *error) {
    kw_round *round = &self->round;
    const kw_search_job *job = round->job;
    bool screens = self->screens;
    int64_t ceiling = INT32_MAX; /* lowered where the lists overflow */
    for (round->first_position = 0; round->first_position < job->base.rows;) {
        const int64_t slice = slice_after(self, seen + round->first_position, screens);
        round->positions = kw_min(kw_min(slice, ceiling), job->base.rows - round->first_position);
        const int64_t pairs = round->queries.rows * round->positions;
        if (send_limits(self, 0, error) || (screens && kw_screen_run(round, error)) ||
            judge(self, screens ? kw_min(pairs, round->capacity) : 0, error))
            return error->status;

        const int64_t most = kw_max(round->head->listed, round->head->found);
        if (most <= round->capacity) {
            job->tally->plain += screens ? 0 : pairs;
            kw_progress_advance(round->device->device.host.progress, pairs);
            round->first_position += round->positions;
            if (most < round->capacity / 4) ceiling = kw_min(2 * ceiling, INT32_MAX);
        } else if (screens && self->has_f64 && most > pairs / 16 && job->k > 0) {
            screens = false; /* the data defeats it */
        } else {
            ceiling = kw_max(1, round->positions * round->capacity / (2 * most));
        }
    }
    return KW_OK;
}

/* ---- A block ---- */

/* Between parts, the job's results hold the heaps. */
static kw_status move_heaps(const kw_round *round, bool to_device, kw_error *error) {
    kw_device *device = &round->device->device;
    const kw_search_job *job = round->job;
    const int64_t first = round->first_query * job->k, bytes = round->queries.rows * job->k * 8;
    void *near[] = {round->heaps.keys, round->heaps.indices};
    void *far[] = {job->distances + first, job->indices + first};
    kw_status status = KW_OK;
    for (int i = 0; i < 2 && !status; i++)
        status = to_device ? kw_portable_upload(device, far[i], near[i], bytes, error)
                           : kw_portable_download(device, near[i], far[i], bytes, error);
    return status;
}

static kw_status open_block(search *self, kw_error *error) {
    kw_round *round = &self->round;
    const kw_search_job *job = round->job;
    if (job->k > 0 && !job->opens) return move_heaps(round, false, error);
    for (int64_t at = 0; at < round->queries.rows * round->heaps.size; at++) {
        round->heaps.keys[at] = job->bound;
        round->heaps.indices[at] = -1;
    }
    if (!job->bounds) return KW_OK;
    return kw_portable_download(&round->device->device, round->heaps.keys,
                                job->bounds + round->first_query,
                                round->queries.rows * KW_SIZE_OF(double), error);
}

static void sort_heaps(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const kw_round *round = &((const search *)argument)->round;
    for (int64_t query = item * QUERIES_PER_ITEM; query < end_of_item(round, item); query++)
        kw_heap_close(kw_round_heap(round, query), round->job->metric);
}

static kw_status close_block(search *self, kw_error *error) {
    const kw_round *round = &self->round;
    if (self->labelling)
        memcpy(self->labelling->labels + round->first_query, round->heaps.indices,
               (size_t)round->queries.rows * sizeof(int64_t));
    if (self->labelling || round->job->k == 0) return KW_OK;
    if (round->job->closes) for_each_query(self, sort_heaps);
    return move_heaps(round, true, error);
}

static kw_matrix block_of(const kw_round *round, kw_matrix queries) {
    queries.data = kw_matrix_row(&queries, round->first_query);
    queries.rows = kw_min(round->most_queries, queries.rows - round->first_query);
    return queries;
}

static kw_status search_block(search *self, kw_error *error) {
    kw_round *round = &self->round;
    const kw_search_job *job = round->job;
    const kw_matrix *queries = &round->queries;
    if (self->labelling) self->host_queries = block_of(round, self->labelling->queries);
    if (fetches_queries(self)) {
        self->host_queries = *queries;
        self->host_queries.data = self->fetched_queries;
        self->host_queries.pitch = queries->columns * kw_type_size(queries->type);
        if (kw_portable_fetch_rows(round->device, queries, NULL, queries->rows,
                                   self->fetched_queries, error))
            return error->status;
    }
    const bool hinted = self->labelling && self->labelling->hinted;
    if ((self->screens && kw_screen_take_queries(round, error)) ||
        (hinted && take_hints(self, error)))
        return error->status;
    return take_part(self, hinted ? job->base.rows : job->opens ? 0 : job->first_index, error);
}

static kw_status take_blocks(search *self, kw_error *error) {
    kw_round *round = &self->round;
    const kw_search_job *job = round->job;
    const bool has_points = job->base.rows > 0;
    if (has_points && self->screens && kw_screen_focus(round, error)) return error->status;
    for (; round->first_query < job->queries.rows; round->first_query += round->most_queries) {
        round->queries = block_of(round, job->queries);
        if (open_block(self, error) || (has_points && search_block(self, error)) ||
            close_block(self, error))
            return error->status;
    }
    return KW_OK;
}

kw_status kw_portable_find(kw_portable *portable, const kw_search_job *job,
                           const kw_labelling *labelling, kw_error *error) {
    if (job->method != KW_METHOD_AUTO &&
        kw_portable_check_type(portable, KW_F64, "the plain method", error))
        return KW_UNSUPPORTED;
    search self = {{portable, job, .shuffle = {kw_max(job->base.rows, 1), 1}},
                   labelling,
                   .has_f64 = portable->backend->has_f64};
    kw_round *round = &self.round;
    if (job->base.rows > 0 && job->base.rows <= 1 << 22) /* as kernels/shuffle.cl needs */
        round->shuffle = kw_shuffle_of(job->base.rows);
    round->lens = (kw_lens){kw_screen_takes(portable->backend, job->base.columns), .real = KW_F32};
    self.screens = !self.has_f64 || (job->method == KW_METHOD_AUTO && round->lens.works);
    if (self.screens) {
        job->tally->screen = "f32";
        job->tally->components = round->lens.works ? job->base.columns : 0;
    }
    plan(&self);

    kw_arena near = {0}, far = {0};
    lay_out_near(&self, &near);
    lay_out_far(&self, &far);
    kw_loan loan = {0};
    char *memory = kw_allocate(portable->device.host.memory, near.bytes, error);
    kw_status status =
        memory ? kw_portable_borrow(portable, far.bytes, &loan, error) : KW_NO_MEMORY;
    if (!status) {
        lay_out_near(&self, &(kw_arena){memory, 0});
        lay_out_far(&self, &(kw_arena){loan.data, 0});
        status = take_blocks(&self, error);
    }
    kw_portable_give_back(portable, &loan);
    kw_free(memory);
    return status;
}

/* Codes take twice the memory that an index may keep, and little time beside the tiles. */
static kw_status sketch(kw_device *device, const kw_matrix *base, kw_metric metric,
                        kw_sketch **made, kw_error *error) {
    (void)device, (void)base, (void)metric, (void)error;
    *made = NULL;
    return KW_OK;
}

static void discard(kw_device *device, kw_sketch *none) {
    (void)device, (void)none;
}

static kw_status search_part(kw_device *device, const kw_search_job *job, kw_error *error) {
    return kw_portable_find(kw_portable_of(device), job, NULL, error);
}

const kw_search_table kw_portable_search = {
    .sketch = sketch, .discard = discard, .search = search_part};
