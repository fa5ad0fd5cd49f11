/* Products, convolutions and kernel sums that are large enough for Hopper's nest on 132
 * multiprocessors, with every edge cut. Other GPUs must pass them too. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cuda/gpu.h"
#include "runtime/context.h"
#include "support/formulas.h"
#include "support/tensor.h"

enum { MOST_TENSORS = 4 };

/* Makes the tensors, of which the first is the result, and starts the work. */
typedef void work_function(kw_context *context, const void *scenario, filling operands,
                           tensor t[MOST_TENSORS]);

static double *result_of(kw_context *context, work_function *work, const void *scenario,
                         filling operands, int64_t *count) {
    tensor t[MOST_TENSORS] = {0};
    work(context, scenario, operands, t);
    double *cells = read_storage(context, &t[0]);
    *count = t[0].span;
    for (int i = 0; i < MOST_TENSORS; i++)
        free_tensor(&t[i]);
    kw_context_destroy(context);
    return cells;
}

/* The result and all round it must be those of `judge`. */
static void expect_same(kw_context *judge, work_function *work, const void *scenario,
                        filling operands, int number) {
    int64_t count = 0;
    double *wanted = result_of(judge, work, scenario, operands, &count);
    double *got = result_of(open_device(NULL), work, scenario, operands, &count);
    for (int64_t i = 0; i < count; i++)
        if (got[i] != wanted[i] && !(isnan(got[i]) && isnan(wanted[i])))
            fail_msg("case %d: cell %" PRId64 " is %.9g, but must be %.9g", number, i, got[i],
                     wanted[i]);
    free(got);
    free(wanted);
}

/* Sums that round must have the bits of the plain tiles. Those of small integers are exact, and so
 * must be the CPU's. */
static void check(work_function *work, const void *scenario, int number) {
    kw_context *plain = open_device(NULL);
    kw_gpu_of(plain->device)->is_hopper = false;
    expect_same(plain, work, scenario, FRACTIONS, number);
    expect_same(open_cpu(0), work, scenario, INTEGERS, number);
}

typedef enum { NO_BIAS, BY_COLUMNS, BY_ROWS, BY_BOTH } bias_form;

typedef struct {
    int64_t items, m, n, k;
    int32_t transposes; /* a bit for a, and one for b */
    int32_t shares;     /* likewise: the items have it in common */
    kw_type result, bias_type;
    bias_form bias;
    double alpha, beta;
    bool relu;
} product;

/* Its rows start on 16 bytes whatever their length, and the gaps between them hold numbers. */
static tensor spaced_matrices(kw_context *context, random_state *random, kw_type type,
                              filling values, int64_t items, int64_t rows, int64_t columns) {
    const int64_t pitch = columns / 8 * 8 + 8, shape[] = {items, rows, columns};
    tensor t = make_tensor(context, random, type, DENSE, values,
                           (int64_t[]){ABSENT, items, rows + 1, pitch});
    kw_array_destroy(t.array);
    expect_ok(context, kw_array_wrap(context, type, 3, shape, t.strides + 1,
                                     kw_array_data(t.storage), KW_WRAP_DEVICE, &t.array));
    return t;
}

static void multiply(kw_context *context, const void *scenario, filling operands,
                     tensor t[MOST_TENSORS]) {
    const product *p = scenario;
    random_state random = {1};
    kw_gemm_options options;
    kw_gemm_options_init(&options, sizeof options);
    options.alpha = p->alpha;
    options.beta = p->beta;
    options.relu = p->relu;
    const bool a_turned = p->transposes & 1, b_turned = p->transposes & 2;
    options.transpose_a = a_turned;
    options.transpose_b = b_turned;
    t[0] = spaced_matrices(context, &random, p->result, p->beta != 0 ? INTEGERS : NANS, p->items,
                           p->m, p->n);
    t[1] = spaced_matrices(context, &random, KW_F16, operands, p->shares & 1 ? 1 : p->items,
                           a_turned ? p->k : p->m, a_turned ? p->m : p->k);
    t[2] = spaced_matrices(context, &random, KW_F16, operands, p->shares & 2 ? 1 : p->items,
                           b_turned ? p->n : p->k, b_turned ? p->k : p->n);
    if (p->bias)
        t[3] = make_tensor(context, &random, p->bias_type, SCATTERED, INTEGERS,
                           (int64_t[]){ABSENT, p->items, p->bias & BY_ROWS ? p->m : 1,
                                       p->bias & BY_COLUMNS ? p->n : 1});
    options.bias = t[3].array;
    expect_ok(context, kw_gemm(context, t[1].array, t[2].array, &options, t[0].array));
}

