/* What compiling and linking share. */
#ifndef CLC_FRONT_FRONT_H
#define CLC_FRONT_FRONT_H

#include "base/system.h"
#include "spirv/module.h"

/* Reads the module that a tool has written. */
spv_module clc_load_module(clc_job *job, const char *path);

/* The module, with any constant axis past the third replaced by its defined result. */
spv_module clc_mend_axes(clc_job *job, const spv_module *module);

/* The job's result: an object with a copy of the module, and no kernels. */
struct clc_object *clc_make_object(clc_job *job, const spv_module *module);

/* Fills in the object's kernels. */
void clc_reflect(clc_job *job, const spv_module *module, struct clc_object *object);

#endif
