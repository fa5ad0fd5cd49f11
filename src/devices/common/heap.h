/* A query's best neighbours so far, as a heap with the worst at entry 0. */
#ifndef KW_DEVICES_COMMON_HEAP_H
#define KW_DEVICES_COMMON_HEAP_H

#include "devices/common/metric.h"

typedef struct kw_heap {
    double *keys;
    int64_t *indices;
    int64_t size;
} kw_heap;

/* Overwrites entry `hole` with (key, index), moved down to where it belongs. */
static inline void kw_heap_sink(kw_heap heap, int64_t hole, double key, int64_t index) {
    for (int64_t child = 2 * hole + 1; child < heap.size; child = 2 * hole + 1) {
        child +=
            child + 1 < heap.size && kw_precedes(heap.keys[child], heap.indices[child],
                                                 heap.keys[child + 1], heap.indices[child + 1]);
        if (!kw_precedes(key, index, heap.keys[child], heap.indices[child])) break;
        heap.keys[hole] = heap.keys[child];
        heap.indices[hole] = heap.indices[child];
        hole = child;
    }
    heap.keys[hole] = key;
    heap.indices[hole] = index;
}

static inline void kw_heap_offer(kw_heap heap, double key, int64_t index) {
    if (kw_precedes(key, index, heap.keys[0], heap.indices[0])) kw_heap_sink(heap, 0, key, index);
}

/* Turns entries in any order into what the caller gets: best first, as distances, with index -1 at
 * the worst infinity. */
static inline void kw_heap_close(kw_heap heap, kw_metric metric) {
    for (int64_t i = heap.size / 2 - 1; i >= 0; i--)
        kw_heap_sink(heap, i, heap.keys[i], heap.indices[i]);
    while (heap.size > 0) {
        const double key = heap.keys[0];
        const int64_t index = heap.indices[0];
        const int64_t last = --heap.size;
        kw_heap_sink(heap, 0, heap.keys[last], heap.indices[last]);
        heap.keys[last] = kw_metric_flip(metric, index < 0 ? INFINITY : key);
        heap.indices[last] = index;
    }
}

#endif
