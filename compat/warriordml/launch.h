/* Checks a call's buffers, and queues its job. */
#ifndef DML_LAUNCH_H
#define DML_LAUNCH_H

#include "context.h"

typedef unsigned uint;
#include "kernels/job.h"

/* Two arguments may be one buffer if neither is written, or if both are SHARED. */
enum { READ = 0, WRITTEN = 1, SHARED = 2 };

/* Lengths are doubles so that no product of sizes overflows. They are exact wherever they fit. */
typedef struct dml_operand {
    int handle;
    double length; /* the least that will do; 0 for a slot that the operation does not use */
    int use;
} dml_operand;

/* Runs a thread for each of the first operand's `length` elements. `self` may be NULL.
 * Returns what a DML_ function does. */
int dml_launch(dml_context *self, dml_job job, const dml_operand operands[DML_SLOTS]);

#endif
