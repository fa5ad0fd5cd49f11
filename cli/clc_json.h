/* What `kernweld clc --json` prints. The keys are the names in clc_compiler.h. */
#ifndef KW_CLI_CLC_JSON_H
#define KW_CLI_CLC_JSON_H

#include <cjson/cJSON.h>
#include <stdbool.h>

#include "clc_compiler.h"

/* Adds a kernel to an array. `metadata` may be NULL. False if memory ran out. */
bool report_kernel(cJSON *kernels, const struct clc_kernel_info *kernel,
                   const struct clc_dxil_metadata *metadata);

#endif
