/* What POSIX and Windows do differently. */
#ifndef CLC_BASE_PLATFORM_H
#define CLC_BASE_PLATFORM_H

#include "base/job.h"

/* Leaves the name that it tried in `path`, and on failure sets errno. */
bool clc_make_temporary_folder(char *path, size_t room);

/* Failures show when the folder is used. */
void clc_make_folder(const char *path);

void clc_remove_tree(const char *path);

enum {
    CLC_NOT_STARTED = -1, /* errno says why */
    CLC_NO_STATUS = -2    /* it ended, but the host program ignores or reaps its children */
};

/* Runs `words`, which end on NULL, with both its outputs going to a file. Gives its exit status. */
int clc_run_program(clc_job *job, const char *const *words, const char *log_path);

#endif
