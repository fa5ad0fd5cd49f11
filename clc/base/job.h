/* One call of the library. Its memory is freed all at once, and any failure ends it on the spot, so
 * the passes have no error paths. The memory is bounded, which bounds the time too. */
#ifndef CLC_BASE_JOB_H
#define CLC_BASE_JOB_H

#include <stdbool.h>

#include "clc_compiler.h"

#define CLC_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define CLC_COUNT(array) ((uint32_t)(sizeof(array) / sizeof((array)[0])))

typedef struct clc_job clc_job;

/* Runs `work`, and returns what it does: the block from clc_result. NULL if it gave up. */
void *clc_run(void *(*work)(clc_job *job, void *argument), void *argument,
              const struct clc_logger *logger);

/* Frees such a result, with all that its job kept. Accepts NULL. */
void clc_free_result(void *result);

_Noreturn void clc_give_up(clc_job *job, const char *format, ...) CLC_PRINTF(2, 3);

/* Each of these gives zeroed memory, which lasts: */
void *clc_scratch(clc_job *job, size_t count, size_t size); /* until clc_clear_scratch */
void *clc_take(clc_job *job, size_t count, size_t size);    /* until the job ends */
void *clc_keep(clc_job *job, size_t count, size_t size);    /* as long as the result */
void *clc_result(clc_job *job, size_t size);

void clc_clear_scratch(clc_job *job);

void *clc_keep_copy(clc_job *job, const void *from, size_t size);

/* The first `length` characters, terminated. */
char *clc_keep_text(clc_job *job, const char *text, size_t length);

char *clc_format(clc_job *job, const char *format, ...) CLC_PRINTF(2, 3);

/* A list with room for one more than `count`. It starts as NULL, and grows by one at a time. */
void *clc_grow(clc_job *job, void *list, uint32_t count, size_t size);

/* Appends to such a list, and yields the new entry's position. The entry must not itself append. */
#define CLC_APPEND(job, list, count, ...)                                                          \
    ((list) = clc_grow(job, list, count, sizeof(__typeof__(*(list)))),                             \
     (list)[count] = (__VA_ARGS__), (count)++)

static inline uint64_t clc_round_up(uint64_t value, uint64_t step) {
    return (value + step - 1) / step * step;
}

/* The alignment that is left at `offset` from an address aligned to `align`, a power of two. */
static inline uint32_t clc_align_at(uint32_t align, uint32_t offset) {
    const uint32_t both = align | offset;
    return both & (0 - both);
}

#endif
