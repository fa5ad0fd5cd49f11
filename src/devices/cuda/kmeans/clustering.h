/* The GPU's kw_clustering. Its functions do as kw_kmeans_table says, inside KW_ON_GPU. */
#ifndef KW_DEVICES_CUDA_KMEANS_CLUSTERING_H
#define KW_DEVICES_CUDA_KMEANS_CLUSTERING_H

#include "devices/cuda/kernels/kmeans.h"
#include "devices/cuda/sketch.h"
#include "devices/kmeans.h"

typedef struct kw_gpu_clustering {
    kw_gpu *gpu;
    const kw_kmeans_job *job;
    int64_t n, d;

    /* For labels. The screen, the points' codes and the clearances each save time. */
    bool screens, keeps_codes, keeps_clearances;
    int64_t block_rows;
    kw_gpu_sketch sketch; /* of the centres */
    double scale;         /* of its frame */
    kw_code_size *centre_sizes, *point_sizes;
    char *point_codes; /* of all points, or of one block */
    bool encoded;
    float *clearances;
    bool remembers; /* the clearances are those of the latest assignment */
    double largest_shift;
    kw_assign_arguments lists; /* only its lists and its report are set */

    /* For means. */
    int32_t *members, *half_sorted, *counts, *starts;
    uint8_t *stirred;
    bool all_stirred; /* whatever `stirred` says */
    double *run_sums, *shifts, *totals;

    void *memory;
    int64_t bytes;
} kw_gpu_clustering;

/* assign.c. The plan spends up to `spare` bytes. */
void kw_gpu_assign_plan(kw_gpu_clustering *self, int64_t spare);
void kw_gpu_assign_lay_out(kw_gpu_clustering *self, kw_arena *arena);
kw_status kw_gpu_approach(kw_gpu_clustering *self, int64_t first, int64_t count, kw_error *error);
kw_status kw_gpu_assign(kw_gpu_clustering *self, bool *changed, kw_error *error);

/* means.c */
void kw_gpu_means_lay_out(kw_gpu_clustering *self, kw_arena *arena);
kw_status kw_gpu_group(kw_gpu_clustering *self, int32_t *starts, kw_error *error);
kw_status kw_gpu_move(kw_gpu_clustering *self, double *shifts, kw_error *error);
kw_status kw_gpu_measure(kw_gpu_clustering *self, double *totals, kw_error *error);

/* Sets the costs by the labels, which count from centre `first`. If that is not 0, costs only fall.
 */
kw_status kw_gpu_find_costs(kw_gpu_clustering *self, int64_t first, kw_error *error);

/* For the kernels that give each row a team of threads. */
static inline kw_grid kw_grid_gaps(const kw_matrix *rows) {
    enum { ROWS_PER_TEAM = 4 };
    return kw_grid_flat(kw_ceil_div(rows->rows, ROWS_PER_TEAM) * kw_gap_threads(rows->columns));
}

#endif
