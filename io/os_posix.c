#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os.h"

int kw_os_open_standard(int stream) {
    return fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

int kw_os_open_to_read(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC);
}

int kw_os_open_to_write(const char *path) {
    return open(path, O_WRONLY | O_CLOEXEC);
}

int kw_os_create(const char *path) {
    return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

/* Where Linux shows an open file. Without privileges, there is no other way to name it. */
typedef struct shown {
    char path[32];
} shown;

static shown show(int handle) {
    shown file;
    (void)snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", handle);
    return file;
}

int kw_os_create_unnamed(const char *folder) {
#if defined(O_TMPFILE)
    const int handle = open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
    if (handle < 0 || access(show(handle).path, F_OK) == 0) return handle;
    (void)close(handle);
#endif
    (void)folder;
    errno = ENOTSUP;
    return -1;
}

bool kw_os_name(int handle, const char *path) {
    return linkat(AT_FDCWD, show(handle).path, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

int kw_os_read(int handle, void *to, int size) {
    return (int)read(handle, to, (size_t)size);
}

int kw_os_write(int handle, const void *from, int size) {
    return (int)write(handle, from, (size_t)size);
}

bool kw_os_size(int handle, int64_t *size) {
    struct stat facts;
    if (fstat(handle, &facts) != 0) return false;
    *size = S_ISREG(facts.st_mode) ? facts.st_size : 0;
    return true;
}

bool kw_os_sync(int handle) {
    return fsync(handle) == 0 || errno == EINVAL;
}

bool kw_os_close(int handle) {
    return close(handle) == 0;
}

bool kw_os_is_special(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
}

bool kw_os_may_replace(const char *path) {
    return access(path, F_OK) != 0 || access(path, W_OK) == 0;
}

void kw_os_copy_mode(const char *from, int handle) {
    struct stat facts;
    if (stat(from, &facts) == 0) (void)fchmod(handle, facts.st_mode & 0777); /* FAT has no modes */
}

char *kw_os_resolve(const char *path) {
    char *whole = realpath(path, NULL);
    if (whole || errno != ENOENT) return whole;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char *given = slash ? strndup(path, (size_t)(name - path)) : strdup(".");
    char *folder = given ? realpath(given, NULL) : NULL;
    if (folder && asprintf(&whole, "%s/%s", folder, name) < 0) whole = NULL;
    free(folder);
    free(given);
    return whole;
}

bool kw_os_link(const char *path, const char *second) {
    return link(path, second) == 0;
}

bool kw_os_rename(const char *from, const char *to) {
    return rename(from, to) == 0;
}

void kw_os_remove(const char *path) {
    (void)unlink(path);
}
