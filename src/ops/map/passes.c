#include "ops/map/passes.h"

#include <stdlib.h>

#include "ops/pairwise/passes.h"

enum { AXES = KW_AXIS_COMPONENTS + 1 };

typedef struct map_plan {
    kw_kernel_plan kernel;
    int64_t first;
    kw_spot *ports; /* the output, then the inputs */
    int32_t port_count;
    kw_collect collect;
    int32_t reduced; /* axes, perhaps the components */
    int64_t width;   /* components that it runs along */
} map_plan;

static kw_id add_input(map_plan *self, kw_spot spot) {
    kw_workshop *shop = self->kernel.planner->shop;
    if (self->port_count > KW_MOST_MAP_INPUTS)
        kw_give_up(shop, KW_LIMIT, "the formula reads more arrays than the limit of %d",
                   KW_MOST_MAP_INPUTS);
    const int32_t port = KW_APPEND(shop, self->ports, self->port_count, spot);
    return kw_code_leaf(&self->kernel.lowering.code, KW_OP_INPUT, (uint64_t)port - 1);
}

static kw_id leaf(kw_lowering *lowering, kw_id term, int64_t component) {
    map_plan *self = (map_plan *)lowering;
    if (!(kw_term(lowering->terms, term).flags & KW_HAS_ARRAYS))
        return kw_kernel_plan_scalar(&self->kernel, term);
    if (!kw_must_be_stored(lowering->terms, term)) return 0;
    kw_spot spot = kw_planner_store(self->kernel.planner, term);
    int64_t *stride = &spot.strides[KW_AXIS_COMPONENTS];
    spot.offset += (component == KW_EACH_COMPONENT ? self->first : component) * *stride;
    if (component != KW_EACH_COMPONENT) *stride = 0;
    return add_input(self, spot);
}

static map_plan *start(kw_planner *planner, kw_type type, const kw_spot *to) {
    map_plan *self = kw_take(planner->shop, 1, sizeof *self);
    kw_kernel_plan_start(&self->kernel, planner, type, leaf);
    (void)KW_APPEND(planner->shop, self->ports, self->port_count, *to);
    self->width = to->width;
    return self;
}

/* ---- The loops ---- */

/* Outermost first. A loop steps by the strides of its axis. */
typedef struct nest {
    int count;
    struct loop {
        int axis;
        int64_t extent;
    } loops[AXES + 1];
} nest;

/* The output orders the loops that it varies along, and the inputs the rest. */
static int64_t weight(const map_plan *self, int axis) {
    int64_t most = 0;
    for (int32_t i = 0; i < (self->reduced >> axis & 1 ? self->port_count : 1); i++)
        most = kw_max(most, llabs(self->ports[i].strides[axis]));
    return most;
}

static bool continues(const map_plan *self, struct loop outer, struct loop inner) {
    for (int32_t i = 0; i < self->port_count; i++) {
        const int64_t *strides = self->ports[i].strides;
        if (strides[outer.axis] != strides[inner.axis] * inner.extent) return false;
    }
    return kw_size_product(outer.extent, inner.extent) < INT64_MAX;
}

/* Appends loops for some axes, longest strides first, and merges those that it can. */
static void add_loops(const map_plan *self, nest *loops, int32_t axes) {
    const int start = loops->count;
    while (axes) {
        int axis = -1;
        for (int other = 0; other < AXES; other++)
            if (axes >> other & 1 && (axis < 0 || weight(self, other) > weight(self, axis)))
                axis = other;
        axes &= ~(1 << axis);
        struct loop next = {axis, axis == KW_AXIS_COMPONENTS
                                      ? self->width
                                      : self->kernel.lowering.terms->extents[axis]};
        if (next.extent == 1) continue;
        if (loops->count > start && continues(self, loops->loops[loops->count - 1], next))
            next.extent *= loops->loops[--loops->count].extent;
        loops->loops[loops->count++] = next;
    }
}

