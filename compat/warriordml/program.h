/* The kernel, in each form that a device may take. */
#ifndef DML_PROGRAM_H
#define DML_PROGRAM_H

#include "kernweld_kernel.h"

enum { DML_SLOTS = 5 }; /* its buffers, after which comes a dml_job */

/* NULL if no form builds on this device. */
kw_kernel *dml_program_build(kw_context *device);

#endif
