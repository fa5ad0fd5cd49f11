/* Kernweld's neural networks. They are part of libkernweld, and kernweld.h's rules hold here too.
 * docs/networks.md gives the grammar of descriptions, and the layers' definitions.
 *
 *     kw_net_create(context, "dense 256 relu, dense 10", 1, (int64_t[]){784}, NULL, &net);
 *     kw_train_options_init(&training, sizeof training);
 *     training.loss = KW_CROSS_ENTROPY;
 *     kw_net_fit(net, images, labels, &training, NULL);
 *     kw_net_predict(net, others, NULL, scores);
 *
 * Every array of samples has a leading batch axis, and channels come last. Inputs may have any type
 * and strides; results are f64, f32 or f16, and overlap no input. */
#ifndef KERNWELD_NN_H
#define KERNWELD_NN_H

#include "kernweld.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kw_net kw_net;
typedef struct kw_layer kw_layer;

enum {
    KW_MAX_SAMPLE_RANK = 3, /* (features), (steps, channels) or (height, width, channels) */
    KW_MAX_LAYERS = 256,
    KW_TENSOR_NAME_SIZE = 64 /* a buffer of this size holds any tensor's name */
};

/* ---- Options -------------------------------------------------------------------------------- */

typedef struct kw_net_options {
    int64_t size;
    uint64_t seed; /* of the first weights, the shuffling and the dropout; default 0 */
    /* 32 (the default) or 64. With 16, a network of dense layers runs fused in f16 where the device
     * takes its shape, on f32 master weights; any other runs in f32. */
    int64_t precision;
    /* For descriptions from strangers: one whose weights, biases and scaled channels are more than
     * this many is refused before they take memory. Default INT64_MAX. */
    int64_t most_values;
} kw_net_options;

KW_API void KW_CALL kw_net_options_init(kw_net_options *options, int64_t size);

/* Both are means over the batch, as PyTorch's are. */
typedef int32_t kw_loss_kind;
enum {
    /* Targets have the output's shape, and the mean is over its elements. */
    KW_SQUARED_ERROR = 0,
    /* The output's last axis holds logits. Targets lack that axis, and are whole numbers from 0. */
    KW_CROSS_ENTROPY = 1
};

/* As torch.optim's SGD, Adam and AdamW. */
typedef int32_t kw_optimizer;
enum { KW_MOMENTUM = 0, KW_ADAM = 1, KW_ADAMW = 2 };

typedef struct kw_train_options {
    int64_t size;
    kw_loss_kind loss;      /* default KW_SQUARED_ERROR */
    kw_optimizer optimizer; /* default KW_ADAM */
    double learning_rate;   /* default 0.001 */
    double momentum;        /* also Adam's beta1; in [0, 1), default 0.9 */
    double beta2;           /* in [0, 1), default 0.999 */
    double epsilon;         /* positive; default 1e-8 */
    double weight_decay;    /* default NaN: 0.01 for KW_ADAMW, else 0 */
    /* For kw_net_fit alone: */
    int64_t epochs;     /* default 1 */
    int64_t batch_size; /* default 128; an epoch's last batch may be shorter */
    int64_t shuffle;    /* nonzero, the default: each epoch takes the samples in a new order */
} kw_train_options;

KW_API void KW_CALL kw_train_options_init(kw_train_options *options, int64_t size);

/* ---- Networks ------------------------------------------------------------------------------- */

/* Waits. `input_shape` is that of one sample. A bad description is KW_INVALID, and the message
 * names the layer. */
KW_API kw_status KW_CALL kw_net_create(kw_context *context, const char *description,
                                       int32_t input_rank, const int64_t *input_shape,
                                       const kw_net_options *options, kw_net **net);

KW_API void KW_CALL kw_net_destroy(kw_net *net);

/* What kw_net_create was given. `options` is NULL, or was filled by its `_init`. Returns the buffer
 * size that holds the whole description. */
KW_API int64_t KW_CALL kw_net_describe(const kw_net *net, char *description,
                                       int64_t description_size, kw_net_options *options);

