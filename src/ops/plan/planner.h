/* What the planners of maps and of pairwise jobs share. A term that a kernel cannot compute as it
 * goes is *stored* by passes of its own, which come first. */
#ifndef KW_OPS_PLAN_PLANNER_H
#define KW_OPS_PLAN_PLANNER_H

#include "formula/lower.h"
#include "ops/plan/schedule.h"

/* Where a term's elements are. Along an axis that it lacks, the stride is 0. */
typedef struct kw_spot {
    int32_t slot;
    kw_type type;
    int32_t axes;
    int64_t width;
    int64_t offset, strides[KW_AXIS_COMPONENTS + 1]; /* in elements */
} kw_spot;

typedef struct kw_planner {
    kw_workshop *shop;
    kw_device *device;
    const kw_problem *problem;
    kw_shaped *shaped;
    kw_terms *terms;
    kw_schedule *schedule;
    kw_pass **end;  /* of the passes */
    kw_graph known; /* a node's `width` is one of the spots */
    kw_spot *spots;
    kw_id *uniforms;
    int32_t spot_count, uniform_count, depth;
} kw_planner;

/* The type that a term must be computed in. */
static inline kw_type kw_planner_type(const kw_planner *self, kw_id term) {
    return kw_term(self->terms, term).flags & KW_NEEDS_F64 ? KW_F64 : self->shaped->type;
}

/* ---- Memory ---- */

int32_t kw_planner_slot(kw_planner *self, kw_slot slot);

/* Row-major, with the components last, and in no slot yet... */
kw_spot kw_spot_dense(const kw_terms *terms, kw_type type, int32_t axes, int64_t width);

/* ...or in a new one. */
kw_spot kw_planner_new_spot(kw_planner *self, kw_type type, int32_t axes, int64_t width);

/* Whether a spot has the type and the layout of `like`. */
bool kw_spot_is_like(const kw_terms *terms, const kw_spot *spot, const kw_spot *like);

/* Its components must be one axis of the view, or else the view must be dense. */
kw_spot kw_spot_of_view(const kw_terms *terms, const kw_view *view, const kw_outline *outline,
                        int32_t slot);

/* Whether a map kernel must read the term from memory. */
bool kw_must_be_stored(const kw_terms *terms, kw_id term);

/* Both plan the term's passes only once. The first leaves the layout to them. */
kw_spot kw_planner_store(kw_planner *self, kw_id term);
kw_spot kw_planner_store_dense(kw_planner *self, kw_id term, kw_type type, int32_t axes,
                               int64_t width);

/* Notes where a term is stored. */
void kw_planner_remember(kw_planner *self, kw_id term, const kw_spot *spot);

/* ---- Passes ---- */

/* Appends a pass. All that it reads must have been planned. */
kw_pass *kw_planner_pass(kw_planner *self, kw_pass_kind kind);

void kw_planner_link(kw_planner *self, kw_pass *pass, void *field, const kw_spot *spot,
                     bool writes);

/* Makes one of a pass's views a dense one, with that shape, of a spot of our own. */
void kw_planner_link_dense(kw_planner *self, kw_pass *pass, kw_view *view, const kw_spot *spot,
                           int32_t rank, const int64_t *shape);

/* Counts a job of that many elements toward the cost and, unless it is `quiet`, the progress. */
void kw_planner_count(kw_planner *self, kw_pass *pass, int64_t elements, int64_t instructions,
                      bool quiet);

/* ---- Kernels ---- */

/* The head of what lowers one kernel. Its programs share its scalars and tables. */
typedef struct kw_kernel_plan {
    kw_lowering lowering;
    kw_planner *planner;
    kw_id scalars[KW_MOST_SCALARS], table_terms[KW_MOST_TABLES];
    kw_spot tables[KW_MOST_TABLES];
    int32_t scalar_count, table_count;
} kw_kernel_plan;

/* Begins one of its programs. */
void kw_kernel_plan_start(kw_kernel_plan *self, kw_planner *planner, kw_type type,
                          kw_id (*leaf)(kw_lowering *self, kw_id term, int64_t component));

/* For a leaf function: the value of a term without arrays, or 0 to have it computed. */
kw_id kw_kernel_plan_scalar(kw_kernel_plan *self, kw_id term);

/* Gives a pass the scalars and tables, as `uniforms`. */
void kw_kernel_plan_hand_over(const kw_kernel_plan *self, kw_pass *pass, kw_uniforms *uniforms);

#endif
