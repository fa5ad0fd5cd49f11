/* Training on a GPU gives the same bits with replay as without. */
#include <math.h>
#include <stdlib.h>

#include "devices/cuda/gpu.h"
#include "devices/training.h"
#include "runtime/context.h"
#include "support/harness.h"

enum { FEATURES = 120, CLASSES = 3, STEPS = 40 };

typedef struct {
    const char *description;
    int64_t precision;
} network;

static const network tiled = {"dense 400 relu, dense 3", 32};
static const network uploading = {"dense 20 relu, dropout 0.3, dense 3", 32};
static const network long_winded = {"conv 4 9 stride 4 relu, pool 2, lstm 5, dense 3", 32};
static const network fused = {"dense 64 relu, dense 3", 16};

static CUresult (*real_launch)(void *instance, void *stream);
static int64_t graph_launches;

static CUresult counted_launch(void *instance, void *stream) {
    graph_launches++;
    return real_launch(instance, stream);
}

/* A context whose replay can be turned off. */
typedef struct {
    kw_context *context;
    kw_device_table table;
    kw_training_table training;
} subject;

static void open_subject(subject *self, const kw_context_options *options) {
    self->context = open_device(options);
    kw_driver *driver = &kw_gpu_of(self->context->device)->driver;
    if (!driver->cuFuncGetParamInfo) {
        kw_context_destroy(self->context);
        skip();
    }
    real_launch = driver->cuGraphLaunch;
    driver->cuGraphLaunch = counted_launch;
    self->table = kw_gpu_table;
    self->training = *kw_gpu_table.training;
    self->table.training = &self->training;
    self->context->device->table = &self->table;
}

/* Samples, and labels for them. */
static void make_batch(kw_context *context, int64_t rows, uint64_t seed, kw_array *batch[2]) {
    random_state random = {seed};
    double *values = allocate(rows * FEATURES, sizeof *values);
    for (int64_t i = 0; i < rows * FEATURES; i++)
        values[i] = random_normal(&random);
    if (seed == 0) values[0] = NAN;
    batch[0] = matrix_of(context, KW_F32, rows, FEATURES, values);
    for (int64_t i = 0; i < rows; i++)
        values[i] = (double)random_below(&random, CLASSES);
    batch[1] = matrix_of(context, KW_F32, rows, 1, values);
    free(values);
}

static kw_train_options classifying(void) {
    kw_train_options options;
    kw_train_options_init(&options, sizeof options);
    options.loss = KW_CROSS_ENTROPY;
    return options;
}

/* Each changes the rate and the addresses; some the batch or the optimiser too; and one fails. */
static void take_steps(kw_context *context, kw_net *net, double *losses) {
    enum { BAD = 3 };
    static const int64_t rows[] = {128, 128, 127, 128, 3, 300};
    kw_array *batches[COUNT_OF(rows)][2];
    for (int i = 0; i < COUNT_OF(rows); i++)
        make_batch(context, rows[i], (uint64_t)(i != BAD ? i + 1 : 0), batches[i]);
    kw_train_options options = classifying();
    for (int step = 0; step < STEPS; step++) {
        const int which = step >= 30 ? 5 : step >= 10 && step < 14 ? step - 8 : step % 2;
        options.learning_rate = 1e-3 * (1 + step % 3);
        options.optimizer = step < 20 ? KW_ADAM : KW_MOMENTUM;
        assert_int_equal(
            kw_net_step(net, batches[which][0], batches[which][1], &options, &losses[step]),
            which == BAD ? KW_INVALID : KW_OK);
    }
    for (int i = 0; i < 2 * COUNT_OF(rows); i++)
        kw_array_destroy(batches[i / 2][i % 2]);
}

/* Shuffled and not, with a short last batch. */
static void fit(kw_context *context, kw_net *net, double *losses) {
    kw_array *samples[2], *epochs = NULL;
    make_batch(context, 500, 1, samples);
    kw_train_options options = classifying();
    options.epochs = 3;
    options.batch_size = 70;
    expect_ok(context, kw_array_create(context, KW_F64, 1, &options.epochs, &epochs));
    for (options.shuffle = 0; options.shuffle < 2; options.shuffle++) {
        expect_ok(context, kw_net_fit(net, samples[0], samples[1], &options, epochs));
        expect_ok(context, kw_array_read(epochs, KW_F64, losses + options.shuffle * options.epochs,
                                         options.epochs));
    }
    kw_array_destroy(epochs);
    kw_array_destroy(samples[0]);
    kw_array_destroy(samples[1]);
}

static void expect_same_tensors(kw_context *context, kw_net *const nets[2]) {
    char name[64];
    int32_t rank = 0;
    int64_t shape[4];
    for (int64_t at = 0; !kw_net_tensor(nets[0], at, name, sizeof name, NULL, NULL, &rank, shape);
         at++) {
        int64_t count = 1;
        for (int axis = 0; axis < rank; axis++)
            count *= shape[axis];
        double *values = allocate(2 * count, sizeof *values);
        for (int i = 0; i < 2; i++)
            expect_ok(context, kw_net_read(nets[i], name, KW_F64, values + i * count, count));
        assert_memory_equal(values, values + count, (size_t)count * sizeof *values);
        free(values);
    }
}

