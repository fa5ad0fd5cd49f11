/* Products and row norms against plain loops, under the bounds of docs/products.md. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/tensor.h"

static const kw_type types[] = {KW_F64, KW_F32, KW_F16};
/* Round the CPU's vectors and tiles, and a GPU's. */
static const int64_t sides[] = {0,  1,  1,  2,  3,  4,  5,  6,  7,  8,   9,   15,
                                16, 17, 31, 33, 47, 49, 63, 64, 65, 127, 128, 129};
static const int64_t depths[] = {0,  1,  2,  3,  7,  8,   9,   15,  16, 17,
                                 31, 32, 33, 64, 65, 255, 256, 257, 530};

/* It rounds nothing, and moves no two values further apart. */
#define FORMULA "-abs(x)"

enum { A, B, C, BIAS, TENSORS };

typedef struct product {
    uint64_t seed;
    int64_t m, n, k;
    int64_t shapes[TENSORS][AXES]; /* of a and b before they are transposed */
    kw_type types[TENSORS];
    layout layouts[TENSORS];
    filling values;
    bool has_bias;
    bool mapped; /* through FORMULA */
    kw_gemm_options options;
    tensor tensors[TENSORS];
} product;

static product plain_product(kw_type type, int64_t m, int64_t n, int64_t k) {
    product self = {.m = m,
                    .n = n,
                    .k = k,
                    .shapes = {{ABSENT, ABSENT, m, k},
                               {ABSENT, ABSENT, k, n},
                               {ABSENT, ABSENT, m, n},
                               {ABSENT, ABSENT, ABSENT, n}},
                    .types = {type, type, type, type}};
    kw_gemm_options_init(&self.options, sizeof self.options);
    return self;
}

static double operand_at(const product *self, int which, const int64_t *batch, int64_t row,
                         int64_t column) {
    const bool transposed = which == A ? self->options.transpose_a : self->options.transpose_b;
    return value_at(&self->tensors[which], batch[0], batch[1], transposed ? column : row,
                    transposed ? row : column);
}

static expected product_reference(const void *problem, const int64_t at[AXES]) {
    const product *self = problem;
    const kw_gemm_options *options = &self->options;
    double sum = 0;
    double magnitude = 0;
    for (int64_t p = 0; p < self->k; p++) {
        const double term = operand_at(self, A, at, at[2], p) * operand_at(self, B, at, p, at[3]);
        sum += term;
        magnitude += fabs(term);
    }
    int64_t steps = self->k + 5;
    if (options->strassen) { /* no element is larger than 1 */
        const int64_t depth = (self->k + (1 << options->strassen) - 1) >> options->strassen;
        magnitude = pow(12, options->strassen) * (double)depth;
        steps = depth + 26;
    }
    const double old = options->beta == 0 ? 0
                                          : options->beta * value_at(&self->tensors[C], at[0],
                                                                     at[1], at[2], at[3]);
    const double bias =
        self->has_bias ? value_at(&self->tensors[BIAS], at[0], at[1], at[2], at[3]) : 0;
    const double value = options->alpha * sum + old + bias;
    const bool in_f64 = options->f64_sums || self->types[A] == KW_F64 || self->types[C] == KW_F64;
    const double error = rounding_error(in_f64 ? KW_F64 : KW_F32, steps,
                                        fabs(options->alpha) * magnitude + fabs(old) + fabs(bias));
    const double x = options->relu ? fmax(value, 0) : value;
    return (expected){self->mapped ? -fabs(x) : x, self->values == INTEGERS ? 0 : error};
}

static void start_product(kw_context *context, product *self) {
    random_state random = {self->seed};
    for (int t = 0; t < TENSORS; t++) {
        const int64_t *own = self->shapes[t];
        const bool turned =
            (t == A && self->options.transpose_a) || (t == B && self->options.transpose_b);
        self->tensors[t] =
            make_tensor(context, &random, self->types[t], self->layouts[t],
                        t == C && self->options.beta == 0 ? NANS : self->values,
                        (int64_t[]){own[0], own[1], own[2 + turned], own[3 - turned]});
    }
    self->options.bias = self->has_bias ? self->tensors[BIAS].array : NULL;
    kw_formula *formula = NULL;
    if (self->mapped) assert_int_equal(kw_formula_parse(FORMULA, &formula, NULL, 0), KW_OK);
    self->options.formula = formula;
    int64_t before = 0;
    int64_t peak = 0;
    kw_context_memory(context, &before, &peak);
    expect_ok(context, kw_gemm(context, self->tensors[A].array, self->tensors[B].array,
                               &self->options, self->tensors[C].array));
    kw_formula_destroy(formula);
    expect_ok(context, kw_context_wait(context));
    kw_context_memory(context, NULL, &peak);
    if (is_cpu(context)) assert_in_range(peak - before, 0, 64 << 20);
}

