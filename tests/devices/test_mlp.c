/* Holds each device's fused f16 MLP to devices/mlp.h, against loops in f64 that round as it says.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/half.h"
#include "devices/mlp.h"
#include "runtime/context.h"
#include "support/harness.h"

enum { WIDEST = 128, MOST_LAYERS = KW_MOST_MLP_LAYERS };

typedef struct {
    int64_t rows;
    int64_t widths[MOST_LAYERS + 2]; /* the input's first, and 0 after the last */
    kw_activation hidden, last;
    float slope;
    kw_loss_kind loss;
} scenario;

/* The f32 vectors of a job. */
enum { X, TARGETS, OUT, PARAMETERS, FIRST, SECOND, VECTORS };

typedef struct {
    kw_context *context;
    scenario test;
    kw_mlp_shape shape;
    kw_mlp *mlp;
    bool packed;
    int64_t counts[VECTORS];
    float *host[VECTORS];
    kw_ledger ledger;
    kw_array *arrays[VECTORS], *device_ledger;
} rig;

static int64_t outputs_of(const rig *self) {
    return self->test.widths[self->shape.count];
}

static void lay_out(rig *self) {
    const int64_t *widths = self->test.widths;
    kw_mlp_shape *shape = &self->shape;
    for (shape->half = true; widths[1]; widths++) {
        const int64_t biases = shape->parameter_count + kw_round_up(widths[0] * widths[1], 16);
        shape->layers[shape->count++] =
            (kw_mlp_layer){widths[0],
                           widths[1],
                           shape->parameter_count,
                           biases,
                           (int32_t)(widths[2] ? self->test.hidden : self->test.last),
                           self->test.slope};
        shape->parameter_count = biases + kw_round_up(widths[1], 16);
    }
}

static void fill_randomly(rig *self) {
    random_state random = {(uint64_t)self->test.rows};
    for (int64_t at = 0; at < self->counts[X]; at++)
        self->host[X][at] = (float)random_normal(&random);
    for (int64_t at = 0; at < self->counts[TARGETS]; at++)
        self->host[TARGETS][at] = self->test.loss == KW_CROSS_ENTROPY
                                      ? (float)random_below(&random, outputs_of(self))
                                      : (float)random_normal(&random);
    for (int32_t l = 0; l < self->shape.count; l++) {
        const kw_mlp_layer *layer = &self->shape.layers[l];
        for (int64_t at = 0; at < layer->inputs * layer->outputs; at++)
            self->host[PARAMETERS][layer->weights + at] =
                (float)(random_normal(&random) * sqrt(1.5 / (double)layer->inputs));
        for (int64_t at = 0; at < layer->outputs; at++)
            self->host[PARAMETERS][layer->biases + at] = (float)(random_normal(&random) / 4);
    }
}

static rig *open_rig(const scenario *test) {
    kw_context *context = open_device(NULL);
    kw_device *device = context->device;
    if (!device->table->mlp) {
        kw_context_destroy(context);
        skip();
    }
    rig *self = allocate(1, sizeof *self);
    *self = (rig){context, *test, .ledger = {.loss_scale = KW_FIRST_LOSS_SCALE}};
    lay_out(self);
    self->counts[X] = test->rows * test->widths[0];
    self->counts[OUT] = test->rows * outputs_of(self);
    self->counts[TARGETS] = test->loss == KW_CROSS_ENTROPY ? test->rows : self->counts[OUT];
    for (int v = 0; v < VECTORS; v++) {
        if (v >= PARAMETERS) self->counts[v] = self->shape.parameter_count;
        self->host[v] = allocate(self->counts[v], sizeof(float));
        self->arrays[v] = matrix_of(context, KW_F32, 1, self->counts[v], NULL);
    }
    self->device_ledger = matrix_of(context, KW_U8, 1, sizeof self->ledger, NULL);
    fill_randomly(self);
    kw_error error;
    if (device->table->mlp->create(device, &self->shape, &self->mlp, &error))
        fail_msg("%s", error.message);
    return self;
}

static void close_rig(rig *self) {
    self->context->device->table->mlp->destroy(self->context->device, self->mlp);
    for (int v = 0; v < VECTORS; v++) {
        kw_array_destroy(self->arrays[v]);
        free(self->host[v]);
    }
    kw_array_destroy(self->device_ledger);
    kw_context_destroy(self->context);
    free(self);
}

