#ifndef KW_BASE_HASH_H
#define KW_BASE_HASH_H

#include <stdint.h>

/* Mixes one more word into a hash, for tables. */
static inline uint64_t kw_hash(uint64_t hash, uint64_t word) {
    hash = (hash ^ word ^ word >> 32) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 29;
}

#endif
