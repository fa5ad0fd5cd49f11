/* The outline of every schedule: check the indices, compute, deliver. */
#include "ops/plan/schedule.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formula/outline.h"
#include "ops/map/passes.h"
#include "ops/pairwise/passes.h"

static void check_shape(const kw_planner *self, const kw_view *output, const char *name) {
    const kw_outline *result = &self->shaped->result;
    if (!output ||
        (output->rank == result->rank &&
         memcmp(output->shape, result->shape, (size_t)result->rank * sizeof(int64_t)) == 0))
        return;
    kw_give_up(self->shop, KW_INVALID, "%s is %s, but the result is %s", name,
               kw_shape_text(self->shop, output->rank, output->shape),
               kw_shape_text(self->shop, result->rank, result->shape));
}

static void plan_check(kw_planner *self, kw_check check) {
    double known;
    if (kw_term_is_number(self->terms, check.term, &known) && known > 0x1p63) return;
    const kw_spot fault = kw_planner_store(self, check.term);
    kw_pass *pass = kw_planner_pass(self, KW_PASS_CHECK);
    kw_planner_link_dense(self, pass, &pass->from, &fault, 0, NULL);
    pass->subject = "the formula looks up an index outside its table or vector";
    if (!check.listed) return;
    const kw_view *array = &check.listed->array;
    char subject[KW_MESSAGE_SIZE];
    const int length = snprintf(subject, sizeof subject,
                                "%.64s has %" PRId64 " rows, and its index map lists another",
                                check.listed->name, array->shape[kw_max(0, array->rank - 2)]);
    pass->subject = kw_keep(self->shop, subject, length + 1, 1);
}

static void link_output(kw_planner *self, kw_pass *pass, kw_output which, const kw_view *output) {
    const kw_spot spot = {kw_planner_slot(self, (kw_slot){KW_SLOT_OUTPUT, .which = (int32_t)which}),
                          .type = output->type};
    pass->to = *output;
    kw_planner_link(self, pass, &pass->to.data, &spot, true);
}

/* Its `from` is a spot of our own, broadcast to the result, less any index map. */
static kw_pass *plan_delivery(kw_planner *self, kw_pass_kind kind, const kw_spot *from) {
    const kw_outline *result = &self->shaped->result;
    kw_pass *pass = kw_planner_pass(self, kind);
    kw_planner_link_dense(self, pass, &pass->from, from, result->rank, result->shape);
    int64_t components = 1;
    for (int a = result->rank - 1; a >= 0; a--) {
        const int32_t axis = result->axes[a];
        pass->from.strides[a] = from->strides[axis] * (axis == KW_AXIS_COMPONENTS ? components : 1);
        if (axis == KW_AXIS_COMPONENTS)
            components *= result->shape[a];
        else if (result->listed && axis >= KW_AXIS_I)
            pass->from.shape[a] = self->terms->extents[axis];
    }
    return pass;
}

static void write_values(kw_planner *self, const kw_spot *to) {
    const kw_id values = self->shaped->values;
    if (to->width == 0 || kw_terms_span(self->terms, to->axes) == 0) return;
    if (kw_is_for_pairs(self->terms, values) && !self->shaped->indices) {
        const kw_spot written = kw_plan_pairs(self, values, to);
        if (written.slot != to->slot) kw_plan_copy(self, &written, to);
    } else {
        kw_plan_map(self, values, 0, kw_planner_type(self, values), to);
    }
}

/* Whether the kernel that writes the values reads each element only for that same element. */
static bool works_in_place(const kw_planner *self, const kw_view *output) {
    for (kw_id id = 1; id < self->terms->graph.count; id++) {
        const kw_node term = kw_term(self->terms, id);
        if (term.op == KW_TERM_TABLE && term.width == kw_view_count(output)) return false;
    }
    return kw_problem_is_plain_map(self->problem);
}

static bool can_write_directly(const kw_planner *self, const kw_view *output, kw_overlap overlap) {
    const kw_outline *result = &self->shaped->result;
    const bool is_table = result->rank > 1 && result->axes[0] == KW_AXIS_COMPONENTS;
    return !result->listed && output->on_device == kw_device_has_own_memory(self->device) &&
           (!is_table || kw_view_is_dense(output)) &&
           (overlap == KW_APART || (overlap == KW_IN_PLACE && works_in_place(self, output)));
}

