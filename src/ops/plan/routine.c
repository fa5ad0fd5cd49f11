#include "ops/plan/routine.h"

#include <string.h>

#include "ops/plan/host_passes.h"
#include "runtime/transfer.h"

enum { QUICK_COST = 1 << 19 };

typedef struct slot_state {
    char *data;
    kw_buffer own;
    int64_t version; /* of an input, at the last run */
    bool changed;    /* in this run */
} slot_state;

/* It lies in the schedule's memory. */
struct kw_routine {
    kw_resource resource;
    kw_schedule *schedule;
    bool inner;

    /* What it fits. Names, numbers and addresses mean nothing here. */
    const kw_input *inputs;
    int32_t input_count;
    const kw_view *outputs[KW_OUTPUT_COUNT];
    kw_overlap overlap;

    /* Tasks alone change the rest. */
    _Atomic bool primed; /* the last run ended well, so what it packed can be trusted */
    slot_state *slots;
    uint64_t *uniform_values; /* one for each instruction of the uniform program */
};

kw_status kw_routine_check_device(const kw_device *device, bool pairwise, kw_error *error) {
    if (device->table->map && (!pairwise || device->table->pairwise)) return KW_OK;
    return kw_fail(error, KW_UNSUPPORTED, "%s cannot run %s", device->name,
                   pairwise ? "pairwise formulas" : "formulas");
}

/* ---- Fitting ---- */

static bool forms_match(const kw_view *a, const kw_view *b) {
    return a && b ? kw_views_are_alike(a, b) : a == b;
}

static kw_overlap overlap_of(const kw_problem *problem, const kw_view *values) {
    kw_overlap overlap = KW_APART;
    for (int32_t i = 0; values && i < problem->input_count; i++) {
        const kw_input *input = &problem->inputs[i];
        if (input->bound == KW_BOUND_LISTED && kw_views_overlap(&input->rows, values))
            return KW_TANGLED;
        if (input->bound < KW_BOUND_ARRAY || !kw_views_overlap(&input->array, values)) continue;
        if (input->array.data != values->data || !forms_match(&input->array, values))
            return KW_TANGLED;
        overlap = KW_IN_PLACE;
    }
    return overlap;
}

static bool fits(const kw_routine *self, const kw_problem *problem,
                 const kw_view *const outputs[KW_OUTPUT_COUNT], kw_overlap overlap) {
    if (!self || self->input_count != problem->input_count || self->overlap != overlap)
        return false;
    for (int32_t i = 0; i < problem->input_count; i++) {
        const kw_input *then = &self->inputs[i];
        const kw_input *now = &problem->inputs[i];
        if (then->bound != now->bound || then->role != now->role ||
            (now->bound >= KW_BOUND_ARRAY && !forms_match(&then->array, &now->array)) ||
            (now->bound == KW_BOUND_LISTED && !forms_match(&then->rows, &now->rows)))
            return false;
    }
    return forms_match(self->outputs[KW_VALUES], outputs[KW_VALUES]) &&
           forms_match(self->outputs[KW_INDICES], outputs[KW_INDICES]);
}

/* ---- Making ---- */

static void drop_packing(kw_device *device, const kw_pass *pass) {
    if (*pass->pairs.packing) device->table->pairwise->unpack(device, *pass->pairs.packing);
    *pass->pairs.packing = NULL;
}

void kw_routine_empty(kw_routine *self) {
    const kw_schedule *schedule = self->schedule;
    kw_device *device = schedule->context->device;
    self->primed = false;
    for (const kw_pass *pass = schedule->passes; pass; pass = pass->next)
        if (pass->opens_packing) drop_packing(device, pass);
    for (int32_t i = 0; i < schedule->slot_count; i++)
        kw_buffer_destroy(device, &self->slots[i].own);
}

static void free_routine(kw_resource *resource) {
    kw_routine *self = (kw_routine *)resource;
    kw_routine_empty(self);
    kw_resource_release(&self->schedule->explainer.resource);
}

static void free_schedule(kw_resource *resource) {
    kw_region_free(((kw_schedule *)resource)->memory);
}

