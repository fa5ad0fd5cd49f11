#include "faults/scenarios.h"

#include <stdlib.h>
#include <string.h>

#include "kernweld_coop.h"
#include "kernweld_kernel.h"
#include "kernweld_nn.h"

#define OPTIONS(type, name)                                                                        \
    type name; /* NOLINT(bugprone-macro-parentheses) */                                            \
    type##_init(&(name), sizeof(name))

static kw_formula *parse(trial *run, const char *text) {
    kw_formula *formula = NULL;
    STEP(run, kw_formula_parse(text, &formula, SAYS(run)));
    return formula;
}

/* A copy of `from` in the caller's memory, for the caller to destroy and free. */
static kw_array *on_host(trial *run, kw_array *from, float **memory) {
    const int64_t rows = kw_array_shape(from, 0), columns = kw_array_shape(from, 1);
    kw_array *array = NULL;
    *memory = allocate(rows * columns, sizeof **memory);
    STEP(run, kw_array_read(from, KW_F32, *memory, rows * columns));
    STEP(run, kw_array_wrap(run->context, KW_F32, SHAPE(rows, columns), NULL, *memory, 0, &array));
    return array;
}

static void arrays(trial *run) {
    kw_array *whole = numbers(run, KW_F32, SHAPE(30, 20)), *turned = NULL, *made = NULL;
    MAKE(run, kw_array_create(run->context, KW_F64, SHAPE(1 << 20), &made), made, kw_array_destroy);
    STEP(run, kw_array_wrap(run->context, KW_F32, SHAPE(20, 30), (int64_t[]){1, 20},
                            kw_array_data(whole), KW_WRAP_DEVICE, &turned));
    double values[600] = {0};
    STEP(run, kw_array_read(turned, KW_F64, values, 600));
    note_values(run, values, 600);
    kw_future *future = NULL;
    STEP(run, kw_future_create(run->context, &future));
    STEP(run, kw_future_wait(future, -1));
    kw_future_destroy(future);
    kw_array_destroy(turned);
    kw_array_destroy(made);
}

/* ---- Searches and k-means ---- */

static void search_within(trial *run, kw_index *index, kw_array *base, kw_array *queries) {
    kw_array *found[3] = {0};
    if (index)
        STEP(run, kw_index_radius(index, queries, 1.5, NULL, found, found + 1, found + 2));
    else
        STEP(run,
             kw_radius(run->context, base, queries, 1.5, NULL, NULL, found, found + 1, found + 2));
    for (int i = 0; i < 3; i++) {
        note(run, found[i]);
        kw_array_destroy(found[i]);
    }
}

static void search(trial *run) {
    kw_array *base = numbers(run, KW_F32, SHAPE(1500, 32)),
             *more = numbers(run, KW_F32, SHAPE(900, 32));
    kw_array *queries = numbers(run, KW_F32, SHAPE(70, 32));
    kw_array *distances = zeros(run, KW_F64, SHAPE(70, 3)),
             *indices = zeros(run, KW_I64, SHAPE(70, 3));
    STEP(run, kw_knn(run->context, base, queries, 3, NULL, NULL, distances, indices));
    note(run, indices);
    kw_index *index = NULL;
    MAKE(run, kw_index_create(run->context, base, NULL, &index), index, kw_index_destroy);
    STEP(run, kw_index_add(index, more));
    note_values(run, &(double){(double)kw_index_count(index)}, 1);
    STEP(run, kw_index_search(index, queries, 3, NULL, distances, indices));
    note(run, distances);
    search_within(run, index, NULL, queries);
    kw_index_destroy(index);
}

