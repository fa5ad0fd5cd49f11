#include "devices/cpu/search/walk.h"

#include "base/bits.h"
#include "devices/common/frame.h"
#include "devices/cpu/search/reference.h"
#include "runtime/pool.h"

/* Measured costs, counted in the pairs of a scan. */
enum {
    BUILD_COST = 300, /* of a point */
    WALK_COST = 6,    /* of a pair in a group that is opened */
    WORK_PER_ITEM = 1 << 14,
    BACKLOG_BYTES = 16 << 20 /* of all threads */
};

typedef struct walk {
    const kw_tree *tree;
    kw_box_kernel *to_points, *to_boxes;
    kw_results *results;
    int64_t query, work;
    double place[KW_TREE_MOST_COLUMNS];
    double limit; /* the greatest sum that can still give a wanted key */
} walk;

/* Cosine's sums are squared gaps between unit vectors, of which one may be rounded to f32. */
static double limit_of(const walk *self) {
    const kw_metric metric = self->results->job->metric;
    const double bound = kw_results_bound(self->results, self->query);
    if (metric != KW_COSINE) return kw_sum_limit(metric, bound);
    const double reach = kw_frame_reach(metric, self->tree->columns, 1, bound) + 0x1p-23;
    return reach * reach;
}

static void offer_points(walk *self, const int32_t *rows, const double *sums, uint64_t wanted) {
    const kw_search_job *job = self->results->job;
    while (wanted) {
        const int i = kw_pop_bit(&wanted);
        if (!(sums[i] <= self->limit) || (job->mask && !job->mask[rows[i]])) continue;
        double key = job->metric == KW_EUCLIDEAN ? sqrt(sums[i]) : sums[i];
        if (job->metric == KW_COSINE) {
            key = kw_reference_key(job, kw_results_query(self->results, self->query), rows[i]);
            self->work += KW_TREE_WIDTH;
        }
        kw_results_offer(self->results, self->query, rows[i], key);
        self->limit = limit_of(self);
    }
}

/* Whether a box within the limit can at best tie with the worst neighbour, and lose on its index.
 * That spares a query all but the first copies of a point. */
static bool loses_ties(const walk *self, double sum, int32_t least_row) {
    const kw_search_job *job = self->results->job;
    if (job->matches || job->metric == KW_COSINE) return false;
    const kw_heap heap = kw_heap_at(self->results->heaps, self->query);
    return (job->metric == KW_EUCLIDEAN ? sqrt(sum) : sum) >= heap.keys[0] &&
           (uint64_t)(job->first_index + least_row) >= (uint64_t)heap.indices[0];
}

/* Takes the nearest of the wanted boxes out of them, and with it all that are past the limit. */
static int take_nearest(const double *sums, double limit, uint64_t *wanted) {
    uint64_t rest = *wanted;
    int nearest = kw_pop_bit(&rest);
    for (double least = sums[nearest]; rest;) {
        const int i = kw_pop_bit(&rest);
        nearest = sums[i] < least ? i : nearest;
        least = sums[i] < least ? sums[i] : least;
        *wanted ^= (uint64_t)(sums[i] > limit) << i;
    }
    *wanted &= ~((uint64_t)1 << nearest);
    return nearest;
}

static void open_group(walk *self, int height, int64_t group) {
    const kw_tree_level *level = &self->tree->levels[height];
    const int64_t first = group * KW_TREE_WIDTH, at = group * kw_tree_group_bytes(self->tree);
    KW_PREFETCH(level->rows + first);
    double sums[KW_TREE_WIDTH];
    uint64_t wanted = (height == 0 ? self->to_points : self->to_boxes)(
                          sums, self->place, level->lows + at, level->highs + at,
                          self->tree->columns, self->limit) &
                      kw_low_bits(kw_min(KW_TREE_WIDTH, level->count - first));
    self->work += KW_TREE_WIDTH;
    if (height == 0) {
        offer_points(self, level->rows + first, sums, wanted);
        return;
    }
    while (wanted) {
        const int i = take_nearest(sums, self->limit, &wanted);
        if (!(sums[i] > self->limit) && !loses_ties(self, sums[i], level->rows[first + i]))
            open_group(self, height - 1, first + i);
    }
}

