/* The CPU's pairwise table: how it cuts a job up, and its three ways to fold. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cpu/cpu.h"
#include "devices/cpu/formulas/fold.h"
#include "runtime/context.h"
#include "support/harness.h"

/* The three steps, of a, b and the fold. */
#define CELLS                                                                                      \
    {KW_OP_INPUT, {0}, 0}, {KW_OP_COLUMN, {0}, 0}, {                                               \
        KW_OP_FOLD, {0}, 0                                                                         \
    }
static const kw_instruction min_plus[] = {CELLS, {KW_OP_ADD, {0, 1}, 0}, {KW_OP_MIN, {3, 2}, 1}};
static const kw_instruction dot[] = {CELLS, {KW_OP_FMA, {0, 1, 2}, 0}};
static const kw_instruction sqdist[] = {CELLS, {KW_OP_SUB, {0, 1}, 0}, {KW_OP_FMA, {3, 3, 2}, 0}};

/* Of features u and w: (u + the fold, or w) * w, and the sum alone. */
static const kw_instruction with_fold[] = {CELLS, {KW_OP_ADD, {0, 2}, 0}, {KW_OP_MUL, {3, 1}, 0}};
static const kw_instruction without[] = {{KW_OP_INPUT, {0}, 0},
                                         {KW_OP_COLUMN, {0}, 0},
                                         {KW_OP_ABS, {1}, 0},
                                         {KW_OP_ADD, {0, 2}, 0},
                                         {KW_OP_MUL, {3, 1}, 0}};

typedef struct problem {
    kw_program step, finish;
    kw_pairwise_recipe recipe;
    kw_pairwise_job job;
    int64_t width; /* of a row's results */
} problem;

static double get(kw_type type, const void *numbers, int64_t at) {
    return type == KW_F64 ? ((const double *)numbers)[at] : ((const float *)numbers)[at];
}

static void set(kw_type type, const void *numbers, int64_t at, double value) {
    if (type == KW_F64)
        ((double *)numbers)[at] = value;
    else
        ((float *)numbers)[at] = (float)value;
}

static kw_side side_of(kw_type type, int64_t batches, int64_t count, int64_t depth) {
    const int64_t pitch = kw_round_up(count, KW_FEATURE_PADDING);
    const size_t bytes = (size_t)(batches * pitch * kw_type_size(type));
    return (kw_side){count,
                     memset(aligned_alloc(64, bytes), 0, bytes),
                     pitch,
                     batches > 1 ? pitch : 0,
                     malloc((size_t)kw_max(batches * count * depth * kw_type_size(type), 1)),
                     batches > 1 ? count * depth : 0};
}

/* The job's sizes are given, but its data is left to be filled in. Depth 0 has no fold. */
static void set_up(problem *p, kw_type type, kw_step_form form, kw_collect collect,
                   bool shared_rows) {
    static const kw_instruction *const steps[] = {min_plus, dot, sqdist};
    kw_pairwise_job *job = &p->job;
    const int32_t length = form == KW_STEP_DOT ? 4 : 5;
    const bool totals = collect == KW_COLLECT_SUM || collect == KW_COLLECT_MIN;
    p->step = (kw_program){type, length, steps[form], 1, {length - 1}, 1, 1, 0, 0};
    p->finish =
        (kw_program){type, 5, job->depth ? with_fold : without, 1 + totals, {4, 3}, 1, 1, 0, 0};
    p->recipe =
        (kw_pairwise_recipe){job->depth ? &p->step : NULL, form == KW_STEP_GENERAL ? INFINITY : 0,
                             form, &p->finish, collect};
    p->width = totals ? 2 : collect == KW_COLLECT_EACH ? job->columns.count : job->k;
    job->rows = side_of(type, shared_rows ? 1 : job->batches, job->rows.count, job->depth);
    job->columns = side_of(type, job->batches, job->columns.count, job->depth);
    job->centre = allocate(job->batches * job->depth, kw_type_size(type));
    job->values = malloc((size_t)(job->batches * job->rows.count * p->width * kw_type_size(type)));
    job->indices = allocate(job->batches * job->rows.count * p->width, sizeof(int64_t));
}

static void tear_down(const problem *p) {
    const kw_pairwise_job *job = &p->job;
    const void *blocks[] = {job->rows.features, job->rows.cells, job->columns.features,
                            job->columns.cells, job->centre,     job->values,
                            job->indices};
    for (int i = 0; i < COUNT_OF(blocks); i++)
        free((void *)blocks[i]);
}

