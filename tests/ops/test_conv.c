/* Convolution and its gradients against their definitions. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/tensor.h"

static const kw_type types[] = {KW_F64, KW_F32, KW_F16};

enum { IMAGES, FILTERS, OUT, BIAS, TENSORS };

typedef struct convolution {
    uint64_t seed;
    int result; /* OUT, or the tensor whose gradient is taken */
    int64_t count, height, width, channels, filters, taps_y, taps_x;
    kw_type type, result_type, bias_type;
    layout order;
    filling values;
    bool has_bias;
    kw_conv2d_options options;
    tensor tensors[TENSORS];
} convolution;

/* count, size, channels, filters, taps, stride, padding. */
typedef int64_t square_layer[7];

static convolution convolution_of(const square_layer layer, kw_type type, int result) {
    convolution self = {.result = result,
                        .count = layer[0],
                        .height = layer[1],
                        .width = layer[1],
                        .channels = layer[2],
                        .filters = layer[3],
                        .taps_y = layer[4],
                        .taps_x = layer[4],
                        .type = type,
                        .result_type = type,
                        .bias_type = type};
    kw_conv2d_options_init(&self.options, sizeof self.options);
    self.options.stride_y = self.options.stride_x = layer[5];
    self.options.padding_y = self.options.padding_x = layer[6];
    return self;
}

static int64_t positions(int64_t size, int64_t taps, int64_t stride, int64_t padding) {
    return (size + 2 * padding - taps) / stride + 1;
}

typedef struct total {
    double sum, magnitude;
    int64_t terms;
} total;

static void add_term(total *self, double term) {
    self->sum += term;
    self->magnitude += fabs(term);
    self->terms++;
}

static expected expected_of(const convolution *self, total terms) {
    const kw_type sums = self->type == KW_F64 || self->result_type == KW_F64 ? KW_F64 : KW_F32;
    return (expected){terms.sum, self->values == INTEGERS
                                     ? 0
                                     : rounding_error(sums, terms.terms + 5, terms.magnitude)};
}

/* The pixel under tap (v, u) at position (y, x). */
static double pixel_at(const convolution *self, int64_t n, int64_t y, int64_t x, int64_t v,
                       int64_t u, int64_t c) {
    y = y * self->options.stride_y + v - self->options.padding_y;
    x = x * self->options.stride_x + u - self->options.padding_x;
    const bool inside = y >= 0 && y < self->height && x >= 0 && x < self->width;
    return inside ? value_at(&self->tensors[IMAGES], n, y, x, c) : 0;
}

static expected out_reference(const void *problem, const int64_t at[AXES]) {
    const convolution *self = problem;
    const kw_conv2d_options *options = &self->options;
    expected best = {options->relu ? 0 : -INFINITY, 0};
    for (int64_t member = 0; member < options->pool_y * options->pool_x; member++) {
        const int64_t y = at[1] * options->pool_y + member / options->pool_x;
        const int64_t x = at[2] * options->pool_x + member % options->pool_x;
        total terms = {0};
        for (int64_t v = 0; v < self->taps_y; v++)
            for (int64_t u = 0; u < self->taps_x; u++)
                for (int64_t c = 0; c < self->channels; c++)
                    add_term(&terms, pixel_at(self, at[0], y, x, v, u, c) *
                                         value_at(&self->tensors[FILTERS], at[3], v, u, c));
        if (self->has_bias) add_term(&terms, value_at(&self->tensors[BIAS], 0, 0, 0, at[3]));
        const expected own = expected_of(self, terms);
        best = (expected){fmax(best.value, own.value), fmax(best.error, own.error)};
    }
    return best;
}

static expected images_reference(const void *problem, const int64_t at[AXES]) {
    const convolution *self = problem;
    const tensor *out = &self->tensors[OUT];
    total terms = {0};
    for (int64_t y = 0; y < out->shape[1]; y++) {
        const int64_t v = at[1] + self->options.padding_y - y * self->options.stride_y;
        for (int64_t x = 0; x < out->shape[2] && v >= 0 && v < self->taps_y; x++) {
            const int64_t u = at[2] + self->options.padding_x - x * self->options.stride_x;
            for (int64_t f = 0; f < self->filters && u >= 0 && u < self->taps_x; f++)
                add_term(&terms, value_at(out, at[0], y, x, f) *
                                     value_at(&self->tensors[FILTERS], f, v, u, at[3]));
        }
    }
    return expected_of(self, terms);
}

