#ifndef KW_DEVICES_CUDA_KMEANS_KMEANS_H
#define KW_DEVICES_CUDA_KMEANS_KMEANS_H

#include "devices/kmeans.h"

extern const kw_kmeans_table kw_cuda_kmeans;

#endif
