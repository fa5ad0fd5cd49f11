#include "devices/cpu/kmeans/assign.h"

#include <float.h>

#include "devices/cpu/kmeans/contest.h"
#include "devices/cpu/kmeans/plain.h"
#include "devices/cpu/kmeans/points.h"
#include "devices/cpu/kmeans/scores.h"
#include "devices/cpu/search/costs.h"
#include "devices/cpu/search/walk.h"
#include "runtime/pool.h"

enum {
    MOST_BLOCK_POINTS = 240,      /* one block of the nest */
    WORKER_BYTES = 32 << 20,      /* for all workers' blocks, together */
    LEAST_WORKER_BYTES = 1 << 18, /* whatever the budget */
    WORK_PER_ITEM = 1 << 19,      /* fewer column steps take less time than waking a thread */
    PATIENCE = 32, /* trials of the slower screen waste about one part in this many */
    LONGEST_REST = 256
};

/* Scores that leave a larger share of their visits to ladders cost more than they save. */
#define MOST_UNSETTLED 0.5

typedef struct kw_assigner {
    kw_contest contest;
    kw_scorer scorer;
    kw_plain plain;
    kw_visit *visits;
    kw_kmeans_tally tally;
    int64_t changes;
    bool has_coded, has_scored; /* which screens it has used */
    int64_t rest;               /* blocks for which byte codes sit out */
    double unsettled; /* the share of its latest visits that the scorer left to plain tiles */
} assigner;

/* One pass of all points past some of the centres. */
typedef struct pass {
    const kw_clustering *self;
    kw_matrix centres;
    int64_t first_centre, item_blocks;
    bool approaches;
    bool is_bare;              /* every point just climbs, with no visit and no bounds */
    int64_t swiftest;          /* the centre that has drifted most */
    double drift, other_drift; /* its drift, and the most of any other */
} pass;

void kw_assigners_lay_out(kw_clustering *self, kw_arena *arena) {
    const int64_t point_bytes = 4096 + self->d * (2 + kw_type_size(self->job->points.rows.type));
    const int64_t most = self->job->method == KW_METHOD_REFERENCE
                             ? 8 /* so that cancelling stays prompt */
                             : kw_min(MOST_BLOCK_POINTS, self->n);
    const int64_t allowed = kw_clamp(self->job->budget / 2, LEAST_WORKER_BYTES, WORKER_BYTES);
    self->block_points = kw_clamp(allowed / self->workers / point_bytes, 1, most);
    self->assigners = kw_arena_take(arena, self->workers, sizeof *self->assigners);
    for (int32_t i = 0; i < self->workers; i++) {
        assigner unused;
        assigner *worker = arena->base ? &self->assigners[i] : &unused;
        *worker = (assigner){.visits = kw_arena_take(arena, self->block_points, sizeof(kw_visit))};
        kw_plain_init(&worker->plain, self, arena);
        if (kw_holds_contests(self)) kw_contest_init(&worker->contest, self, arena);
    }
}

void kw_scorers_lay_out(kw_clustering *self, kw_arena *arena) {
    self->framed = kw_framed_centres_take(self, arena);
    for (int32_t i = 0; i < self->workers; i++) {
        kw_scorer unused;
        kw_scorer_init(arena->base ? &self->assigners[i].scorer : &unused, self, self->framed,
                       arena);
    }
}

double kw_climb_in_visits(const kw_clustering *self) {
    const double d = (double)self->d, width = kw_tile_width(self->cpu->isa);
    return (double)self->job->k * (d + 12) / (30 * (width + 8) + 3 * d);
}

static double gap_to(const pass *work, int64_t row, int64_t centre) {
    return kw_point_cost(work->self, row, (const double *)kw_matrix_row(&work->centres, centre));
}

/* ---- Bounds from one assignment to the next, after Hamerly ---- */

static float rounded_up(double value) {
    return value < FLT_MAX / 2 ? (float)(value * (1 + 0x1p-22) + FLT_MIN) : INFINITY;
}

static float rounded_down(double value) {
    return value < FLT_MIN ? 0 : (float)((value < FLT_MAX ? value : FLT_MAX) * (1 - 0x1p-22));
}

