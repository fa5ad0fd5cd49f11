/* What the cooperative-vector calls share. Each lists its arrays, and gives a body to run on them.
 */
#ifndef KW_NN_COOP_CALL_H
#define KW_NN_COOP_CALL_H

#include "kernweld_coop.h"
#include "nn/algebra.h"

enum { KW_COOP_ARRAYS = 7, KW_COOP_STEPS = 8, KW_COOP_NUMBERS = 4 };

/* Arrays of a call that share a letter agree along those axes:
 *
 *     "bi", "bo"   vectors of inputs or outputs. b, the batch, is an axis that all or none have
 *     "oi", "o"    a matrix, and one vector
 *     "*"          any shape */
typedef struct kw_coop_argument {
    const char *name;
    const kw_array *array;
    const char *axes;
    kw_access access;
    bool optional;
    bool may_be_an_input;
    bool has_own_type; /* its caller checks it; otherwise it is f16 */
} kw_coop_argument;

/* A running call. Its views are on the device, and a vector always has its batch axis. Those of
 * arrays that were left out have no data. */
typedef struct kw_coop_work {
    kw_algebra algebra;
    kw_view views[KW_COOP_ARRAYS];
    const double *numbers;
    int steps, temporaries;
    kw_inner_map *sites[KW_COOP_STEPS];
    kw_buffer room[KW_COOP_STEPS];
} kw_coop_work;

typedef struct kw_coop_call {
    void (*body)(kw_coop_work *work);
    kw_coop_argument arguments[KW_COOP_ARRAYS]; /* up to the first without a name */
    double numbers[KW_COOP_NUMBERS];
} kw_coop_call;

/* Checks and queues it, and reports to the context. If `refusal` is not NULL, the caller's own
 * checks have failed, and that is reported instead. */
kw_status kw_coop_submit(kw_context *context, const kw_coop_call *call, kw_error *refusal);

/* For bodies. An uninitialised array with the shape of `like`, which lasts as long as the call. */
kw_view kw_coop_temporary(kw_coop_work *work, kw_type type, const kw_view *like);

void kw_coop_compute(kw_coop_work *work, const kw_view *out, kw_rule rule);

/* sum += the rows of `a`. */
void kw_coop_add_rows(kw_coop_work *work, const kw_view *a, const kw_view *sum);

/* The nearest f16, in any floating-point mode. */
double kw_coop_rounded(double value);

#endif
