/* The GPU's kw_clustering. Its functions do as kw_kmeans_table says, inside KW_ON_GPU. */
#ifndef KW_DEVICES_CUDA_KMEANS_CLUSTERING_H
#define KW_DEVICES_CUDA_KMEANS_CLUSTERING_H

#include "devices/cuda/kernels/kmeans.h"
#include "devices/cuda/sketch.h"
#include "devices/kmeans.h"

typedef enum { KW_LEDGER_UNUSED, KW_LEDGER_STALE, KW_LEDGER_CURRENT } kw_ledger_use;

typedef struct kw_gpu_ledger {
    kw_ledger_use use; /* a current one is that of the members last listed */
    kw_ledger books;
    uint32_t *moved;
} kw_gpu_ledger;

typedef struct kw_gpu_clustering {
    kw_gpu *gpu;
    const kw_kmeans_job *job;
    int64_t n, d;

    /* For labels. The screen, the points' codes and the clearances each save time. */
    kw_kmeans_screen screen;
    bool keeps_codes, keeps_clearances;
    int64_t block_rows;
    int64_t plain_rows;   /* that may take plain tiles between two checks for cancelling */
    kw_gpu_sketch sketch; /* of the centres */
    double scale;         /* of its frame */
    kw_code_size *centre_sizes, *point_sizes;
    char *point_codes; /* of all points, or of one block */
    bool encoded;
    float *clearances;
    bool remembers;            /* the clearances are those of the latest assignment */
    kw_assign_arguments lists; /* only its lists are set */
    int64_t blocks;            /* that the course has had */

    /* For means. */
    int32_t *members, *half_sorted, *counts, *starts;
    uint32_t *stirred;
    bool all_stirred; /* whatever `stirred` says */
    double *run_sums, *lead_sums, *shifts, *largest_shift, *totals;
    kw_gpu_ledger ledger;

    kw_course *course;
    int64_t moves; /* of all courses so far */

    void *memory;
    int64_t bytes;
} kw_gpu_clustering;

/* assign.c. The plan spends up to `spare` bytes. */
void kw_gpu_assign_plan(kw_gpu_clustering *self, int64_t spare);
void kw_gpu_assign_lay_out(kw_gpu_clustering *self, kw_arena *arena);
kw_status kw_gpu_approach(kw_gpu_clustering *self, int64_t first, int64_t count, kw_error *error);
kw_status kw_gpu_assign(kw_gpu_clustering *self, bool *changed, kw_error *error);

/* Whether the host has to wait within an assignment, so that longer courses gain nothing. */
bool kw_gpu_assignment_waits(const kw_gpu_clustering *self);

/* A course is what the host launches before it looks at the results. Closing it adds `passes`, and
 * one more for each of its moves, to the tally. */
kw_status kw_gpu_open_course(kw_gpu_clustering *self, kw_error *error);
kw_status kw_gpu_launch_assignment(kw_gpu_clustering *self, kw_error *error);
kw_status kw_gpu_close_course(kw_gpu_clustering *self, int64_t passes, kw_course *course,
                              kw_error *error);

/* ledger.c. Only courses use it: any other move or list of members leaves it stale. */
void kw_gpu_ledger_plan(kw_gpu_clustering *self, int64_t spare);
void kw_gpu_ledger_lay_out(kw_gpu_clustering *self, kw_arena *arena);
void kw_gpu_ledger_lapse(kw_gpu_clustering *self);
kw_status kw_gpu_book_losses(kw_gpu_clustering *self, kw_error *error); /* before a sort */
kw_status kw_gpu_book_gains(kw_gpu_clustering *self, bool may_open, kw_error *error);
void kw_gpu_ledger_review(kw_gpu_clustering *self, const kw_course *course);

/* means.c */
void kw_gpu_means_lay_out(kw_gpu_clustering *self, kw_arena *arena);
kw_status kw_gpu_group(kw_gpu_clustering *self, int32_t *starts, kw_error *error);
kw_status kw_gpu_move(kw_gpu_clustering *self, double *shifts, kw_error *error);
kw_status kw_gpu_measure(kw_gpu_clustering *self, double *totals, kw_error *error);

/* Groups and moves within a course, which it halts as kw_move_arguments says. */
kw_status kw_gpu_launch_move(kw_gpu_clustering *self, double least_total, bool may_open_ledger,
                             kw_error *error);
kw_status kw_gpu_read_shifts(const kw_gpu_clustering *self, double *shifts, kw_error *error);

/* Sets the costs by the labels, which count from centre `first`. If that is not 0, costs only fall.
 */
kw_status kw_gpu_find_costs(kw_gpu_clustering *self, int64_t first, kw_error *error);

/* For the kernels that give each row a team of threads. */
static inline kw_grid kw_grid_gaps(const kw_matrix *rows) {
    enum { ROWS_PER_TEAM = 2 };
    return kw_grid_flat(kw_ceil_div(rows->rows, ROWS_PER_TEAM) * kw_gap_threads(rows->columns));
}

#endif
