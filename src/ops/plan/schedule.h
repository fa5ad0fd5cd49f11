/* The passes that answer a problem, for arrays of given types, shapes and strides. Every job is
 * ready but for its addresses and scalars, so running one takes no planning. */
#ifndef KW_OPS_PLAN_SCHEDULE_H
#define KW_OPS_PLAN_SCHEDULE_H

#include "formula/problem.h"
#include "ops/plan/cache.h"

typedef enum { KW_VALUES, KW_INDICES, KW_OUTPUT_COUNT } kw_output;

/* Some memory. The first three kinds are the caller's, and `which` is an input or a kw_output. */
typedef struct kw_slot {
    enum { KW_SLOT_ARRAY, KW_SLOT_ROWS, KW_SLOT_OUTPUT, KW_SLOT_OWN, KW_SLOT_ZEROED } kind;
    int32_t which;
    int64_t bytes; /* of our own, on the device */
} kw_slot;

/* An address that a pass needs. */
typedef struct kw_link {
    void *field; /* the pointer to set, within the pass */
    int32_t slot;
    bool writes;
    int64_t offset; /* in bytes */
} kw_link;

typedef enum {
    KW_PASS_MAP,
    KW_PASS_PAIRS,
    KW_PASS_TRANSFER, /* `from` to `to` */
    KW_PASS_COUNT,    /* 0, 1, 2... to `to` */
    KW_PASS_CHECK,    /* fails unless `from` is infinity; see kw_check */
    KW_PASS_SCATTER   /* sums the rows of `from` into those of `to` that `rows` lists */
} kw_pass_kind;

typedef struct kw_pass {
    kw_pass_kind kind;
    kw_link *links;
    int32_t link_count;
    bool always;      /* otherwise it runs only when something that it reads has changed */
    int64_t progress; /* that it advances by */

    kw_recipe recipe;
    int32_t scalar_count;
    const int32_t *sources; /* of the scalars: entries of the schedule's `uniforms` */
    double *scalars;
    kw_map_job map;
    kw_pairwise_job pairs;
    /* The first pass to use a packing drops it when one of these slots has changed. */
    bool opens_packing;
    int32_t cell_slots[2];

    kw_view to, from, rows;
    const char *subject; /* KW_PASS_CHECK: for the message */
    struct kw_pass *next;
} kw_pass;

/* How the values lie against the inputs' memory. */
typedef enum {
    KW_APART,
    KW_IN_PLACE, /* they are some inputs, element for element, and apart from the rest */
    KW_TANGLED
} kw_overlap;

typedef struct kw_schedule {
    kw_explainer explainer; /* its resource owns the memory */
    kw_region *memory;
    kw_context *context;
    bool pairwise;
    kw_type type;
    kw_slot *slots;
    int32_t slot_count;
    kw_pass *passes;
    int64_t progress; /* of all passes */
    int64_t cost; /* about how many primitives a run computes; the most, if it waits for a GPU */

    /* What depends on numbers alone is computed on the host, in f64. Scalar k is input k. */
    const kw_program *uniform_program;
    const int32_t *uniforms; /* positions in it */
} kw_schedule;

/* Checks the outputs' shapes, and plans. Either output may be NULL. All of the result is kept from
 * the workshop, and the caller sets `explainer` and `memory`. */
kw_schedule *kw_schedule_make(kw_workshop *shop, kw_context *context, const kw_problem *problem,
                              const kw_view *const outputs[KW_OUTPUT_COUNT], kw_overlap overlap);

/* For kw_context_explain. */
void kw_schedule_explain(kw_explainer *schedule, kw_text *text);

#endif
