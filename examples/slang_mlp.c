/* Slang's cooperative-vector example: a 4-16-4 network, all in f16 and in one buffer, learns four
 * functions of (x, y) from 16 samples. It prints the largest loss of any sample as it goes.
 *
 *     build/examples/slang_mlp [DEVICE] */
#include <stdio.h>
#include <stdlib.h>

#include "kernweld_coop.h"

enum { LAYERS = 2, SAMPLES = 16, FEATURES = 4, ITERATIONS = 1000, MOST_ARRAYS = 32 };
static const int64_t widths[LAYERS + 1] = {FEATURES, 16, FEATURES};

typedef struct program {
    kw_context *context;
    kw_array *arrays[MOST_ARRAYS]; /* to destroy */
    int count;
    uint64_t random;

    kw_coop_layer layers[LAYERS];
    kw_array *row_major_gradients[LAYERS];
    kw_array *parameters, *gradients, *adam; /* every slot, padding included */
    /* Of the batch, before and after each layer: */
    kw_array *values[LAYERS + 1], *value_gradients[LAYERS + 1], *targets;
    kw_array *loss;
} program;

static void require(const program *self, kw_status status) {
    if (status == KW_OK) return;
    char message[KW_MESSAGE_SIZE];
    kw_context_message(self->context, message, sizeof message);
    (void)fprintf(stderr, "%s\n", message);
    exit(1);
}

static float uniform(program *self) {
    self->random = self->random * 6364136223846793005U + 1442695040888963407U;
    return (float)(self->random >> 40) * 0x1p-24F;
}

static kw_array *created(program *self, kw_type type, int32_t rank, const int64_t *shape) {
    require(self, kw_array_create(self->context, type, rank, shape, &self->arrays[self->count]));
    return self->arrays[self->count++];
}

static kw_array *vector_at(program *self, char *data, int64_t length) {
    require(self, kw_array_wrap(self->context, KW_F16, 1, &length, NULL, data, KW_WRAP_DEVICE,
                                &self->arrays[self->count]));
    return self->arrays[self->count++];
}

static kw_array *matrix_at(program *self, char *data, int layer, kw_coop_layout layout) {
    require(self, kw_coop_wrap(self->context, widths[layer + 1], widths[layer], layout, 0, data,
                               KW_WRAP_DEVICE, &self->arrays[self->count]));
    return self->arrays[self->count++];
}

static void make_network(program *self) {
    kw_coop_places places[LAYERS];
    const int64_t bytes = kw_coop_plan(LAYERS, widths, places);
    char *buffer = kw_array_data(created(self, KW_U8, 1, &bytes));
    for (int l = 0; l < LAYERS; l++) {
        kw_coop_layer *layer = &self->layers[l];
        kw_coop_layer_init(layer, sizeof *layer);
        layer->backward_slope = 0.01; /* as the original has it */
        layer->weights = matrix_at(self, buffer + places[l].weights, l, KW_COOP_ROW_MAJOR);
        layer->biases = vector_at(self, buffer + places[l].biases, widths[l + 1]);
        layer->weight_gradient = matrix_at(self, buffer + places[l].optimal_weight_gradient, l,
                                           KW_COOP_TRAINING_OPTIMAL);
        layer->bias_gradient = vector_at(self, buffer + places[l].bias_gradient, widths[l + 1]);
        self->row_major_gradients[l] =
            matrix_at(self, buffer + places[l].weight_gradient, l, KW_COOP_ROW_MAJOR);
    }
    const int64_t slots = places[0].weight_gradient / 2;
    self->parameters = vector_at(self, buffer, slots);
    self->gradients = vector_at(self, buffer + places[0].weight_gradient, slots);
    self->adam = created(self, KW_I64, 1, &slots);

    float *start = malloc((size_t)slots * sizeof *start);
    for (int64_t i = 0; start && i < slots; i++)
        start[i] = 2 * uniform(self) - 1;
    require(self, kw_array_write(self->parameters, KW_F32, start, slots));
    free(start);
}

static void make_samples(program *self) {
    for (int l = 0; l <= LAYERS; l++) {
        self->values[l] = created(self, KW_F16, 2, (int64_t[]){SAMPLES, widths[l]});
        self->value_gradients[l] = created(self, KW_F16, 2, (int64_t[]){SAMPLES, widths[l]});
    }
    self->targets = created(self, KW_F16, 2, (int64_t[]){SAMPLES, FEATURES});
    self->loss = created(self, KW_F32, 0, NULL);

    float inputs[SAMPLES][FEATURES], targets[SAMPLES][FEATURES];
    for (int i = 0; i < SAMPLES; i++) {
        float point[2];
        uint16_t halves[2];
        point[0] = uniform(self);
        point[1] = uniform(self);
        kw_floats_to_halves(point, halves, 2);
        kw_halves_to_floats(halves, point, 2);
        const float x = point[0], y = point[1];
        const float features[] = {x, y, x * x, y * y};
        const float wanted[] = {(x + y) / (1 + y * y), 2 * x + y, 0.5F * x * x + 1.2F * y,
                                x + 0.5F * y * y};
        for (int c = 0; c < FEATURES; c++)
            inputs[i][c] = features[c], targets[i][c] = wanted[c];
    }
    require(self, kw_array_write(self->values[0], KW_F32, inputs, (int64_t)SAMPLES * FEATURES));
    require(self, kw_array_write(self->targets, KW_F32, targets, (int64_t)SAMPLES * FEATURES));
}

static void take_step(const program *self) {
    kw_context *context = self->context;
    for (int l = 0; l < LAYERS; l++)
        require(self,
                kw_coop_eval(context, &self->layers[l], self->values[l], self->values[l + 1]));
    require(self, kw_coop_squared_error(context, self->values[LAYERS], self->targets,
                                        self->value_gradients[LAYERS], self->loss));
    for (int l = LAYERS - 1; l >= 0; l--) {
        const kw_coop_layer *layer = &self->layers[l];
        /* Adam has left the row-major gradients at zero, so this clears the opaque ones. */
        require(self,
                kw_coop_convert(context, self->row_major_gradients[l], layer->weight_gradient));
        require(self,
                kw_coop_eval_backward(context, layer, self->values[l], self->value_gradients[l + 1],
                                      self->value_gradients[l]));
        require(self,
                kw_coop_convert(context, layer->weight_gradient, self->row_major_gradients[l]));
    }
    require(self, kw_coop_adam(context, NULL, self->parameters, self->gradients, self->adam));
}

int main(int count, char **arguments) {
    program self = {.random = 1072};
    char message[KW_MESSAGE_SIZE];
    if (kw_context_create(count > 1 ? arguments[1] : NULL, NULL, &self.context, message,
                          sizeof message)) {
        (void)fprintf(stderr, "%s\n", message);
        return 1;
    }
    make_network(&self);
    make_samples(&self);
    for (int iteration = 1; iteration <= ITERATIONS; iteration++) {
        take_step(&self);
        if (iteration % 10 != 0 && iteration != 1) continue;
        double loss = 0;
        require(&self, kw_array_read(self.loss, KW_F64, &loss, 1));
        printf("iteration %d: loss %.6f\n", iteration, loss);
    }
    require(&self, kw_context_wait(self.context));
    while (self.count > 0)
        kw_array_destroy(self.arrays[--self.count]);
    kw_context_destroy(self.context);
    return 0;
}
