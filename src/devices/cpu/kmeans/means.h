/* Lists the clusters' members, and moves the centres. The last two are entries of kw_kmeans_table.
 */
#ifndef KW_DEVICES_CPU_KMEANS_MEANS_H
#define KW_DEVICES_CPU_KMEANS_MEANS_H

#include "devices/cpu/kmeans/clustering.h"

/* Takes the clustering's memory "for means" from `arena`. */
void kw_means_lay_out(kw_clustering *self, kw_arena *arena);

kw_status kw_cpu_group(kw_clustering *self, int32_t *starts, kw_error *error);
kw_status kw_cpu_move(kw_clustering *self, double *shifts, kw_error *error);

#endif
