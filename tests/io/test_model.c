/* Models in files. tests/cli/test_command_nets.py carries them between C and Python. */
#include <math.h>

#include "io/files.h"

enum { ROWS = 2, STEPS = 6, CHANNELS = 2, OUTPUTS = 2, MOST_BYTES = 1 << 14 };

static kw_context *context;
static char notes[KW_MODEL_NOTES_SIZE];

static void works(kw_status status) {
    if (!status) status = kw_context_wait(context);
    if (status) kw_context_message(context, message, sizeof message);
    succeeds(status);
}

static kw_array *wrap(int32_t rank, const int64_t *shape, double *data) {
    kw_array *array;
    works(kw_array_wrap(context, KW_F64, rank, shape, NULL, data, 0, &array));
    return array;
}

/* Takes `steps` steps towards outputs of 0, and then predicts. */
static void run(kw_net *net, int steps, double out[ROWS * OUTPUTS]) {
    double samples[ROWS * STEPS * CHANNELS], loss = 0;
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        samples[i] = (double)i / 8;
    memset(out, 0, sizeof(double[ROWS * OUTPUTS]));
    kw_array *x = wrap(3, (int64_t[]){ROWS, STEPS, CHANNELS}, samples);
    kw_array *y = wrap(2, (int64_t[]){ROWS, OUTPUTS}, out);
    for (int step = 0; step < steps; step++)
        works(kw_net_step(net, x, y, NULL, &loss));
    works(kw_net_predict(net, x, NULL, y));
    kw_array_destroy(x);
    kw_array_destroy(y);
}

static kw_net *load_net(const char *path) {
    kw_net *net;
    succeeds(kw_model_load(context, path, &net, notes, sizeof notes, message, sizeof message));
    return net;
}

static kw_status save_net(kw_net *net, const char *path, int64_t training, const char *text) {
    kw_model_options options;
    kw_model_options_init(&options, sizeof options);
    options.training = training;
    options.notes = text;
    return kw_model_save(context, net, path, &options, message, sizeof message);
}

static int64_t steps_of(kw_net *net) {
    int64_t steps = -1;
    works(kw_net_read(net, "training.step", KW_I64, &steps, 1));
    return steps;
}

/* The values are PyTorch's, for the file's weights and scaling. */
static void version_1_files_still_load(void **state) {
    (void)state;
    const double expected[] = {0.37076363, -1.7702331, 0.15469081, -1.3154537};
    double out[ROWS * OUTPUTS];
    kw_net *net = load_net(MODELS "version-1.safetensors");
    assert_string_equal(notes, "a fixture");
    assert_int_equal(steps_of(net), 3);
    run(net, 0, out);
    for (size_t i = 0; i < COUNT_OF(out); i++)
        assert_true(fabs(out[i] - expected[i]) <= 1e-5 * fabs(expected[i]));
    kw_net_destroy(net);
}

static void training_goes_on_with_the_same_bits(void **state) {
    (void)state;
    double out[ROWS * OUTPUTS], again[ROWS * OUTPUTS];
    kw_net *net = load_net(MODELS "version-1.safetensors");
    run(net, 2, out);
    succeeds(save_net(net, "whole.gz", 1, "a \"b\"\n\xC3\xB6"));
    succeeds(save_net(net, "bare", 0, NULL));
    kw_net *whole = load_net("whole.gz");
    assert_string_equal(notes, "a \"b\"\n\xC3\xB6");
    kw_net *bare = load_net("bare");
    assert_string_equal(notes, "");
    assert_int_equal(steps_of(bare), 0);
    run(bare, 0, again);
    assert_memory_equal(again, out, sizeof out);

    run(net, 3, out);
    run(whole, 3, again);
    assert_memory_equal(again, out, sizeof out);
    kw_net_destroy(net);
    kw_net_destroy(whole);
    kw_net_destroy(bare);
}

/* Each copy is a block of its exact size at an odd address, for the sanitizers. */
static kw_status load_copy(const char *bytes, size_t size, size_t flipped, kw_net **net) {
    char *copy = malloc(size + 1);
    assert_non_null(copy);
    memcpy(copy + 1, bytes, size);
    if (flipped < size) copy[1 + flipped] ^= 4;
    const kw_status status = kw_model_load_memory(context, copy + 1, (int64_t)size, net, NULL, 0,
                                                  message, sizeof message);
    free(copy);
    return status;
}

static void damage_is_noticed_or_harmless(void **state) {
    (void)state;
    static char bytes[MOST_BYTES];
    const size_t size = get(MODELS "version-1.safetensors", bytes, sizeof bytes);
    double good[ROWS * OUTPUTS], out[ROWS * OUTPUTS];
    kw_net *net;
    succeeds(load_copy(bytes, size, size, &net));
    run(net, 0, good);
    kw_net_destroy(net);
    for (size_t place = 0; place < size; place++) {
        fails(load_copy(bytes, place, size, &net), "the model: ");
        assert_null(net);
        if (load_copy(bytes, size, place, &net)) continue;
        run(net, 0, out);
        assert_memory_equal(out, good, sizeof out);
        kw_net_destroy(net);
    }
    fails(load_copy(bytes, size, size - 1, &net), "its checksum does not match");
    strstr(bytes + 8, "\"version\":\"1\"")[strlen("\"version\":\"")] = '2';
    fails(load_copy(bytes, size, size, &net), "its format is version 2");
}

static void a_failed_save_leaves_the_old_file(void **state) {
    (void)state;
    static char too_long[KW_MODEL_NOTES_SIZE + 1];
    char text[8];
    kw_net *net = load_net(MODELS "version-1.safetensors");
    clear_folder();
    put("model", "old", 3);
    fails(save_net(net, "model", 0, memset(too_long, 'a', KW_MODEL_NOTES_SIZE)), "the notes");
    fails(save_net(net, "missing/model", 0, NULL), "missing/model: ");
    get("model", text, sizeof text);
    assert_string_equal(text, "old");
    assert_int_equal(clear_folder(), 1);
    kw_net_destroy(net);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(version_1_files_still_load),
                                       cmocka_unit_test(training_goes_on_with_the_same_bits),
                                       cmocka_unit_test(damage_is_noticed_or_harmless),
                                       cmocka_unit_test(a_failed_save_leaves_the_old_file)};
    if (kw_context_create("cpu", NULL, &context, message, sizeof message)) return EXIT_FAILURE;
    const int failures = cmocka_run_group_tests(tests, enter_folder, leave_folder);
    kw_context_destroy(context);
    return failures;
}
