/* Descriptions of networks, model files, and the command's notes in them. The first byte chooses:
 *
 *     d   a description, after a byte that chooses the input's shape
 *     j   a model's JSON, a NUL and its tensors, so that the header's length is always right
 *     any other: a model file */
#include "fuzz.h"

#include "model.h"

static void describe(kw_context *context, const uint8_t *data, size_t size) {
    static const int64_t shape[] = {6, 5, 2};
    kw_net_options options;
    kw_net_options_init(&options, sizeof options);
    options.precision = 16 << data[0] / 3 % 3;
    options.most_values = 1 << 16;
    char *text = text_of(data + 1, size - 1), message[KW_MESSAGE_SIZE] = "";
    kw_net *net = NULL;
    if (kw_net_create(context, text, 1 + data[0] % 3, shape, &options, &net)) {
        kw_context_message(context, message, sizeof message);
        require(!net && *message);
    }
    kw_net_destroy(net);
    free(text);
}

static void load(kw_context *context, const void *data, size_t size) {
    char complaint[KW_MESSAGE_SIZE] = "";
    hold_reports(complaint, true);
    model loaded = {0};
    require(load_model(context, file_of(data, size), &loaded) ? *complaint : loaded.net != NULL);
    release_model(&loaded);
    hold_reports(NULL, false);
}

/* From memory too, where the sanitizer sees the end of the bytes exactly. */
static void load_parts(kw_context *context, const uint8_t *data, size_t size) {
    const uint64_t length = strnlen((const char *)data, size);
    const size_t rest = length < size ? size - length - 1 : 0,
                 whole = sizeof length + length + rest;
    char *file = malloc(whole);
    require(file != NULL);
    memcpy(file, &length, sizeof length);
    memcpy(file + sizeof length, data, length);
    memcpy(file + sizeof length + length, data + size - rest, rest);
    kw_net *net = NULL;
    if (!kw_model_load_memory(context, file, (int64_t)whole, &net, NULL, 0, NULL, 0))
        load(context, file, whole);
    kw_net_destroy(net);
    free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.threads = 1;
    static kw_context *context;
    if (!context) require(!kw_context_create("cpu", &options, &context, NULL, 0));
    if (data[0] == 'd')
        describe(context, data + 1, size - 1);
    else if (data[0] == 'j')
        load_parts(context, data + 1, size - 1);
    else
        load(context, data + 1, size - 1);
    (void)kw_context_wait(context);
    return 0;
}
