/* The embedded kernels. A module is one file of kernels/, and is loaded when first used. */
#ifndef KW_DEVICES_CUDA_KERNELS_H
#define KW_DEVICES_CUDA_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

/* X(module, kernel): the function kw_KERNEL of kernels/MODULE.cu */
#define KW_CUDA_KERNELS(X)                                                                         \
    X(copy, copy)                                                                                  \
    X(boxes_build, boxes_bin)                                                                      \
    X(boxes_build, boxes_move)                                                                     \
    X(boxes_build, boxes_halve)                                                                    \
    X(boxes_build, boxes_fit)                                                                      \
    X(boxes_walk, walk_euclidean)                                                                  \
    X(boxes_walk, walk_manhattan)                                                                  \
    X(boxes_walk, walk_chebyshev)                                                                  \
    X(boxes_walk, walk_cosine)                                                                     \
    X(boxes_walk, walk_dot)                                                                        \
    X(gemm, gemm_f16)                                                                              \
    X(gemm, gemm_f32)                                                                              \
    X(gemm, gemm_f64)                                                                              \
    X(conv, convolve_f16)                                                                          \
    X(conv, convolve_f32)                                                                          \
    X(conv, convolve_f64)                                                                          \
    X(conv, filter_gradient_f16)                                                                   \
    X(conv, filter_gradient_f32)                                                                   \
    X(conv, filter_gradient_f64)                                                                   \
    X(hopper_gemm, hopper_gemm)                                                                    \
    X(hopper_gemm, hopper_gemm_a_turned)                                                           \
    X(hopper_gemm, hopper_gemm_b_turned)                                                           \
    X(hopper_gemm, hopper_gemm_both_turned)                                                        \
    X(hopper_conv, hopper_conv)                                                                    \
    X(untiled, dots_f32)                                                                           \
    X(untiled, dots_f64)                                                                           \
    X(untiled, pack)                                                                               \
    X(mlp_infer, mlp_infer_narrow)                                                                 \
    X(mlp_infer, mlp_infer_wide)                                                                   \
    X(mlp_learn, mlp_learn_narrow)                                                                 \
    X(mlp_learn, mlp_learn_wide)                                                                   \
    X(training, mlp_pack)                                                                          \
    X(training, mlp_total)                                                                         \
    X(training, mlp_descend)                                                                       \
    X(training, update)                                                                            \
    X(training, gather_samples)                                                                    \
    X(frame, fit_frame)                                                                            \
    X(short_base, search_short)                                                                    \
    X(raw_screen, screen_raw)                                                                      \
    X(raw_screen, scout_raw)                                                                       \
    X(sketch, encode)                                                                              \
    X(sketch, mask)                                                                                \
    X(screen, screen_tensor)                                                                       \
    X(screen, screen_thin)                                                                         \
    X(screen, screen_hopper)                                                                       \
    X(screen, scout_tensor)                                                                        \
    X(screen, scout_thin)                                                                          \
    X(screen, scout_hopper)                                                                        \
    X(cells, transpose_cells)                                                                      \
    X(cells, split_cells)                                                                          \
    X(gather, gather)                                                                              \
    X(smallest, smallest)                                                                          \
    X(plain, plain_pairs)                                                                          \
    X(plain, plain_relayed)                                                                        \
    X(plain, plain_product)                                                                        \
    X(plain, plain_squared_gap)                                                                    \
    X(plain, plain_gap)                                                                            \
    X(plain, plain_max_gap)                                                                        \
    X(kmeans_assign, kmeans_carry)                                                                 \
    X(kmeans_assign, kmeans_elect)                                                                 \
    X(kmeans_assign, kmeans_plain)                                                                 \
    X(kmeans_assign, kmeans_plain_cosine)                                                          \
    X(kmeans_judge, kmeans_judge)                                                                  \
    X(kmeans_rank, kmeans_rank)                                                                    \
    X(kmeans_rank, kmeans_shortlist)                                                               \
    X(kmeans_rank, kmeans_rank_hopper)                                                             \
    X(kmeans_rank, kmeans_shortlist_hopper)                                                        \
    X(kmeans_narrow, kmeans_narrow)                                                                \
    X(kmeans_narrow, kmeans_adopt)                                                                 \
    X(kmeans_group, kmeans_count)                                                                  \
    X(kmeans_group, kmeans_scan)                                                                   \
    X(kmeans_group, kmeans_scatter)                                                                \
    X(kmeans_group, kmeans_starts)                                                                 \
    X(kmeans_ledger, kmeans_book)                                                                  \
    X(kmeans_costs, kmeans_survey)                                                                 \
    X(kmeans_costs, kmeans_gather)                                                                 \
    X(kmeans_costs, kmeans_costs)                                                                  \
    X(kmeans_costs, kmeans_totals)                                                                 \
    X(kmeans_means, kmeans_sum)                                                                    \
    X(kmeans_means, kmeans_sum_quads)                                                              \
    X(kmeans_means, kmeans_audit)                                                                  \
    X(kmeans_means, kmeans_add)                                                                    \
    X(kmeans_means, kmeans_move)                                                                   \
    X(settle, open_results)                                                                        \
    X(settle, close_results)                                                                       \
    X(settle, aim)                                                                                 \
    X(settle, settle)

typedef enum {
#define X(module, kernel) KW_KERNEL_##kernel,
    KW_CUDA_KERNELS(X)
#undef X
        KW_KERNEL_COUNT
} kw_gpu_kernel;

/* What the build made; CMakeLists.txt generates the definition. */
typedef struct kw_cuda_image {
    const char *module;
    const unsigned char *fatbin;
} kw_cuda_image;

typedef struct kw_cuda_template {
    const char *name;         /* of a file in templates/ */
    int32_t bits, capability; /* of its numbers, and the least that runs it */
    const unsigned char *ptx; /* terminated */
} kw_cuda_template;

typedef struct kw_cuda_build {
    const char *missing;         /* why there are no kernels, or NULL */
    int32_t toolkit;             /* nvcc's version, as major * 1000 + minor * 10 */
    const int32_t *native;       /* the compute capabilities with machine code, ending with 0 */
    const kw_cuda_image *images; /* ending with a NULL module */
    const kw_cuda_template *templates; /* ending with a NULL name */
    bool has_wgmma;                    /* the machine code for 9.0 uses Hopper's own instructions */
} kw_cuda_build;

extern const kw_cuda_build kw_cuda_built;

#endif
