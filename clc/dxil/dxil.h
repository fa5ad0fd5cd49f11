/* The lowered kernel as a signed DXIL container, for shader model 6.1. */
#ifndef CLC_DXIL_DXIL_H
#define CLC_DXIL_DXIL_H

#include "kernel.h"

/* The bytes last as long as the job's result. */
void *clc_write_dxil(clc_kernel *kernel, size_t *size);

#endif
