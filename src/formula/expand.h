#ifndef KW_FORMULA_EXPAND_H
#define KW_FORMULA_EXPAND_H

#include "formula/code.h"
#include "formula/terms.h"

/* An elementwise operation, in primitives. Operands and result are numbers, never masks. */
kw_id kw_expand(kw_code *c, kw_term_op op, const kw_id operands[3]);

#endif
