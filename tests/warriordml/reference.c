#include "reference.h"

#include <math.h>

#define RATE 0.25
#define MOMENTUM 0.5 /* and Adam's b1 */
#define B2 0.75

static double clamp(double value, double low, double high) {
    return value < low ? low : value > high ? high : value;
}

static double activate(int activation, double z) {
    if (isnan(z)) z = 0;
    if (activation == DML_TANH) return tanh(z);
    if (activation == DML_SIGMOID) return 1 / (1 + exp(-z));
    return activation == DML_PRELU && z < 0 ? 0.01 * z : z;
}

static double slope(int activation, double o) {
    if (activation == DML_TANH) return fabs(o) == 1 ? 2e-8 : 1 - o * o;
    if (activation == DML_SIGMOID) return o == 0 || o == 1 ? 1e-8 : o * (1 - o);
    return activation == DML_PRELU && o < 0 ? 0.01 : 1;
}

static double in_range(int activation, double value) {
    if (activation == DML_TANH) return clamp(value, -1, 1);
    return activation == DML_SIGMOID ? clamp(value, 0, 1) : value;
}

static double back(int activation, double sum, double o) {
    if (isnan(sum)) sum = 0;
    const double reached = in_range(activation, o + sum);
    return (isnan(reached) || reached == o + sum ? sum : reached - o) * slope(activation, o);
}

/* The optimiser's buffers start at `state`. */
static void update(const call *c, int state, int e, double gradient) {
    double *w = &c->b[0][e], *first = &c->b[state][e];
    if (c->adam) {
        double *second = &c->b[state + 1][e];
        const double m = MOMENTUM * *first + (1 - MOMENTUM) * gradient;
        const double v = B2 * *second + (1 - B2) * gradient * gradient;
        const double step = v == 0 ? 0 : RATE * m / sqrt(v);
        if (!isnan(step)) *first = m, *second = v, *w = clamp(*w + step, -1e6, 1e6);
    } else {
        const double step = RATE * gradient + MOMENTUM * *first;
        if (!isnan(step)) *first = step, *w = clamp(*w + step, -1e6, 1e6);
    }
}

/* ---- Dense layers. Sizes: inputs and neurons, but the reverse for the hidden gradient ---- */

static const int pairs[SHAPES][MOST_SIZES] = {{5, 3}, {1, 1}, {70, 65}, {3, 257}};
static const int singles[SHAPES][MOST_SIZES] = {{5}, {1}, {64}, {257}};

static int run_forward(const call *c) {
    return dml.FeedForward(c->ctx, c->h[0], c->h[1], c->h[2], c->n[0], c->activation);
}

static lengths forward_needs(const call *c) {
    return (lengths){{(c->n[0] + 1.0) * c->n[1], c->n[0], c->n[1]}};
}

static void forward(const call *c) {
    const double *w = c->b[0];
    for (int n = 0; n < c->n[1]; n++) {
        double sum = 0;
        for (int j = 0; j < c->n[0]; j++)
            sum += *w++ * c->b[1][j];
        c->b[2][n] = activate(c->activation, sum + *w++);
    }
}

static int run_output_gradient(const call *c) {
    return dml.CalcOutputGradient(c->ctx, c->h[0], c->h[1], c->h[2], c->activation, c->n[0]);
}

static lengths output_gradient_needs(const call *c) {
    return (lengths){{c->n[0], c->n[0], c->n[0]}};
}

static void output_gradient(const call *c) {
    const double *t = c->b[0], *o = c->b[1];
    for (int n = 0; n < c->n[0]; n++)
        c->b[2][n] = (in_range(c->activation, t[n]) - o[n]) * slope(c->activation, o[n]);
}

static int run_hidden_gradient(const call *c) {
    return dml.CalcHiddenGradient(c->ctx, c->h[0], c->h[1], c->h[2], c->h[3], c->n[0],
                                  c->activation, c->n[1]);
}

static lengths hidden_gradient_needs(const call *c) {
    return (lengths){{c->n[0] * (c->n[1] + 1.0), c->n[0], c->n[1], c->n[1]}};
}

static void hidden_gradient(const call *c) {
    for (int j = 0; j < c->n[1]; j++) {
        double sum = 0;
        for (int n = 0; n < c->n[0]; n++)
            sum += c->b[1][n] * c->b[0][n * (c->n[1] + 1) + j];
        c->b[3][j] = back(c->activation, sum, c->b[2][j]);
    }
}

