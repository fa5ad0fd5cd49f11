/* The man page, kernweld.1, made from the texts that --help prints. */
#ifndef KW_CLI_MANUAL_H
#define KW_CLI_MANUAL_H

#include "arguments.h"

/* Prints it as roff. `commands` ends with NULL. */
void print_manual(const command *const *commands);

#endif
