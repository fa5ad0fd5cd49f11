/* Random programs of every primitive give the CPU's bits, wherever they are spliced. */
#include <stdlib.h>
#include <string.h>

#include "devices/cpu/programs.h"
#include "devices/pairwise.h"
#include "runtime/context.h"

enum {
    POINTS = 203,
    PITCH = KW_FEATURE_PADDING,
    DEPTH = 5,
    NUMBERS = 2 * MOST_LEAVES * PITCH,
    BYTES = POINTS * POINTS * 8
};

/* A device, its copy of the numbers that all programs read, and room for results. */
typedef struct {
    kw_context *context;
    char *numbers, *results;
    kw_table tables[TABLES];
} bench;

typedef struct {
    kw_program program, step;
    kw_collect collect;
    int32_t rank; /* of a map, or 0 */
} trial;

static const double scalars[SCALARS] = {-0.25, 0.5, 3};

static void run_map(const bench *on, const trial *t, kw_uniforms uniforms, kw_error *error) {
    kw_device *device = on->context->device;
    const kw_type type = t->program.type;
    kw_map_port ports[MOST_LEAVES];
    kw_strided inputs[MOST_LEAVES];
    kw_map_job job = {t->rank, {0}, t->rank, inputs, {on->results, {0}}, uniforms, true};
    for (int64_t axis = t->rank - 1, size = 1; axis >= 0; size *= job.shape[axis--]) {
        job.shape[axis] = axis == t->rank - 1 ? POINTS : 1 + axis % 2;
        job.output.strides[axis] = size;
    }
    for (int i = 0; i < MOST_LEAVES; i++) {
        ports[i] = (kw_map_port){type, KW_STEP_ONE};
        inputs[i] = job.output;
        inputs[i].data = on->numbers + i * PITCH * kw_type_size(type);
    }
    const kw_map_recipe recipe = {&t->program, t->collect, ports, {type, KW_STEP_ONE}};
    kw_runnable *kernel = NULL;
    if (!device->table->map->compile(device, &recipe, &kernel, error))
        (void)device->table->map->run(device, kernel, &job, error);
    device->table->map->discard(device, kernel);
}

static void run_pairwise(const bench *on, const trial *t, kw_uniforms uniforms, kw_error *error) {
    kw_device *device = on->context->device;
    const kw_pairwise_table *table = device->table->pairwise;
    const char *half = on->numbers + NUMBERS / 2 * kw_type_size(t->program.type);
    kw_packing *packing = NULL;
    /* The padding is not zeroed, which shows that nothing of it reaches a result. */
    const kw_pairwise_job job = {.batches = 1,
                                 .rows = {POINTS / 4, on->numbers, PITCH, 0, half, 0},
                                 .columns = {POINTS, half, PITCH, 0, on->numbers, 0},
                                 .depth = DEPTH,
                                 .packing = &packing,
                                 .uniforms = uniforms,
                                 .values = on->results};
    const kw_pairwise_recipe recipe = {&t->step, 0, KW_STEP_GENERAL, &t->program, t->collect};
    kw_runnable *kernel = NULL;
    if (!table->compile(device, &recipe, &kernel, error))
        (void)table->run(device, kernel, &job, error);
    if (packing) table->unpack(device, packing);
    table->discard(device, kernel);
}

/* Replaces `results`, in host memory. */
static void run_trial(kw_context *context, const trial *t, char *numbers, char *results) {
    kw_device *device = context->device;
    const kw_device_table *table = device->table;
    kw_error error = {0};
    bench on = {context, numbers, memset(results, 0, BYTES), {{0}}};
    void *memory = NULL;
    if (kw_device_has_own_memory(device)) {
        assert_int_equal(table->allocate(device, NUMBERS * 8 + BYTES, &memory, &error), KW_OK);
        on.numbers = memory, on.results = on.numbers + NUMBERS * 8;
        assert_int_equal(table->upload(device, on.numbers, numbers, NUMBERS * 8, &error), KW_OK);
        assert_int_equal(table->zero(device, on.results, BYTES, &error), KW_OK);
    }
    for (int k = 0; k < TABLES; k++)
        on.tables[k] = (kw_table){on.numbers, 3 * k};
    context->progress.running = context->progress.cancelled_through + 1;
    (t->rank ? run_map : run_pairwise)(&on, t, (kw_uniforms){scalars, on.tables}, &error);
    if (memory && !error.status) (void)table->download(device, results, on.results, BYTES, &error);
    if (error.status) fail_msg("%s", error.message);
    if (memory) table->release(device, memory, NUMBERS * 8 + BYTES);
}

static trial random_trial(random_state *random, bool is_map) {
    static const int32_t lengths[] = {1, 1, 3, 10, 30, 150};
    static const int32_t reaches[] = {1, 3, 8, 60};
    program_wish wish = {.type = random_below(random, 2) ? KW_F64 : KW_F32,
                         .shape = is_map ? KW_SHAPE_MAP : KW_SHAPE_PAIRS,
                         .length = RANDOM_CHOICE(random, lengths),
                         .outputs = 1};
    wish.reach = RANDOM_CHOICE(random, reaches);
    trial t = {.rank = is_map ? 1 + (int32_t)random_below(random, KW_MAX_RANK) : 0};
    if (is_map && wish.reach > MOST_LEAVES) t.rank = KW_MAX_RANK; /* for the most words */
    if (!is_map && random_below(random, 2)) {
        t.collect = KW_COLLECT_MIN;
        wish.outputs += (int32_t)random_below(random, KW_MOST_OUTPUTS);
    }
    t.program = random_program(random, wish);
    wish = (program_wish){wish.type, KW_SHAPE_TILE, (int32_t)random_below(random, 3), 1, 1, false};
    t.step = random_program(random, wish);
    return t;
}

static void check_trials(bool is_map) {
    kw_context *gpu = NULL;
    if (kw_context_create("cuda", NULL, &gpu, NULL, 0) == KW_UNAVAILABLE) skip();
    kw_context *cpu = open_cpu(1);
    char *numbers = aligned_alloc(64, NUMBERS * 8);
    char *found = allocate(BYTES, 1), *wanted = allocate(BYTES, 1);
    for (uint64_t seed = 0; seed < (is_map ? 60 : 30); seed++) {
        random_state random = {seed << 32};
        const trial t = random_trial(&random, is_map);
        fill_numbers(&random, t.program.type, memset(numbers, 0, NUMBERS * 8), NUMBERS);
        run_trial(cpu, &t, numbers, wanted);
        run_trial(gpu, &t, numbers, found);
        if (memcmp(found, wanted, BYTES) != 0) fail_msg("seed %d gives other bits", (int)seed);
        free((void *)t.program.code);
        free((void *)t.step.code);
    }
    free(numbers);
    free(found);
    free(wanted);
    kw_context_destroy(cpu);
    kw_context_destroy(gpu);
}

static void maps_equal_the_cpu(void **state) {
    (void)state;
    check_trials(true);
}

static void steps_and_finishes_equal_the_cpu(void **state) {
    (void)state;
    check_trials(false);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(maps_equal_the_cpu),
                                       cmocka_unit_test(steps_and_finishes_equal_the_cpu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
