/* Making plans, and giving them their inputs. */
#include "ops/plan/plan.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/options.h"

enum { MOST_INPUTS = 4096, MOST_ORDER = 16 };

static const kw_plan_options default_options = {.size = sizeof default_options, .k = 1};

void kw_plan_options_init(kw_plan_options *options, int64_t size) {
    kw_options_init(options, size, &default_options);
}

static void retain(kw_holding held) {
    if (held.array) kw_resource_retain(kw_array_resource(held.array));
    if (held.rows) kw_resource_retain(kw_array_resource(held.rows));
}

static void release(kw_holding held) {
    if (held.array) kw_resource_release(kw_array_resource(held.array));
    if (held.rows) kw_resource_release(kw_array_resource(held.rows));
}

static void free_plan(kw_resource *resource) {
    kw_plan *plan = (kw_plan *)resource;
    kw_routine_release(plan->routine);
    for (int32_t i = 0; i < plan->problem.input_count; i++) {
        release(plan->held[i]);
        kw_free((char *)plan->problem.inputs[i].name);
    }
    kw_formula_destroy((kw_formula *)plan->problem.formula);
    kw_free(plan->problem.inputs);
    kw_free(plan->problem.derivations);
    kw_free(plan->held);
    kw_free(plan->spare);
    kw_guard_destroy(&plan->guard);
    kw_free(plan);
}

void kw_plan_destroy(kw_plan *plan) {
    if (plan) kw_context_drop(plan->context, &plan->resource);
}

/* For the problem `like`, without its inputs and gradients. NULL on failure. */
static kw_plan *new_plan(kw_context *context, const kw_problem *like, kw_error *error) {
    kw_plan *plan = kw_allocate(&context->memory, sizeof *plan, error);
    if (!plan) return NULL;
    *plan = (kw_plan){{.references = 1, .destroy = free_plan},
                      kw_context_retain(context),
                      .problem = {kw_formula_retain(like->formula), like->pairwise,
                                  .reduction = like->reduction, .k = like->k,
                                  .precision = like->precision}};
    kw_guard_init(&plan->guard, context, &plan->resource);
    return plan;
}

static kw_status create(kw_context *context, kw_problem problem, const kw_plan_options *given,
                        kw_plan **plan, kw_error *error) {
    if (!plan) return kw_fail(error, KW_INVALID, "the place for the plan is NULL");
    if (!problem.formula) return kw_fail(error, KW_INVALID, "the formula is NULL");
    kw_plan_options options = default_options;
    if (kw_options_read(&options, given, "kw_plan_options", error)) return KW_INVALID;
    if (problem.reduction < KW_REDUCE_NONE ||
        problem.reduction > (problem.pairwise ? KW_REDUCE_KMAX : KW_REDUCE_MAX))
        return kw_fail(error, KW_INVALID, "reduction is %d, but must be KW_REDUCE_NONE to %s",
                       problem.reduction,
                       problem.pairwise ? "KW_REDUCE_KMAX" : "KW_REDUCE_MAX in a map");
    if (options.k < 1 || (options.k > 1 && problem.reduction < KW_REDUCE_KMIN))
        return kw_fail(error, KW_INVALID, "k is %" PRId64 ", but must be %s", options.k,
                       problem.reduction < KW_REDUCE_KMIN ? "1 unless the reduction is kmin or kmax"
                                                          : "at least 1");
    if (options.precision != 0 && options.precision != 32 && options.precision != 64)
        return kw_fail(error, KW_INVALID, "precision is %" PRId64 ", but must be 32, 64 or 0",
                       options.precision);
    if (kw_routine_check_device(context->device, problem.pairwise, error)) return KW_UNSUPPORTED;
    problem.k = options.k;
    problem.precision = options.precision;
    return (*plan = new_plan(context, &problem, error)) ? KW_OK : KW_NO_MEMORY;
}

static kw_status enter_and_create(kw_context *context, kw_problem problem,
                                  const kw_plan_options *options, kw_plan **plan) {
    if (plan) *plan = NULL;
    if (!context) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = create(context, problem, options, plan, &error);
    return kw_context_report(context, status, &error);
}

kw_status kw_map_create(kw_context *context, const kw_formula *formula, kw_reduction reduction,
                        const kw_plan_options *options, kw_plan **plan) {
    return enter_and_create(context, (kw_problem){formula, .reduction = reduction}, options, plan);
}

kw_status kw_pairwise_create(kw_context *context, const kw_formula *formula, kw_reduction reduction,
                             const kw_plan_options *options, kw_plan **plan) {
    return enter_and_create(context, (kw_problem){formula, true, .reduction = reduction}, options,
                            plan);
}

/* ---- Inputs ---- */

