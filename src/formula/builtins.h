/* The operators and functions of the language, by name: for the parser and for trees. */
#ifndef KW_FORMULA_BUILTINS_H
#define KW_FORMULA_BUILTINS_H

#include "formula/terms.h"

/* 0 if nothing of that name takes that many operands. */
kw_id kw_builtin_apply(kw_terms *terms, const char *name, int32_t count, const kw_id *operands);

/* For the message in that case: as in "takes 1 or 2 arguments". NULL if the name is unknown. */
const char *kw_builtin_usage(const char *name);

#endif
