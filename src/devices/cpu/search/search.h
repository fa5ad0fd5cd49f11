/* Exact search on the CPU. Each file here uses only those below it:
 *
 *     search      shares a job among the threads
 *     screen      rules pairs out with byte codes, and sends the rest to `exact`
 *     walk        rules them out with boxes instead, in few dimensions
 *     rough       or with f32 sums, where codes would not pay
 *     ladder      does without a screen, among few points
 *     sketch      the codes of one part
 *     encoder     rounds points to codes, and bounds what that loses
 *     projection  finds the few directions that hold most of the distance
 *     exact       keys of listed pairs, in f64 tiles
 *     reference   keys by the definition
 *     results     a thread's queries, and what they have found
 *     best        one query's sorted list */
#ifndef KW_DEVICES_CPU_SEARCH_SEARCH_H
#define KW_DEVICES_CPU_SEARCH_SEARCH_H

#include "devices/search.h"

extern const kw_search_table kw_cpu_search;

#endif
