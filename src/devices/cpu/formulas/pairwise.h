#ifndef KW_DEVICES_CPU_FORMULAS_PAIRWISE_H
#define KW_DEVICES_CPU_FORMULAS_PAIRWISE_H

#include "devices/pairwise.h"

extern const kw_pairwise_table kw_cpu_pairwise;

#endif
