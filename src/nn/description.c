#include "nn/description.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formula/formula.h"

enum {
    MOST_NUMBER = 1 << 24, /* so a class's number is exact in f32 */
    MODULES_A_LAYER = 3,   /* flattening, itself, and an activation */
    MOST_QUOTED = 60
};

#define MOST_MODULE_VALUES ((int64_t)1 << 40)

/* ---- Words ---------------------------------------------------------------------------------- */

static const char spaces[] = " \t\r\n";

/* These work on one layer's text, which is terminated. */
typedef struct reader {
    const char *at; /* never at a space */
    kw_error *error;
} reader;

static int word_length(const reader *r) {
    return (int)strcspn(r->at, " \t\r\n=");
}

static void skip_word(reader *r) {
    r->at += word_length(r);
    r->at += strspn(r->at, spaces);
}

static bool take(reader *r, const char *word) {
    if (word_length(r) != (int)strlen(word) || strncmp(r->at, word, strlen(word)) != 0)
        return false;
    skip_word(r);
    return true;
}

/* A setting's name, as in "stride 2" or "stride=2". */
static bool take_setting(reader *r, const char *name) {
    if (!take(r, name)) return false;
    if (*r->at == '=') r->at += 1 + strspn(r->at + 1, spaces);
    return true;
}

static kw_status refuse(const reader *r, const char *what, const char *rule) {
    if (!*r->at) return kw_fail(r->error, KW_INVALID, "%s is missing: it must be %s", what, rule);
    return kw_fail(r->error, KW_INVALID, "%s is \"%.*s\", but must be %s", what,
                   (int)kw_clamp(word_length(r), 1, MOST_QUOTED), r->at, rule);
}

/* Reads digits, saturating. Returns how many. */
static int read_digits(const char **at, int64_t *value) {
    int count = 0;
    for (; **at >= '0' && **at <= '9'; ++*at, count++)
        *value = kw_size_sum(kw_size_product(*value, 10), **at - '0');
    return count;
}

static kw_status read_count(reader *r, const char *what, int64_t *count) {
    const char *at = r->at;
    read_digits(&at, count);
    if (at != r->at + word_length(r) || *count < 1 || *count > MOST_NUMBER)
        return refuse(r, what, "a whole number from 1 to 2^24");
    skip_word(r);
    return KW_OK;
}

/* "3", or "3x5", which makes the window two-dimensional. */
static kw_status read_pair(reader *r, const char *what, int64_t least, kw_module *module,
                           kw_pair *pair) {
    const char *at = r->at;
    *pair = (kw_pair){0, 0};
    bool valid = read_digits(&at, &pair->y) > 0;
    if (*at == 'x' && module->dimensions != 1) {
        at++;
        valid = valid && read_digits(&at, &pair->x) > 0;
        module->dimensions = 2;
    } else {
        pair->x = pair->y;
    }
    if (!valid || at != r->at + word_length(r) || kw_min(pair->y, pair->x) < least ||
        kw_max(pair->y, pair->x) > MOST_NUMBER)
        return refuse(r, what,
                      least ? "a whole number from 1 to 2^24, or in 2-D a pair such as 3x5"
                            : "\"same\", a whole number up to 2^24, or in 2-D a pair such as 0x1");
    skip_word(r);
    return KW_OK;
}

/* A decimal in [0, 1), whatever the locale. */
static kw_status read_fraction(reader *r, const char *what, double *fraction) {
    const char *at = r->at;
    const char *end = at + word_length(r);
    double digits = 0;
    int64_t places = 0;
    bool valid = false;
    for (bool past_point = false; (*at >= '0' && *at <= '9') || (*at == '.' && !past_point); at++) {
        if (*at == '.') {
            past_point = true;
        } else if (digits < 1e17 || !past_point) {
            digits = digits * 10 + (*at - '0');
            places += past_point;
            valid = true;
        }
    }
    int64_t exponent = 0;
    if ((*at == 'e' || *at == 'E') && at[1] == '-') {
        at += 2;
        valid = valid && read_digits(&at, &exponent) > 0;
    }
    *fraction = digits / pow(10, (double)kw_min(kw_size_sum(places, exponent), 300));
    if (!valid || at != end || *fraction >= 1) return refuse(r, what, "at least 0 and below 1");
    skip_word(r);
    return KW_OK;
}

/* ---- Layers --------------------------------------------------------------------------------- */

static kw_status read_dense(reader *r, kw_module *module) {
    if (read_count(r, "the number of units", &module->units)) return KW_INVALID;
    module->sequence = take(r, "sequence");
    return KW_OK;
}

static kw_status read_lstm(reader *r, kw_module *module) {
    kw_status status = read_count(r, "the number of units", &module->units);
    while (!status) {
        if (take(r, "sequence"))
            module->sequence = true;
        else if (!module->truncate && take_setting(r, "truncate"))
            status = read_count(r, "truncate", &module->truncate);
        else
            break;
    }
    return status;
}