/* Takes everything to the device and back. A step is plain descent, so that the first moment is
 * its gradient. */
static void run(rig *self, bool steps) {
    kw_context *context = self->context;
    float *data[VECTORS];
    for (int v = 0; v < VECTORS; v++) {
        expect_ok(context, kw_array_write(self->arrays[v], KW_F32, self->host[v], self->counts[v]));
        data[v] = kw_array_data(self->arrays[v]);
    }
    expect_ok(context,
              kw_array_write(self->device_ledger, KW_U8, &self->ledger, sizeof self->ledger));
    const kw_mlp_batch batch = {self->test.rows, data[X], data[PARAMETERS], !self->packed,
                                kw_array_data(self->device_ledger)};
    const kw_mlp_step step = {
        batch,         self->test.loss,
        data[TARGETS], data[FIRST],
        data[SECOND],  {KW_MOMENTUM, .learning_rate = 0.05, .beta2 = 0.5, .epsilon = 1}};
    kw_device *device = context->device;
    kw_error error;
    if (steps ? device->table->mlp->step(device, self->mlp, &step, &error)
              : device->table->mlp->infer(device, self->mlp, &(kw_mlp_inference){batch, data[OUT]},
                                          &error))
        fail_msg("%s", error.message);
    self->packed = true;
    for (int v = OUT; v < VECTORS; v++)
        expect_ok(context, kw_array_read(self->arrays[v], KW_F32, self->host[v], self->counts[v]));
    expect_ok(context,
              kw_array_read(self->device_ledger, KW_U8, &self->ledger, sizeof self->ledger));
}

/* ---- The definition ------------------------------------------------------------------------- */

static double rounded(double value) {
    return kw_half_to_float(kw_half_from_double(value));
}

static double activated(const kw_mlp_layer *layer, double z) {
    if (layer->activation == KW_LEAKY) return z < 0 ? layer->slope * z : z;
    if (layer->activation == KW_TANH) return tanh(z);
    return layer->activation == KW_SIGMOID ? 1 / (1 + exp(-z)) : z;
}

static double slope_at(const kw_mlp_layer *layer, double y) {
    if (layer->activation == KW_LEAKY) return y > 0 ? 1 : layer->slope;
    if (layer->activation == KW_TANH) return 1 - y * y;
    return layer->activation == KW_SIGMOID ? y * (1 - y) : 1;
}

typedef struct {
    double *weights; /* the parameters, rounded */
    double *out, *gradient, loss;
} truth;

typedef double layer_values[MOST_LAYERS + 1][WIDEST];

static void go_forward(const rig *self, const truth *right, int64_t row, layer_values values) {
    for (int64_t i = 0; i < self->test.widths[0]; i++)
        values[0][i] = rounded(self->host[X][row * self->test.widths[0] + i]);
    for (int32_t l = 0; l < self->shape.count; l++) {
        const kw_mlp_layer *layer = &self->shape.layers[l];
        for (int64_t o = 0; o < layer->outputs; o++) {
            double z = self->host[PARAMETERS][layer->biases + o];
            for (int64_t i = 0; i < layer->inputs; i++)
                z += right->weights[layer->weights + o * layer->inputs + i] * values[l][i];
            const double y = activated(layer, z);
            values[l + 1][o] = l + 1 < self->shape.count ? rounded(y) : y;
        }
    }
}

/* Returns the row's term of the mean loss, and gives the gradient of its unscaled sum. */
static double judge(const rig *self, int64_t row, const double *y, double *gradient) {
    const int64_t width = outputs_of(self);
    double total = 0;
    if (self->test.loss == KW_SQUARED_ERROR) {
        for (int64_t o = 0; o < width; o++) {
            gradient[o] = 2 * (y[o] - self->host[TARGETS][row * width + o]);
            total += gradient[o] * gradient[o] / 4;
        }
        return total / (double)self->counts[TARGETS];
    }
    const int64_t label = (int64_t)self->host[TARGETS][row];
    for (int64_t o = 0; o < width; o++)
        total += exp(y[o]);
    for (int64_t o = 0; o < width; o++)
        gradient[o] = exp(y[o]) / total - (o == label);
    return (log(total) - y[label]) / (double)self->test.rows;
}

