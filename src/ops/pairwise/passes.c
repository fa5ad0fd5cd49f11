#include "ops/pairwise/passes.h"

#include <math.h>

#include "ops/map/passes.h"
#include "ops/pairwise/fold.h"

/* What the jobs for one term share. */
typedef struct reduction {
    kw_planner *planner;
    kw_id body;
    kw_type type;
    kw_collect collect;
    int64_t k;
    int axes[KW_SIDES];
    int32_t batch_axes;
    kw_tiled_fold fold;
} reduction;

/* Components `first` to `last` of a term of one side, as features from `base` on. */
typedef struct feature_run {
    kw_id term;
    int64_t first, last, base;
} feature_run;

typedef struct side_plan {
    feature_run *runs;
    int32_t run_count;
    int64_t features;
    int32_t batch_axes; /* none, or all of the job's */
} side_plan;

typedef struct job_plan {
    kw_kernel_plan kernel;
    const reduction *whole;
    side_plan sides[KW_SIDES];
} job_plan;

static const kw_op side_leaves[KW_SIDES] = {KW_OP_INPUT, KW_OP_COLUMN};

bool kw_is_for_pairs(const kw_terms *terms, kw_id term) {
    kw_node node = kw_term(terms, term);
    if (node.op == KW_TERM_LEAST || node.op == KW_TERM_PLACES) return true;
    if (kw_is_reduction(node.op) && !kw_is_fold(&node))
        node = kw_term(terms, node.operands[0]);
    else if (node.width != 1)
        return false;
    return kw_is_over_pairs(terms, node.axes) && !(node.flags & KW_HAS_MATRIX);
}

/* ---- The programs ---- */

static kw_id leaf_of_step(kw_lowering *lowering, kw_id term, int64_t component) {
    (void)component;
    job_plan *self = (job_plan *)lowering;
    for (int side = 0; side < KW_SIDES; side++)
        if (term == self->whole->fold.cells[side])
            return kw_code_leaf(&lowering->code, side_leaves[side], 0);
    if (kw_term(lowering->terms, term).flags & KW_HAS_ARRAYS) return 0;
    return kw_kernel_plan_scalar(&self->kernel, term);
}

/* Until number_features, a feature's immediate is its component, then its run in the low bits. */
enum { RUN_BITS = 16 };

static void check_features(const job_plan *self, int64_t count) {
    if (count > KW_MOST_FEATURES)
        kw_give_up(self->whole->planner->shop, KW_LIMIT,
                   "outside its widest plain fold, the formula takes more than the limit of %d "
                   "values from a point",
                   KW_MOST_FEATURES);
}

static kw_id feature(job_plan *self, kw_id term, int64_t component) {
    const int32_t axes = kw_term(self->kernel.lowering.terms, term).axes;
    const int which = axes >> self->whole->axes[KW_COLUMNS] & 1;
    side_plan *side = &self->sides[which];
    if (axes & self->whole->batch_axes) side->batch_axes = self->whole->batch_axes;
    int32_t found = 0;
    while (found < side->run_count && side->runs[found].term != term)
        found++;
    check_features(self, found + 1);
    if (found == side->run_count)
        (void)KW_APPEND(self->whole->planner->shop, side->runs, side->run_count,
                        (feature_run){term, component, component, 0});
    feature_run *run = &side->runs[found];
    run->first = kw_min(run->first, component);
    run->last = kw_max(run->last, component);
    check_features(self, run->last - run->first + 1);
    return kw_code_leaf(&self->kernel.lowering.code, side_leaves[which],
                        (uint64_t)component << RUN_BITS | (uint64_t)found);
}

static kw_id leaf_of_finish(kw_lowering *lowering, kw_id term, int64_t component) {
    job_plan *self = (job_plan *)lowering;
    const kw_node node = kw_term(lowering->terms, term);
    if (term == self->whole->fold.term) return kw_code_leaf(&lowering->code, KW_OP_FOLD, 0);
    if (!(node.flags & KW_HAS_ARRAYS)) return kw_kernel_plan_scalar(&self->kernel, term);
    return kw_is_over_pairs(lowering->terms, node.axes) ? 0 : feature(self, term, component);
}

