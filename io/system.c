#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sizes.h"

enum { MOST_AT_ONCE = 1 << 30, NAME_ATTEMPTS = 10000 };

static kw_status refused(const char *action, kw_error *error) {
    if (errno == ENOMEM) return kw_fail(error, KW_NO_MEMORY, "cannot %s: out of memory", action);
    return kw_fail(error, KW_IO, "cannot %s: %s", action, strerror(errno));
}

static int duplicate(int handle) {
    return fcntl(handle, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

kw_status kw_system_open(const char *path, int *handle, int64_t *size, kw_error *error) {
    *handle = strcmp(path, "-") == 0 ? duplicate(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat facts;
    if (*handle < 0 || fstat(*handle, &facts) != 0) return refused("open it", error);
    *size = S_ISREG(facts.st_mode) && facts.st_size > 0 ? facts.st_size : -1;
    return KW_OK;
}

kw_status kw_system_read(int handle, void *to, int64_t size, int64_t *got, kw_error *error) {
    for (*got = 0; *got < size;) {
        const ssize_t count =
            read(handle, (char *)to + *got, (size_t)kw_min(size - *got, MOST_AT_ONCE));
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return refused("read it", error);
        *got += kw_max(count, 0);
    }
    return KW_OK;
}

kw_status kw_system_write(int handle, const void *from, int64_t size, kw_error *error) {
    for (int64_t done = 0; done < size;) {
        const ssize_t count =
            write(handle, (const char *)from + done, (size_t)kw_min(size - done, MOST_AT_ONCE));
        if (count < 0 && errno != EINTR) return refused("write it", error);
        done += kw_max(count, 0);
    }
    return KW_OK;
}

void kw_system_close(int handle) {
    if (handle >= 0) (void)close(handle);
}

/* /dev/stdout may lead to a regular file, which must be written where the shell left it. */
static bool is_standard_output(const char *path) {
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

bool kw_system_is_stream(const char *path) {
    struct stat facts;
    return is_standard_output(path) || (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode));
}

/* The absolute name, with links followed, of a file that need not exist; or NULL, with errno. */
static char *resolve(const char *path) {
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

/* Offers hidden names beside the target until `claim` takes one. NULL, with errno, on failure. */
static char *claim_name(kw_draft *draft, bool (*claim)(kw_draft *, const char *)) {
    const int folder_length = (int)(strrchr(draft->target, '/') - draft->target);
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        char *name;
        if (asprintf(&name, "%.*s/.kernweld-%ld-%d.tmp", folder_length, draft->target,
                     (long)getpid(), attempt) < 0)
            return NULL;
        if (claim(draft, name)) return name;
        free(name);
        if (errno != EEXIST) break;
    }
    return NULL;
}

static bool create_as(kw_draft *draft, const char *name) {
    draft->handle = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return draft->handle >= 0;
}

static bool link_target_as(kw_draft *draft, const char *name) {
    return link(draft->target, name) == 0;
}

kw_status kw_draft_open(kw_draft *draft, const char *path, kw_error *error) {
    *draft = (kw_draft){.handle = -1};
    if (kw_system_is_stream(path)) {
        draft->handle =
            is_standard_output(path) ? duplicate(STDOUT_FILENO) : open(path, O_WRONLY | O_CLOEXEC);
        return draft->handle < 0 ? refused("write it", error) : KW_OK;
    }
    draft->target = resolve(path);
    if (!draft->target) return refused("create it", error);
    struct stat old;
    const bool replaces = stat(draft->target, &old) == 0;
    if (replaces && access(draft->target, W_OK) != 0) return refused("replace it", error);
    draft->temporary = claim_name(draft, create_as);
    if (!draft->temporary) return refused("create it", error);
    if (replaces) (void)fchmod(draft->handle, old.st_mode & 0777); /* FAT has no modes */
    return KW_OK;
}

kw_status kw_draft_finish(kw_draft *draft, kw_error *error) {
    if (draft->target && fsync(draft->handle) != 0 && errno != EINVAL)
        return refused("write it", error);
    const int result = close(draft->handle);
    draft->handle = -1;
    return result != 0 ? refused("write it", error) : KW_OK;
}

kw_status kw_draft_publish(kw_draft *draft, bool retractable, kw_error *error) {
    if (!draft->target) return KW_OK;
    if (retractable) draft->previous = claim_name(draft, link_target_as);
    const bool is_new = retractable && !draft->previous && errno == ENOENT;
    if (rename(draft->temporary, draft->target) != 0) return refused("replace it", error);
    free(draft->temporary);
    draft->temporary = NULL;
    draft->is_new = is_new;
    return KW_OK;
}

void kw_draft_retract(kw_draft *draft) {
    if (draft->is_new) (void)unlink(draft->target);
    if (!draft->previous) return;
    (void)rename(draft->previous, draft->target); /* if this fails, the second name must stay */
    free(draft->previous);
    draft->previous = NULL;
}

void kw_draft_destroy(kw_draft *draft) {
    kw_system_close(draft->handle);
    if (draft->temporary) (void)unlink(draft->temporary);
    if (draft->previous) (void)unlink(draft->previous);
    free(draft->target);
    free(draft->temporary);
    free(draft->previous);
}

kw_status kw_system_from_utf16(kw_bytes *to, const kw_bytes *from, kw_error *error) {
    const int64_t most = from->size / 2 * 3;
    kw_status status = kw_bytes_reserve(to, most, error);
    if (status) return status;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) return refused("convert it from UTF-16", error);
    char *in = from->data, *out = to->data;
    size_t in_left = (size_t)from->size, out_left = (size_t)most;
    if (iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1)
        status = kw_fail(error, KW_INVALID, "its UTF-16 is damaged or cut off at byte %td",
                         in - from->data);
    to->size = out - to->data;
    (void)iconv_close(converter);
    return status;
}
