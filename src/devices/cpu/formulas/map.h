#ifndef KW_DEVICES_CPU_FORMULAS_MAP_H
#define KW_DEVICES_CPU_FORMULAS_MAP_H

#include "devices/map.h"

extern const kw_map_table kw_cpu_map;

#endif
