#include "ops/map/map.h"

#include "ops/plan/routine.h"

struct kw_inner_map {
    kw_resource resource;
    kw_context *context;
    kw_problem problem;
    kw_routine *routine;
};

static void destroy(kw_resource *resource) {
    kw_inner_map *map = (kw_inner_map *)resource;
    kw_routine_release(map->routine);
    kw_formula_destroy((kw_formula *)map->problem.formula);
    kw_free(map->problem.inputs);
    kw_free(map);
}

kw_status kw_inner_map_create(kw_context *context, const kw_formula *formula, kw_type type,
                              kw_reduction reduction, kw_inner_map **map, kw_error *error) {
    *map = NULL;
    if (kw_routine_check_device(context->device, false, error)) return KW_UNSUPPORTED;
    if (!(*map = kw_allocate(&context->memory, sizeof **map, error))) return KW_NO_MEMORY;
    const kw_problem problem = {kw_formula_retain(formula), .inner = true, .reduction = reduction,
                                .precision = 8 * kw_type_size(type)};
    **map = (kw_inner_map){{.references = 1, .destroy = destroy}, context, problem, NULL};
    return KW_OK;
}

kw_status kw_inner_map_run(kw_inner_map *map, const kw_map_input *inputs, int32_t count,
                           const kw_view *output, kw_error *error) {
    kw_problem *problem = &map->problem;
    if (!problem->inputs) {
        problem->inputs =
            kw_allocate_zeroed(&map->context->memory, count * KW_SIZE_OF(kw_input), error);
        if (!problem->inputs) return KW_NO_MEMORY;
        problem->input_count = count;
    }
    for (int32_t i = 0; i < problem->input_count; i++) {
        kw_input *input = &problem->inputs[i];
        input->name = inputs[i].name;
        input->bound = inputs[i].view ? KW_BOUND_ARRAY : KW_BOUND_NUMBER;
        input->number = inputs[i].number;
        if (inputs[i].view) input->array = *inputs[i].view;
    }
    const kw_view *const outputs[KW_OUTPUT_COUNT] = {output, NULL};
    const kw_status status =
        kw_routine_prepare(map->context, problem, outputs, &map->routine, error);
    return status ? status : kw_routine_run(map->routine, problem->inputs, outputs, error);
}
