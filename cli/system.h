/* What differs between POSIX and Windows, `main` included. */
#ifndef KW_CLI_SYSTEM_H
#define KW_CLI_SYSTEM_H

#include <stdbool.h>
#include <string.h>

#if defined(_MSC_VER)
#define strcasecmp _stricmp
#elif !defined(_WIN32)
#include <strings.h>
#endif

/* What `main` calls, with arguments in UTF-8, once the standard streams are ready. */
int run_command(int count, char **values);

/* Sends `handler` the signals that ask a process to stop, save those that it is set to ignore. */
void handle_stop_signals(void (*handler)(int number));

/* Whether it is a file that can be read twice, as a pipe cannot. */
bool is_plain_file(const char *path);

bool errors_go_to_a_terminal(void);

#endif
