#include "devices/cpu/search/rough.h"

#include "base/bits.h"
#include "devices/common/frame.h"
#include "devices/cpu/search/costs.h"

enum {
    MOST_QUERIES = 96,          /* in hand: a slab of each stays in L2 */
    SLAB_CELLS = 1024,          /* a few rows' stay in L1 */
    LONE_SLAB_CELLS = 8192,     /* for one query, whose own stays there */
    PITCH = KW_BLOCK_ROWS + 16, /* so that the queries' scores start on different cache sets */
    WORDS = KW_BLOCK_ROWS / KW_SIFTED_TOGETHER,
    PREFETCH_BYTES = 8192,
    MOST_COLUMNS = 1 << 24, /* keeps the slack small */
    MOST_PIVOTS = 24,
    LONGEST_REST = 5,
    EXPANDED_COLUMNS = 512, /* and queries, at least: otherwise arithmetic is not what costs */
    EXPANDED_QUERIES = 96,
    TRIED_QUERIES = 6 /* in the first expansion */
};

/* Squared lengths between these keep products far from overflow, and their underflow negligible. */
#define LEAST_SQUARES 0x1p-60F
#define MOST_SQUARES 0x1p100F

static kw_rough_kernel *kernel_for(const kw_isa *isa, const kw_search_job *job, kw_fold fold) {
    if (job->method != KW_METHOD_AUTO || job->queries.type > KW_F16 || job->base.type > KW_F16 ||
        job->base.columns > MOST_COLUMNS)
        return NULL;
    return isa->rough->fold[job->queries.type][job->base.type][fold];
}

static int64_t lanes_for(const kw_isa *isa, const kw_search_job *job) {
    return job->queries.type == KW_F64 ? isa->rough->lanes / 2 : isa->rough->lanes;
}

/* Of a pair, with its share of the re-ranks. */
static double cost_of(const kw_isa *isa, const kw_search_job *job) {
    if (!kernel_for(isa, job, kw_metric_fold(job->metric))) return INFINITY;
    const int64_t steps = kw_ceil_div(job->base.columns, lanes_for(isa, job)) + 3;
    return (double)(steps * isa->rough->lanes) / 2 + kw_neighbour_cost(isa, job);
}

double kw_scan_cost(const kw_isa *isa, const kw_search_job *job) {
    return fmin(cost_of(isa, job), kw_plain_cost(isa, job->base.columns, job->queries.rows));
}

void kw_rough_init(kw_rough *rough, kw_exact *exact, int64_t most_queries, kw_arena *arena) {
    const kw_search_job *job = exact->results->job;
    *rough = (kw_rough){.exact = exact};
    if (cost_of(exact->isa, job) >= kw_plain_cost(exact->isa, job->base.columns, most_queries))
        return;
    const kw_fold fold = kw_metric_fold(job->metric);
    rough->fold = kernel_for(exact->isa, job, fold);
    if (fold == KW_FOLD_SQUARED_GAP && job->base.columns >= EXPANDED_COLUMNS &&
        most_queries >= EXPANDED_QUERIES) {
        rough->expansion = kernel_for(exact->isa, job, KW_FOLD_PRODUCT);
        exact->measures = true;
    }
    rough->rows = kw_arena_take(arena, KW_BLOCK_ROWS, sizeof *rough->rows);
    const int64_t queries = kw_min(most_queries, MOST_QUERIES);
    rough->slab_cells =
        kw_even_step(job->base.columns, queries == 1 ? LONE_SLAB_CELLS : SLAB_CELLS, 16);
    const int64_t bytes = rough->slab_cells * kw_type_size(job->queries.type);
    rough->copy_pitch =
        kw_round_up(bytes, 64) | 64; /* so that they start on different cache sets */
    rough->copies = kw_arena_take(arena, queries, rough->copy_pitch);
    rough->scores = kw_arena_take(arena, queries * PITCH, sizeof(float));
    rough->lengths = kw_arena_take(arena, KW_BLOCK_ROWS, sizeof(float));
}

/* Some queries against a block of rows. */
typedef struct batch {
    kw_rough *rough;
    const kw_search_job *job;
    kw_rough_kernel *fold;
    bool is_product;
    const int32_t *rows;
    int64_t row_count, padded_count; /* the second to KW_SIFTED_TOGETHER */
    int64_t most_survivors;          /* of a query: more are better left to the next way */
    double slack;                    /* twice what rounding can take of a sum of magnitudes */
} batch;

