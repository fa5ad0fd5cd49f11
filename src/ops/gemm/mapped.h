/* A product whose results go through a formula before they are rounded to their type. */
#ifndef KW_OPS_GEMM_MAPPED_H
#define KW_OPS_GEMM_MAPPED_H

#include "devices/gemm.h"
#include "ops/map/map.h"

/* Checks that the formula names only x, and makes the map for kw_multiply_mapped. */
kw_status kw_result_map_create(kw_context *context, const kw_formula *formula, kw_type sums,
                               kw_inner_map **map, kw_error *error);

/* As kw_strassen_multiply. Where c has the sums' type the map runs on it in place. Otherwise the
 * product is taken in pieces, whose sums wait for the map in a buffer. */
kw_status kw_multiply_mapped(kw_device *device, const kw_gemm_job *plain, int32_t levels,
                             kw_inner_map *map, kw_error *error);

#endif
