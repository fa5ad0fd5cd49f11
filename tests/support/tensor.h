/* Seeded arrays of floats in awkward layouts, with a copy on the host for references. */
#ifndef KW_TESTS_SUPPORT_TENSOR_H
#define KW_TESTS_SUPPORT_TENSOR_H

#include "support/harness.h"

typedef enum {
    DENSE,
    PADDED,    /* gaps after each row, and a start that is aligned only to an element */
    COLUMNS,   /* the same, with the last two axes swapped in memory */
    SCATTERED, /* axes in any order, some reversed, and some with steps */
    ON_HOST,   /* padded, in the caller's memory */
    LAYOUT_COUNT
} layout;

typedef enum {
    FRACTIONS, /* in [-1, 1) */
    INTEGERS,  /* -2 to 2, so that sums are exact */
    NANS       /* for a result, which must not be read */
} filling;

/* Always has four axes here; the array lacks those that are given as ABSENT, and they broadcast. */
enum { AXES = 4, ABSENT = -1 };

typedef struct tensor {
    kw_array *array;
    kw_type type;
    int64_t shape[AXES], strides[AXES];
    /* The memory round the array, whose gaps hold NaN: */
    kw_array *storage;
    void *host;
    int64_t first, span;
    double *cells; /* its first contents */
} tensor;

tensor make_tensor(kw_context *context, random_state *random, kw_type type, layout order,
                   filling values, const int64_t shape[AXES]);
void free_tensor(tensor *self);

/* Where an element lies in the storage. */
static inline int64_t place_of(const tensor *self, int64_t a, int64_t b, int64_t c, int64_t d) {
    return self->first + a * self->strides[0] + b * self->strides[1] + c * self->strides[2] +
           d * self->strides[3];
}

static inline double value_at(const tensor *self, int64_t a, int64_t b, int64_t c, int64_t d) {
    return self->cells[place_of(self, a, b, c, d)];
}

/* The storage as it is now, for the caller to free. */
double *read_storage(kw_context *context, const tensor *self);

/* A reference's result, and how far from it a sum may be before it is stored. */
typedef struct expected {
    double value, error;
} expected;

/* The error of `steps` roundings of up to `magnitude` in `sums`, and of as many in the reference.
 */
double rounding_error(kw_type sums, int64_t steps, double magnitude);

typedef expected reference_function(const void *problem, const int64_t index[AXES]);

/* Compares every element of a result, or if `samples` is not 0, its corners and that many more.
 * The gaps must be untouched. */
void expect_elements(kw_context *context, const tensor *result, reference_function *reference,
                     const void *problem, int64_t samples, const char *label);

#endif