static expected filters_reference(const void *problem, const int64_t at[AXES]) {
    const convolution *self = problem;
    const tensor *out = &self->tensors[OUT];
    total terms = {0};
    for (int64_t n = 0; n < self->count; n++)
        for (int64_t y = 0; y < out->shape[1]; y++)
            for (int64_t x = 0; x < out->shape[2]; x++)
                add_term(&terms, value_at(out, n, y, x, at[0]) *
                                     pixel_at(self, n, y, x, at[1], at[2], at[3]));
    return expected_of(self, terms);
}

static void make_tensors(kw_context *context, convolution *self) {
    const kw_conv2d_options *options = &self->options;
    const int64_t shapes[TENSORS][AXES] = {
        {self->count, self->height, self->width, self->channels},
        {self->filters, self->taps_y, self->taps_x, self->channels},
        {self->count,
         positions(self->height, self->taps_y, options->stride_y, options->padding_y) /
             options->pool_y,
         positions(self->width, self->taps_x, options->stride_x, options->padding_x) /
             options->pool_x,
         self->filters},
        {ABSENT, ABSENT, ABSENT, self->filters}};
    random_state random = {self->seed};
    for (int t = 0; t < TENSORS; t++) {
        const kw_type type = t == self->result ? self->result_type
                             : t == BIAS       ? self->bias_type
                                               : self->type;
        self->tensors[t] = make_tensor(context, &random, type, self->order,
                                       t == self->result ? NANS : self->values, shapes[t]);
    }
    self->options.bias = self->has_bias ? self->tensors[BIAS].array : NULL;
}

static void free_tensors(convolution *self) {
    for (int t = 0; t < TENSORS; t++)
        free_tensor(&self->tensors[t]);
}

static kw_status run(kw_context *context, const convolution *self) {
    kw_array *images = self->tensors[IMAGES].array;
    kw_array *filters = self->tensors[FILTERS].array;
    kw_array *out = self->tensors[OUT].array;
    if (self->result == OUT) return kw_conv2d(context, images, filters, &self->options, out);
    return self->result == IMAGES
               ? kw_conv2d_image_gradient(context, out, filters, &self->options, images)
               : kw_conv2d_filter_gradient(context, out, images, &self->options, filters);
}

static void check(kw_context *context, convolution self, int64_t samples) {
    static reference_function *const references[] = {images_reference, filters_reference,
                                                     out_reference};
    char label[256];
    (void)snprintf(label, sizeof label,
                   "seed %" PRIu64 ", result %d, images %" PRId64 " x %" PRId64 " x %" PRId64
                   " x %" PRId64 ", filters %" PRId64 " x %" PRId64 " x %" PRId64
                   ", types %d to %d",
                   self.seed, self.result, self.count, self.height, self.width, self.channels,
                   self.filters, self.taps_y, self.taps_x, self.type, self.result_type);
    make_tensors(context, &self);
    int64_t before = 0;
    int64_t peak = 0;
    kw_context_memory(context, &before, NULL);
    expect_ok(context, run(context, &self));
    expect_elements(context, &self.tensors[self.result], references[self.result], &self, samples,
                    label);
    kw_context_memory(context, NULL, &peak);
    if (is_cpu(context)) assert_in_range(peak - before, 0, 64 << 20);
    free_tensors(&self);
}

/* Sets one axis's size, stride, padding and pool, and returns its taps. */
static int64_t random_axis(random_state *random, int64_t *size, int64_t *stride, int64_t *padding,
                           int64_t *pool) {
    *size = random_below(random, 13);
    *stride = RANDOM_CHOICE(random, ((int64_t[]){1, 1, 1, 2, 2, 3, 5}));
    *padding = random_below(random, 4) + (*size == 0);
    const int64_t taps = 1 + random_below(random, 5) % (*size + 2 * *padding);
    *pool = 1 + random_below(random, 4) % positions(*size, taps, *stride, *padding);
    return taps;
}

