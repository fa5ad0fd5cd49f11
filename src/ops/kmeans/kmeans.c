/* The public call. */
#include <inttypes.h>
#include <math.h>

#include "ops/kmeans/lloyd.h"
#include "runtime/array.h"
#include "runtime/options.h"
#include "runtime/pool.h"

/* So large that the pairs which the seeding's searches add to the progress do not show. */
static const int64_t WHOLE_PROGRESS = (int64_t)1 << 60;

static const kw_kmeans_options default_options = {
    .size = sizeof default_options, .max_iterations = 300, .tolerance = 1e-4};

void kw_kmeans_options_init(kw_kmeans_options *options, int64_t size) {
    kw_options_init(options, size, &default_options);
}

/* The inputs, then the outputs. */
enum { POINTS, START, WEIGHTS, CENTERS, LABELS, INERTIA, ITERATIONS, ARRAY_COUNT };

static const char *const NAMES[ARRAY_COUNT] = {"points", "start",   "weights",   "centers",
                                               "labels", "inertia", "iterations"};

typedef struct kmeans_task {
    kw_task task;
    kw_context *context;
    kw_kmeans_options options;
    const kw_array *arrays[ARRAY_COUNT]; /* or NULL */
    bool batched;
    int64_t problems;

    /* On the host, for each problem: */
    double *inertias;
    int64_t *iterations;
    kw_kmeans_tally *tallies;
} kmeans_task;

static kw_view view_of(const kmeans_task *self, int array, int64_t problem) {
    if (!self->arrays[array]) return (kw_view){0};
    const kw_view *whole = &self->arrays[array]->buffer.view;
    if (!self->batched) return *whole;
    kw_view view = kw_view_slice(whole, problem, 1);
    view.rank--;
    for (int axis = 0; axis < view.rank; axis++) {
        view.shape[axis] = whole->shape[axis + 1];
        view.strides[axis] = whole->strides[axis + 1];
    }
    return view;
}

static kw_status solve(void *batch, int64_t number, kw_device *device, kw_error *error) {
    const kmeans_task *self = batch;
    kw_problem problem = {.device = device,
                          .peers = kw_context_peers(self->context),
                          .options = &self->options,
                          .views = {.points = view_of(self, POINTS, number),
                                    .weights = view_of(self, WEIGHTS, number),
                                    .start = view_of(self, START, number),
                                    .centres = view_of(self, CENTERS, number),
                                    .labels = view_of(self, LABELS, number)},
                          .number = self->batched ? number : -1,
                          .share = WHOLE_PROGRESS / self->problems + 512};
    kw_status status = kw_problem_open(&problem, error);
    if (!status)
        status = kw_lloyd(&problem, &self->inertias[number], &self->iterations[number], error);
    self->tallies[number] = problem.tally;
    kw_problem_close(&problem);
    return status;
}

/* Whether the problems are better off with a thread each, and have the memory for it. */
static bool are_small(const kmeans_task *self, int64_t threads) {
    enum { FIXED_BYTES = 2 << 20, POINT_BYTES = 512, SHARED_BYTES = 192 << 20 };
    const kw_view *points = &self->arrays[POINTS]->buffer.view;
    if (self->problems < 2 || kw_context_peers(self->context)) return false;
    const int64_t bytes = kw_size_product(points->shape[1], POINT_BYTES + 16 * points->shape[2]);
    const int64_t running = kw_min(threads, self->problems);
    const kw_memory *memory = &self->context->memory;
    const int64_t room = kw_min(SHARED_BYTES + kw_view_bytes(points) / 2, kw_memory_spare(memory));
    return bytes < room / running - FIXED_BYTES && (running == threads || bytes < FIXED_BYTES);
}

static kw_status solve_all(kmeans_task *self, kw_device *device, kw_error *error) {
    const kw_kmeans_table *table = device->table->kmeans;
    if (table->solve_together && are_small(self, kw_pool_size(device->host.pool)))
        return table->solve_together(device, self->problems, solve, self, error);
    kw_status status = KW_OK;
    for (int64_t number = 0; number < self->problems && !status; number++)
        status = solve(self, number, device, error);
    return status;
}

static kw_status deliver(const kmeans_task *self, int array, void *values, kw_error *error) {
    if (!self->arrays[array]) return KW_OK;
    const kw_view *to = &self->arrays[array]->buffer.view;
    const kw_view from = kw_view_dense(values, to->type, to->rank, to->shape);
    return kw_transfer(self->context->device, to, &from, error);
}

