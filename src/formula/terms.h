/* Terms: a formula as its author thinks of it, with `exp`, `where` and sums still whole.
 *
 * A term is an array that broadcasts. It varies along some of the plan's axes, whose extents all
 * terms share, and has `width` components. A parsed formula has no shapes yet: its terms have no
 * axes and one component, and its folds are not yet reductions. */
#ifndef KW_FORMULA_TERMS_H
#define KW_FORMULA_TERMS_H

#include "formula/graph.h"

typedef enum {
    KW_TERM_NUMBER, /* the immediate is a double's bits */

    /* Before shapes are known: */
    KW_TERM_NAME,
    KW_TERM_ARGUMENT, /* of a function that is being defined */
    KW_TERM_OUTER,    /* in such a function, a term of the enclosing graph */
    KW_TERM_FOLD_SUM,
    KW_TERM_FOLD_MIN,
    KW_TERM_FOLD_MAX,
    KW_TERM_SUBSCRIPT,

    /* Element by element: */
    KW_TERM_NEG,
    KW_TERM_ADD,
    KW_TERM_SUB,
    KW_TERM_MUL,
    KW_TERM_DIV,
    KW_TERM_FLOOR_DIV,
    KW_TERM_MOD,
    KW_TERM_LESS,
    KW_TERM_LESS_EQUAL,
    KW_TERM_EQUAL,
    KW_TERM_NOT_EQUAL,
    KW_TERM_AND,
    KW_TERM_OR,
    KW_TERM_WHERE,
    KW_TERM_MIN,
    KW_TERM_MAX,
    KW_TERM_FMA,
    KW_TERM_POW,
    KW_TERM_ATAN2,
    KW_TERM_ABS,
    KW_TERM_SIGN,
    KW_TERM_FLOOR,
    KW_TERM_CEIL,
    KW_TERM_ROUND,
    KW_TERM_SQRT,
    KW_TERM_RSQRT,
    KW_TERM_EXP,
    KW_TERM_EXP2,
    KW_TERM_EXPM1,
    KW_TERM_LOG,
    KW_TERM_LOG2,
    KW_TERM_LOG10,
    KW_TERM_LOG1P,
    KW_TERM_SIN,
    KW_TERM_COS,
    KW_TERM_TAN,
    KW_TERM_ASIN,
    KW_TERM_ACOS,
    KW_TERM_ATAN,
    KW_TERM_SINH,
    KW_TERM_COSH,
    KW_TERM_TANH,
    KW_TERM_ERF,
    KW_TERM_SIGMOID,
    KW_TERM_FROZEN, /* its operand, as a constant to derivatives */

    /* With shapes. The immediate of the first four is the number of an input. */
    KW_TERM_SETTING,  /* a number that may change */
    KW_TERM_INPUT,    /* an array */
    KW_TERM_TABLE,    /* an array whose elements are all components, to be indexed */
    KW_TERM_ROWS,     /* an index map */
    KW_TERM_POSITION, /* along the axis, or among the components */
    KW_TERM_INDEX,    /* component b of a, or anything if there is none; b is whole */
    KW_TERM_STORED,   /* its operand, computed on its own */
    /* Over the axes that the immediate names, along which the operand varies: */
    KW_TERM_SUM,
    KW_TERM_LOWEST,
    KW_TERM_HIGHEST,
    /* The k least over j, k being the immediate, and where they are. They make the components,
     * unless k is 1. */
    KW_TERM_LEAST,
    KW_TERM_PLACES,

    KW_TERM_COUNT
} kw_term_op;

/* Axes are bits. A map's are aligned to the last; a pairwise plan has batches, then i and j. */
enum {
    KW_AXIS_I = KW_MAX_RANK - 2,
    KW_AXIS_J = KW_MAX_RANK - 1,
    KW_AXIS_COMPONENTS = KW_MAX_RANK,
    KW_ALONG_I = 1 << KW_AXIS_I,
    KW_ALONG_J = 1 << KW_AXIS_J,
    KW_ALONG_PAIRS = KW_ALONG_I | KW_ALONG_J,
    KW_ALONG_ALL = (1 << KW_MAX_RANK) - 1,
    KW_ALONG_COMPONENTS = 1 << KW_AXIS_COMPONENTS /* never among a term's own axes */
};

