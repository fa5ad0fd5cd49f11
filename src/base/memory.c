#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "base/system.h"

enum { ALIGNMENT = 64 };

/* No machine has this much; refusing it here keeps the sums below from overflowing. */
#define MOST_BYTES ((int64_t)1 << 56)

/* Stands just before each block. */
typedef struct header {
    kw_memory *memory;
    void *start;
    int64_t bytes;
} header;

kw_status kw_memory_reserve(kw_memory *memory, int64_t bytes, kw_error *error) {
    if (bytes > MOST_BYTES)
        return kw_fail(error, KW_NO_MEMORY, "out of memory: more than 2^56 bytes are needed");
    int64_t used = memory->used;
    do {
        if (bytes > memory->limit - used)
            return kw_fail(error, KW_NO_MEMORY,
                           "%" PRId64 " bytes are needed, but %" PRId64
                           " are in use and the memory limit is %" PRId64,
                           bytes, used, memory->limit);
    } while (!atomic_compare_exchange_weak(&memory->used, &used, used + bytes));
    int64_t peak = memory->peak;
    while (peak < used + bytes) {
        if (atomic_compare_exchange_weak(&memory->peak, &peak, used + bytes)) break;
    }
    return KW_OK;
}

void kw_memory_return(kw_memory *memory, int64_t bytes) {
    memory->used -= bytes;
}

void *kw_allocate(kw_memory *memory, int64_t bytes, kw_error *error) {
    if (kw_memory_reserve(memory, bytes, error)) return NULL;
    char *start = malloc((size_t)bytes + sizeof(header) + ALIGNMENT);
    if (!start) {
        kw_memory_return(memory, bytes);
        kw_error_format(error, KW_NO_MEMORY, "out of memory: %" PRId64 " bytes are needed", bytes);
        return NULL;
    }
    char *block = start + sizeof(header);
    block += -(uintptr_t)block % ALIGNMENT;
    ((header *)block)[-1] = (header){memory, start, bytes};
    kw_prefer_large_pages(block, bytes);
    return block; /* NOLINT(clang-analyzer-unix.Malloc): the header holds `start` */
}

void *kw_allocate_zeroed(kw_memory *memory, int64_t bytes, kw_error *error) {
    void *block = kw_allocate(memory, bytes, error);
    return block ? memset(block, 0, (size_t)bytes) : NULL;
}

void kw_free(void *block) {
    if (!block) return;
    const header head = ((header *)block)[-1];
    kw_memory_return(head.memory, head.bytes);
    free(head.start);
}

void *kw_arena_take(kw_arena *arena, int64_t count, int64_t element_size) {
    char *piece = arena->base ? arena->base + arena->bytes : NULL;
    const int64_t lines = kw_ceil_div(kw_size_product(count, element_size), ALIGNMENT);
    arena->bytes = kw_size_sum(arena->bytes, kw_size_product(lines, ALIGNMENT));
    return piece;
}
