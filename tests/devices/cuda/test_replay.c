/* Replay's bookkeeping, with no GPU: whatever comes, a pretended driver must be asked for the same
 * work in the same order as by plain launches. */
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "devices/cuda/replay.h"
#include "support/harness.h"

enum { LONGEST = 1100, LONGEST_RUN = 64 };

/* Work for the stream. An odd kernel has a second parameter. */
typedef struct {
    int64_t kernel, blocks, words[2];
} work;

enum { ZERO = -1, RELEASE = -2 }; /* in place of a kernel */

typedef struct {
    work job;
    void *parameters[2];
    int position;
} fake_node;

typedef struct {
    int count;
    fake_node nodes[LONGEST_RUN];
} fake_graph;

static struct {
    work done[LONGEST];
    int count, plain, replayed; /* of those */
    int graphs, recordings;     /* graphs counts instances too, and only those alive */
    int calls_to_failure;       /* of those that have a fallback; negative for never */
    bool graphs_fail_to_launch;
    kw_memory memory;
    kw_gpu gpu;
    kw_replay *replay;
} fake;

/* ---- The driver ----------------------------------------------------------------------------- */

static CUresult refusal(void) {
    return fake.calls_to_failure-- == 0 ? CUDA_ERROR_OUT_OF_MEMORY : 0;
}

static CUresult perform(work job) {
    assert_true(fake.count < LONGEST);
    fake.done[fake.count++] = job;
    return 0;
}

static work work_of(void *function, unsigned blocks, void **parameters) {
    const int64_t kernel = (int64_t)(uintptr_t)function;
    return (work){
        kernel, blocks, {*(int64_t *)parameters[0], kernel % 2 ? *(int64_t *)parameters[1] : 0}};
}

static CUresult launch_kernel(void *function, unsigned x, unsigned y, unsigned z, unsigned threads,
                              unsigned rows, unsigned layers, unsigned shared_bytes, void *stream,
                              void **parameters, void **extra) {
    assert_true(y * z * threads * rows * layers == 1 && !shared_bytes && !stream && !extra);
    fake.plain++;
    return perform(work_of(function, x, parameters));
}

static CUresult zero(void *data, unsigned char value, size_t bytes, void *stream) {
    (void)data, (void)value, (void)bytes, (void)stream;
    return perform((work){.kernel = ZERO});
}

static CUresult release(void *data, void *stream) {
    (void)data, (void)stream;
    return perform((work){.kernel = RELEASE});
}

static CUresult describe(void *function, size_t position, size_t *offset, size_t *bytes) {
    *bytes = sizeof(int64_t);
    *offset = position * *bytes;
    assert_true(position <= (uintptr_t)function % 2);
    return refusal();
}

static CUresult create_graph(void **graph, unsigned flags) {
    (void)flags;
    if (refusal()) return CUDA_ERROR_OUT_OF_MEMORY;
    *graph = allocate(1, sizeof(fake_graph));
    fake.graphs++;
    return 0;
}

static CUresult destroy_graph(void *graph) {
    free(graph);
    fake.graphs--;
    return 0;
}

static CUresult set_node(void *handle, const CUDA_KERNEL_NODE_PARAMS *launch) {
    if (refusal()) return CUDA_ERROR_OUT_OF_MEMORY;
    ((fake_node *)handle)->job = work_of(launch->function, launch->grid[0], launch->parameters);
    return 0;
}

static CUresult get_node(void *handle, CUDA_KERNEL_NODE_PARAMS *launch) {
    fake_node *node = handle;
    for (int i = 0; i < 2; i++)
        node->parameters[i] = &node->job.words[i];
    *launch = (CUDA_KERNEL_NODE_PARAMS){(void *)(uintptr_t)node->job.kernel,
                                        {(unsigned)node->job.blocks, 1, 1},
                                        {1, 1, 1},
                                        .parameters = node->parameters};
    return 0;
}

static CUresult add_node(void **handle, void *to, void *const *after, size_t count,
                         const CUDA_KERNEL_NODE_PARAMS *launch) {
    fake_graph *graph = to;
    assert_true(graph->count < LONGEST_RUN);
    assert_int_equal(count, graph->count > 0);
    fake_node *node = *handle = &graph->nodes[graph->count];
    if (count) assert_ptr_equal(*after, node - 1);
    node->position = graph->count++;
    return set_node(node, launch);
}

static CUresult instantiate(void **instance, void *graph, void **bad_node, char *log,
                            size_t bytes) {
    (void)bad_node;
    if (bytes) *log = 0;
    if (create_graph(instance, 0)) return CUDA_ERROR_OUT_OF_MEMORY;
    *(fake_graph *)*instance = *(fake_graph *)graph;
    fake.recordings++;
    return 0;
}

