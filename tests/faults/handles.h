/* One handle of each kind, for threads and children to share. */
#ifndef KW_TESTS_FAULTS_HANDLES_H
#define KW_TESTS_FAULTS_HANDLES_H

#include "kernweld_kernel.h"
#include "kernweld_nn.h"
#include "support/harness.h"

typedef struct handles {
    kw_context *context;
    kw_array *points, *cells;
    kw_formula *formula;
    kw_index *index;
    kw_plan *plan;
    kw_net *net;
    kw_kernel *kernel;
} handles;

handles open_handles(int32_t threads);
void close_handles(handles *shared);

typedef enum {
    USE_INDEX,
    USE_PLAN,
    CHANGE_PLAN,
    USE_NET,
    USE_KERNEL,
    USE_PRODUCT,
    USE_COUNT
} usage;

/* From any thread. What it gives as `sum` is the same every time. */
kw_status use_handles(const handles *shared, usage how, double *sum);

#endif
