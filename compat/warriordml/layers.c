/* The compute functions. Each checks its sizes, and says what its job needs of each buffer. */
#include "launch.h"

#define OPERANDS(...) ((const dml_operand[DML_SLOTS]){__VA_ARGS__})

static dml_job by_momentum(double rate, double momentum) {
    return (dml_job){.optimizer = DML_MOMENTUM, .rate = (float)rate, .b1 = (float)momentum};
}

static dml_job by_adam(double rate, double b1, double b2) {
    return (dml_job){.optimizer = DML_ADAM, .rate = (float)rate, .b1 = (float)b1, .b2 = (float)b2};
}

/* The length that an update needs of `v`. */
static double squares(dml_job job, double weights) {
    return job.optimizer == DML_ADAM ? weights : 0;
}

/* ---- Dense layers ---- */

int WARRIORDML_CALL DML_FeedForward(DmlHandle ctx, int wHandle, int iHandle, int oHandle,
                                    int inputs, int activation) {
    dml_context *self = dml_context_of(ctx);
    const double neurons = (double)dml_length(self, oHandle);
    if (inputs < 1 || neurons < 1) return 0;
    const dml_job job = {DML_DENSE, .inputs = inputs, .activation = activation};
    return dml_launch(self, job,
                      OPERANDS({oHandle, neurons, WRITTEN},
                               {wHandle, (inputs + 1.0) * neurons, READ}, {iHandle, inputs, READ}));
}

int WARRIORDML_CALL DML_CalcOutputGradient(DmlHandle ctx, int tHandle, int oHandle, int igHandle,
                                           int activation, int count) {
    if (count < 1) return 0;
    const dml_job job = {DML_OUTPUT_GRADIENT, .activation = activation};
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({igHandle, count, WRITTEN | SHARED}, {tHandle, count, SHARED},
                               {oHandle, count, SHARED}));
}

int WARRIORDML_CALL DML_CalcHiddenGradient(DmlHandle ctx, int wHandle, int gHandle, int oHandle,
                                           int igHandle, int outputs, int activation, int count) {
    if (outputs < 1 || count < 1) return 0;
    const dml_job job = {DML_DENSE_GRADIENT, .inputs = count, .units = outputs,
                         .activation = activation};
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({igHandle, count, WRITTEN | SHARED},
                               {wHandle, (count + 1.0) * outputs, READ}, {gHandle, outputs, READ},
                               {oHandle, count, SHARED}));
}

static int update_dense(DmlHandle ctx, dml_job job, int w, int g, int x, int m, int v, int inputs,
                        int neurons) {
    if (inputs < 1 || neurons < 1) return 0;
    const double weights = (inputs + 1.0) * neurons;
    job.operation = DML_DENSE_UPDATE;
    job.inputs = inputs;
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({w, weights, WRITTEN}, {g, neurons, READ}, {x, inputs, READ},
                               {m, weights, WRITTEN}, {v, squares(job, weights), WRITTEN}));
}

int WARRIORDML_CALL DML_UpdateWeightsMomentum(DmlHandle ctx, int wHandle, int gHandle, int iHandle,
                                              int dwHandle, int inputs, double learningRate,
                                              double momentum, int neurons) {
    return update_dense(ctx, by_momentum(learningRate, momentum), wHandle, gHandle, iHandle,
                        dwHandle, -1, inputs, neurons);
}

int WARRIORDML_CALL DML_UpdateWeightsAdam(DmlHandle ctx, int wHandle, int gHandle, int iHandle,
                                          int mHandle, int vHandle, int inputs, double lt,
                                          double b1, double b2, int neurons) {
    return update_dense(ctx, by_adam(lt, b1, b2), wHandle, gHandle, iHandle, mHandle, vHandle,
                        inputs, neurons);
}

/* ---- Convolution ---- */

/* Adds the sizes of a sliding window to a job. False if one is not positive. */
static bool slide(dml_job *job, int inputs, int step, int window, int filters) {
    job->inputs = inputs;
    job->stride = step;
    job->window = window;
    job->units = filters;
    return inputs > 0 && step > 0 && window > 0 && filters > 0;
}

