/* A formula at each of job.count elements, or reduced over job.terms for each of job.results. The
 * formula brings `inputs`, `fetched(place)` and `computed(inputs)`. */
#include "primitives.cl"

#include "place.cl"
#include "totals.cl"

#include "formula"

#if COLLECT == EACH
/* A thread takes SHARE elements. Their loads all start before the first is needed. */
FUNCTION void work(SCOPE uint group, uint thread) {
    const uint first = group * (GROUP * SHARE) + thread;
    place here[SHARE];
    inputs given[SHARE];
    UNROLLED for (uint i = 0; i < SHARE; i++) {
        here[i] = place_of(PASS min(first + i * GROUP, job.count - 1), RANK);
        if (first + i * GROUP < job.count) given[i] = fetched(PASS here[i]);
    }
    UNROLLED for (uint j = 0; j < SHARE; j++)
        if (first + j * GROUP < job.count)
            store_result(result_strides_dot(here[j]), computed(PASS given[j]));
}
#else
/* Part p of a result takes terms p, p + job.parts and so on. Neighbouring threads take the
 * neighbouring parts of a result if job.along_terms, and otherwise neighbouring results. */
FUNCTION void work(SCOPE uint group, uint thread) {
    const uint index = group * GROUP + thread;
    const uint result = job.along_terms != 0 ? index / job.parts : index % job.results;
    const uint part = job.along_terms != 0 ? index % job.parts : index / job.results;
    if (index < job.parts * job.results) {
        const place kept = place_of(PASS job.first_result + result, KEPT);
        real so_far = NEUTRAL;
        ROLLED for (uint term = part; term < job.terms; term += job.parts) {
            const real value = computed(PASS fetched(PASS placed(PASS kept, term, KEPT, RANK)));
            so_far = JOINED(so_far, value);
        }
        set_total(PASS part * job.results + result, TOTAL_OF(so_far));
    }
}
#endif
