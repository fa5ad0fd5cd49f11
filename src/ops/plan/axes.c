#include "ops/plan/axes.h"

typedef struct inquiry {
    const kw_problem *problem;
    const kw_view *values;
    kw_axes *axes;
} inquiry;

/* A map's array that is indexed must stay whole, even if it is also used element by element. */
static int32_t axes_of_tables(const kw_problem *problem, const kw_shaped *shaped) {
    const kw_formula *formula = problem->formula;
    int32_t axes = 0;
    for (kw_id id = 1; !problem->pairwise && id <= formula->result; id++) {
        if (formula->terms[id].op != KW_TERM_SUBSCRIPT) continue;
        const char *name = formula->terms[formula->terms[id].operands[0]].name;
        const int32_t input = name ? kw_problem_find(problem, name) : -1;
        if (input >= 0) axes |= kw_outline_axes(&shaped->terms, &shaped->inputs[input]);
    }
    return axes;
}

static void find(kw_workshop *shop, void *argument) {
    const inquiry *self = argument;
    const kw_problem *problem = self->problem;
    const kw_shaped *shaped = kw_problem_shape(shop, problem, self->values);
    kw_axes *axes = self->axes;
    axes->type = shaped->type;
    axes->inputs = kw_keep(shop, shaped->inputs, problem->input_count, sizeof *axes->inputs);
    axes->result = shaped->result;
    axes->reduction = problem->order > 0 ? KW_REDUCE_SUM : problem->reduction;

    axes->merged = KW_ALONG_ALL;
    for (int a = 0; a < shaped->result.rank; a++) {
        const int32_t axis = shaped->result.axes[a];
        if (axis == KW_AXIS_COMPONENTS || (shaped->result.listed && axis >= KW_AXIS_I)) continue;
        if (shaped->result.shape[a] == shaped->terms.extents[axis]) axes->merged &= ~(1 << axis);
    }
    /* The gradient of a minimum, say, is no sum of the gradients of its parts' minima. */
    axes->whole = axes_of_tables(problem, shaped);
    if (problem->order > 0 && problem->reduction > KW_REDUCE_SUM)
        axes->whole |= problem->pairwise ? KW_ALONG_J : KW_ALONG_ALL;
    for (int axis = 0; axis < KW_MAX_RANK; axis++)
        axes->extents[axis] = shaped->terms.extents[axis];
}

kw_status kw_axes_find(const kw_problem *problem, const kw_view *values, kw_axes *axes,
                       kw_error *error) {
    *axes = (kw_axes){0};
    return kw_workshop_run(find, &(inquiry){problem, values, axes}, &axes->memory, error);
}
