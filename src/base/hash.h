#ifndef KW_BASE_HASH_H
#define KW_BASE_HASH_H

#include <stdint.h>
#include <string.h>

/* Mixes one more word into a hash, for tables. */
static inline uint64_t kw_hash(uint64_t hash, uint64_t word) {
    hash = (hash ^ word ^ word >> 32) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 29;
}

static inline uint64_t kw_hash_real(uint64_t hash, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return kw_hash(hash, bits);
}

static inline uint64_t kw_hash_text(uint64_t hash, const char *text) {
    for (; *text; text++)
        hash = kw_hash(hash, (unsigned char)*text);
    return hash;
}

#endif
