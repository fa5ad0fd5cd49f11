/* The maths functions, written in primitives for f32 and f64 alike. docs/formulas.md has their
 * errors. Each polynomial is a minimax fit (Remez's method), weighted by its effect on the result.
 */
#ifndef KW_FORMULA_MATHS_MATHS_H
#define KW_FORMULA_MATHS_MATHS_H

#include "formula/code.h"

/* exponential.c */
kw_id kw_expand_exp(kw_code *c, kw_id x);
kw_id kw_expand_exp2(kw_code *c, kw_id x);
kw_id kw_expand_expm1(kw_code *c, kw_id x);
kw_id kw_expand_sinh(kw_code *c, kw_id x);
kw_id kw_expand_cosh(kw_code *c, kw_id x);
kw_id kw_expand_tanh(kw_code *c, kw_id x);
kw_id kw_expand_sigmoid(kw_code *c, kw_id x);
kw_id kw_expand_erf(kw_code *c, kw_id x);
/* exp(x + rest), where `rest` is a rounding error of x, or 0 for none. */
kw_id kw_expand_exp_of_sum(kw_code *c, kw_id x, kw_id rest);
/* What KW_OP_FAST_EXP2 promises. */
kw_id kw_expand_fast_exp2(kw_code *c, kw_id x);

/* logarithm.c */
kw_id kw_expand_log(kw_code *c, kw_id x);
kw_id kw_expand_log2(kw_code *c, kw_id x);
kw_id kw_expand_log10(kw_code *c, kw_id x);
kw_id kw_expand_log1p(kw_code *c, kw_id x);
kw_id kw_expand_pow(kw_code *c, kw_id x, kw_id y);

/* circular.c */
kw_id kw_expand_sin(kw_code *c, kw_id x);
kw_id kw_expand_cos(kw_code *c, kw_id x);
kw_id kw_expand_tan(kw_code *c, kw_id x);

/* inverse.c */
kw_id kw_expand_asin(kw_code *c, kw_id x);
kw_id kw_expand_acos(kw_code *c, kw_id x);
kw_id kw_expand_atan(kw_code *c, kw_id x);
kw_id kw_expand_atan2(kw_code *c, kw_id y, kw_id x);

#endif
