/* Passes over points, one at a time. The last three are entries of kw_kmeans_table. */
#ifndef KW_DEVICES_CPU_KMEANS_POINTS_H
#define KW_DEVICES_CPU_KMEANS_POINTS_H

#include "devices/cpu/kmeans/clustering.h"

/* The gap between a point and a centre. */
static inline double kw_point_cost(const kw_clustering *self, int64_t row, const double *centre) {
    const kw_matrix *rows = &self->job->points.rows;
    const double factor = kw_point_factor(&self->job->points, row);
    if (factor == 0) return KW_ZERO_POINT_COST;
    return self->cpu->isa->means->gap[rows->type](kw_matrix_row(rows, row), factor, centre,
                                                  self->d);
}

kw_status kw_cpu_survey(kw_device *device, const kw_points *points, kw_survey *survey,
                        kw_error *error);
kw_status kw_cpu_gather(kw_device *device, const kw_points *points, const int64_t *list,
                        int64_t count, double *to, kw_error *error);
kw_status kw_cpu_measure(kw_clustering *self, double *totals, kw_error *error);

#endif
