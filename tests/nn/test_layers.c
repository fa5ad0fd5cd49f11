/* Layers, losses and optimisers on the caller's arrays. Gradients are held to finite differences.
 */
#include <math.h>
#include <stdlib.h>

#include "kernweld_nn.h"
#include "support/harness.h"

enum { ROWS = 3, MOST_PARAMETERS = 4 };

/* An f64 array, and its values on the host. */
typedef struct values {
    kw_array *array;
    double *host;
    int64_t count;
} values;

static values random_values(kw_context *context, random_state *random, int32_t rank,
                            const int64_t *shape) {
    values self = {.count = 1};
    for (int32_t axis = 0; axis < rank; axis++)
        self.count *= shape[axis];
    self.host = allocate(self.count, sizeof(double));
    for (int64_t i = 0; i < self.count; i++)
        self.host[i] = random_normal(random) / 2;
    expect_ok(context,
              kw_array_wrap(context, KW_F64, rank, shape, NULL, self.host, 0, &self.array));
    return self;
}

static void free_values(values *self) {
    kw_array_destroy(self->array);
    free(self->host);
}

static double dot(const values *a, const values *b) {
    double sum = 0;
    for (int64_t i = 0; i < a->count; i++)
        sum += a->host[i] * b->host[i];
    return sum;
}

typedef double objective(void *problem);

/* Central differences in f64 are good to about 1e-9, between their step and their rounding. */
static void expect_gradient(objective *measure, void *problem, const values *by,
                            const values *gradient, const char *label) {
    const double step = 1e-6;
    for (int64_t i = 0; i < by->count; i += 1 + by->count / 24) {
        const double kept = by->host[i];
        by->host[i] = kept + step;
        const double above = measure(problem);
        by->host[i] = kept - step;
        const double slope = (above - measure(problem)) / (2 * step);
        by->host[i] = kept;
        if (!(fabs(slope - gradient->host[i]) <= 1e-7))
            fail_msg("%s: gradient %d is %.10g, but must be %.10g", label, (int)i,
                     gradient->host[i], slope);
    }
}

/* The last of `inputs` and of `gradients` in use is x's. */
typedef struct bench {
    kw_context *context;
    kw_layer *layer;
    kw_layer_options options;
    int count;
    values inputs[MOST_PARAMETERS + 1], gradients[MOST_PARAMETERS + 1], out, cotangent;
    const kw_array *parameters[MOST_PARAMETERS];
} bench;

static void open_bench(bench *self, const char *description, int32_t rank, const int64_t *sample) {
    kw_context *context = self->context;
    random_state random = {1};
    kw_net_options wide;
    kw_net_options_init(&wide, sizeof wide);
    wide.precision = 64;
    kw_layer_options_init(&self->options, sizeof self->options);
    expect_ok(context, kw_layer_create(context, description, rank, sample, &wide, &self->layer));
    int64_t shape[1 + KW_MAX_SAMPLE_RANK];
    for (int32_t axes; (axes = kw_layer_parameter_shape(self->layer, self->count, shape)) >= 0;
         self->count++) {
        self->inputs[self->count] = random_values(context, &random, axes, shape);
        self->gradients[self->count] = random_values(context, &random, axes, shape);
        self->parameters[self->count] = self->inputs[self->count].array;
    }
    shape[0] = ROWS;
    for (int32_t axis = 0; axis < rank; axis++)
        shape[1 + axis] = sample[axis];
    self->inputs[self->count] = random_values(context, &random, 1 + rank, shape);
    self->gradients[self->count] = random_values(context, &random, 1 + rank, shape);
    rank = kw_layer_output_shape(self->layer, shape + 1);
    self->out = random_values(context, &random, 1 + rank, shape);
    self->cotangent = random_values(context, &random, 1 + rank, shape);
}

static void close_bench(bench *self) {
    for (int i = 0; i <= self->count; i++) {
        free_values(&self->inputs[i]);
        free_values(&self->gradients[i]);
    }
    free_values(&self->out);
    free_values(&self->cotangent);
    kw_layer_destroy(self->layer);
}

static double weighted_output(void *problem) {
    bench *self = problem;
    expect_ok(self->context,
              kw_layer_forward(self->layer, self->parameters, self->inputs[self->count].array,
                               &self->options, self->out.array));
    expect_ok(self->context, kw_context_wait(self->context));
    return dot(&self->out, &self->cotangent);
}

static void go_back(bench *self) {
    kw_array *gradients[MOST_PARAMETERS] = {0};
    for (int i = 0; i < self->count; i++)
        gradients[i] = self->gradients[i].array;
    expect_ok(self->context,
              kw_layer_backward(self->layer, self->parameters, self->inputs[self->count].array,
                                self->cotangent.array, &self->options,
                                self->gradients[self->count].array, gradients));
    expect_ok(self->context, kw_context_wait(self->context));
}

