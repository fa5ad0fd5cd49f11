/* A formula can be half a million terms deep, so the walk keeps its own stack. */
#include "formula/lower.h"

#include <math.h>

#include "formula/constants.h"
#include "formula/expand.h"
#include "formula/maths/maths.h"

/* A term that waits for others. One that goes through components has reached `next`. */
typedef struct visit {
    kw_id term, so_far;
    int64_t component, next;
    struct visit *below;
} visit;

typedef struct walk {
    kw_lowering *lowering;
    visit *top, *spare;
} walk;

kw_lowering kw_lowering_start(kw_terms *terms, kw_type type) {
    kw_workshop *shop = terms->graph.shop;
    return (kw_lowering){terms, kw_code_start(shop, type), .done = kw_graph_start(shop)};
}

/* The term's value; or 0, after putting the term on the stack. */
static kw_id need(walk *self, kw_id term, int64_t component) {
    kw_lowering *lowering = self->lowering;
    if (kw_term(lowering->terms, term).width == 1) component = 0;
    const kw_id found =
        kw_graph_find(&lowering->done, &(kw_node){term, .immediate = (uint64_t)component});
    if (found) return (kw_id)lowering->done.nodes[found].width;
    visit *entry = self->spare ? self->spare : kw_take(lowering->done.shop, 1, sizeof *entry);
    self->spare = entry->below;
    *entry = (visit){term, .component = component, .below = self->top};
    self->top = entry;
    return 0;
}

/* From here on, a function that returns 0 waits for `need`, and is called again. */

static kw_id fold_in(walk *self, const kw_node *fold, int64_t component, kw_id so_far) {
    kw_code *code = &self->lowering->code;
    const kw_node of = kw_term(self->lowering->terms, fold->operands[0]);
    if (fold->op == KW_TERM_SUM && of.op == KW_TERM_MUL && so_far) {
        const kw_id a = need(self, of.operands[0], component);
        const kw_id b = a ? need(self, of.operands[1], component) : 0;
        return b ? kw_code_make(code, KW_OP_FMA, a, b, so_far, 0) : 0;
    }
    const kw_id value = need(self, fold->operands[0], component);
    if (!value) return 0;
    if (fold->op == KW_TERM_SUM)
        return so_far ? kw_code_make(code, KW_OP_ADD, so_far, value, 0, 0) : value;
    const bool lowest = fold->op == KW_TERM_LOWEST;
    if (!so_far) so_far = kw_code_number(code, lowest ? INFINITY : -INFINITY);
    return kw_code_make(code, lowest ? KW_OP_MIN : KW_OP_MAX, value, so_far, 0, 1);
}

static kw_id unroll(walk *self, visit *at, const kw_node *fold) {
    for (; at->next < kw_term(self->lowering->terms, fold->operands[0]).width; at->next++) {
        const kw_id further = fold_in(self, fold, at->next, at->so_far);
        if (!further) return 0;
        at->so_far = further;
    }
    return at->so_far;
}

static kw_id look_up(walk *self, const visit *at, kw_id vector, kw_id index) {
    kw_lowering *lowering = self->lowering;
    kw_terms *terms = lowering->terms;
    const kw_node of = kw_term(terms, vector);
    if (of.axes) {
        const kw_id width = kw_term_number(terms, (double)of.width);
        index = kw_term_make(terms, KW_TERM_FMA, kw_term_offset(terms, of.axes), width, index);
    }
    const kw_id entry = need(self, index, at->component);
    if (!entry) return 0;
    const int32_t table = lowering->table(lowering, vector);
    return kw_code_make(&lowering->code, KW_OP_LOOKUP, entry, 0, 0, (uint64_t)table);
}

static kw_id choose_component(walk *self, visit *at, kw_id vector, kw_id index) {
    kw_code *code = &self->lowering->code;
    const int64_t width = kw_term(self->lowering->terms, vector).width;
    if (!at->so_far) at->so_far = kw_code_number(code, 0);
    double known;
    if (kw_term_is_number(self->lowering->terms, index, &known))
        return known >= 0 && known < (double)width ? need(self, vector, (int64_t)known)
                                                   : at->so_far;
    const kw_id wanted = need(self, index, at->component);
    if (!wanted) return 0;
    for (; at->next < width; at->next++) {
        const kw_id value = need(self, vector, at->next);
        if (!value) return 0;
        const kw_id number = kw_code_number(code, (double)at->next);
        const kw_id is_it = kw_code_make(code, KW_OP_EQUAL, wanted, number, 0, 0);
        at->so_far = kw_code_make(code, KW_OP_SELECT, is_it, value, at->so_far, 0);
    }
    return at->so_far;
}

