#include "handle.h"

#include <stdbool.h>
#include <stdint.h>

#if defined(_WIN32)
#include <windows.h>

static int64_t ticks(void) {
    LARGE_INTEGER now;
    (void)QueryPerformanceCounter(&now);
    return now.QuadPart;
}

static bool holds(const DmlHandle *block, DmlHandle handle) {
    MEMORY_BASIC_INFORMATION page;
    return VirtualQuery(block, &page, sizeof page) && page.State == MEM_COMMIT &&
           page.Protect == PAGE_READWRITE && *block == handle;
}

#else
#include <errno.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static int64_t ticks(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_nsec;
}

/* The kernel does the reading. Where a sandbox forbids that, the address has to be trusted. */
static bool holds(const DmlHandle *block, DmlHandle handle) {
    DmlHandle found = 0;
    const struct iovec to = {&found, sizeof found}, from = {(void *)block, sizeof found};
    if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno != EFAULT) found = *block;
    return found == handle;
}
#endif

enum { ADDRESS_BITS = 48, TAGS = 0x7FFF };

/* The tag tells a block from an earlier one at the same address, all but once in 32767 times. */
void dml_handle_issue(DmlHandle *block) {
    *block = (DmlHandle)(uintptr_t)block | (ticks() % TAGS + 1) << ADDRESS_BITS;
}

void dml_handle_revoke(DmlHandle *block) {
    *(volatile DmlHandle *)block = 0; /* a compiler would drop a plain store before a free */
}

void *dml_handle_find(DmlHandle handle) {
    const uintptr_t address = (uintptr_t)handle & (((uintptr_t)1 << ADDRESS_BITS) - 1);
    if (handle >> ADDRESS_BITS <= 0 || address == 0 || address % sizeof handle != 0) return NULL;
    return holds((DmlHandle *)address, handle) ? (void *)address : NULL;
}
