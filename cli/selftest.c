/* `kernweld selftest`: every device's searches against the reference, bit for bit. */
#include "selftest.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices.h"
#include "neighbours.h"
#include "samples.h"

/* Enough queries for the screens to run, and one past a tile's edge. */
enum { QUERIES = 65, MOST_DEVICES = 64 };

typedef struct test_case {
    const char *name;
    sample_kind kind;
    kw_metric metric;
    kw_type type;
    int32_t points, columns, k;
    double scale, offset;
    bool self_search;
} test_case;

static const test_case cases[] = {
    {"euclidean", SAMPLE_CLOUD, KW_EUCLIDEAN, KW_F32, 4099, 67, 10, .scale = 1},
    {"sqeuclidean, f64", SAMPLE_CLOUD, KW_SQEUCLIDEAN, KW_F64, 4099, 33, 1, .scale = 1},
    {"manhattan", SAMPLE_CLOUD, KW_MANHATTAN, KW_F32, 4099, 67, 10, .scale = 1},
    {"chebyshev", SAMPLE_CLOUD, KW_CHEBYSHEV, KW_F32, 4099, 31, 10, .scale = 1},
    {"cosine", SAMPLE_CLOUD, KW_COSINE, KW_F32, 4099, 67, 10, .scale = 1},
    {"dot", SAMPLE_CLOUD, KW_DOT, KW_F32, 4099, 67, 10, .scale = 1},
    {"euclidean, f16", SAMPLE_CLOUD, KW_EUCLIDEAN, KW_F16, 4099, 64, 10, .scale = 1},
    {"euclidean, u8", SAMPLE_CLOUD, KW_EUCLIDEAN, KW_U8, 4099, 129, 10, .scale = 60, .offset = 128},
    {"manhattan, u8", SAMPLE_CLOUD, KW_MANHATTAN, KW_U8, 4099, 48, 10, .scale = 60, .offset = 128},
    {"dot, i8", SAMPLE_CLOUD, KW_DOT, KW_I8, 4099, 65, 10, .scale = 60},
    {"large k", SAMPLE_CLOUD, KW_EUCLIDEAN, KW_F32, 4099, 32, 300, .scale = 1},
    {"k above n", SAMPLE_CLOUD, KW_EUCLIDEAN, KW_F32, 7, 5, 9, .scale = 1},
    {"self-search", SAMPLE_GRID, KW_EUCLIDEAN, KW_F32, 1030, 7, 5, .scale = 1, .self_search = true},
    {"offset, 3-D", SAMPLE_CLOUD, KW_EUCLIDEAN, KW_F32, 20000, 3, 10, .scale = 2, .offset = 65536},
    {"offset, f64", SAMPLE_CLOUD, KW_SQEUCLIDEAN, KW_F64, 4099, 40, 10, .scale = 1,
     .offset = 0x1p30},
    {"offset, cosine", SAMPLE_CLOUD, KW_COSINE, KW_F32, 4099, 40, 10, .scale = 1, .offset = 1000},
    {"tiny values", SAMPLE_CLOUD, KW_EUCLIDEAN, KW_F32, 4099, 32, 10, .scale = 1e-30},
    {"huge values", SAMPLE_CLOUD, KW_DOT, KW_F32, 4099, 32, 10, .scale = 1e30},
    {"tight clusters", SAMPLE_CLUSTERS, KW_EUCLIDEAN, KW_F32, 4099, 48, 10, .scale = 1},
    {"outliers", SAMPLE_OUTLIERS, KW_EUCLIDEAN, KW_F32, 4099, 48, 10, .scale = 1},
    {"outliers, cosine", SAMPLE_OUTLIERS, KW_COSINE, KW_F64, 4099, 48, 10, .scale = 1},
    {"ties", SAMPLE_GRID, KW_SQEUCLIDEAN, KW_F32, 4099, 32, 20, .scale = 1},
    {"ties, chebyshev", SAMPLE_GRID, KW_CHEBYSHEV, KW_I8, 4099, 6, 20, .scale = 1},
    {"accumulation, 64-D", SAMPLE_SAME_SIGN, KW_EUCLIDEAN, KW_F16, 4096, 64, 8, .scale = 1},
    {"accumulation, cosine", SAMPLE_SAME_SIGN, KW_COSINE, KW_F32, 2048, 256, 8, .scale = 1},
    {"accumulation, dot", SAMPLE_SAME_SIGN, KW_DOT, KW_F32, 2048, 512, 8, .scale = 1},
    {"accumulation, 4096-D", SAMPLE_SAME_SIGN, KW_SQEUCLIDEAN, KW_F32, 2048, 4096, 8, .scale = 1},
    {"accumulation, lopsided", SAMPLE_LOPSIDED, KW_EUCLIDEAN, KW_F32, 2048, 4096, 8, .scale = 1},
};

/* The ways to ask one question. */
typedef struct route {
    const char *name;
    kw_method method;
    bool by_radius, indexed;
} route;

