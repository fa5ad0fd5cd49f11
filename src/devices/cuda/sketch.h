/* The screen's operands: points as f16 codes, in the frame of one part. */
#ifndef KW_DEVICES_CUDA_SKETCH_H
#define KW_DEVICES_CUDA_SKETCH_H

#include "devices/cuda/kernels/search.h"
#include "devices/cuda/search/boxes.h"

/* The device's kw_sketch. Its arrays share one allocation on the GPU. */
typedef struct kw_gpu_sketch {
    kw_metric metric;
    kw_scratch memory;
    kw_gpu_frame frame;
    void *codes;        /* in the order of kw_shuffle_of(rows); NULL for the raw screen */
    float *biases;      /* likewise, and padded to whole tiles */
    kw_gpu_boxes boxes; /* an index may keep these too, or only these */
} kw_gpu_sketch;

/* Whether the screen can take this part at all. */
bool kw_gpu_can_sketch(const kw_matrix *base, kw_metric metric);

int64_t kw_gpu_sketch_bytes(const kw_matrix *base);

/* A raw one is only a frame. On failure, `sketch` holds nothing. */
kw_status kw_gpu_sketch_make(kw_gpu *gpu, const kw_matrix *base, kw_metric metric, bool is_raw,
                             kw_gpu_sketch *sketch, kw_error *error);

kw_gpu_frame kw_gpu_frame_lay_out(kw_arena *arena, int64_t columns);

/* Fits only the frame of a sketch, which has its metric and its memory; and waits for the scale. */
kw_status kw_gpu_fit_frame(kw_gpu *gpu, const kw_matrix *base, const kw_gpu_sketch *sketch,
                           double *scale, kw_error *error);

/* Codes the queries that take part in a round, in the sketch's frame. */
kw_status kw_gpu_encode_queries(kw_gpu *gpu, const kw_gpu_sketch *sketch,
                                const kw_round_arguments *round, kw_error *error);

/* The same for k-means, which needs less of each point. */
kw_status kw_gpu_encode_sized(kw_gpu *gpu, const kw_gpu_sketch *sketch, const kw_matrix *points,
                              void *codes, kw_code_size *sizes, kw_error *error);

#endif
