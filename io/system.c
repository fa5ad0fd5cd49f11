#include "system.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "base/system.h"
#include "base/text.h"
#include "os.h"

enum { MOST_AT_ONCE = 1 << 30, NAME_ATTEMPTS = 10000 };

kw_status kw_system_refused(const char *action, kw_error *error) {
    if (errno == ENOMEM) return kw_fail(error, KW_NO_MEMORY, "cannot %s: out of memory", action);
    return kw_fail(error, KW_IO, "cannot %s: %s", action, strerror(errno));
}

kw_status kw_system_open(const char *path, int *handle, int64_t *size, kw_error *error) {
    *handle = strcmp(path, "-") == 0 ? kw_os_open_standard(KW_OS_INPUT) : kw_os_open_to_read(path);
    if (*handle < 0 || !kw_os_size(*handle, size)) return kw_system_refused("open it", error);
    if (*size == 0) *size = -1;
    return KW_OK;
}

kw_status kw_system_read(int handle, void *to, int64_t size, int64_t *got, kw_error *error) {
    for (*got = 0; *got < size;) {
        const int count =
            kw_os_read(handle, (char *)to + *got, (int)kw_min(size - *got, MOST_AT_ONCE));
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return kw_system_refused("read it", error);
        *got += kw_max(count, 0);
    }
    return KW_OK;
}

kw_status kw_system_write(int handle, const void *from, int64_t size, kw_error *error) {
    for (int64_t done = 0; done < size;) {
        const int count =
            kw_os_write(handle, (const char *)from + done, (int)kw_min(size - done, MOST_AT_ONCE));
        if (count < 0 && errno != EINTR) return kw_system_refused("write it", error);
        done += kw_max(count, 0);
    }
    return KW_OK;
}

void kw_system_close(int handle) {
    if (handle >= 0) (void)kw_os_close(handle);
}

/* /dev/stdout may lead to a regular file, which must be written where the shell left it. */
static bool is_standard_output(const char *path) {
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

bool kw_system_is_stream(const char *path) {
    return is_standard_output(path) || kw_os_is_special(path);
}

/* Offers hidden names beside the target until `claim` takes one. NULL, with errno, on failure. */
static char *claim_name(kw_draft *draft, bool (*claim)(kw_draft *, const char *)) {
    static atomic_uint names_offered;
    const int folder_length = (int)(strrchr(draft->target, KW_OS_SEPARATOR) + 1 - draft->target);
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        kw_text name = {0};
        kw_text_add(&name, "%.*s.kernweld-%" PRId64 "-%u.tmp", folder_length, draft->target,
                    kw_process_id(), atomic_fetch_add(&names_offered, 1));
        if (!name.failed && claim(draft, name.data)) return name.data;
        if (name.failed) errno = ENOMEM;
        kw_text_free(&name);
        if (errno != EEXIST) break;
    }
    return NULL;
}

static bool create_as(kw_draft *draft, const char *name) {
    draft->handle = kw_os_create(name);
    return draft->handle >= 0;
}

static bool name_as(kw_draft *draft, const char *name) {
    return kw_os_name(draft->handle, name);
}

static bool create_unnamed(kw_draft *draft) {
    char *name = strrchr(draft->target, KW_OS_SEPARATOR) + 1;
    const char initial = *name;
    *name = '\0';
    draft->handle = kw_os_create_unnamed(draft->target);
    *name = initial;
    return draft->handle >= 0;
}

static bool link_target_as(kw_draft *draft, const char *name) {
    return kw_os_link(draft->target, name);
}

kw_status kw_draft_open(kw_draft *draft, const char *path, kw_error *error) {
    *draft = (kw_draft){.handle = -1};
    if (kw_system_is_stream(path)) {
        draft->handle = is_standard_output(path) ? kw_os_open_standard(KW_OS_OUTPUT)
                                                 : kw_os_open_to_write(path);
        return draft->handle < 0 ? kw_system_refused("write it", error) : KW_OK;
    }
    draft->target = kw_os_resolve(path);
    if (!draft->target) return kw_system_refused("create it", error);
    if (!kw_os_may_replace(draft->target)) return kw_system_refused("replace it", error);
    if (!create_unnamed(draft) && !(draft->temporary = claim_name(draft, create_as)))
        return kw_system_refused("create it", error);
    kw_os_copy_mode(draft->target, draft->handle);
    return KW_OK;
}

kw_status kw_draft_finish(kw_draft *draft, kw_error *error) {
    if (draft->target && !kw_os_sync(draft->handle)) return kw_system_refused("write it", error);
    if (draft->target && !draft->temporary) return KW_OK; /* closing would delete it */
    const bool closed = kw_os_close(draft->handle);
    draft->handle = -1;
    return closed ? KW_OK : kw_system_refused("write it", error);
}

static bool lacks_room(void) {
#if defined(EDQUOT)
    if (errno == EDQUOT) return true;
#endif
    return errno == ENOSPC || errno == ENOMEM;
}

kw_status kw_draft_publish(kw_draft *draft, bool retractable, kw_error *error) {
    if (!draft->target) return KW_OK;
    if (!draft->temporary && (draft->is_new = name_as(draft, draft->target))) return KW_OK;
    if (retractable && !(draft->previous = claim_name(draft, link_target_as)) && lacks_room())
        return kw_system_refused("replace it", error);
    const bool is_new = retractable && !draft->previous && errno == ENOENT;
    if (!draft->temporary) draft->temporary = claim_name(draft, name_as);
    if (!draft->temporary || !kw_os_rename(draft->temporary, draft->target))
        return kw_system_refused("replace it", error);
    free(draft->temporary);
    draft->temporary = NULL;
    draft->is_new = is_new;
    return KW_OK;
}

void kw_draft_settle(kw_draft *draft) {
    if (draft->previous) kw_os_remove(draft->previous);
    free(draft->previous);
    draft->previous = NULL;
}

void kw_draft_retract(kw_draft *draft) {
    if (draft->is_new) kw_os_remove(draft->target);
    if (!draft->previous) return;
    (void)kw_os_rename(draft->previous,
                       draft->target); /* if this fails, the second name must stay */
    free(draft->previous);
    draft->previous = NULL;
}

void kw_draft_destroy(kw_draft *draft) {
    kw_system_close(draft->handle);
    if (draft->temporary) kw_os_remove(draft->temporary);
    kw_draft_settle(draft);
    free(draft->target);
    free(draft->temporary);
}