static void end_product(product *self) {
    for (int t = 0; t < TENSORS; t++)
        free_tensor(&self->tensors[t]);
}

static void check_product(kw_context *context, product self, int64_t samples) {
    char label[256];
    (void)snprintf(label, sizeof label,
                   "seed %" PRIu64 ", m %" PRId64 ", n %" PRId64 ", k %" PRId64
                   ", types %d to %d, layouts %d %d %d, transposes %d %d, f64_sums %d, strassen %d",
                   self.seed, self.m, self.n, self.k, self.types[A], self.types[C], self.layouts[A],
                   self.layouts[B], self.layouts[C], self.options.transpose_a,
                   self.options.transpose_b, self.options.f64_sums, self.options.strassen);
    start_product(context, &self);
    expect_elements(context, &self.tensors[C], product_reference, &self, samples, label);
    end_product(&self);
}

static bool one_in(random_state *random, int64_t chances) {
    return random_below(random, chances) == 0;
}

/* Any layouts, transposes and finish. Integers stay exact under these alphas and betas. */
static void vary(product *self, random_state *random) {
    self->seed = random->bits;
    for (int t = 0; t < TENSORS; t++)
        self->layouts[t] = (layout)random_below(random, LAYOUT_COUNT);
    self->values = one_in(random, 2) ? INTEGERS : FRACTIONS;
    self->options.transpose_a = one_in(random, 2);
    self->options.transpose_b = one_in(random, 2);
    self->options.alpha = RANDOM_CHOICE(random, ((double[]){1, 1, -0.5, 3}));
    self->options.beta = RANDOM_CHOICE(random, ((double[]){0, 0, 1, -0.25}));
    self->options.relu = one_in(random, 4);
    self->has_bias = one_in(random, 2);
    if (one_in(random, 3)) self->shapes[BIAS][2] = self->m;
    if (one_in(random, 4)) self->shapes[BIAS][3] = 1;
    self->mapped = one_in(random, 4);
}

static void mix_types(product *self, random_state *random) {
    if (one_in(random, 3)) self->types[C] = RANDOM_CHOICE(random, types);
    if (one_in(random, 3)) self->types[BIAS] = RANDOM_CHOICE(random, types);
    self->options.f64_sums = one_in(random, 5);
}

/* One or two batch axes, along which a, b and the bias may broadcast. */
static void add_batch(product *self, random_state *random) {
    if (self->shapes[BIAS][2] == ABSENT) self->shapes[BIAS][2] = 1;
    for (int64_t axis = random_below(random, 2); axis < 2; axis++) {
        const int64_t length = RANDOM_CHOICE(random, ((int64_t[]){0, 1, 2, 2, 3, 3, 5}));
        for (int t = 0; t < TENSORS; t++) {
            const bool leads = self->shapes[t][0] == ABSENT;
            self->shapes[t][axis] = t == C || one_in(random, 2)  ? length
                                    : leads && one_in(random, 2) ? ABSENT
                                                                 : 1;
        }
    }
}

static product random_product(random_state *random, kw_type type) {
    const int64_t m = RANDOM_CHOICE(random, sides);
    const int64_t n = RANDOM_CHOICE(random, sides);
    product self = plain_product(type, m, n, RANDOM_CHOICE(random, depths));
    vary(&self, random);
    if (m * n * self.k < 50000 && one_in(random, 3)) add_batch(&self, random);
    return self;
}

static void random_products_match_the_reference(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (uint64_t seed = 0; seed < 900; seed++) {
        random_state random = {seed};
        product self = random_product(&random, types[seed % 3]);
        mix_types(&self, &random);
        check_product(context, self, 0);
    }
    kw_context_destroy(context);
}