/* The depths end in each step of a slab, and `a` stays on chip for the first three. */
static void products_take_every_layout_and_depth(void **state) {
    (void)state;
    const int64_t depths[] = {8, 88, 232, 320};
    for (int i = 0; i < 4 * COUNT_OF(depths); i++) {
        const product p = {1,
                           1288,
                           1544,
                           depths[i / 4],
                           .transposes = i % 4,
                           .result = i % 3 ? KW_F16 : KW_F32,
                           .alpha = 1};
        check(multiply, &p, i);
    }
}

/* A block takes several tiles. Sides that are not whole chunks need no packed copy. */
static void products_take_batches(void **state) {
    (void)state;
    for (int i = 0; i < 4; i++) {
        const product p = {70,
                           385 + i,
                           136,
                           i < 2 ? 27 : 259,
                           .transposes = 3 - i,
                           .shares = i % 3,
                           .result = KW_F16,
                           .alpha = 1};
        check(multiply, &p, i);
    }
}

/* The last two keep the plain tiles: for their bias, and for their width. */
static void products_take_every_finish(void **state) {
    (void)state;
    const kw_type types[] = {KW_F16, KW_F32, KW_F64};
    for (int i = 0; i < 11; i++) {
        const product p = {3,
                           769,
                           i < 10 ? 904 : 905,
                           72,
                           .result = types[i % 2],
                           .bias_type = types[i % 3],
                           .bias = i == 9 ? BY_BOTH : (bias_form)(i / 3 % 3),
                           .alpha = i % 3 ? 1 : -0.5,
                           .beta = i % 4 < 2 ? 2 : 0,
                           .relu = i % 5 < 2};
        check(multiply, &p, i);
    }
}

typedef struct {
    int64_t y, x;
} pair;

typedef struct {
    int64_t count, channels, filters;
    pair size, taps, stride, padding, pool;
    kw_type result;
    bool finishes; /* with a bias and ReLU */
    bool backward; /* the images' gradient */
} convolution;

static void convolve(kw_context *context, const void *scenario, filling operands,
                     tensor t[MOST_TENSORS]) {
    const convolution *c = scenario;
    const int64_t shapes[3][AXES] = {
        {c->count, ((c->size.y + 2 * c->padding.y - c->taps.y) / c->stride.y + 1) / c->pool.y,
         ((c->size.x + 2 * c->padding.x - c->taps.x) / c->stride.x + 1) / c->pool.x, c->filters},
        {c->count, c->size.y, c->size.x, c->channels},
        {c->filters, c->taps.y, c->taps.x, c->channels}};
    random_state random = {1};
    t[0] = make_tensor(context, &random, c->result, DENSE, NANS, shapes[c->backward]);
    t[1] = make_tensor(context, &random, KW_F16, DENSE, operands, shapes[!c->backward]);
    t[2] = make_tensor(context, &random, KW_F16, DENSE, operands, shapes[2]);
    t[1].cells[t[1].span / 3] = NAN; /* which must pass through ReLU and pooling */
    expect_ok(context, kw_array_write(t[1].storage, KW_F64, t[1].cells, t[1].span));
    if (c->finishes)
        t[3] = make_tensor(context, &random, c->result, DENSE, INTEGERS,
                           (int64_t[]){ABSENT, ABSENT, ABSENT, c->filters});
    const kw_conv2d_options options = {sizeof options, c->stride.y,  c->stride.x,
                                       c->padding.y,   c->padding.x, t[3].array,
                                       c->finishes,    c->pool.y,    c->pool.x};
    expect_ok(context, (c->backward ? kw_conv2d_image_gradient : kw_conv2d)(
                           context, t[1].array, t[2].array, &options, t[0].array));
}