static void other_searches(trial *run) {
    kw_array *base = numbers(run, KW_F32, SHAPE(100, 4));
    kw_array *distances = zeros(run, KW_F64, SHAPE(100, 2)),
             *indices = zeros(run, KW_I64, SHAPE(100, 2));
    OPTIONS(kw_index_options, options);
    OPTIONS(kw_search_options, masked);
    masked.mask = numbers(run, KW_U8, SHAPE(100));
    options.metric = KW_COSINE;
    STEP(run, kw_knn(run->context, base, NULL, 2, &options, &masked, distances, indices));
    note(run, distances);
    search_within(run, NULL, base, NULL);
    kw_formula *metric = parse(run, "sum(abs(x - y) ** 3)");
    options.metric = KW_EUCLIDEAN;
    options.formula = metric;
    STEP(run, kw_knn(run->context, base, NULL, 2, &options, NULL, distances, indices));
    note(run, indices);
    kw_formula_destroy(metric);
}

static void cluster(trial *run, kw_array *points, int64_t k, int64_t iterations) {
    const int64_t rows = kw_array_shape(points, 0);
    kw_array *centres = zeros(run, KW_F64, SHAPE(k, kw_array_shape(points, 1)));
    kw_array *labels = zeros(run, KW_I64, SHAPE(rows)), *inertia = zeros(run, KW_F64, 0, NULL);
    OPTIONS(kw_kmeans_options, options);
    options.max_iterations = iterations;
    options.weights = numbers(run, KW_F32, SHAPE(rows));
    STEP(run, kw_kmeans(run->context, points, k, &options, centres, labels, inertia, NULL));
    note(run, centres);
    note(run, labels);
    note(run, inertia);
}

static void kmeans(trial *run) {
    cluster(run, numbers(run, KW_F32, SHAPE(600, 32)), 40, 2);
}

/* ---- Formulas ---- */

static kw_formula *grow_tree(trial *run) {
    kw_formula *parts[5] = {parse(run, "exp(_1) * _2")}, *slope = NULL;
    STEP(run, kw_formula_name("x", &parts[1], SAYS(run)));
    STEP(run, kw_formula_number(2, &parts[2], SAYS(run)));
    STEP(run, kw_formula_call(parts[0], 2, parts + 1, &parts[3], SAYS(run)));
    STEP(run, kw_formula_apply("sin", 1, parts + 3, &parts[4], SAYS(run)));
    STEP(run, kw_formula_derivative(parts[4], "x", &slope, SAYS(run)));
    for (int i = 0; i < COUNT_OF(parts); i++)
        kw_formula_destroy(parts[i]);
    return slope;
}

/* Takes the formula over. */
static void map_over(trial *run, kw_formula *formula, kw_reduction reduction, kw_array *x) {
    kw_plan *plan = NULL;
    STEP(run, kw_map_create(run->context, formula, reduction, NULL, &plan));
    STEP(run, kw_plan_bind(plan, "x", KW_ROLE_PARAMETER, x, NULL));
    int32_t rank = 0;
    int64_t shape[KW_MAX_RANK] = {0};
    STEP(run, kw_plan_result(plan, NULL, &rank, shape));
    kw_array *out = zeros(run, KW_F32, rank, shape);
    for (int again = 0; again < 2; again++)
        STEP(run, kw_plan_run(plan, out, NULL));
    note(run, out);
    kw_plan_destroy(plan);
    kw_formula_destroy(formula);
}

static void map(trial *run) {
    map_over(run, grow_tree(run), KW_REDUCE_NONE, numbers(run, KW_F32, SHAPE(100, 70)));
}

static void run_gradient(trial *run, kw_plan *plan, const char *name, kw_array *out) {
    kw_plan *gradient = NULL;
    STEP(run, kw_plan_gradient(plan, name, "c", &gradient));
    STEP(run, kw_plan_set(gradient, "c", 1));
    STEP(run, kw_plan_run(gradient, out, NULL));
    note(run, out);
    kw_plan_destroy(gradient);
}

static kw_plan *pair_up(trial *run, const char *text, kw_reduction reduction, kw_array *x,
                        kw_array *y) {
    kw_formula *formula = parse(run, text);
    kw_plan *plan = NULL;
    STEP(run, kw_pairwise_create(run->context, formula, reduction, NULL, &plan));
    STEP(run, kw_plan_bind(plan, "x", KW_ROLE_I, x, NULL));
    STEP(run, kw_plan_bind(plan, "y", KW_ROLE_J, y, NULL));
    STEP(run, kw_plan_set(plan, "s", 4));
    kw_formula_destroy(formula);
    return plan;
}

