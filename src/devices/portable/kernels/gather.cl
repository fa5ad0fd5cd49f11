/* Joins totals, (job.parts, job.results), in a fixed order. With job.left above 1 it leaves that many
 * parts, in place: part p takes p + left, p + 2 * left and so on. With 1, it gives the results. */
#include "primitives.cl"

#include "place.cl"
#include "totals.cl"

FUNCTION void work(SCOPE uint group, uint thread) {
    const uint index = group * GROUP + thread, stride = job.left * job.results;
    if (index < stride) {
        total whole = total_at(PASS index);
        ROLLED for (uint at = index + stride; at < job.parts * job.results; at += stride)
            whole = joined(PASS whole, total_at(PASS at));
        if (job.left > 1) {
            set_total(PASS index, whole);
        } else {
            const place here = place_of(PASS job.first_result + index, RANK);
            store_result(result_strides_dot(here), VALUE_OF(whole));
        }
    }
}