static kw_status make_room(kw_plan *plan, kw_error *error) {
    const int32_t count = plan->problem.input_count;
    if (count < plan->capacity) return KW_OK;
    if (count == MOST_INPUTS)
        return kw_fail(error, KW_LIMIT, "a plan takes at most %d names", MOST_INPUTS);
    const int64_t capacity = kw_max(4, 2 * (int64_t)count);
    kw_memory *memory = &plan->context->memory;
    kw_input *inputs = kw_allocate_zeroed(memory, capacity * KW_SIZE_OF(kw_input), error);
    kw_holding *held =
        inputs ? kw_allocate_zeroed(memory, capacity * KW_SIZE_OF(kw_holding), error) : NULL;
    if (!held) {
        kw_free(inputs);
        return KW_NO_MEMORY;
    }
    for (int32_t i = 0; i < count; i++) {
        inputs[i] = plan->problem.inputs[i];
        held[i] = plan->held[i];
    }
    kw_free(plan->problem.inputs);
    kw_free(plan->held);
    plan->problem.inputs = inputs;
    plan->held = held;
    plan->capacity = (int32_t)capacity;
    return KW_OK;
}

static kw_status check_name(const char *name, const char *what, kw_error *error) {
    if (name && *name) return KW_OK;
    return kw_fail(error, KW_INVALID, "%s is %s", what, name ? "empty" : "NULL");
}

/* Adds the input, or puts it in the place of the one with its name. */
static kw_status assign(kw_plan *plan, kw_input input, kw_holding held, kw_error *error) {
    kw_problem *problem = &plan->problem;
    int32_t position = kw_problem_find(problem, input.name);
    if (position < 0) {
        const kw_status status = make_room(plan, error);
        if (status) return status;
        const size_t size = strlen(input.name) + 1;
        char *name = kw_allocate(&plan->context->memory, (int64_t)size, error);
        if (!name) return KW_NO_MEMORY;
        position = problem->input_count++;
        problem->inputs[position].name = memcpy(name, input.name, size);
    }
    input.name = problem->inputs[position].name;
    input.version = ++plan->binds;
    problem->inputs[position] = input;
    retain(held);
    release(plan->held[position]);
    plan->held[position] = held;
    return KW_OK;
}

static kw_status assign_locked(kw_plan *plan, const kw_input *input, kw_holding held,
                               kw_error *error) {
    if (kw_guard_lock(&plan->guard, KW_UPDATES, error)) return error->status;
    const kw_status status = assign(plan, *input, held, error);
    kw_guard_unlock(&plan->guard);
    return status;
}

static kw_status check_rows(const kw_plan *plan, const char *name, kw_role role,
                            const kw_array *rows, kw_error *error) {
    if (kw_array_check_input(plan->context, rows, "the index map", error)) return KW_INVALID;
    const kw_view *view = &rows->buffer.view;
    if (role == KW_ROLE_PARAMETER)
        return kw_fail(error, KW_INVALID, "%.64s is a parameter, so it takes no index map", name);
    if (view->rank == 1 && (view->type == KW_I32 || view->type == KW_I64)) return KW_OK;
    return kw_fail(error, KW_INVALID,
                   "the index map of %.64s is %s, but must be a vector of i32 or i64", name,
                   kw_form_of(view).text);
}

static kw_status bind(kw_plan *plan, const char *name, kw_role role, kw_holding held,
                      kw_error *error) {
    if (check_name(name, "the name", error) ||
        kw_array_check_input(plan->context, held.array, "the array", error))
        return KW_INVALID;
    if (role < KW_ROLE_PARAMETER || role > (plan->problem.pairwise ? KW_ROLE_J : KW_ROLE_PARAMETER))
        return kw_fail(error, KW_INVALID, "the role of %.64s is %d, but must be %s", name, role,
                       plan->problem.pairwise ? "a KW_ROLE_ value" : "KW_ROLE_PARAMETER in a map");
    kw_input input = {name, KW_BOUND_ARRAY, role, .array = held.array->buffer.view};
    if (role != KW_ROLE_PARAMETER && input.array.rank == 0)
        return kw_fail(error, KW_INVALID, "%.64s has no axes, but needs a row for each point",
                       name);
    if (held.rows) {
        if (check_rows(plan, name, role, held.rows, error)) return KW_INVALID;
        input.bound = KW_BOUND_LISTED;
        input.rows = held.rows->buffer.view;
    }
    return assign_locked(plan, &input, held, error);
}

kw_status kw_plan_bind(kw_plan *plan, const char *name, kw_role role, const kw_array *array,
                       const kw_array *rows) {
    if (!plan) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(plan->context, &error);
    if (!status) status = bind(plan, name, role, (kw_holding){array, rows}, &error);
    return kw_context_report(plan->context, status, &error);
}

