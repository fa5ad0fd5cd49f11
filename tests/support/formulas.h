/* Formulas and plans from text, in calls that must succeed. */
#ifndef KW_TESTS_SUPPORT_FORMULAS_H
#define KW_TESTS_SUPPORT_FORMULAS_H

#include "support/harness.h"

kw_formula *parsed(const char *text);

kw_plan *map_of(kw_context *context, const char *text, kw_reduction reduction);
kw_plan *pairwise_of(kw_context *context, const char *text, kw_reduction reduction);

/* Binds a new (rows, columns) array, which holds `values`, or zeros if that is NULL. */
void bind_matrix(kw_context *context, kw_plan *plan, const char *name, kw_role role, kw_type type,
                 int64_t rows, int64_t columns, const double *values);

/* Runs a plan that has `count` values, and reads them. */
kw_status run_plan(kw_context *context, kw_plan *plan, double *values, int64_t count);

#endif
