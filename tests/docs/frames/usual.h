/* The names that any page's C may use. Include it last. */
#ifndef KW_TESTS_DOCS_USUAL_H
#define KW_TESTS_DOCS_USUAL_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernweld_coop.h"
#include "kernweld_io.h"
#include "kernweld_kernel.h"
#include "kernweld_mpi.h"

enum { POINTS = 200, QUERIES = 20, COLUMNS = 8, NEIGHBOURS = 10 };

static char message[KW_MESSAGE_SIZE];
static kw_status status;
static int64_t shape[] = {POINTS, COLUMNS}, count = QUERIES * NEIGHBOURS;
static float floats[POINTS * COLUMNS];
static int64_t found[QUERIES * NEIGHBOURS];
static kw_context *context;
static kw_array *base, *points, *queries, *distances, *indices;
#define index an_index /* the C library may have a function of that name */
static kw_index *index;

static kw_array *matrix(kw_type type, int64_t rows, int64_t columns) {
    uint8_t numbers[POINTS * COLUMNS];
    for (int i = 0; i < POINTS * COLUMNS; i++)
        numbers[i] = (uint8_t)(i * 37 % 251);
    kw_array *array = NULL;
    if (kw_array_create(context, type, 2, (int64_t[]){rows, columns}, &array) ||
        kw_array_write(array, KW_U8, numbers, rows * columns))
        exit(1);
    return array;
}

/* Ends the program at a failure. If the call made a new context, the arrays move to it. */
static kw_status checked(const char *call, kw_status result) {
    static kw_context *furnished;
    if (result) {
        if (context && !*message) kw_context_message(context, message, sizeof message);
        fprintf(stderr, "%s failed: %s\n", call, message);
        exit(1);
    }
    if (context != furnished) {
        furnished = context;
        base = points = matrix(KW_F32, POINTS, COLUMNS);
        queries = matrix(KW_F32, QUERIES, COLUMNS);
        distances = matrix(KW_F64, QUERIES, NEIGHBOURS);
        indices = matrix(KW_I64, QUERIES, NEIGHBOURS);
    }
    return result;
}

/* From here on, each call that returns a status goes through `checked`. */
#include "checking.h"

static void begin(const char *device) {
    kw_context_create(device, NULL, &context, message, sizeof message);
}

/* Queued work may yet fail. */
static int end(void) {
    return kw_context_wait(context);
}

#endif
