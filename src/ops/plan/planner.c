#include "ops/plan/planner.h"

#include "ops/map/passes.h"
#include "ops/pairwise/passes.h"

enum { MOST_DEPTH = 256 }; /* of terms that are stored for others; planning them recurses */

/* ---- Memory ---- */

int32_t kw_planner_slot(kw_planner *self, kw_slot slot) {
    return KW_APPEND(self->shop, self->schedule->slots, self->schedule->slot_count, slot);
}

kw_spot kw_spot_dense(const kw_terms *terms, kw_type type, int32_t axes, int64_t width) {
    kw_spot spot = {-1, type, axes, .width = width};
    spot.strides[KW_AXIS_COMPONENTS] = width != 1;
    int64_t stride = width;
    for (int axis = KW_MAX_RANK - 1; axis >= 0; axis--) {
        if (!(axes >> axis & 1)) continue;
        spot.strides[axis] = stride;
        stride = kw_size_product(stride, terms->extents[axis]);
    }
    return spot;
}

kw_spot kw_planner_new_spot(kw_planner *self, kw_type type, int32_t axes, int64_t width) {
    kw_spot spot = kw_spot_dense(self->terms, type, axes, width);
    const int64_t count = kw_size_product(kw_terms_span(self->terms, axes), width);
    const int64_t bytes = kw_size_product(count, kw_type_size(type));
    if (bytes > (int64_t)1 << 60)
        kw_give_up(self->shop, KW_LIMIT, "a step of the formula needs over 2^60 bytes");
    spot.slot = kw_planner_slot(self, (kw_slot){KW_SLOT_OWN, .bytes = bytes});
    return spot;
}

bool kw_spot_is_like(const kw_terms *terms, const kw_spot *spot, const kw_spot *like) {
    for (int axis = 0; axis < KW_MAX_RANK; axis++)
        if (terms->extents[axis] > 1 && spot->strides[axis] != like->strides[axis]) return false;
    return spot->type == like->type && spot->width == like->width &&
           spot->strides[KW_AXIS_COMPONENTS] == like->strides[KW_AXIS_COMPONENTS];
}

kw_spot kw_spot_of_view(const kw_terms *terms, const kw_view *view, const kw_outline *outline,
                        int32_t slot) {
    kw_spot spot = {slot, view->type, kw_outline_axes(terms, outline),
                    .width = kw_outline_width(outline)};
    for (int a = 0; a < outline->rank; a++)
        if (outline->shape[a] != 1) spot.strides[outline->axes[a]] = view->strides[a];
    return spot;
}

/* The caller's array where kernels can read it; a table must be dense too. */
static kw_spot stage(kw_planner *self, const kw_node *term) {
    const int32_t which = (int32_t)term->immediate;
    const kw_input *input = &self->problem->inputs[which];
    const bool is_rows = term->op == KW_TERM_ROWS;
    kw_view view = is_rows ? input->rows : input->array;
    kw_spot spot = {.type = view.type, .width = term->width};
    spot.slot =
        kw_planner_slot(self, (kw_slot){is_rows ? KW_SLOT_ROWS : KW_SLOT_ARRAY, .which = which});
    if (view.on_device != kw_device_has_own_memory(self->device) ||
        (term->op == KW_TERM_TABLE && !kw_view_is_dense(&view))) {
        kw_pass *pass = kw_planner_pass(self, KW_PASS_TRANSFER);
        pass->from = view;
        kw_planner_link(self, pass, &pass->from.data, &spot, false);
        spot.slot = kw_planner_new_spot(self, view.type, 0, kw_view_count(&view)).slot;
        kw_planner_link_dense(self, pass, &pass->to, &spot, view.rank, view.shape);
        view = pass->to;
    }
    if (term->op == KW_TERM_INPUT)
        return kw_spot_of_view(self->terms, &view, &self->shaped->inputs[which], spot.slot);
    spot.axes = term->axes;
    if (is_rows)
        spot.strides[term->axes == KW_ALONG_I ? KW_AXIS_I : KW_AXIS_J] = view.strides[0];
    else
        spot.strides[KW_AXIS_COMPONENTS] = term->width != 1;
    return spot;
}

