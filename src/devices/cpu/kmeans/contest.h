/* Finds points' nearest centres with the sketch. A point's leader gives it a reach, and the byte
 * tile rules out the centres beyond it. The rest challenge the leader: first by their codes, then
 * in f64. What even that cannot decide is left to plain tiles, where the reference's ties are kept.
 */
#ifndef KW_DEVICES_CPU_KMEANS_CONTEST_H
#define KW_DEVICES_CPU_KMEANS_CONTEST_H

#include "devices/cpu/kmeans/clustering.h"

/* One thread's. */
typedef struct kw_contest {
    const kw_clustering *clustering;
    kw_encoder encoder;
    kw_nest nest;
    char *scratch;
    kw_codes own_codes[KW_FORM_COUNT]; /* if the clustering keeps none */

    /* The block in hand. Its codes are by row, counted from `first_row`. */
    kw_codes codes[KW_FORM_COUNT];
    int64_t first_row;
    kw_range centres;
    kw_visit **running; /* those that are not yet unsettled */
    kw_test *tests;
    int32_t most_survivors;
    kw_marks *marks;             /* clear between blocks */
    int64_t survivors, measured; /* centres, in the latest run */
} kw_contest;

void kw_contest_init(kw_contest *contest, const kw_clustering *clustering, kw_arena *arena);

/* Whether the clustering has the codes of a block of rows. */
bool kw_has_codes(const kw_clustering *clustering, kw_range rows);

/* Moves on to a block of rows, and encodes them unless it has. */
void kw_contest_begin(kw_contest *contest, kw_range rows);

/* Bounds the distance from a point of the block to one of the sketch's centres. */
kw_span kw_contest_span(const kw_contest *contest, int64_t row, int64_t centre);

/* The least that visits to that many centres cost, as in search/costs.h; and what the latest run's
 * survivors added to that. */
double kw_contest_cost(const kw_contest *contest, int64_t visits, int64_t centres);
double kw_contest_surcharge(const kw_contest *contest);

/* Takes visits past the sketch's centres, which are `centres`. Without `good_leaders`, it starts
 * with a few of them, to find some. */
void kw_contest_run(kw_contest *contest, const kw_matrix *centres, kw_visit *visits, int64_t count,
                    bool good_leaders);

#endif
