// WarriorDML.dll for MQL5. docs/warriordml.md is the reference.
#ifndef WARRIORDML_MQH
#define WARRIORDML_MQH

#define DML_OK 0
#define DML_NO_FACTORY 1
#define DML_NO_ADAPTER 2
#define DML_NO_QUEUE 3
#define DML_NO_ALLOCATOR 4
#define DML_NO_LIST 5
#define DML_NO_FENCE 6
#define DML_NO_EVENT 7
#define DML_NO_KERNELS 8
#define DML_DEVICE_LOST 9

#define DML_TANH 0
#define DML_SIGMOID 1
#define DML_PRELU 2

#import "WarriorDML.dll"
long DML_Init(int &outError);
void DML_Shutdown(long ctx);
int DML_GetLastError(long ctx);
int DML_BufferCreate(long ctx, int elementCount);
int DML_BufferWrite(long ctx, int handle, const double &data, int count);
int DML_BufferRead(long ctx, int handle, double &data, int count);
void DML_BufferFree(long ctx, int handle);
int DML_FeedForward(long ctx, int wHandle, int iHandle, int oHandle, int inputs, int activation);
int DML_CalcOutputGradient(long ctx, int tHandle, int oHandle, int igHandle, int activation,
                           int count);
int DML_CalcHiddenGradient(long ctx, int wHandle, int gHandle, int oHandle, int igHandle,
                           int outputs, int activation, int count);
int DML_UpdateWeightsMomentum(long ctx, int wHandle, int gHandle, int iHandle, int dwHandle,
                              int inputs, double learningRate, double momentum, int neurons);
int DML_UpdateWeightsAdam(long ctx, int wHandle, int gHandle, int iHandle, int mHandle, int vHandle,
                          int inputs, double lt, double b1, double b2, int neurons);
int DML_FeedForwardConv(long ctx, int wHandle, int iHandle, int oHandle, int inputs, int step,
                        int windowIn, int windowOut, int activation, int positions);
int DML_CalcHiddenGradientConv(long ctx, int wHandle, int gHandle, int oHandle, int igHandle,
                               int outputs, int step, int windowIn, int windowOut, int activation,
                               int inputCount);
int DML_UpdateWeightsConvMomentum(long ctx, int wHandle, int gHandle, int iHandle, int dwHandle,
                                  int inputs, double learningRate, double momentum, int windowIn,
                                  int windowOut, int step);
int DML_UpdateWeightsConvAdam(long ctx, int wHandle, int gHandle, int iHandle, int mHandle,
                              int vHandle, int inputs, double lt, double b1, double b2,
                              int windowIn, int windowOut, int step);
int DML_LSTMGates(long ctx, int wHandle, int hiddenPrevHandle, int inputsHandle,
                  int concatenatedHandle, int hiddenSize, int inputSize);
int DML_LSTMState(long ctx, int concatenatedHandle, int memoryHandle, int hiddenPrevHandle,
                  int hiddenCacheHandle, int outputHandle, int hiddenSize);
int DML_LSTMGateGradient(long ctx, int gradientHandle, int memoryHandle, int concatenatedHandle,
                         int concatenatedGradientHandle, int hiddenSize);
int DML_LSTMWeightsGradient(long ctx, int concatenatedGradientHandle, int hiddenCacheHandle,
                            int inputsHandle, int weightsGradientHandle, int hiddenSize,
                            int inputSize);
int DML_LSTMInputsGradient(long ctx, int concatenatedGradientHandle, int wHandle,
                           int inputsGradientHandle, int hiddenSize, int inputSize);
int DML_LSTMUpdateWeightsAdam(long ctx, int wHandle, int weightsGradientHandle, int mHandle,
                              int vHandle, double l, double b1, double b2, int total);
int DML_LSTMUpdateWeightsMomentum(long ctx, int wHandle, int weightsGradientHandle, int dwHandle,
                                  double learningRate, double momentum, int total);
int DML_FeedForwardProof(long ctx, int iHandle, int oHandle, int inputs, int window, int step,
                         int outputs);
int DML_CalcInputGradientProof(long ctx, int iHandle, int gHandle, int oHandle, int igHandle,
                               int outputs, int window, int step, int inputs);
#import

#endif