/* These return the rank of one sample, and fill up to KW_MAX_SAMPLE_RANK extents unless `shape` is
 * NULL. */
KW_API int32_t KW_CALL kw_net_input_shape(const kw_net *net, int64_t *shape);
KW_API int32_t KW_CALL kw_net_output_shape(const kw_net *net, int64_t *shape);

/* Queued. Trains on at least one sample. `losses` is NULL, or a vector that takes each epoch's mean
 * loss. A trailing axis of 1 is optional in `x` and `y`, here and below.
 *
 * Whatever stops it (cancelling, a bad label, a loss or gradient that is not finite), the network
 * is left as its last good step left it. The next fit counts the rest of that epoch as its first,
 * and so gives the same bits as if nothing had stopped. Changing between momentum and either Adam
 * starts the optimiser afresh. */
KW_API kw_status KW_CALL kw_net_fit(kw_net *net, const kw_array *x, const kw_array *y,
                                    const kw_train_options *options, kw_array *losses);

/* One step of the optimiser on one batch; a step that fails changes nothing. It runs on the calling
 * thread, after earlier work, and allocates only for a batch larger than any before it, or for
 * arrays that it must copy to the device. `loss` takes the loss before the step.
 *
 * With `loss` NULL, a fused step does not wait for the GPU. If such a step fails, those after it do
 * nothing, and the network's next call that does wait, or its next queued work, reports it. */
KW_API kw_status KW_CALL kw_net_step(kw_net *net, const kw_array *x, const kw_array *y,
                                     const kw_train_options *options, double *loss);

/* A stream gives a network of LSTM and dense layers one time step a call: `x` and `out` lack the
 * axis of steps, and the network keeps the state of each row of the batch. */
enum {
    KW_STREAM_NONE = 0,    /* whole samples; the stream's state is left alone */
    KW_STREAM_START = 1,   /* from a state of zeros */
    KW_STREAM_CONTINUE = 2 /* from where the last step left off, with as many rows */
};

typedef struct kw_predict_options {
    int64_t size;
    int64_t stream; /* default KW_STREAM_NONE */
} kw_predict_options;

KW_API void KW_CALL kw_predict_options_init(kw_predict_options *options, int64_t size);

/* Queued. Runs any number of samples, without dropout. An overflow of f16 is KW_LIMIT. */
KW_API kw_status KW_CALL kw_net_predict(kw_net *net, const kw_array *x,
                                        const kw_predict_options *options, kw_array *out);

/* Queued. The loss that training would see, but without dropout, into `loss` of rank 0. Of the
 * options, only `loss` counts. */
KW_API kw_status KW_CALL kw_net_evaluate(kw_net *net, const kw_array *x, const kw_array *y,
                                         const kw_train_options *options, kw_array *loss);

/* Queued. The gradient of sum(out_gradient * prediction) by `x`, in at least f32. A NULL
 * `out_gradient` is all ones. */
KW_API kw_status KW_CALL kw_net_input_gradient(kw_net *net, const kw_array *x,
                                               const kw_array *out_gradient, kw_array *x_gradient);

/* ---- A network's tensors ---------------------------------------------------------------------
 *
 * A network is its description, input shape and options, and these. Writing them all into a new one
 * makes a copy that trains on with the same bits. */

typedef int32_t kw_tensor_kind;
enum {
    /* Named and laid out as in the matching torch.nn.Sequential: "0.weight", "0.bias", "2.weight".
     */
    KW_TENSOR_PARAMETER = 0,
    /* "input.offset", "input.scale", "output.offset" and "output.scale": f64 vectors along a
     * sample's last axis, at first 0 and 1. The layers see (x - offset) / scale, and a prediction
     * is their result * scale + offset. Squared error is measured before that, on targets scaled to
     * match.
     */
    KW_TENSOR_SCALING = 1,
    /* The optimiser's moments, as "0.weight.exp_avg" (also momentum's buffer) and
     * "0.weight.exp_avg_sq"; and i64 counters of rank 0, such as "training.step". */
    KW_TENSOR_TRAINING = 2
};

