/* Squared distances from a product tile, as |a|^2 + |b|^2 - 2 a.b of centred cells. Every number
 * has the table's type. */
#ifndef KW_DEVICES_CPU_KERNELS_DISTANCES_H
#define KW_DEVICES_CPU_KERNELS_DISTANCES_H

#include "devices/cpu/nest.h"

typedef struct kw_distance_kernels {
    /* These two take the centre from each point's `cells` cells, and add the squares of what is
     * left to its norm. */
    void (*centre_row)(char *to, const char *from, const char *centre, int64_t cells, char *norm);
    void (*centre_panel)(char *panel, const char *centre, int64_t cells, char *norms);

    /* Turns a tile of products into one of distances. Sets bit j of lost[i] unless that distance
     * is above a quarter of the pair's norms, and returns whether any bit is set. */
    bool (*expand)(char *distances, const char *products, int64_t rows, const char *row_norms,
                   const char *column_norms, uint64_t *lost);

    /* One pair's distance, from differences. */
    double (*measure)(const char *a, const char *b, int64_t cells);
} kw_distance_kernels;

/* Indexed by KW_F64 or KW_F32. */
extern const kw_distance_kernels kw_distance_kernels_portable[2], kw_distance_kernels_avx2[2],
    kw_distance_kernels_avx512[2], kw_distance_kernels_neon[2];

#endif