static kw_net *net_of(kw_context *context, network kind) {
    kw_net_options options;
    kw_net_options_init(&options, sizeof options);
    options.precision = kind.precision;
    kw_net *net = NULL;
    expect_ok(context,
              kw_net_create(context, kind.description, 1, (int64_t[]){FEATURES}, &options, &net));
    return net;
}

static void compare(subject *self, network kind,
                    void (*train)(kw_context *context, kw_net *net, double *losses)) {
    kw_net *nets[2];
    double losses[2][STEPS] = {{0}};
    for (int replays = 0; replays < 2; replays++) {
        self->training.begin_replay = replays ? kw_gpu_table.training->begin_replay : NULL;
        graph_launches = 0;
        nets[replays] = net_of(self->context, kind);
        train(self->context, nets[replays], losses[replays]);
        assert_true(replays ? graph_launches >= STEPS / 2 : graph_launches == 0);
    }
    assert_memory_equal(losses[0], losses[1], sizeof losses[0]);
    expect_same_tensors(self->context, nets);
    kw_net_destroy(nets[0]);
    kw_net_destroy(nets[1]);
}

/* Each is still in flight when the next changes its arguments. */
static void take_steps_without_waiting(kw_context *context, kw_net *net, double *losses) {
    kw_array *batches[2][2];
    for (int i = 0; i < 2; i++)
        make_batch(context, 20000, (uint64_t)i + 1, batches[i]);
    kw_train_options options = classifying();
    for (int step = 1; step <= STEPS; step++) {
        options.learning_rate = 1e-4 * step;
        expect_ok(context, kw_net_step(net, batches[step % 2][0], batches[step % 2][1], &options,
                                       step == STEPS ? losses : NULL));
    }
    for (int i = 0; i < 4; i++)
        kw_array_destroy(batches[i / 2][i % 2]);
}

static void steps_and_fits_keep_their_bits(void **state) {
    (void)state;
    static subject self;
    open_subject(&self, NULL);
    const network networks[] = {tiled, uploading, long_winded, fused};
    for (int i = 0; i < COUNT_OF(networks); i++) {
        compare(&self, networks[i], take_steps);
        compare(&self, networks[i], fit);
    }
    compare(&self, fused, take_steps_without_waiting);
    kw_context_destroy(self.context);
}

static void so_they_do_on_the_default_stream_with_little_memory(void **state) {
    (void)state;
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.adopt_stream = 1;
    options.memory_limit = 16 << 20;
    static subject self;
    open_subject(&self, &options);
    compare(&self, tiled, take_steps);
    kw_context_destroy(self.context);
}

static void a_step_may_still_be_captured_by_the_streams_owner(void **state) {
    (void)state;
    enum { RELAXED = 2 }; /* CU_STREAM_CAPTURE_MODE_RELAXED */
    kw_context *owner = open_device(NULL);
    kw_gpu *gpu = kw_gpu_of(owner->device);
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.adopt_stream = 1;
    options.stream = kw_context_stream(owner);
    static subject self;
    open_subject(&self, &options);
    kw_array *batch[2];
    make_batch(self.context, 50, 1, batch);
    kw_net *net = net_of(self.context, fused);
    const kw_train_options training = classifying();
    for (int step = 0; step < 10; step++)
        expect_ok(self.context, kw_net_step(net, batch[0], batch[1], &training, NULL));

    kw_library *library = gpu->driver.library;
    CUresult (*begin)(void *, int) =
        (CUresult(*)(void *, int))kw_library_find(library, "cuStreamBeginCapture_v2");
    CUresult (*end)(void *, void **) =
        (CUresult(*)(void *, void **))kw_library_find(library, "cuStreamEndCapture");
    kw_error error;
    void *graph = NULL, *instance = NULL;
    assert_int_equal(kw_gpu_enter(gpu, &error), KW_OK);
    assert_int_equal(begin(gpu->stream, RELAXED), 0);
    expect_ok(self.context, kw_net_step(net, batch[0], batch[1], &training, NULL));
    assert_int_equal(end(gpu->stream, &graph), 0);
    assert_int_equal(gpu->driver.cuGraphInstantiate(&instance, graph, NULL, NULL, 0), 0);
    for (int step = 0; step < 5; step++)
        assert_int_equal(gpu->driver.cuGraphLaunch(instance, gpu->stream), 0);
    assert_int_equal(gpu->driver.cuGraphExecDestroy(instance), 0);
    assert_int_equal(gpu->driver.cuGraphDestroy(graph), 0);
    (void)kw_gpu_leave(gpu, KW_OK);

    int64_t steps = 0;
    expect_ok(self.context, kw_net_read(net, "training.step", KW_I64, &steps, 1));
    assert_int_equal(steps, 15);
    kw_net_destroy(net);
    kw_array_destroy(batch[0]);
    kw_array_destroy(batch[1]);
    kw_context_destroy(self.context);
    kw_context_destroy(owner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_and_fits_keep_their_bits),
        cmocka_unit_test(so_they_do_on_the_default_stream_with_little_memory),
        cmocka_unit_test(a_step_may_still_be_captured_by_the_streams_owner),
    };
    return run_on_each_named("replayed steps", tests, COUNT_OF(tests), "cuda");
}
