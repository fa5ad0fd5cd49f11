/* What the parts of `kernweld selftest` share. */
#ifndef KW_CLI_SELFTEST_H
#define KW_CLI_SELFTEST_H

#include "report.h"

typedef struct subject {
    kw_context *context;
    int passed, failed;
} subject;

/* Counts each check, and prints those that fail. */
void examine_formulas(subject *device);
outcome examine_kmeans(kw_context *oracle, subject *devices, int count);

#endif
