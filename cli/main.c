/* The `kernweld` command: finds the subcommand, and sees the process out. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "arguments.h"
#include "progress.h"
#include "system.h"

static const command *const commands[] = {&knn_command,      &kmeans_command,  &map_command,
                                          &pairwise_command, &train_command,   &predict_command,

#ifdef KW_WITH_CLC
                                          &clc_command,
#endif
                                          &devices_command,  &selftest_command};

static void print_overview(void) {
    printf("Usage: kernweld COMMAND [ARGUMENTS]\n"
           "       kernweld [COMMAND] --help\n"
           "       kernweld --version\n\nCommands:\n");
    for (int i = 0; i < COUNT_OF(commands); i++)
        printf("  %-10s%s\n", commands[i]->name, commands[i]->summary);
    printf("\nFiles are npy, CSV, IDX, fvecs, ivecs or bvecs, plain or gzipped.\n"
           "Exit status: 0, 1 for a failure, 2 for wrong usage.\n\nExamples:\n"
           "  kernweld knn base.npy queries.csv -k 10\n"
           "  kernweld knn train.npy test.npy -k 5 --labels classes.npy -o predicted.csv\n"
           "  kernweld map 'a*b + 1' a=a.npy b=b.csv\n"
           "  kernweld train prices.csv --target close --window 32 -o prices.safetensors\n"
           "  kernweld selftest --device cpu\n");
}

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
    for (int i = 0; name && i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return run(commands[i], (operands){arguments.values + 1, arguments.count - 1});
    if (name && strcmp(name, "--version") == 0) {
        const int version = kw_version();
        printf("kernweld %d.%d.%d\n", version / 10000, version / 100 % 100, version % 100);
        return SUCCESS;
    }
    if (name && asks_for_help((operands){arguments.values, 1})) {
        print_overview();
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