static void explain(const kmeans_task *self) {
    kw_kmeans_tally all = {0};
    for (const kw_kmeans_tally *one = self->tallies; one < self->tallies + self->problems; one++)
        all = (kw_kmeans_tally){all.visits + one->visits,
                                all.bounded + one->bounded,
                                all.doubtful + one->doubtful,
                                all.plain + one->plain,
                                one->screen,
                                one->components};
    const int64_t screened = all.visits - all.bounded - all.plain;
    kw_context_set_explanation(
        self->context,
        "k-means on %s: of %" PRId64 " labels, %" PRId64 " kept by bounds, %" PRId64
        " found by the %s screen on %" PRId64 " columns (%" PRId64
        " of them with f64), and %" PRId64 " %s",
        self->context->device->name, all.visits, all.bounded, screened,
        all.screen ? all.screen : "unused", all.components, all.doubtful, all.plain,
        self->options.method == KW_METHOD_REFERENCE ? "by the reference" : "in plain f64 tiles");
}

static void lay_out(kmeans_task *self, kw_arena *arena) {
    self->inertias = kw_arena_take(arena, self->problems, sizeof *self->inertias);
    self->iterations = kw_arena_take(arena, self->problems, sizeof *self->iterations);
    self->tallies = kw_arena_take(arena, self->problems, sizeof *self->tallies);
}

static kw_status run(kw_task *task, kw_device *device, kw_error *error) {
    kmeans_task *self = (kmeans_task *)task;
    kw_progress_start(device->host.progress, self->problems > 0 ? WHOLE_PROGRESS : 0);
    kw_arena arena = {0};
    lay_out(self, &arena);
    arena = (kw_arena){kw_allocate(device->host.memory, arena.bytes, error), 0};
    if (!arena.base) return KW_NO_MEMORY;
    lay_out(self, &arena);
    kw_status status = solve_all(self, device, error);
    if (!status) status = deliver(self, INERTIA, self->inertias, error);
    if (!status) status = deliver(self, ITERATIONS, self->iterations, error);
    if (!status) explain(self);
    kw_free(arena.base);
    return status;
}

static kw_status check_options(const kw_device *device, const kw_kmeans_options *options,
                               kw_error *error) {
    const kw_metric metric = options->metric;
    if (metric != KW_EUCLIDEAN && metric != KW_SQEUCLIDEAN && metric != KW_COSINE)
        return kw_fail(error, KW_INVALID,
                       "metric is %d, but k-means takes euclidean, sqeuclidean or cosine", metric);
    if (options->method < KW_METHOD_AUTO || options->method > KW_METHOD_REFERENCE)
        return kw_fail(error, KW_INVALID, "method is %d, but must be a KW_METHOD_ value",
                       options->method);
    if (options->seeding != KW_SEED_PLUS_PLUS && options->seeding != KW_SEED_RANDOM)
        return kw_fail(error, KW_INVALID, "seeding is %" PRId64 ", but must be a KW_SEED_ value",
                       options->seeding);
    if (options->max_iterations < 0)
        return kw_fail(error, KW_INVALID, "max_iterations is %" PRId64 ", but must be at least 0",
                       options->max_iterations);
    if (!(options->tolerance >= 0) || isinf(options->tolerance))
        return kw_fail(error, KW_INVALID, "tolerance is %g, but must be finite and at least 0",
                       options->tolerance);
    if (!device->table->kmeans)
        return kw_fail(error, KW_UNSUPPORTED, "%s has no k-means", device->name);
    if (options->method == KW_METHOD_REFERENCE && kw_device_has_own_memory(device))
        return kw_fail(error, KW_UNSUPPORTED, "the reference method runs on the CPU, not on %s",
                       device->name);
    return KW_OK;
}

/* The points of ranks are counted when they meet. */
static kw_status check_sizes(const kw_view *points, int64_t k, bool is_shard, kw_error *error) {
    if ((points->rank != 2 && points->rank != 3) || points->shape[points->rank - 1] < 1)
        return kw_fail(
            error, KW_INVALID,
            "points is %s, but must be a matrix, or a batch of them, with a row for each "
            "point and at least one column",
            kw_form_of(points).text);
    const int64_t n = points->shape[points->rank - 2];
    if (k < 1) return kw_fail(error, KW_INVALID, "k is %" PRId64 ", but must be at least 1", k);
    if (k > n && !is_shard)
        return kw_fail(error, KW_INVALID, "k is %" PRId64 ", but there are only %" PRId64 " points",
                       k, n);
    if (kw_max(n, k) > INT32_MAX)
        return kw_fail(error, KW_LIMIT,
                       "there are %" PRId64 " points, but k-means takes at most %d", kw_max(n, k),
                       INT32_MAX);
    return KW_OK;
}