static void strassen_takes_any_shape(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (uint64_t seed = 0; seed < 240; seed++) {
        random_state random = {seed};
        product self = random_product(&random, types[seed % 2]);
        self.options.strassen = 1 + (int32_t)(seed / 2 % 2);
        check_product(context, self, 0);
    }
    kw_context_destroy(context);
}

static void vectors_lack_an_axis(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (uint64_t seed = 0; seed < 90; seed++) {
        random_state random = {seed};
        const bool row = seed % 3 != 0;
        const bool column = seed % 3 != 1;
        const int64_t side = RANDOM_CHOICE(&random, sides);
        const kw_type type = RANDOM_CHOICE(&random, types);
        product self =
            plain_product(type, row ? 1 : side, column ? 1 : side, RANDOM_CHOICE(&random, depths));
        vary(&self, &random);
        self.options.transpose_a = self.options.transpose_b = 0;
        if (row) self.shapes[A][2] = self.shapes[C][2] = self.shapes[BIAS][2] = ABSENT;
        if (column) self.shapes[B][3] = self.shapes[C][3] = self.shapes[BIAS][3] = ABSENT;
        if (row && !column) self.shapes[B][1] = self.shapes[C][1] = 3;
        check_product(context, self, 0);
    }
    kw_context_destroy(context);
}

/* m, n, k and the batch: past the CPU's blocks, and along each way of sharing work. */
static const int64_t larger[][4] = {{2100, 70, 300, 1}, {70, 2100, 300, 1}, {300, 600, 520, 1},
                                    {20, 30, 9000, 2},  {3, 1500, 700, 1},  {1500, 3, 700, 1},
                                    {4500, 1, 300, 1},  {1, 4500, 300, 1},  {9, 1, 70000, 2},
                                    {1, 1, 70000, 1},   {600, 700, 2, 1},   {12, 20, 16, 700}};

static product larger_product(uint64_t seed) {
    random_state random = {seed};
    const int64_t *shape = larger[seed / 3 % COUNT_OF(larger)];
    product self = plain_product(types[seed % 3], shape[0], shape[1], shape[2]);
    vary(&self, &random);
    self.shapes[A][1] = self.shapes[B][1] = self.shapes[C][1] = shape[3];
    if (self.types[A] != KW_F16 && self.m > 1 && one_in(&random, 3))
        self.options.strassen = 1 + (int32_t)random_below(&random, 2);
    return self;
}

static void larger_products_match_the_reference(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (uint64_t seed = 0; seed < 3 * COUNT_OF(larger); seed++) {
        const product self = larger_product(seed);
        check_product(context, self, self.k > 10000 ? 0 : 500);
    }
    kw_context_destroy(context);
}

static void narrow_results_meet_their_formula_in_pieces(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const int64_t shapes[][3] = {{1030, 2100, 1}, {3, 720000, 1}, {720000, 3, 1}, {700, 800, 5}};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        random_state random = {(uint64_t)i};
        product self = plain_product(KW_F32, shapes[i][0], shapes[i][1], 2);
        vary(&self, &random);
        self.shapes[A][1] = self.shapes[B][1] = self.shapes[C][1] = shapes[i][2];
        self.options.f64_sums = self.mapped = true;
        self.options.beta = i % 2;
        check_product(context, self, 0);
    }
    kw_context_destroy(context);
}

/* The CPU sums a's blocks ahead for these, in two pieces for the deep one. */
static void strassen_takes_large_uneven_shapes(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const int64_t shapes[][4] = {
        {1701, 775, 4099, 1}, {801, 779, 37, 1}, {1543, 1551, 70, 2}, {790, 800, 5, 1}};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        random_state random = {(uint64_t)i};
        product self = plain_product(types[i % 2], shapes[i][0], shapes[i][1], shapes[i][2]);
        vary(&self, &random);
        self.values = INTEGERS;
        self.options.strassen = (int32_t)shapes[i][3];
        if (i == 1) self.shapes[A][1] = self.shapes[B][1] = self.shapes[C][1] = 2;
        check_product(context, self, i == 0 ? 2000 : 0);
    }
    kw_context_destroy(context);
}

