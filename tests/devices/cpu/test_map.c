/* The CPU's map table: how it walks arrays, whatever the program. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "devices/map.h"
#include "runtime/context.h"
#include "support/harness.h"

enum { INPUTS = 3, RANK = 3 };

/* a * b + c */
static const kw_instruction code[] = {
    {KW_OP_INPUT, {0}, 0}, {KW_OP_INPUT, {0}, 1}, {KW_OP_INPUT, {0}, 2}, {KW_OP_FMA, {0, 1, 2}, 0}};

static kw_program program_of(kw_type type) {
    return (kw_program){type, COUNT_OF(code), code, 1, {3}, .input_count = INPUTS};
}

static void run_map(kw_context *context, const kw_map_recipe *recipe, const kw_map_job *job) {
    kw_device *device = context->device;
    kw_runnable *kernel = NULL;
    kw_error error;
    context->progress.running = context->progress.cancelled_through + 1;
    assert_int_equal(device->table->map->compile(device, recipe, &kernel, &error), KW_OK);
    assert_int_equal(device->table->map->run(device, kernel, job, &error), KW_OK);
    device->table->map->discard(device, kernel);
}

/* An array in a block that has no room to spare, and its values in row-major order. */
typedef struct operand {
    char *block;
    kw_view view;
    double *values;
} operand;

static void read_back(operand *array) {
    const kw_view dense = kw_view_dense(array->values, KW_F64, RANK, array->view.shape);
    kw_view_copy(&dense, &array->view);
}

/* Axes from `kept` on have stride 0, as may any if it `repeats`. It holds small whole numbers. */
static operand random_operand(random_state *random, kw_type type, const int64_t *shape, int kept,
                              bool repeats) {
    static const int64_t steps[] = {1, 1, 1, 1, 1, 2, -1, 0};
    operand array = {.view = kw_view_dense(NULL, type, RANK, shape)};
    int64_t size = 1;
    int64_t first = 0;
    for (int axis = RANK - 1; axis >= 0; axis--) {
        const int64_t step =
            axis < kept ? steps[random_below(random, COUNT_OF(steps) - !repeats)] : 0;
        array.view.strides[axis] = step * size;
        if (step < 0) first += (shape[axis] - 1) * size;
        if (step) size *= shape[axis] * llabs(step);
    }
    array.block = malloc((size_t)(size * kw_type_size(type)));
    array.view.data = array.block + first * kw_type_size(type);
    array.values = allocate(kw_max(size, kw_view_count(&array.view)), sizeof(double));
    for (int64_t i = 0; i < size; i++)
        array.values[i] = (double)random_below(random, 12);
    const kw_view whole = kw_view_dense(array.block, type, 1, &size);
    const kw_view drawn = kw_view_dense(array.values, KW_F64, 1, &size);
    kw_view_copy(&whole, &drawn);
    read_back(&array);
    return array;
}

static kw_strided strided_of(const operand *array, kw_map_port *port) {
    kw_strided strided = {.data = array->view.data};
    memcpy(strided.strides, array->view.strides, sizeof strided.strides);
    const int64_t step = strided.strides[RANK - 1];
    *port = (kw_map_port){array->view.type, step == 1 ? KW_STEP_ONE
                                            : step    ? KW_STEP_ANY
                                                      : KW_STEP_ZERO};
    return strided;
}

static void check_results(kw_collect collect, const operand *in, const operand *out,
                          int64_t terms) {
    for (int64_t first = 0; first < kw_view_count(&out->view); first += terms) {
        double total = collect == KW_COLLECT_MIN ? INFINITY : 0;
        for (int64_t i = first; i < first + terms; i++) {
            const double term = in[0].values[i] * in[1].values[i] + in[2].values[i];
            total = collect == KW_COLLECT_MIN   ? fmin(total, term)
                    : collect == KW_COLLECT_MAX ? fmax(total, term)
                                                : total + term;
        }
        if (out->view.type == KW_F32) total = (float)total;
        if (out->values[first] != total)
            fail_msg("element %d is %g, not %g", (int)first, out->values[first], total);
    }
}

