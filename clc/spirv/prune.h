#ifndef CLC_SPIRV_PRUNE_H
#define CLC_SPIRV_PRUNE_H

#include "spirv/module.h"

/* A module's words, with only the functions whose names are wanted and those that they call. */
uint32_t *spv_prune(clc_job *job, const spv_module *module, bool (*is_wanted)(const char *name),
                    size_t *bytes);

#endif
