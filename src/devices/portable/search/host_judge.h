/* Exact keys from the host. Only the rows that the list names cross the bus. */
#ifndef KW_DEVICES_PORTABLE_SEARCH_HOST_JUDGE_H
#define KW_DEVICES_PORTABLE_SEARCH_HOST_JUDGE_H

#include "devices/portable/search/round.h"

/* Judges the round's list, and takes it into the results. `queries` is the block, on the host. */
kw_status kw_host_judge(const kw_round *round, const kw_matrix *queries, kw_error *error);

#endif