static int run_dense_update(const call *c) {
    const int *h = c->h, *n = c->n;
    if (c->adam)
        return dml.UpdateWeightsAdam(c->ctx, h[0], h[1], h[2], h[3], h[4], n[0], RATE, MOMENTUM, B2,
                                     n[1]);
    return dml.UpdateWeightsMomentum(c->ctx, h[0], h[1], h[2], h[3], n[0], RATE, MOMENTUM, n[1]);
}

static lengths dense_update_needs(const call *c) {
    const double weights = (c->n[0] + 1.0) * c->n[1];
    return (lengths){{weights, c->n[1], c->n[0], weights, c->adam * weights}};
}

static void dense_update(const call *c) {
    for (int n = 0, e = 0; n < c->n[1]; n++)
        for (int j = 0; j <= c->n[0]; j++)
            update(c, 3, e++, c->b[1][n] * (j < c->n[0] ? c->b[2][j] : 1));
}

/* ---- Convolution. Sizes: inputs, step, taps, filters and positions ---- */

/* Windows overlap, hang over the end, and leave gaps; a position times the step passes 2^32. */
static const int convolutions[SHAPES][MOST_SIZES] = {
    {12, 2, 5, 3, 7}, {3, 1, 4, 1, 1}, {150, 7, 4, 6, 23}, {9, INT32_MAX, 3, 2, 4}};

static int run_conv(const call *c) {
    const int *h = c->h, *n = c->n;
    return dml.FeedForwardConv(c->ctx, h[0], h[1], h[2], n[0], n[1], n[2], n[3], c->activation,
                               n[4]);
}

static lengths conv_needs(const call *c) {
    return (lengths){{(c->n[2] + 1.0) * c->n[3], c->n[0], (double)c->n[3] * c->n[4]}};
}

static void conv(const call *c) {
    const int inputs = c->n[0], step = c->n[1], taps = c->n[2], filters = c->n[3];
    for (int64_t p = 0; p < c->n[4]; p++)
        for (int f = 0; f < filters; f++) {
            const double *w = &c->b[0][f * (taps + 1)];
            double sum = w[taps];
            for (int k = 0; k < taps && p * step + k < inputs; k++)
                sum += w[k] * c->b[1][p * step + k];
            c->b[2][p * filters + f] = activate(c->activation, sum);
        }
}

/* Here the last size counts all the outputs. */
static const int deconvolutions[SHAPES][MOST_SIZES] = {
    {12, 2, 5, 3, 21}, {3, 1, 4, 1, 1}, {150, 7, 4, 6, 100}, {9, INT32_MAX, 3, 2, 8}};

static int run_conv_gradient(const call *c) {
    const int *h = c->h, *n = c->n;
    return dml.CalcHiddenGradientConv(c->ctx, h[0], h[1], h[2], h[3], n[4], n[1], n[2], n[3],
                                      c->activation, n[0]);
}

static lengths conv_gradient_needs(const call *c) {
    return (lengths){{(c->n[2] + 1.0) * c->n[3], c->n[4], c->n[0], c->n[0]}};
}

static void conv_gradient(const call *c) {
    const int step = c->n[1], taps = c->n[2], filters = c->n[3];
    for (int j = 0; j < c->n[0]; j++) {
        double sum = 0;
        for (int64_t p = 0; p < c->n[4] / filters; p++)
            for (int f = 0; f < filters && j >= p * step && j < p * step + taps; f++)
                sum += c->b[1][p * filters + f] * c->b[0][f * (taps + 1) + j - p * step];
        c->b[3][j] = back(c->activation, sum, c->b[2][j]);
    }
}

static int run_conv_update(const call *c) {
    const int *h = c->h, *n = c->n;
    if (c->adam)
        return dml.UpdateWeightsConvAdam(c->ctx, h[0], h[1], h[2], h[3], h[4], n[0], RATE, MOMENTUM,
                                         B2, n[2], n[3], n[1]);
    return dml.UpdateWeightsConvMomentum(c->ctx, h[0], h[1], h[2], h[3], n[0], RATE, MOMENTUM, n[2],
                                         n[3], n[1]);
}

static lengths conv_update_needs(const call *c) {
    const double weights = (c->n[2] + 1.0) * c->n[3];
    return (lengths){{weights, c->n[4], c->n[0], weights, c->adam * weights}};
}