static void run(kw_context *context, const problem *p) {
    kw_device *device = context->device;
    const kw_pairwise_table *table = device->table->pairwise;
    kw_runnable *kernel = NULL;
    kw_error error;
    context->progress.running = context->progress.cancelled_through + 1;
    kw_progress_start(&context->progress, 0);
    assert_int_equal(table->compile(device, &p->recipe, &kernel, &error), KW_OK);
    assert_int_equal(table->run(device, kernel, &p->job, &error), KW_OK);
    assert_int_equal(context->progress.done,
                     p->job.batches * p->job.rows.count * p->job.columns.count);
    table->discard(device, kernel);
}

static double fold_of(const problem *p, int64_t batch, int64_t i, int64_t j) {
    const kw_pairwise_job *job = &p->job;
    double fold = p->recipe.start;
    for (int64_t c = 0; c < job->depth; c++) {
        const double a =
            get(p->step.type, job->rows.cells, batch * job->rows.cell_batch + i * job->depth + c);
        const double b = get(p->step.type, job->columns.cells,
                             batch * job->columns.cell_batch + j * job->depth + c);
        fold = p->recipe.form == KW_STEP_DOT      ? fold + a * b
               : p->recipe.form == KW_STEP_SQDIST ? fold + (a - b) * (a - b)
                                                  : fmin(fold, a + b);
    }
    return fold;
}

/* `values` is (2, columns). */
static void evaluate_row(const problem *p, int64_t batch, int64_t i, double *values) {
    const kw_pairwise_job *job = &p->job;
    const double u = get(p->step.type, job->rows.features, batch * job->rows.feature_batch + i);
    for (int64_t j = 0; j < job->columns.count; j++) {
        const double w =
            get(p->step.type, job->columns.features, batch * job->columns.feature_batch + j);
        values[job->columns.count + j] = u + (job->depth ? fold_of(p, batch, i, j) : fabs(w));
        values[j] = values[job->columns.count + j] * w;
    }
}

/* Takes the least of the values out, and returns its position, or -1. */
static int64_t take_least(double *values, int64_t count, double *least) {
    int64_t best = -1;
    for (int64_t j = 0; j < count; j++)
        if (!isnan(values[j]) && (best < 0 || values[j] < values[best])) best = j;
    *least = best < 0 ? INFINITY : values[best];
    if (best >= 0) values[best] = NAN;
    return best;
}

static void check_exactly(const problem *p) {
    const kw_pairwise_job *job = &p->job;
    const int64_t n = job->columns.count;
    double *values = allocate(2 * n, sizeof(double));
    for (int64_t row = 0; row < job->batches * job->rows.count; row++) {
        evaluate_row(p, row / job->rows.count, row % job->rows.count, values);
        for (int64_t r = 0, at = row * p->width; r < p->width; r++, at++) {
            double wanted = 0;
            switch (p->recipe.collect) {
            case KW_COLLECT_EACH: wanted = values[r]; break;
            case KW_COLLECT_MIN: take_least(values + r * n, n, &wanted); break;
            case KW_COLLECT_SMALLEST:
                assert_int_equal(job->indices[at], take_least(values, n, &wanted));
                break;
            default:
                for (int64_t j = 0; j < n; j++)
                    wanted += values[r * n + j];
            }
            if (p->step.type == KW_F32) wanted = (float)wanted;
            const double found = get(p->step.type, job->values, at);
            if (found != wanted && !(isnan(found) && isnan(wanted)))
                fail_msg("row %d, result %d is %g, not %g", (int)row, (int)r, found, wanted);
        }
    }
    free(values);
}

/* Small whole numbers, so that every order gives the same sums. */
static void fill_side(const problem *p, const kw_side *side, random_state *random) {
    for (int64_t batch = 0; batch < (side->feature_batch ? p->job.batches : 1); batch++) {
        for (int64_t i = 0; i < side->count; i++)
            set(p->step.type, side->features, batch * side->pitch + i,
                (double)random_below(random, 7) - 3);
        for (int64_t i = 0; i < side->count * p->job.depth; i++)
            set(p->step.type, side->cells, batch * side->cell_batch + i,
                (double)random_below(random, 7) - 3);
    }
}