static const route routes[] = {{"one-shot", KW_METHOD_AUTO, false, false},
                               {"index", KW_METHOD_AUTO, false, true},
                               {"plain", KW_METHOD_PLAIN, false, false},
                               {"one-shot radius", KW_METHOD_AUTO, true, false},
                               {"index radius", KW_METHOD_AUTO, true, true}};

/* A case with its data and its right answers. */
typedef struct trial {
    const test_case *test;
    char *rows; /* of the case's type: the points, then the queries */
    double radius;
    neighbours expected[2]; /* by k, by radius */
} trial;

static int64_t row_size(const test_case *test) {
    static const int64_t sizes[] = {
        [KW_F64] = 8, [KW_F32] = 4, [KW_F16] = 2, [KW_U8] = 1, [KW_I8] = 1};
    return test->columns * sizes[test->type];
}

static kw_status wrap_rows(kw_context *context, const trial *self, int64_t first, int64_t count,
                           kw_array **array) {
    const int64_t shape[] = {count, self->test->columns};
    return kw_array_wrap(context, self->test->type, 2, shape, NULL,
                         self->rows + first * row_size(self->test), 0, array);
}

static outcome make_rows(kw_context *context, trial *self) {
    const test_case *test = self->test;
    const int64_t rows = test->points + QUERIES;
    if (!(self->rows = allocate(rows, row_size(test), 1))) return FAILURE;
    double *values = allocate(rows, test->columns, sizeof *values);
    if (!values) return FAILURE;
    const uint64_t seed = (uint64_t)(test - cases);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < test->columns; column++)
            values[row * test->columns + column] =
                test->offset + test->scale * sample_value(test->kind, seed, row, column);
    kw_array *array = NULL;
    kw_status status = wrap_rows(context, self, 0, rows, &array);
    if (!status) status = kw_array_write(array, KW_F64, values, rows * test->columns);
    kw_array_destroy(array);
    free(values);
    return check(context, status);
}

/* The last points are added afterwards. */
static kw_status build_index(kw_context *context, const trial *self,
                             const kw_index_options *options, kw_index **index) {
    const int64_t added = self->test->points / 8, first = self->test->points - added;
    kw_array *head = NULL, *tail = NULL;
    kw_status status = wrap_rows(context, self, 0, first, &head);
    if (!status) status = wrap_rows(context, self, first, added, &tail);
    if (!status) status = kw_index_create(context, head, options, index);
    if (!status) status = kw_index_add(*index, tail);
    kw_array_destroy(head);
    kw_array_destroy(tail);
    return status;
}

static kw_status ask(kw_context *context, const trial *self, route way, int64_t k,
                     search_arrays *out) {
    const test_case *test = self->test;
    kw_index_options options;
    kw_index_options_init(&options, sizeof options);
    options.metric = test->metric;
    options.method = way.method;
    kw_array *base = NULL, *queries = NULL;
    kw_index *index = NULL;
    kw_status status = way.indexed ? build_index(context, self, &options, &index)
                                   : wrap_rows(context, self, 0, test->points, &base);
    if (!status && !test->self_search)
        status = wrap_rows(context, self, test->points, QUERIES, &queries);
    if (!status && !way.by_radius)
        status = create_search_arrays(context, queries ? QUERIES : test->points, k, out);
    if (!status && way.by_radius)
        status = index ? kw_index_radius(index, queries, self->radius, NULL, &out->offsets,
                                         &out->distances, &out->indices)
                       : kw_radius(context, base, queries, self->radius, &options, NULL,
                                   &out->offsets, &out->distances, &out->indices);
    else if (!status)
        status =
            index ? kw_index_search(index, queries, k, NULL, out->distances, out->indices)
                  : kw_knn(context, base, queries, k, &options, NULL, out->distances, out->indices);
    kw_index_destroy(index);
    kw_array_destroy(base);
    kw_array_destroy(queries);
    return status;
}

static outcome answer(kw_context *context, const trial *self, route way, int64_t k,
                      neighbours *found) {
    search_arrays arrays = {0};
    outcome result = check(context, ask(context, self, way, k, &arrays));
    if (!result) result = read_neighbours(context, &arrays, found);
    release_search_arrays(&arrays);
    if (result) (void)kw_context_wait(context); /* the rows may be freed next */
    return result;
}

/* Keeps the leading entries of each query's whole `ranking`: k of them, or those in the radius. */
static outcome cut_ranking(const trial *self, const neighbours *ranking, bool by_radius,
                           neighbours *kept) {
    const int64_t queries = kept->queries = ranking->queries, width = ranking->width;
    if (!(kept->offsets = allocate(queries + 1, 1, sizeof(int64_t))) ||
        !(kept->indices = allocate(queries, width, sizeof(int64_t))) ||
        !(kept->distances = allocate(queries, width, sizeof(double))))
        return FAILURE;
    const double sign = self->test->metric == KW_DOT ? -1 : 1;
    int64_t count = 0;
    for (int64_t query = 0; query < queries; query++) {
        for (int64_t rank = 0; rank < width; rank++) {
            const int64_t index = ranking->indices[query * width + rank];
            const double distance = ranking->distances[query * width + rank];
            const bool within = index >= 0 && sign * distance <= sign * self->radius;
            if (by_radius ? !within : rank == self->test->k) break;
            kept->indices[count] = index;
            kept->distances[count++] = distance;
        }
        kept->offsets[query + 1] = count;
    }
    return SUCCESS;
}

