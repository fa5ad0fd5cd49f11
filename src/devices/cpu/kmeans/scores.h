/* Finds points' nearest centres by f32 products in the sketch's frame. Each point has a lane, where
 * it keeps its two best scores. That takes more arithmetic than byte codes do, but no branch, and
 * it tells apart centres that they cannot. docs/kmeans.md gives its bounds. */
#ifndef KW_DEVICES_CPU_KMEANS_SCORES_H
#define KW_DEVICES_CPU_KMEANS_SCORES_H

#include "devices/cpu/kmeans/clustering.h"

/* The centres of a pass, in the frame. All threads share them. */
typedef struct kw_framed_centres {
    int64_t count;   /* 0 if one is out of range */
    float *rows;     /* (count, the codebook's padded columns) */
    float *halves;   /* of their squared lengths */
    double *lengths; /* by centre */
    double longest;
} kw_framed_centres;

/* One thread's. It must stay where it is. */
typedef struct kw_scorer {
    const kw_clustering *clustering;
    const kw_framed_centres *centres;
    kw_encoder encoder;
    kw_nest nest;
    kw_blocking blocking;
    char *scratch;
    float *points; /* those in hand, in the frame: a tile's width of rows */
    kw_podium podium;
} kw_scorer;

/* Both take their memory from `arena`. The clustering has a sketch. */
kw_framed_centres *kw_framed_centres_take(const kw_clustering *clustering, kw_arena *arena);
void kw_scorer_init(kw_scorer *scorer, const kw_clustering *clustering,
                    const kw_framed_centres *centres, kw_arena *arena);

/* Call before each pass, with any one scorer. */
void kw_frame_centres(const kw_scorer *scorer, const kw_matrix *centres, kw_framed_centres *framed);

/* What that many visits cost, as in search/costs.h, but for those that are left unsettled. */
double kw_scorer_cost(const kw_scorer *scorer, int64_t visits);

/* Takes visits past the centres. One that it cannot settle is left as it was, and marked. */
void kw_scorer_run(kw_scorer *scorer, kw_visit *visits, int64_t count);

#endif
