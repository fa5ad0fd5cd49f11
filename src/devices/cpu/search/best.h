/* A query's best neighbours so far: a kw_heap that is kept sorted, worst first. */
#ifndef KW_DEVICES_CPU_SEARCH_BEST_H
#define KW_DEVICES_CPU_SEARCH_BEST_H

#include "devices/common/heap.h"
#include "devices/cpu/prefetch.h"

/* Up to this size, entries are best put in one at a time. Moving half of the list along mispredicts
 * one branch, where sinking through a heap would mispredict one at most levels. */
enum { KW_SHORT_LIST = 48 };

typedef struct kw_neighbour {
    double key;
    int64_t index;
} kw_neighbour;

/* The heap `query` places after `first`. */
static inline kw_heap kw_heap_at(kw_heap first, int64_t query) {
    return (kw_heap){first.keys + query * first.size, first.indices + query * first.size,
                     first.size};
}

/* Empties it, to take keys up to `bound`. */
static inline void kw_best_open(kw_heap heap, double bound) {
    for (int64_t i = 0; i < heap.size; i++) {
        heap.keys[i] = bound;
        heap.indices[i] = -1;
    }
}

static inline void kw_best_prefetch(kw_heap heap) {
    const int64_t bytes = kw_min(heap.size, 32) * KW_SIZE_OF(double);
    kw_prefetch((const char *)heap.keys, bytes);
    kw_prefetch((const char *)heap.indices, bytes);
}

/* The entry precedes the worst. */
static inline void kw_best_insert(kw_heap heap, double key, int64_t index) {
    int64_t next = 1;
    for (; next < heap.size && kw_precedes(key, index, heap.keys[next], heap.indices[next]);
         next++) {
        heap.keys[next - 1] = heap.keys[next];
        heap.indices[next - 1] = heap.indices[next];
    }
    heap.keys[next - 1] = key;
    heap.indices[next - 1] = index;
}

/* Offers many entries at once, none of them NaN. Overwrites them, and as many in `spare`. */
void kw_best_merge(kw_heap heap, kw_neighbour *entries, kw_neighbour *spare, int64_t count);

/* As kw_heap_close. */
static inline void kw_best_close(kw_heap heap, kw_metric metric) {
    for (int64_t low = 0, high = heap.size - 1; low <= high; low++, high--) {
        const kw_neighbour worse = {heap.keys[low], heap.indices[low]};
        const kw_neighbour better = {heap.keys[high], heap.indices[high]};
        heap.keys[low] = kw_metric_flip(metric, better.index < 0 ? INFINITY : better.key);
        heap.keys[high] = kw_metric_flip(metric, worse.index < 0 ? INFINITY : worse.key);
        heap.indices[low] = better.index;
        heap.indices[high] = worse.index;
    }
}

#endif
