/* Networks through the C interface: descriptions, memory, and being stopped. */
#include <stdlib.h>
#include <string.h>

#include "kernweld_nn.h"
#include "support/harness.h"

enum { FEATURES = 12, OUTPUTS = 3 };

static const struct {
    const char *description;
    int64_t precision;
} networks[] = {{"dense 20 relu, dense 3", 16},
                {"dense 20 tanh, dense 3", 32},
                {"conv 4 3 relu, pool 2, dropout 0.2, lstm 5, dense 3 x*x", 32}};

static kw_net *net_of(kw_context *context, int which) {
    kw_net_options options;
    kw_net_options_init(&options, sizeof options);
    options.precision = networks[which].precision;
    kw_net *net = NULL;
    expect_ok(context, kw_net_create(context, networks[which].description, 1, (int64_t[]){FEATURES},
                                     &options, &net));
    return net;
}

static kw_array *random_matrix(kw_context *context, int64_t rows, int64_t columns) {
    random_state random = {(uint64_t)columns};
    double *values = allocate(rows * columns, sizeof *values);
    for (int64_t i = 0; i < rows * columns; i++)
        values[i] = random_normal(&random);
    kw_array *matrix = matrix_of(context, KW_F32, rows, columns, values);
    free(values);
    return matrix;
}

static void steps_allocate_nothing(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    kw_array *x = random_matrix(context, 50, FEATURES), *y = random_matrix(context, 50, OUTPUTS);
    for (int which = 0; which < COUNT_OF(networks); which++) {
        kw_net *net = net_of(context, which);
        int64_t before = 0, after = 0, peak = 0;
        double loss = 0;
        for (int step = 0; step < 4; step++) {
            if (step == 1) kw_context_memory(context, &before, &peak);
            expect_ok(context, kw_net_step(net, x, y, NULL, &loss));
        }
        kw_context_memory(context, &after, &peak);
        assert_int_equal(after, before);
        /* The portable kernels count the kept buffers that they borrow. */
        if (!is_portable(context)) assert_int_equal(peak, before);
        kw_net_destroy(net);
    }
    kw_array_destroy(x);
    kw_array_destroy(y);
    kw_context_destroy(context);
}

static int64_t counter_of(kw_context *context, kw_net *net, const char *name) {
    int64_t value = 0;
    expect_ok(context, kw_net_read(net, name, KW_I64, &value, 1));
    return value;
}

static void a_cancelled_fit_goes_on_with_the_same_bits(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    kw_array *x = random_matrix(context, 1000, FEATURES),
             *y = random_matrix(context, 1000, OUTPUTS);
    kw_train_options options;
    kw_train_options_init(&options, sizeof options);
    options.batch_size = 7;
    for (int which = 0; which < COUNT_OF(networks); which++) {
        kw_net *nets[] = {net_of(context, which), net_of(context, which)};
        options.epochs = (int64_t)1 << 30;
        do {
            kw_future *future = NULL;
            expect_ok(context, kw_net_fit(nets[0], x, y, &options, NULL));
            expect_ok(context, kw_future_create(context, &future));
            assert_int_equal(kw_future_wait(future, 10), KW_PENDING);
            kw_context_cancel(context);
            assert_int_equal(kw_future_wait(future, -1), KW_CANCELLED);
            kw_future_destroy(future);
        } while (counter_of(context, nets[0], "training.row") == 0);

        float biases[2][4];
        const int64_t epochs = counter_of(context, nets[0], "training.epoch") + 1;
        for (int i = 0; i < 2; i++) {
            options.epochs = i == 0 ? 1 : epochs;
            expect_ok(context, kw_net_fit(nets[i], x, y, &options, NULL));
            assert_int_equal(counter_of(context, nets[i], "training.epoch"), epochs);
            expect_ok(context, kw_net_read(nets[i], which < 2 ? "2.bias" : "5.bias", KW_F32,
                                           biases[i], OUTPUTS));
            kw_net_destroy(nets[i]);
        }
        assert_memory_equal(biases[0], biases[1], OUTPUTS * sizeof(float));
    }
    kw_array_destroy(x);
    kw_array_destroy(y);
    kw_context_destroy(context);
}

static void bad_descriptions_name_their_layer(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "layer 1, \"\": it is empty"},
        {"dense 4,, dense 2", "layer 2, \"\": it is empty"},
        {"dense", "the number of units is missing"},
        {"dense 0", "units is \"0\""},
        {"dense 99999999999999999999", "from 1 to 2^24"},
        {"dense 4 relu, dens 2", "layer 2, \"dens 2\": it is not dense"},
        {"dense 4 rleu", "\"rleu\" is no activation"},
        {"dense 4 x * slope", "uses the name \"slope\""},
        {"dense 4 softmax", "cross-entropy takes logits"},
        {"dense 4 leaky_relu 2", "the slope is \"2\""},
        {"dense 4 sum(x)", "layer 1"},
        {"dropout 1", "the rate is \"1\""},
        {"conv 4 9", "its window is 9 long, but its input only 8"},
        {"conv 4 2 padding same", "odd length"},
        {"conv 4 3 stride 0", "the stride is \"0\""},
        {"dense 4, conv 2 3x3", "a 2-D window needs 2"},
        {"lstm 4, lstm 4", "needs the word \"sequence\""},
        {NULL, "the description is NULL"},
    };
    kw_context *context = open_cpu(1);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        kw_net *net = (kw_net *)context;
        expect_failure(context,
                       kw_net_create(context, cases[i][0], 2, (int64_t[]){8, 2}, NULL, &net),
                       KW_INVALID, cases[i][1]);
        assert_null(net);
    }
    kw_context_destroy(context);
}

/* Each limit in turn stops creation or training at a later allocation. */
static void running_out_of_memory_is_an_error(void **state) {
    (void)state;
    kw_context_options limited;
    kw_context_options_init(&limited, sizeof limited);
    limited.threads = 1;
    kw_status status = KW_NO_MEMORY;
    for (limited.memory_limit = 1 << 14; status;
         limited.memory_limit += limited.memory_limit / 32) {
        kw_context *context = open_device(&limited);
        kw_array *x = random_matrix(context, 20, FEATURES),
                 *y = random_matrix(context, 20, OUTPUTS);
        kw_net *net = NULL;
        status =
            kw_net_create(context, networks[2].description, 1, (int64_t[]){FEATURES}, NULL, &net);
        if (!status) status = kw_net_fit(net, x, y, NULL, NULL);
        if (!status) status = kw_context_wait(context);
        if (status) expect_failure(context, status, KW_NO_MEMORY, "memory limit");
        kw_net_destroy(net);
        kw_array_destroy(x);
        kw_array_destroy(y);
        kw_context_destroy(context);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_allocate_nothing),
        cmocka_unit_test(a_cancelled_fit_goes_on_with_the_same_bits),
    };
    const struct CMUnitTest on_cpus[] = {cmocka_unit_test(running_out_of_memory_is_an_error)};
    const struct CMUnitTest once[] = {cmocka_unit_test(bad_descriptions_name_their_layer)};
    return run_on_each_device("networks", tests, COUNT_OF(tests)) |
           run_on_each_named("networks", on_cpus, COUNT_OF(on_cpus), "cpu:portable") |
           cmocka_run_group_tests(once, NULL, NULL);
}