static convolution random_convolution(uint64_t seed, int result) {
    static const int64_t widths[] = {0, 1, 1, 2, 3, 4, 7, 8, 9, 16, 17, 32, 33, 64, 65};
    random_state random = {seed};
    convolution self = convolution_of((square_layer){0}, types[seed % 3], result);
    kw_conv2d_options *options = &self.options;
    self.seed = seed;
    self.count = RANDOM_CHOICE(&random, ((int64_t[]){0, 1, 1, 1, 2, 2, 3, 3}));
    self.channels = RANDOM_CHOICE(&random, widths);
    self.filters = RANDOM_CHOICE(&random, widths);
    self.taps_y = random_axis(&random, &self.height, &options->stride_y, &options->padding_y,
                              &options->pool_y);
    self.taps_x = random_axis(&random, &self.width, &options->stride_x, &options->padding_x,
                              &options->pool_x);
    if (result != OUT || random_below(&random, 3) == 0) options->pool_y = options->pool_x = 1;
    options->relu = result == OUT && random_below(&random, 2);
    self.has_bias = result == OUT && random_below(&random, 2);
    self.values = random_below(&random, 2) ? INTEGERS : FRACTIONS;
    if (random_below(&random, 4) == 0) self.order = (layout)random_below(&random, LAYOUT_COUNT);
    if (random_below(&random, 4) == 0) self.result_type = RANDOM_CHOICE(&random, types);
    if (random_below(&random, 4) == 0) self.bias_type = RANDOM_CHOICE(&random, types);
    return self;
}

static void check_random(int result, uint64_t rounds) {
    kw_context *context = open_device(NULL);
    for (uint64_t seed = 0; seed < rounds; seed++)
        check(context, random_convolution(seed, result), 0);
    kw_context_destroy(context);
}

static void convolutions_match_the_reference(void **state) {
    (void)state;
    check_random(OUT, 450);
}

static void image_gradients_match_the_reference(void **state) {
    (void)state;
    check_random(IMAGES, 240);
}

static void filter_gradients_match_the_reference(void **state) {
    (void)state;
    check_random(FILTERS, 240);
}

static const square_layer larger[] = {{3, 30, 40, 24, 3, 1, 1},
                                      {24, 28, 1, 32, 5, 1, 2},
                                      {2, 17, 64, 300, 3, 2, 1},
                                      {1, 50, 8, 5, 1, 1, 0}};

static convolution larger_convolution(uint64_t seed) {
    convolution self = convolution_of(larger[seed / 9], types[seed % 3], (int)(seed / 3 % 3));
    self.seed = seed;
    if (self.result == OUT)
        self.options.pool_y = self.options.pool_x = (int64_t[]){2, 1, 7}[(seed + seed / 9) % 3];
    return self;
}

static void larger_layers_match_the_reference(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (uint64_t seed = 0; seed < 9 * COUNT_OF(larger); seed++) {
        convolution self = larger_convolution(seed);
        self.values = INTEGERS;
        check(context, self, 200);
    }
    kw_context_destroy(context);
}

static void threads_change_no_bits(void **state) {
    (void)state;
    kw_context *contexts[] = {open_with_threads(1), open_with_threads(2), open_with_threads(7)};
    for (uint64_t seed = 0; seed < 9 * COUNT_OF(larger); seed++) {
        double *results[COUNT_OF(contexts)];
        for (int i = 0; i < COUNT_OF(contexts); i++) {
            convolution self = larger_convolution(seed);
            make_tensors(contexts[i], &self);
            expect_ok(contexts[i], run(contexts[i], &self));
            const tensor *result = &self.tensors[self.result];
            results[i] = read_storage(contexts[i], result);
            assert_true(memcmp(results[i], results[0], (size_t)result->span * sizeof(double)) == 0);
            free_tensors(&self);
        }
        for (int i = 0; i < COUNT_OF(contexts); i++)
            free(results[i]);
    }
    for (int i = 0; i < COUNT_OF(contexts); i++)
        kw_context_destroy(contexts[i]);
}

