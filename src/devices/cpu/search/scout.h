/* Gives queries a tight bound before their screen starts.
 *
 * Met in order, the first n points of a base change a query's k best about k ln(n / k) times, and
 * each change is a re-rank. The byte tile is so much cheaper that it pays to run it over them
 * twice: first only to guess which k are the best. The guess needs no proof, as the worst exact key
 * of any k points is a bound. */
#ifndef KW_DEVICES_CPU_SEARCH_SCOUT_H
#define KW_DEVICES_CPU_SEARCH_SCOUT_H

#include "devices/cpu/search/screen.h"

/* Call after kw_screen_begin, with the heaps still empty, as they stay. Looks at the first of
 * `positions`, and returns at how many: 0 if the job does not suit it. */
int64_t kw_scout(kw_screen *screen, kw_range positions);

#endif
