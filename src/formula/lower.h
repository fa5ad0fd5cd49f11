/* Turns terms with shapes into primitives. */
#ifndef KW_FORMULA_LOWER_H
#define KW_FORMULA_LOWER_H

#include "formula/code.h"
#include "formula/terms.h"

/* In place of a component's number: whichever the kernel is running along. */
enum { KW_EACH_COMPONENT = -1 };

/* Folds of up to this many components are always written out. */
enum { KW_MOST_UNROLLED = 8 };

typedef enum {
    KW_EXP_ACCURATE,
    KW_EXP_FAST,  /* for pairwise sums: a parameter's reciprocal, and in f32 a shorter exp2... */
    KW_EXP_NATIVE /* ...or KW_OP_FAST_EXP2 */
} kw_exp_style;

/* The head of each kind of kernel's own struct. */
typedef struct kw_lowering kw_lowering;
struct kw_lowering {
    kw_terms *terms;
    kw_code code;
    kw_graph done; /* by term and component; a node's `width` is the value */
    kw_exp_style exp_style;
    /* A value that the kernel is given, or 0 to have the term computed from its operands. It may be
     * asked again after a 0. */
    kw_id (*leaf)(kw_lowering *self, kw_id term, int64_t component);
    /* The number of a table that holds the term, dense. */
    int32_t (*table)(kw_lowering *self, kw_id term);
};

/* The caller then sets `leaf` and `table`. */
kw_lowering kw_lowering_start(kw_terms *terms, kw_type type);

kw_id kw_lower(kw_lowering *self, kw_id term, int64_t component);

/* A fold's value once it has taken in one more component, KW_EACH_COMPONENT. */
kw_id kw_lower_step(kw_lowering *self, kw_id fold, kw_id so_far);

#endif
