/* A device's memory runs out: for real on a GPU, and at each allocation in turn on any device that
 * has memory of its own. KERNWELD_TEST_ROUNDS=2 gives opencl all of the scenarios. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cuda/gpu.h"
#include "devices/portable/portable.h"
#include "faults/sweep.h"
#include "runtime/context.h"

static kw_context *subject; /* one for all the tests, so that each kernel is compiled once */

static kw_context *open_subject(void) {
    if (!subject) subject = open_device(NULL);
    return subject;
}

static void close_subject(void **state) {
    (void)state;
    kw_context_destroy(open_subject());
    subject = NULL;
}

static bool suits(const scenario *script) {
    return script->is_basic || !is_portable(subject) || test_rounds(1) > 1;
}

/* Lets go of the memory that a device keeps for reuse, so that it has to ask again. */
static void drop_spares(kw_context *context) {
    expect_ok(context, kw_context_wait(context));
    if (is_portable(context)) {
        kw_portable *self = kw_portable_of(context->device);
        kw_buffers *buffers = &self->buffers;
        while (buffers->spare_count > 0)
            self->backend->table->destroy(self->backend,
                                          buffers->spares[--buffers->spare_count].buffer);
        buffers->spare_bytes = 0;
        return;
    }
    kw_gpu *gpu = kw_gpu_of(context->device);
    kw_error error;
    assert_int_equal(gpu->lent, 0);
    assert_int_equal(kw_gpu_enter(gpu, &error), KW_OK);
    for (int i = 0; i < COUNT_OF(gpu->kept); i++) {
        kw_gpu_release(gpu, gpu->kept[i].data, gpu->kept[i].bytes);
        gpu->kept[i] = (kw_scratch){0};
    }
    (void)kw_gpu_leave(gpu, KW_OK);
}

/* Bytes that count toward the limit, once nothing is kept. */
static int64_t memory_in_use(kw_context *context) {
    int64_t used = 0;
    drop_spares(context);
    kw_context_memory(context, &used, NULL);
    return used;
}

/* ---- Each allocation in turn ---- */

static kw_driver real_driver;

static CUresult allocate_from_pool(void **data, size_t bytes, void *pool, void *stream) {
    if (fault_strikes(DEVICE_ALLOCATIONS)) return CUDA_ERROR_OUT_OF_MEMORY;
    return real_driver.cuMemAllocFromPoolAsync(data, bytes, pool, stream);
}

static CUresult allocate_plainly(void **data, size_t bytes) {
    if (fault_strikes(DEVICE_ALLOCATIONS)) return CUDA_ERROR_OUT_OF_MEMORY;
    return real_driver.cuMemAlloc(data, bytes);
}

/* A portable device's buffer may be refused when it is made or, as NVIDIA's OpenCL does, when it is
 * first used. */
static const kw_backend_table *real_table;
static const void *unused[256];

static const void **find_unused(const void *buffer) {
    for (int i = 0; i < COUNT_OF(unused); i++)
        if (unused[i] == buffer) return &unused[i];
    return NULL;
}

static kw_status refuse(kw_error *error) {
    return kw_fail(error, KW_NO_MEMORY, "the test has no memory for a buffer");
}

static kw_status use(const void *buffer, kw_error *error) {
    const void **entry = find_unused(buffer);
    if (entry && fault_strikes(DEVICE_ALLOCATIONS)) return refuse(error);
    if (entry) *entry = NULL;
    return KW_OK;
}

static kw_status create(kw_backend *backend, int64_t bytes, void **buffer, kw_error *error) {
    if (fault_strikes(DEVICE_ALLOCATIONS)) return refuse(error);
    if (real_table->create(backend, bytes, buffer, error)) return error->status;
    const void **vacant = find_unused(NULL);
    if (vacant) *vacant = *buffer;
    return KW_OK;
}

static void destroy(kw_backend *backend, void *buffer) {
    const void **entry = find_unused(buffer);
    if (entry) *entry = NULL;
    real_table->destroy(backend, buffer);
}