static void conv_update(const call *c) {
    const int inputs = c->n[0], step = c->n[1], taps = c->n[2], filters = c->n[3];
    const double windows = ceil(fmax(inputs - taps, 0) / step) + 1;
    for (int f = 0, e = 0; f < filters; f++)
        for (int k = 0; k <= taps; k++) {
            double sum = 0;
            for (int64_t p = 0; p < c->n[4] / filters && (double)p < windows; p++)
                if (k == taps || p * step + k < inputs)
                    sum += c->b[1][p * filters + f] * (k < taps ? c->b[2][p * step + k] : 1);
            update(c, 3, e++, sum);
        }
}

/* ---- Pooling. Sizes: inputs, window, step and outputs ---- */

static const int poolings[SHAPES][MOST_SIZES] = {
    {11, 3, 2, 7}, {200, 2, 3, 66}, {9, INT32_MAX, 2, 3}, {9, 4, INT32_MAX, 4}};

static bool window_holds(const call *c, int64_t p, int j) {
    return j >= p * c->n[2] && j < p * c->n[2] + c->n[1];
}

static int run_pool(const call *c) {
    return dml.FeedForwardProof(c->ctx, c->h[0], c->h[1], c->n[0], c->n[1], c->n[2], c->n[3]);
}

static lengths pool_needs(const call *c) {
    return (lengths){{c->n[0], c->n[3]}};
}

static void pool(const call *c) {
    for (int p = 0; p < c->n[3]; p++) {
        c->b[1][p] = (int64_t)p * c->n[2] < c->n[0] ? NAN : 0;
        for (int j = 0; j < c->n[0]; j++)
            if (window_holds(c, p, j)) c->b[1][p] = fmax(c->b[1][p], c->b[0][j]);
    }
}

static int run_pool_gradient(const call *c) {
    const int *h = c->h, *n = c->n;
    return dml.CalcInputGradientProof(c->ctx, h[0], h[1], h[2], h[3], n[3], n[1], n[2], n[0]);
}

static lengths pool_gradient_needs(const call *c) {
    return (lengths){{c->n[0], c->n[3], c->n[3], c->n[0]}};
}

static void pool_gradient(const call *c) {
    for (int j = 0; j < c->n[0]; j++) {
        c->b[3][j] = 0;
        for (int p = 0; p < c->n[3]; p++)
            if (window_holds(c, p, j) && c->b[2][p] == c->b[0][j]) c->b[3][j] += c->b[1][p];
    }
}

/* ---- LSTM. Sizes: hidden units and inputs ---- */

static double lstm_weights(const call *c) {
    return 4.0 * c->n[0] * (1.0 + c->n[0] + c->n[1]);
}

/* Element j of (h, x, 1), where h and x are buffers 1 and 2. */
static double joined(const call *c, int j) {
    return j < c->n[0] ? c->b[1][j] : j < c->n[0] + c->n[1] ? c->b[2][j - c->n[0]] : 1;
}

static int run_gates(const call *c) {
    return dml.LSTMGates(c->ctx, c->h[0], c->h[1], c->h[2], c->h[3], c->n[0], c->n[1]);
}

static lengths gates_needs(const call *c) {
    return (lengths){{lstm_weights(c), c->n[0], c->n[1], 4.0 * c->n[0]}};
}

static void gates(const call *c) {
    const double *w = c->b[0];
    for (int r = 0; r < 4 * c->n[0]; r++) {
        double sum = 0;
        for (int j = 0; j <= c->n[0] + c->n[1]; j++)
            sum += *w++ * joined(c, j);
        c->b[3][r] = activate(r < 3 * c->n[0] ? DML_SIGMOID : DML_TANH, sum);
    }
}

static int run_state(const call *c) {
    return dml.LSTMState(c->ctx, c->h[0], c->h[1], c->h[2], c->h[3], c->h[4], c->n[0]);
}

static lengths state_needs(const call *c) {
    return (lengths){{4.0 * c->n[0], 2.0 * c->n[0], c->n[0], c->n[0], c->n[0]}};
}

static void state(const call *c) {
    const int units = c->n[0];
    const double *f = c->b[0], *i = f + units, *o = i + units, *a = o + units;
    double *memory = c->b[1];
    for (int u = 0; u < units; u++) {
        c->b[3][u] = c->b[2][u];
        memory[units + u] = memory[u];
        memory[u] = f[u] * memory[u] + i[u] * a[u];
        c->b[2][u] = c->b[4][u] = o[u] * tanh(memory[u]);
    }
}

static int run_gate_gradient(const call *c) {
    return dml.LSTMGateGradient(c->ctx, c->h[0], c->h[1], c->h[2], c->h[3], c->n[0]);
}

static lengths gate_gradient_needs(const call *c) {
    return (lengths){{c->n[0], 2.0 * c->n[0], 4.0 * c->n[0], 4.0 * c->n[0]}};
}