/* `scale * of`, with all the factors that are the same for every pair gathered into one. */
static kw_id gather_factors(kw_terms *terms, kw_id of, double scale) {
    kw_id factor = kw_term_number(terms, scale);
    for (;;) {
        const kw_node term = kw_term(terms, of);
        const bool a_varies = kw_term(terms, term.operands[0]).axes & KW_ALONG_PAIRS;
        const bool b_varies = kw_term(terms, term.operands[1]).axes & KW_ALONG_PAIRS;
        if (term.op == KW_TERM_NEG)
            factor = kw_term_unary(terms, KW_TERM_NEG, factor);
        else if ((term.op == KW_TERM_MUL && a_varies != b_varies) ||
                 (term.op == KW_TERM_DIV && !b_varies))
            factor = kw_term_binary(terms, (kw_term_op)term.op, factor, term.operands[!b_varies]);
        else
            return kw_term_binary(terms, KW_TERM_MUL, of, factor);
        of = term.operands[b_varies];
    }
}

static kw_id fast_exp(walk *self, const visit *at, kw_id of) {
    kw_lowering *lowering = self->lowering;
    kw_code *code = &lowering->code;
    const bool in_base_2 = code->type == KW_F32;
    const kw_id x =
        need(self, gather_factors(lowering->terms, of, in_base_2 ? KW_LOG2_E : 1), at->component);
    if (!x) return 0;
    if (!in_base_2) return kw_expand_exp(code, x);
    if (lowering->exp_style == KW_EXP_FAST) return kw_expand_fast_exp2(code, x);
    return kw_code_make(code, KW_OP_FAST_EXP2, x, 0, 0, 0);
}

static kw_id value_of(walk *self, visit *at) {
    kw_lowering *lowering = self->lowering;
    const kw_node term = kw_term(lowering->terms, at->term);
    if (term.op == KW_TERM_NUMBER)
        return kw_code_number(&lowering->code, kw_number_value(KW_F64, term.immediate));
    if (term.op == KW_TERM_POSITION && !term.axes && at->component != KW_EACH_COMPONENT)
        return kw_code_number(&lowering->code, (double)at->component);
    const kw_id given = lowering->leaf(lowering, at->term, at->component);
    if (given) return given;

    const kw_id a = term.operands[0];
    const kw_id b = term.operands[1];
    if (kw_is_fold(&term)) return unroll(self, at, &term);
    if (term.op == KW_TERM_INDEX)
        return (kw_term_is_looked_up(lowering->terms, a, b) ? look_up(self, at, a, b)
                                                            : choose_component(self, at, a, b));
    if (term.op == KW_TERM_EXP && lowering->exp_style != KW_EXP_ACCURATE)
        return fast_exp(self, at, a);
    kw_id operands[3] = {0};
    for (int i = 0; i < 3 && term.operands[i]; i++)
        if (!(operands[i] = need(self, term.operands[i], at->component))) return 0;
    return kw_expand(&lowering->code, (kw_term_op)term.op, operands);
}

static void empty_stack(walk *self) {
    while (self->top) {
        visit *at = self->top;
        const kw_id value = value_of(self, at);
        if (!value) continue;
        (void)kw_graph_add(
            &self->lowering->done,
            &(kw_node){at->term, .immediate = (uint64_t)at->component, .width = value});
        self->top = at->below;
        at->below = self->spare;
        self->spare = at;
    }
}

kw_id kw_lower(kw_lowering *self, kw_id term, int64_t component) {
    walk stack = {.lowering = self};
    kw_id value;
    while (!(value = need(&stack, term, component)))
        empty_stack(&stack);
    return value;
}

kw_id kw_lower_step(kw_lowering *self, kw_id fold, kw_id so_far) {
    const kw_node term = kw_term(self->terms, fold);
    walk stack = {.lowering = self};
    kw_id value;
    while (!(value = fold_in(&stack, &term, KW_EACH_COMPONENT, so_far)))
        empty_stack(&stack);
    return value;
}
