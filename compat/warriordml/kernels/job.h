/* What the host tells the kernel. HLSL has no enum. */

#define DML_GROUP 64

#define DML_DENSE 0
#define DML_OUTPUT_GRADIENT 1
#define DML_DENSE_GRADIENT 2
#define DML_DENSE_UPDATE 3
#define DML_CONV 4
#define DML_CONV_GRADIENT 5
#define DML_CONV_UPDATE 6
#define DML_POOL 7
#define DML_POOL_GRADIENT 8
#define DML_GATES 9
#define DML_STATE 10
#define DML_GATE_GRADIENT 11
#define DML_WEIGHTS_GRADIENT 12
#define DML_INPUTS_GRADIENT 13
#define DML_LSTM_UPDATE 14

#define DML_MOMENTUM 1
#define DML_ADAM 2

/* Sizes are below 2^31, so the sum of two fits. */
struct dml_job {
    uint operation;
    uint first, end; /* of this launch's threads */
    uint inputs;
    uint units; /* neurons, filters or hidden units */
    uint window, stride, positions;
    uint activation;
    uint optimizer; /* 0, but for an update; momentum's factor is b1 */
    float rate, b1, b2;
};

#if !defined(HLSL)
typedef struct dml_job dml_job;
#endif
