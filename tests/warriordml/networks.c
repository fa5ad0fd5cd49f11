#include "networks.h"

#include <math.h>
#include <stdio.h>

#include "base/sizes.h"

enum { MOST_VALUES = 512, MOST_EPOCHS = 400, EPOCHS_A_CHECK = 5 };

static double parity(int index, double *input) {
    for (int bit = 0; bit < 3; bit++)
        input[bit] = index >> bit & 1 ? 1 : -1;
    return 0.7 * input[0] * input[1] * input[2];
}

/* Whether a ramp, which lies anywhere, rises or falls. */
static double ramp(int index, double *input) {
    const double direction = index % 2 ? 1 : -1;
    for (int j = 0; j < 16; j++) {
        const int offset = j - 3 - index / 2 * 3;
        input[j] = offset >= -1 && offset <= 1 ? direction * offset : 0;
    }
    return 0.7 * direction;
}

/* A wave's next value. Its present one gives only half of the variance: the rest takes memory. */
static double wave(int index, double *input) {
    const double angle = 6.283185307179586 / SAMPLES;
    input[0] = sin(angle * index);
    return 0.7 * sin(angle * (index + 1));
}

const design dense_design = {
    "dense", 3, parity, {{DENSE, 12, .activation = DML_TANH}, {DENSE, 1, .activation = DML_TANH}}};

static const design conv_design = {"convolutional",
                                   16,
                                   ramp,
                                   {{CONV, 14 * 4, DML_PRELU, .window = 3, .step = 1, .filters = 4},
                                    {CONV, 13 * 2, DML_PRELU, .window = 8, .step = 4, .filters = 2},
                                    {POOL, 3, IDENTITY, .window = 10, .step = 8},
                                    {DENSE, 1, .activation = DML_TANH}}};

static const design lstm_design = {"LSTM",
                                   1,
                                   wave,
                                   {{DENSE, 3, .activation = IDENTITY},
                                    {LSTM, 8, .activation = IDENTITY},
                                    {DENSE, 1, .activation = IDENTITY}}};

static int weights_of(const layer *l) {
    if (l->kind == LSTM) return 4 * l->outputs * (l->outputs + l->inputs + 1);
    if (l->kind == CONV) return l->filters * (l->window + 1);
    return l->outputs * (l->inputs + 1);
}

static void create_buffers(DmlHandle ctx, layer *l, uint64_t *seed) {
    l->o = buffer_of(ctx, l->outputs, NULL);
    l->g = buffer_of(ctx, l->outputs, NULL);
    if (l->kind == POOL) return;
    const int count = weights_of(l);
    double weights[MOST_VALUES];
    for (int e = 0; e < count; e++)
        weights[e] = 0.6 * random_signed(seed);
    l->w = buffer_of(ctx, count, weights);
    l->m = buffer_of(ctx, count, NULL);
    l->v = buffer_of(ctx, count, NULL);
    if (l->kind != LSTM) return;
    l->w_g = buffer_of(ctx, count, NULL);
    l->gates = buffer_of(ctx, 4 * l->outputs, NULL);
    l->gates_g = buffer_of(ctx, 4 * l->outputs, NULL);
    l->memory = buffer_of(ctx, 2 * l->outputs, NULL);
    l->hidden = buffer_of(ctx, l->outputs, NULL);
    l->earlier = buffer_of(ctx, l->outputs, NULL);
}

network create_network(DmlHandle ctx, const design *plan, bool adam, uint64_t seed) {
    network net = {.ctx = ctx, .adam = adam};
    for (; net.depth < MOST_LAYERS && plan->layers[net.depth].kind; net.depth++) {
        layer *l = &net.layers[net.depth];
        *l = plan->layers[net.depth];
        l->inputs = net.depth ? l[-1].outputs : plan->inputs;
        create_buffers(ctx, l, &seed);
    }
    for (int i = 0; i < SAMPLES; i++) {
        double input[MOST_VALUES];
        net.wanted[i] = plan->sample(i, input);
        net.inputs[i] = buffer_of(ctx, plan->inputs, input);
        net.targets[i] = buffer_of(ctx, 1, &net.wanted[i]);
    }
    return net;
}

static bool forward(DmlHandle ctx, const layer *l, int x) {
    if (l->kind == DENSE) return dml.FeedForward(ctx, l->w, x, l->o, l->inputs, l->activation);
    if (l->kind == CONV)
        return dml.FeedForwardConv(ctx, l->w, x, l->o, l->inputs, l->step, l->window, l->filters,
                                   l->activation, l->outputs / l->filters);
    if (l->kind == POOL)
        return dml.FeedForwardProof(ctx, x, l->o, l->inputs, l->window, l->step, l->outputs);
    return dml.LSTMGates(ctx, l->w, l->hidden, x, l->gates, l->outputs, l->inputs) &&
           dml.LSTMState(ctx, l->gates, l->memory, l->hidden, l->earlier, l->o, l->outputs);
}

