/* Heaps of job.k `keys` and `places`, with the worst at entry 0. A place is a column plus one, so
 * that zeroed memory is an empty heap. */

FUNCTION real key_at(SCOPE uint at) {
    return load_places(at) == 0 ? (real)FLOAT_INFINITY : load_keys(at);
}

FUNCTION real worst_key(SCOPE uint heap) {
    return key_at(PASS heap * job.k);
}

FUNCTION bool precedes(SCOPE real key, uint place, uint at) {
    const real other = key_at(PASS at);
    return key < other || (key == other && place - 1 < load_places(at) - 1);
}

/* Gives the worst key that is left. */
FUNCTION real offered(SCOPE uint heap, real key, uint column) {
    const uint top = heap * job.k;
    if (precedes(PASS key, column + 1, top)) {
        uint hole = 0;
        ROLLED for (uint child = 1; child < job.k; child = 2 * hole + 1) {
            const uint sibling = min(child + 1, job.k - 1);
            if (precedes(PASS key_at(PASS top + child), load_places(top + child), top + sibling))
                child = sibling;
            if (!precedes(PASS key, column + 1, top + child)) break;
            store_keys(top + hole, load_keys(top + child));
            store_places(top + hole, load_places(top + child));
            hole = child;
        }
        store_keys(top + hole, key);
        store_places(top + hole, column + 1);
    }
    return worst_key(PASS heap);
}
