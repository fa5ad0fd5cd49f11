#include "devices/cpu/kmeans/contest.h"

#include "devices/cpu/kmeans/points.h"
#include "devices/cpu/search/costs.h"
#include "devices/cpu/search/marks.h"

enum { BLOCK_CENTRES = KW_MARKED_COLUMNS, FEW_SURVIVORS = 16 };

static const uint8_t *codes_of(const kw_contest *contest, kw_code_form form, int64_t row) {
    return kw_codes_from(contest->codes[form], row - contest->first_row).rows;
}

static kw_point_terms terms_of(const kw_contest *contest, kw_code_form form, int64_t row) {
    return contest->codes[form].terms[row - contest->first_row];
}

static kw_rows pack_points(void *operation, kw_range rows, kw_range cells, char *buffer) {
    const kw_contest *contest = operation;
    const kw_code_form form = contest->clustering->sketch->form;
    kw_visit *const *visits = contest->running + rows.first;
    const int64_t cell_bytes = contest->nest.tile->cell_bytes;
    const int64_t skipped = cells.first * cell_bytes, bytes = cells.count * cell_bytes;
    if (visits[rows.count - 1]->row - visits[0]->row == rows.count - 1)
        return (kw_rows){(const char *)codes_of(contest, form, visits[0]->row) + skipped,
                         contest->codes[form].pitch};
    for (int64_t i = 0; i < rows.count; i++)
        memcpy(buffer + i * bytes, codes_of(contest, form, visits[i]->row) + skipped,
               (size_t)bytes);
    return (kw_rows){buffer, bytes};
}

static const char *panel_in_place(void *operation, kw_range columns, kw_range cells, char *buffer) {
    (void)buffer;
    const kw_contest *contest = operation;
    return kw_sketch_panel(contest->clustering->sketch, columns.first, cells.first);
}

static void mark_survivors(void *operation, kw_range rows, kw_range columns, const char *sums) {
    const kw_contest *contest = operation;
    const kw_sketch *sketch = contest->clustering->sketch;
    sketch->book.isa->codes->select[KW_FOLD_PRODUCT](
        sums, rows.count, contest->tests + rows.first, &sketch->terms, columns.first,
        columns.first - contest->centres.first, contest->marks + rows.first);
}

void kw_contest_init(kw_contest *contest, const kw_clustering *clustering, kw_arena *arena) {
    const kw_sketch *sketch = clustering->sketch;
    const int64_t points = clustering->block_points;
    *contest = (kw_contest){
        .clustering = clustering,
        .nest = {sketch->tile, sketch->cells, pack_points, panel_in_place, mark_survivors}};
    kw_encoder_init(&contest->encoder, &sketch->book, arena);
    contest->scratch = kw_arena_take(arena, kw_nest_scratch(&contest->nest, points), 1);
    for (kw_code_form form = 0; form < KW_FORM_COUNT; form++)
        contest->own_codes[form] = kw_codes_take(arena, &sketch->book, form, points);
    contest->running = kw_arena_take(arena, points, sizeof(kw_visit *));
    contest->tests = kw_arena_take(arena, points, sizeof *contest->tests);
    contest->marks = kw_arena_take(arena, points, sizeof *contest->marks);
    if (arena->base) memset(contest->marks, 0, (size_t)points * sizeof *contest->marks);
}

bool kw_has_codes(const kw_clustering *clustering, kw_range rows) {
    return clustering->encoded && clustering->encoded[rows.first / clustering->block_points];
}