/* From a layer's gradient to that of the one before. */
static bool backward(DmlHandle ctx, const layer *l, const layer *to) {
    if (l->kind == DENSE)
        return dml.CalcHiddenGradient(ctx, l->w, l->g, to->o, to->g, l->outputs, to->activation,
                                      l->inputs);
    if (l->kind == CONV)
        return dml.CalcHiddenGradientConv(ctx, l->w, l->g, to->o, to->g, l->outputs, l->step,
                                          l->window, l->filters, to->activation, l->inputs);
    if (l->kind == POOL)
        return dml.CalcInputGradientProof(ctx, to->o, l->g, l->o, to->g, l->outputs, l->window,
                                          l->step, l->inputs);
    return dml.LSTMGateGradient(ctx, l->g, l->memory, l->gates, l->gates_g, l->outputs) &&
           dml.LSTMWeightsGradient(ctx, l->gates_g, l->earlier, to->o, l->w_g, l->outputs,
                                   l->inputs) &&
           dml.LSTMInputsGradient(ctx, l->gates_g, l->w, to->g, l->outputs, l->inputs);
}

static bool update_by_adam(DmlHandle ctx, const layer *l, int x, int steps) {
    const double b1 = 0.9, b2 = 0.999;
    const double rate = 0.02 * sqrt(1 - pow(b2, steps)) / (1 - pow(b1, steps));
    if (l->kind == DENSE)
        return dml.UpdateWeightsAdam(ctx, l->w, l->g, x, l->m, l->v, l->inputs, rate, b1, b2,
                                     l->outputs);
    if (l->kind == CONV)
        return dml.UpdateWeightsConvAdam(ctx, l->w, l->g, x, l->m, l->v, l->inputs, rate, b1, b2,
                                         l->window, l->filters, l->step);
    return dml.LSTMUpdateWeightsAdam(ctx, l->w, l->w_g, l->m, l->v, rate, b1, b2, weights_of(l));
}

static bool update_by_momentum(DmlHandle ctx, const layer *l, int x) {
    const double rate = 0.05, momentum = 0.7;
    if (l->kind == DENSE)
        return dml.UpdateWeightsMomentum(ctx, l->w, l->g, x, l->m, l->inputs, rate, momentum,
                                         l->outputs);
    if (l->kind == CONV)
        return dml.UpdateWeightsConvMomentum(ctx, l->w, l->g, x, l->m, l->inputs, rate, momentum,
                                             l->window, l->filters, l->step);
    return dml.LSTMUpdateWeightsMomentum(ctx, l->w, l->w_g, l->m, rate, momentum, weights_of(l));
}

static int input_of(const network *net, int sample, int depth) {
    return depth ? net->layers[depth - 1].o : net->inputs[sample];
}

static const layer *predict(const network *net, int sample) {
    for (int i = 0; i < net->depth; i++)
        REQUIRE(forward(net->ctx, &net->layers[i], input_of(net, sample, i)));
    return &net->layers[net->depth - 1];
}

void train_an_epoch(network *net) {
    const DmlHandle ctx = net->ctx;
    for (int sample = 0; sample < SAMPLES; sample++) {
        const layer *last = predict(net, sample);
        const int target = net->targets[sample];
        REQUIRE(dml.CalcOutputGradient(ctx, target, last->o, last->g, last->activation, 1));
        for (const layer *l = last; l > net->layers; l--)
            REQUIRE(backward(ctx, l, l - 1));
        net->steps++;
        for (int i = 0; i < net->depth; i++) {
            const layer *l = &net->layers[i];
            const int x = input_of(net, sample, i);
            if (l->kind == POOL) continue;
            REQUIRE(net->adam ? update_by_adam(ctx, l, x, net->steps)
                              : update_by_momentum(ctx, l, x));
        }
    }
}

double loss_of(network *net) {
    double sum = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        double output;
        REQUIRE(dml.BufferRead(net->ctx, predict(net, sample)->o, &output, 1));
        sum += pow(output - net->wanted[sample], 2);
    }
    return sum / SAMPLES;
}

/* The fall counts from the start, or from the loss of answering 0 if that is less. */
void check_networks(DmlHandle ctx) {
    const design *plans[] = {&dense_design, &conv_design, &lstm_design};
    for (int i = 0; i < 2 * KW_COUNT_OF(plans); i++) {
        network net = create_network(ctx, plans[i / 2], i % 2, 3);
        double idle = 0;
        for (int sample = 0; sample < SAMPLES; sample++)
            idle += pow(net.wanted[sample], 2) / SAMPLES;
        const double first = loss_of(&net), goal = fmin(first, idle) / 10;
        double loss = first;
        int epochs = 0;
        while (loss > goal && epochs < MOST_EPOCHS) {
            train_an_epoch(&net);
            if (++epochs % EPOCHS_A_CHECK == 0) loss = loss_of(&net);
        }
        printf("%s, by %s: from %.3g to %.3g in %d epochs\n", plans[i / 2]->name,
               net.adam ? "Adam" : "momentum", first, loss, epochs);
        REQUIRE(loss <= goal);
    }
}
