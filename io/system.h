/* Whole reads and writes, and drafts, over os.h. A handle is a file descriptor, or -1. */
#ifndef KW_IO_SYSTEM_H
#define KW_IO_SYSTEM_H

#include <stdbool.h>

#include "base/error.h"

/* The failure that errno names: "cannot ACTION: why". */
kw_status kw_system_refused(const char *action, kw_error *error);

/* "-" is standard input. `size` is -1 where it is not known, as for a pipe. */
kw_status kw_system_open(const char *path, int *handle, int64_t *size, kw_error *error);

/* `got` is less than `size` only at the end of the file. */
kw_status kw_system_read(int handle, void *to, int64_t size, int64_t *got, kw_error *error);

kw_status kw_system_write(int handle, const void *from, int64_t size, kw_error *error);

void kw_system_close(int handle);

/* A file that is written beside its target, and then takes its place. Where the system allows, it
 * has no name until then, so that a kill leaves nothing behind. */
typedef struct kw_draft {
    int handle;
    char *target;    /* absolute; NULL for a device or pipe, which `handle` writes directly */
    char *temporary; /* the draft's name, if it has one, until it is published */
    char *previous;  /* a second name for the file that it replaced */
    bool is_new;     /* it replaced nothing */
} kw_draft;

/* Whether `path` is "-", a device or a pipe. */
bool kw_system_is_stream(const char *path);

/* Destroy the draft even if this fails. */
kw_status kw_draft_open(kw_draft *draft, const char *path, kw_error *error);

/* Puts its contents on the disk. */
kw_status kw_draft_finish(kw_draft *draft, kw_error *error);

/* Puts it in its target's place. If `retractable`, kw_draft_retract undoes that, on file systems
 * that have hard links. */
kw_status kw_draft_publish(kw_draft *draft, bool retractable, kw_error *error);
void kw_draft_retract(kw_draft *draft);

/* Lets go of the file that it replaced. */
void kw_draft_settle(kw_draft *draft);

void kw_draft_destroy(kw_draft *draft);

#endif
