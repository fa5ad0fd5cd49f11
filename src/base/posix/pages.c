#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/sizes.h"

int64_t kw_physical_memory(void) {
    const int64_t pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? kw_size_product(pages, sysconf(_SC_PAGESIZE)) : INT64_MAX;
}

static void advise(const char *first, int64_t bytes, int advice) {
    const size_t lead = (uintptr_t)first % (size_t)sysconf(_SC_PAGESIZE);
    if (bytes > 0) (void)madvise((char *)first - lead, lead + (size_t)bytes, advice);
}

void kw_pages_expect(const char *first, int64_t bytes) {
    advise(first, bytes, MADV_WILLNEED);
}

void kw_pages_drop(const char *first, int64_t bytes) {
    advise(first, bytes, MADV_DONTNEED);
}
