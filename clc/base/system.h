/* Files, a temporary folder, and other programs. */
#ifndef CLC_BASE_SYSTEM_H
#define CLC_BASE_SYSTEM_H

#include "base/job.h"

/* Zero it first, and remove it after the job, in any case. */
typedef struct clc_folder {
    char path[1024];
} clc_folder;

/* The path of `name` in the folder. The first call creates the folder. */
char *clc_path_in(clc_job *job, clc_folder *folder, const char *name);

void clc_remove_folder(clc_folder *folder);

/* Writes a file in the folder, with any folders that `name` holds. Returns its path. */
char *clc_write_file(clc_job *job, clc_folder *folder, const char *name, const void *data,
                     size_t size);

/* The file's bytes and a NUL, until the job ends; or NULL, with errno set. */
void *clc_read_file(clc_job *job, const char *path, size_t *size);

/* Zero it, then add the arguments. */
typedef struct clc_command {
    const char **words;
    uint32_t count;
} clc_command;

typedef struct clc_tool {
    const char *variable; /* of the environment, which overrides the names */
    const char *names[2]; /* to look for on the path, in order */
    const char *package;
} clc_tool;

void clc_add_word(clc_job *job, clc_command *command, const char *word);

/* Runs the tool without a shell. If it fails, gives up with all that it printed. */
void clc_run_tool(clc_job *job, clc_folder *folder, const clc_tool *tool, clc_command *command);

#endif