int64_t kw_walk(const kw_isa *isa, const kw_tree *tree, kw_results *results, int64_t query) {
    const kw_search_job *job = results->job;
    const kw_fold fold =
        job->metric == KW_COSINE ? KW_FOLD_SQUARED_GAP : kw_metric_fold(job->metric);
    const kw_box_kernels *kernels = &isa->boxes[tree->type];
    walk self = {tree, kernels->to_points[fold], kernels->to_boxes[fold], results, .query = query};
    kw_tree_place(&job->queries, results->queries.first + query, job->metric, self.place);
    for (int64_t c = 0; c < tree->columns; c++)
        if (isnan(self.place[c])) return 0;
    self.limit = limit_of(&self);
    open_group(&self, tree->top, 0);
    return self.work;
}

/* ---- Choosing ---- */

/* The pairs that a query meets among many Gaussian points: a fit to measurements. */
static double expected_work(int64_t columns, int64_t k) {
    const double d = (double)columns;
    return 64 + pow(pow((double)k, 1 / d) + 0.8 * pow(KW_TREE_WIDTH, 1 / d), d);
}

bool kw_tree_pays(const kw_matrix *base, kw_metric metric, int64_t queries, int64_t k) {
    if (base->columns > KW_TREE_MOST_COLUMNS || base->rows > 1 << KW_TREE_ROW_BITS) return false;
    if (metric == KW_COSINE && base->columns == 1) return false; /* there are only ties */
    if (queries <= BUILD_COST) return false;
    const double rows = (double)base->rows;
    const double saved = rows - WALK_COST * expected_work(base->columns, k);
    return saved * (double)queries > BUILD_COST * rows;
}

static bool rules_out_enough(const kw_isa *isa, const kw_tree *tree, const kw_matrix *base,
                             kw_metric metric) {
    enum { QUERIES = 8, K = 2 };
    const kw_search_job job = {.metric = metric, .queries = *base, .base = *base, .k = K};
    double keys[K];
    int64_t indices[K], work = 0;
    kw_results results = {.job = &job, .heaps = {keys, indices, K}};
    for (int64_t i = 0; i < QUERIES; i++) {
        results.queries.first = i * base->rows / QUERIES;
        kw_best_open(results.heaps, INFINITY);
        work += kw_walk(isa, tree, &results, 0);
    }
    return WALK_COST * work < 2 * base->rows * QUERIES; /* what defeats boxes seldom suits codes */
}

kw_status kw_tree_try(const kw_cpu *cpu, const kw_matrix *base, kw_metric metric,
                      int64_t most_bytes, kw_tree **created, kw_error *error) {
    *created = NULL;
    if (kw_tree_bytes(base) > most_bytes) return KW_OK;
    kw_tree *tree = NULL;
    const kw_status status = kw_tree_create(&cpu->device.host, base, metric, &tree, error);
    if (!status && rules_out_enough(cpu->isa, tree, base, metric))
        *created = tree;
    else
        kw_free(tree);
    return status;
}

/* Among a share p of the rows, a walk must go as far as for k / p neighbours. */
bool kw_walk_suits_mask(const kw_search_job *job) {
    if (!job->mask) return true;
    const double enough = sqrt(4.0 * WALK_COST * (double)job->k * (double)job->base.rows);
    int64_t allowed = 0;
    for (int64_t row = 0; row < job->base.rows && (double)allowed < enough; row++)
        allowed += job->mask[row] != 0;
    return (double)allowed >= enough;
}

/* ---- A job ---- */

typedef struct sharing {
    const kw_cpu *cpu;
    const kw_tree *tree;
    const kw_search_job *job;
    const int32_t *order; /* of the queries, or NULL */
    int64_t item_queries;
    kw_backlog *backlogs; /* of each worker, or NULL */
    _Atomic int64_t work;
} sharing;

