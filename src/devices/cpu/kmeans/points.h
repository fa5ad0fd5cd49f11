/* Passes over points, one at a time. The last three are entries of kw_kmeans_table. */
#ifndef KW_DEVICES_CPU_KMEANS_POINTS_H
#define KW_DEVICES_CPU_KMEANS_POINTS_H

#include "devices/cpu/kmeans/clustering.h"

/* The row in f64: itself, or a copy in `buffer`. */
static inline const double *kw_point_values(const kw_isa *isa, const kw_matrix *rows, int64_t row,
                                            double *buffer) {
    if (rows->type == KW_F64) return (const double *)kw_matrix_row(rows, row);
    isa->wide->widen(buffer, kw_matrix_row(rows, row), rows->type, rows->columns);
    return buffer;
}

/* The gap between a point, whose kw_point_values are given, and a centre. */
static inline double kw_point_cost(const kw_clustering *self, int64_t row, const double *values,
                                   const double *centre) {
    const double factor = kw_point_factor(&self->job->points, row);
    if (factor == 0) return KW_ZERO_POINT_COST;
    return self->cpu->isa->means->gap(values, factor, centre, self->d);
}

kw_status kw_cpu_survey(kw_device *device, const kw_points *points, kw_survey *survey,
                        kw_error *error);
kw_status kw_cpu_gather(kw_device *device, const kw_points *points, const int64_t *list,
                        int64_t count, double *to, kw_error *error);
kw_status kw_cpu_measure(kw_clustering *self, double *totals, kw_error *error);

#endif
