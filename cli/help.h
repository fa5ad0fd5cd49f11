/* What --help and --version print. */
#ifndef KW_CLI_HELP_H
#define KW_CLI_HELP_H

#include "arguments.h"

/* The command as a whole, described as a subcommand is. Its `usage` is whole lines. */
extern const command overview;

/* `commands` ends with NULL. */
void print_overview(const command *const *commands);
void print_help(const command *self);

/* Without a line end. */
void print_version(void);

#endif
