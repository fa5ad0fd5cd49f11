/* The `kernweld` command: finds the subcommand, and sees the process out. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "arguments.h"
#include "help.h"
#include "manual.h"
#include "progress.h"
#include "system.h"

static const command *const commands[] = {&knn_command,      &kmeans_command,   &map_command,
                                          &pairwise_command, &train_command,    &predict_command,
#ifdef KW_WITH_CLC
                                          &clc_command,
#endif
                                          &devices_command,  &selftest_command, NULL};

static outcome run(const command *self, operands arguments) {
    if (asks_for_help(arguments)) {
        print_help(self);
        return SUCCESS;
    }
    const outcome result = self->run(arguments);
    if (result == WRONG_USAGE) note("Try 'kernweld %s --help'.", self->name);
    return result;
}

static outcome dispatch(operands arguments) {
    const char *name = arguments.count > 0 ? arguments.values[0] : NULL;
    for (int i = 0; name && commands[i]; i++)
        if (strcmp(name, commands[i]->name) == 0)
            return run(commands[i], (operands){arguments.values + 1, arguments.count - 1});
    if (name && strcmp(name, "--version") == 0) {
        print_version();
        printf("\n");
        return SUCCESS;
    }
    if (name && strcmp(name, "--manual") == 0) {
        print_manual(commands);
        return SUCCESS;
    }
    if (name && asks_for_help((operands){arguments.values, 1})) {
        print_overview(commands);
        return SUCCESS;
    }
    if (!name) return misuse("no command given\nTry 'kernweld --help'.");
    return misuse("there is no command \"%s\"\nTry 'kernweld --help'.", name);
}

int run_command(int count, char **values) {
    outcome result = dispatch((operands){values + 1, count - 1});
    if (fflush(stdout) != 0 || ferror(stdout))
        result = fail("standard output: cannot write it: %s", strerror(errno));
    if (result) pass_on_interrupt();
    return (int)result;
}