static void plan_values(kw_planner *self, const kw_view *output, kw_overlap overlap) {
    const kw_outline *result = &self->shaped->result;
    if (can_write_directly(self, output, overlap)) {
        const int32_t slot = kw_planner_slot(self, (kw_slot){KW_SLOT_OUTPUT, .which = KW_VALUES});
        const kw_spot to = kw_spot_of_view(self->terms, output, result, slot);
        write_values(self, &to);
        return;
    }
    const kw_spot stand_in =
        kw_planner_new_spot(self, result->listed ? self->shaped->type : output->type,
                            kw_outline_axes(self->terms, result), kw_outline_width(result));
    write_values(self, &stand_in);
    kw_pass *pass =
        plan_delivery(self, result->listed ? KW_PASS_SCATTER : KW_PASS_TRANSFER, &stand_in);
    link_output(self, pass, KW_VALUES, output);
    if (!result->listed) return;
    const int32_t input = (int32_t)(result->listed - self->problem->inputs);
    const kw_spot rows = {kw_planner_slot(self, (kw_slot){KW_SLOT_ROWS, .which = input}),
                          .type = result->listed->rows.type};
    pass->rows = result->listed->rows;
    kw_planner_link(self, pass, &pass->rows.data, &rows, false);
}

static void plan_outputs(kw_planner *self, const kw_view *const outputs[KW_OUTPUT_COUNT],
                         kw_overlap overlap) {
    const kw_view *indices = outputs[KW_INDICES];
    if (indices && kw_view_count(indices) == 0) return;
    const kw_spot places = indices ? kw_planner_store(self, self->shaped->indices) : (kw_spot){0};
    if (outputs[KW_VALUES]) plan_values(self, outputs[KW_VALUES], overlap);
    if (indices)
        link_output(self, plan_delivery(self, KW_PASS_TRANSFER, &places), KW_INDICES, indices);
}

static kw_id leaf_of_uniform(kw_lowering *lowering, kw_id term, int64_t component) {
    (void)component;
    const kw_node node = kw_term(lowering->terms, term);
    return node.op == KW_TERM_SETTING ? kw_code_leaf(&lowering->code, KW_OP_SCALAR, node.immediate)
                                      : 0;
}

static void plan_uniforms(kw_planner *self) {
    kw_lowering lowering = kw_lowering_start(self->terms, KW_F64);
    lowering.leaf = leaf_of_uniform;
    kw_id *values = kw_keep(self->shop, NULL, self->uniform_count, sizeof *values);
    for (int32_t i = 0; i < self->uniform_count; i++)
        values[i] = kw_lower(&lowering, self->uniforms[i], 0);
    self->schedule->uniform_program = kw_code_finish(&lowering.code, values, self->uniform_count);
    self->schedule->uniforms = values;
}

/* The lists grew in memory that ends with the workshop's job. */
static void keep_lists(const kw_planner *self) {
    kw_schedule *schedule = self->schedule;
    schedule->slots = kw_keep(self->shop, schedule->slots, schedule->slot_count, sizeof(kw_slot));
    for (kw_pass *pass = schedule->passes; pass; pass = pass->next) {
        pass->links = kw_keep(self->shop, pass->links, pass->link_count, sizeof(kw_link));
        if (pass->kind == KW_PASS_MAP || pass->kind == KW_PASS_PAIRS) continue;
        schedule->cost = kw_device_has_own_memory(self->device)
                             ? INT64_MAX
                             : kw_size_sum(schedule->cost, kw_view_count(&pass->to));
    }
}

kw_schedule *kw_schedule_make(kw_workshop *shop, kw_context *context, const kw_problem *problem,
                              const kw_view *const outputs[KW_OUTPUT_COUNT], kw_overlap overlap) {
    kw_shaped *shaped = kw_problem_shape(shop, problem, outputs[KW_VALUES]);
    kw_schedule *schedule = kw_keep(shop, NULL, 1, sizeof *schedule);
    schedule->context = context;
    schedule->pairwise = problem->pairwise;
    schedule->type = shaped->type;
    kw_planner self = {
        shop,           context->device, problem,           shaped,
        &shaped->terms, schedule,        &schedule->passes, .known = kw_graph_start(shop)};
    check_shape(&self, outputs[KW_VALUES], "values");
    check_shape(&self, outputs[KW_INDICES], "indices");
    for (int32_t i = 0; i < shaped->check_count; i++)
        plan_check(&self, shaped->checks[i]);
    plan_outputs(&self, outputs, overlap);
    plan_uniforms(&self);
    keep_lists(&self);
    return schedule;
}
