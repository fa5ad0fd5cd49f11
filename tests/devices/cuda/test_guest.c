/* The CUDA device beside a caller who uses the GPU too: streams, contexts, memory and cancelling.
 */
#include <stdlib.h>
#include <string.h>

#include "devices/cuda/driver.h"
#include "support/harness.h"

#define OK(call) assert_int_equal(call, 0)

/* The caller's own hold on the GPU. Its context is current only inside `ON_GPU`. */
typedef struct {
    kw_driver driver;
    int handle;
    void *primary, *stream;
    char *memory;
    kw_context *context;
} caller;

enum { MEMORY_BYTES = 256 << 20 };

#define ON_GPU(self, function, ...)                                                                \
    do {                                                                                           \
        OK((self)->driver.cuCtxPushCurrent((self)->primary));                                      \
        OK((self)->driver.function(__VA_ARGS__));                                                  \
        OK((self)->driver.cuCtxPopCurrent(&(self)->primary));                                      \
    } while (0)

static int set_up(void **state) {
    caller *self = *state = calloc(1, sizeof(caller));
    if (!self) return -1;
    if (kw_context_create("cuda", NULL, &self->context, NULL, 0) == KW_UNAVAILABLE) return 0;
    kw_error error;
    OK(kw_driver_open(&self->driver, &error));
    OK(self->driver.cuDeviceGet(&self->handle, 0));
    OK(self->driver.cuDevicePrimaryCtxRetain(&self->primary, self->handle));
    ON_GPU(self, cuStreamCreate, &self->stream, CU_STREAM_NON_BLOCKING);
    ON_GPU(self, cuMemAlloc, (void **)&self->memory, MEMORY_BYTES);
    return 0;
}

static int tear_down(void **state) {
    caller *self = *state;
    kw_context_destroy(self->context);
    if (self->primary) {
        ON_GPU(self, cuMemFree, self->memory);
        ON_GPU(self, cuStreamDestroy, self->stream);
        OK(self->driver.cuDevicePrimaryCtxRelease(self->handle));
    }
    kw_driver_close(&self->driver);
    free(self);
    return 0;
}

static caller *with_gpu(void **state) {
    caller *self = *state;
    if (!self->primary) skip();
    return self;
}

static void put(caller *self, int64_t offset, const void *from, size_t bytes) {
    ON_GPU(self, cuMemcpyHtoDAsync, self->memory + offset, from, bytes, self->stream);
    ON_GPU(self, cuStreamSynchronize, self->stream);
}

static void get(caller *self, void *to, int64_t offset, size_t bytes) {
    ON_GPU(self, cuMemcpyDtoHAsync, to, self->memory + offset, bytes, self->stream);
    ON_GPU(self, cuStreamSynchronize, self->stream);
}

static kw_array *wrap(caller *self, kw_type type, int64_t rows, int64_t columns,
                      const int64_t *strides, int64_t offset) {
    kw_array *array = NULL;
    OK(kw_array_wrap(self->context, type, 2, (int64_t[]){rows, columns}, strides,
                     self->memory + offset, KW_WRAP_DEVICE, &array));
    return array;
}

/* Queues a search of arrays that it then lets go of. */
static void knn(caller *self, kw_array *base, kw_array *queries, kw_array *distances,
                kw_array *indices) {
    OK(kw_knn(self->context, base, queries, kw_array_shape(indices, 1), NULL, NULL, distances,
              indices));
    kw_array *arrays[] = {base, queries, distances, indices};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        kw_array_destroy(arrays[i]);
}

static void bad_names_are_refused(void **state) {
    (void)state;
    kw_context *context = NULL;
    char message[KW_MESSAGE_SIZE];
    assert_int_equal(kw_context_create("cuda:-1", NULL, &context, message, sizeof message),
                     KW_INVALID);
    assert_non_null(strstr(message, "cuda:-1"));
    assert_int_equal(kw_context_create("cuda:999", NULL, &context, NULL, 0), KW_UNAVAILABLE);
    assert_null(context);
}

static void no_context_is_left_current(void **state) {
    caller *self = with_gpu(state);
    kw_array *array = NULL;
    OK(kw_array_create(self->context, KW_F32, 1, (int64_t[]){1}, &array));
    OK(kw_array_write(array, KW_F32, (float[]){1}, 1));
    kw_array_destroy(array);

    CUresult (*get_current)(void **) =
        (CUresult(*)(void **))kw_library_find(self->driver.library, "cuCtxGetCurrent");
    void *current = self;
    OK(get_current(&current));
    assert_null(current);
}

/* The query arrives behind slow work of the caller's, who then reads the answer without asking us
 * to wait. */