static kw_spot count_up(kw_planner *self, kw_id id) {
    const kw_node term = kw_term(self->terms, id);
    const kw_spot spot =
        kw_planner_new_spot(self, kw_planner_type(self, id), term.axes, term.width);
    const int64_t count = kw_terms_span(self->terms, term.axes) * term.width;
    kw_pass *pass = kw_planner_pass(self, KW_PASS_COUNT);
    kw_planner_link_dense(self, pass, &pass->to, &spot, 1, &count);
    return spot;
}

bool kw_must_be_stored(const kw_terms *terms, kw_id term) {
    const kw_node node = kw_term(terms, term);
    if (kw_is_fold(&node)) return kw_term(terms, node.operands[0]).width > KW_MOST_UNROLLED;
    return node.op > KW_TERM_SETTING && node.op != KW_TERM_INDEX;
}

static kw_spot compute(kw_planner *self, kw_id id) {
    const kw_node term = kw_term(self->terms, id);
    if (term.op >= KW_TERM_INPUT && term.op <= KW_TERM_ROWS) return stage(self, &term);
    if (term.op == KW_TERM_POSITION) return count_up(self, id);
    if (kw_is_for_pairs(self->terms, id)) return kw_plan_pairs(self, id, NULL);
    const kw_spot spot =
        kw_planner_new_spot(self, kw_planner_type(self, id), term.axes, term.width);
    const kw_id source = term.op == KW_TERM_STORED ? term.operands[0] : id;
    kw_plan_map(self, source, 0, kw_planner_type(self, source), &spot);
    return spot;
}

static const kw_spot *recall(const kw_planner *self, const kw_node *key) {
    const kw_id found = kw_graph_find(&self->known, key);
    return found ? &self->spots[self->known.nodes[found].width] : NULL;
}

static void note(kw_planner *self, kw_node key, const kw_spot *spot) {
    key.width = KW_APPEND(self->shop, self->spots, self->spot_count, *spot);
    (void)kw_graph_add(&self->known, &key);
}

void kw_planner_remember(kw_planner *self, kw_id term, const kw_spot *spot) {
    note(self, (kw_node){.op = term}, spot);
}

static void descend(kw_planner *self) {
    if (++self->depth > MOST_DEPTH)
        kw_give_up(self->shop, KW_LIMIT,
                   "the formula's reductions and tables nest more than %d levels deep", MOST_DEPTH);
}

kw_spot kw_planner_store(kw_planner *self, kw_id term) {
    const kw_spot *found = recall(self, &(kw_node){.op = term});
    if (found) return *found;
    descend(self);
    const kw_spot spot = compute(self, term);
    self->depth--;
    kw_planner_remember(self, term, &spot);
    return spot;
}

kw_spot kw_planner_store_dense(kw_planner *self, kw_id term, kw_type type, int32_t axes,
                               int64_t width) {
    const kw_node key = {term, {1, type, axes}, .immediate = (uint64_t)width};
    const kw_spot *found = recall(self, &key);
    if (found) return *found;
    kw_spot spot = kw_spot_dense(self->terms, type, axes, width);
    if (kw_must_be_stored(self->terms, term)) {
        const kw_spot stored = kw_planner_store(self, term);
        if (kw_spot_is_like(self->terms, &stored, &spot)) return stored;
    }
    spot = kw_planner_new_spot(self, type, axes, width);
    descend(self);
    if (kw_must_be_stored(self->terms, term)) {
        const kw_spot stored = kw_planner_store(self, term);
        kw_plan_copy(self, &stored, &spot);
    } else {
        kw_plan_map(self, term, 0, type, &spot);
    }
    self->depth--;
    note(self, key, &spot);
    return spot;
}

/* ---- Passes ---- */

kw_pass *kw_planner_pass(kw_planner *self, kw_pass_kind kind) {
    kw_pass *pass = kw_keep(self->shop, NULL, 1, sizeof *pass);
    pass->kind = kind;
    *self->end = pass;
    self->end = &pass->next;
    return pass;
}