/* Widens a point's bounds by the drifts. Returns whether they still prove its label. */
static bool carry_bounds(const pass *work, int64_t row) {
    const kw_clustering *self = work->self;
    const int64_t label = self->job->labels[row];
    kw_bounds *bounds = &self->bounds[row];
    bounds->own = rounded_up(bounds->own + self->drifts[label]);
    bounds->others =
        rounded_down(bounds->others - (label == work->swiftest ? work->other_drift : work->drift));
    return bounds->others > kw_beyond(&self->ruler, bounds->own);
}

/* The next screen should look just past the nearest rival. Until it meets one it doubles its
 * margin, from one that would make a ball a few times larger. */
static void keep_bounds(const kw_clustering *self, const kw_visit *visit) {
    const double own = visit->span.high, clearance = visit->others - own;
    const double least = own / (double)kw_min(self->d, 64);
    const double margin = clearance * (clearance < visit->margin ? 1.25 : 2);
    self->bounds[visit->row] = (kw_bounds){rounded_up(own), rounded_down(visit->others),
                                           rounded_down(margin > own     ? own
                                                        : margin > least ? margin
                                                                         : least)};
}

/* ---- Visits ---- */

static kw_visit start_approach(const pass *work, int64_t row) {
    if (work->first_centre == 0)
        return (kw_visit){row, -1, {INFINITY, INFINITY}, INFINITY, .others = INFINITY};
    const double cost = work->self->job->costs[row];
    return (kw_visit){row, -1, kw_span_of_gap(&work->self->ruler, cost), cost, .others = INFINITY};
}

static void end_approach(const pass *work, const kw_visit *visit) {
    const kw_kmeans_job *job = work->self->job;
    if (visit->leader < 0) return;
    const double gap = isnan(visit->gap) ? gap_to(work, visit->row, visit->leader) : visit->gap;
    if (work->first_centre > 0 && gap >= job->costs[visit->row]) return;
    job->costs[visit->row] = gap;
    job->labels[visit->row] = work->first_centre + visit->leader;
}

/* The point's last centre leads. False if a fresh look at that centre settles it: by its codes, if
 * there is a contest. */
static bool start_assignment(const pass *work, const kw_contest *contest, kw_visit *visit) {
    const kw_clustering *self = work->self;
    const int64_t row = visit->row, label = self->job->labels[row];
    *visit = (kw_visit){row, label, {0, INFINITY}, NAN, .others = INFINITY};
    if (self->job->method != KW_METHOD_AUTO || (self->climbs && !self->remembers)) return true;
    visit->span = contest ? kw_contest_span(contest, row, label)
                          : kw_span_of_gap(&self->ruler, gap_to(work, row, label));
    if (!self->bounds || !self->remembers) return true;
    kw_bounds *bounds = &self->bounds[row];
    if (bounds->margin > work->drift) visit->margin = bounds->margin; /* else it would not last */
    bounds->own = rounded_up(visit->span.high);
    return !(bounds->others > kw_beyond(&self->ruler, bounds->own));
}

static void relabel(const kw_clustering *self, assigner *worker, int64_t row, int64_t centre) {
    int64_t *label = &self->job->labels[row];
    if (*label == centre) return;
    /* Threads would fight over the line if they all wrote to it. */
    if (!self->stirred[*label])
        atomic_store_explicit(&self->stirred[*label], true, memory_order_relaxed);
    if (!self->stirred[centre])
        atomic_store_explicit(&self->stirred[centre], true, memory_order_relaxed);
    *label = centre;
    worker->changes++;
}

static void end_assignment(const pass *work, assigner *worker, const kw_visit *visit) {
    if (work->self->bounds) keep_bounds(work->self, visit);
    worker->tally.doubtful += !visit->unsettled && !isnan(visit->gap);
    relabel(work->self, worker, visit->row, visit->leader);
}

/* Returns how many of the rows need a visit. */
static int64_t start_visits(const pass *work, assigner *worker, kw_range rows) {
    const kw_clustering *self = work->self;
    const bool has_bounds = !work->approaches && self->bounds && self->remembers;
    kw_visit *visits = worker->visits;
    int64_t listed = 0, count = 0;
    for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
        visits[listed].row = row;
        listed += !(has_bounds && carry_bounds(work, row));
    }
    kw_contest *contest = kw_has_codes(self, rows) ? &worker->contest : NULL;
    if (contest) kw_contest_begin(contest, rows);
    for (int64_t i = 0; i < listed; i++) {
        kw_visit *visit = &visits[count];
        visit->row = visits[i].row;
        if (work->approaches) *visit = start_approach(work, visit->row);
        count += work->approaches || start_assignment(work, contest, visit);
        visit->unsettled = true;
    }
    return count;
}