typedef struct request {
    kw_context *context;
    const kw_problem *problem;
    const kw_view *const *outputs;
    kw_overlap overlap;
    kw_routine *made;
} request;

static void make(kw_workshop *shop, void *argument) {
    request *wanted = argument;
    const kw_problem *problem = wanted->problem;
    kw_schedule *schedule =
        kw_schedule_make(shop, wanted->context, problem, wanted->outputs, wanted->overlap);
    schedule->explainer =
        (kw_explainer){{.references = 1, .destroy = free_schedule}, kw_schedule_explain};
    kw_routine *self = wanted->made = kw_keep(shop, NULL, 1, sizeof *self);
    self->resource = (kw_resource){.references = 1, .destroy = free_routine};
    self->schedule = schedule;
    self->inner = problem->inner || problem->is_block;
    self->inputs = kw_keep(shop, problem->inputs, problem->input_count, sizeof *self->inputs);
    self->input_count = problem->input_count;
    for (int i = 0; i < KW_OUTPUT_COUNT; i++)
        if (wanted->outputs[i])
            self->outputs[i] = kw_keep(shop, wanted->outputs[i], 1, sizeof(kw_view));
    self->overlap = wanted->overlap;
    self->slots = kw_keep(shop, NULL, schedule->slot_count, sizeof *self->slots);
    self->uniform_values = kw_keep(shop, NULL, schedule->uniform_program->count, sizeof(uint64_t));
}

kw_status kw_routine_prepare(kw_context *context, const kw_problem *problem,
                             const kw_view *const outputs[KW_OUTPUT_COUNT], kw_routine **routine,
                             kw_error *error) {
    request wanted = {context, problem, outputs, overlap_of(problem, outputs[KW_VALUES]), NULL};
    if (fits(*routine, problem, outputs, wanted.overlap)) return KW_OK;
    kw_routine_release(*routine);
    kw_region *memory;
    const kw_status status = kw_workshop_run(make, &wanted, &memory, error);
    *routine = status ? NULL : wanted.made;
    if (!status) wanted.made->schedule->memory = memory;
    return status;
}

bool kw_routine_is_quick(const kw_routine *routine) {
    return routine->primed && routine->schedule->cost <= QUICK_COST;
}

/* Only the indices are delivered after the values. */
bool kw_routine_can_restart(const kw_routine *routine) {
    return routine->overlap == KW_APART || !routine->outputs[KW_INDICES];
}

int64_t kw_routine_bytes(const kw_routine *routine) {
    int64_t bytes = 0;
    for (int32_t i = 0; i < routine->schedule->slot_count; i++)
        if (!routine->slots[i].own.owned)
            bytes = kw_size_sum(bytes, routine->schedule->slots[i].bytes);
    return bytes;
}

/* ---- Running ---- */

static kw_status allocate(kw_device *device, const kw_slot *slot, kw_buffer *own, kw_error *error) {
    const kw_view like = kw_view_dense(NULL, KW_U8, 1, &slot->bytes);
    kw_status status = kw_buffer_create(device, KW_ON_DEVICE, &like, own, error);
    if (!status && slot->kind == KW_SLOT_ZEROED && (status = kw_zero(device, &own->view, error)))
        kw_buffer_destroy(device, own);
    return status;
}

static kw_status find_slots(kw_routine *self, const kw_input *inputs,
                            const kw_view *const outputs[KW_OUTPUT_COUNT], kw_error *error) {
    const kw_schedule *schedule = self->schedule;
    for (int32_t i = 0; i < schedule->slot_count; i++) {
        const kw_slot *slot = &schedule->slots[i];
        slot_state *state = &self->slots[i];
        state->changed = false;
        if (slot->kind == KW_SLOT_OUTPUT) {
            state->data = outputs[slot->which]->data;
        } else if (slot->kind == KW_SLOT_ARRAY || slot->kind == KW_SLOT_ROWS) {
            const kw_input *input = &inputs[slot->which];
            state->data = slot->kind == KW_SLOT_ROWS ? input->rows.data : input->array.data;
            state->changed = !schedule->pairwise || state->version != input->version;
            state->version = input->version;
        } else if (!state->own.owned) {
            const kw_status status = allocate(schedule->context->device, slot, &state->own, error);
            if (status) return status;
            state->data = state->own.view.data;
        }
    }
    return KW_OK;
}

