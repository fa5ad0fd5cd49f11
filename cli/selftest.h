/* What the parts of `kernweld selftest` share. */
#ifndef KW_CLI_SELFTEST_H
#define KW_CLI_SELFTEST_H

#include <stdbool.h>

#include "report.h"

typedef struct subject {
    kw_context *context;
    int passed, failed;
    bool lacks_f64; /* so the checks that compute in it are left out */
} subject;

/* Counts one check of the thing called `name`, and prints it if it failed. `result` is that of
 * running it, whose cause of failure has been printed already. */
void record(subject *device, const char *name, const char *kind, outcome result, bool is_right);

void examine_formulas(subject *device);
outcome examine_products(subject *device);
outcome examine_kmeans(kw_context *oracle, subject *devices, int count);

#endif
