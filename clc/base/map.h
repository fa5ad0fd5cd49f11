/* A hash table from pairs of numbers to pointers. Start from a zeroed one. */
#ifndef CLC_BASE_MAP_H
#define CLC_BASE_MAP_H

#include "base/job.h"

typedef struct clc_map {
    struct clc_entry *entries;
    size_t count, room;
} clc_map;

/* Where the key's value is, until the next call. A new key's is NULL, and the caller must set it.
 */
void **clc_map_at(clc_job *job, clc_map *map, uint32_t kind, uint64_t number);

#endif