int WARRIORDML_CALL DML_FeedForwardConv(DmlHandle ctx, int wHandle, int iHandle, int oHandle,
                                        int inputs, int step, int windowIn, int windowOut,
                                        int activation, int positions) {
    dml_job job = {DML_CONV, .positions = positions, .activation = activation};
    if (!slide(&job, inputs, step, windowIn, windowOut) || positions < 1) return 0;
    const double outputs = (double)positions * windowOut;
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({oHandle, outputs, WRITTEN},
                               {wHandle, (windowIn + 1.0) * windowOut, READ},
                               {iHandle, inputs, READ}));
}

int WARRIORDML_CALL DML_CalcHiddenGradientConv(DmlHandle ctx, int wHandle, int gHandle, int oHandle,
                                               int igHandle, int outputs, int step, int windowIn,
                                               int windowOut, int activation, int inputCount) {
    dml_job job = {DML_CONV_GRADIENT, .activation = activation};
    if (!slide(&job, inputCount, step, windowIn, windowOut) || outputs < 1) return 0;
    job.positions = outputs / windowOut;
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({igHandle, inputCount, WRITTEN | SHARED},
                               {wHandle, (windowIn + 1.0) * windowOut, READ},
                               {gHandle, outputs, READ}, {oHandle, inputCount, SHARED}));
}

static int update_conv(DmlHandle ctx, dml_job job, int w, int g, int x, int m, int v, int inputs,
                       int window, int filters, int step) {
    if (!slide(&job, inputs, step, window, filters)) return 0;
    dml_context *self = dml_context_of(ctx);
    /* No count of positions is passed: take those that cover the inputs, and that `g` holds. */
    const int64_t covering = inputs > window ? (inputs - window - 1) / step + 2 : 1;
    const int64_t held = dml_length(self, g) / filters;
    const double weights = (window + 1.0) * filters;
    job.operation = DML_CONV_UPDATE;
    job.positions = (uint)(held < covering ? held : covering);
    return dml_launch(self, job,
                      OPERANDS({w, weights, WRITTEN}, {g, filters, READ}, {x, inputs, READ},
                               {m, weights, WRITTEN}, {v, squares(job, weights), WRITTEN}));
}

int WARRIORDML_CALL DML_UpdateWeightsConvMomentum(DmlHandle ctx, int wHandle, int gHandle,
                                                  int iHandle, int dwHandle, int inputs,
                                                  double learningRate, double momentum,
                                                  int windowIn, int windowOut, int step) {
    return update_conv(ctx, by_momentum(learningRate, momentum), wHandle, gHandle, iHandle,
                       dwHandle, -1, inputs, windowIn, windowOut, step);
}

int WARRIORDML_CALL DML_UpdateWeightsConvAdam(DmlHandle ctx, int wHandle, int gHandle, int iHandle,
                                              int mHandle, int vHandle, int inputs, double lt,
                                              double b1, double b2, int windowIn, int windowOut,
                                              int step) {
    return update_conv(ctx, by_adam(lt, b1, b2), wHandle, gHandle, iHandle, mHandle, vHandle,
                       inputs, windowIn, windowOut, step);
}

/* ---- Pooling ---- */

int WARRIORDML_CALL DML_FeedForwardProof(DmlHandle ctx, int iHandle, int oHandle, int inputs,
                                         int window, int step, int outputs) {
    dml_job job = {DML_POOL, .positions = outputs};
    if (!slide(&job, inputs, step, window, 1) || outputs < 1) return 0;
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({oHandle, outputs, WRITTEN}, {iHandle, inputs, READ}));
}

int WARRIORDML_CALL DML_CalcInputGradientProof(DmlHandle ctx, int iHandle, int gHandle, int oHandle,
                                               int igHandle, int outputs, int window, int step,
                                               int inputs) {
    dml_job job = {DML_POOL_GRADIENT, .positions = outputs};
    if (!slide(&job, inputs, step, window, 1) || outputs < 1) return 0;
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({igHandle, inputs, WRITTEN | SHARED}, {iHandle, inputs, SHARED},
                               {gHandle, outputs, READ}, {oHandle, outputs, READ}));
}

/* ---- LSTM ---- */

static double lstm_weights(int units, int inputs) {
    return 4.0 * units * (1.0 + units + inputs);
}

int WARRIORDML_CALL DML_LSTMGates(DmlHandle ctx, int wHandle, int hiddenPrevHandle,
                                  int inputsHandle, int concatenatedHandle, int hiddenSize,
                                  int inputSize) {
    if (hiddenSize < 1 || inputSize < 1) return 0;
    const dml_job job = {DML_GATES, .inputs = inputSize, .units = hiddenSize};
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({concatenatedHandle, 4.0 * hiddenSize, WRITTEN},
                               {wHandle, lstm_weights(hiddenSize, inputSize), READ},
                               {hiddenPrevHandle, hiddenSize, READ},
                               {inputsHandle, inputSize, READ}));
}

