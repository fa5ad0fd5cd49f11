/* Search by the definition: a pair at a time, in plain C. It is the oracle for all other paths. */
#ifndef KW_DEVICES_CPU_SEARCH_REFERENCE_H
#define KW_DEVICES_CPU_SEARCH_REFERENCE_H

#include "devices/cpu/search/results.h"

/* kw_length.unit of one row. */
double kw_row_unit(const kw_matrix *matrix, const char *row);

kw_length kw_row_length(const kw_matrix *matrix, const char *row);

/* Offers the listed rows of the part to every query. */
void kw_reference_search(kw_results *results, const int32_t *rows, int64_t count);

/* Of one of the job's queries, and a row of its part. */
double kw_reference_key(const kw_search_job *job, const char *query, int64_t row);

#endif