static kw_status write_to(kw_backend *backend, kw_spot to, const void *from, int64_t bytes,
                          kw_error *error) {
    return use(to.buffer, error) ? KW_NO_MEMORY
                                 : real_table->write(backend, to, from, bytes, error);
}

static kw_status copy(kw_backend *backend, kw_spot to, kw_spot from, int64_t bytes,
                      kw_error *error) {
    return use(to.buffer, error) ? KW_NO_MEMORY : real_table->copy(backend, to, from, bytes, error);
}

static kw_status dispatch(kw_backend *backend, kw_shader *shader, const kw_launch *launch,
                          kw_error *error) {
    for (int32_t i = 0; i < launch->argument_count; i++)
        if (launch->arguments[i].kind == KW_ARGUMENT_ARRAY && use(launch->arguments[i].data, error))
            return KW_NO_MEMORY;
    return real_table->dispatch(backend, shader, launch, error);
}

/* Until the context is closed. */
static void intercept_allocations(kw_context *context) {
    if (!is_portable(context)) {
        kw_driver *driver = &kw_gpu_of(context->device)->driver;
        real_driver = *driver;
        driver->cuMemAllocFromPoolAsync = allocate_from_pool;
        driver->cuMemAlloc = allocate_plainly;
        return;
    }
    static kw_backend_table table;
    kw_backend *backend = kw_portable_of(context->device)->backend;
    real_table = backend->table;
    table = *real_table;
    table.create = create;
    table.destroy = destroy;
    table.write = write_to;
    table.copy = copy;
    table.dispatch = dispatch;
    backend->table = &table;
}

static bool begin_afresh(trial *run) {
    if (run->is_preparing) return false;
    if (!fault_has_struck()) drop_spares(run->context);
    return planned_fault.begin(run);
}

static void sweep_scenarios(fault_kind kind) {
    const adversity against = {begin_afresh, planned_fault.end, NULL};
    sweep all = {kind, &against, .context = subject};
    for (const scenario *script = scenarios; script->name; script++) {
        if (!suits(script)) continue;
        const int64_t before = memory_in_use(subject);
        sweep_over(&all, script, FROM_THEN_ON);
        /* The CPU that helps a portable device keeps its scratch. */
        if (!is_portable(subject) || before > (1 << 20))
            assert_int_equal(memory_in_use(subject), before);
    }
    print_message("%" PRId64 " faults, %" PRId64 " failed calls\n", all.turns, all.failures);
    assert_true(all.failures > 0);
}

static void each_allocation_on_the_device_may_fail(void **state) {
    (void)state;
    intercept_allocations(open_subject());
    sweep_scenarios(DEVICE_ALLOCATIONS);
}

static void each_allocation_on_the_host_may_fail(void **state) {
    (void)state;
    open_subject();
    sweep_scenarios(OWN_ALLOCATIONS);
}

/* ---- A full GPU ---- */

/* Another tenant takes all but this much. Before each call, arrays of ours then take the rest,
 * which also uses up whatever our context's pool or the driver had set aside. */
static const int64_t LEFT_OVER = 512 * KW_MIB;

static kw_array *plug[256];
static int plug_count;

/* NVIDIA's OpenCL has its own word for a lack of memory. */
static bool is_out_of_resources(kw_status status, const char *message) {
    return status == KW_DEVICE_FAILED && strstr(message, "OpenCL") && strstr(message, "error -5");
}

static bool fill_up(trial *run) {
    if (run->is_preparing) return false;
    drop_spares(run->context);
    int refusals = 0;
    for (int64_t bytes = LEFT_OVER / 2, taken = 0;
         bytes >= 256 && plug_count < COUNT_OF(plug) && taken < 4 * LEFT_OVER;) {
        kw_array **array = &plug[plug_count];
        kw_status status = kw_array_create(run->context, KW_U8, 1, &bytes, array);
        if (!status) status = kw_context_wait(run->context);
        if (!status) {
            plug_count++;
            taken += bytes;
            continue;
        }
        char message[KW_MESSAGE_SIZE];
        kw_context_message(run->context, message, sizeof message);
        if (status != KW_NO_MEMORY && !is_out_of_resources(status, message))
            complain(run, "an array of %" PRId64 " bytes gave status %d: %s", bytes, status,
                     message);
        kw_array_destroy(*array);
        drop_spares(run->context);
        refusals++;
        bytes /= 4;
    }
    if (!refusals) complain(run, "the device never refused an array");
    return true;
}

