#include "formula/derive.h"

#include <math.h>

#include "formula/constants.h"

/* A part of a term's adjoint, not yet summed over the axes that the term lacks. It counts only
 * where its guard holds (0: everywhere). Guards are applied as late as can be, so that a NaN in a
 * branch that `where` discards never reaches a sum. */
typedef struct share {
    kw_id value, guard;
    int32_t axes;
    struct share *next;
} share;

typedef struct deriver {
    kw_terms *terms;
    bool *depends; /* on the term that we derive by */
    share **shares;
} deriver;

static kw_id number(kw_terms *terms, double value) {
    return kw_term_number(terms, value);
}

static kw_id times(kw_terms *terms, kw_id a, kw_id b) {
    return kw_term_binary(terms, KW_TERM_MUL, a, b);
}

static kw_id over(kw_terms *terms, kw_id a, kw_id b) {
    return kw_term_binary(terms, KW_TERM_DIV, a, b);
}

static kw_id negated(kw_terms *terms, kw_id a) {
    return kw_term_unary(terms, KW_TERM_NEG, a);
}

static kw_id plus_number(kw_terms *terms, kw_id a, double b) {
    return kw_term_binary(terms, KW_TERM_ADD, a, number(terms, b));
}

static kw_id is_nonzero(kw_terms *terms, kw_id a) {
    return kw_term_binary(terms, KW_TERM_NOT_EQUAL, a, number(terms, 0));
}

static kw_id guarded(kw_terms *terms, kw_id guard, kw_id value) {
    return guard ? kw_term_make(terms, KW_TERM_WHERE, guard, value, number(terms, 0)) : value;
}

/* ---- Gathering adjoints ---- */

static void merge(kw_terms *terms, share *into, share part) {
    if (into->guard != part.guard) {
        into->value = guarded(terms, into->guard, into->value);
        part.value = guarded(terms, part.guard, part.value);
        into->guard = kw_term_either(terms, into->guard, part.guard);
    }
    into->value = kw_term_binary(terms, KW_TERM_ADD, into->value, part.value);
}

/* `part` has `width` components. */
static void hand(deriver *self, kw_id to, share part, int64_t width) {
    kw_terms *terms = self->terms;
    if (kw_term(terms, to).width != width) {
        if (kw_term(terms, part.guard).width != 1) {
            part.value = guarded(terms, part.guard, part.value);
            part.guard = kw_term_fold(terms, KW_TERM_HIGHEST, is_nonzero(terms, part.guard), width);
        }
        part.value = kw_term_fold(terms, KW_TERM_SUM, part.value, width);
    }
    share **place = &self->shares[to];
    while (*place && (*place)->axes != part.axes)
        place = &(*place)->next;
    if (*place) {
        merge(terms, *place, part);
        return;
    }
    *place = kw_take(terms->graph.shop, 1, sizeof part);
    **place = (share){part.value, part.guard, part.axes, NULL};
}

/* Its value is 0 if the term has no effect. */
static share adjoint_of(const deriver *self, kw_id id) {
    kw_terms *terms = self->terms;
    share whole = {.axes = kw_term(terms, id).axes};
    for (const share *next = self->shares[id]; next; next = next->next) {
        share part = *next;
        const int32_t summed = part.axes & ~whole.axes;
        if (kw_term(terms, part.guard).axes & summed) {
            part.value = guarded(terms, part.guard, part.value);
            part.guard = 0;
        }
        part.value = kw_term_reduce(terms, KW_TERM_SUM, part.value, summed);
        if (whole.value)
            merge(terms, &whole, part);
        else
            whole = (share){part.value, part.guard, whole.axes, NULL};
    }
    return whole;
}

/* ---- The rules ---- */