static void convolutions_take_every_window(void **state) {
    (void)state;
    const convolution all[] = {
        {45, 64, 136, {28, 28}, {3, 3}, {1, 1}, {1, 1}, {2, 2}, KW_F16, true, false},
        {15, 128, 132, {27, 29}, {2, 3}, {1, 1}, {1, 0}, {1, 1}, KW_F32, true, false},
        {25, 64, 8, {61, 83}, {1, 2}, {2, 3}, {0, 2}, {1, 1}, KW_F16, false, false},
        {25, 192, 40, {31, 58}, {3, 1}, {1, 2}, {2, 0}, {3, 2}, KW_F32, false, false},
        {9, 64, 72, {50, 50}, {1, 1}, {1, 1}, {0, 0}, {7, 8}, KW_F16, true, false},
        {3, 64, 24, {1, 20000}, {1, 5}, {1, 3}, {0, 2}, {1, 2}, KW_F16, false, false},
        {20001, 64, 16, {2, 2}, {2, 2}, {1, 1}, {0, 0}, {1, 1}, KW_F16, true, false},
        {25, 24, 64, {57, 56}, {3, 3}, {2, 2}, {1, 1}, {1, 1}, KW_F16, false, true}};
    for (int i = 0; i < COUNT_OF(all); i++)
        check(convolve, &all[i], i);
}

typedef struct {
    const char *formula;
    kw_reduction reduction;
    int64_t depth;
    bool batched;
    const char *gradient; /* by this name, or NULL */
} pairing;

/* Positive, so that no dot product cancels. A few points coincide, or are too small to split.
 */
static void bind_points(kw_context *context, kw_plan *plan, const char *name, kw_role role,
                        const int64_t shape[3]) {
    random_state random = {(uint64_t)*name};
    const int64_t depth = shape[2], count = shape[0] * shape[1] * depth;
    double *cells = allocate(count, sizeof *cells);
    for (int64_t i = 0; i < count; i++) {
        const int64_t point = i / depth;
        const double scale = point % 701 == 5 ? 0x1p-45 : point % 37 == 3 ? 2 : 1;
        cells[i] =
            scale * (point % 307 == 7 ? (double)(i % depth % 3) : fabs(random_normal(&random)));
    }
    kw_array *points = NULL;
    expect_ok(context, kw_array_create(context, KW_F32, 3, shape, &points));
    expect_ok(context, kw_array_write(points, KW_F64, cells, count));
    expect_ok(context, kw_plan_bind(plan, name, role, points, NULL));
    kw_array_destroy(points);
    free(cells);
}

static kw_plan *plan_for(kw_context *context, pairing p, int64_t precision) {
    const kw_plan_options options = {sizeof options, p.reduction == KW_REDUCE_KMIN ? 3 : 1,
                                     precision};
    kw_formula *formula = parsed(p.formula);
    kw_plan *plan = NULL, *gradient = NULL;
    expect_ok(context, kw_pairwise_create(context, formula, p.reduction, &options, &plan));
    kw_formula_destroy(formula);
    const int64_t batches = p.batched ? 45 : 1;
    const int64_t rows = p.batched ? 258 : 1157, columns = p.batched ? 131 : 3501;
    bind_points(context, plan, "x", KW_ROLE_I, (int64_t[]){batches, rows, p.depth});
    bind_points(context, plan, "y", KW_ROLE_J,
                (int64_t[]){p.depth % 2 ? 1 : batches, columns, p.depth});
    if (strchr(p.formula, 'U'))
        bind_points(context, plan, "U", KW_ROLE_I, (int64_t[]){batches, rows, 1});
    if (strchr(p.formula, 'V'))
        bind_points(context, plan, "V", KW_ROLE_J, (int64_t[]){batches, columns, 1});
    if (strchr(p.formula, 'W'))
        bind_points(context, plan, "W", KW_ROLE_J, (int64_t[]){batches, columns, 19});
    if (!p.gradient) return plan;
    expect_ok(context, kw_plan_gradient(plan, p.gradient, "g", &gradient));
    expect_ok(context, kw_plan_set(gradient, "g", 1));
    kw_plan_destroy(plan);
    return gradient;
}

/* The values, or of an argmin the indices. It closes the context. */
static double *reduce(kw_context *context, pairing p, int64_t precision, int64_t *count) {
    kw_plan *plan = plan_for(context, p, precision);
    const bool indexes = p.reduction == KW_REDUCE_ARGMIN;
    int32_t rank = 0;
    int64_t shape[KW_MAX_RANK];
    kw_array *out = NULL;
    expect_ok(context, kw_plan_result(plan, NULL, &rank, shape));
    expect_ok(context, kw_array_create(context, indexes ? KW_I64 : KW_F64, rank, shape, &out));
    expect_ok(context, kw_plan_run(plan, indexes ? NULL : out, indexes ? out : NULL));
    *count = 1;
    for (int32_t axis = 0; axis < rank; axis++)
        *count *= shape[axis];
    double *values = allocate(*count, sizeof *values);
    expect_ok(context, kw_array_read(out, KW_F64, values, *count));
    kw_array_destroy(out);
    kw_plan_destroy(plan);
    kw_context_destroy(context);
    return values;
}

