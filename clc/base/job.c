#include "base/job.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef CLC_MOST_MIB
#define CLC_MOST_MIB 2048
#endif

enum { BLOCK_BYTES = 32768, FIRST_ROOM = 2 };

typedef struct region {
    struct region *next;
    size_t used, size;
    _Alignas(8) char bytes[];
} region;

/* What lies before a result. */
typedef struct result_header {
    _Alignas(8) region *kept;
} result_header;

struct clc_job {
    region *scratch, *taken, *kept;
    size_t bytes;
    const struct clc_logger *logger;
    jmp_buf way_out;
};

/* Returns the bytes freed. */
static size_t free_regions(region *first) {
    size_t bytes = 0;
    while (first) {
        region *next = first->next;
        bytes += first->size;
        free(first);
        first = next;
    }
    return bytes;
}

static void *attempt(clc_job *job, void *(*work)(clc_job *, void *), void *argument) {
    if (setjmp(job->way_out)) return NULL;
    return work(job, argument);
}

void *clc_run(void *(*work)(clc_job *job, void *argument), void *argument,
              const struct clc_logger *logger) {
    clc_job job = {.logger = logger};
    result_header *result = attempt(&job, work, argument);
    free_regions(job.scratch);
    free_regions(job.taken);
    if (result)
        result[-1].kept = job.kept;
    else
        free_regions(job.kept);
    return result;
}

void clc_free_result(void *result) {
    if (result) free_regions(((result_header *)result)[-1].kept);
}

static _Noreturn void end_with(clc_job *job, const char *message) {
    if (job->logger && job->logger->error) job->logger->error(job->logger->priv, message);
    longjmp(job->way_out, 1);
}

static void *take(clc_job *job, region **first, size_t count, size_t size) {
    const size_t most = (size_t)CLC_MOST_MIB << 20;
    if (job->bytes > most || (size && count > (most - job->bytes) / size))
        end_with(job, "the program is too large: compiling it takes too much memory");
    const size_t bytes = clc_round_up(count * size, 8);
    region *block = *first;
    if (!block || bytes > block->size - block->used) {
        const size_t room = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        if (!(block = calloc(1, sizeof *block + room))) end_with(job, "out of memory");
        *block = (region){.next = *first, .size = room};
        *first = block;
        job->bytes += room;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

void *clc_scratch(clc_job *job, size_t count, size_t size) {
    return take(job, &job->scratch, count, size);
}

void *clc_take(clc_job *job, size_t count, size_t size) {
    return take(job, &job->taken, count, size);
}

void *clc_keep(clc_job *job, size_t count, size_t size) {
    return take(job, &job->kept, count, size);
}

void *clc_result(clc_job *job, size_t size) {
    return (result_header *)clc_keep(job, 1, sizeof(result_header) + size) + 1;
}

void clc_clear_scratch(clc_job *job) {
    job->bytes -= free_regions(job->scratch);
    job->scratch = NULL;
}

void *clc_keep_copy(clc_job *job, const void *from, size_t size) {
    return size ? memcpy(clc_keep(job, size, 1), from, size) : NULL;
}

char *clc_keep_text(clc_job *job, const char *text, size_t length) {
    return memcpy(clc_keep(job, length + 1, 1), text, length);
}

static char *format_list(clc_job *job, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) end_with(job, "a text is too long");
    char *text = clc_take(job, (size_t)length + 1, 1);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *clc_format(clc_job *job, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(job, format, arguments);
    va_end(arguments);
    return text;
}

void clc_give_up(clc_job *job, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = format_list(job, format, arguments);
    va_end(arguments);
    end_with(job, message);
}

void *clc_grow(clc_job *job, void *list, uint32_t count, size_t size) {
    if (!list) return clc_take(job, FIRST_ROOM, size);
    if (count < FIRST_ROOM || (count & (count - 1)) != 0) return list;
    return memcpy(clc_take(job, 2 * (size_t)count, size), list, count * size);
}
