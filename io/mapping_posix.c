#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>

#include "mapping.h"

bool kw_mapping_open(kw_mapping *mapping, int handle, int64_t size, bool writes) {
    /* A full disk would otherwise be a signal, in the middle of the work. */
    if (writes && (errno = posix_fallocate(handle, 0, size))) return false;
    char *data =
        mmap(NULL, (size_t)size, PROT_READ | (writes ? PROT_WRITE : 0), MAP_SHARED, handle, 0);
    if (data != MAP_FAILED) *mapping = (kw_mapping){data, size};
    return data != MAP_FAILED;
}

bool kw_mapping_flush(const kw_mapping *mapping) {
    return msync(mapping->data, (size_t)mapping->size, MS_SYNC) == 0;
}

void kw_mapping_close(kw_mapping *mapping) {
    if (mapping->data) (void)munmap(mapping->data, (size_t)mapping->size);
    *mapping = (kw_mapping){0};
}