/* The type and shape that an array must have. An input may have any type of its own. */
static kw_view form_of(const kmeans_task *self, int array, int64_t k) {
    const kw_view *points = &self->arrays[POINTS]->buffer.view;
    const int64_t n = points->shape[points->rank - 2], d = points->shape[points->rank - 1];
    const struct {
        kw_type type;
        int32_t rank;
        int64_t rows;
    } forms[ARRAY_COUNT] = {{KW_F64, 2, n}, {KW_F64, 2, k}, {KW_F64, 1, n}, {KW_F64, 2, k},
                            {KW_I64, 1, n}, {KW_F64, 0, 0}, {KW_I64, 0, 0}};
    const int64_t shape[] = {self->problems, forms[array].rows, d};
    const kw_type type =
        array < CENTERS ? self->arrays[array]->buffer.view.type : forms[array].type;
    return kw_view_dense(NULL, type, forms[array].rank + self->batched, shape + !self->batched);
}

static kw_status check_input(const kmeans_task *self, int array, int64_t k, kw_error *error) {
    if (kw_array_check_input(self->context, self->arrays[array], NAMES[array], error))
        return KW_INVALID;
    const kw_view *view = &self->arrays[array]->buffer.view;
    const kw_view like = form_of(self, array, k);
    bool fits = view->rank == like.rank;
    for (int axis = 0; axis < like.rank; axis++)
        fits &= view->shape[axis] == like.shape[axis];
    if (!fits)
        return kw_fail(error, KW_INVALID, "%s is %s, but must be %s", NAMES[array],
                       kw_form_of(view).text, kw_form_of(&like).text);
    if (array != WEIGHTS && (view->type == KW_I32 || view->type == KW_I64))
        return kw_fail(error, KW_INVALID, "%s is %s, but points must be f64, f32, f16, u8 or i8",
                       NAMES[array], kw_type_name(view->type));
    return KW_OK;
}

static kw_status check_output(const kmeans_task *self, int array, int64_t k, kw_error *error) {
    const kw_array *output = self->arrays[array];
    const kw_view like = form_of(self, array, k);
    if (kw_array_check_output(self->context, output, NAMES[array], &like, error)) return KW_INVALID;
    for (int other = 0; other < array; other++)
        if (self->arrays[other] &&
            kw_views_overlap(&output->buffer.view, &self->arrays[other]->buffer.view))
            return kw_fail(error, KW_INVALID, "%s overlaps %s", NAMES[array], NAMES[other]);
    return KW_OK;
}

static kw_status check(kmeans_task *self, int64_t k, kw_error *error) {
    if (check_options(self->context->device, &self->options, error) ||
        kw_array_check_input(self->context, self->arrays[POINTS], NAMES[POINTS], error))
        return error->status;
    const kw_view *points = &self->arrays[POINTS]->buffer.view;
    kw_status status = check_sizes(points, k, kw_context_peers(self->context), error);
    self->batched = points->rank == 3;
    self->problems = self->batched ? points->shape[0] : 1;
    for (int array = 0; array < ARRAY_COUNT && !status; array++)
        if (self->arrays[array] || array == CENTERS || array == LABELS)
            status = (array < CENTERS ? check_input : check_output)(self, array, k, error);
    return status;
}

static kw_status submit(kmeans_task *draft, int64_t k, const kw_kmeans_options *options,
                        kw_error *error) {
    if (kw_options_read(&draft->options, options, "kw_kmeans_options", error)) return KW_INVALID;
    draft->arrays[START] = draft->options.start;
    draft->arrays[WEIGHTS] = draft->options.weights;
    const kw_status status = check(draft, k, error);
    if (status) return status;

    kw_context *context = draft->context;
    kmeans_task *self = kw_task_create(&context->memory, sizeof *self, run, ARRAY_COUNT, error);
    if (!self) return KW_NO_MEMORY;
    draft->task = self->task;
    *self = *draft;
    for (int array = 0; array < ARRAY_COUNT; array++)
        if (self->arrays[array])
            kw_task_use(&self->task, kw_array_resource(self->arrays[array]),
                        array < CENTERS ? KW_READS : KW_OVERWRITES);
    kw_queue_submit(&context->queue, &self->task);
    return KW_OK;
}

kw_status kw_kmeans(kw_context *context, const kw_array *points, int64_t k,
                    const kw_kmeans_options *options, kw_array *centers, kw_array *labels,
                    kw_array *inertia, kw_array *iterations) {
    if (!context) return KW_INVALID;
    kmeans_task draft = {.context = context,
                         .options = default_options,
                         .arrays = {points, NULL, NULL, centers, labels, inertia, iterations}};
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = submit(&draft, k, options, &error);
    return kw_context_conclude(context, status, &error);
}