/* With each point's copy and list. */
static double plain_cost(const pass *work, double visits) {
    const kw_isa *isa = work->self->cpu->isa;
    const double pair = kw_plain_cost(isa, work->self->d, KW_TILE_ROWS * 4);
    return visits * ((double)work->centres.rows * pair + 200 * kw_tile_width(isa));
}

static double count_unsettled(const kw_visit *visits, int64_t count) {
    int64_t unsettled = 0;
    for (int64_t i = 0; i < count; i++)
        unsettled += visits[i].unsettled;
    return (double)unsettled;
}

static bool can_score(const kw_clustering *self) {
    return self->framed && self->framed->count > 0;
}

static void score(assigner *worker, int64_t count) {
    kw_scorer_run(&worker->scorer, worker->visits, count);
    worker->unsettled = count_unsettled(worker->visits, count) / (double)count;
    worker->has_scored = true;
}

/* What byte codes cost depends on the data, and is known only afterwards. So they are tried where
 * they may be the quickest way, and sit out the longer the more they waste. Scores that start to
 * fail end their rest. */
static void choose_screen(const pass *work, assigner *worker, kw_range rows, int64_t count) {
    const kw_clustering *self = work->self;
    const double by_codes = kw_contest_cost(&worker->contest, count, work->centres.rows);
    const double by_plain = plain_cost(work, (double)count), unsettled = worker->unsettled;
    const double by_scores =
        can_score(self) ? kw_scorer_cost(&worker->scorer, count) + unsettled * by_plain : INFINITY;
    const double otherwise = fmin(by_scores, by_plain);
    if (worker->rest > 0 || otherwise < by_codes) {
        if (by_scores < by_plain) score(worker, count);
        worker->rest = worker->unsettled < unsettled + 0.25 ? kw_max(worker->rest - 1, 0) : 0;
        return;
    }
    kw_contest_begin(&worker->contest, rows);
    kw_contest_run(&worker->contest, &work->centres, worker->visits, count,
                   work->approaches || self->remembers);
    const double spent = by_codes + kw_contest_surcharge(&worker->contest) +
                         plain_cost(work, count_unsettled(worker->visits, count));
    worker->has_coded = true;
    worker->rest = (int64_t)fmin(PATIENCE * (spent / otherwise - 1), LONGEST_REST);
}

static void screen(const pass *work, assigner *worker, kw_range rows, int64_t count) {
    if (kw_holds_contests(work->self))
        choose_screen(work, worker, rows, count);
    else if (can_score(work->self) && worker->unsettled < MOST_UNSETTLED)
        score(worker, count);
}

static void visit_block(const pass *work, int32_t number, kw_range rows) {
    const kw_clustering *self = work->self;
    assigner *worker = &self->assigners[number];
    const int64_t count = start_visits(work, worker, rows);
    if (count > 0) screen(work, worker, rows, count);
    const int64_t plain = kw_plain_settle(&worker->plain, worker->visits, count);
    for (const kw_visit *visit = worker->visits; visit < worker->visits + count; visit++) {
        if (work->approaches)
            end_approach(work, visit);
        else
            end_assignment(work, worker, visit);
    }
    worker->tally.bounded += rows.count - count;
    *(self->tree ? &worker->tally.doubtful : &worker->tally.plain) += plain;
}

static void climb_block(const pass *work, int32_t number, kw_range rows) {
    assigner *worker = &work->self->assigners[number];
    const int64_t *nearest = kw_plain_label(&worker->plain, rows);
    for (int64_t i = 0; i < rows.count; i++) {
        if (work->approaches)
            end_approach(work, &(kw_visit){rows.first + i, nearest[i], .gap = NAN});
        else
            relabel(work->self, worker, rows.first + i, nearest[i]);
    }
    worker->tally.plain += rows.count;
}

