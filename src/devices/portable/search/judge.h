/* Exact keys from the device: see kernels/judge.cl. */
#ifndef KW_DEVICES_PORTABLE_SEARCH_JUDGE_H
#define KW_DEVICES_PORTABLE_SEARCH_JUDGE_H

#include "devices/portable/search/round.h"

/* Judges the list, which has at most `listed` pairs; or if that is 0, all pairs of the slice. */
kw_status kw_judge_run(const kw_round *round, int64_t listed, kw_error *error);

/* Takes what it found into the results. */
kw_status kw_judge_collect(const kw_round *round, kw_error *error);

#endif
