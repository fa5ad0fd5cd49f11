/* to = from, a thread for each element. If LISTED, the first axis of `from` goes by `list`. */
#include "place.cl"

FUNCTION void work(SCOPE uint group, uint thread) {
    const uint index = group * GROUP + thread;
    if (index < job.count) {
        const place here = place_of(PASS index, RANK);
        place there = here;
#if LISTED
        there.at[0] = load_list(here.at[0]);
#endif
        store_to(to_strides_dot(here), load_from(from_strides_dot(there)));
    }
}