static void visit_blocks(void *argument, int64_t item, int32_t worker) {
    const pass *work = argument;
    const kw_clustering *self = work->self;
    const int64_t step = self->block_points;
    const kw_range rows = kw_range_piece((kw_range){0, self->n}, item, work->item_blocks * step);
    for (int64_t block = 0; block * step < rows.count; block++)
        if (!kw_progress_cancelled(self->cpu->device.host.progress))
            (work->is_bare ? climb_block : visit_block)(work, worker,
                                                        kw_range_piece(rows, block, step));
}

static kw_status run_pass(kw_clustering *self, pass work, int64_t count, kw_error *error) {
    const kw_host *host = &self->cpu->device.host;
    const int64_t d = self->d;
    work.self = self;
    work.centres = (kw_matrix){(const char *)(self->job->centres + work.first_centre * d), count, d,
                               d * KW_SIZE_OF(double), KW_F64};
    work.item_blocks = kw_ceil_div(WORK_PER_ITEM / (count + 16) / (d + 8) + 1, self->block_points);
    if (kw_holds_contests(self) && kw_sketch_refill(self->cpu, self->sketch, &work.centres, error))
        return error->status;
    if (self->framed) kw_frame_centres(&self->assigners->scorer, &work.centres, self->framed);
    if (self->plants_trees && kw_tree_pays(&work.centres, self->job->metric, self->n, 1) &&
        kw_tree_try(self->cpu, &work.centres, self->job->metric, kw_memory_spare(host->memory) / 2,
                    &self->tree, error) == KW_CANCELLED)
        return KW_CANCELLED;
    for (int32_t i = 0; i < self->workers; i++) {
        self->assigners[i].tally = (kw_kmeans_tally){0};
        self->assigners[i].changes = 0;
        self->assigners[i].unsettled = 0;
        kw_plain_begin(&self->assigners[i].plain, &work.centres);
    }
    kw_pool_run_on(host->pool, self->workers,
                   kw_ceil_div(self->n, work.item_blocks * self->block_points), visit_blocks,
                   &work);
    kw_free(self->tree);
    self->tree = NULL;
    return kw_progress_check(host->progress, error);
}

kw_status kw_cpu_approach(kw_clustering *self, int64_t first, int64_t count, kw_error *error) {
    return run_pass(self,
                    (pass){.first_centre = first, .approaches = true, .is_bare = self->climbs},
                    count, error);
}

kw_status kw_cpu_assign(kw_clustering *self, bool *changed, kw_error *error) {
    const int64_t k = self->job->k;
    /* While many labels change, bounds spare few visits. */
    const double climb = kw_climb_in_visits(self);
    const double visited = 0.1 + 25 * (double)self->changes / (double)self->n;
    pass work = {.is_bare = self->climbs && !self->framed &&
                            (!self->bounds || 0.15 + visited * (1 + climb) > climb)};
    for (int64_t j = 0; j < k; j++) {
        const double drift = self->drifts[j];
        work.other_drift = fmax(work.other_drift, fmin(drift, work.drift));
        if (drift > work.drift) {
            work.drift = drift;
            work.swiftest = j;
        }
    }
    const kw_status status = run_pass(self, work, k, error);
    memset(self->drifts, 0, (size_t)k * sizeof *self->drifts);
    self->remembers = !work.is_bare;

    kw_kmeans_tally *tally = self->job->tally;
    tally->visits += self->n;
    self->changes = 0;
    int64_t bounded = 0, plain = 0;
    bool has_coded = false, has_scored = false;
    for (const assigner *worker = self->assigners; worker < self->assigners + self->workers;
         worker++) {
        self->changes += worker->changes;
        bounded += worker->tally.bounded;
        plain += worker->tally.plain;
        tally->doubtful += worker->tally.doubtful;
        has_scored |= worker->has_scored;
        has_coded |= worker->has_coded;
    }
    tally->bounded += bounded;
    tally->plain += plain;
    if (self->climbs && (double)plain > MOST_UNSETTLED * (double)(self->n - bounded))
        self->framed = NULL; /* for good: the clusters are too tight for f32 */
    if (has_scored) tally->screen = has_coded ? "f32 and 8-bit" : "f32";
    if (has_scored && !has_coded) tally->components = self->d;
    *changed = self->changes > 0;
    return status;
}
