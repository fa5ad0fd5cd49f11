/* Each compute function of WarriorDML: how to call it, and what it should do, in plain doubles. */
#ifndef KW_TESTS_WARRIORDML_REFERENCE_H
#define KW_TESTS_WARRIORDML_REFERENCE_H

#include "client.h"

enum { MOST_BUFFERS = 5, MOST_SIZES = 5, SHAPES = 4 };

/* Buffers and sizes are in the order of the function's arguments. */
typedef struct call {
    DmlHandle ctx;
    int h[MOST_BUFFERS];     /* handles */
    double *b[MOST_BUFFERS]; /* the host's copies */
    int n[MOST_SIZES];
    int activation;
    bool adam; /* picks one of a pair of updates */
} call;

typedef struct lengths {
    double of[MOST_BUFFERS]; /* that the buffers need; 0 after the last */
} lengths;

typedef struct function {
    const char *name;
    int (*run)(const call *c);
    lengths (*needs)(const call *c);
    void (*define)(const call *c);
    const int (*shapes)[MOST_SIZES]; /* SHAPES sets of sizes to try; 0 after the last size */
    /* Not 0: the length of this buffer stands in for the last size, which is no argument. */
    int measured;
    bool activates, adam;
} function;

/* Ends with a zeroed one. */
extern const function functions[];

#endif