static void every_layer_matches_finite_differences(void **state) {
    (void)state;
    static const struct {
        const char *description;
        int32_t rank;
        int64_t shape[KW_MAX_SAMPLE_RANK];
    } layers[] = {
        {"dense 4", 1, {5}},
        {"dense 4 relu", 2, {3, 2}},
        {"dense 3 sequence tanh", 2, {4, 2}},
        {"dense 4 leaky_relu 0.2", 1, {5}},
        {"dense 4 sigmoid", 1, {1}},
        {"dense 4 log1p(exp(x))", 1, {5}},
        {"erf", 2, {2, 3}},
        {"flatten", 3, {2, 3, 2}},
        {"dropout 0.4", 2, {5, 3}},
        {"conv 3 3", 1, {7}},
        {"conv 3 2 stride 2 padding 1 relu", 2, {7, 2}},
        {"conv 3 3x2 stride 2x1 padding 1x0 tanh", 3, {6, 5, 2}},
        {"conv 2 3x3 padding same", 2, {4, 4}},
        {"pool 2", 2, {7, 2}},
        {"pool 3x2 stride 1x2", 3, {5, 5, 2}},
        {"pool 1", 1, {4}},
        {"lstm 3", 2, {5, 2}},
        {"lstm 3 sequence", 2, {5, 2}},
        {"lstm 2", 1, {1}},
    };
    kw_context *context = open_device(NULL);
    for (int l = 0; l < COUNT_OF(layers); l++) {
        bench self = {.context = context};
        open_bench(&self, layers[l].description, layers[l].rank, layers[l].shape);
        self.options.training = 1;
        go_back(&self);
        for (int i = 0; i <= self.count; i++)
            expect_gradient(weighted_output, &self, &self.inputs[i], &self.gradients[i],
                            layers[l].description);
        close_bench(&self);
    }
    kw_context_destroy(context);
}

static void truncation_stops_the_gradient(void **state) {
    (void)state;
    enum { STEPS = 5 };
    const char *descriptions[] = {"lstm 3", "lstm 3 truncate 1", "lstm 3 truncate 2"};
    kw_context *context = open_device(NULL);
    bench all[COUNT_OF(descriptions)];
    for (int reach = 0; reach < COUNT_OF(all); reach++) {
        all[reach] = (bench){.context = context};
        open_bench(&all[reach], descriptions[reach], 1, (int64_t[]){STEPS});
        go_back(&all[reach]);
        for (int at = 0; reach > 0 && at < ROWS * STEPS; at++) {
            const double whole = all[0].gradients[MOST_PARAMETERS].host[at];
            assert_true(whole != 0);
            assert_true(fabs(all[reach].gradients[MOST_PARAMETERS].host[at] -
                             (at % STEPS >= STEPS - reach ? whole : 0)) <= 1e-15);
        }
    }
    for (int i = 0; i < COUNT_OF(all); i++)
        close_bench(&all[i]);
    kw_context_destroy(context);
}

static void a_state_carries_a_sequence_from_call_to_call(void **state) {
    (void)state;
    enum { STEPS = 4, UNITS = 3 };
    kw_context *context = open_device(NULL);
    bench whole = {.context = context}, single = {.context = context};
    open_bench(&whole, "lstm 3", 1, (int64_t[]){STEPS});
    open_bench(&single, "lstm 3", 1, (int64_t[]){1});
    expect_ok(context, kw_array_create(context, KW_F64, 3, (int64_t[]){2, ROWS, UNITS},
                                       &single.options.state));
    for (int step = 0; step < STEPS; step++) {
        for (int row = 0; row < ROWS; row++)
            single.inputs[single.count].host[row] =
                whole.inputs[whole.count].host[row * STEPS + step];
        (void)weighted_output(&single);
    }
    (void)weighted_output(&whole);
    for (int i = 0; i < ROWS * UNITS; i++)
        assert_true(fabs(single.out.host[i] - whole.out.host[i]) <= 1e-15);
    kw_array_destroy(single.options.state);
    close_bench(&whole);
    close_bench(&single);
    kw_context_destroy(context);
}

