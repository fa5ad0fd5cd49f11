/* The entries of the device table, each from a file of its own. */
#ifndef KW_DEVICES_PORTABLE_FAMILIES_H
#define KW_DEVICES_PORTABLE_FAMILIES_H

#include "devices/conv.h"
#include "devices/kernel.h"
#include "devices/kmeans.h"
#include "devices/pairwise.h"
#include "devices/search.h"

extern const kw_search_table kw_portable_search;
extern const kw_kmeans_table kw_portable_kmeans;
extern const kw_map_table kw_portable_map;
/* The second asks for the hardware's exp2, where its accuracy is known. */
extern const kw_pairwise_table kw_portable_pairwise, kw_portable_fast_pairwise;
extern const kw_gemm_table kw_portable_gemm;
extern const kw_conv_table kw_portable_conv;
extern const kw_kernel_table kw_portable_kernel;

#endif
