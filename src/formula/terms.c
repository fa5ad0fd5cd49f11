#include "formula/terms.h"

#include <inttypes.h>
#include <math.h>

#include "formula/program.h"

enum { LONGEST_F32_FOLD = 1 << 14 };

kw_terms kw_terms_start(kw_workshop *shop) {
    kw_terms terms = {.graph = kw_graph_start(shop)};
    for (int axis = 0; axis < KW_MAX_RANK; axis++)
        terms.extents[axis] = 1;
    return terms;
}

int64_t kw_terms_span(const kw_terms *terms, int32_t axes) {
    int64_t span = 1;
    for (int axis = 0; axis < KW_MAX_RANK; axis++)
        if (axes >> axis & 1) span = kw_size_product(span, terms->extents[axis]);
    return span;
}

/* The flag for a term that counts the elements of such an array. */
static uint16_t counting(const kw_terms *terms, int32_t axes, int64_t width) {
    return kw_size_product(kw_terms_span(terms, axes), width) > 1 << 24 ? KW_NEEDS_F64 : 0;
}

kw_id kw_term_leaf(kw_terms *terms, kw_term_op op, uint64_t immediate, int32_t axes,
                   int64_t width) {
    kw_node node = {op, .immediate = immediate, .scope = axes, .axes = (uint16_t)axes,
                    .width = width};
    if (op > KW_TERM_SETTING) node.flags = KW_HAS_ARRAYS;
    if (op == KW_TERM_POSITION) node.flags |= counting(terms, axes, width);
    if (kw_is_over_pairs(terms, axes)) node.flags |= KW_HAS_MATRIX;
    return kw_graph_add(&terms->graph, &node);
}

kw_id kw_term_number(kw_terms *terms, double value) {
    return kw_term_leaf(terms, KW_TERM_NUMBER, kw_number_bits(KW_F64, value), 0, 1);
}

kw_id kw_term_count(kw_terms *terms, int64_t count) {
    kw_node node = kw_term(terms, kw_term_number(terms, (double)count));
    node.scope = node.flags = counting(terms, 0, count);
    return kw_graph_add(&terms->graph, &node);
}

bool kw_term_is_number(const kw_terms *terms, kw_id id, double *value) {
    *value = kw_number_value(KW_F64, kw_term(terms, id).immediate);
    return kw_term(terms, id).op == KW_TERM_NUMBER;
}

kw_id kw_term_name(kw_terms *terms, const char *name) {
    return kw_graph_add(&terms->graph, &(kw_node){KW_TERM_NAME, .name = name, .width = 1});
}

kw_id kw_term_position(kw_terms *terms, int axis) {
    return kw_term_leaf(terms, KW_TERM_POSITION, 1, 1 << axis, 1);
}

kw_id kw_term_component(kw_terms *terms, int64_t width) {
    if (width == 1) return kw_term_number(terms, 0);
    return kw_term_leaf(terms, KW_TERM_POSITION, (uint64_t)width, 0, width);
}

kw_id kw_term_offset(kw_terms *terms, int32_t axes) {
    kw_id offset = 0;
    for (int axis = 0; axis < KW_MAX_RANK; axis++) {
        if (!(axes >> axis & 1)) continue;
        const kw_id position = kw_term_position(terms, axis);
        const kw_id extent = kw_term_number(terms, (double)terms->extents[axis]);
        offset = offset ? kw_term_make(terms, KW_TERM_FMA, offset, extent, position) : position;
    }
    return offset ? offset : kw_term_number(terms, 0);
}

/* ---- Simplifying ---- */

static bool evaluate(kw_term_op op, double a, double b, double *result) {
    switch (op) {
    case KW_TERM_NEG: *result = -a; break;
    case KW_TERM_ADD: *result = a + b; break;
    case KW_TERM_SUB: *result = a - b; break;
    case KW_TERM_MUL: *result = a * b; break;
    case KW_TERM_DIV: *result = a / b; break;
    case KW_TERM_POW: *result = pow(a, b); break;
    case KW_TERM_ROUND: *result = nearbyint(a); break;
    case KW_TERM_LESS: *result = a < b; break;
    case KW_TERM_LESS_EQUAL: *result = a <= b; break;
    case KW_TERM_EQUAL: *result = a == b; break;
    case KW_TERM_NOT_EQUAL: *result = a != b; break;
    default: return false;
    }
    return true;
}