static void dropout_drops_its_share_and_only_in_training(void **state) {
    (void)state;
    enum { COUNT = 10000 };
    bench self = {.context = open_device(NULL)};
    open_bench(&self, "dropout 0.75", 1, (int64_t[]){COUNT});
    for (self.options.training = 0; self.options.training < 2; self.options.training++) {
        (void)weighted_output(&self);
        int kept = 0;
        for (int i = 0; i < ROWS * COUNT; i++) {
            kept += self.out.host[i] != 0;
            assert_true(self.out.host[i] == 0 ||
                        self.out.host[i] ==
                            self.inputs[0].host[i] * (self.options.training ? 4 : 1));
        }
        if (self.options.training)
            assert_in_range(kept, ROWS * COUNT / 4 - 300,
                            ROWS * COUNT / 4 + 300); /* 4 deviations */
        else
            assert_int_equal(kept, ROWS * COUNT);
    }
    close_bench(&self);
    kw_context_destroy(self.context);
}

typedef struct judged {
    kw_context *context;
    kw_train_options options;
    values out, targets, gradient, loss;
} judged;

static double loss_of(void *problem) {
    judged *self = problem;
    expect_ok(self->context, kw_loss(self->context, self->out.array, self->targets.array,
                                     &self->options, self->loss.array, NULL));
    expect_ok(self->context, kw_context_wait(self->context));
    return self->loss.host[0];
}

static void losses_match_their_definitions(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    random_state random = {2};
    const int64_t shape[] = {2, 2};
    for (kw_loss_kind kind = KW_SQUARED_ERROR; kind <= KW_CROSS_ENTROPY; kind++) {
        judged self = {context, .out = random_values(context, &random, 2, shape),
                       .targets = random_values(context, &random, 2 - kind, shape),
                       .gradient = random_values(context, &random, 2, shape),
                       .loss = random_values(context, &random, 0, NULL)};
        kw_train_options_init(&self.options, sizeof self.options);
        self.options.loss = kind;
        for (int i = 0; i < 4; i++) {
            self.out.host[i] = kind == KW_CROSS_ENTROPY ? 1000 + log(1 + i) : i;
            self.targets.host[i % self.targets.count] = i % 2;
        }
        /* The softmaxes are (1/3, 2/3) and (3/7, 4/7). */
        assert_true(fabs(loss_of(&self) - (kind == KW_CROSS_ENTROPY ? log(3 * 7 / 4.0) / 2 : 2)) <=
                    1e-12);
        expect_ok(context, kw_loss(context, self.out.array, self.targets.array, &self.options, NULL,
                                   self.gradient.array));
        expect_ok(context, kw_context_wait(context));
        expect_gradient(loss_of, &self, &self.out, &self.gradient, "a loss");
        values *all[] = {&self.out, &self.targets, &self.gradient, &self.loss};
        for (int i = 0; i < COUNT_OF(all); i++)
            free_values(all[i]);
    }
    kw_context_destroy(context);
}

/* From 1, with a gradient of 2 twice, a rate of 1/8, and both decays of the moments at 1/2. */
static void optimisers_take_their_steps(void **state) {
    (void)state;
    const double ends[] = {[KW_MOMENTUM] = 1 - (2 + 3) / 8.0,
                           [KW_ADAM] = 1 - 2 / 8.0,
                           [KW_ADAMW] = (0.75 - 0.125) * 0.75 - 0.125};
    kw_context *context = open_device(NULL);
    kw_train_options options;
    kw_train_options_init(&options, sizeof options);
    options.learning_rate = 0.125;
    options.momentum = options.beta2 = 0.5;
    for (int i = 0; i < 2 * COUNT_OF(ends); i++) {
        options.optimizer = i / 2;
        options.weight_decay = options.optimizer == KW_ADAMW ? 2 : 0;
        kw_array *arrays[4];
        for (int a = 0; a < 4; a++)
            arrays[a] =
                matrix_of(context, i % 2 ? KW_F32 : KW_F64, 1, 1, (double[]){a < 2 ? 2 - a : 0});
        for (int64_t step = 1; step <= 2; step++)
            expect_ok(context, kw_optimize(context, arrays[0], step, &options, arrays[1], arrays[2],
                                           arrays[3]));
        double end = 0;
        expect_ok(context, kw_array_read(arrays[1], KW_F64, &end, 1));
        assert_true(fabs(end - ends[options.optimizer]) <= 0x1p-22);
        for (int a = 0; a < 4; a++)
            kw_array_destroy(arrays[a]);
    }
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layer_matches_finite_differences),
        cmocka_unit_test(truncation_stops_the_gradient),
        cmocka_unit_test(a_state_carries_a_sequence_from_call_to_call),
        cmocka_unit_test(dropout_drops_its_share_and_only_in_training),
        cmocka_unit_test(losses_match_their_definitions),
        cmocka_unit_test(optimisers_take_their_steps),
    };
    return run_on_each_device("layers", tests, COUNT_OF(tests));
}
