/* A subcommand's results: all of its files appear, whole, or none does. */
#ifndef KW_CLI_OUTPUT_H
#define KW_CLI_OUTPUT_H

#include "kernweld_io.h"
#include "report.h"

/* Zero it first, and release it in any case. */
typedef struct outputs {
    kw_output *files[3];
    int32_t count;
} outputs;

/* `path` may be "-". Open before long work, so that a bad name is found early. `rounds` lets f64
 * values go to a format of f32. */
outcome open_output(outputs *all, const char *path, bool rounds, kw_output **file);

/* The same for bytes that are already in their format, whatever the name. */
outcome open_raw_output(outputs *all, const char *path, kw_output **file);

/* Gives an array its place in the file, which then needs no writing. `*data` is NULL if the format
 * does not allow that. */
outcome map_array(kw_output *file, kw_type type, int32_t rank, const int64_t *shape, void **data);

outcome write_names(kw_output *file, const char *const *names, int count);

/* Writes an array of f64, f32 or i64. As text, all axes but the first make a row. */
outcome write_array(kw_output *file, kw_type type, int32_t rank, const int64_t *shape,
                    const void *data);

outcome commit_outputs(outputs *all);
void release_outputs(outputs *all);

#endif