static void number_features(job_plan *self) {
    const kw_graph *code = &self->kernel.lowering.code.graph;
    for (int which = 0; which < KW_SIDES; which++) {
        side_plan *side = &self->sides[which];
        for (int32_t i = 0; i < side->run_count; i++) {
            side->runs[i].base = side->features;
            side->features += side->runs[i].last - side->runs[i].first + 1;
        }
        check_features(self, side->features);
        for (kw_node *node = code->nodes; side->runs && node < code->nodes + code->count; node++) {
            if (node->op != (int32_t)side_leaves[which]) continue;
            const feature_run *run = &side->runs[node->immediate % (1 << RUN_BITS)];
            node->immediate = (node->immediate >> RUN_BITS) + (uint64_t)(run->base - run->first);
        }
    }
}

static kw_lowering *start_program(job_plan *self, kw_id (*leaf)(kw_lowering *, kw_id, int64_t)) {
    kw_planner *planner = self->whole->planner;
    kw_kernel_plan_start(&self->kernel, planner, self->whole->type, leaf);
    if (self->whole->collect == KW_COLLECT_SUM)
        self->kernel.lowering.exp_style =
            planner->device->table->pairwise->fast_exp2 ? KW_EXP_NATIVE : KW_EXP_FAST;
    return &self->kernel.lowering;
}

static kw_pairwise_recipe make_recipe(job_plan *self, int64_t first, int32_t count) {
    const reduction *whole = self->whole;
    kw_pairwise_recipe recipe = {.form = whole->fold.form, .collect = whole->collect};
    kw_program *step = NULL;
    if (whole->fold.term) {
        kw_lowering *lowering = start_program(self, leaf_of_step);
        const kw_id so_far = kw_code_leaf(&lowering->code, KW_OP_FOLD, 0);
        kw_id further = kw_lower_step(lowering, whole->fold.term, so_far);
        recipe.step = step = kw_code_finish(&lowering->code, &further, 1);
        step->input_count = step->column_count = 1;
        const int32_t op = kw_term(lowering->terms, whole->fold.term).op;
        recipe.start = op == KW_TERM_SUM ? 0 : op == KW_TERM_LOWEST ? INFINITY : -INFINITY;
    }
    kw_lowering *lowering = start_program(self, leaf_of_finish);
    kw_id outputs[KW_MOST_OUTPUTS];
    for (int32_t i = 0; i < count; i++)
        outputs[i] = kw_lower(lowering, whole->body, first + i);
    number_features(self);
    kw_program *finish = kw_code_finish(&lowering->code, outputs, count);
    finish->input_count = (int32_t)self->sides[KW_ROWS].features;
    finish->column_count = (int32_t)self->sides[KW_COLUMNS].features;
    finish->scalar_count = self->kernel.scalar_count;
    finish->table_count = self->kernel.table_count;
    if (step) step->scalar_count = finish->scalar_count;
    recipe.finish = finish;
    return recipe;
}

/* ---- Packing ---- */

static kw_spot pack_features(const job_plan *self, int which, kw_side *side) {
    const reduction *whole = self->whole;
    kw_planner *planner = whole->planner;
    const side_plan *plan = &self->sides[which];
    side->count = planner->terms->extents[whole->axes[which]];
    side->pitch = kw_round_up(side->count, KW_FEATURE_PADDING);
    const int64_t each_batch = kw_size_product(plan->features, side->pitch);
    side->feature_batch = plan->batch_axes ? each_batch : 0;
    const kw_spot all = kw_planner_new_spot(planner, whole->type, plan->batch_axes, each_batch);
    planner->schedule->slots[all.slot].kind = KW_SLOT_ZEROED;
    for (int32_t i = 0; i < plan->run_count; i++) {
        const feature_run *run = &plan->runs[i];
        kw_spot to = all;
        to.axes |= 1 << whole->axes[which];
        to.strides[whole->axes[which]] = 1;
        to.width = run->last - run->first + 1;
        to.strides[KW_AXIS_COMPONENTS] = side->pitch;
        to.offset = run->base * side->pitch;
        kw_plan_map(planner, run->term, run->first, whole->type, &to);
    }
    return all;
}

static kw_spot pack_cells(const reduction *whole, int which, kw_side *side) {
    const kw_id cells = whole->fold.cells[which];
    const bool batched = kw_term(whole->planner->terms, cells).axes & whole->batch_axes;
    side->cell_batch = batched ? side->count * whole->fold.depth : 0;
    return kw_planner_store_dense(whole->planner, cells, whole->type,
                                  (batched ? whole->batch_axes : 0) | 1 << whole->axes[which],
                                  whole->fold.depth);
}

