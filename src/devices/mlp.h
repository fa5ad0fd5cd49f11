/* What a device does for a network of dense layers, all in one pass. Valid in C and in CUDA.
 *
 * A device may decline any network, and src/nn then goes layer by layer. src/nn gathers, converts
 * and scales the samples first, where they need it. The same job must give the same bits, so sums
 * over the batch are in a fixed order, and in at least f32.
 *
 * In f16, the inputs, the weights, each hidden layer's output and each scaled gradient by a layer's
 * sums are rounded to nearest before they enter a product. Sums are f32; biases may be rounded; the
 * last layer's output is not. An input, weight or hidden output that is infinite once rounded is an
 * overflow. NaN passes through every activation, and is no overflow. */
#ifndef KW_DEVICES_MLP_H
#define KW_DEVICES_MLP_H

#include "devices/training.h"

/* Each with its derivative, which is taken from the output y. */
typedef enum {
    KW_IDENTITY,
    KW_LEAKY,  /* z < 0 ? slope * z : z, and y > 0 ? 1 : slope. ReLU has slope 0 */
    KW_TANH,   /* 1 - y * y */
    KW_SIGMOID /* y * (1 - y) */
} kw_activation;

enum { KW_MOST_MLP_LAYERS = 16 };

typedef struct kw_mlp_layer {
    int64_t inputs, outputs; /* at least 1 */
    /* Where the dense (outputs, inputs) weights and the biases start among the parameters. Each is
     * a multiple of 16, and the gaps hold zeros. */
    int64_t weights, biases;
    int32_t activation; /* a kw_activation; the last layer may have one too */
    float slope;        /* in [0, 1] */
} kw_mlp_layer;

typedef struct kw_mlp_shape {
    int32_t count; /* at least 1 */
    bool half;     /* f16; otherwise all is f32 */
    int64_t parameter_count;
    kw_mlp_layer layers[KW_MOST_MLP_LAYERS];
} kw_mlp_shape;

/* A device's own state for one network: its packed weights, and room for partial sums. It counts
 * against the memory limit, and may grow only for a batch larger than any before it. */
typedef struct kw_mlp kw_mlp;

/* What both jobs have. Addresses are the device's. */
typedef struct kw_mlp_batch {
    int64_t rows;      /* at least 1 */
    const float *x;    /* dense (rows, inputs), aligned only to its elements */
    float *parameters; /* the master weights, aligned to 64 bytes */
    /* This is the first job, or someone else has written the parameters since the last. */
    bool repack;
    kw_ledger *ledger; /* has no fault when `infer` is called */
} kw_mlp_batch;

/* An overflow sets the ledger's fault to KW_FAULT_OVERFLOW; the rest of it is left alone. */
typedef struct kw_mlp_inference {
    kw_mlp_batch batch;
    float *out; /* dense (rows, outputs), aligned only to its elements */
} kw_mlp_inference;

/* Forward, loss, backward, kw_ledger_enter and, if that agrees, the optimiser.
 *
 * The backward pass starts from S * 2 * (y - target), or from S * (softmax(y) - one_hot(label)),
 * where S is 2^loss_scale in f16, as the ledger has it before the step, and 1 in f32. The gain that
 * makes its sums a mean is then 1 / (S * rows * outputs), or 1 / (S * rows). A gradient is bad
 * unless gain * |sum| < KW_GRADIENT_LIMIT. */
typedef struct kw_mlp_step {
    kw_mlp_batch batch;
    kw_loss_kind loss;
    const float *targets;  /* as `out` above; or (rows) labels, not yet checked */
    float *first, *second; /* the moments, laid out as the parameters are */
    kw_descent descent;
} kw_mlp_step;

/* No call waits for the device, heeds cancelling or counts progress. */
typedef struct kw_mlp_table {
    /* KW_UNSUPPORTED declines, and its message says why. The shape outlives the result. */
    kw_status (*create)(struct kw_device *device, const kw_mlp_shape *shape, kw_mlp **mlp,
                        kw_error *error);
    /* Like `release`, it may be called beside a running task, and with work in flight. */
    void (*destroy)(struct kw_device *device, kw_mlp *mlp);
    kw_status (*infer)(struct kw_device *device, kw_mlp *mlp, const kw_mlp_inference *job,
                       kw_error *error);
    kw_status (*step)(struct kw_device *device, kw_mlp *mlp, const kw_mlp_step *job,
                      kw_error *error);
} kw_mlp_table;

#endif
