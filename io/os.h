/* The file calls that POSIX and Windows spell differently. Paths are UTF-8. A failure is -1, NULL
 * or false, and sets errno. Handles are not passed on to child processes. */
#ifndef KW_IO_OS_H
#define KW_IO_OS_H

#include <stdbool.h>
#include <stdint.h>

enum { KW_OS_INPUT = 0, KW_OS_OUTPUT = 1 };

/* A handle of our own for standard input or output, which carries bytes unchanged. */
int kw_os_open_standard(int stream);

int kw_os_open_to_read(const char *path);
int kw_os_open_to_write(const char *path);

/* To write, or to map. Fails with EEXIST if the name is taken. */
int kw_os_create(const char *path);

/* The same for a file in `folder` that has no name, and so vanishes with the process. Not every
 * system or file system has them. */
int kw_os_create_unnamed(const char *folder);

/* Gives that file its first name. Fails with EEXIST if the name is taken. */
bool kw_os_name(int handle, const char *path);

/* Each may move fewer bytes than it is asked to. */
int kw_os_read(int handle, void *to, int size);
int kw_os_write(int handle, const void *from, int size);

/* `size` is 0 for all but regular files. */
bool kw_os_size(int handle, int64_t *size);

/* Waits until what was written is on the disk. */
bool kw_os_sync(int handle);
bool kw_os_close(int handle);

/* Whether it names a device, a pipe or a folder. */
bool kw_os_is_special(const char *path);

/* False if there is such a file, and it is read-only. */
bool kw_os_may_replace(const char *path);

/* Gives a file the mode of another, where there is one. */
void kw_os_copy_mode(const char *from, int handle);

/* For the caller to free: the absolute name, with links followed, of a file that need not exist. */
char *kw_os_resolve(const char *path);

#if defined(_WIN32)
#define KW_OS_SEPARATOR '\\'
#else
#define KW_OS_SEPARATOR '/'
#endif

/* Gives a file a second name. Fails with EEXIST if that is taken, and ENOENT without the file. */
bool kw_os_link(const char *path, const char *second);

/* Replaces whatever has the new name. */
bool kw_os_rename(const char *from, const char *to);
void kw_os_remove(const char *path);

#endif
