/* A plan, as its public calls share it. */
#ifndef KW_OPS_PLAN_PLAN_H
#define KW_OPS_PLAN_PLAN_H

#include "ops/plan/routine.h"
#include "runtime/array.h"
#include "runtime/guard.h"

/* The arrays behind an input's views. Either may be NULL. */
typedef struct kw_holding {
    const kw_array *array, *rows;
} kw_holding;

struct kw_plan {
    kw_resource resource;
    kw_context *context;
    kw_guard guard;      /* of what follows */
    kw_problem problem;  /* owns its lists and names */
    kw_holding *held;    /* for each input, retained */
    int32_t capacity;    /* of both lists of inputs */
    int64_t binds;       /* so far; they make the inputs' versions */
    kw_routine *routine; /* of the last run, or NULL */
    kw_task *spare;      /* the last run's task, if the queue gave it back */
    int64_t forks;       /* the context's, at the last run */
};

#endif
