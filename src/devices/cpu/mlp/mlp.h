/* The CPU's fused MLP, and its optimiser. */
#ifndef KW_DEVICES_CPU_MLP_MLP_H
#define KW_DEVICES_CPU_MLP_MLP_H

#include "devices/mlp.h"

extern const kw_mlp_table kw_cpu_mlp;
extern const kw_training_table kw_cpu_training;

#endif