/* Flags, which a term inherits from its operands. */
enum {
    KW_HAS_ARRAYS = 1, /* it is no function of numbers and settings alone */
    KW_NEEDS_F64 = 2,  /* it counts past 2^24, or has a long fold */
    KW_HAS_MATRIX = 4  /* it is over pairs, and reads an array that is too */
};

typedef struct kw_terms {
    kw_graph graph;
    bool pairwise;
    int64_t extents[KW_MAX_RANK];
} kw_terms;

kw_terms kw_terms_start(kw_workshop *shop);

static inline kw_node kw_term(const kw_terms *terms, kw_id id) {
    return terms->graph.nodes[id];
}

static inline bool kw_is_elementwise(int32_t op) {
    return op >= KW_TERM_NEG && op <= KW_TERM_FROZEN;
}

static inline bool kw_is_reduction(int32_t op) {
    return op >= KW_TERM_SUM && op <= KW_TERM_HIGHEST;
}

static inline bool kw_is_over_pairs(const kw_terms *terms, int32_t axes) {
    return terms->pairwise && (axes & KW_ALONG_PAIRS) == KW_ALONG_PAIRS;
}

static inline bool kw_is_fold(const kw_node *term) {
    return kw_is_reduction(term->op) && term->immediate == KW_ALONG_COMPONENTS;
}

/* The product of those axes' extents. It saturates. */
int64_t kw_terms_span(const kw_terms *terms, int32_t axes);

kw_id kw_term_number(kw_terms *terms, double value);

/* A number that positions are compared with, and so must be exact. */
kw_id kw_term_count(kw_terms *terms, int64_t count);

/* Whether the term is a number, and which. */
bool kw_term_is_number(const kw_terms *terms, kw_id id, double *value);

/* The name must outlast the terms. */
kw_id kw_term_name(kw_terms *terms, const char *name);

/* Any other term without operands. */
kw_id kw_term_leaf(kw_terms *terms, kw_term_op op, uint64_t immediate, int32_t axes, int64_t width);

/* Any term with operands but no immediate; those that it lacks are 0. Arithmetic on numbers is done
 * at once, in f64, and no rewriting changes a result. */
kw_id kw_term_make(kw_terms *terms, kw_term_op op, kw_id a, kw_id b, kw_id c);

static inline kw_id kw_term_unary(kw_terms *terms, kw_term_op op, kw_id a) {
    return kw_term_make(terms, op, a, 0, 0);
}

static inline kw_id kw_term_binary(kw_terms *terms, kw_term_op op, kw_id a, kw_id b) {
    return kw_term_make(terms, op, a, b, 0);
}

/* Whether KW_TERM_INDEX reads the vector from memory. If not, it chooses among the components. */
bool kw_term_is_looked_up(const kw_terms *terms, kw_id vector, kw_id index);

/* A number or an operation from another graph, whose earlier terms have these `copies`. */
kw_id kw_term_copy(kw_terms *terms, const kw_node *term, const kw_id *copies);

/* Of two conditions, where 0 stands for one that always holds. */
kw_id kw_term_both(kw_terms *terms, kw_id a, kw_id b);
kw_id kw_term_either(kw_terms *terms, kw_id a, kw_id b);
kw_id kw_term_not(kw_terms *terms, kw_id a);

kw_id kw_term_position(kw_terms *terms, int axis);
kw_id kw_term_component(kw_terms *terms, int64_t width);

/* Where each element lies in a dense array over those axes, counted in whole vectors. */
kw_id kw_term_offset(kw_terms *terms, int32_t axes);

/* A sum, lowest or highest over some axes, along which `of` need not vary... */
kw_id kw_term_reduce(kw_terms *terms, kw_term_op op, kw_id of, int32_t axes);

/* ...or over `width` components, though it may have one. */
kw_id kw_term_fold(kw_terms *terms, kw_term_op op, kw_id of, int64_t width);

/* KW_TERM_LEAST or KW_TERM_PLACES. */
kw_id kw_term_least(kw_terms *terms, kw_term_op op, kw_id of, int64_t k);

#endif