/* Cells that are not finite count as 0, so that they slow only their own pairs. */
static kw_spot pack_centre(const reduction *whole) {
    kw_terms *terms = whole->planner->terms;
    const int axis = whole->axes[KW_COLUMNS];
    const kw_id cell = whole->fold.cells[KW_COLUMNS];
    const kw_id is_finite =
        kw_term_binary(terms, KW_TERM_LESS, kw_term_unary(terms, KW_TERM_ABS, cell),
                       kw_term_number(terms, INFINITY));
    const kw_id kept =
        kw_term_make(terms, KW_TERM_WHERE, is_finite, cell, kw_term_number(terms, 0));
    const kw_id mean =
        kw_term_binary(terms, KW_TERM_DIV, kw_term_reduce(terms, KW_TERM_SUM, kept, 1 << axis),
                       kw_term_count(terms, terms->extents[axis]));
    return kw_planner_store_dense(whole->planner, mean, whole->type, whole->batch_axes,
                                  whole->fold.depth);
}

static bool packs_alike(const kw_pass *a, const kw_pass *b) {
    return a->cell_slots[KW_ROWS] == b->cell_slots[KW_ROWS] &&
           a->cell_slots[KW_COLUMNS] == b->cell_slots[KW_COLUMNS] &&
           a->pairs.batches == b->pairs.batches && a->pairs.depth == b->pairs.depth &&
           a->recipe.pairs.form == b->recipe.pairs.form;
}

static void share_packing(kw_planner *planner, kw_pass *pass) {
    const kw_pass *earlier = planner->schedule->passes;
    while (earlier != pass && !(earlier->opens_packing && packs_alike(earlier, pass)))
        earlier = earlier->next;
    pass->opens_packing = earlier == pass;
    pass->pairs.packing = earlier == pass ? kw_keep(planner->shop, NULL, 1, sizeof(kw_packing *))
                                          : earlier->pairs.packing;
}

/* ---- Jobs ---- */

/* For `count` components of the body. `indices` may be NULL. */
static void plan_job(const reduction *whole, int64_t first, int32_t count, const kw_spot *values,
                     const kw_spot *indices) {
    kw_planner *planner = whole->planner;
    job_plan *self = kw_take(planner->shop, 1, sizeof *self);
    self->whole = whole;
    const kw_pairwise_recipe recipe = make_recipe(self, first, count);
    kw_pairwise_job job = {kw_terms_span(planner->terms, whole->batch_axes),
                           .depth = whole->fold.depth, .k = whole->k};
    kw_spot features[KW_SIDES];
    kw_spot cells[KW_SIDES] = {0};
    for (int which = 0; which < KW_SIDES; which++) {
        kw_side *side = which == KW_ROWS ? &job.rows : &job.columns;
        features[which] = pack_features(self, which, side);
        if (recipe.step) cells[which] = pack_cells(whole, which, side);
    }
    const kw_spot centre = recipe.form == KW_STEP_SQDIST ? pack_centre(whole) : (kw_spot){0};

    kw_pass *pass = kw_planner_pass(planner, KW_PASS_PAIRS);
    pass->recipe.pairs = recipe;
    pass->pairs = job;
    pass->always = true;
    for (int which = 0; which < KW_SIDES; which++) {
        kw_side *side = which == KW_ROWS ? &pass->pairs.rows : &pass->pairs.columns;
        kw_planner_link(planner, pass, &side->features, &features[which], false);
        if (recipe.step) kw_planner_link(planner, pass, &side->cells, &cells[which], false);
        pass->cell_slots[which] = recipe.step ? cells[which].slot : features[which].slot;
    }
    if (recipe.form == KW_STEP_SQDIST)
        kw_planner_link(planner, pass, &pass->pairs.centre, &centre, false);
    kw_planner_link(planner, pass, &pass->pairs.values, values, true);
    if (indices) kw_planner_link(planner, pass, &pass->pairs.indices, indices, true);
    kw_kernel_plan_hand_over(&self->kernel, pass, &pass->pairs.uniforms);
    share_packing(planner, pass);
    kw_planner_count(
        planner, pass, kw_terms_span(planner->terms, whole->batch_axes | KW_ALONG_PAIRS),
        recipe.finish->count + (recipe.step ? recipe.step->count * job.depth : 0), false);
}

