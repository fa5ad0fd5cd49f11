#include "devices/portable/search/host_judge.h"

#include "devices/cpu/cpu.h"
#include "devices/cpu/search/exact.h"
#include "devices/portable/copy.h"
#include "runtime/pool.h"

enum { QUERIES_PER_ITEM = 32, PAIRS_PER_WORKER = 1024 };

typedef struct seat {
    kw_results results;
    kw_exact exact;
} seat;

/* To the CPU's tiles, it is a radius search of the fetched rows. */
typedef struct hearing {
    kw_match_sink sink;
    const kw_round *round;
    kw_search_job job;
    int64_t pairs, slots, workers;
    uint32_t *rows;  /* those that the list names, each once */
    int32_t *table;  /* hashes a row to its place in `rows`, plus one */
    int32_t *starts; /* query q has places[starts[q]] up to places[starts[q + 1]] */
    int32_t *places;
    double *bounds;
    seat *seats;
} hearing;

static void take_matches(kw_match_sink *sink, const kw_match *matches, int64_t count) {
    const hearing *self = (hearing *)sink;
    kw_match named[KW_COUNT_OF(self->seats->results.matches)];
    for (int64_t i = 0; i < count; i++)
        named[i] = (kw_match){matches[i].query, self->rows[matches[i].index], matches[i].key};
    kw_round_take(self->round, named, count);
}

static void judge_queries(void *argument, int64_t item, int32_t worker) {
    const hearing *self = argument;
    seat *mine = &self->seats[worker];
    const kw_range queries =
        kw_range_piece((kw_range){0, self->job.queries.rows}, item, QUERIES_PER_ITEM);
    const int32_t *starts = self->starts + queries.first;
    if (starts[0] == starts[queries.count]) return;
    mine->results.queries = queries;
    kw_exact_begin(&mine->exact);
    for (int32_t query = 0; query < queries.count; query++)
        for (int32_t at = starts[query]; at < starts[query + 1]; at += KW_BLOCK_ROWS)
            kw_exact_run(&mine->exact, &query, 1, self->places + at,
                         kw_min(KW_BLOCK_ROWS, starts[query + 1] - at));
    kw_results_flush(&mine->results);
}

static int32_t place_of(hearing *self, uint32_t row) {
    int64_t slot = (int64_t)(row * (uint64_t)0x9E3779B1 % (uint64_t)self->slots);
    while (self->table[slot] && self->rows[self->table[slot] - 1] != row)
        slot = (slot + 1) % self->slots;
    if (!self->table[slot]) {
        self->rows[self->job.base.rows++] = row;
        self->table[slot] = (int32_t)self->job.base.rows;
    }
    return self->table[slot] - 1;
}

/* A counting sort by query. */
static void sort_list(hearing *self, const kw_candidate *list) {
    const int64_t queries = self->job.queries.rows;
    for (int64_t i = 0; i < self->pairs; i++)
        self->starts[list[i].query]++;
    for (int64_t query = 0; query < queries; query++) {
        self->starts[query + 1] += self->starts[query];
        self->bounds[query] = kw_round_heap(self->round, query).keys[0];
    }
    for (int64_t i = 0; i < self->pairs; i++)
        self->places[--self->starts[list[i].query]] = place_of(self, list[i].row);
}

static void lay_out(hearing *self, kw_arena *arena) {
    const kw_isa *isa = ((const kw_cpu *)self->round->device->cpu)->isa;
    self->rows = kw_arena_take(arena, self->slots / 2, sizeof *self->rows);
    self->table = kw_arena_take(arena, self->slots, sizeof *self->table);
    self->starts = kw_arena_take(arena, self->job.queries.rows + 1, sizeof *self->starts);
    self->places = kw_arena_take(arena, self->pairs, sizeof *self->places);
    self->job.bounds = self->bounds = kw_arena_take(arena, self->job.queries.rows, sizeof(double));
    self->seats = kw_arena_take(arena, self->workers, sizeof *self->seats);
    for (int64_t worker = 0; worker < self->workers; worker++) {
        seat trial, *mine = self->seats ? &self->seats[worker] : &trial;
        mine->results.job = &self->job;
        kw_exact_init(&mine->exact, isa, &mine->results, QUERIES_PER_ITEM, arena);
    }
}

static kw_status hear(hearing *self, kw_error *error) {
    const kw_round *round = self->round;
    kw_device *device = &round->device->device;
    if (kw_portable_download(device, round->found, round->far.list,
                             self->pairs * KW_SIZE_OF(kw_candidate), error))
        return error->status;
    sort_list(self, (const kw_candidate *)round->found);

    kw_matrix *fetched = &self->job.base;
    char *values = kw_allocate(device->host.memory, fetched->rows * fetched->pitch, error);
    if (!(fetched->data = values)) return KW_NO_MEMORY;
    const kw_status status = kw_portable_fetch_rows(round->device, &round->job->base, self->rows,
                                                    fetched->rows, values, error);
    if (!status)
        kw_pool_run_on(device->host.pool, self->workers,
                       kw_ceil_div(self->job.queries.rows, QUERIES_PER_ITEM), judge_queries, self);
    kw_free(values);
    return status;
}

kw_status kw_host_judge(const kw_round *round, const kw_matrix *queries, kw_error *error) {
    const kw_host *host = &round->device->device.host;
    const kw_matrix *base = &round->job->base;
    hearing self = {{take_matches}, round, .pairs = round->head->listed};
    if (self.pairs == 0) return KW_OK;
    self.job = (kw_search_job){.metric = round->job->metric,
                               .queries = *queries,
                               .base = {.columns = base->columns,
                                        .pitch = base->columns * kw_type_size(base->type),
                                        .type = base->type},
                               .matches = &self.sink};
    self.slots = 2 * kw_min(self.pairs, round->positions) + 1;
    self.workers = kw_clamp(kw_min(self.pairs / PAIRS_PER_WORKER,
                                   kw_portable_allowance(round->device, INT64_MAX) >> 20),
                            1, kw_pool_size(host->pool));
    kw_arena arena = {0};
    lay_out(&self, &arena);
    char *memory = kw_allocate_zeroed(host->memory, arena.bytes, error);
    if (!memory) return KW_NO_MEMORY;
    lay_out(&self, &(kw_arena){memory, 0});
    const kw_status status = hear(&self, error);
    kw_free(memory);
    return status;
}
