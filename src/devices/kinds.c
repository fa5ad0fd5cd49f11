#include <stddef.h>

#include "devices/cpu/cpu.h"

const kw_device_kind *const kw_device_kinds[] = {&kw_cpu_kind, NULL};
