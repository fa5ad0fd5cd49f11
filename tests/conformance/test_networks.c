#include "conformance/suite.h"
#include "kernweld_nn.h"

enum { SAMPLES = 10, FEATURES = 6, OUTPUTS = 3 };

typedef struct lesson {
    const char *description;
    kw_loss_kind loss;
    double offset; /* of the samples, which are f64: f32 could not tell them apart */
} lesson;

static kw_array *samples_of(kw_context *context, kw_net *net, double offset) {
    double values[SAMPLES * FEATURES], offsets[FEATURES];
    random_state random = {1};
    for (int i = 0; i < COUNT_OF(values); i++)
        values[i] = (offsets[i % FEATURES] = offset) + random_normal(&random);
    if (offset != 0)
        expect_ok(context, kw_net_write(net, "input.offset", KW_F64, offsets, FEATURES));
    return matrix_of(context, offset != 0 ? KW_F64 : KW_F32, SAMPLES, FEATURES, values);
}

static void train(kw_context *context, const void *details, outcome *found) {
    const lesson *plan = details;
    kw_net *net = NULL;
    expect_ok(context,
              kw_net_create(context, plan->description, 1, (int64_t[]){FEATURES}, NULL, &net));
    enum { X, Y, OUT, LOSSES, COUNT };
    kw_array *arrays[COUNT] = {
        samples_of(context, net, plan->offset),
        plan->loss == KW_CROSS_ENTROPY
            ? matrix_of(context, KW_F32, SAMPLES, 1, (double[]){0, 1, 2, 2, 1, 0, 0, 1, 2, 1})
            : whole_numbers(context, KW_F32, 2, (int64_t[]){SAMPLES, OUTPUTS}, 1, 2),
        matrix_of(context, KW_F32, SAMPLES, OUTPUTS, NULL),
        whole_numbers(context, KW_F64, 1, (int64_t[]){2}, 0, 0)};
    kw_train_options options;
    kw_train_options_init(&options, sizeof options);
    options.loss = plan->loss;
    options.learning_rate = 0.05;
    options.epochs = 2;
    options.batch_size = SAMPLES / 2;
    expect_ok(context, kw_net_fit(net, arrays[X], arrays[Y], &options, arrays[LOSSES]));
    expect_ok(context, kw_net_predict(net, arrays[X], NULL, arrays[OUT]));
    note_array(context, found, arrays[LOSSES]);
    note_array(context, found, arrays[OUT]);
    assert_true(found->values[1] < found->values[0]);
    for (int i = 0; i < COUNT; i++)
        kw_array_destroy(arrays[i]);
    kw_net_destroy(net);
}

/* Four steps of f32 arithmetic, in another order. */
static void training_agrees(void **state) {
    (void)state;
    static const lesson lessons[] = {
        {"dense 7 tanh, dense 3", KW_CROSS_ENTROPY, 1e9},
        {"conv 2 3 relu, pool 2, dropout 0.1, lstm 4, dense 3", KW_SQUARED_ERROR, 0}};
    kw_context *context = open_subject(0);
    for (int i = 0; i < COUNT_OF(lessons); i++)
        expect_agreement(context, train, &lessons[i], 1e-5, lessons[i].description);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(training_agrees)};
    return run_on_each_kind("conformance/networks", tests, COUNT_OF(tests));
}
