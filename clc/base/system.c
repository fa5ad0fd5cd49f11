#include "base/system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/platform.h"

char *clc_path_in(clc_job *job, clc_folder *folder, const char *name) {
    if (!folder->path[0] && !clc_make_temporary_folder(folder->path, sizeof folder->path)) {
        const int cause = errno;
        const char *path = clc_format(job, "%s", folder->path);
        folder->path[0] = '\0';
        clc_give_up(job, "cannot create the temporary folder %s: %s", path, strerror(cause));
    }
    return clc_format(job, "%s/%s", folder->path, name);
}

void clc_remove_folder(clc_folder *folder) {
    if (folder->path[0]) clc_remove_tree(folder->path);
}

char *clc_write_file(clc_job *job, clc_folder *folder, const char *name, const void *data,
                     size_t size) {
    char *path = clc_path_in(job, folder, name);
    for (char *slash = path + strlen(folder->path); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        clc_make_folder(path);
        *slash = '/';
    }
    FILE *file = fopen(path, "wb");
    const bool written = file && fwrite(data, 1, size, file) == size;
    if (!file || fclose(file) != 0 || !written)
        clc_give_up(job, "cannot write %s: %s", path, strerror(errno));
    return path;
}

void *clc_read_file(clc_job *job, const char *path, size_t *size) {
    struct stat status;
    if (stat(path, &status) != 0) return NULL;
    *size = (size_t)status.st_size;
    char *data = clc_take(job, *size + 1, 1);
    FILE *file = fopen(path, "rb");
    if (!file) return NULL;
    const bool whole = fread(data, 1, *size, file) == *size;
    return fclose(file) == 0 && whole ? data : NULL;
}

/* The first word is kept for the program's name. */
void clc_add_word(clc_job *job, clc_command *command, const char *word) {
    if (command->count == 0) CLC_APPEND(job, command->words, command->count, NULL);
    CLC_APPEND(job, command->words, command->count, word);
}

/* The folder's name means nothing to the reader. */
static void erase_folder(char *log, const char *folder) {
    const size_t length = strlen(folder);
    char *to = log;
    for (const char *from = log; *from;)
        if (strncmp(from, folder, length) == 0 && from[length] == '/')
            from += length + 1;
        else
            *to++ = *from++;
    while (to > log && to[-1] == '\n')
        to--;
    *to = '\0';
}

void clc_run_tool(clc_job *job, clc_folder *folder, const clc_tool *tool, clc_command *command) {
    const char *chosen = getenv(tool->variable), *log_path = clc_path_in(job, folder, "log");
    if (chosen && !*chosen) chosen = NULL;
    clc_add_word(job, command, NULL);
    command->words[0] = chosen ? chosen : tool->names[0];
    int status = clc_run_program(job, command->words, log_path);
    if (status == CLC_NOT_STARTED && !chosen && tool->names[1]) {
        command->words[0] = tool->names[1];
        status = clc_run_program(job, command->words, log_path);
    }
    if (status == CLC_NOT_STARTED)
        clc_give_up(job, "cannot run %s: %s. Install %s, or set %s to its path",
                    chosen ? chosen : tool->names[0], strerror(errno), tool->package,
                    tool->variable);
    if (status == 0) return;
    size_t size;
    char *log = clc_read_file(job, log_path, &size);
    if (log) erase_folder(log, folder->path);
    if (log && *log) clc_give_up(job, "%s", log);
    if (status != CLC_NO_STATUS)
        clc_give_up(job, "%s failed with status %d", command->words[0], status);
}
