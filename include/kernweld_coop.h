/* Counterparts of Slang's cooperative vectors and of its FeedForwardLayer: small matrices of f16 in
 * the caller's own storage, with layers chained by hand. They are part of libkernweld, and
 * kernweld.h's rules hold here too. examples/slang_mlp.c is a whole program.
 *
 * Arrays hold f16. A vector is (n), or (batch, n) for many samples at once; the vectors of a call
 * have the same batch. Sums are kept in f32, and rounded once. Calls are queued, and so no update
 * of a gradient is lost, whatever thread makes it. A result overlaps no input unless a call says
 * so. */
#ifndef KERNWELD_COOP_H
#define KERNWELD_COOP_H

#include "kernweld.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Halves --------------------------------------------------------------------------------- */

/* IEEE binary16, in host memory. Rounding is to nearest, ties to even. */
KW_API void KW_CALL kw_floats_to_halves(const float *floats, uint16_t *halves, int64_t count);
KW_API void KW_CALL kw_halves_to_floats(const uint16_t *halves, float *floats, int64_t count);

/* ---- Storage -------------------------------------------------------------------------------- */

typedef int32_t kw_coop_layout;
enum {
    KW_COOP_ROW_MAJOR = 0,
    KW_COOP_COLUMN_MAJOR = 1,
    KW_COOP_TRAINING_OPTIMAL = 2 /* opaque, and ignores the stride; zero bytes are zeros */
};

/* The bytes of a matrix whose rows, or columns, start `stride` bytes apart; 0 packs them. Returns
 * -1 if kw_coop_wrap would refuse these. */
KW_API int64_t KW_CALL kw_coop_size(int64_t rows, int64_t columns, kw_coop_layout layout,
                                    int64_t stride);

/* As kw_array_wrap, for such a matrix. The array is (rows, columns) whatever the layout. */
KW_API kw_status KW_CALL kw_coop_wrap(kw_context *context, int64_t rows, int64_t columns,
                                      kw_coop_layout layout, int64_t stride, void *data,
                                      int32_t flags, kw_array **matrix);

/* Copies between arrays of one shape, and so from one layout to another. */
KW_API kw_status KW_CALL kw_coop_convert(kw_context *context, const kw_array *from, kw_array *to);

/* Where one layer's blocks start, in bytes. The weights and their gradient are row-major. */
typedef struct kw_coop_places {
    int64_t weights, biases;
    int64_t weight_gradient, bias_gradient;
    int64_t optimal_weight_gradient;
} kw_coop_places;

/* Plans one buffer for `layers` layers, whose sizes are the layers + 1 `widths`. Each block starts
 * at a multiple of 64 bytes. All the parameters come first, then their gradients in the same
 * pattern, then the training-optimal ones. Returns the buffer's size, or -1 for a bad argument. */
KW_API int64_t KW_CALL kw_coop_plan(int32_t layers, const int64_t *widths, kw_coop_places *places);

/* ---- Primitives ----------------------------------------------------------------------------- */

/* y = matrix * x + bias, for a matrix of (outputs, inputs). `bias` is (outputs), or NULL. */
KW_API kw_status KW_CALL kw_coop_multiply(kw_context *context, const kw_array *matrix,
                                          const kw_array *x, const kw_array *bias, kw_array *y);

/* matrix[o][i] += a[o] * b[i], and sum[o] += a[o], for every sample. */
KW_API kw_status KW_CALL kw_coop_add_outer(kw_context *context, const kw_array *a,
                                           const kw_array *b, kw_array *matrix);
KW_API kw_status KW_CALL kw_coop_add_vector(kw_context *context, const kw_array *a, kw_array *sum);

/* Element by element, on arrays of one shape. `out` may be the same array as an input. */
KW_API kw_status KW_CALL kw_coop_max(kw_context *context, const kw_array *a, const kw_array *b,
                                     kw_array *out);
KW_API kw_status KW_CALL kw_coop_add(kw_context *context, const kw_array *a, const kw_array *b,
                                     kw_array *out);
KW_API kw_status KW_CALL kw_coop_scale(kw_context *context, const kw_array *a, double factor,
                                       kw_array *out);

/* ---- Layers --------------------------------------------------------------------------------- */

typedef struct kw_coop_layer {
    int64_t size;
    const kw_array *weights; /* (outputs, inputs) */
    kw_array *weight_gradient;
    const kw_array *biases; /* (outputs) */
    kw_array *bias_gradient;
    /* From 0 to 1, and rounded to f16. Default 0.001 */
    double slope;
    /* Default NaN: `slope`, which gives the true gradient. Slang's example has 0.01. */
    double backward_slope;
} kw_coop_layer;

KW_API void KW_CALL kw_coop_layer_init(kw_coop_layer *layer, int64_t size);

/* FeedForwardLayer's eval: y = max(z, slope * z), where z = weights * x + biases. */
KW_API kw_status KW_CALL kw_coop_eval(kw_context *context, const kw_coop_layer *layer,
                                      const kw_array *x, kw_array *y);

/* Its evalBwd. It finds y again, and d = y < 0 ? backward_slope * y_gradient : y_gradient. It adds
 * d * x^T and d to the layer's gradients, and sets `x_gradient`, unless that is NULL, to
 * weights^T * d. */
KW_API kw_status KW_CALL kw_coop_eval_backward(kw_context *context, const kw_coop_layer *layer,
                                               const kw_array *x, const kw_array *y_gradient,
                                               kw_array *x_gradient);

/* ---- Training ------------------------------------------------------------------------------- */

/* Sets `gradient` to 2 * (out - target), and `largest`, of rank 0 and any float type, to the
 * largest sum of (out - target)^2 of any sample; NaN if one is. Either may be NULL. */
KW_API kw_status KW_CALL kw_coop_squared_error(kw_context *context, const kw_array *out,
                                               const kw_array *target, kw_array *gradient,
                                               kw_array *largest);

/* Each is rounded to f16. */
typedef struct kw_coop_adam_options {
    int64_t size;
    double learning_rate; /* default 0.01 */
    double beta1, beta2;  /* below 1; default 0.9 and 0.999 */
    double epsilon;       /* inside the root; positive, default 1e-7 */
} kw_coop_adam_options;

KW_API void KW_CALL kw_coop_adam_options_init(kw_coop_adam_options *options, int64_t size);

/* One step for each of `parameters`, (n), which also sets `gradients` to 0. `state` is i64 (n) and
 * starts as zeros: each element is the two moments as f16, and then the step count as i32.
 *
 * A parameter whose gradient is NaN is skipped, and an infinite gradient counts as 10000 of its
 * sign. The second moment stops at 65504. */
KW_API kw_status KW_CALL kw_coop_adam(kw_context *context, const kw_coop_adam_options *options,
                                      kw_array *parameters, kw_array *gradients, kw_array *state);

#ifdef __cplusplus
}
#endif

#endif
