#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/platform.h"

bool clc_make_temporary_folder(char *path, size_t room) {
    const char *parent = getenv("TMPDIR");
    errno = ENAMETOOLONG;
    return snprintf(path, room, "%s/kernweld-XXXXXX", parent && *parent ? parent : "/tmp") <
               (int)room &&
           mkdtemp(path);
}

void clc_make_folder(const char *path) {
    (void)mkdir(path, S_IRWXU);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

void clc_remove_tree(const char *path) {
    (void)nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Returns an error number. */
static int start(const char *const *words, const char *log_path, pid_t *child) {
    posix_spawn_file_actions_t files;
    int cause = posix_spawn_file_actions_init(&files);
    if (cause) return cause;
    if (!(cause = posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0)) &&
        !(cause = posix_spawn_file_actions_addopen(&files, 1, log_path,
                                                   O_WRONLY | O_CREAT | O_TRUNC, S_IRWXU)) &&
        !(cause = posix_spawn_file_actions_adddup2(&files, 1, 2)))
        cause = posix_spawnp(child, words[0], &files, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&files);
    return cause;
}

int clc_run_program(clc_job *job, const char *const *words, const char *log_path) {
    (void)job;
    pid_t child = 0;
    const int cause = start(words, log_path, &child);
    if (cause) {
        errno = cause;
        return CLC_NOT_STARTED;
    }
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) return CLC_NO_STATUS;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