void kw_contest_begin(kw_contest *contest, kw_range rows) {
    const kw_clustering *self = contest->clustering;
    const kw_matrix *points = &self->job->points.rows;
    const bool kept = self->codes[KW_FULL].rows;
    contest->first_row = rows.first;
    for (kw_code_form form = 0; form < KW_FORM_COUNT; form++)
        contest->codes[form] = kept && form <= self->sketch->form
                                   ? kw_codes_from(self->codes[form], rows.first)
                                   : contest->own_codes[form];
    if (kw_has_codes(self, rows)) return;
    if (kept) self->encoded[rows.first / self->block_points] = true;
    for (int64_t first = 0; first < rows.count; first += KW_ENCODER_BATCH) {
        const int64_t count = kw_min(KW_ENCODER_BATCH, rows.count - first);
        const char *batch[KW_ENCODER_BATCH];
        for (int64_t i = 0; i < count; i++)
            batch[i] = kw_matrix_row(points, rows.first + first + i);
        const kw_codes codes[] = {kw_codes_from(contest->codes[KW_FULL], first),
                                  kw_codes_from(contest->codes[KW_PROJECTED], first)};
        kw_dot_query unused[KW_ENCODER_BATCH];
        kw_encode(&contest->encoder, batch, count, points->type, codes, unused);
    }
}

static void fold_codes(const kw_contest *contest, int64_t row, const int32_t *centres,
                       int64_t count, int32_t *sums) {
    const kw_sketch *sketch = contest->clustering->sketch;
    sketch->book.isa->codes->dot_rows(sums, codes_of(contest, KW_FULL, row), sketch->full.rows,
                                      sketch->full.pitch, centres, count);
}

kw_span kw_contest_span(const kw_contest *contest, int64_t row, int64_t centre) {
    int32_t sum;
    fold_codes(contest, row, &(int32_t){(int32_t)centre}, 1, &sum);
    return kw_span_of_codes(terms_of(contest, KW_FULL, row),
                            contest->clustering->sketch->full.terms[centre], sum);
}

/* A test that every centre passes stands in where the reach or the point is out of range. */
static kw_test test_of(const kw_contest *contest, const kw_visit *visit, kw_code_form form) {
    const kw_clustering *self = contest->clustering;
    kw_test test = {.least = -INFINITY};
    (void)kw_make_reach_test(&self->sketch->book, terms_of(contest, form, visit->row),
                             kw_beyond(&self->ruler, visit->span.high) + visit->margin, &test);
    return test;
}

/* One visit's challengers from a block of centres. */
typedef struct bout {
    kw_contest *contest;
    const kw_matrix *centres;
    kw_visit *visit;
    double nearest; /* some centre is no farther */
    int64_t measured;
} bout;

static kw_span measure(bout *match, int64_t centre, double *gap) {
    const kw_clustering *self = match->contest->clustering;
    *gap = kw_point_cost(self, match->visit->row,
                         (const double *)kw_matrix_row(match->centres, centre));
    const kw_span span = kw_span_of_gap(&self->ruler, *gap);
    if (span.high < match->nearest) match->nearest = span.high;
    match->measured++;
    match->contest->measured++;
    return span;
}

/* Whether a centre at that distance is sure to lose. If so, it bounds the others. */
static bool loses(const bout *match, kw_span span) {
    if (!(span.low > kw_beyond(&match->contest->clustering->ruler, match->nearest))) return false;
    if (span.low < match->visit->others) match->visit->others = span.low;
    return true;
}

/* False if the two are too close to call. */
static bool challenge(bout *match, int64_t centre, kw_span span) {
    kw_visit *visit = match->visit;
    double gap = NAN;
    while (!loses(match, span)) {
        if (loses(match, visit->span)) {
            visit->leader = centre;
            visit->span = span;
            visit->gap = gap;
            break;
        }
        if (isnan(visit->gap))
            visit->span = measure(match, visit->leader, &visit->gap);
        else if (isnan(gap))
            span = measure(match, centre, &gap);
        else
            return false;
    }
    return true;
}