static void walk_item(void *argument, int64_t item, int32_t worker) {
    sharing *shared = argument;
    const kw_search_job *job = shared->job;
    kw_progress *progress = shared->cpu->device.host.progress;
    const kw_range turns =
        kw_range_piece((kw_range){0, job->queries.rows}, item, shared->item_queries);
    const kw_heap heaps = {job->distances, job->indices, job->k};
    kw_results results = {.job = job, .queries.count = 1};
    if (shared->backlogs) results.backlog = shared->backlogs[worker];
    int64_t work = 0;
    for (int64_t i = turns.first; i < kw_range_end(turns) && !kw_progress_cancelled(progress);
         i++) {
        results.queries.first = shared->order ? shared->order[i] : i;
        if (job->k > 0) results.heaps = kw_heap_at(heaps, results.queries.first);
        if (shared->order && i + 1 < job->queries.rows) {
            const int64_t next = shared->order[i + 1];
            KW_PREFETCH(kw_matrix_row(&job->queries, next));
            if (job->k > 0) kw_best_prefetch(kw_heap_at(heaps, next));
        }
        if (job->opens) kw_best_open(results.heaps, job->bound);
        work += kw_walk(shared->cpu->isa, shared->tree, &results, 0);
        kw_results_settle(&results, 0);
        if (job->closes) kw_best_close(results.heaps, job->metric);
    }
    kw_results_flush(&results);
    shared->work += work;
    kw_progress_advance(progress, turns.count * job->base.rows);
}

static void lay_out(sharing *shared, int64_t workers, int64_t capacity, kw_arena *arena) {
    shared->backlogs = kw_arena_take(arena, workers, sizeof *shared->backlogs);
    for (int64_t i = 0; i < workers; i++) {
        const kw_backlog backlog = kw_backlog_take(arena, 1, capacity);
        if (arena->base) shared->backlogs[i] = backlog;
    }
}

/* They are short, since a walk needs its bound to be fresh. */
static kw_status make_backlogs(sharing *shared, int64_t workers, kw_error *error) {
    kw_memory *memory = shared->cpu->device.host.memory;
    const int64_t room = kw_min(BACKLOG_BYTES, kw_memory_spare(memory) / 2);
    const int64_t capacity = kw_clamp(room / workers / (2 * KW_SIZE_OF(kw_neighbour)), 1,
                                      kw_ceil_div(shared->job->k, 2));
    kw_arena arena = {0};
    lay_out(shared, workers, capacity, &arena);
    arena = (kw_arena){kw_allocate(memory, arena.bytes, error), 0};
    if (!arena.base) return KW_NO_MEMORY;
    lay_out(shared, workers, capacity, &arena);
    return KW_OK;
}

kw_status kw_walk_job(const kw_cpu *cpu, const kw_tree *tree, const kw_search_job *job,
                      kw_error *error) {
    const kw_host *host = &cpu->device.host;
    /* A self-join takes its queries in the tree's order, so each finds its boxes in the cache. */
    const bool joins = job->queries.data == job->base.data && job->queries.rows == job->base.rows;
    const double each = expected_work(tree->columns, job->k);
    sharing shared = {cpu, tree, job, joins ? tree->levels[0].rows : NULL,
                      .item_queries = (int64_t)(WORK_PER_ITEM / each) + 1};
    const int64_t items = kw_ceil_div(job->queries.rows, shared.item_queries);
    const int64_t workers = kw_min(items, kw_pool_size(host->pool));
    if (job->k > KW_SHORT_LIST && make_backlogs(&shared, workers, error)) return KW_NO_MEMORY;
    kw_pool_run(host->pool, items, walk_item, &shared);
    kw_free(shared.backlogs);
    job->tally->screen = "box";
    job->tally->components = tree->columns;
    job->tally->reranked += shared.work;
    return kw_progress_check(host->progress, error);
}
