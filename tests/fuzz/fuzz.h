/* What the libFuzzer targets share. docs/files.md says how to run them. */
#ifndef KW_TESTS_FUZZ_H
#define KW_TESTS_FUZZ_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds) {
    if (!holds) abort();
}

/* A terminated copy, for the caller to free. */
static inline char *text_of(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1);
    require(text != NULL);
    return memcpy(text, data, size);
}

/* The path of a file in memory that holds these bytes until the next call. */
static inline const char *file_of(const void *data, size_t size) {
    static int handle = -1;
    static char path[32];
    if (handle < 0) handle = memfd_create("fuzz", 0);
    require(ftruncate(handle, 0) == 0 && pwrite(handle, data, size, 0) == (ssize_t)size);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    return path;
}

#endif