/* Powers that take at most three roundings, or 0. */
static kw_id simple_power(kw_terms *terms, kw_id base, double exponent) {
    if (exponent == 1) return base;
    if (exponent == -1) return kw_term_binary(terms, KW_TERM_DIV, kw_term_number(terms, 1), base);
    if (exponent == 2) return kw_term_binary(terms, KW_TERM_MUL, base, base);
    if (exponent == 3)
        return kw_term_binary(terms, KW_TERM_MUL, simple_power(terms, base, 2), base);
    if (exponent == 4 || exponent == -2)
        return simple_power(terms, simple_power(terms, base, exponent / 2), 2);
    if (exponent != 0.5) return 0;
    const kw_id root = kw_term_unary(terms, KW_TERM_ABS, kw_term_unary(terms, KW_TERM_SQRT, base));
    const kw_id is_lowest =
        kw_term_binary(terms, KW_TERM_EQUAL, base, kw_term_number(terms, -INFINITY));
    return kw_term_make(terms, KW_TERM_WHERE, is_lowest, kw_term_number(terms, INFINITY), root);
}

/* A simpler term with the same value and the same shape, or 0. */
static kw_id simplify(kw_terms *terms, kw_term_op op, kw_id a, kw_id b) {
    double x;
    double y;
    const bool knows_a = kw_term_is_number(terms, a, &x);
    const bool knows_b = kw_term_is_number(terms, b, &y);
    double result;
    if (knows_a && (knows_b || !b) && evaluate(op, x, y, &result))
        return kw_term_number(terms, result);
    if (op == KW_TERM_NEG && kw_term(terms, a).op == KW_TERM_NEG)
        return kw_term(terms, a).operands[0];
    if (op == KW_TERM_MUL && knows_a && x == 1) return b;
    if ((op == KW_TERM_MUL || op == KW_TERM_DIV) && knows_b && y == 1) return a;
    if (op == KW_TERM_POW && knows_b) return simple_power(terms, a, y);
    if (op == KW_TERM_INDEX && kw_term(terms, a).width == 1 &&
        kw_term(terms, a).op != KW_TERM_TABLE)
        return a;
    return 0;
}

bool kw_term_is_looked_up(const kw_terms *terms, kw_id vector, kw_id index) {
    const kw_node term = kw_term(terms, vector);
    return term.op == KW_TERM_TABLE ||
           (kw_term(terms, index).op != KW_TERM_NUMBER && !kw_is_over_pairs(terms, term.axes));
}

kw_id kw_term_make(kw_terms *terms, kw_term_op op, kw_id a, kw_id b, kw_id c) {
    const kw_id simpler = simplify(terms, op, a, b);
    if (simpler) return simpler;
    const bool commutes = op == KW_TERM_ADD || op == KW_TERM_MUL;
    kw_node node = {op, {commutes && b < a ? b : a, commutes && b < a ? a : b, c}, .width = 1};
    for (int i = 0; i < 3; i++) {
        const kw_node operand = kw_term(terms, node.operands[i]);
        node.flags |= operand.flags;
        node.axes |= operand.axes;
        if (op == KW_TERM_INDEX && i == 0) {
            if (kw_term_is_looked_up(terms, a, b))
                node.flags |= counting(terms, operand.axes, operand.width);
        } else if (node.width == 1) {
            node.width = operand.width;
        } else if (operand.width != 1 && operand.width != node.width) {
            kw_give_up(terms->graph.shop, KW_INVALID,
                       "the formula combines a vector of %" PRId64
                       " components with one of %" PRId64,
                       node.width, operand.width);
        }
    }
    if (op == KW_TERM_STORED) node.flags = KW_HAS_ARRAYS;
    return kw_graph_add(&terms->graph, &node);
}

kw_id kw_term_copy(kw_terms *terms, const kw_node *term, const kw_id *copies) {
    if (term->op == KW_TERM_NUMBER)
        return kw_term_leaf(terms, KW_TERM_NUMBER, term->immediate, 0, 1);
    return kw_term_make(terms, (kw_term_op)term->op, copies[term->operands[0]],
                        copies[term->operands[1]], copies[term->operands[2]]);
}

