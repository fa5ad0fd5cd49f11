/* A map that another operation runs from inside its own task, on views. */
#ifndef KW_OPS_MAP_MAP_H
#define KW_OPS_MAP_MAP_H

#include "runtime/context.h"

typedef struct kw_inner_map kw_inner_map;

typedef struct kw_map_input {
    const char *name;
    const kw_view *view; /* on the host or the device; NULL for a number */
    double number;
} kw_map_input;

/* From any thread. `type`, KW_F32 or KW_F64, is what it computes in. The map keeps the formula
 * alive, but does not hold the context. */
kw_status kw_inner_map_create(kw_context *context, const kw_formula *formula, kw_type type,
                              kw_reduction reduction, kw_inner_map **map, kw_error *error);

static inline kw_resource *kw_inner_map_resource(kw_inner_map *map) {
    return (kw_resource *)map;
}

static inline void kw_inner_map_release(kw_inner_map *map) {
    if (map) kw_resource_release(kw_inner_map_resource(map));
}

/* In a task. It is kw_plan_run, but for two things: the progress and the explanation are left
 * alone, and a sum, min or max takes in only the axes that `output` lacks or has as 1, so that
 * (m, n) can be reduced to (n) or to (m, 1).
 *
 * Every call must name the same inputs in the same order. A call with the last one's types, shapes
 * and strides allocates nothing; any other is planned again, in tens of microseconds. */
kw_status kw_inner_map_run(kw_inner_map *map, const kw_map_input *inputs, int32_t count,
                           const kw_view *output, kw_error *error);

#endif