static void fold_queries(const batch *self, const int32_t *queries, int64_t count) {
    kw_rough *rough = self->rough;
    const kw_matrix *base = &self->job->base;
    const int64_t size = kw_type_size(self->job->queries.type);
    for (int64_t i = 0; i < count; i++) {
        memset(rough->scores + i * PITCH, 0, (size_t)self->padded_count * sizeof(float));
    }
    const int64_t step = rough->slab_cells;
    const int64_t rows_ahead = kw_ceil_div(PREFETCH_BYTES, step * kw_type_size(base->type));
    kw_rough_slab slab = {.queries = {rough->copies, rough->copy_pitch},
                          .rows = rough->rows,
                          .query_count = count,
                          .row_count = kw_round_up(self->row_count, KW_ROUGH_ROWS),
                          .ahead = kw_round_up(rows_ahead, KW_ROUGH_ROWS) * base->pitch,
                          .sums = rough->scores,
                          .pitch = PITCH,
                          .squares = rough->lengths};
    if (self->is_product) memset(rough->lengths, 0, (size_t)self->padded_count * sizeof(float));
    for (int64_t i = 0; i * step < base->columns; i++) {
        slab.cells = kw_range_piece((kw_range){0, base->columns}, i, step);
        for (int64_t q = 0; q < count; q++)
            memcpy(rough->copies + q * rough->copy_pitch,
                   kw_results_query(rough->exact->results, queries[q]) + slab.cells.first * size,
                   (size_t)(slab.cells.count * size));
        self->fold(&slab);
    }
    if (self->is_product)
        rough->exact->isa->rough->take_roots(rough->lengths, self->padded_count, LEAST_SQUARES,
                                             MOST_SQUARES);
}

/* NaN if it is out of range. */
static double length_of(const batch *self, int32_t query) {
    const kw_length length = self->rough->exact->query_lengths[query];
    const double squares = length.squares / length.unit / length.unit;
    return squares > LEAST_SQUARES && squares < MOST_SQUARES ? sqrt(squares) : NAN;
}

/* Turns a query's products into scores, of which less is better. Returns about how far those of
 * equal keys may lie apart. */
static double score_products(const batch *self, double length, float *restrict scores) {
    const float *restrict lengths = self->rough->lengths;
    const float gain = (float)(-1 / length), doubt = (float)(self->slack * length);
    if (self->job->metric == KW_COSINE) {
        for (int64_t j = 0; j < self->padded_count; j++)
            scores[j] = scores[j] * gain / lengths[j];
        return 2 * self->slack;
    }
    if (self->job->metric != KW_DOT) {
        const float own = (float)length, squares = own * own, slack = (float)self->slack;
        for (int64_t j = 0; j < self->padded_count; j++) {
            const float reach = own + lengths[j];
            scores[j] = squares + lengths[j] * lengths[j] - 2 * scores[j] - slack * reach * reach;
        }
        return 8 * self->slack * length * length;
    }
    for (int64_t j = 0; j < self->padded_count; j++)
        scores[j] = -scores[j] - doubt * lengths[j];
    return isnan(lengths[0]) ? 0 : doubt * lengths[0];
}

/* Allows for a score's own rounding, underflow and overflow. */
static float loosen(const batch *self, double limit) {
    limit += fabs(limit) * self->slack + 0x1p-100;
    return limit < MOST_SQUARES ? (float)(limit > -0x1p120 ? limit : -0x1p120) : INFINITY;
}

/* No pair that the query still wants scores more. */
static float limit_of(const batch *self, int32_t query) {
    const kw_metric metric = self->job->metric;
    const double bound = kw_results_bound(self->rough->exact->results, query);
    return loosen(self,
                  metric == KW_COSINE ? bound - 1 + 2 * self->slack : kw_sum_limit(metric, bound));
}

/* Marks the rows that score no more than the limit, and returns their number. */
static int64_t sift(const batch *self, const float *scores, float limit, uint64_t *masks) {
    const int64_t last = self->padded_count / KW_SIFTED_TOGETHER - 1;
    const int64_t count =
        self->rough->exact->isa->rough->sift(masks, scores, self->padded_count, limit);
    const uint64_t padding =
        masks[last] & ~kw_low_bits(self->row_count - last * KW_SIFTED_TOGETHER);
    masks[last] ^= padding;
    return count - kw_count_bits(padding);
}

/* Narrows the `count` marked rows to not many more than the `wanted` best, by quickselect on the
 * masks, and returns their limit. Ties and NaNs may defeat it, which costs only time. */
static float keep_best(const batch *self, const float *scores, float limit, int64_t wanted,
                       uint64_t *marked, int64_t count) {
    const int64_t words = self->padded_count / KW_SIFTED_TOGETHER;
    const int64_t enough = kw_round_up(wanted + wanted / 4, KW_GAP_ROWS);
    uint64_t sure[WORDS] = {0}, trial[WORDS];
    for (int64_t turn = 0, word = words / 2; turn < MOST_PIVOTS && count > enough; turn++) {
        while (marked[word] == sure[word])
            word = word + 1 < words ? word + 1 : 0;
        uint64_t open = marked[word] ^ sure[word];
        const float pivot = scores[word * KW_SIFTED_TOGETHER + kw_pop_bit(&open)];
        const int64_t passed = sift(self, scores, pivot, trial);
        word = (word + 5) % words;
        if (passed >= count) continue;
        memcpy(passed < wanted ? sure : marked, trial, (size_t)words * sizeof *trial);
        if (passed < wanted) continue;
        count = passed;
        limit = pivot;
    }
    return limit;
}