kw_id kw_term_both(kw_terms *terms, kw_id a, kw_id b) {
    if (!a || !b || a == b) return a ? a : b;
    return kw_term_binary(terms, KW_TERM_AND, a, b);
}

kw_id kw_term_either(kw_terms *terms, kw_id a, kw_id b) {
    if (!a || !b) return 0;
    return a == b ? a : kw_term_binary(terms, KW_TERM_OR, a, b);
}

kw_id kw_term_not(kw_terms *terms, kw_id a) {
    return kw_term_binary(terms, KW_TERM_EQUAL, a, kw_term_number(terms, 0));
}

/* ---- Reductions ---- */

static double identity_of(kw_term_op op) {
    return op == KW_TERM_SUM ? 0 : op == KW_TERM_LOWEST ? INFINITY : -INFINITY;
}

/* The reduction of `count` copies. */
static kw_id repeat(kw_terms *terms, kw_term_op op, kw_id of, int64_t count) {
    if (op == KW_TERM_SUM)
        return kw_term_binary(terms, KW_TERM_MUL, of, kw_term_number(terms, (double)count));
    return kw_term_binary(terms, op == KW_TERM_LOWEST ? KW_TERM_MIN : KW_TERM_MAX, of,
                          kw_term_number(terms, identity_of(op)));
}

static kw_id reduction(kw_terms *terms, kw_term_op op, kw_id of, int32_t axes) {
    const kw_node operand = kw_term(terms, of);
    const uint16_t lost = axes & KW_ALONG_PAIRS ? KW_HAS_MATRIX : 0;
    /* A fold of pairs has one running sum, which in f32 would drift and then stall. */
    const bool is_long = op == KW_TERM_SUM && axes == KW_ALONG_COMPONENTS &&
                         kw_is_over_pairs(terms, operand.axes) && operand.width > LONGEST_F32_FOLD;
    const kw_node node = {op,
                          {of},
                          .immediate = (uint64_t)axes,
                          .axes = (uint16_t)(operand.axes & ~axes),
                          .flags = (operand.flags & ~lost) | (is_long ? KW_NEEDS_F64 : 0),
                          .width = axes == KW_ALONG_COMPONENTS ? 1 : operand.width};
    return kw_graph_add(&terms->graph, &node);
}

kw_id kw_term_reduce(kw_terms *terms, kw_term_op op, kw_id of, int32_t axes) {
    if (kw_terms_span(terms, axes) == 0) return kw_term_number(terms, identity_of(op));
    const int32_t own = kw_term(terms, of).axes;
    if (!(axes & own)) return repeat(terms, op, of, kw_terms_span(terms, axes));
    /* Pairs are reduced along one side first, and only to a sum or the lowest. */
    int32_t first = axes & own;
    if (kw_is_over_pairs(terms, own) && first & KW_ALONG_PAIRS) {
        if (op == KW_TERM_HIGHEST) {
            const kw_id negated = kw_term_unary(terms, KW_TERM_NEG, of);
            return kw_term_unary(terms, KW_TERM_NEG,
                                 kw_term_reduce(terms, KW_TERM_LOWEST, negated, axes));
        }
        first = first & KW_ALONG_J ? KW_ALONG_J : KW_ALONG_I;
    }
    const kw_id reduced = reduction(terms, op, of, first);
    return first == axes ? reduced : kw_term_reduce(terms, op, reduced, axes & ~first);
}

kw_id kw_term_fold(kw_terms *terms, kw_term_op op, kw_id of, int64_t width) {
    if (width == 0) return kw_term_number(terms, identity_of(op));
    if (kw_term(terms, of).width == 1) return repeat(terms, op, of, width);
    return reduction(terms, op, of, KW_ALONG_COMPONENTS);
}

kw_id kw_term_least(kw_terms *terms, kw_term_op op, kw_id of, int64_t k) {
    if (terms->extents[KW_AXIS_J] == 0)
        return kw_term_number(terms, op == KW_TERM_LEAST ? INFINITY : -1);
    const kw_node operand = kw_term(terms, of);
    const kw_node node = {op,
                          {of},
                          .immediate = (uint64_t)k,
                          .axes = (uint16_t)((operand.axes | KW_ALONG_I) & ~KW_ALONG_J),
                          .flags = operand.flags | KW_HAS_ARRAYS,
                          .width = k > 1 ? k : operand.width};
    return kw_graph_add(&terms->graph, &node);
}