static void pairwise(trial *run) {
    kw_array *x = numbers(run, KW_F32, SHAPE(50, 12)), *y = numbers(run, KW_F32, SHAPE(80, 12));
    kw_array *values = zeros(run, KW_F32, SHAPE(50)), *indices = zeros(run, KW_I64, SHAPE(50));
    kw_plan *plan = pair_up(run, "exp(-sqdist(x, y) / s)", KW_REDUCE_SUM, x, y);
    STEP(run, kw_plan_run(plan, values, NULL));
    note(run, values);
    run_gradient(run, plan, "x", zeros(run, KW_F32, SHAPE(50, 12)));
    kw_plan_destroy(plan);
    plan = pair_up(run, "sum(abs(x - y)) * s", KW_REDUCE_ARGMIN, x, y);
    STEP(run, kw_plan_run(plan, values, indices));
    note(run, indices);
    kw_plan_destroy(plan);
}

static void lookups(trial *run) {
    kw_formula *formula = parse(run, "t[floor(8 * x)] * x");
    kw_plan *plan = NULL;
    kw_array *table = numbers(run, KW_F32, SHAPE(8)), *x = numbers(run, KW_F32, SHAPE(300));
    kw_array *sum = zeros(run, KW_F32, 0, NULL);
    STEP(run, kw_map_create(run->context, formula, KW_REDUCE_SUM, NULL, &plan));
    STEP(run, kw_plan_bind(plan, "t", KW_ROLE_PARAMETER, table, NULL));
    STEP(run, kw_plan_bind(plan, "x", KW_ROLE_PARAMETER, x, NULL));
    STEP(run, kw_plan_run(plan, sum, NULL));
    note(run, sum);
    run_gradient(run, plan, "t", zeros(run, KW_F32, SHAPE(8)));
    kw_plan_destroy(plan);
    kw_formula_destroy(formula);
}

/* ---- Streaming ---- */

enum { STREAMED_ROWS = 2400, STREAMED_COLUMNS = 64, TIGHT_LIMIT = 1 << 19 };

/* Points on the host that are larger than that limit, and by columns, so that each block is copied.
 */
static void stream(trial *run, void (*use)(trial *run, kw_array *points)) {
    float *memory = allocate(STREAMED_ROWS * STREAMED_COLUMNS, sizeof *memory);
    for (int i = 0; i < STREAMED_ROWS * STREAMED_COLUMNS; i++)
        memory[i] = (float)(i * 7 % 1009) / 1024;
    kw_array *points = NULL;
    STEP(run, kw_array_wrap(run->context, KW_F32, SHAPE(STREAMED_ROWS, STREAMED_COLUMNS),
                            (int64_t[]){1, STREAMED_ROWS}, memory, 0, &points));
    use(run, points);
    kw_array_destroy(points);
    free(memory);
}

static void search_and_sum(trial *run, kw_array *points) {
    kw_array *query = numbers(run, KW_F32, SHAPE(1, STREAMED_COLUMNS));
    kw_array *distances = zeros(run, KW_F64, SHAPE(1, 2)),
             *indices = zeros(run, KW_I64, SHAPE(1, 2));
    STEP(run, kw_knn(run->context, points, query, 2, NULL, NULL, distances, indices));
    note(run, indices);
    kw_plan *plan = pair_up(run, "sqdist(x, y) / s", KW_REDUCE_SUM, query, points);
    kw_array *sum = zeros(run, KW_F32, SHAPE(1));
    STEP(run, kw_plan_run(plan, sum, NULL));
    note(run, sum);
    kw_plan_destroy(plan);
}

static void halve(trial *run, kw_array *points) {
    cluster(run, points, 2, 1);
}

static void streamed_search(trial *run) {
    stream(run, search_and_sum);
}

static void streamed_kmeans(trial *run) {
    stream(run, halve);
}

/* ---- Products ---- */