static void threads_change_no_bits(void **state) {
    (void)state;
    kw_context *contexts[] = {open_with_threads(1), open_with_threads(2), open_with_threads(7)};
    for (uint64_t seed = 0; seed < 3 * COUNT_OF(larger); seed += 2) {
        double *results[COUNT_OF(contexts)];
        for (int i = 0; i < COUNT_OF(contexts); i++) {
            product self = larger_product(seed);
            self.values = FRACTIONS;
            start_product(contexts[i], &self);
            results[i] = read_storage(contexts[i], &self.tensors[C]);
            assert_true(
                memcmp(results[i], results[0], (size_t)self.tensors[C].span * sizeof(double)) == 0);
            end_product(&self);
        }
        for (int i = 0; i < COUNT_OF(contexts); i++)
            free(results[i]);
    }
    for (int i = 0; i < COUNT_OF(contexts); i++)
        kw_context_destroy(contexts[i]);
}

static void shapes_of_hmlp_drivers(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    const int64_t ks[] = {4, 35, 469, 2047};
    for (int i = 0; i < COUNT_OF(ks); i++) {
        product self = plain_product(types[i % 2], 2047, 2047, ks[i]);
        self.layouts[A] = self.layouts[B] = self.layouts[C] = COLUMNS;
        self.options.transpose_a = i / 2;
        self.options.transpose_b = i % 2;
        check_product(context, self, 500);
    }
    product self = plain_product(KW_F64, 4096, 4096, 480);
    self.values = INTEGERS;
    self.options.beta = 1;
    self.options.strassen = 1;
    check_product(context, self, 5000);
    kw_context_destroy(context);
}

static void memory_stays_small_on_many_threads(void **state) {
    (void)state;
    kw_context *context = open_with_threads(200);
    product self = plain_product(KW_F64, 1500, 1500, 600);
    self.options.transpose_a = 1;
    check_product(context, self, 200);
    kw_context_destroy(context);
}

typedef struct norms {
    tensor x, norms;
} norms;

static expected norms_reference(const void *problem, const int64_t at[AXES]) {
    const norms *self = problem;
    double sum = 0;
    for (int64_t p = 0; p < self->x.shape[3]; p++)
        sum += pow(value_at(&self->x, at[0], at[1], at[2], p), 2);
    const bool in_f64 = self->x.type == KW_F64 || self->norms.type == KW_F64;
    return (expected){sum, rounding_error(in_f64 ? KW_F64 : KW_F32, self->x.shape[3] + 5, sum)};
}

static void norms_match_the_reference(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    for (uint64_t seed = 0; seed < 200; seed++) {
        random_state random = {seed};
        int64_t shape[AXES] = {ABSENT, one_in(&random, 2) ? 3 : ABSENT};
        shape[2] = seed % 25 == 0 ? 2500 : RANDOM_CHOICE(&random, sides);
        shape[3] = seed % 25 == 1 ? 2500 : RANDOM_CHOICE(&random, depths);
        if (seed % 25 == 2) shape[1] = shape[2] = ABSENT;
        norms self;
        self.x = make_tensor(context, &random, types[seed % 3],
                             (layout)random_below(&random, LAYOUT_COUNT), FRACTIONS, shape);
        shape[3] = ABSENT;
        self.norms = make_tensor(context, &random, types[seed / 3 % 3],
                                 (layout)random_below(&random, LAYOUT_COUNT), NANS, shape);
        expect_ok(context, kw_squared_norms(context, self.x.array, NULL, self.norms.array));
        char label[32];
        (void)snprintf(label, sizeof label, "seed %" PRIu64, seed);
        expect_elements(context, &self.norms, norms_reference, &self, 0, label);
        free_tensor(&self.x);
        free_tensor(&self.norms);
    }
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_products_match_the_reference),
        cmocka_unit_test(strassen_takes_any_shape),
        cmocka_unit_test(vectors_lack_an_axis),
        cmocka_unit_test(larger_products_match_the_reference),
        cmocka_unit_test(norms_match_the_reference),
    };
    const struct CMUnitTest slow[] = {
        cmocka_unit_test(narrow_results_meet_their_formula_in_pieces),
        cmocka_unit_test(strassen_takes_large_uneven_shapes),
        cmocka_unit_test(threads_change_no_bits),
        cmocka_unit_test(shapes_of_hmlp_drivers),
        cmocka_unit_test(memory_stays_small_on_many_threads),
    };
    return run_on_each_device("gemm", tests, COUNT_OF(tests)) |
           run_on_each_kind("large gemm", slow, COUNT_OF(slow));
}
