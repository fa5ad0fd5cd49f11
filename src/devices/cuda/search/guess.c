#include "devices/cuda/search/guess.h"

enum {
    SAMPLED = 16, /* one position in so many */
    LEAST_SLOTS = 64,
    LEAST_CAPACITY = 768,
    SECOND_CAPACITY = 8192,
    ALL_LISTED = 16384, /* points, if that spares a few queries the scout */
    LEAST_ROOM = 512
};

double kw_most_survivors(double k, double deviations) {
    return k + deviations * sqrt(k) + 8;
}

/* A guess misses if the sample holds `rank` of the part's k best. That count is about Poisson, and
 * reaches this for under one query in a million. */
static int64_t safe_rank(int64_t k, double share) {
    const double mean = (double)k * share;
    return kw_min(k, (int64_t)ceil(mean + 5.2 * sqrt(mean) + 3));
}

/* The greatest power of two that is wanted for a rank, and that the sample can fill; or 0. */
static int64_t slots_for(int64_t rank, int64_t sample) {
    if (sample < KW_TENSOR_TILE) return 0;
    int64_t slots = KW_TENSOR_TILE / KW_SCOUT_GROUP;
    while (slots < kw_max(4 * rank, LEAST_SLOTS) && 2 * slots * KW_SCOUT_GROUP <= sample)
        slots *= 2;
    return slots;
}

/* Good points that share a slot count as one, so `rank` slots stand for more of them. */
static int64_t most_listed(int64_t rank, int64_t slots, double share) {
    const double met = -(double)slots * log1p(-(double)rank / (double)slots);
    return (int64_t)(kw_most_survivors(met, 6) / share);
}

static int64_t slots_reached(int64_t listed, int64_t slots, double share) {
    return (int64_t)ceil(-(double)slots * expm1(-(double)listed * share / (double)slots));
}

static int64_t greatest_room(const kw_gpu *gpu) {
    return (kw_settle_bytes(gpu) - KW_CHUNK_BYTES) / KW_SETTLE_BYTES;
}

static bool suits_one_round(const kw_gpu *gpu, const kw_search_job *job) {
    return job->k > 0 && job->k <= greatest_room(gpu) - greatest_room(gpu) / 16;
}

kw_guess kw_guess_plainly(const kw_gpu *gpu, const kw_search_job *job) {
    const int64_t n = job->base.rows;
    if (!suits_one_round(gpu, job) || job->queries.rows > KW_UNTILED_QUERIES || n > ALL_LISTED ||
        n * KW_KEYED_BYTES > kw_gpu_spare_bytes(gpu) / 2)
        return (kw_guess){0};
    const int64_t room = kw_min(kw_max(4 * (int64_t)LEAST_ROOM, 2 * job->k), greatest_room(gpu));
    return (kw_guess){.first = {0, (int32_t)n, (int32_t)room}};
}

kw_guess kw_guess_for(const kw_gpu *gpu, const kw_search_job *job, bool is_raw) {
    const int64_t n = job->base.rows, k = job->k + (job->skip != KW_SKIP_NONE);
    const int64_t most_room = greatest_room(gpu);
    if (!suits_one_round(gpu, job)) return (kw_guess){0};

    /* Spare memory buys a smaller sample, and more room for doubt. */
    const int64_t plenty = kw_queries_are_few(gpu, job) ? 4 : 1;
    const int32_t room = (int32_t)kw_min(kw_max(LEAST_ROOM * plenty, k + k / 4), most_room);
    /* The threads of the thin nests can hold back a whole tile, and so list every pair. */
    if (plenty > 1 && n <= ALL_LISTED && (is_raw || job->queries.rows <= KW_THIN_ROWS))
        return (kw_guess){.first = {0, (int32_t)n, room},
                          .second = {0, (int32_t)n, (int32_t)kw_min(kw_max(n, room), most_room)}};

    int64_t sample = kw_max(n / (SAMPLED * plenty), (int64_t)LEAST_SLOTS * KW_SCOUT_GROUP);
    int64_t rank, slots;
    double share;
    for (;; sample *= 2) {
        sample = kw_min(kw_round_up(sample, KW_TENSOR_TILE), n);
        share = (double)sample / (double)n;
        rank = safe_rank(k, share);
        slots = slots_for(rank, sample);
        if (2 * rank <= slots) break;
        if (sample == n) return (kw_guess){0};
    }

    const int64_t capacity =
        kw_max(LEAST_CAPACITY * plenty, most_listed(rank, slots, share) + k / 8);
    const int64_t longer = kw_max(2 * capacity, SECOND_CAPACITY);
    return (kw_guess){.sample = (int32_t)sample,
                      .slot_count = (int32_t)slots,
                      .hopeless_slots = (int32_t)slots_reached(2 * longer, slots, share),
                      .first = {(int32_t)rank, (int32_t)capacity, room},
                      .second = {(int32_t)(rank + rank / 2 + 1), (int32_t)longer,
                                 (int32_t)kw_min(longer, most_room)}};
}
