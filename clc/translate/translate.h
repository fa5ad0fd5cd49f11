/* SPIR-V to the IR. Calls are inlined, vectors and structs become scalars, pointers become an
 * offset and a buffer, and built-in functions are expanded or taken from libclc. */
#ifndef CLC_TRANSLATE_TRANSLATE_H
#define CLC_TRANSLATE_TRANSLATE_H

#include "kernel.h"
#include "spirv/module.h"

/* Also lays out the arguments and local memory. The code has slots, and no phis. */
void clc_translate(clc_kernel *kernel, const spv_module *module, const spv_module *library);

/* Whether a kernel can call the function that libclc exports by this name. */
bool clc_needs_from_library(const char *name);

#endif
