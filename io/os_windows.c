#include <fcntl.h>
#include <io.h>
#include <wchar.h>

#include "base/windows/wide.h"
#include "os.h"

enum { MOST_UNITS = 32768, PREFIX_UNITS = 8 }; /* of a path, and of \\?\UNC\ */

/* Passes on whether a call to Windows worked, with its failure as errno. */
static bool succeeded(BOOL result) {
    if (result) return true;
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: errno = ENOENT; break;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: errno = EEXIST; break;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION: errno = EACCES; break;
    case ERROR_DISK_FULL: errno = ENOSPC; break;
    case ERROR_INVALID_NAME: errno = EINVAL; break;
    case ERROR_FILENAME_EXCED_RANGE: errno = ENAMETOOLONG; break;
    default: errno = EIO;
    }
    return false;
}

static bool is_device(const wchar_t *name) {
    return wcsncmp(name, L"\\\\.\\", 4) == 0;
}

/* For the caller to free: the absolute name, with the \\?\ that lifts the limit of 260 units. */
static wchar_t *name_of(const char *path) {
    wchar_t *given = kw_wide_from_utf8(path);
    wchar_t *name = given ? calloc(PREFIX_UNITS + MOST_UNITS, sizeof *name) : NULL;
    wchar_t *full = name ? name + PREFIX_UNITS : NULL;
    const bool found = name && succeeded(GetFullPathNameW(given, MOST_UNITS, full, NULL) != 0);
    free(given);
    if (!found) {
        free(name);
        return NULL;
    }
    const bool is_ready = is_device(full) || wcsncmp(full, L"\\\\?\\", 4) == 0;
    const bool is_share = !is_ready && full[0] == L'\\';
    const wchar_t *prefix = is_ready ? L"" : is_share ? L"\\\\?\\UNC" : L"\\\\?\\";
    const size_t length = wcslen(prefix);
    wmemmove(name + length, full + is_share, wcslen(full + is_share) + 1);
    return wmemcpy(name, prefix, length); /* NOLINT(bugprone-not-null-terminated-result) */
}

static DWORD attributes_of(const char *path) {
    wchar_t *name = name_of(path);
    DWORD attributes = name ? GetFileAttributesW(name) : 0;
    if (attributes == INVALID_FILE_ATTRIBUTES) attributes = 0;
    if (name && is_device(name)) attributes = FILE_ATTRIBUTE_DEVICE;
    free(name);
    return attributes;
}

static int adopt(HANDLE file) {
    const int handle = _open_osfhandle((intptr_t)file, _O_NOINHERIT);
    if (handle < 0) (void)CloseHandle(file);
    return handle;
}

static int open_as(const char *path, DWORD access, DWORD creation) {
    const DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    wchar_t *name = name_of(path);
    if (!name) return -1;
    HANDLE file = CreateFileW(name, access, sharing, NULL, creation, FILE_ATTRIBUTE_NORMAL, NULL);
    const bool opened = succeeded(file != INVALID_HANDLE_VALUE);
    free(name);
    if (!opened && errno == EACCES)
        errno = attributes_of(path) & FILE_ATTRIBUTE_DIRECTORY ? EISDIR : EACCES;
    return opened ? adopt(file) : -1;
}

int kw_os_open_standard(int stream) {
    HANDLE self = GetCurrentProcess(), copy;
    HANDLE file = GetStdHandle(stream == KW_OS_INPUT ? STD_INPUT_HANDLE : STD_OUTPUT_HANDLE);
    if (file != INVALID_HANDLE_VALUE &&
        DuplicateHandle(self, file, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
        return adopt(copy);
    errno = EBADF;
    return -1;
}

int kw_os_open_to_read(const char *path) {
    return open_as(path, GENERIC_READ, OPEN_EXISTING);
}

int kw_os_open_to_write(const char *path) {
    return open_as(path, GENERIC_WRITE, OPEN_EXISTING);
}

int kw_os_create(const char *path) {
    return open_as(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW);
}

int kw_os_create_unnamed(const char *folder) {
    (void)folder;
    errno = ENOTSUP;
    return -1;
}

bool kw_os_name(int handle, const char *path) {
    (void)handle, (void)path;
    errno = ENOTSUP;
    return false;
}

int kw_os_read(int handle, void *to, int size) {
    return _read(handle, to, (unsigned)size);
}

int kw_os_write(int handle, const void *from, int size) {
    return _write(handle, from, (unsigned)size);
}

bool kw_os_size(int handle, int64_t *size) {
    const bool is_file = GetFileType((HANDLE)_get_osfhandle(handle)) == FILE_TYPE_DISK;
    *size = is_file ? _filelengthi64(handle) : 0;
    return *size >= 0;
}

bool kw_os_sync(int handle) {
    return succeeded(FlushFileBuffers((HANDLE)_get_osfhandle(handle)));
}

bool kw_os_close(int handle) {
    return _close(handle) == 0;
}

bool kw_os_is_special(const char *path) {
    return attributes_of(path) & (FILE_ATTRIBUTE_DEVICE | FILE_ATTRIBUTE_DIRECTORY);
}

bool kw_os_may_replace(const char *path) {
    if (!(attributes_of(path) & FILE_ATTRIBUTE_READONLY)) return true;
    errno = EACCES;
    return false;
}

/* A new file takes the rights that its folder gives. */
void kw_os_copy_mode(const char *from, int handle) {
    (void)from;
    (void)handle;
}

char *kw_os_resolve(const char *path) {
    wchar_t *name = name_of(path);
    if (!name) return NULL;
    HANDLE file = CreateFileW(name, 0, 0, NULL, OPEN_EXISTING, 0, NULL);
    if (file != INVALID_HANDLE_VALUE) {
        (void)GetFinalPathNameByHandleW(file, name, MOST_UNITS, 0);
        (void)CloseHandle(file);
    }
    char *whole = kw_wide_to_utf8(name);
    free(name);
    return whole;
}

static bool give_name(const char *from, const char *to, bool keeps_both) {
    wchar_t *old_name = name_of(from), *new_name = name_of(to);
    const bool done =
        old_name && new_name &&
        succeeded(keeps_both ? CreateHardLinkW(new_name, old_name, NULL)
                             : MoveFileExW(old_name, new_name, MOVEFILE_REPLACE_EXISTING));
    free(old_name);
    free(new_name);
    return done;
}

bool kw_os_link(const char *path, const char *second) {
    return give_name(path, second, true);
}

bool kw_os_rename(const char *from, const char *to) {
    return give_name(from, to, false);
}

void kw_os_remove(const char *path) {
    wchar_t *name = name_of(path);
    if (name) (void)DeleteFileW(name);
    free(name);
}
