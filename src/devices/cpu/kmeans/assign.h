/* Takes points to their nearest centres. The last two are entries of kw_kmeans_table. */
#ifndef KW_DEVICES_CPU_KMEANS_ASSIGN_H
#define KW_DEVICES_CPU_KMEANS_ASSIGN_H

#include "devices/cpu/kmeans/clustering.h"

/* What ladders take to label a point, over the bookkeeping of one visit. */
double kw_climb_in_visits(const kw_clustering *self);

/* Takes the workers' memory from `arena`, and sets `block_points`. */
void kw_assigners_lay_out(kw_clustering *self, kw_arena *arena);

/* After that, for a clustering that has a sketch: lets them screen in f32 too. */
void kw_scorers_lay_out(kw_clustering *self, kw_arena *arena);

kw_status kw_cpu_approach(kw_clustering *self, int64_t first, int64_t count, kw_error *error);
kw_status kw_cpu_assign(kw_clustering *self, bool *changed, kw_error *error);

#endif