static void any_sizes_folds_and_reductions(void **state) {
    (void)state;
    static const int64_t counts[] = {1, 2, 5, 7, 16, 63, 65, 250, 1030, 40001};
    static const int64_t depths[] = {0, 0, 1, 9, 40, 300};
    static const kw_collect collects[] = {KW_COLLECT_EACH, KW_COLLECT_SUM, KW_COLLECT_MIN,
                                          KW_COLLECT_SMALLEST};
    kw_context *context = open_device(NULL);
    for (uint64_t seed = 0; seed < 200; seed++) {
        random_state random = {seed << 32};
        problem p = {.job.k = 1 + random_below(&random, 9)};
        kw_pairwise_job *job = &p.job;
        do {
            job->batches = 1 + 2 * (random_below(&random, 3) == 0);
            job->rows.count = RANDOM_CHOICE(&random, counts);
            job->columns.count = RANDOM_CHOICE(&random, counts);
            job->depth = RANDOM_CHOICE(&random, depths);
        } while (job->batches * job->rows.count * job->columns.count * (job->depth + 8) > 6000000);
        const kw_type type = random_below(&random, 2) ? KW_F64 : KW_F32;
        const kw_step_form form = (kw_step_form)random_below(&random, 3);
        set_up(&p, type, form, collects[seed % 4], random_below(&random, 2));
        fill_side(&p, &job->rows, &random);
        fill_side(&p, &job->columns, &random);
        if (seed % 3 == 0)
            set(type, job->columns.features, random_below(&random, job->columns.count), NAN);
        run(context, &p);
        check_exactly(&p);
        tear_down(&p);
    }
    kw_context_destroy(context);
}

/* Normal points about 1000, in `clusters` groups that lie far apart, with weights of 1. */
static void fill_cloud(const problem *p, int64_t clusters) {
    const kw_pairwise_job *job = &p->job;
    const kw_type type = p->step.type;
    const kw_side *sides[] = {&job->rows, &job->columns};
    for (int s = 0; s < 2; s++) {
        random_state random = {7}; /* so that row i is column i */
        for (int64_t i = 0; i < sides[s]->count * job->depth; i++)
            set(type, sides[s]->cells, i,
                1000 + 100.0 * (double)(i / job->depth % clusters) + random_normal(&random));
    }
    for (int64_t j = 0; j < job->columns.count; j++)
        set(type, job->columns.features, j, 1);
    for (int64_t c = 0; c < job->depth; c++)
        set(type, job->centre, c, 1000 + 50.0 * (double)(clusters - 1));
}

static void distances_keep_their_digits(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (int variant = 0; variant < 8; variant++) {
        const kw_type type = variant & 1 ? KW_F64 : KW_F32;
        const bool clustered = variant & 2;
        problem p = {.job = {.batches = 1,
                             .rows.count = 61,
                             .columns.count = 601,
                             .depth = variant & 4 ? 270 : 64}};
        set_up(&p, type, KW_STEP_SQDIST, KW_COLLECT_EACH, false);
        fill_cloud(&p, clustered ? 2 : 1);
        assert_int_equal(kw_fold_method_for(&p.recipe, ((kw_cpu *)context->device)->isa, &p.job),
                         clustered ? KW_BY_STEP : KW_BY_NORMS);
        run(context, &p);
        /* Rounding errors add up as a random walk; a point's distance from itself must be 0. */
        const double tolerance =
            2 * sqrt((double)p.job.depth) * (type == KW_F64 ? DBL_EPSILON : FLT_EPSILON);
        for (int64_t at = 0; at < p.job.rows.count * p.width; at++) {
            const double wanted = fold_of(&p, 0, at / p.width, at % p.width);
            assert_true(fabs(get(type, p.job.values, at) - wanted) <= tolerance * wanted);
        }
        tear_down(&p);
    }
    kw_context_destroy(context);
}

static void results_do_not_depend_on_the_threads(void **state) {
    (void)state;
    static const int64_t shapes[][2] = {{3, 30000}, {100, 3000}, {700, 700}};
    for (int variant = 0; variant < 2 * COUNT_OF(shapes); variant++) {
        problem p = {.job = {.batches = 1,
                             .rows.count = shapes[variant / 2][0],
                             .columns.count = shapes[variant / 2][1],
                             .depth = 40,
                             .k = 5}};
        set_up(&p, KW_F64, KW_STEP_SQDIST, variant % 2 ? KW_COLLECT_SMALLEST : KW_COLLECT_SUM,
               false);
        fill_cloud(&p, 1);
        const int64_t count = p.job.rows.count * p.width;
        double *first = allocate(count, sizeof(double));
        for (int32_t threads = 1; threads <= 7; threads += 3) {
            kw_context *context = open_cpu(threads);
            run(context, &p);
            if (threads == 1) memcpy(first, p.job.values, (size_t)count * sizeof(double));
            assert_memory_equal(first, p.job.values, (size_t)count * sizeof(double));
            kw_context_destroy(context);
        }
        free(first);
        tear_down(&p);
    }
}

int main(void) {
    const struct CMUnitTest each[] = {cmocka_unit_test(any_sizes_folds_and_reductions),
                                      cmocka_unit_test(distances_keep_their_digits)};
    const struct CMUnitTest once[] = {cmocka_unit_test(results_do_not_depend_on_the_threads)};
    return run_on_each_named("CPU pairwise", each, COUNT_OF(each), "cpu") |
           cmocka_run_group_tests(once, NULL, NULL);
}
