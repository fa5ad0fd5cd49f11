/* Where formulas are worked on. Memory is taken and never given back until the job ends, and any
 * failure ends the job at once, so the passes have no error paths. The memory is bounded, which
 * bounds the time too: a short text can describe an enormous formula. */
#ifndef KW_FORMULA_WORKSHOP_H
#define KW_FORMULA_WORKSHOP_H

#include "base/error.h"

typedef struct kw_workshop kw_workshop;

/* Blocks that are freed together. NULL holds none. */
typedef struct kw_region kw_region;

void kw_region_free(kw_region *region);

/* Runs `job` in the default floating-point modes. `*kept` receives what it took with kw_keep, or
 * NULL on failure. */
kw_status kw_workshop_run(void (*job)(kw_workshop *shop, void *argument), void *argument,
                          kw_region **kept, kw_error *error);

_Noreturn void kw_give_up(kw_workshop *shop, kw_status status, const char *format, ...)
    KW_PRINTF(3, 4);

/* Zeroed memory that lasts until the job ends. */
void *kw_take(kw_workshop *shop, int64_t count, int64_t size);

/* Memory that outlasts the job: a copy of `from`, or zeroed if that is NULL. */
void *kw_keep(kw_workshop *shop, const void *from, int64_t count, int64_t size);

/* A list with room for one more than `count`. It starts as NULL and only ever grows by one. */
void *kw_grow(kw_workshop *shop, void *list, int32_t count, int64_t size);

/* Appends to such a list, and yields the new entry's position. The entry must not itself append. */
#define KW_APPEND(shop, list, count, ...)                                                          \
    ((list) = kw_grow(shop, list, count, sizeof *(list)), (list)[count] = (__VA_ARGS__), (count)++)

#endif
