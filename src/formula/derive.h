/* Derivatives in reverse mode. They are terms like any other, so they have derivatives too. */
#ifndef KW_FORMULA_DERIVE_H
#define KW_FORMULA_DERIVE_H

#include "formula/terms.h"

/* A term, and the shape to which both it and a result are broadcast. */
typedef struct kw_cotangent {
    kw_id term;
    int32_t axes;
    int64_t width;
} kw_cotangent;

/* The gradient of sum(cotangent * result) by the term `by`, to whose shape it broadcasts. */
kw_id kw_derive(kw_terms *terms, kw_id result, kw_cotangent cotangent, kw_id by);

#endif
