/* The GPU's tables for neural networks. */
#ifndef KW_DEVICES_CUDA_NETWORKS_H
#define KW_DEVICES_CUDA_NETWORKS_H

#include "devices/mlp.h"

extern const kw_training_table kw_cuda_training;
extern const kw_mlp_table kw_cuda_mlp;

#endif