/* The derivative of y = f(x), or 0 where that is all it can be. */
static kw_id slope(kw_terms *t, kw_term_op op, kw_id x, kw_id y) {
    const kw_id one = number(t, 1);
    switch (op) {
    case KW_TERM_ABS: return kw_term_unary(t, KW_TERM_SIGN, x);
    case KW_TERM_SQRT: return over(t, number(t, 0.5), y);
    case KW_TERM_RSQRT: return times(t, number(t, -0.5), over(t, y, x));
    case KW_TERM_EXP: return y;
    case KW_TERM_EXP2: return times(t, number(t, KW_LN_2), y);
    case KW_TERM_EXPM1: return kw_term_unary(t, KW_TERM_EXP, x);
    case KW_TERM_LOG: return over(t, one, x);
    case KW_TERM_LOG2: return over(t, number(t, KW_LOG2_E), x);
    case KW_TERM_LOG10: return over(t, number(t, KW_LOG10_E), x);
    case KW_TERM_LOG1P: return over(t, one, plus_number(t, x, 1));
    case KW_TERM_SIN: return kw_term_unary(t, KW_TERM_COS, x);
    case KW_TERM_COS: return negated(t, kw_term_unary(t, KW_TERM_SIN, x));
    case KW_TERM_TAN: return kw_term_make(t, KW_TERM_FMA, y, y, one);
    case KW_TERM_ASIN:
        return kw_term_unary(t, KW_TERM_RSQRT, kw_term_make(t, KW_TERM_FMA, negated(t, x), x, one));
    case KW_TERM_ACOS: return negated(t, slope(t, KW_TERM_ASIN, x, 0));
    case KW_TERM_ATAN: return over(t, one, kw_term_make(t, KW_TERM_FMA, x, x, one));
    case KW_TERM_SINH: return kw_term_unary(t, KW_TERM_COSH, x);
    case KW_TERM_COSH: return kw_term_unary(t, KW_TERM_SINH, x);
    case KW_TERM_TANH: return kw_term_make(t, KW_TERM_FMA, negated(t, y), y, one);
    case KW_TERM_SIGMOID: return times(t, y, kw_term_unary(t, KW_TERM_SIGMOID, negated(t, x)));
    case KW_TERM_ERF:
        return times(t, number(t, KW_2_OVER_ROOT_PI),
                     kw_term_unary(t, KW_TERM_EXP, negated(t, times(t, x, x))));
    default: return 0;
    }
}

/* What operand `which` of the elementwise term y receives of its adjoint. No value: nothing. */
static share pull_back(kw_terms *t, kw_id y, int which, share from) {
    const kw_node term = kw_term(t, y);
    const kw_id a = term.operands[0];
    const kw_id b = term.operands[1];
    const kw_id g = from.value;
    kw_id value = g;
    kw_id guard = 0;
    switch (term.op) {
    case KW_TERM_ADD: break;
    case KW_TERM_NEG: value = negated(t, g); break;
    case KW_TERM_SUB: value = which == 0 ? g : negated(t, g); break;
    case KW_TERM_MUL:
    case KW_TERM_FMA: value = which == 2 ? g : times(t, g, term.operands[1 - which]); break;
    case KW_TERM_DIV: value = over(t, which == 0 ? g : negated(t, times(t, g, y)), b); break;
    case KW_TERM_MOD:
        if (which == 1) value = negated(t, times(t, g, kw_term_binary(t, KW_TERM_FLOOR_DIV, a, b)));
        break;
    case KW_TERM_WHERE:
        if (which == 0) return (share){0};
        guard = which == 1 ? a : kw_term_not(t, a);
        break;
    case KW_TERM_MIN:
    case KW_TERM_MAX: /* a tie goes to b, so that max(x, 0) is flat at 0 */
        guard = kw_term_binary(t, which == 0 ? KW_TERM_NOT_EQUAL : KW_TERM_EQUAL, y, b);
        break;
    case KW_TERM_POW:
        guard = is_nonzero(t, which == 0 ? b : a);
        value = which == 0 ? times(t, b, kw_term_binary(t, KW_TERM_POW, a, plus_number(t, b, -1)))
                           : times(t, y, kw_term_unary(t, KW_TERM_LOG, a));
        value = times(t, g, value);
        break;
    case KW_TERM_ATAN2:
        value = over(t, times(t, g, which == 0 ? b : negated(t, a)),
                     kw_term_make(t, KW_TERM_FMA, a, a, times(t, b, b)));
        break;
    default:
        if (!(value = slope(t, (kw_term_op)term.op, a, y))) return (share){0};
        value = times(t, g, value);
        /* So that a distance has no gradient where two points coincide. */
        if (term.op == KW_TERM_SQRT) guard = is_nonzero(t, a);
    }
    return (share){value, kw_term_both(t, from.guard, guard), from.axes, NULL};
}

static void pull_back_elementwise(deriver *self, kw_id id, share adjoint) {
    const kw_node term = kw_term(self->terms, id);
    /* The two halves of a square, at once. */
    const bool is_square = term.op == KW_TERM_MUL && term.operands[0] == term.operands[1];
    if (is_square) adjoint.value = times(self->terms, adjoint.value, number(self->terms, 2));
    for (int i = is_square; i < 3; i++) {
        if (!self->depends[term.operands[i]]) continue;
        const share part = pull_back(self->terms, id, i, adjoint);
        if (part.value) hand(self, term.operands[i], part, term.width);
    }
}