static CUresult set_instance(void *instance, void *handle, const CUDA_KERNEL_NODE_PARAMS *launch) {
    return set_node(&((fake_graph *)instance)->nodes[((fake_node *)handle)->position], launch);
}

static CUresult launch_graph(void *instance, void *stream) {
    (void)stream;
    if (fake.graphs_fail_to_launch) return 1 /* CUDA_ERROR_INVALID_VALUE */;
    const fake_graph *graph = instance;
    for (int i = 0; i < graph->count; i++)
        perform(graph->nodes[i].job);
    fake.replayed += graph->count;
    return 0;
}

static CUresult push(void *context) {
    (void)context;
    return 0;
}

static CUresult pop(void **context) {
    (void)context;
    return 0;
}

static CUresult set_pool(void *pool, int attribute, void *value) {
    (void)pool, (void)attribute, (void)value;
    return 0;
}

static CUresult name_error(CUresult result, const char **name) {
    (void)result;
    *name = "a pretended error";
    return 0;
}

static int set_up(void **state) {
    (void)state;
    memset(&fake, 0, sizeof fake);
    fake.calls_to_failure = -1;
    fake.memory.limit = INT64_MAX;
    fake.gpu.device.host.memory = &fake.memory;
    fake.gpu.pool = &fake;
    fake.gpu.owns_stream = true;
    fake.gpu.driver = (kw_driver){.cuGetErrorName = name_error,
                                  .cuCtxPushCurrent = push,
                                  .cuCtxPopCurrent = pop,
                                  .cuMemPoolSetAttribute = set_pool,
                                  .cuMemFreeAsync = release,
                                  .cuMemsetD8Async = zero,
                                  .cuGraphCreate = create_graph,
                                  .cuGraphDestroy = destroy_graph,
                                  .cuGraphAddKernelNode = add_node,
                                  .cuGraphKernelNodeGetParams = get_node,
                                  .cuGraphKernelNodeSetParams = set_node,
                                  .cuGraphInstantiate = instantiate,
                                  .cuGraphExecKernelNodeSetParams = set_instance,
                                  .cuGraphExecDestroy = destroy_graph,
                                  .cuGraphLaunch = launch_graph,
                                  .cuLaunchKernel = launch_kernel,
                                  .cuFuncGetParamInfo = describe};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    if (fake.replay) kw_replay_destroy(&fake.gpu.device, fake.replay);
    return fake.graphs != 0 || fake.memory.used != 0;
}

/* ---- The tests ------------------------------------------------------------------------------ */

static kw_status submit(work job) {
    kw_error error;
    if (job.kernel == ZERO) return kw_gpu_zero(&fake.gpu, &fake, 1, &error);
    if (job.kernel == RELEASE) {
        kw_gpu_release(&fake.gpu, &fake, 0);
        return KW_OK;
    }
    return kw_gpu_launch_function(
        &fake.gpu, (void *)(uintptr_t)job.kernel, (kw_grid){{job.blocks, 1}, 1, 0},
        (void *[]){&job.words[0], job.kernel % 2 ? &job.words[1] : NULL, NULL}, &error);
}

static void run(const work *jobs, int64_t count, int times) {
    kw_error error;
    for (int time = 0; time < times; time++) {
        fake.count = fake.plain = fake.replayed = 0;
        kw_replay_begin(&fake.gpu.device, &fake.replay);
        for (int64_t i = 0; i < count; i++)
            assert_int_equal(submit(jobs[i]), KW_OK);
        assert_int_equal(kw_replay_end(&fake.gpu.device, &error), KW_OK);
        assert_int_equal(fake.count, count);
        assert_memory_equal(fake.done, jobs, (size_t)count * sizeof *jobs);
    }
}

static work some_launch(random_state *random, int64_t kernel) {
    return (work){kernel,
                  1 + random_below(random, 2),
                  {random_below(random, 2), kernel % 2 * random_below(random, 2)}};
}

static work *some_launches(int64_t count) {
    static work jobs[LONGEST];
    random_state random = {(uint64_t)count};
    for (int64_t i = 0; i < count; i++)
        jobs[i] = some_launch(&random, 1 + random_below(&random, 4));
    return jobs;
}

static void new_arguments_are_replayed(void **state) {
    (void)state;
    work *jobs = some_launches(30);
    jobs[7] = (work){.kernel = ZERO};
    run(jobs, 30, 3);
    random_state random = {1};
    for (int step = 0; step < 20; step++) {
        for (int i = 8; i < 30; i++)
            jobs[i] = some_launch(&random, jobs[i].kernel);
        run(jobs, 30, 1);
        assert_int_equal(fake.replayed, 29);
    }
}

