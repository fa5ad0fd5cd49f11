/* Gives queries a tight bound before their screen starts.
 *
 * Met in order, the first n points of a base change a query's k best about k ln(n / k) times, and
 * each change is a re-rank. So the byte tile's sums for them are read twice: first only to guess
 * which k are the best. The guess needs no proof, as the worst exact key of any k points is a
 * bound. */
#ifndef KW_DEVICES_CPU_SEARCH_SCOUT_H
#define KW_DEVICES_CPU_SEARCH_SCOUT_H

#include "devices/cpu/search/screen.h"

/* At how many of the first positions to look: 0 if the job does not suit it. */
int64_t kw_scout_reach(const kw_screen *screen, int64_t positions);

/* How many queries to take at a time, so that their sums are kept. */
int64_t kw_scout_party(const kw_screen *screen, int64_t reach);

/* Call after kw_screen_begin, with these queries' heaps still empty, as they stay. Until the next
 * call, the screen has the sums for them at these positions. */
void kw_scout(kw_screen *screen, kw_range queries, kw_range positions);

#endif