static void go_back(const rig *self, truth *right, layer_values values, double *gradient) {
    const double scale = ldexp(1, KW_FIRST_LOSS_SCALE);
    for (int32_t l = self->shape.count - 1; l >= 0; l--) {
        const kw_mlp_layer *layer = &self->shape.layers[l];
        double earlier[WIDEST] = {0};
        for (int64_t o = 0; o < layer->outputs; o++) {
            const double g =
                rounded(scale * gradient[o] * slope_at(layer, values[l + 1][o])) / scale;
            const double share = g / (double)self->counts[TARGETS];
            right->gradient[layer->biases + o] += share;
            for (int64_t i = 0, at = layer->weights + o * layer->inputs; i < layer->inputs; i++) {
                right->gradient[at + i] += share * values[l][i];
                earlier[i] += g * right->weights[at + i];
            }
        }
        memcpy(gradient, earlier, sizeof earlier);
    }
}

static truth define(const rig *self) {
    const int64_t count = self->shape.parameter_count, width = outputs_of(self);
    truth right = {allocate(count, 8), allocate(self->counts[OUT], 8), allocate(count, 8), 0};
    for (int64_t at = 0; at < count; at++)
        right.weights[at] = rounded(self->host[PARAMETERS][at]);
    layer_values values = {{0}};
    double gradient[WIDEST] = {0};
    for (int64_t row = 0; row < self->test.rows; row++) {
        go_forward(self, &right, row, values);
        memcpy(right.out + row * width, values[self->shape.count], (size_t)width * sizeof(double));
        right.loss += judge(self, row, values[self->shape.count], gradient);
        go_back(self, &right, values, gradient);
    }
    return right;
}

/* ---- The tests ------------------------------------------------------------------------------ */

/* Sums in another order can round to a neighbouring f16 value: at worst, one unit in the last place
 * of everything, in each layer of each pass. */
static double tolerance_of(const rig *self) {
    return 0x1p-10 * self->shape.count;
}

static void expect_close(const rig *self, const char *what, const float *found, const double *right,
                         int64_t count) {
    double gap = 0, size = 0;
    for (int64_t at = 0; at < count; at++) {
        gap += (found[at] - right[at]) * (found[at] - right[at]);
        size += right[at] * right[at];
    }
    if (!(sqrt(gap) <= tolerance_of(self) * sqrt(size)))
        fail_msg("%d rows, %d layers: %s are %g of their norm from the definition",
                 (int)self->test.rows, self->shape.count, what, sqrt(gap / size));
}

static void check_a_step(rig *self) {
    truth right = define(self);
    run(self, false);
    expect_close(self, "the outputs", self->host[OUT], right.out, self->counts[OUT]);
    run(self, true);
    assert_true(fabs(self->ledger.loss - right.loss) <= tolerance_of(self) * right.loss);
    for (int32_t l = 0; l < self->shape.count; l++) {
        const kw_mlp_layer *layer = &self->shape.layers[l];
        expect_close(self, "the weights' gradients", self->host[FIRST] + layer->weights,
                     right.gradient + layer->weights, layer->inputs * layer->outputs);
        expect_close(self, "the biases' gradients", self->host[FIRST] + layer->biases,
                     right.gradient + layer->biases, layer->outputs);
    }
    free(right.weights);
    free(right.out);
    free(right.gradient);
}

/* The second step sees what the first has packed. */
static void steps_follow_the_definition(void **state) {
    (void)state;
    static const scenario tests[] = {
        {1, {1, 1}, .hidden = KW_IDENTITY},
        {16, {4, 16, 4}, .hidden = KW_LEAKY, KW_LEAKY, 0.001F},
        {257, {32, 64, 64, 64, 64, 16}, .hidden = KW_LEAKY},
        {129, {32, 128, 128, 128, 128, 16}, .hidden = KW_LEAKY},
        {31, {17, 33, 49, 63, 3}, .hidden = KW_TANH, KW_SIGMOID},
        {33, {127, 65, 100, 113}, .hidden = KW_SIGMOID, KW_TANH},
        {100, {7, 48, 10}, .hidden = KW_LEAKY, .slope = 0.25F, .loss = KW_CROSS_ENTROPY},
        {101, {128, 81, 128}, .hidden = KW_TANH, .loss = KW_CROSS_ENTROPY},
        {70, {3, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 2}, .hidden = KW_TANH},
        {200, {16, 128, 9, 64, 128, 30, 128}, .hidden = KW_LEAKY},
        /* An H100 has room for only one team of these, and takes their weights in turns. */
        {70, {128, 128, 128, 128, 128, 128, 128, 128, 128, 128}, .hidden = KW_TANH},
        {70001, {5, 20, 3}, .hidden = KW_LEAKY}, /* several tiles for each block of a GPU */
        {40003, {2, 70, 2}, .hidden = KW_LEAKY, .loss = KW_CROSS_ENTROPY},
    };
    for (int64_t t = 0; t < COUNT_OF(tests); t++) {
        rig *self = open_rig(&tests[t]);
        check_a_step(self);
        check_a_step(self);
        assert_int_equal(self->ledger.steps, 2);
        assert_int_equal(self->ledger.fault, KW_FAULT_NONE);
        close_rig(self);
    }
}

