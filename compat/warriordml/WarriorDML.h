/* WarriorDML: the neural-network kernels of the Warrior_EA trading robot, for MQL5 to import.
 * docs/warriordml.md gives each function's formula, and the length that each buffer needs.
 *
 * Callers pass doubles; buffers and arithmetic are f32. Contexts share nothing, and each is for one
 * thread at a time. Unless it says otherwise, a function returns 1, or 0 for a failure. */
#ifndef WARRIORDML_H
#define WARRIORDML_H

#if defined(_WIN32)
#define WARRIORDML_API
#define WARRIORDML_CALL __stdcall
#else
#define WARRIORDML_API __attribute__((visibility("default")))
#define WARRIORDML_CALL
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef long long DmlHandle;

/* Errors. DML_Init gives the stage that failed. */
enum {
    DML_OK = 0,
    DML_NO_FACTORY = 1,
    DML_NO_ADAPTER = 2,
    DML_NO_QUEUE = 3,
    DML_NO_ALLOCATOR = 4,
    DML_NO_LIST = 5,
    DML_NO_FENCE = 6,
    DML_NO_EVENT = 7,
    DML_NO_KERNELS = 8,
    DML_DEVICE_LOST = 9 /* every later call on the context fails */
};

/* Activations. Any other number is the identity. */
enum { DML_TANH = 0, DML_SIGMOID = 1, DML_PRELU = 2 };

/* Opens a Direct3D 12 GPU, or the device that the variable KERNWELD_DEVICE names. Returns 0 if it
 * cannot. `outError` may be NULL. */
WARRIORDML_API DmlHandle WARRIORDML_CALL DML_Init(int *outError);
WARRIORDML_API void WARRIORDML_CALL DML_Shutdown(DmlHandle ctx);

/* DML_OK or DML_DEVICE_LOST. A call that refuses its arguments does not change it. */
WARRIORDML_API int WARRIORDML_CALL DML_GetLastError(DmlHandle ctx);

/* Returns the handle, from 0 up, of a buffer of zeros; or -1. */
WARRIORDML_API int WARRIORDML_CALL DML_BufferCreate(DmlHandle ctx, int elementCount);

/* These two take the first `count` elements. */
WARRIORDML_API int WARRIORDML_CALL DML_BufferWrite(DmlHandle ctx, int handle, const double *data,
                                                   int count);
WARRIORDML_API int WARRIORDML_CALL DML_BufferRead(DmlHandle ctx, int handle, double *data,
                                                  int count);
WARRIORDML_API void WARRIORDML_CALL DML_BufferFree(DmlHandle ctx, int handle);

/* ---- Dense layers ---- */

WARRIORDML_API int WARRIORDML_CALL DML_FeedForward(DmlHandle ctx, int wHandle, int iHandle,
                                                   int oHandle, int inputs, int activation);
WARRIORDML_API int WARRIORDML_CALL DML_CalcOutputGradient(DmlHandle ctx, int tHandle, int oHandle,
                                                          int igHandle, int activation, int count);
WARRIORDML_API int WARRIORDML_CALL DML_CalcHiddenGradient(DmlHandle ctx, int wHandle, int gHandle,
                                                          int oHandle, int igHandle, int outputs,
                                                          int activation, int count);
WARRIORDML_API int WARRIORDML_CALL DML_UpdateWeightsMomentum(DmlHandle ctx, int wHandle,
                                                             int gHandle, int iHandle, int dwHandle,
                                                             int inputs, double learningRate,
                                                             double momentum, int neurons);
WARRIORDML_API int WARRIORDML_CALL DML_UpdateWeightsAdam(DmlHandle ctx, int wHandle, int gHandle,
                                                         int iHandle, int mHandle, int vHandle,
                                                         int inputs, double lt, double b1,
                                                         double b2, int neurons);

/* ---- Convolution in one dimension: `windowOut` filters of `windowIn` taps ---- */

WARRIORDML_API int WARRIORDML_CALL DML_FeedForwardConv(DmlHandle ctx, int wHandle, int iHandle,
                                                       int oHandle, int inputs, int step,
                                                       int windowIn, int windowOut, int activation,
                                                       int positions);
WARRIORDML_API int WARRIORDML_CALL DML_CalcHiddenGradientConv(DmlHandle ctx, int wHandle,
                                                              int gHandle, int oHandle,
                                                              int igHandle, int outputs, int step,
                                                              int windowIn, int windowOut,
                                                              int activation, int inputCount);
WARRIORDML_API int WARRIORDML_CALL DML_UpdateWeightsConvMomentum(
    DmlHandle ctx, int wHandle, int gHandle, int iHandle, int dwHandle, int inputs,
    double learningRate, double momentum, int windowIn, int windowOut, int step);
WARRIORDML_API int WARRIORDML_CALL DML_UpdateWeightsConvAdam(DmlHandle ctx, int wHandle,
                                                             int gHandle, int iHandle, int mHandle,
                                                             int vHandle, int inputs, double lt,
                                                             double b1, double b2, int windowIn,
                                                             int windowOut, int step);

/* ---- LSTM, trained through one step of time ---- */

WARRIORDML_API int WARRIORDML_CALL DML_LSTMGates(DmlHandle ctx, int wHandle, int hiddenPrevHandle,
                                                 int inputsHandle, int concatenatedHandle,
                                                 int hiddenSize, int inputSize);
WARRIORDML_API int WARRIORDML_CALL DML_LSTMState(DmlHandle ctx, int concatenatedHandle,
                                                 int memoryHandle, int hiddenPrevHandle,
                                                 int hiddenCacheHandle, int outputHandle,
                                                 int hiddenSize);
WARRIORDML_API int WARRIORDML_CALL DML_LSTMGateGradient(DmlHandle ctx, int gradientHandle,
                                                        int memoryHandle, int concatenatedHandle,
                                                        int concatenatedGradientHandle,
                                                        int hiddenSize);
WARRIORDML_API int WARRIORDML_CALL DML_LSTMWeightsGradient(DmlHandle ctx,
                                                           int concatenatedGradientHandle,
                                                           int hiddenCacheHandle, int inputsHandle,
                                                           int weightsGradientHandle,
                                                           int hiddenSize, int inputSize);
WARRIORDML_API int WARRIORDML_CALL DML_LSTMInputsGradient(DmlHandle ctx,
                                                          int concatenatedGradientHandle,
                                                          int wHandle, int inputsGradientHandle,
                                                          int hiddenSize, int inputSize);
WARRIORDML_API int WARRIORDML_CALL DML_LSTMUpdateWeightsAdam(DmlHandle ctx, int wHandle,
                                                             int weightsGradientHandle, int mHandle,
                                                             int vHandle, double l, double b1,
                                                             double b2, int total);
WARRIORDML_API int WARRIORDML_CALL DML_LSTMUpdateWeightsMomentum(DmlHandle ctx, int wHandle,
                                                                 int weightsGradientHandle,
                                                                 int dwHandle, double learningRate,
                                                                 double momentum, int total);

/* ---- Max pooling ---- */

WARRIORDML_API int WARRIORDML_CALL DML_FeedForwardProof(DmlHandle ctx, int iHandle, int oHandle,
                                                        int inputs, int window, int step,
                                                        int outputs);
WARRIORDML_API int WARRIORDML_CALL DML_CalcInputGradientProof(DmlHandle ctx, int iHandle,
                                                              int gHandle, int oHandle,
                                                              int igHandle, int outputs, int window,
                                                              int step, int inputs);

#ifdef __cplusplus
}
#endif

#endif
