/* Stands between a program and the C library, and makes a chosen call fail. Tests link it, or
 * preload it and set the variable KERNWELD_FAULT to "KIND TURN HOW", in the numbers below. A
 * program that ends before that turn comes then has the exit status NEVER_STRUCK. */
#ifndef KW_TESTS_FAULTS_INJECTOR_H
#define KW_TESTS_FAULTS_INJECTOR_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    NO_FAULTS = 0,
    ALLOCATIONS = 1, /* malloc and its kin, mmap, mprotect and pthread_create */
    OWN_ALLOCATIONS =
        2,          /* only those that Kernweld and the program make: drivers abort on theirs */
    DISK_CALLS = 3, /* whatever creates, writes, flushes or names a file */
    NAMED_DISK_CALLS = 4,  /* the same, on a file system that has no unnamed files */
    DEVICE_ALLOCATIONS = 5 /* the test's own, through fault_strikes */
} fault_kind;

typedef enum { ONCE = 0, FROM_THEN_ON = 1, BY_KILLING = 2 } fault_manner;

enum { NEVER_STRUCK = 77 };

#pragma GCC visibility push(default)

/* Call number `turn` of that kind, from 1, will fail. Calls count only while faults are let in. */
void plan_fault(fault_kind kind, int64_t turn, fault_manner manner);
void let_faults_in(bool in);
bool fault_has_struck(void);

/* Counts a call, and says whether it must fail. */
bool fault_strikes(fault_kind kind);

/* Blocks and mappings that were allocated and not freed: all, or under OWN_ALLOCATIONS, those. */
int64_t live_allocations(void);

/* Started, and not joined. */
int64_t live_threads(void);

#pragma GCC visibility pop

#endif