/* A loop of one turn takes the strides of most jobs, and so their kernel. */
static kw_map_port lay_out(const nest *loops, const kw_spot *spot, int64_t lone_stride,
                           kw_strided *strided) {
    int64_t last = 0;
    for (int i = 0; i < loops->count; i++) {
        const struct loop loop = loops->loops[i];
        last = strided->strides[i] = loop.extent == 1 ? lone_stride : spot->strides[loop.axis];
    }
    return (kw_map_port){spot->type, last == 1 ? KW_STEP_ONE : last ? KW_STEP_ANY : KW_STEP_ZERO};
}

static void finish(map_plan *self, kw_id value) {
    kw_planner *planner = self->kernel.planner;
    kw_workshop *shop = planner->shop;
    const kw_spot *to = &self->ports[0];
    const bool reduces = self->collect != KW_COLLECT_EACH;
    nest loops = {0};
    add_loops(self, &loops, (to->axes | KW_ALONG_COMPONENTS) & ~self->reduced);
    const int kept = loops.count;
    add_loops(self, &loops, self->reduced);
    if (loops.count == (reduces ? kept : 0)) loops.loops[loops.count++].extent = 1;
    if (loops.count > KW_MAX_RANK)
        kw_give_up(shop, KW_LIMIT, "a step of the formula has more than %d axes", KW_MAX_RANK);

    kw_program *program = kw_code_finish(&self->kernel.lowering.code, &value, 1);
    program->input_count = self->port_count - 1;
    program->scalar_count = self->kernel.scalar_count;
    program->table_count = self->kernel.table_count;
    kw_map_port *ports = kw_keep(shop, NULL, program->input_count, sizeof *ports);
    kw_strided *inputs = kw_keep(shop, NULL, program->input_count, sizeof *inputs);
    kw_pass *pass = kw_planner_pass(planner, KW_PASS_MAP);
    kw_map_job *job = &pass->map;
    *job = (kw_map_job){loops.count, .kept = reduces ? kept : loops.count, .inputs = inputs};
    int64_t elements = 1;
    for (int i = 0; i < loops.count; i++)
        elements = kw_size_product(elements, job->shape[i] = loops.loops[i].extent);
    for (int32_t i = 0; i < program->input_count; i++) {
        ports[i] = lay_out(&loops, &self->ports[i + 1], 1, &inputs[i]);
        kw_planner_link(planner, pass, &inputs[i].data, &self->ports[i + 1], false);
    }
    pass->recipe.map =
        (kw_map_recipe){program, self->collect, ports, lay_out(&loops, to, !reduces, &job->output)};
    kw_planner_link(planner, pass, &job->output.data, to, true);
    kw_kernel_plan_hand_over(&self->kernel, pass, &job->uniforms);

    /* In a pairwise plan, the rest is packing. */
    const bool over_pairs = kw_is_over_pairs(planner->terms, to->axes | self->reduced);
    pass->always |= over_pairs;
    job->quiet = planner->problem->inner || (planner->problem->pairwise && !over_pairs);
    kw_planner_count(planner, pass, elements, program->count, job->quiet);
}

static bool is_empty(const kw_planner *planner, const kw_spot *spot) {
    return spot->width == 0 || kw_terms_span(planner->terms, spot->axes) == 0;
}

void kw_plan_map(kw_planner *planner, kw_id term, int64_t first, kw_type type, const kw_spot *to) {
    if (is_empty(planner, to)) return;
    const kw_terms *terms = planner->terms;
    const kw_node root = kw_term(terms, term);
    map_plan *self = start(planner, type, to);
    self->first = first;
    if (kw_is_reduction(root.op) && kw_must_be_stored(terms, term) &&
        !kw_is_for_pairs(terms, term) && root.axes == to->axes && root.width == to->width) {
        self->collect = root.op == KW_TERM_SUM      ? KW_COLLECT_SUM
                        : root.op == KW_TERM_LOWEST ? KW_COLLECT_MIN
                                                    : KW_COLLECT_MAX;
        self->reduced = (int32_t)root.immediate;
        term = root.operands[0];
        self->width = kw_term(terms, term).width;
    }
    finish(self, kw_lower(&self->kernel.lowering, term, KW_EACH_COMPONENT));
}

void kw_plan_copy(kw_planner *planner, const kw_spot *from, const kw_spot *to) {
    if (is_empty(planner, to)) return;
    map_plan *self = start(planner, to->type, to);
    finish(self, add_input(self, *from));
}
