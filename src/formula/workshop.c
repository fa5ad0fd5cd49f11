#include "formula/workshop.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_modes.h"
#include "base/sizes.h"

enum { MOST_MIB = 256, BLOCK_BYTES = 8192, FIRST_ROOM = 8 };

struct kw_region {
    kw_region *next;
    int64_t used, size;
    _Alignas(16) char bytes[];
};

struct kw_workshop {
    kw_region *taken, *kept;
    int64_t bytes;
    kw_error *error;
    jmp_buf way_out;
};

void kw_region_free(kw_region *region) {
    while (region) {
        kw_region *next = region->next;
        free(region);
        region = next;
    }
}

static kw_status attempt(kw_workshop *shop, void (*job)(kw_workshop *, void *), void *argument) {
    if (setjmp(shop->way_out)) return shop->error->status;
    job(shop, argument);
    return KW_OK;
}

kw_status kw_workshop_run(void (*job)(kw_workshop *shop, void *argument), void *argument,
                          kw_region **kept, kw_error *error) {
    kw_workshop shop = {.error = error};
    kw_float_modes modes;
    kw_float_modes_enter(&modes);
    const kw_status status = attempt(&shop, job, argument);
    kw_float_modes_leave(&modes);
    kw_region_free(shop.taken);
    if (status) kw_region_free(shop.kept);
    *kept = status ? NULL : shop.kept;
    return status;
}

void kw_give_up(kw_workshop *shop, kw_status status, const char *format, ...) {
    char message[2 * KW_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    shop->error->status = status;
    kw_text_copy(shop->error->message, sizeof shop->error->message, message);
    longjmp(shop->way_out, 1);
}

static void *take(kw_workshop *shop, kw_region **region, int64_t count, int64_t size) {
    const int64_t wanted = kw_size_product(count, size);
    if (wanted > MOST_MIB * KW_MIB - shop->bytes)
        kw_give_up(shop, KW_LIMIT, "the formula is too large: working on it takes over %d MiB",
                   MOST_MIB);
    const int64_t bytes = kw_round_up(wanted, 16);
    if (!*region || bytes > (*region)->size - (*region)->used) {
        const int64_t room = kw_max(bytes, BLOCK_BYTES);
        kw_region *block = calloc(1, sizeof *block + (size_t)room);
        if (!block) kw_give_up(shop, KW_NO_MEMORY, "out of memory for a formula");
        *block = (kw_region){.next = *region, .size = room};
        *region = block;
    }
    shop->bytes += bytes;
    (*region)->used += bytes;
    return (*region)->bytes + (*region)->used - bytes;
}

void *kw_take(kw_workshop *shop, int64_t count, int64_t size) {
    return take(shop, &shop->taken, count, size);
}

void *kw_keep(kw_workshop *shop, const void *from, int64_t count, int64_t size) {
    void *block = take(shop, &shop->kept, count, size);
    return from ? memcpy(block, from, (size_t)(count * size)) : block;
}

void *kw_grow(kw_workshop *shop, void *list, int32_t count, int64_t size) {
    if (!list) return kw_take(shop, FIRST_ROOM, size);
    if (count < FIRST_ROOM || (count & (count - 1)) != 0) return list;
    return memcpy(kw_take(shop, 2 * (int64_t)count, size), list, (size_t)(count * size));
}