/* False if the visit is better left to plain tiles. */
static bool hold_bout(kw_contest *contest, const kw_matrix *centres, int64_t slot) {
    const kw_clustering *self = contest->clustering;
    kw_visit *visit = contest->running[slot];
    const double reach = kw_beyond(&self->ruler, visit->span.high) + visit->margin;
    if (reach < visit->others) visit->others = reach;

    int32_t list[BLOCK_CENTRES], sums[BLOCK_CENTRES];
    const int64_t survivors =
        kw_take_marks(&contest->marks[slot], contest->centres, contest->most_survivors + 1, list);
    if (survivors > contest->most_survivors) return false;
    int64_t listed = 0;
    for (int64_t i = 0; i < survivors; i++) {
        list[listed] = list[i];
        listed += list[listed] != visit->leader;
    }
    if (listed == 0) return true;
    contest->survivors += listed;
    fold_codes(contest, visit->row, list, listed, sums);

    const kw_point_terms *terms = self->sketch->full.terms;
    const kw_point_terms own = terms_of(contest, KW_FULL, visit->row);
    const kw_test test = test_of(contest, visit, KW_FULL);
    bout match = {contest, centres, visit, .nearest = visit->span.high};
    kw_span spans[BLOCK_CENTRES];
    int64_t count = 0;
    for (int64_t i = 0; i < listed; i++) {
        list[count] = list[i];
        sums[count] = sums[i];
        count += kw_test_passes(test, terms[list[i]], sums[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        spans[i] = kw_span_of_codes(own, terms[list[i]], sums[i]);
        if (spans[i].high < match.nearest) match.nearest = spans[i].high;
    }
    /* A pair on its own costs as much as about six in a plain tile. */
    for (int64_t i = 0; i < count; i++)
        if (!challenge(&match, list[i], spans[i]) ||
            match.measured > FEW_SURVIVORS + contest->centres.count / 6)
            return false;
    return true;
}

/* What a pair costs in a plain tile, over what a survivor costs: both in steps of one vector. */
static double break_even_share(const kw_clustering *self) {
    const double width = (double)self->cpu->isa->tiles->f64[KW_FOLD_PRODUCT].columns;
    return (double)(self->d + 4) / ((double)self->d / 4 + 10 * width);
}

double kw_contest_cost(const kw_contest *contest, int64_t visits, int64_t centres) {
    const kw_sketch *sketch = contest->clustering->sketch;
    const kw_isa *isa = sketch->book.isa;
    const double columns = (double)kw_code_columns(&sketch->book, sketch->form);
    const double pairs = (double)kw_round_up(centres, sketch->tile->columns);
    return (double)visits * (pairs * (kw_byte_cost(isa) * columns + 2) + 50 * kw_tile_width(isa));
}

double kw_contest_surcharge(const kw_contest *contest) {
    const double d = (double)contest->clustering->d;
    return kw_tile_width(contest->clustering->cpu->isa) *
           ((double)contest->survivors * (25 + d / 40) + (double)contest->measured * (30 + d / 4));
}

void kw_contest_run(kw_contest *contest, const kw_matrix *centres, kw_visit *visits, int64_t count,
                    bool good_leaders) {
    const kw_clustering *self = contest->clustering;
    contest->survivors = contest->measured = 0;
    for (int64_t i = 0; i < count; i++)
        visits[i].unsettled = false;
    for (int64_t first = 0; first < centres->rows; first += contest->centres.count) {
        const int64_t most =
            good_leaders ? BLOCK_CENTRES : kw_clamp(3 * first, KW_MOST_TILE_COLUMNS, BLOCK_CENTRES);
        contest->centres = (kw_range){first, kw_min(most, centres->rows - first)};
        contest->most_survivors = KW_MOST_TILE_COLUMNS + (int32_t)(break_even_share(self) *
                                                                   (double)contest->centres.count);
        int64_t running = 0;
        for (kw_visit *visit = visits; visit < visits + count; visit++) {
            if (visit->unsettled) continue;
            contest->tests[running] = test_of(contest, visit, self->sketch->form);
            contest->running[running++] = visit;
        }
        if (running == 0 || kw_progress_cancelled(self->cpu->device.host.progress)) return;
        kw_nest_run(&contest->nest, contest, (kw_range){0, running}, contest->centres,
                    contest->scratch);
        for (int64_t slot = 0; slot < running; slot++)
            contest->running[slot]->unsettled = !hold_bout(contest, centres, slot);
    }
}