/* Describes tensor `position`, counted from 0, or returns KW_LIMIT past the last. `shape` takes up
 * to 4 extents. Any pointer may be NULL. */
KW_API kw_status KW_CALL kw_net_tensor(const kw_net *net, int64_t position, char *name,
                                       int64_t name_size, kw_tensor_kind *kind, kw_type *type,
                                       int32_t *rank, int64_t *shape);

/* These wait, and copy as kw_array_read and kw_array_write do. A value that is not finite, or is
 * out of its range (a scale of 0, a negative counter), is refused. */
KW_API kw_status KW_CALL kw_net_read(kw_net *net, const char *name, kw_type type, void *host,
                                     int64_t count);
KW_API kw_status KW_CALL kw_net_write(kw_net *net, const char *name, kw_type type, const void *host,
                                      int64_t count);

/* ---- Layers, losses and optimisers alone -----------------------------------------------------
 *
 * These work on the caller's arrays, and keep no values of their own. */

/* One layer with its activation, as in "conv 8 3x3 relu". Of the options, only `precision` counts.
 */
KW_API kw_status KW_CALL kw_layer_create(kw_context *context, const char *description,
                                         int32_t input_rank, const int64_t *input_shape,
                                         const kw_net_options *options, kw_layer **layer);

KW_API void KW_CALL kw_layer_destroy(kw_layer *layer);

/* As kw_net_output_shape. */
KW_API int32_t KW_CALL kw_layer_output_shape(const kw_layer *layer, int64_t *shape);

/* The same for a parameter, of up to 4 axes; -1 past the last. Order and layout are PyTorch's:
 * weight and bias, or an LSTM's weight_ih, weight_hh, bias_ih and bias_hh. */
KW_API int32_t KW_CALL kw_layer_parameter_shape(const kw_layer *layer, int32_t position,
                                                int64_t *shape);

typedef struct kw_layer_options {
    int64_t size;
    int64_t training; /* nonzero: dropout drops. Default 0 */
    uint64_t seed;    /* of what it drops */
    /* An LSTM's hidden and cell state before the first step, (2, batch, units). The forward call
     * replaces it with the state after the last. Default NULL: zeros */
    kw_array *state;
} kw_layer_options;

KW_API void KW_CALL kw_layer_options_init(kw_layer_options *options, int64_t size);

/* Queued. `parameters` lists all of the layer's, and may be NULL if it has none. */
KW_API kw_status KW_CALL kw_layer_forward(kw_layer *layer, const kw_array *const *parameters,
                                          const kw_array *x, const kw_layer_options *options,
                                          kw_array *out);

/* Queued. Repeats the forward pass, and overwrites the gradients of sum(out_gradient * out). Those
 * that are not wanted may be NULL, as may the whole list. */
KW_API kw_status KW_CALL kw_layer_backward(kw_layer *layer, const kw_array *const *parameters,
                                           const kw_array *x, const kw_array *out_gradient,
                                           const kw_layer_options *options, kw_array *x_gradient,
                                           kw_array *const *parameter_gradients);

/* Queued. The loss of `out`, which is not empty, into `loss` of rank 0; and its gradient by `out`.
 * Either may be NULL. It is computed in f64 if `out` is f64, else in f32. Of the options, only
 * `loss` counts. */
KW_API kw_status KW_CALL kw_loss(kw_context *context, const kw_array *out, const kw_array *targets,
                                 const kw_train_options *options, kw_array *loss,
                                 kw_array *out_gradient);

/* Queued. Takes step number `step`, counted from 1. The moments start as zeros, and have the type
 * (f64 or f32) and shape of `parameters`; momentum takes NULL for the second. */
KW_API kw_status KW_CALL kw_optimize(kw_context *context, const kw_array *gradient, int64_t step,
                                     const kw_train_options *options, kw_array *parameters,
                                     kw_array *first_moment, kw_array *second_moment);

#ifdef __cplusplus
}
#endif

#endif