/* The adjoint of the k least goes to the columns that were chosen. */
static void pull_back_least(deriver *self, kw_id id, int64_t k, share adjoint) {
    kw_terms *terms = self->terms;
    const kw_node term = kw_term(terms, id);
    const kw_id places = kw_term_least(terms, KW_TERM_PLACES, term.operands[0], k);
    const kw_id chosen =
        kw_term_binary(terms, KW_TERM_EQUAL, kw_term_position(terms, KW_AXIS_J), places);
    adjoint.guard = kw_term_both(terms, adjoint.guard, chosen);
    adjoint.axes |= KW_ALONG_J;
    hand(self, term.operands[0], adjoint, term.width);
}

static void pull_back_reduction(deriver *self, kw_id id, share adjoint) {
    kw_terms *terms = self->terms;
    const kw_node term = kw_term(terms, id);
    const kw_id of = term.operands[0];
    const kw_node operand = kw_term(terms, of);
    const bool folds = kw_is_fold(&term);
    if (term.op != KW_TERM_SUM && !folds && kw_is_over_pairs(terms, operand.axes)) {
        pull_back_least(self, id, 1, adjoint);
        return;
    }
    if (term.op != KW_TERM_SUM) { /* ties share alike */
        const kw_id chosen = kw_term_binary(terms, KW_TERM_EQUAL, of, id);
        const kw_id ties =
            folds ? kw_term_fold(terms, KW_TERM_SUM, chosen, operand.width)
                  : kw_term_reduce(terms, KW_TERM_SUM, chosen, (int32_t)term.immediate);
        adjoint.value = over(terms, adjoint.value, ties);
        adjoint.guard = kw_term_both(terms, adjoint.guard, chosen);
    }
    adjoint.axes |= operand.axes;
    hand(self, of, adjoint, operand.width);
}

static void pull_back_index(deriver *self, kw_id id, share adjoint) {
    kw_terms *terms = self->terms;
    const kw_node term = kw_term(terms, id);
    if (!self->depends[term.operands[0]]) return;
    const int64_t width = kw_term(terms, term.operands[0]).width;
    const kw_id chosen =
        kw_term_binary(terms, KW_TERM_EQUAL, kw_term_component(terms, width), term.operands[1]);
    adjoint.guard = kw_term_both(terms, adjoint.guard, chosen);
    hand(self, term.operands[0], adjoint, width);
}

static void pull_back_term(deriver *self, kw_id id, share adjoint) {
    const kw_node term = kw_term(self->terms, id);
    if (kw_is_elementwise(term.op))
        pull_back_elementwise(self, id, adjoint);
    else if (kw_is_reduction(term.op))
        pull_back_reduction(self, id, adjoint);
    else if (term.op == KW_TERM_LEAST)
        pull_back_least(self, id, (int64_t)term.immediate, adjoint);
    else if (term.op == KW_TERM_INDEX)
        pull_back_index(self, id, adjoint);
    else if (term.op == KW_TERM_SUBSCRIPT ? self->depends[term.operands[0]]
                                          : term.op < KW_TERM_SUBSCRIPT)
        kw_give_up(self->terms->graph.shop, KW_INVALID,
                   "the formula folds or indexes that name, so its derivative needs the shapes "
                   "that a plan has: use kw_plan_gradient");
}

kw_id kw_derive(kw_terms *terms, kw_id result, kw_cotangent cotangent, kw_id by) {
    if (result < by) return number(terms, 0);
    kw_workshop *shop = terms->graph.shop;
    deriver self = {terms, kw_take(shop, result + 1, sizeof(bool)),
                    kw_take(shop, result + 1, sizeof(share *))};
    self.depends[by] = true;
    for (kw_id id = by + 1; id <= result; id++)
        for (int i = 0; i < 3; i++)
            self.depends[id] |= self.depends[kw_term(terms, id).operands[i]];

    if (self.depends[result])
        hand(&self, result, (share){cotangent.term, 0, cotangent.axes, NULL}, cotangent.width);
    for (kw_id id = result; id > by; id--) {
        /* Summing these over batches would store a matrix, so each goes on as it is. */
        if (kw_is_over_pairs(terms, kw_term(terms, id).axes)) {
            for (const share *part = self.shares[id]; part; part = part->next)
                pull_back_term(&self, id, *part);
        } else if (self.shares[id]) {
            pull_back_term(&self, id, adjoint_of(&self, id));
        }
    }
    const share gradient = adjoint_of(&self, by);
    return gradient.value ? guarded(terms, gradient.guard, gradient.value) : number(terms, 0);
}