static void product(trial *run) {
    float *memory;
    kw_array *a = on_host(run, numbers(run, KW_F32, SHAPE(130, 150)), &memory);
    kw_array *b = numbers(run, KW_F32, SHAPE(150, 140)), *c = zeros(run, KW_F32, SHAPE(130, 140));
    STEP(run, kw_gemm(run->context, a, b, NULL, c));
    note(run, c);
    kw_array_destroy(a);
    free(memory);
}

static void other_products(trial *run) {
    kw_array *a = numbers(run, KW_F32, SHAPE(64, 64)), *c = zeros(run, KW_F32, SHAPE(64, 64));
    kw_formula *formula = parse(run, "x * x");
    OPTIONS(kw_gemm_options, options);
    options.strassen = 1;
    options.formula = formula;
    options.bias = numbers(run, KW_F32, SHAPE(64));
    STEP(run, kw_gemm(run->context, a, a, &options, c));
    note(run, c);
    kw_formula_destroy(formula);
    kw_array *norms = zeros(run, KW_F32, SHAPE(64));
    STEP(run, kw_squared_norms(run->context, a, NULL, norms));
    note(run, norms);
}

static void convolution(trial *run) {
    kw_array *images = numbers(run, KW_F32, SHAPE(2, 8, 8, 3)),
             *filters = numbers(run, KW_F32, SHAPE(4, 3, 3, 3));
    kw_array *out = zeros(run, KW_F32, SHAPE(2, 6, 6, 4));
    STEP(run, kw_conv2d(run->context, images, filters, NULL, out));
    STEP(run, kw_conv2d_image_gradient(run->context, out, filters, NULL, images));
    STEP(run, kw_conv2d_filter_gradient(run->context, out, images, NULL, filters));
    note(run, filters);
}

/* ---- Networks ---- */

static void note_tensors(trial *run, kw_net *net) {
    char name[KW_TENSOR_NAME_SIZE];
    int32_t rank;
    int64_t shape[4];
    for (int64_t i = 0; !kw_net_tensor(net, i, name, sizeof name, NULL, NULL, &rank, shape); i++) {
        int64_t count = 1;
        for (int32_t axis = 0; axis < rank; axis++)
            count *= shape[axis];
        double *values = allocate(count, sizeof *values);
        if (i == 0) {
            STEP(run, kw_net_read(net, name, KW_F64, values, count));
            STEP(run, kw_net_write(net, name, KW_F64, values, count));
        }
        if (kw_net_read(net, name, KW_F64, values, count)) complain(run, "%s cannot be read", name);
        note_values(run, values, count);
        free(values);
    }
}

/* Samples are 4 x 2, with 3 outputs. A step that failed must change nothing, and a fit must go on
 * where it stopped, so all of the tensors end with the bits of a run without faults. */
static kw_net *train(trial *run, const char *layers, int64_t precision, kw_loss_kind loss) {
    kw_array *x = numbers(run, KW_F32, SHAPE(8, 4, 2)), *out = zeros(run, KW_F32, SHAPE(8, 3));
    kw_array *y = loss == KW_CROSS_ENTROPY ? numbers(run, KW_I32, SHAPE(8))
                                           : numbers(run, KW_F32, SHAPE(8, 3));
    OPTIONS(kw_net_options, options);
    OPTIONS(kw_train_options, training);
    options.precision = precision;
    training.loss = loss;
    training.batch_size = 4;
    kw_net *net = NULL;
    STEP(run, kw_net_create(run->context, layers, SHAPE(4, 2), &options, &net));
    STEP(run, kw_net_fit(net, x, y, &training, NULL));
    double mean = 0;
    STEP(run, kw_net_step(net, x, y, &training, &mean));
    note_values(run, &mean, 1);
    STEP(run, kw_net_predict(net, x, NULL, out));
    note(run, out);
    note_tensors(run, net);
    return net;
}

static void fused_network(trial *run) {
    kw_net_destroy(train(run, "dense 16 relu, dense 3", 16, KW_SQUARED_ERROR));
}

static void convolutional_network(trial *run) {
    kw_net_destroy(train(run, "conv 2 2 relu, pool 2, dropout 0.2, dense 3", 64, KW_CROSS_ENTROPY));
}

