/* Real data has few strong directions. The distance along them is a lower bound on the whole, and
 * costs a fraction of it. */
#ifndef KW_DEVICES_CPU_SEARCH_PROJECTION_H
#define KW_DEVICES_CPU_SEARCH_PROJECTION_H

#include "devices/cpu/cpu.h"
#include "devices/cpu/product.h"

/* The sample of `points` that a projection for so many `pairs` is fitted to, within `bytes`; or 0
 * if looking for one cannot pay. */
int64_t kw_projection_sample_rows(int64_t points, int64_t columns, int64_t pairs, int64_t bytes);

/* Fits a map that stretches no vector, with as many components as make the search cheapest: perhaps
 * none. `sample` is (rows, columns), finite, and `columns` is a multiple of KW_CODE_PADDING, as is
 * the number of components. The caller frees `projection->panels`. */
kw_status kw_projection_fit(const kw_cpu *cpu, const float *sample, int64_t rows, int64_t columns,
                            int64_t queries, kw_packed *projection, kw_error *error);

#endif
