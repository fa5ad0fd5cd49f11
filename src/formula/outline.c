#include "formula/outline.h"

#include <inttypes.h>
#include <stdio.h>

const char *kw_shape_text(kw_workshop *shop, int32_t rank, const int64_t *shape) {
    enum { SIZE = 4 + 22 * KW_MAX_RANK };
    char *text = kw_take(shop, SIZE, 1);
    int used = snprintf(text, SIZE, "(");
    for (int axis = 0; axis < rank; axis++)
        used += snprintf(text + used, (size_t)(SIZE - used), "%s%" PRId64, axis ? ", " : "",
                         shape[axis]);
    text[used] = ')';
    return text;
}

/* Unlike the other axes, i and j count even at extent 1, so that sizes do not change kernels. */
static bool is_side(const kw_terms *terms, int32_t axis) {
    return terms->pairwise && (axis == KW_AXIS_I || axis == KW_AXIS_J);
}

int32_t kw_outline_axes(const kw_terms *terms, const kw_outline *outline) {
    int32_t axes = 0;
    for (int a = 0; a < outline->rank; a++)
        if (outline->shape[a] != 1 || is_side(terms, outline->axes[a]))
            axes |= 1 << outline->axes[a];
    return axes & KW_ALONG_ALL;
}

int64_t kw_outline_width(const kw_outline *outline) {
    int64_t width = 1;
    for (int a = 0; a < outline->rank; a++)
        if (outline->axes[a] == KW_AXIS_COMPONENTS) width *= outline->shape[a];
    return width;
}

void kw_outline_append(kw_workshop *shop, kw_outline *outline, int32_t axis, int64_t extent) {
    if (outline->rank == KW_MAX_RANK)
        kw_give_up(shop, KW_LIMIT, "the result has more axes than the limit of %d", KW_MAX_RANK);
    outline->shape[outline->rank] = extent;
    outline->axes[outline->rank++] = axis;
}

kw_outline kw_outline_aligned(const kw_view *array) {
    kw_outline outline = {.rank = array->rank};
    for (int a = 0; a < array->rank; a++) {
        outline.shape[a] = array->shape[a];
        outline.axes[a] = KW_MAX_RANK - array->rank + a;
    }
    return outline;
}

static kw_outline outline_of_table(const kw_view *array) {
    kw_outline outline = kw_outline_aligned(array);
    for (int a = 0; a < array->rank; a++)
        outline.axes[a] = KW_AXIS_COMPONENTS;
    return outline;
}

static kw_outline outline_for_pairs(kw_workshop *shop, const kw_input *input) {
    kw_outline outline = kw_outline_aligned(&input->array);
    const bool has_rows = input->role != KW_ROLE_PARAMETER;
    int batches = outline.rank;
    if (batches > has_rows) outline.axes[--batches] = KW_AXIS_COMPONENTS;
    if (has_rows) outline.axes[--batches] = input->role == KW_ROLE_I ? KW_AXIS_I : KW_AXIS_J;
    if (batches > KW_AXIS_I)
        kw_give_up(shop, KW_LIMIT, "%.64s has %d batch axes, more than the limit of %d",
                   input->name, batches, KW_AXIS_I);
    for (int a = 0; a < batches; a++)
        outline.axes[a] = KW_AXIS_I - batches + a;
    if (input->bound == KW_BOUND_LISTED) outline.listed = input;
    return outline;
}

/* `owners` has the input that set each axis's extent. */
static void broadcast(kw_terms *terms, const kw_input **owners, const kw_input *input,
                      const kw_outline *outline) {
    kw_workshop *shop = terms->graph.shop;
    for (int a = 0; a < outline->rank; a++) {
        const int32_t axis = outline->axes[a];
        if (axis == KW_AXIS_COMPONENTS) continue;
        const bool side = is_side(terms, axis);
        const int64_t extent = side && outline->listed ? input->rows.shape[0] : outline->shape[a];
        const kw_input *owner = owners[axis];
        if (!owner || (!side && terms->extents[axis] == 1)) {
            terms->extents[axis] = extent;
            owners[axis] = input;
        } else if (side && extent != terms->extents[axis]) {
            kw_give_up(shop, KW_INVALID,
                       "%.64s has %" PRId64 " rows, but %.64s, on the same side, has %" PRId64,
                       input->name, extent, owner->name, terms->extents[axis]);
        } else if (extent != terms->extents[axis] && extent != 1) {
            kw_give_up(shop, KW_INVALID, "%.64s is %s, which does not broadcast with %.64s, %s",
                       input->name, kw_shape_text(shop, outline->rank, outline->shape), owner->name,
                       kw_shape_text(shop, owner->array.rank, owner->array.shape));
        }
    }
}

static bool is_cotangent(const kw_problem *problem, int32_t input) {
    for (int32_t i = 0; i < problem->order; i++)
        if (problem->derivations[i].cotangent == input) return true;
    return false;
}

kw_outline kw_outline_inputs(kw_shaped *shaped, const kw_problem *problem,
                             const bool *only_indexed) {
    kw_terms *terms = &shaped->terms;
    kw_workshop *shop = terms->graph.shop;
    const kw_input *owners[KW_MAX_RANK] = {0};
    shaped->inputs = kw_take(shop, problem->input_count, sizeof *shaped->inputs);
    for (int32_t i = 0; i < problem->input_count; i++) {
        const kw_input *input = &problem->inputs[i];
        if (input->bound < KW_BOUND_ARRAY || is_cotangent(problem, i)) continue;
        shaped->inputs[i] = problem->pairwise ? outline_for_pairs(shop, input)
                            : only_indexed[i] ? outline_of_table(&input->array)
                                              : kw_outline_aligned(&input->array);
        broadcast(terms, owners, input, &shaped->inputs[i]);
    }
    if (problem->pairwise && !(owners[KW_AXIS_I] && owners[KW_AXIS_J]))
        kw_give_up(shop, KW_INVALID,
                   "a pairwise plan needs an array on each side, but has none for %s",
                   owners[KW_AXIS_I] ? "j" : "i");
    kw_outline all = {0};
    for (int axis = 0; axis < KW_MAX_RANK; axis++)
        if (owners[axis]) kw_outline_append(shop, &all, axis, terms->extents[axis]);
    return all;
}
