/* Finds points' nearest centres as a search does without its screen. */
#ifndef KW_DEVICES_CPU_KMEANS_PLAIN_H
#define KW_DEVICES_CPU_KMEANS_PLAIN_H

#include "devices/cpu/kmeans/clustering.h"
#include "devices/cpu/search/exact.h"

/* One thread's. It must stay where it is. */
typedef struct kw_plain {
    const kw_clustering *clustering;
    kw_search_job job; /* its queries are a copy of the points in hand */
    kw_results results;
    kw_exact exact;
    char *copies;
    int32_t *queries, *centres;
} kw_plain;

void kw_plain_init(kw_plain *plain, const kw_clustering *clustering, kw_arena *arena);

/* Settles the visits that are unsettled, and returns their number. One whose leader is -1 keeps it
 * only if no centre is near enough to matter. */
int64_t kw_plain_settle(kw_plain *plain, const kw_matrix *centres, kw_visit *visits, int64_t count);

#endif
