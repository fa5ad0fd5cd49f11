/* The f32 screen: see kernels/codes.cl and kernels/screen.cl. docs/devices.md derives its bounds.
 */
#ifndef KW_DEVICES_PORTABLE_SEARCH_SCREEN_H
#define KW_DEVICES_PORTABLE_SEARCH_SCREEN_H

#include "devices/portable/search/round.h"

/* Whether the screen can rule anything out, for points with so many columns. */
bool kw_screen_takes(const kw_backend *backend, int64_t columns);

/* Codes are (columns, pitch). */
static inline int64_t kw_code_pitch(int64_t points) {
    return kw_round_up(points, 4);
}

/* Fits the frame to the part, and fills the lens. */
kw_status kw_screen_focus(kw_round *round, kw_error *error);

/* Codes the block's queries, and fetches their squares. */
kw_status kw_screen_take_queries(kw_round *round, kw_error *error);

/* A score that no pair of the query with a key up to `bound` exceeds. */
float kw_screen_threshold(const kw_round *round, int64_t query, double bound);

/* Lists the slice's pairs that pass their limits. */
kw_status kw_screen_run(const kw_round *round, kw_error *error);

#endif