static kw_status read_padding(reader *r, kw_module *module) {
    if (!take(r, "same")) return read_pair(r, "the padding", 0, module, &module->padding);
    module->padding = (kw_pair){module->window.y / 2, module->window.x / 2};
    if (module->window.y % 2 && module->window.x % 2) return KW_OK;
    return kw_fail(r->error, KW_INVALID, "\"padding same\" needs a window of odd length");
}

static kw_status read_conv(reader *r, kw_module *module) {
    module->stride = (kw_pair){1, 1};
    kw_status status = read_count(r, "the number of filters", &module->units);
    if (!status) status = read_pair(r, "the window", 1, module, &module->window);
    while (!status) {
        if (take_setting(r, "stride"))
            status = read_pair(r, "the stride", 1, module, &module->stride);
        else if (take_setting(r, "padding"))
            status = read_padding(r, module);
        else
            break;
    }
    return status;
}

static kw_status read_pool(reader *r, kw_module *module) {
    if (read_pair(r, "the window", 1, module, &module->window)) return KW_INVALID;
    module->stride = module->window;
    return take_setting(r, "stride") ? read_pair(r, "the stride", 1, module, &module->stride)
                                     : KW_OK;
}

static kw_status read_dropout(reader *r, kw_module *module) {
    return read_fraction(r, "the rate", &module->fraction);
}

typedef struct layer_word {
    const char *word;
    const kw_module_kind *kind;
    kw_status (*read)(reader *r, kw_module *module);
    int32_t dimensions;
} layer_word;

static const layer_word layer_words[] = {
    {"dense", &kw_dense_kind, read_dense, 0}, {"conv", &kw_conv_kind, read_conv, 0},
    {"conv1d", &kw_conv_kind, read_conv, 1},  {"conv2d", &kw_conv_kind, read_conv, 2},
    {"pool", &kw_pool_kind, read_pool, 0},    {"maxpool", &kw_pool_kind, read_pool, 0},
    {"lstm", &kw_lstm_kind, read_lstm, 0},    {"dropout", &kw_dropout_kind, read_dropout, 0},
    {"flatten", &kw_flatten_kind, NULL, 0},
};

/* ---- Activations ---------------------------------------------------------------------------- */

/* A formula in x, or a function's name alone; and dy times its derivative. */
static kw_status read_formula(const char *text, kw_module *module, kw_error *error) {
    char message[KW_MESSAGE_SIZE];
    const int64_t size = sizeof message;
    const size_t letters = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
    const bool is_name = !text[letters] && strcmp(text, "x") != 0;
    kw_formula *parts[3] = {0}; /* x, dy, and the derivative */
    kw_status status = kw_formula_name("x", &parts[0], message, size);
    if (!status)
        status = is_name ? kw_formula_apply(text, 1, parts, &module->formula, message, size)
                         : kw_formula_parse(text, &module->formula, message, size);
    const char *other = status ? NULL : kw_formula_name_besides(module->formula, "x");
    if (other) {
        (void)snprintf(message, sizeof message, "it uses the name \"%.*s\"", MOST_QUOTED, other);
        status = KW_INVALID;
    }
    if (!status) status = kw_formula_name("dy", &parts[1], message, size);
    if (!status) status = kw_formula_derivative(module->formula, "x", &parts[2], message, size);
    if (!status)
        status = kw_formula_apply("*", 2, parts + 1, &module->formula_gradient, message, size);
    for (int i = 0; i < KW_COUNT_OF(parts); i++)
        kw_formula_destroy(parts[i]);
    if (!status) return KW_OK;
    return kw_fail(error, status,
                   "\"%.*s\" is no activation (relu, leaky_relu, tanh, sigmoid or a formula in x): "
                   "%.200s",
                   MOST_QUOTED, text, message);
}

static kw_status read_activation(reader *r, kw_module *module) {
    static const struct {
        const char *word;
        kw_activation activation;
    } plain[] = {{"relu", KW_LEAKY}, {"tanh", KW_TANH}, {"sigmoid", KW_SIGMOID}};
    for (int i = 0; i < KW_COUNT_OF(plain); i++) {
        if (strcmp(r->at, plain[i].word) != 0) continue;
        module->activation = plain[i].activation;
        return KW_OK;
    }
    if (strcmp(r->at, "softmax") == 0)
        return kw_fail(r->error, KW_INVALID, "leave softmax out: cross-entropy takes logits");
    if (!take(r, "leaky_relu")) return read_formula(r->at, module, r->error);
    module->activation = KW_LEAKY;
    module->fraction = 0.01;
    if (*r->at && read_fraction(r, "the slope", &module->fraction)) return KW_INVALID;
    if (!*r->at) return KW_OK;
    return kw_fail(r->error, KW_INVALID, "\"%.*s\" is left over", MOST_QUOTED, r->at);
}

/* ---- The whole ------------------------------------------------------------------------------ */

