#include "base/pages.h"

#include <windows.h>

int64_t kw_physical_memory(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? (int64_t)status.ullTotalPhys : INT64_MAX;
}

void kw_pages_expect(const char *first, int64_t bytes) {
    WIN32_MEMORY_RANGE_ENTRY range = {(void *)first, (SIZE_T)bytes};
    if (bytes > 0) (void)PrefetchVirtualMemory(GetCurrentProcess(), 1, &range, 0);
}

/* Unlocking pages that are not locked takes them out of the working set. */
void kw_pages_drop(const char *first, int64_t bytes) {
    if (bytes > 0) (void)VirtualUnlock((void *)first, (SIZE_T)bytes);
}

void *kw_wiped_page_create(void) {
    return NULL;
}

void kw_wiped_page_destroy(void *page) {
    (void)page;
}