/* A job's results are dense, so those of several are copied side by side. */
static void plan_wide(const reduction *whole, const kw_spot *to) {
    kw_planner *planner = whole->planner;
    const int32_t slot = kw_planner_new_spot(planner, to->type, to->axes, KW_MOST_OUTPUTS).slot;
    for (int64_t first = 0; first < to->width; first += KW_MOST_OUTPUTS) {
        const int64_t count = kw_min(KW_MOST_OUTPUTS, to->width - first);
        kw_spot part = kw_spot_dense(planner->terms, to->type, to->axes, count);
        part.slot = slot;
        plan_job(whole, first, (int32_t)count, &part, NULL);
        kw_spot place = *to;
        place.offset += first;
        place.width = count;
        kw_plan_copy(planner, &part, &place);
    }
}

/* Both the values and their places. A vector has k = 1, and a job for each component. */
static kw_spot plan_least(const reduction *whole, const kw_node *term) {
    kw_planner *planner = whole->planner;
    const int64_t jobs = kw_term(planner->terms, whole->body).width;
    const int64_t rows = kw_terms_span(planner->terms, term->axes);
    kw_spot spots[KW_OUTPUT_COUNT];
    for (int i = 0; i < KW_OUTPUT_COUNT; i++) {
        const kw_type type = i == KW_VALUES ? whole->type : KW_I64;
        spots[i] = kw_spot_dense(planner->terms, type, term->axes, whole->k);
        spots[i].slot = kw_planner_new_spot(planner, type, term->axes, term->width).slot;
        spots[i].width = term->width;
        if (jobs > 1) spots[i].strides[KW_AXIS_COMPONENTS] = rows;
        const kw_term_op op = i == KW_VALUES ? KW_TERM_LEAST : KW_TERM_PLACES;
        kw_planner_remember(planner, kw_term_least(planner->terms, op, whole->body, whole->k),
                            &spots[i]);
    }
    const kw_spot wanted = spots[term->op == KW_TERM_PLACES];
    for (int64_t component = 0; component < jobs; component++) {
        spots[KW_VALUES].offset = spots[KW_INDICES].offset = component * rows;
        plan_job(whole, component, 1, &spots[KW_VALUES], &spots[KW_INDICES]);
    }
    return wanted;
}

kw_spot kw_plan_pairs(kw_planner *planner, kw_id term, const kw_spot *offered) {
    const kw_terms *terms = planner->terms;
    const kw_node node = kw_term(terms, term);
    const bool each = kw_is_over_pairs(terms, node.axes);
    const bool along_i = !each && kw_is_reduction(node.op) && node.immediate == KW_ALONG_I;
    reduction whole = {planner,
                       each ? term : node.operands[0],
                       kw_planner_type(planner, term),
                       each                        ? KW_COLLECT_EACH
                       : node.op == KW_TERM_SUM    ? KW_COLLECT_SUM
                       : node.op == KW_TERM_LOWEST ? KW_COLLECT_MIN
                                                   : KW_COLLECT_SMALLEST,
                       1,
                       {along_i ? KW_AXIS_J : KW_AXIS_I, along_i ? KW_AXIS_I : KW_AXIS_J},
                       .batch_axes = node.axes & ~KW_ALONG_PAIRS};
    whole.fold = kw_find_tiled_fold(terms, whole.body, whole.axes[KW_COLUMNS]);
    if (planner->problem->folds_in_order) whole.fold.form = KW_STEP_GENERAL;
    if (whole.collect == KW_COLLECT_SMALLEST) {
        whole.k = (int64_t)node.immediate;
        return plan_least(&whole, &node);
    }
    kw_spot to = kw_spot_dense(terms, whole.type, node.axes, node.width);
    if (offered && offered->axes == node.axes && kw_spot_is_like(terms, offered, &to))
        to = *offered;
    else
        to = kw_planner_new_spot(planner, whole.type, node.axes, node.width);
    if (node.width > KW_MOST_OUTPUTS)
        plan_wide(&whole, &to);
    else if (node.width > 0)
        plan_job(&whole, 0, (int32_t)node.width, &to, NULL);
    return to;
}
