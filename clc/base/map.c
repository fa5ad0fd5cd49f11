#include "base/map.h"

typedef struct clc_entry {
    uint64_t number;
    uint32_t kind;
    void *value;
} entry;

static entry *find(const clc_map *map, uint32_t kind, uint64_t number) {
    const uint64_t odd = 0x9E3779B97F4A7C15, mixed = (number + kind * odd) * odd;
    for (size_t at = (mixed ^ mixed >> 32) * odd >> 32;; at++) {
        entry *place = &map->entries[at & (map->room - 1)];
        if (!place->value || (place->kind == kind && place->number == number)) return place;
    }
}

static void enlarge(clc_job *job, clc_map *map) {
    const clc_map old = *map;
    map->room = old.room ? 2 * old.room : 256;
    map->entries = clc_take(job, map->room, sizeof(entry));
    for (const entry *each = old.entries; old.room && each < old.entries + old.room; each++)
        if (each->value) *find(map, each->kind, each->number) = *each;
}

void **clc_map_at(clc_job *job, clc_map *map, uint32_t kind, uint64_t number) {
    if (2 * map->count >= map->room) enlarge(job, map);
    entry *place = find(map, kind, number);
    if (!place->value) {
        *place = (entry){number, kind, NULL};
        map->count++;
    }
    return &place->value;
}