kw_status kw_plan_set(kw_plan *plan, const char *name, double value) {
    if (!plan) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(plan->context, &error);
    if (!status) status = check_name(name, "the name", &error);
    const kw_input input = {name, KW_BOUND_NUMBER, .number = value};
    if (!status) status = assign_locked(plan, &input, (kw_holding){0}, &error);
    return kw_context_report(plan->context, status, &error);
}

/* ---- The result's form ---- */

typedef struct inquiry {
    const kw_problem *problem;
    kw_type type;
    kw_outline outline;
} inquiry;

static void find_form(kw_workshop *shop, void *argument) {
    inquiry *self = argument;
    const kw_shaped *shaped = kw_problem_shape(shop, self->problem, NULL);
    self->type = shaped->type;
    self->outline = shaped->result;
}

kw_status kw_plan_result(kw_plan *plan, kw_type *type, int32_t *rank, int64_t *shape) {
    if (!plan) return KW_INVALID;
    kw_error error;
    inquiry form = {.problem = &plan->problem};
    kw_region *none;
    kw_status status = kw_context_enter(plan->context, &error);
    if (!status && !(status = kw_guard_lock(&plan->guard, KW_READS, &error))) {
        status = kw_workshop_run(find_form, &form, &none, &error);
        kw_guard_unlock(&plan->guard);
    }
    if (status) return kw_context_report(plan->context, status, &error);
    if (type) *type = form.type;
    if (rank) *rank = form.outline.rank;
    if (shape) memcpy(shape, form.outline.shape, (size_t)form.outline.rank * sizeof *shape);
    return KW_OK;
}

/* ---- Gradients ---- */

static kw_status check_gradient(const kw_problem *problem, const char *name, const char *cotangent,
                                kw_error *error) {
    if (check_name(name, "the name", error) || check_name(cotangent, "the cotangent's name", error))
        return KW_INVALID;
    if (problem->reduction == KW_REDUCE_ARGMIN || problem->reduction == KW_REDUCE_ARGMAX)
        return kw_fail(error, KW_INVALID, "argmin and argmax have no gradient; min and max do");
    if (kw_problem_find(problem, name) < 0)
        return kw_fail(error, KW_INVALID, "the plan has no input named %.64s", name);
    if (kw_problem_find(problem, cotangent) >= 0 ||
        kw_formula_mentions(problem->formula, cotangent))
        return kw_fail(error, KW_INVALID, "the cotangent needs a new name, but %.64s is in use",
                       cotangent);
    if (problem->order < MOST_ORDER) return KW_OK;
    return kw_fail(error, KW_LIMIT, "gradients go up to order %d", MOST_ORDER);
}

static kw_status derive(const kw_plan *plan, const char *name, const char *cotangent,
                        kw_plan **gradient, kw_error *error) {
    const kw_problem *of = &plan->problem;
    kw_status status = check_gradient(of, name, cotangent, error);
    if (status) return status;
    if (!(*gradient = new_plan(plan->context, of, error))) return KW_NO_MEMORY;
    for (int32_t i = 0; i < of->input_count && !status; i++)
        status = assign(*gradient, of->inputs[i], plan->held[i], error);
    if (!status) status = assign(*gradient, (kw_input){.name = cotangent}, (kw_holding){0}, error);
    if (status) return status;

    kw_problem *problem = &(*gradient)->problem;
    problem->derivations =
        kw_allocate(&plan->context->memory, (of->order + 1) * KW_SIZE_OF(kw_derivation), error);
    if (!problem->derivations) return KW_NO_MEMORY;
    for (int32_t i = 0; i < of->order; i++)
        problem->derivations[i] = of->derivations[i];
    problem->derivations[of->order] = (kw_derivation){kw_problem_find(of, name), of->input_count};
    problem->order = of->order + 1;
    return KW_OK;
}

kw_status kw_plan_gradient(kw_plan *plan, const char *name, const char *cotangent,
                           kw_plan **gradient) {
    if (gradient) *gradient = NULL;
    if (!plan) return KW_INVALID;
    kw_error error;
    kw_plan *made = NULL;
    kw_status status = kw_context_enter(plan->context, &error);
    if (!status && !gradient)
        status = kw_fail(&error, KW_INVALID, "the place for the gradient is NULL");
    if (!status && !(status = kw_guard_lock(&plan->guard, KW_READS, &error))) {
        status = derive(plan, name, cotangent, &made, &error);
        kw_guard_unlock(&plan->guard);
    }
    if (status)
        kw_plan_destroy(made);
    else
        *gradient = made;
    return kw_context_report(plan->context, status, &error);
}
