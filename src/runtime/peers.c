#include "runtime/peers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/sizes.h"

void kw_merge_bits(void *into, const void *other, int64_t count, int64_t size) {
    for (int64_t i = 0; i < count * size; i++)
        ((uint8_t *)into)[i] |= ((const uint8_t *)other)[i];
}

void kw_add_i64(void *into, const void *other, int64_t count, int64_t size) {
    for (int64_t i = 0; i < count * size / KW_SIZE_OF(int64_t); i++)
        ((int64_t *)into)[i] += ((const int64_t *)other)[i];
}

void kw_add_f64(void *into, const void *other, int64_t count, int64_t size) {
    for (int64_t i = 0; i < count * size / KW_SIZE_OF(double); i++)
        ((double *)into)[i] += ((const double *)other)[i];
}

void kw_add_f32(void *into, const void *other, int64_t count, int64_t size) {
    for (int64_t i = 0; i < count * size / KW_SIZE_OF(float); i++)
        ((float *)into)[i] += ((const float *)other)[i];
}

/* ---- Votes ---- */

/* Where a rank is as it votes. */
enum { EXCHANGING = 1, CONCLUDING = 2, AWAITING = 4 };

typedef struct ballot {
    int32_t places;
    int32_t failed; /* the lowest rank that has; INT32_MAX if none */
} ballot;

static void merge_ballots(void *into, const void *other, int64_t count, int64_t size) {
    (void)count, (void)size;
    ballot *ours = into;
    const ballot *theirs = other;
    *ours = (ballot){ours->places | theirs->places, (int32_t)kw_min(ours->failed, theirs->failed)};
}

/* A message that is being passed on has its rank already. */
static void sign(kw_error *error, int32_t rank) {
    if (strncmp(error->message, "rank ", 5) == 0) {
        const size_t digits = strspn(error->message + 5, "0123456789");
        if (digits > 0 && error->message[5 + digits] == ':') return;
    }
    char text[KW_MESSAGE_SIZE + 32];
    (void)snprintf(text, sizeof text, "rank %" PRId32 ": %s", rank, error->message);
    kw_text_copy(error->message, sizeof error->message, text);
}

/* `*places` is this rank's, and becomes those of all. */
static kw_status vote(kw_peers *peers, kw_status status, int32_t *places, kw_error *error) {
    const int32_t place = *places;
    ballot all = {place, status ? peers->rank : INT32_MAX};
    kw_error failure = {0};
    if (status) {
        failure.status = status;
        kw_text_copy(failure.message, sizeof failure.message, error->message);
    }
    if (peers->fold(peers, &all, 1, sizeof all, merge_ballots, error)) return error->status;
    *places = all.places;
    if (all.failed == INT32_MAX && all.places == place) return KW_OK;
    if (all.failed == INT32_MAX)
        return kw_fail(error, KW_INVALID, "the ranks are not all making the same calls");
    if (peers->broadcast(peers, &failure, sizeof failure, all.failed, error)) return error->status;
    sign(&failure, all.failed);
    return (*error = failure).status;
}

static kw_status begin_exchange(kw_peers *peers, kw_error *error) {
    kw_error *verdict = &peers->verdict;
    if (!verdict->status) verdict->status = vote(peers, KW_OK, &(int32_t){EXCHANGING}, verdict);
    if (verdict->status) *error = *verdict;
    return verdict->status;
}

kw_status kw_peers_conclude(kw_peers *peers, kw_status status, kw_error *error) {
    if (!peers->verdict.status) return vote(peers, status, &(int32_t){CONCLUDING}, error);
    *error = peers->verdict;
    peers->verdict.status = KW_OK;
    return error->status;
}

kw_status kw_peers_await(kw_peers *peers, kw_status status, kw_error *error) {
    for (;;) {
        int32_t places = AWAITING;
        status = vote(peers, status, &places, error);
        if (places == AWAITING) return status;
    }
}

/* ---- Exchanges ---- */

kw_status kw_peers_fold(kw_peers *peers, void *items, int64_t count, int64_t size, kw_merge *merge,
                        kw_error *error) {
    if (!peers) return KW_OK;
    const kw_status status = begin_exchange(peers, error);
    return status ? status : peers->fold(peers, items, count, size, merge, error);
}

kw_status kw_peers_broadcast(kw_peers *peers, void *data, int64_t bytes, int32_t from,
                             kw_error *error) {
    if (!peers) return KW_OK;
    const kw_status status = begin_exchange(peers, error);
    return status ? status : peers->broadcast(peers, data, bytes, from, error);
}

static void merge_least(void *into, const void *other, int64_t count, int64_t size) {
    (void)count, (void)size;
    *(int64_t *)into = kw_min(*(int64_t *)into, *(const int64_t *)other);
}

kw_status kw_peers_least(kw_peers *peers, int64_t *least, kw_error *error) {
    return kw_peers_fold(peers, least, 1, sizeof *least, merge_least, error);
}

/* Rank 0's agenda, as it travels. */
typedef struct minutes {
    char call[32];
    int64_t values[KW_MOST_FACTS];
    uint64_t digest;
} minutes;

static kw_status compare(kw_peers *peers, const kw_agenda *agenda, kw_error *error) {
    minutes first = {.digest = agenda->digest};
    kw_text_copy(first.call, sizeof first.call, agenda->call);
    for (int i = 0; i < KW_MOST_FACTS; i++)
        first.values[i] = agenda->facts[i].value;
    if (kw_peers_broadcast(peers, &first, sizeof first, 0, error)) return error->status;
    if (strcmp(first.call, agenda->call) != 0)
        return kw_fail(error, KW_INVALID, "this is %s, but rank 0 is in %s", agenda->call,
                       first.call);
    for (int i = 0; i < KW_MOST_FACTS && agenda->facts[i].name; i++)
        if (first.values[i] != agenda->facts[i].value)
            return kw_fail(error, KW_INVALID, "%s is %" PRId64 ", but on rank 0 it is %" PRId64,
                           agenda->facts[i].name, agenda->facts[i].value, first.values[i]);
    if (first.digest == agenda->digest) return KW_OK;
    return kw_fail(error, KW_INVALID, "%s are not those of rank 0", agenda->rest);
}

kw_status kw_peers_meet(kw_peers *peers, const kw_agenda *agenda, int64_t rows, kw_shard *shard,
                        kw_error *error) {
    *shard = (kw_shard){0, rows};
    if (!peers) return KW_OK;
    if (compare(peers, agenda, error)) return error->status;
    int64_t *all = kw_allocate_zeroed(peers->memory, peers->count * KW_SIZE_OF(int64_t), error);
    if (!all) return KW_NO_MEMORY;
    all[peers->rank] = rows;
    const kw_status status =
        kw_peers_fold(peers, all, peers->count, sizeof *all, kw_merge_bits, error);
    shard->total = 0;
    for (int32_t rank = 0; rank < peers->count; shard->total += all[rank++])
        if (rank == peers->rank) shard->first = shard->total;
    kw_free(all);
    return status;
}
