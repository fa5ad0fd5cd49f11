/* Exact search on a GPU; docs/cuda.md describes the method. */
#ifndef KW_DEVICES_CUDA_SEARCH_SEARCH_H
#define KW_DEVICES_CUDA_SEARCH_SEARCH_H

#include "devices/search.h"

extern const kw_search_table kw_cuda_search;

#endif