void kw_planner_link(kw_planner *self, kw_pass *pass, void *field, const kw_spot *spot,
                     bool writes) {
    const kw_link link = {field, spot->slot, writes, spot->offset * kw_type_size(spot->type)};
    (void)KW_APPEND(self->shop, pass->links, pass->link_count, link);
    pass->always |= self->schedule->slots[spot->slot].kind == KW_SLOT_OUTPUT;
}

void kw_planner_link_dense(kw_planner *self, kw_pass *pass, kw_view *view, const kw_spot *spot,
                           int32_t rank, const int64_t *shape) {
    *view = kw_view_dense(NULL, spot->type, rank, shape);
    view->on_device = kw_device_has_own_memory(self->device);
    kw_planner_link(self, pass, &view->data, spot, view == &pass->to);
}

void kw_planner_count(kw_planner *self, kw_pass *pass, int64_t elements, int64_t instructions,
                      bool quiet) {
    kw_schedule *schedule = self->schedule;
    pass->progress = quiet ? 0 : elements;
    schedule->progress = kw_size_sum(schedule->progress, pass->progress);
    schedule->cost = kw_size_sum(schedule->cost, kw_size_product(elements, instructions));
}

/* ---- Kernels ---- */

static int32_t table_of(kw_lowering *lowering, kw_id term) {
    kw_kernel_plan *self = (kw_kernel_plan *)lowering;
    for (int32_t i = 0; i < self->table_count; i++)
        if (self->table_terms[i] == term) return i;
    if (self->table_count == KW_MOST_TABLES)
        kw_give_up(self->planner->shop, KW_LIMIT,
                   "the formula indexes more tables and vectors than the limit of %d",
                   KW_MOST_TABLES);
    const kw_node node = kw_term(lowering->terms, term);
    self->table_terms[self->table_count] = term;
    self->tables[self->table_count] =
        kw_planner_store_dense(self->planner, term, lowering->code.type, node.axes, node.width);
    return self->table_count++;
}

void kw_kernel_plan_start(kw_kernel_plan *self, kw_planner *planner, kw_type type,
                          kw_id (*leaf)(kw_lowering *self, kw_id term, int64_t component)) {
    self->planner = planner;
    self->lowering = kw_lowering_start(planner->terms, type);
    self->lowering.leaf = leaf;
    self->lowering.table = table_of;
}

kw_id kw_kernel_plan_scalar(kw_kernel_plan *self, kw_id term) {
    int32_t position = 0;
    while (position < self->scalar_count && self->scalars[position] != term)
        position++;
    if (position == self->scalar_count) {
        /* Half are saved for settings, as the kernel can compute the rest from those. */
        if (kw_term(self->lowering.terms, term).op != KW_TERM_SETTING &&
            position >= KW_MOST_SCALARS / 2)
            return 0;
        if (position == KW_MOST_SCALARS)
            kw_give_up(self->planner->shop, KW_LIMIT,
                       "the formula has too many named numbers: a kernel takes %d values of them",
                       KW_MOST_SCALARS);
        self->scalars[self->scalar_count++] = term;
    }
    return kw_code_leaf(&self->lowering.code, KW_OP_SCALAR, (uint64_t)position);
}

void kw_kernel_plan_hand_over(const kw_kernel_plan *self, kw_pass *pass, kw_uniforms *uniforms) {
    kw_planner *planner = self->planner;
    kw_workshop *shop = planner->shop;
    int32_t *sources = kw_keep(shop, NULL, self->scalar_count, sizeof *sources);
    for (int32_t i = 0; i < self->scalar_count; i++)
        sources[i] = KW_APPEND(shop, planner->uniforms, planner->uniform_count, self->scalars[i]);
    pass->sources = sources;
    pass->scalar_count = self->scalar_count;
    pass->scalars = kw_keep(shop, NULL, self->scalar_count, sizeof *pass->scalars);

    kw_table *tables = kw_keep(shop, NULL, self->table_count, sizeof *tables);
    for (int32_t i = 0; i < self->table_count; i++) {
        const kw_spot *spot = &self->tables[i];
        tables[i].count = kw_terms_span(planner->terms, spot->axes) * spot->width;
        kw_planner_link(planner, pass, &tables[i].data, spot, false);
    }
    *uniforms = (kw_uniforms){pass->scalars, tables};
}