static void rerank(const batch *self, int32_t query, const uint64_t *masks) {
    int32_t rows[KW_BLOCK_ROWS];
    int64_t count = 0;
    for (int64_t first = 0; first < self->padded_count; first += KW_SIFTED_TOGETHER)
        for (uint64_t mask = *masks++; mask;)
            rows[count++] = self->rows[first + kw_pop_bit(&mask)];
    for (int64_t first = 0; first < count; first += KW_GAP_ROWS)
        kw_exact_rerank(self->rough->exact, query, rows + first,
                        kw_min(KW_GAP_ROWS, count - first));
    self->rough->reranked += count;
}

/* The expansion saves too little to pay for more re-ranks, so its doubt must be a small share of
 * the scores that matter. */
static bool is_blurred(const batch *self, double doubt, float limit) {
    return self->fold == self->rough->expansion && !(doubt <= 0x1p-8 * limit);
}

/* False if the query is left to the next way. Where many rows pass, the best go first: their exact
 * keys then rule out most of the others. */
static bool admit(const batch *self, int32_t query, float *scores) {
    const kw_search_job *job = self->job;
    double doubt = 0;
    if (self->is_product) {
        const double length = length_of(self, query);
        if (isnan(length)) return false;
        doubt = score_products(self, length, scores);
    }
    uint64_t masks[WORDS], best[WORDS];
    const float limit = limit_of(self, query);
    if (is_blurred(self, doubt, limit)) return false;
    const int64_t count = sift(self, scores, limit, masks);
    const int64_t wanted = job->k + (job->skip != KW_SKIP_NONE);
    if (job->k == 0 || count <= 2 * wanted + KW_GAP_ROWS) {
        if (count > 0 && count <= self->most_survivors) rerank(self, query, masks);
        return count <= self->most_survivors;
    }
    memcpy(best, masks, sizeof best);
    const float tighter = keep_best(self, scores, limit, wanted, best, count);
    if (is_blurred(self, doubt, tighter) ||
        sift(self, scores, loosen(self, tighter + doubt), masks) > self->most_survivors)
        return false;
    rerank(self, query, best);
    kw_results_settle(self->rough->exact->results, query);
    (void)sift(self, scores, limit_of(self, query), masks);
    for (int64_t word = 0; word < self->padded_count / KW_SIFTED_TOGETHER; word++)
        masks[word] &= ~best[word];
    rerank(self, query, masks);
    return true;
}

/* Lists the queries that it leaves from `left` on, which may be `queries`; returns their number. */
static int64_t take(const batch *self, const int32_t *queries, int64_t count, int32_t *left) {
    if (count == 0) return 0;
    fold_queries(self, queries, count);
    int64_t left_count = 0;
    for (int64_t i = 0; i < count; i++)
        if (!admit(self, queries[i], self->rough->scores + i * PITCH))
            left[left_count++] = queries[i];
    return left_count;
}

/* As `take`, by the expansion. */
static int64_t expand(batch self, int32_t *queries, int64_t count) {
    kw_rough *rough = self.rough;
    self.fold = rough->expansion;
    self.is_product = true;
    const int64_t left = take(&self, queries, count, queries);
    rough->has_expanded = true;
    if (4 * left > count) rough->expansion = NULL;
    return left;
}

int64_t kw_rough_run(kw_rough *rough, int32_t *queries, int64_t query_count, const int32_t *rows,
                     int64_t row_count) {
    if (!rough->fold || row_count == 0) return query_count;
    if (rough->rest > 0) {
        rough->rest--;
        return query_count;
    }
    const kw_isa *isa = rough->exact->isa;
    const kw_search_job *job = rough->exact->results->job;
    const int64_t columns = job->base.columns;
    const int64_t roundings =
        rough->slab_cells / lanes_for(isa, job) + columns / rough->slab_cells + 24;
    const double share = kw_plain_cost(isa, columns, query_count) / kw_rerank_cost(isa, columns);
    const batch self = {rough,
                        job,
                        rough->fold,
                        kw_metric_fold(job->metric) == KW_FOLD_PRODUCT,
                        rows,
                        row_count,
                        kw_round_up(row_count, KW_SIFTED_TOGETHER),
                        KW_GAP_ROWS + (int64_t)(share * (double)row_count),
                        (double)roundings * 0x1p-23 + kw_fold_slack(columns)};
    for (int64_t j = 0; j < kw_round_up(row_count, KW_ROUGH_ROWS); j++)
        rough->rows[j] = kw_matrix_row(&job->base, rows[kw_min(j, row_count - 1)]);

    int64_t left = 0;
    const int64_t step = kw_even_step(query_count, MOST_QUERIES, KW_TILE_ROWS);
    for (int64_t first = 0, count; first < query_count; first += count) {
        const bool expands = rough->expansion && query_count >= EXPANDED_QUERIES;
        count = kw_min(expands && !rough->has_expanded ? TRIED_QUERIES : step, query_count - first);
        const int64_t open = expands ? expand(self, queries + first, count) : count;
        left += take(&self, queries + first, open, queries + left);
    }
    rough->failures =
        2 * left > query_count ? (int32_t)kw_min(rough->failures + 1, LONGEST_REST) : 0;
    rough->rest = (1 << rough->failures) - 1;
    return left;
}