/* The chain takes the module over, even if it does not fit. */
static kw_status append(kw_chain *chain, const kw_module *settings, kw_error *error) {
    kw_module *module = &chain->modules[chain->count++];
    *module = *settings;
    module->in = module->out = chain->out;
    if (module->kind->shape(module, error)) return KW_INVALID;
    chain->out = module->out;
    if (kw_sample_count(&chain->out) > KW_MOST_SAMPLE_VALUES)
        return kw_fail(error, KW_LIMIT, "its output is past the limit of 2^31 values a sample");
    int64_t most = module->row_scratch;
    for (int i = 0; i < module->parameter_count; i++)
        most = kw_max(most, module->parameters[i].count);
    if (most <= MOST_MODULE_VALUES) return KW_OK;
    return kw_fail(error, KW_LIMIT, "it is past the limit of 2^40 weights or working values");
}

static kw_status append_layer(kw_chain *chain, const kw_module *layer, kw_error *error) {
    const kw_sample *in = &chain->out;
    if (layer->kind == &kw_lstm_kind && in->rank == 1 && chain->count > 0)
        return kw_fail(error, KW_INVALID,
                       "its input has no steps; an LSTM before it needs the word \"sequence\"");
    kw_status status = KW_OK;
    if (layer->kind == &kw_dense_kind && in->rank > 1 && !in->steps && !layer->sequence)
        status = append(chain, &(kw_module){.kind = &kw_flatten_kind}, error);
    return status ? status : append(chain, layer, error);
}

static kw_status read_layer(const char *text, kw_chain *chain, kw_error *error) {
    reader r = {text, error};
    if (!*text) return kw_fail(error, KW_INVALID, "it is empty");
    const layer_word *found = NULL;
    for (int i = 0; i < KW_COUNT_OF(layer_words) && !found; i++)
        if (take(&r, layer_words[i].word)) found = &layer_words[i];
    if (found) {
        kw_module layer = {found->kind, .dimensions = found->dimensions};
        kw_status status = found->read ? found->read(&r, &layer) : KW_OK;
        if (!status) status = append_layer(chain, &layer, error);
        if (status || !*r.at) return status;
    }
    if (append(chain, &(kw_module){.kind = &kw_activation_kind}, error)) return error->status;
    const kw_status status = read_activation(&r, &chain->modules[chain->count - 1]);
    if (!status || found) return status;
    const kw_error cause = *error;
    return kw_fail(error, status,
                   "it is not dense, conv, pool, lstm, dropout or flatten, and %.340s",
                   cause.message);
}

/* The length of the first layer: up to a comma outside brackets. */
static size_t layer_length(const char *text) {
    size_t length = 0;
    for (int depth = 0; text[length] && (text[length] != ',' || depth > 0); length++)
        depth += !!strchr("([", text[length]) - !!strchr(")]", text[length]);
    return length;
}

/* Cuts `text` up as it goes. */
static kw_status read_layers(char *text, kw_chain *chain, kw_error *error) {
    for (int32_t position = 1; position <= chain->layer_count; position++) {
        char *layer = text + strspn(text, spaces);
        size_t length = layer_length(layer);
        text = layer + length + 1;
        while (length > 0 && strchr(spaces, layer[length - 1]))
            length--;
        layer[length] = '\0';
        kw_error cause;
        const kw_status status = read_layer(layer, chain, &cause);
        char quoted[MOST_QUOTED];
        kw_text_copy(quoted, sizeof quoted, layer);
        if (status)
            return kw_fail(error, status, "layer %d, \"%s\": %.420s", position, quoted,
                           cause.message);
    }
    return KW_OK;
}

kw_status kw_description_read(const char *text, kw_chain *chain, kw_error *error) {
    if (!text) return kw_fail(error, KW_INVALID, "the description is NULL");
    const int64_t length = (int64_t)strlen(text);
    if (length > KW_MAX_FORMULA_LENGTH)
        return kw_fail(error, KW_LIMIT, "the description has %" PRId64 " bytes; the limit is %d",
                       length, KW_MAX_FORMULA_LENGTH);
    chain->layer_count = 1;
    for (const char *at = text; *(at += layer_length(at)); at++)
        chain->layer_count++;
    if (chain->layer_count > KW_MAX_LAYERS)
        return kw_fail(error, KW_LIMIT, "the description has %d layers; the limit is %d",
                       chain->layer_count, KW_MAX_LAYERS);

    kw_memory *memory = &chain->context->memory;
    chain->out = chain->in;
    chain->modules =
        kw_allocate(memory, chain->layer_count * MODULES_A_LAYER * KW_SIZE_OF(kw_module), error);
    char *copy = chain->modules ? kw_allocate(memory, length + 1, error) : NULL;
    if (!copy) return KW_NO_MEMORY;
    const kw_status status = read_layers(memcpy(copy, text, (size_t)length + 1), chain, error);
    kw_free(copy);
    return status;
}
