/* How a problem's arrays lie along its axes, and so how it can be taken apart. */
#ifndef KW_OPS_PLAN_AXES_H
#define KW_OPS_PLAN_AXES_H

#include "formula/problem.h"

typedef struct kw_axes {
    kw_type type; /* computed in */
    int64_t extents[KW_MAX_RANK];
    const kw_outline *inputs;
    kw_outline result;
    int32_t merged;         /* the result lacks these, so that its parts along them must merge... */
    kw_reduction reduction; /* ...by this */
    int32_t whole;          /* these cannot be cut at all */
    kw_region *memory;      /* for the caller to free */
} kw_axes;

/* `values` may be NULL. */
kw_status kw_axes_find(const kw_problem *problem, const kw_view *values, kw_axes *axes,
                       kw_error *error);

/* Which of the plan's axes an array's own axis `a` runs along; -1 if none does. */
static inline int32_t kw_outline_axis(const kw_outline *outline, int a) {
    const int32_t axis = outline->axes[a];
    const bool is_listed = outline->listed && axis >= KW_AXIS_I;
    return axis == KW_AXIS_COMPONENTS || is_listed || outline->shape[a] == 1 ? -1 : axis;
}

#endif
