#include "base/executable.h"

#include <string.h>
#include <windows.h>

void *kw_executable_create(const void *code, int64_t bytes) {
    void *copy = VirtualAlloc(NULL, (size_t)bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    if (!copy) return NULL;
    memcpy(copy, code, (size_t)bytes);
    DWORD before;
    if (VirtualProtect(copy, (size_t)bytes, PAGE_EXECUTE_READ, &before) &&
        FlushInstructionCache(GetCurrentProcess(), copy, (size_t)bytes))
        return copy;
    kw_executable_destroy(copy, bytes);
    return NULL;
}

void kw_executable_destroy(void *copy, int64_t bytes) {
    (void)bytes;
    if (copy) (void)VirtualFree(copy, 0, MEM_RELEASE);
}
