/* The allocator of a context: it counts bytes against the memory limit. Thread-safe. */
#ifndef KW_BASE_MEMORY_H
#define KW_BASE_MEMORY_H

#include <stdatomic.h>

#include "base/error.h"

typedef struct kw_memory {
    int64_t limit;
    _Atomic int64_t used, peak;
} kw_memory;

/* What the limit still allows. */
static inline int64_t kw_memory_spare(const kw_memory *memory) {
    return memory->limit - memory->used;
}

/* Accounts for memory that is allocated elsewhere, as on a GPU. */
kw_status kw_memory_reserve(kw_memory *memory, int64_t bytes, kw_error *error);
void kw_memory_return(kw_memory *memory, int64_t bytes);

/* Host memory aligned to a cache line. On failure it is NULL, and `error` holds KW_NO_MEMORY. */
void *kw_allocate(kw_memory *memory, int64_t bytes, kw_error *error);
void *kw_allocate_zeroed(kw_memory *memory, int64_t bytes, kw_error *error);

/* Accepts NULL. */
void kw_free(void *block);

/* Carves one allocation into aligned pieces. Run the same takes twice: from a zeroed arena to learn
 * `bytes`, then from one whose `base` holds that many. */
typedef struct kw_arena {
    char *base;
    int64_t bytes;
} kw_arena;

void *kw_arena_take(kw_arena *arena, int64_t count, int64_t element_size);

#endif
