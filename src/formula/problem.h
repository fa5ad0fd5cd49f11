/* What a plan asks for, and the terms with shapes that answer it. */
#ifndef KW_FORMULA_PROBLEM_H
#define KW_FORMULA_PROBLEM_H

#include "base/view.h"
#include "formula/formula.h"
#include "formula/terms.h"

typedef enum { KW_UNBOUND, KW_BOUND_NUMBER, KW_BOUND_ARRAY, KW_BOUND_LISTED } kw_bound;

typedef struct kw_input {
    const char *name;
    kw_bound bound;
    kw_role role;
    double number;
    kw_view array;
    kw_view rows;    /* KW_BOUND_LISTED: the index map */
    int64_t version; /* changes whenever the arrays or their contents may have */
} kw_input;

/* One gradient. Both are positions among the inputs. */
typedef struct kw_derivation {
    int32_t by, cotangent;
} kw_derivation;

typedef struct kw_problem {
    const kw_formula *formula;
    bool pairwise;
    bool inner;    /* a step of another operation; a map's reduction keeps its output's axes */
    bool is_block; /* of a larger problem, whose progress and explanation it leaves alone */
    bool folds_in_order; /* even dot and sqdist, so that all devices give the same bits */
    kw_reduction reduction;
    int64_t k, precision;
    kw_input *inputs;
    int32_t input_count;
    int32_t order; /* gradients taken, each of the one before */
    kw_derivation *derivations;
} kw_problem;

/* How the axes of an input or a result lie among the plan's. */
typedef struct kw_outline {
    int32_t rank;
    int64_t shape[KW_MAX_RANK];
    int32_t axes[KW_MAX_RANK]; /* several may be KW_AXIS_COMPONENTS, and count in row-major order */
    const kw_input *listed;    /* whose index map leads from i or j to the rows here; or NULL */
} kw_outline;

/* Those along which it varies, and its components. */
int32_t kw_outline_axes(const kw_terms *terms, const kw_outline *outline);
int64_t kw_outline_width(const kw_outline *outline);

/* A term without axes: infinity if all is well, and else an index that is out of range. That is
 * -infinity if the index is not finite. */
typedef struct kw_check {
    kw_id term;
    const kw_input *listed; /* whose index map it checks; NULL for the formula's look-ups */
} kw_check;

typedef struct kw_shaped {
    kw_terms terms;
    kw_type type;
    kw_outline *inputs, result;
    kw_id values, indices; /* both broadcast to the result; `indices` may be 0 */
    kw_check *checks;
    int32_t check_count;
} kw_shaped;

/* A plain map's result is widened to `output`, and an inner reduction's is narrowed to it, if it
 * is not NULL and that can be done. */
kw_shaped *kw_problem_shape(kw_workshop *shop, const kw_problem *problem, const kw_view *output);

static inline bool kw_problem_has_indices(const kw_problem *problem) {
    return problem->order == 0 && problem->reduction >= KW_REDUCE_ARGMIN;
}

static inline bool kw_problem_is_plain_map(const kw_problem *problem) {
    return !problem->pairwise && problem->order == 0 && problem->reduction == KW_REDUCE_NONE;
}

/* The input's position, or -1. */
int32_t kw_problem_find(const kw_problem *problem, const char *name);

#endif