static void recurrent_network(trial *run) {
    kw_array *x = numbers(run, KW_F32, SHAPE(2, 2, 1)), *step = numbers(run, KW_F32, SHAPE(2, 1));
    kw_array *out = zeros(run, KW_F32, SHAPE(2, 1)), *slopes = zeros(run, KW_F32, SHAPE(2, 2, 1));
    kw_array *loss = zeros(run, KW_F32, 0, NULL);
    kw_net *net = NULL;
    STEP(run, kw_net_create(run->context, "lstm 3, dense 1", SHAPE(2, 1), NULL, &net));
    OPTIONS(kw_predict_options, options);
    for (int i = 0; i < 3; i++) {
        options.stream = i == 0 ? KW_STREAM_START : KW_STREAM_CONTINUE;
        STEP(run, kw_net_predict(net, step, &options, out));
    }
    note(run, out);
    STEP(run, kw_net_evaluate(net, x, step, NULL, loss));
    note(run, loss);
    STEP(run, kw_net_input_gradient(net, x, NULL, slopes));
    note(run, slopes);
    kw_net_destroy(net);
}

static void layer_alone(trial *run) {
    kw_layer *layer = NULL;
    STEP(run, kw_layer_create(run->context, "lstm 2 tanh", SHAPE(2, 3), NULL, &layer));
    const kw_array *parameters[4];
    kw_array *gradients[4];
    for (int32_t i = 0; i < 4; i++) {
        int64_t shape[4] = {0};
        const int32_t rank = kw_layer_parameter_shape(layer, i, shape);
        parameters[i] = numbers(run, KW_F32, rank, shape);
        gradients[i] = zeros(run, KW_F32, rank, shape);
    }
    kw_array *x = numbers(run, KW_F32, SHAPE(1, 2, 3)), *out = zeros(run, KW_F32, SHAPE(1, 2));
    OPTIONS(kw_layer_options, options);
    options.state = numbers(run, KW_F32, SHAPE(2, 1, 2));
    STEP(run, kw_layer_forward(layer, parameters, x, &options, out));
    STEP(run, kw_layer_backward(layer, parameters, x, out, &options, NULL, gradients));
    note(run, options.state);
    note(run, gradients[0]);
    kw_layer_destroy(layer);
}

static void optimiser_alone(trial *run) {
    kw_array *w = numbers(run, KW_F64, SHAPE(5, 2)), *targets = numbers(run, KW_F64, SHAPE(5, 2));
    kw_array *g = zeros(run, KW_F64, SHAPE(5, 2)), *m = zeros(run, KW_F64, SHAPE(5, 2)),
             *v = zeros(run, KW_F64, SHAPE(5, 2));
    STEP(run, kw_loss(run->context, w, targets, NULL, NULL, g));
    STEP(run, kw_optimize(run->context, g, 1, NULL, w, m, v));
    note(run, w);
    note(run, v);
}

static void cooperative_vectors(trial *run) {
    kw_context *context = run->context;
    OPTIONS(kw_coop_layer, layer);
    kw_array *biases = numbers(run, KW_F16, SHAPE(4)), *state = zeros(run, KW_I64, SHAPE(4));
    layer.weights = numbers(run, KW_F16, SHAPE(4, 3));
    layer.biases = biases;
    layer.weight_gradient = zeros(run, KW_F16, SHAPE(4, 3));
    layer.bias_gradient = zeros(run, KW_F16, SHAPE(4));
    kw_array *x = numbers(run, KW_F16, SHAPE(5, 3)), *dx = zeros(run, KW_F16, SHAPE(5, 3));
    kw_array *y = zeros(run, KW_F16, SHAPE(5, 4)), *dy = numbers(run, KW_F16, SHAPE(5, 4));
    STEP(run, kw_coop_eval(context, &layer, x, y));
    STEP(run, kw_coop_eval_backward(context, &layer, x, dy, dx));
    STEP(run, kw_coop_add_outer(context, y, dx, layer.weight_gradient));
    STEP(run, kw_coop_add_vector(context, y, layer.bias_gradient));
    STEP(run, kw_coop_adam(context, NULL, biases, layer.bias_gradient, state));
    note(run, layer.weight_gradient);
    note(run, biases);
}