int WARRIORDML_CALL DML_LSTMState(DmlHandle ctx, int concatenatedHandle, int memoryHandle,
                                  int hiddenPrevHandle, int hiddenCacheHandle, int outputHandle,
                                  int hiddenSize) {
    if (hiddenSize < 1) return 0;
    return dml_launch(dml_context_of(ctx), (dml_job){DML_STATE, .units = hiddenSize},
                      OPERANDS({outputHandle, hiddenSize, WRITTEN | SHARED},
                               {concatenatedHandle, 4.0 * hiddenSize, READ},
                               {memoryHandle, 2.0 * hiddenSize, WRITTEN},
                               {hiddenPrevHandle, hiddenSize, WRITTEN | SHARED},
                               {hiddenCacheHandle, hiddenSize, WRITTEN}));
}

int WARRIORDML_CALL DML_LSTMGateGradient(DmlHandle ctx, int gradientHandle, int memoryHandle,
                                         int concatenatedHandle, int concatenatedGradientHandle,
                                         int hiddenSize) {
    if (hiddenSize < 1) return 0;
    const dml_job job = {DML_GATE_GRADIENT, .units = hiddenSize};
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({concatenatedGradientHandle, 4.0 * hiddenSize, WRITTEN},
                               {gradientHandle, hiddenSize, READ},
                               {memoryHandle, 2.0 * hiddenSize, READ},
                               {concatenatedHandle, 4.0 * hiddenSize, READ}));
}

int WARRIORDML_CALL DML_LSTMWeightsGradient(DmlHandle ctx, int concatenatedGradientHandle,
                                            int hiddenCacheHandle, int inputsHandle,
                                            int weightsGradientHandle, int hiddenSize,
                                            int inputSize) {
    if (hiddenSize < 1 || inputSize < 1) return 0;
    const double weights = lstm_weights(hiddenSize, inputSize);
    const dml_job job = {DML_WEIGHTS_GRADIENT, .inputs = inputSize, .units = hiddenSize};
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({weightsGradientHandle, weights, WRITTEN},
                               {concatenatedGradientHandle, 4.0 * hiddenSize, READ},
                               {hiddenCacheHandle, hiddenSize, READ},
                               {inputsHandle, inputSize, READ}));
}

int WARRIORDML_CALL DML_LSTMInputsGradient(DmlHandle ctx, int concatenatedGradientHandle,
                                           int wHandle, int inputsGradientHandle, int hiddenSize,
                                           int inputSize) {
    if (hiddenSize < 1 || inputSize < 1) return 0;
    const dml_job job = {DML_INPUTS_GRADIENT, .inputs = inputSize, .units = hiddenSize};
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({inputsGradientHandle, inputSize, WRITTEN},
                               {concatenatedGradientHandle, 4.0 * hiddenSize, READ},
                               {wHandle, lstm_weights(hiddenSize, inputSize), READ}));
}

static int update_lstm(DmlHandle ctx, dml_job job, int w, int g, int m, int v, int total) {
    if (total < 1) return 0;
    job.operation = DML_LSTM_UPDATE;
    return dml_launch(dml_context_of(ctx), job,
                      OPERANDS({w, total, WRITTEN}, {g, total, READ}, {g, total, READ},
                               {m, total, WRITTEN}, {v, squares(job, total), WRITTEN}));
}

int WARRIORDML_CALL DML_LSTMUpdateWeightsAdam(DmlHandle ctx, int wHandle, int weightsGradientHandle,
                                              int mHandle, int vHandle, double l, double b1,
                                              double b2, int total) {
    return update_lstm(ctx, by_adam(l, b1, b2), wHandle, weightsGradientHandle, mHandle, vHandle,
                       total);
}

int WARRIORDML_CALL DML_LSTMUpdateWeightsMomentum(DmlHandle ctx, int wHandle,
                                                  int weightsGradientHandle, int dwHandle,
                                                  double learningRate, double momentum, int total) {
    return update_lstm(ctx, by_momentum(learningRate, momentum), wHandle, weightsGradientHandle,
                       dwHandle, -1, total);
}
