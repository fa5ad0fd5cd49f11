/* One link of a network. Links are counted as torch.nn.Sequential counts its modules: an activation
 * is one, and so is the flattening ahead of a dense layer. A kind of module is a file here. */
#ifndef KW_NN_LAYERS_MODULE_H
#define KW_NN_LAYERS_MODULE_H

#include "devices/conv.h"
#include "devices/mlp.h"
#include "nn/algebra.h"

/* The shape of one sample. */
typedef struct kw_sample {
    int32_t rank;
    int64_t shape[KW_MAX_SAMPLE_RANK];
    bool steps;    /* an LSTM's sequence: a dense layer takes it step by step */
    int64_t inner; /* if above 1: so many channels come last here, but first in PyTorch */
} kw_sample;

int64_t kw_sample_count(const kw_sample *sample);

static inline int64_t kw_sample_last(const kw_sample *sample) {
    return sample->shape[sample->rank - 1];
}

/* `rows` samples, dense and on the device. */
kw_view kw_samples_at(const kw_algebra *algebra, char *data, int64_t rows, const kw_sample *sample);

enum { KW_MOST_PARAMETERS = 4, KW_MOST_SITES = 12 };

/* PyTorch has it as (shape[0], channels, the rest). It is stored with the channels last. */
typedef struct kw_parameter {
    const char *name;
    int32_t rank;
    int64_t shape[4];
    int64_t channels;
    int64_t fan_in;         /* it starts uniform within 1 / sqrt(fan_in) */
    int64_t count, offset;  /* among the chain's */
    char *value, *gradient; /* for this pass; a gradient is NULL if it is not wanted */
} kw_parameter;

typedef struct kw_pass {
    kw_algebra *algebra;
    int64_t rows;
    bool training;
    uint64_t key; /* of the dropout */
    /* Each LSTM's (2, rows, units), one after another. NULL: zeros. */
    char *state;
    bool keeps_state;
    const int64_t *places; /* of its rows in a batch that ranks share; or NULL */
} kw_pass;

typedef struct kw_module kw_module;

typedef struct kw_module_kind {
    /* From the settings and `in`, fills in `out` (at first a copy), the parameters and the needs.
     */
    kw_status (*shape)(kw_module *module, kw_error *error);
    void (*forward)(kw_module *module, const kw_pass *pass);
    /* Follows `forward`. It may spoil `dy`, and `dx` is NULL if it is not wanted. */
    void (*backward)(kw_module *module, const kw_pass *pass, char *dy, char *dx);
    bool takes_relu; /* its backward pass needs no `y`, and it can end with a ReLU */
} kw_module_kind;

struct kw_module {
    const kw_module_kind *kind;

    /* Settings. */
    int64_t units;                   /* or filters */
    int32_t dimensions;              /* of a window: 1, 2, or 0 to follow the input */
    kw_pair window, stride, padding; /* in one dimension, only x counts */
    bool sequence;
    int64_t truncate; /* 0: never */
    double fraction;  /* dropout's rate, or the leaky slope */
    kw_activation activation;
    kw_formula *formula, *formula_gradient; /* in place of that; of x, and of x and dy */

    kw_sample in, out;
    int32_t parameter_count;
    kw_parameter parameters[KW_MOST_PARAMETERS];
    /* Needs, in elements. */
    int64_t row_scratch, fixed_scratch, row_state;
    int64_t state_offset; /* the row_state of those before it */
    bool in_place;        /* y is x */
    bool relu;            /* the product applies the next module, or the last one applied this */

    char *x, *y, *scratch; /* for this pass */
    kw_buffer host_room;
    kw_inner_map *sites[KW_MOST_SITES];
};

extern const kw_module_kind kw_dense_kind, kw_conv_kind, kw_pool_kind, kw_lstm_kind,
    kw_dropout_kind, kw_activation_kind, kw_flatten_kind;

/* What kinds share. */

void kw_module_add_parameter(kw_module *module, kw_parameter parameter);

/* The gradient of a bias that was added to every row of a matrix, whose gradient is `dy`. */
void kw_bias_gradient(kw_algebra *algebra, kw_inner_map **site, const kw_parameter *bias,
                      const kw_view *dy);

/* For a window: settles its dimensions, and gives `out` its positions and `channels`. */
kw_status kw_module_slide(kw_module *module, int64_t channels, kw_error *error);

/* Samples under such a window, as (rows, height, width, channels). */
kw_view kw_images_at(const kw_module *module, const kw_pass *pass, char *data,
                     const kw_sample *sample);

#endif