static void gate_gradient(const call *c) {
    const int units = c->n[0];
    const double *f = c->b[2], *i = f + units, *o = i + units, *a = o + units;
    for (int u = 0; u < units; u++) {
        const double e = c->b[0][u], t = tanh(c->b[1][u]), dc = e * o[u] * (1 - t * t);
        c->b[3][u] = dc * c->b[1][units + u] * f[u] * (1 - f[u]);
        c->b[3][units + u] = dc * a[u] * i[u] * (1 - i[u]);
        c->b[3][2 * units + u] = e * t * o[u] * (1 - o[u]);
        c->b[3][3 * units + u] = dc * i[u] * (1 - a[u] * a[u]);
    }
}

static int run_weights_gradient(const call *c) {
    return dml.LSTMWeightsGradient(c->ctx, c->h[0], c->h[1], c->h[2], c->h[3], c->n[0], c->n[1]);
}

static lengths weights_gradient_needs(const call *c) {
    return (lengths){{4.0 * c->n[0], c->n[0], c->n[1], lstm_weights(c)}};
}

static void weights_gradient(const call *c) {
    double *gradient = c->b[3];
    for (int r = 0; r < 4 * c->n[0]; r++)
        for (int j = 0; j <= c->n[0] + c->n[1]; j++)
            *gradient++ = c->b[0][r] * joined(c, j);
}

static int run_inputs_gradient(const call *c) {
    return dml.LSTMInputsGradient(c->ctx, c->h[0], c->h[1], c->h[2], c->n[0], c->n[1]);
}

static lengths inputs_gradient_needs(const call *c) {
    return (lengths){{4.0 * c->n[0], lstm_weights(c), c->n[1]}};
}

static void inputs_gradient(const call *c) {
    for (int j = 0; j < c->n[1]; j++) {
        c->b[2][j] = 0;
        for (int r = 0; r < 4 * c->n[0]; r++)
            c->b[2][j] += c->b[0][r] * c->b[1][r * (c->n[0] + c->n[1] + 1) + c->n[0] + j];
    }
}

static int run_lstm_update(const call *c) {
    const int *h = c->h;
    if (c->adam)
        return dml.LSTMUpdateWeightsAdam(c->ctx, h[0], h[1], h[2], h[3], RATE, MOMENTUM, B2,
                                         c->n[0]);
    return dml.LSTMUpdateWeightsMomentum(c->ctx, h[0], h[1], h[2], RATE, MOMENTUM, c->n[0]);
}

static lengths lstm_update_needs(const call *c) {
    return (lengths){{c->n[0], c->n[0], c->n[0], c->adam * c->n[0]}};
}

static void lstm_update(const call *c) {
    for (int e = 0; e < c->n[0]; e++)
        update(c, 2, e, c->b[1][e]);
}

#define PARTS(name) run_##name, name##_needs, name

const function functions[] = {
    {"FeedForward", PARTS(forward), pairs, .measured = 2, .activates = true},
    {"CalcOutputGradient", PARTS(output_gradient), singles, .activates = true},
    {"CalcHiddenGradient", PARTS(hidden_gradient), pairs, .activates = true},
    {"UpdateWeightsMomentum", PARTS(dense_update), .shapes = pairs},
    {"UpdateWeightsAdam", PARTS(dense_update), pairs, .adam = true},
    {"FeedForwardConv", PARTS(conv), convolutions, .activates = true},
    {"CalcHiddenGradientConv", PARTS(conv_gradient), deconvolutions, .activates = true},
    {"UpdateWeightsConvMomentum", PARTS(conv_update), deconvolutions, .measured = 1},
    {"UpdateWeightsConvAdam", PARTS(conv_update), deconvolutions, .measured = 1, .adam = true},
    {"FeedForwardProof", PARTS(pool), .shapes = poolings},
    {"CalcInputGradientProof", PARTS(pool_gradient), .shapes = poolings},
    {"LSTMGates", PARTS(gates), .shapes = pairs},
    {"LSTMState", PARTS(state), .shapes = singles},
    {"LSTMGateGradient", PARTS(gate_gradient), .shapes = singles},
    {"LSTMWeightsGradient", PARTS(weights_gradient), .shapes = pairs},
    {"LSTMInputsGradient", PARTS(inputs_gradient), .shapes = pairs},
    {"LSTMUpdateWeightsMomentum", PARTS(lstm_update), .shapes = singles},
    {"LSTMUpdateWeightsAdam", PARTS(lstm_update), singles, .adam = true},
    {0},
};