/* A matrix of the first one's patches would take 134 MiB. */
static void alexnet_layers_of_hmlp_drivers(void **state) {
    (void)state;
    static const square_layer layers[] = {{32, 225, 3, 96, 11, 4, 3},
                                          {32, 27, 96, 256, 5, 1, 2},
                                          {32, 13, 256, 384, 3, 1, 1},
                                          {32, 13, 384, 384, 3, 1, 1},
                                          {32, 13, 384, 256, 3, 1, 1}};
    kw_context *context = open_device(NULL);
    for (int i = 0; i < COUNT_OF(layers); i++)
        check(context, convolution_of(layers[i], i == 2 ? KW_F64 : KW_F32, OUT), 300);
    check(context, convolution_of(layers[0], KW_F32, IMAGES), 300);
    check(context, convolution_of(layers[0], KW_F32, FILTERS), 30);
    kw_context_destroy(context);
}

static void nan_passes_through_relu_and_pooling(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (int t = 0; t < 3 * 4; t++) {
        convolution self = convolution_of((square_layer){2, 2, 1, 1, 1, 1, 0}, types[t % 3], OUT);
        self.options.relu = 1;
        self.options.pool_y = self.options.pool_x = 2;
        make_tensors(context, &self);
        double pixels[] = {1, 2, 3, 4, 5, 8, 7, 6};
        pixels[t / 3] = NAN;
        expect_ok(context, kw_array_write(self.tensors[IMAGES].array, KW_F64, pixels, 8));
        expect_ok(context, kw_array_write(self.tensors[FILTERS].array, KW_F64, &(double){2}, 1));
        expect_ok(context, run(context, &self));
        expect_ok(context, kw_array_read(self.tensors[OUT].array, KW_F64, pixels, 2));
        assert_true(isnan(pixels[0]) && pixels[1] == 16);
        free_tensors(&self);
    }
    kw_context_destroy(context);
}

static void bad_calls_name_their_fault(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    convolution good = convolution_of((square_layer){2, 2, 3, 5, 3, 1, 1}, KW_F32, OUT);
    convolution other = convolution_of((square_layer){2, 2, 4, 6, 3, 1, 1}, KW_F32, OUT);
    other.result_type = KW_F64;
    make_tensors(context, &good);
    make_tensors(context, &other);
    static const char *const words[] = {
        "stride is (0, 1)",
        "padding is (1, -1)",
        "a filter is 3 x 3, but must be from 1 x 1 to the padded image's 2 x 4",
        "pool is (3, 1), but the convolution gives only 2 x 2",
        "out is f32 (2, 2, 2, 5), but must be f32 (2, 2, 1, 5)",
        "images has 3 channels, but filters has 4",
        "bias is f32 (6), but there are 5 filters",
        "images is f32 (5), but must have 4 axes",
        "out overlaps an input",
        "a gradient is of the convolution alone",
        "out_gradient is f64"};
    convolution bad[COUNT_OF(words)];
    for (int i = 0; i < COUNT_OF(bad); i++)
        bad[i] = good;
    bad[0].options.stride_y = 0;
    bad[1].options.padding_x = -1;
    bad[2].options.padding_y = 0;
    bad[3].options.pool_y = 3;
    bad[4].options.stride_x = 2;
    bad[5].tensors[FILTERS] = other.tensors[FILTERS];
    bad[6].options.bias = other.tensors[BIAS].array;
    bad[7].tensors[IMAGES] = good.tensors[BIAS];
    bad[8].tensors[OUT] = good.tensors[IMAGES];
    bad[9].result = bad[10].result = FILTERS;
    bad[9].options.relu = 1;
    bad[10].tensors[OUT] = other.tensors[OUT];
    for (int i = 0; i < COUNT_OF(bad); i++)
        expect_failure(context, run(context, &bad[i]), KW_INVALID, words[i]);
    free_tensors(&good);
    free_tensors(&other);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions_match_the_reference),
        cmocka_unit_test(image_gradients_match_the_reference),
        cmocka_unit_test(filter_gradients_match_the_reference),
        cmocka_unit_test(larger_layers_match_the_reference),
        cmocka_unit_test(nan_passes_through_relu_and_pooling),
        cmocka_unit_test(bad_calls_name_their_fault),
    };
    const struct CMUnitTest slow[] = {
        cmocka_unit_test(threads_change_no_bits),
        cmocka_unit_test(alexnet_layers_of_hmlp_drivers),
    };
    return run_on_each_device("conv", tests, COUNT_OF(tests)) |
           run_on_each_kind("large conv", slow, COUNT_OF(slow));
}
