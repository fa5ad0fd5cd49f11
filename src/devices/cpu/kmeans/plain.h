/* Finds points' nearest centres as a search does without its screen. */
#ifndef KW_DEVICES_CPU_KMEANS_PLAIN_H
#define KW_DEVICES_CPU_KMEANS_PLAIN_H

#include "devices/cpu/kmeans/clustering.h"
#include "devices/cpu/search/ladder.h"

/* One thread's. It must stay where it is. */
typedef struct kw_plain {
    const kw_clustering *clustering;
    kw_search_job job; /* its queries are a copy of the points in hand */
    kw_results results;
    kw_exact exact;
    kw_ladders ladders; /* in place of the last three, if the clustering climbs */
    char *copies;
    int32_t *queries, *centres;
} kw_plain;

void kw_plain_init(kw_plain *plain, const kw_clustering *clustering, kw_arena *arena);

/* Call before each pass. */
void kw_plain_begin(kw_plain *plain, const kw_matrix *centres);

/* For a clustering that climbs: the nearest centre to each of a block of rows. */
const int64_t *kw_plain_label(kw_plain *plain, kw_range rows);

/* Settles the visits that are unsettled, and returns their number. One whose leader is -1 keeps it
 * only if no centre is near enough to matter. */
int64_t kw_plain_settle(kw_plain *plain, kw_visit *visits, int64_t count);

#endif
