#include "devices/portable/search/round.h"

void kw_round_take(const kw_round *round, kw_match *matches, int64_t count) {
    const kw_search_job *job = round->job;
    for (kw_match *match = matches; match < matches + count; match++) {
        match->index += job->first_index;
        if (job->matches)
            match->query += job->first_query + round->first_query;
        else
            kw_heap_offer(kw_round_heap(round, match->query), match->key, match->index);
    }
    if (job->matches && count > 0) job->matches->add(job->matches, matches, count);
}

void kw_round_bind_shuffle(kw_call *call, kw_shuffle shuffle, int64_t first_position) {
    const int64_t leaps[] = {kw_shuffle_row(shuffle, 1), kw_shuffle_row(shuffle, 1 << 8),
                             kw_shuffle_row(shuffle, 1 << 16)};
    kw_call_list(call, "leaps", leaps, KW_COUNT_OF(leaps));
    kw_call_count(call, "shuffled", shuffle.rows);
    kw_call_count(call, "first_position", first_position);
}

void kw_round_bind(kw_call *call, const kw_round *round) {
    enum { FAR = 1 << 30 };
    const kw_search_job *job = round->job;
    const int64_t own_row = job->first_query + round->first_query - job->first_index;
    kw_round_bind_shuffle(call, round->shuffle, round->first_position);
    kw_call_count(call, "rows", round->queries.rows);
    kw_call_count(call, "columns", round->positions);
    kw_call_count(call, "capacity", round->capacity);
    kw_call_count(call, "own_row", kw_clamp(own_row, -FAR, FAR));
    kw_call_count(call, "skipped",
                  job->skip == KW_SKIP_SELF_AND_LOWER ? (int64_t)1 << 31
                                                      : job->skip == KW_SKIP_SELF);
    kw_call_count(call, "masked", job->mask != NULL);
    kw_call_array(call, "mask", job->mask ? (const char *)job->mask : round->far.list, KW_U8);
    kw_call_array(call, "limits", round->far.limits, KW_WORD);
    kw_call_array(call, "list", round->far.list, KW_WORD);
}
