/* The screen's operands: points as f16 codes, in the frame of one part. */
#ifndef KW_DEVICES_CUDA_SKETCH_H
#define KW_DEVICES_CUDA_SKETCH_H

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/search.h"

/* The device's kw_sketch. Its arrays share one allocation on the GPU, which `centre` starts. */
typedef struct kw_gpu_sketch {
    kw_metric metric;
    double scale;
    int64_t bytes;
    double *centre;
    void *codes;   /* in the order of kw_shuffle_of(rows) */
    float *biases; /* likewise, and padded to whole tiles */
} kw_gpu_sketch;

/* Whether the screen can take this part at all. */
bool kw_gpu_can_sketch(const kw_matrix *base, kw_metric metric);

int64_t kw_gpu_sketch_bytes(const kw_matrix *base);

/* On failure, `sketch` holds nothing. */
kw_status kw_gpu_sketch_make(kw_gpu *gpu, const kw_matrix *base, kw_metric metric,
                             kw_gpu_sketch *sketch, kw_error *error);

/* Sets only the scale and the centre of a sketch, which has its metric and room for a centre. */
kw_status kw_gpu_fit_frame(kw_gpu *gpu, const kw_matrix *base, kw_gpu_sketch *sketch,
                           kw_error *error);

/* Codes the queries that take part in a round, in the sketch's frame. */
kw_status kw_gpu_encode_queries(kw_gpu *gpu, const kw_gpu_sketch *sketch,
                                const kw_round_arguments *round, kw_error *error);

/* The same for k-means, which needs less of each point. */
kw_status kw_gpu_encode_sized(kw_gpu *gpu, const kw_gpu_sketch *sketch, const kw_matrix *points,
                              void *codes, kw_code_size *sizes, kw_error *error);

#endif
