#ifndef KW_FORMULA_PARSE_H
#define KW_FORMULA_PARSE_H

#include "formula/terms.h"

/* The term that the text describes. */
kw_id kw_parse(kw_terms *terms, const char *text);

#endif