static void anything_may_change(void **state) {
    (void)state;
    random_state random = {2};
    work *jobs = some_launches(40);
    int64_t count = 40, replayed = 0;
    for (uint64_t round = 0; round < test_rounds(3000); round++) {
        if (round % 50 == 0) { /* with its patience as at first */
            assert_int_equal(tear_down(NULL), 0);
            set_up(NULL);
        }
        work *job = &jobs[random_below(&random, 40)];
        const int64_t change = random_below(&random, 8);
        if (change == 0) count = random_below(&random, 41);
        if (change == 1) *job = (work){.kernel = random_below(&random, 2) ? ZERO : RELEASE};
        if (change == 2) fake.calls_to_failure = (int)random_below(&random, 100);
        if (change >= 3)
            *job =
                some_launch(&random, job->kernel > 0 && change > 3 ? job->kernel
                                                                   : 1 + random_below(&random, 4));
        run(jobs, count, 1 + (int)random_below(&random, 6));
        replayed += fake.replayed;
    }
    assert_true(replayed > 0);
}

static void a_rare_other_sequence_keeps_the_recording(void **state) {
    (void)state;
    work *jobs = some_launches(20), other[20];
    memcpy(other, jobs, sizeof other);
    other[5].kernel += 2;
    run(jobs, 20, 3);
    const int recordings = fake.recordings;
    for (int epoch = 0; epoch < 20; epoch++) {
        run(other, 20, 1);
        run(jobs, 20, 1);
        assert_int_equal(fake.replayed, 20);
    }
    assert_int_equal(fake.recordings, recordings);
}

/* As when the step that was recorded was cancelled. */
static void a_short_recording_is_replaced(void **state) {
    (void)state;
    const work *jobs = some_launches(20);
    run(jobs, 5, 3);
    run(jobs, 20, 6);
    assert_int_equal(fake.replayed, 20);
}

static void a_very_long_sequence_is_replayed_in_part(void **state) {
    (void)state;
    run(some_launches(LONGEST), LONGEST, 4);
    assert_true(fake.replayed > 1000 && fake.plain > 0);
}

static void an_unloaded_module_ends_the_recording(void **state) {
    (void)state;
    const work *jobs = some_launches(20);
    run(jobs, 20, 4);
    fake.gpu.unloads++;
    run(jobs, 20, 1);
    assert_int_equal(fake.replayed, 0);
    run(jobs, 20, 5);
    assert_int_equal(fake.replayed, 20);
}

static void release_aside(void *unused) {
    (void)unused;
    kw_gpu_release(&fake.gpu, &fake, 0);
}

static void other_threads_leave_it_alone(void **state) {
    (void)state;
    const work *jobs = some_launches(2);
    run(jobs, 2, 3);
    kw_replay_begin(&fake.gpu.device, &fake.replay);
    assert_int_equal(submit(jobs[0]), KW_OK);
    kw_thread thread;
    assert_true(kw_thread_start(&thread, release_aside, NULL));
    kw_thread_join(&thread);
    assert_int_equal(submit(jobs[1]), KW_OK);
    kw_error error;
    assert_int_equal(kw_replay_end(&fake.gpu.device, &error), KW_OK);
    assert_int_equal(fake.replayed, 2);
}

static void a_failed_launch_is_reported(void **state) {
    (void)state;
    const work *jobs = some_launches(1);
    run(jobs, 1, 3);
    fake.graphs_fail_to_launch = true;
    kw_replay_begin(&fake.gpu.device, &fake.replay);
    assert_int_equal(submit(jobs[0]), KW_DEVICE_FAILED);
    kw_error error;
    assert_int_equal(kw_replay_end(&fake.gpu.device, &error), KW_OK);
    fake.graphs_fail_to_launch = false;
    run(jobs, 1, 1);
}

static void it_needs_memory_and_a_recent_driver(void **state) {
    (void)state;
    fake.memory.limit = 1 << 20;
    run(some_launches(20), 20, 5);
    fake.memory.limit = INT64_MAX;
    fake.gpu.driver.cuFuncGetParamInfo = NULL;
    run(some_launches(20), 20, 5);
    assert_int_equal(fake.memory.peak, 0);
}

#define PRETENDED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        PRETENDED(new_arguments_are_replayed),
        PRETENDED(anything_may_change),
        PRETENDED(a_rare_other_sequence_keeps_the_recording),
        PRETENDED(a_short_recording_is_replaced),
        PRETENDED(a_very_long_sequence_is_replayed_in_part),
        PRETENDED(an_unloaded_module_ends_the_recording),
        PRETENDED(other_threads_leave_it_alone),
        PRETENDED(a_failed_launch_is_reported),
        PRETENDED(it_needs_memory_and_a_recent_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