/* The reference is slow, so it runs once and ranks every point. */
static outcome prepare(kw_context *oracle, trial *self) {
    const route reference = {"reference", KW_METHOD_REFERENCE, false, false};
    const int64_t k = self->test->k, points = self->test->points;
    neighbours ranking = {0};
    outcome result = make_rows(oracle, self);
    if (!result) result = answer(oracle, self, reference, k > points ? k : points, &ranking);
    if (!result) self->radius = ranking.distances[k / 2]; /* one pair meets it exactly */
    for (int by_radius = 0; by_radius < 2 && !result; by_radius++)
        result = cut_ranking(self, &ranking, by_radius, &self->expected[by_radius]);
    release_neighbours(&ranking);
    return result;
}

void record(subject *device, const char *name, const char *kind, outcome result, bool is_right) {
    ++*(!result && is_right ? &device->passed : &device->failed);
    if (result || !is_right)
        printf("%s: FAILED %s (%s): %s\n", device_of(device->context).name, name, kind,
               result ? "it did not run" : "it differs from the reference");
}

static void examine(subject *device, const trial *self) {
    for (int i = 0; i < COUNT_OF(routes); i++) {
        /* Those cases are for the screens alone, and the slowest by far. */
        if (self->test->kind == SAMPLE_SAME_SIGN && routes[i].method == KW_METHOD_PLAIN) continue;
        if (device->lacks_f64 && routes[i].method == KW_METHOD_PLAIN) continue;
        neighbours found = {0};
        const outcome result = answer(device->context, self, routes[i], self->test->k, &found);
        record(device, self->test->name, routes[i].name, result,
               !result && same_neighbours(&found, &self->expected[routes[i].by_radius]));
        release_neighbours(&found);
    }
}

static outcome run_cases(kw_context *oracle, subject *devices, int count) {
    outcome result = SUCCESS;
    for (int i = 0; i < COUNT_OF(cases) && !result; i++) {
        trial current = {.test = &cases[i]};
        result = prepare(oracle, &current);
        for (int device = 0; device < count && !result; device++)
            examine(&devices[device], &current);
        release_neighbours(&current.expected[0]);
        release_neighbours(&current.expected[1]);
        free(current.rows);
    }
    return result;
}

static outcome open_subject(const device_settings *settings, subject *device) {
    if (open_device(settings, &device->context)) return FAILURE;
    const device_entry opened = device_of(device->context);
    device->lacks_f64 = strstr(opened.description, ", no f64");
    if (!strstr(opened.description, "no HLSL compiler")) return SUCCESS;
    return fail("%s cannot be tested: %s", opened.name, opened.description);
}

static outcome open_subjects(device_settings settings, subject *devices, int *count) {
    if (settings.name) return open_subject(&settings, &devices[(*count)++]);
    device_entry entry;
    for (int32_t position = 0; *count < MOST_DEVICES && list_device(position, &entry); position++) {
        settings.name = entry.name;
        if (!entry.works)
            printf("%s: not tested: %s\n", entry.name, entry.description);
        else if (open_subject(&settings, &devices[(*count)++]))
            return FAILURE;
    }
    return SUCCESS;
}

static outcome print_verdicts(const subject *devices, int count) {
    int failed = 0;
    for (int i = 0; i < count; i++) {
        printf("%s: %d passed, %d failed\n", device_of(devices[i].context).name, devices[i].passed,
               devices[i].failed);
        failed += devices[i].failed;
    }
    return failed > 0 ? fail("%d checks failed", failed) : SUCCESS;
}

static outcome run_selftest(operands arguments) {
    device_settings settings = {0};
    subject devices[MOST_DEVICES] = {0};
    int count = 0;
    kw_context *oracle = NULL;
    outcome result = parse_arguments(&selftest_command, &arguments, &settings);
    if (!result)
        result = open_device(&(device_settings){"cpu", .threads = settings.threads}, &oracle);
    if (!result) result = open_subjects(settings, devices, &count);
    if (!result) result = examine_kmeans(oracle, devices, count);
    if (!result) result = run_cases(oracle, devices, count);
    for (int i = 0; i < count && !result; i++) {
        examine_formulas(&devices[i]);
        result = examine_products(&devices[i]);
    }
    if (!result) result = print_verdicts(devices, count);
    for (int i = 0; i < count; i++)
        kw_context_destroy(devices[i].context);
    kw_context_destroy(oracle);
    return result;
}

const command selftest_command = {
    .name = "selftest",
    .summary = "Check that every device gives the right answers",
    .usage = "[OPTIONS]",
    .examples = "kernweld selftest\n"
                "kernweld selftest --device auto    # only the one that other commands would use\n",
    .groups = {{device_options, 0}},
    .run = run_selftest};