static void empty_out(trial *run) {
    (void)run;
    while (plug_count > 0)
        kw_array_destroy(plug[--plug_count]);
}

typedef struct tenant {
    kw_context *context;
    void *blocks[512];
    int count;
} tenant;

/* Plain allocations of the CUDA driver's, which fill an NVIDIA GPU for OpenCL too. */
static void move_in(tenant *self) {
    kw_gpu *gpu = kw_gpu_of(self->context->device);
    kw_error error;
    void *left_over = NULL;
    assert_int_equal(kw_gpu_enter(gpu, &error), KW_OK);
    const CUresult result = gpu->driver.cuMemAlloc(&left_over, (size_t)LEFT_OVER);
    for (size_t bytes = (size_t)1 << 34;
         !result && bytes >= 32 * KW_MIB && self->count < COUNT_OF(self->blocks);) {
        if (gpu->driver.cuMemAlloc(&self->blocks[self->count], bytes))
            bytes /= 2;
        else
            self->count++;
    }
    if (!result) (void)gpu->driver.cuMemFree(left_over);
    (void)kw_gpu_leave(gpu, KW_OK);
    assert_int_equal(result, 0);
}

static void move_out(tenant *self) {
    kw_gpu *gpu = kw_gpu_of(self->context->device);
    kw_error error;
    if (!kw_gpu_enter(gpu, &error)) {
        while (self->count > 0)
            (void)gpu->driver.cuMemFree(self->blocks[--self->count]);
        (void)kw_gpu_leave(gpu, KW_OK);
    }
    kw_context_destroy(self->context);
}

/* Tries each call of each scenario on the full device, and again with room if it fails. Its kernels
 * are first needed there too, as the run without faults comes second. */
static bool survives_being_full(void) {
    static const adversity full = {fill_up, empty_out, is_out_of_resources};
    int failures = 0, complaints = 0;
    for (const scenario *script = scenarios; script->name; script++) {
        if (!suits(script)) continue;
        trial run = {subject, .against = &full}, clean = {.context = subject};
        play(script, &run);
        play(script, &clean);
        if (*clean.complaint) complain(&run, "afterwards, %s", clean.complaint);
        compare(script, &run, &clean);
        print_message("%s: %d failed calls. %s\n", script->name, run.failures, run.complaint);
        failures += run.failures;
        complaints += *run.complaint != '\0';
        forget(&run);
        forget(&clean);
    }
    return failures > 0 && complaints == 0;
}

static void a_full_gpu_is_survived(void **state) {
    (void)state;
    char ours[KW_MESSAGE_SIZE];
    kw_context_device(open_subject(), NULL, 0, ours, sizeof ours);
    const bool is_cuda = is_kind(subject, "cuda");
    tenant other = {0};
    if (is_cuda || (strstr(ours, "NVIDIA") && strcmp(subject->device->name, "opencl:0") == 0))
        (void)kw_context_create(is_cuda ? subject->device->name : "cuda:0", NULL, &other.context,
                                NULL, 0);
    if (!other.context) {
        skip();
        return;
    }
    move_in(&other);
    const bool survived = survives_being_full();
    move_out(&other);
    assert_true(survived);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_gpu_is_survived),
        cmocka_unit_test(each_allocation_on_the_device_may_fail),
        cmocka_unit_test(each_allocation_on_the_host_may_fail),
        cmocka_unit_test(close_subject),
    };
    return run_on_each_named("memory", tests, COUNT_OF(tests), "cuda") |
           run_on_each_named("memory", tests, COUNT_OF(tests), "opencl");
}
