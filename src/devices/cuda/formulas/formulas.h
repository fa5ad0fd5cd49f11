/* The device's tables for formulas. */
#ifndef KW_DEVICES_CUDA_FORMULAS_FORMULAS_H
#define KW_DEVICES_CUDA_FORMULAS_FORMULAS_H

#include "devices/pairwise.h"

extern const kw_map_table kw_cuda_map;
extern const kw_pairwise_table kw_cuda_pairwise;

#endif
