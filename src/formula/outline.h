/* Lays a problem's inputs along the plan's axes, and broadcasts them. */
#ifndef KW_FORMULA_OUTLINE_H
#define KW_FORMULA_OUTLINE_H

#include "formula/problem.h"

/* Sets the extents, and the outlines of all inputs but cotangents. Those that are `only_indexed`
 * are a map's tables. Returns the outline of what they broadcast to: for a pairwise plan,
 * (batch..., m, n). */
kw_outline kw_outline_inputs(kw_shaped *shaped, const kw_problem *problem,
                             const bool *only_indexed);

/* The axes of an array of a map. */
kw_outline kw_outline_aligned(const kw_view *array);

void kw_outline_append(kw_workshop *shop, kw_outline *outline, int32_t axis, int64_t extent);

/* For messages, as in "(3, 4)". */
const char *kw_shape_text(kw_workshop *shop, int32_t rank, const int64_t *shape);

#endif
