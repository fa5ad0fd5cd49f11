/* A finished formula: terms without shapes, and only those that the result needs. */
#ifndef KW_FORMULA_FORMULA_H
#define KW_FORMULA_FORMULA_H

#include <stdatomic.h>

#include "formula/graph.h"

struct kw_formula {
    _Atomic int64_t references; /* kw_formula_destroy drops one */
    kw_region *memory;          /* holds this struct too */
    const kw_node *terms;
    kw_id result; /* the last of them */
};

static inline kw_formula *kw_formula_retain(const kw_formula *formula) {
    kw_formula *shared = (kw_formula *)formula;
    shared->references++;
    return shared;
}

bool kw_formula_mentions(const kw_formula *formula, const char *name);

/* The same in every process. */
uint64_t kw_formula_hash(const kw_formula *formula);

/* A name of the formula other than that one, or NULL. */
const char *kw_formula_name_besides(const kw_formula *formula, const char *name);

#endif