/* ---- Users' kernels: each fills an array with a value ---- */

static void KW_CALL fill_in_c(void *const *arguments, const int64_t *first, const int64_t *end) {
    for (int64_t i = first[0]; i < end[0]; i++)
        ((int32_t *)arguments[0])[i] = *(const int32_t *)arguments[1];
}

static const char FILL_IN_OPENCL[] =
    "kernel void fill(global int *cells, int value) { cells[get_global_id(0)] = value; }";

static const char FILL_IN_PTX[] =
    ".version 6.3\n.target sm_75\n.address_size 64\n"
    ".visible .entry fill(.param .u64 cells, .param .u32 value) {\n"
    "  .reg .u32 a, b; .reg .u64 p;\n"
    "  mov.u32 a, %tid.x; ld.param.u64 p, [cells]; mad.wide.u32 p, a, 4, p;\n"
    "  ld.param.u32 b, [value]; st.u32 [p], b; ret;\n"
    "}\n";

static kw_status build_fill(kw_context *context, kw_kernel **kernel) {
    const kw_c_function function = fill_in_c;
    if (is_cpu(context))
        return kw_kernel_create(context, KW_C_FUNCTION, &function, sizeof function, "", NULL,
                                kernel);
    const bool is_ptx = is_kind(context, "cuda");
    const char *code = is_ptx ? FILL_IN_PTX : FILL_IN_OPENCL;
    return kw_kernel_create(context, is_ptx ? KW_PTX : KW_OPENCL_C, code, (int64_t)strlen(code),
                            "fill", NULL, kernel);
}

static void users_kernel(trial *run) {
    int32_t memory[64] = {0};
    kw_array *cells = NULL;
    kw_kernel *kernel = NULL;
    STEP(run, kw_array_wrap(run->context, KW_I32, SHAPE(32), (int64_t[]){2}, memory, 0, &cells));
    STEP(run, build_fill(run->context, &kernel));
    STEP(run, kw_kernel_bind(kernel, 0, cells, KW_KERNEL_WRITES));
    STEP(run, kw_kernel_set(kernel, 1, &(int32_t){7}, sizeof(int32_t)));
    /* A kernel may read what it writes, so a failure stays on that array until it is written. */
    STEP(run, kw_kernel_launch(kernel, 1, (int64_t[]){32}, (int64_t[]){32}, NULL))
    (void)kw_array_write(cells, KW_I32, (int32_t[32]){0}, 32);
    note(run, cells);
    if (memory[62] != 7) complain(run, "the kernel did not run");
    kw_kernel_destroy(kernel);
    kw_array_destroy(cells);
}

const scenario scenarios[] = {
    {"arrays", arrays, .is_basic = true},
    {"search", search, .is_basic = true},
    {"other searches", .play = other_searches},
    {"k-means", kmeans, .is_basic = true},
    {"map", map, .is_basic = true},
    {"pairwise", pairwise, .tolerance = 1e-5},
    {"lookups", lookups, .tolerance = 1e-5},
    {"streamed search and sum", streamed_search, .tolerance = 1e-5, .memory_limit = TIGHT_LIMIT},
    {"streamed k-means", streamed_kmeans, .memory_limit = TIGHT_LIMIT},
    {"product", product, .is_basic = true},
    {"other products", .play = other_products},
    {"convolution", .play = convolution},
    {"fused network", .play = fused_network},
    {"convolutional network", .play = convolutional_network},
    {"recurrent network", .play = recurrent_network},
    {"layer", .play = layer_alone},
    {"optimiser", .play = optimiser_alone},
    {"cooperative vectors", .play = cooperative_vectors},
    {"user's kernel", users_kernel, .is_basic = true},
    {0},
};

kw_context_options options_for(const scenario *script, int32_t threads) {
    OPTIONS(kw_context_options, options);
    options.threads = threads;
    if (script->memory_limit) options.memory_limit = script->memory_limit;
    return options;
}
