#include <errno.h>
#include <io.h>
#include <windows.h>

#include "mapping.h"

static bool succeeded(bool result) {
    if (!result) errno = GetLastError() == ERROR_DISK_FULL ? ENOSPC : EIO;
    return result;
}

bool kw_mapping_open(kw_mapping *mapping, int handle, int64_t size, bool writes) {
    HANDLE section = CreateFileMappingW((HANDLE)_get_osfhandle(handle), NULL,
                                        writes ? PAGE_READWRITE : PAGE_READONLY,
                                        (DWORD)(size >> 32), (DWORD)size, NULL);
    if (!succeeded(section)) return false;
    char *data = MapViewOfFile(section, writes ? FILE_MAP_WRITE : FILE_MAP_READ, 0, 0, 0);
    if (succeeded(data)) *mapping = (kw_mapping){data, size};
    (void)CloseHandle(section);
    return data;
}

bool kw_mapping_flush(const kw_mapping *mapping) {
    return succeeded(FlushViewOfFile(mapping->data, 0));
}

void kw_mapping_close(kw_mapping *mapping) {
    if (mapping->data) (void)UnmapViewOfFile(mapping->data);
    *mapping = (kw_mapping){0};
}