/* Relative, so that coinciding points must be 0 apart. A gradient's terms cancel, so there it is
 * relative to the largest. */
static void expect_f32_accuracy(pairing p) {
    int64_t count = 0;
    double *got = reduce(open_device(NULL), p, 32, &count);
    double *wanted = reduce(open_cpu(0), p, 64, &count), least = 0x1p-80;
    for (int64_t i = 0; i < count && p.gradient; i++)
        least = fmax(least, fabs(wanted[i]));
    for (int64_t i = 0; i < count; i++)
        if (!(fabs(got[i] - wanted[i]) <= 1e-5 * fmax(fabs(wanted[i]), least)))
            fail_msg("%s, %" PRId64 " deep: value %" PRId64 " is %.9g, but must be %.9g", p.formula,
                     p.depth, i, got[i], wanted[i]);
    free(got);
    free(wanted);
}

/* The parts end at various places in their slabs, and the deepest rows do not stay on chip. */
static void folds_take_every_depth(void **state) {
    (void)state;
    const int64_t depths[] = {9, 24, 33, 64, 71, 96, 130};
    for (int i = 0; i < COUNT_OF(depths); i++)
        expect_f32_accuracy((pairing){i % 2 ? "dot(x, y)" : "sqdist(x, y)", KW_REDUCE_NONE,
                                      depths[i], .batched = i % 3 == 1});
}

/* The first finish is unrolled, the second has many outputs, and the third has rare arguments. */
static void folds_are_summed(void **state) {
    (void)state;
    const char *waves = "sqdist(x, y) * (2 + sin(floor(8 * U) * floor(8 * V) * 16384))";
    expect_f32_accuracy((pairing){"exp(-sqdist(x, y) / 16) * V", KW_REDUCE_SUM, .depth = 64});
    expect_f32_accuracy(
        (pairing){"W / (1 + U + sqdist(x, y))", KW_REDUCE_SUM, 17, .batched = true});
    expect_f32_accuracy((pairing){waves, KW_REDUCE_SUM, .depth = 32});
}

static void folds_have_gradients(void **state) {
    (void)state;
    expect_f32_accuracy((pairing){"exp(-sqdist(x, y) / 16) * V", KW_REDUCE_SUM, 20, true, "x"});
    expect_f32_accuracy((pairing){"exp(-sqdist(x, y) / 16) * V", KW_REDUCE_SUM, 64, false, "V"});
}

/* Lists of the smallest keep the plain tiles, which then read the same packed cells. */
static void folds_are_ranked(void **state) {
    (void)state;
    expect_f32_accuracy((pairing){"dot(x, y) / 8", KW_REDUCE_LOGSUMEXP, .depth = 20});
    expect_f32_accuracy((pairing){"sqdist(x, y)", KW_REDUCE_MIN, 48, .batched = true});
    expect_f32_accuracy((pairing){"sqdist(x, y) + V", KW_REDUCE_ARGMIN, .depth = 64});
    expect_f32_accuracy((pairing){"sqdist(x, y)", KW_REDUCE_KMIN, 50, .batched = true});
}

/* An argument picks tests by a pattern, for slow tools such as compute-sanitizer. */
int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_take_every_layout_and_depth),
        cmocka_unit_test(products_take_batches),
        cmocka_unit_test(products_take_every_finish),
        cmocka_unit_test(convolutions_take_every_window),
        cmocka_unit_test(folds_take_every_depth),
        cmocka_unit_test(folds_are_summed),
        cmocka_unit_test(folds_have_gradients),
        cmocka_unit_test(folds_are_ranked),
    };
    /* An open context keeps the driver's own alive between cases. */
    kw_context *held = NULL;
    (void)kw_context_create("cuda", NULL, &held, NULL, 0);
    const int failed = run_on_each_named("hopper", tests, COUNT_OF(tests), "cuda");
    kw_context_destroy(held);
    return failed;
}