static void steps_are_repeatable(void **state) {
    (void)state;
    const scenario test = {20000, {8, 32, 4}, .hidden = KW_LEAKY};
    rig *one = open_rig(&test), *other = open_rig(&test);
    for (int step = 0; step < 3; step++) {
        run(one, true);
        run(other, true);
    }
    assert_memory_equal(one->host[PARAMETERS], other->host[PARAMETERS],
                        (size_t)one->counts[PARAMETERS] * sizeof(float));
    assert_memory_equal(&one->ledger, &other->ledger, sizeof one->ledger);
    close_rig(one);
    close_rig(other);
}

static void expect_no_step(rig *self, kw_fault fault) {
    const float before = self->host[PARAMETERS][1];
    run(self, true);
    assert_int_equal(self->ledger.fault, fault);
    assert_int_equal(self->ledger.steps, 0);
    assert_true(self->host[PARAMETERS][1] == before);
}

static void faults_stop_the_step(void **state) {
    (void)state;
    const struct {
        int vector;
        float value;
        kw_fault fault;
    } spoilers[] = {{X, 7e4F, KW_FAULT_OVERFLOW},           {X, NAN, KW_FAULT_LOSS},
                    {PARAMETERS, -7e4F, KW_FAULT_OVERFLOW}, {TARGETS, 3, KW_FAULT_LABEL},
                    {TARGETS, 0.5F, KW_FAULT_LABEL},        {TARGETS, NAN, KW_FAULT_LABEL}};
    for (int64_t s = 0; s < COUNT_OF(spoilers); s++) {
        rig *self =
            open_rig(&(scenario){40, {2, 8, 3}, .hidden = KW_LEAKY, .loss = KW_CROSS_ENTROPY});
        float *spoilt = self->host[spoilers[s].vector];
        const float kept = *spoilt;
        *spoilt = spoilers[s].value;
        expect_no_step(self, spoilers[s].fault);
        *spoilt = kept;
        self->ledger.fault = KW_FAULT_NONE;
        self->packed = false;
        check_a_step(self);
        close_rig(self);
    }
}

static void a_hidden_overflow_is_reported_unless_relu_drops_it(void **state) {
    (void)state;
    for (int sign = -1; sign <= 1; sign += 2) {
        rig *self = open_rig(&(scenario){1, {1, 1, 1}, .hidden = KW_LEAKY});
        self->host[X][0] = 256;
        self->host[PARAMETERS][0] = 512 * (float)sign;
        run(self, false);
        assert_int_equal(self->ledger.fault, sign > 0 ? KW_FAULT_OVERFLOW : KW_FAULT_NONE);
        close_rig(self);
    }
}

static void an_overflowing_gradient_lowers_the_scale(void **state) {
    (void)state;
    rig *self = open_rig(&(scenario){5, {2, 8, 1}, .hidden = KW_TANH});
    self->host[TARGETS][4] = 1e4F;
    expect_no_step(self, KW_FAULT_NONE);
    assert_int_equal(self->ledger.loss_scale, KW_FIRST_LOSS_SCALE - 1);
    for (int step = 0; step < 10 && !self->ledger.steps; step++)
        run(self, true);
    assert_int_equal(self->ledger.steps, 1);
    assert_true(self->ledger.loss_scale <= 1); /* 2 * 1e4 * 2^2 is past 65504 */
    close_rig(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_follow_the_definition),
        cmocka_unit_test(steps_are_repeatable),
        cmocka_unit_test(faults_stop_the_step),
        cmocka_unit_test(a_hidden_overflow_is_reported_unless_relu_drops_it),
        cmocka_unit_test(an_overflowing_gradient_lowers_the_scale),
    };
    return run_on_each_device("fused MLP", tests, COUNT_OF(tests));
}