static void check_random_job(kw_context *context, random_state *random) {
    static const int64_t lengths[] = {1, 1, 2, 3, 7, 63, 64, 65, 300, 1025, 170001};
    static const kw_type types[] = {KW_F64, KW_F32, KW_F16, KW_U8, KW_I8, KW_I32, KW_I64};
    const kw_program program = program_of(types[random_below(random, 2)]);
    kw_map_port ports[INPUTS];
    kw_strided inputs[INPUTS];
    kw_map_recipe recipe = {.program = &program, .inputs = ports};
    kw_map_job job = {.rank = RANK, .kept = RANK, .inputs = inputs};
    if (random_below(random, 2)) {
        recipe.collect = (kw_collect)(KW_COLLECT_SUM + random_below(random, 3));
        job.kept = (int32_t)random_below(random, RANK);
    }
    do {
        for (int axis = 0; axis < RANK; axis++)
            job.shape[axis] = RANDOM_CHOICE(random, lengths);
    } while (job.shape[0] * job.shape[1] * job.shape[2] > 350000);
    int64_t terms = 1;
    for (int axis = job.kept; axis < RANK; axis++)
        terms *= job.shape[axis];

    operand arrays[INPUTS + 1];
    for (int k = 0; k < INPUTS; k++) {
        const kw_type type = random_below(random, 3) ? program.type : RANDOM_CHOICE(random, types);
        arrays[k] = random_operand(random, type, job.shape, RANK, true);
        inputs[k] = strided_of(&arrays[k], &ports[k]);
    }
    const kw_type type = types[random_below(random, terms == 1 ? 3 : 2)];
    arrays[INPUTS] = random_operand(random, type, job.shape, job.kept, false);
    job.output = strided_of(&arrays[INPUTS], &recipe.output);
    run_map(context, &recipe, &job);
    read_back(&arrays[INPUTS]);
    check_results(recipe.collect, arrays, &arrays[INPUTS], terms);
    for (int k = 0; k <= INPUTS; k++) {
        free(arrays[k].block);
        free(arrays[k].values);
    }
}

static void any_shape_strides_and_types(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (uint64_t seed = 0; seed < 120; seed++)
        check_random_job(context, &(random_state){seed << 32});
    kw_context_destroy(context);
}

static void a_sum_does_not_depend_on_the_threads(void **state) {
    (void)state;
    enum { COUNT = 1000003 };
    double *values = allocate(COUNT, sizeof(double));
    random_state random = {1};
    for (int64_t i = 0; i < COUNT; i++)
        values[i] = random_normal(&random);
    const kw_program program = program_of(KW_F64);
    const kw_map_port ports[INPUTS] = {
        {KW_F64, KW_STEP_ONE}, {KW_F64, KW_STEP_ONE}, {KW_F64, KW_STEP_ONE}};
    const kw_strided in = {(char *)values, {1}};
    const kw_map_recipe recipe = {&program, KW_COLLECT_SUM, ports, {KW_F64, KW_STEP_ZERO}};
    double sums[3] = {0};
    for (int i = 0; i < COUNT_OF(sums); i++) {
        kw_context *context = open_cpu(1 + 3 * i);
        run_map(context, &recipe,
                &(kw_map_job){.rank = 1,
                              .shape = {COUNT},
                              .inputs = (kw_strided[]){in, in, in},
                              .output = {.data = (char *)&sums[i]}});
        assert_true(sums[i] == sums[0] && fabs(sums[i] / COUNT - 1) < 0.01);
        kw_context_destroy(context);
    }
    free(values);
}

int main(void) {
    const struct CMUnitTest each[] = {cmocka_unit_test(any_shape_strides_and_types)};
    const struct CMUnitTest once[] = {cmocka_unit_test(a_sum_does_not_depend_on_the_threads)};
    return run_on_each_named("CPU map", each, COUNT_OF(each), "cpu") |
           cmocka_run_group_tests(once, NULL, NULL);
}
