/* Plays a scenario again and again, with a fault in each turn. */
#ifndef KW_TESTS_FAULTS_SWEEP_H
#define KW_TESTS_FAULTS_SWEEP_H

#include "faults/injector.h"
#include "faults/scenarios.h"

/* Lets the planned fault in for each call's first attempt, until it has struck. */
extern const adversity planned_fault;

typedef struct sweep {
    fault_kind kind;
    const adversity *against;
    /* NULL: each run opens a CPU context, and must leave no allocation behind. */
    kw_context *context;
    int64_t turns, failures; /* so far */
} sweep;

/* Each run must end with the results of one that had no fault. */
void sweep_over(sweep *self, const scenario *script, fault_manner manner);

/* Ends the test if there is a complaint. */
void expect_no_complaint(const scenario *script, const trial *run);

/* The entries of a folder, such as /proc/self/fd. */
int count_entries(const char *folder);

/* AddressSanitizer allocates out of the injector's sight, and looks for leaks itself. */
#if defined(KW_ADDRESS_SANITIZER)
enum { COUNTS_ALLOCATIONS = false };
#else
enum { COUNTS_ALLOCATIONS = true };
#endif

#endif
