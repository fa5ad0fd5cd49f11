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

void *kw_wiped_page_create(void) {
#if defined(MADV_WIPEONFORK)
    /* A length of 1 stands for the whole page. */
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return NULL;
    /* An emulator that ignores advice accepts any, even nonsense. */
    enum { NONSENSE = -1 };
    if (madvise(page, 1, NONSENSE) != 0 && madvise(page, 1, MADV_WIPEONFORK) == 0) return page;
    kw_wiped_page_destroy(page);
#endif
    return NULL;
}

void kw_wiped_page_destroy(void *page) {
    if (page) (void)munmap(page, 1);
}
