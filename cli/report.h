/* How the command ends: its exit status, and a cause on standard error. */
#ifndef KW_CLI_REPORT_H
#define KW_CLI_REPORT_H

#include <stdbool.h>

#include "base/compiler.h"
#include "kernweld.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Whoever first returns a failure has complained of its cause. */
typedef enum { SUCCESS = 0, FAILURE = 1, WRONG_USAGE = 2 } outcome;

/* Both print a line on standard error; `complain` puts "kernweld: " first. */
void note(const char *format, ...) KW_PRINTF(1, 2);
void complain(const char *format, ...) KW_PRINTF(1, 2);

/* Unless `complaint` is NULL, the first complaint goes there, to KW_MESSAGE_SIZE bytes that start
 * empty, and no other is printed. If `silent`, nothing is. */
void hold_reports(char *complaint, bool silent);

/* Macros, so that analysers see what is returned. */
#define fail(...) (complain(__VA_ARGS__), FAILURE)
#define misuse(...) (complain(__VA_ARGS__), WRONG_USAGE)

/* The outcome of a call on `context`. */
outcome check(kw_context *context, kw_status status);

/* Prints how the context's latest operation ran. */
outcome explain(kw_context *context);

/* A zeroed matrix for the caller to free; or NULL, after a complaint. */
void *allocate(int64_t rows, int64_t columns, int64_t element_size);

#endif
