#include "base/executable.h"

#include <string.h>
#include <sys/mman.h>

void *kw_executable_create(const void *code, int64_t bytes) {
    char *copy =
        mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return NULL;
    memcpy(copy, code, (size_t)bytes);
    __builtin___clear_cache(copy, copy + bytes);
    if (mprotect(copy, (size_t)bytes, PROT_READ | PROT_EXEC) == 0) return copy;
    kw_executable_destroy(copy, bytes);
    return NULL;
}

void kw_executable_destroy(void *copy, int64_t bytes) {
    if (copy) (void)munmap(copy, (size_t)bytes);
}