static void an_adopted_stream_orders_both_ways(void **state) {
    caller *self = with_gpu(state);
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.adopt_stream = 1;
    options.stream = (uintptr_t)self->stream;
    kw_context_destroy(self->context);
    OK(kw_context_create("cuda", &options, &self->context, NULL, 0));
    assert_int_equal(kw_context_stream(self->context), options.stream);

    enum { BASE = 0, QUERY = 16, DISTANCE = 32, INDEX = 40, REST = 64 };
    put(self, BASE, (float[]){0, 10, 20, 30}, 4 * sizeof(float));
    for (int64_t wanted = 0; wanted < 4; wanted++) {
        for (int i = 0; i < 20; i++)
            ON_GPU(self, cuMemsetD8Async, self->memory + REST, 0, MEMORY_BYTES - REST,
                   self->stream);
        ON_GPU(self, cuMemcpyDtoDAsync, self->memory + QUERY, self->memory + 4 * wanted, 4,
               self->stream);
        knn(self, wrap(self, KW_F32, 4, 1, NULL, BASE), wrap(self, KW_F32, 1, 1, NULL, QUERY),
            wrap(self, KW_F64, 1, 1, NULL, DISTANCE), wrap(self, KW_I64, 1, 1, NULL, INDEX));
        int64_t index = -1;
        get(self, &index, INDEX, sizeof index);
        assert_int_equal(index, wanted);
    }

    kw_context *other = NULL;
    options.stream = 2; /* CU_STREAM_PER_THREAD */
    assert_int_equal(kw_context_create("cuda", &options, &other, NULL, 0), KW_INVALID);
}

static void device_memory_may_have_any_strides(void **state) {
    caller *self = with_gpu(state);
    enum { BASE = 0, QUERIES = 64, DISTANCES = 128, INDICES = 256 };
    put(self, BASE, (float[]){0, 1, 2, 10, 11, 12}, 6 * sizeof(float));
    put(self, QUERIES, (uint8_t[]){0, 10, 99, 2, 12}, 5);
    int64_t indices[8] = {7, 7, 7, 7, 7, 7, 7, 7};
    put(self, INDICES, indices, sizeof indices);

    knn(self, wrap(self, KW_F32, 3, 2, (int64_t[]){1, 3}, BASE),  /* by columns */
        wrap(self, KW_U8, 2, 2, (int64_t[]){-3, 1}, QUERIES + 3), /* backwards */
        wrap(self, KW_F64, 2, 2, (int64_t[]){1, 2}, DISTANCES),   /* by columns */
        wrap(self, KW_I64, 2, 2, (int64_t[]){4, 2}, INDICES));    /* with gaps */
    OK(kw_context_wait(self->context));

    double distances[4];
    get(self, distances, DISTANCES, sizeof distances);
    get(self, indices, INDICES, sizeof indices);
    const double root_two = 1.4142135623730951;
    assert_memory_equal(distances, ((double[]){0, 0, root_two, root_two}), sizeof distances);
    assert_memory_equal(indices, ((int64_t[]){2, 7, 1, 7, 0, 7, 1, 7}), sizeof indices);
}

/* Strides of zero make a search of minutes out of one point. */
static void cancelling_stops_a_running_search(void **state) {
    caller *self = with_gpu(state);
    enum { QUERIES = 100000, POINTS = 100000000, COLUMNS = 64, RESULTS = 1024 };
    const int64_t repeat[] = {0, 1};
    put(self, 0, (float[COLUMNS]){0}, COLUMNS * sizeof(float));
    knn(self, wrap(self, KW_F32, POINTS, COLUMNS, repeat, 0),
        wrap(self, KW_F32, QUERIES, COLUMNS, repeat, 0),
        wrap(self, KW_F64, QUERIES, 1, NULL, RESULTS),
        wrap(self, KW_I64, QUERIES, 1, NULL, MEMORY_BYTES / 2));
    kw_future *future = NULL;
    OK(kw_future_create(self->context, &future));
    while (!(kw_context_progress(self->context) > 0 && kw_context_progress(self->context) < 1))
        assert_int_equal(kw_future_wait(future, 1), KW_PENDING);
    kw_future_destroy(future);
    kw_context_cancel(self->context);
    assert_int_equal(kw_context_wait(self->context), KW_CANCELLED);

    int64_t used = -1;
    kw_context_memory(self->context, &used, NULL);
    assert_in_range(used, 0, 65536);
    device_memory_may_have_any_strides(state);
}

static void running_out_of_memory_is_survived(void **state) {
    caller *self = with_gpu(state);
    size_t total = 0;
    OK(self->driver.cuDeviceTotalMem(&total, self->handle));
    kw_array *array = NULL;
    assert_int_equal(
        kw_array_create(self->context, KW_U8, 1, (int64_t[]){(int64_t)total + 1}, &array),
        KW_NO_MEMORY);
    device_memory_may_have_any_strides(state);
}

#define ON_A_GPU(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_names_are_refused),      ON_A_GPU(no_context_is_left_current),
        ON_A_GPU(an_adopted_stream_orders_both_ways), ON_A_GPU(device_memory_may_have_any_strides),
        ON_A_GPU(cancelling_stops_a_running_search),  ON_A_GPU(running_out_of_memory_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