static void compute_uniforms(const kw_routine *self, const kw_input *inputs) {
    const kw_program *program = self->schedule->uniform_program;
    uint64_t *values = self->uniform_values;
    for (int32_t k = 0; k < program->count; k++) {
        const kw_instruction *at = &program->code[k];
        const uint64_t operands[3] = {values[at->operands[0]], values[at->operands[1]],
                                      values[at->operands[2]]};
        if (at->op == KW_OP_CONSTANT)
            values[k] = at->immediate;
        else if (at->op == KW_OP_SCALAR)
            values[k] = kw_number_bits(KW_F64, inputs[at->immediate].number);
        else if (at->op != KW_OP_RARE)
            values[k] = kw_op_evaluate(KW_F64, (kw_op)at->op, at->immediate, operands);
        else if (!operands[0])
            k = (int32_t)at->immediate - 1;
    }
}

/* Sets its addresses and scalars, and tells whether any that it reads have changed. */
static bool refresh(const kw_routine *self, kw_pass *pass) {
    bool changed = false;
    for (int32_t i = 0; i < pass->link_count; i++) {
        const kw_link *link = &pass->links[i];
        const slot_state *slot = &self->slots[link->slot];
        const char *address = slot->data ? slot->data + link->offset : NULL;
        memcpy(link->field, &address, sizeof address);
        changed |= !link->writes && slot->changed;
    }
    const kw_program *program =
        pass->kind == KW_PASS_MAP ? pass->recipe.map.program : pass->recipe.pairs.finish;
    for (int32_t i = 0; i < pass->scalar_count; i++) {
        const uint64_t precise = self->uniform_values[self->schedule->uniforms[pass->sources[i]]];
        const uint64_t bits = kw_number_bits(program->type, kw_number_value(KW_F64, precise));
        changed |= bits != kw_number_bits(program->type, pass->scalars[i]);
        pass->scalars[i] = kw_number_value(program->type, bits);
    }
    return changed;
}

static kw_status run_pass(kw_context *context, kw_pass *pass, kw_error *error) {
    kw_device *device = context->device;
    switch (pass->kind) {
    case KW_PASS_TRANSFER: return kw_transfer(device, &pass->to, &pass->from, error);
    case KW_PASS_COUNT: return kw_run_count(device, pass, error);
    case KW_PASS_CHECK: return kw_run_check(device, pass, error);
    case KW_PASS_SCATTER: return kw_run_scatter(device, pass, error);
    default: break;
    }
    kw_runnable *kernel;
    const kw_status status = kw_cache_get(context, &pass->recipe, &kernel, error);
    if (status) return status;
    if (pass->kind == KW_PASS_MAP)
        return device->table->map->run(device, kernel, &pass->map, error);
    return device->table->pairwise->run(device, kernel, &pass->pairs, error);
}

kw_status kw_routine_run(kw_routine *routine, const kw_input *inputs,
                         const kw_view *const outputs[KW_OUTPUT_COUNT], kw_error *error) {
    kw_schedule *schedule = routine->schedule;
    kw_context *context = schedule->context;
    if (!routine->inner) {
        kw_progress_start(&context->progress, schedule->progress);
        kw_context_set_explainer(context, &schedule->explainer);
    }
    const bool primed = atomic_exchange(&routine->primed, false);
    slot_state *slots = routine->slots;
    kw_status status = find_slots(routine, inputs, outputs, error);
    compute_uniforms(routine, inputs);
    for (kw_pass *pass = schedule->passes; pass && !status; pass = pass->next) {
        if (!refresh(routine, pass) && primed && !pass->always) {
            kw_progress_advance(&context->progress, pass->progress);
            continue;
        }
        if (pass->opens_packing &&
            (!primed || slots[pass->cell_slots[0]].changed || slots[pass->cell_slots[1]].changed))
            drop_packing(context->device, pass);
        status = run_pass(context, pass, error);
        for (int32_t i = 0; i < pass->link_count; i++)
            slots[pass->links[i].slot].changed |= pass->links[i].writes;
    }
    routine->primed = !status;
    return status;
}
