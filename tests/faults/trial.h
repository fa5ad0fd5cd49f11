/* Runs public calls as a careful program would: when one runs out of memory, it checks what was
 * left behind and makes the call again. Nothing here asserts, so threads and children can use it.
 */
#ifndef KW_TESTS_FAULTS_TRIAL_H
#define KW_TESTS_FAULTS_TRIAL_H

#include "support/harness.h"

typedef struct trial trial;

/* What stands in the way of a call's first attempt. */
typedef struct adversity {
    /* Returns false if this call will be left in peace. */
    bool (*begin)(trial *run);
    void (*end)(trial *run);
    bool (*is_fair)(kw_status status, const char *message); /* NULL: KW_NO_MEMORY alone is */
} adversity;

enum { MOST_ARRAYS = 32 };

/* Fill in the first two, and zero the rest. */
struct trial {
    kw_context *context;
    const adversity *against; /* or NULL */

    int failures;
    double *results;
    int64_t result_count;
    char complaint[2 * KW_MESSAGE_SIZE]; /* the first thing that was wrong, or "" */

    char message[KW_MESSAGE_SIZE]; /* for calls that take one */
    bool is_contested;             /* the present attempt */
    bool is_preparing;             /* it only makes an input */
    int array_count;
    kw_array *arrays[MOST_ARRAYS];
    uint64_t digests[MOST_ARRAYS]; /* before the present attempt */
};

/* Makes a call, waits for its work, and on a fair failure does so again. */
#define STEP(run, call) for (begin_step(run); must_repeat(run, call, #call);)

/* The same for a call that makes a handle, which must start as NULL. */
#define MAKE(run, call, handle, destroy) STEP(run, call) destroy(handle)

#define SAYS(run) (run)->message, KW_MESSAGE_SIZE

void begin_step(trial *run);
bool must_repeat(trial *run, kw_status status, const char *call);

void complain(trial *run, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define SHAPE(...) (int32_t) COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})

/* Arrays that last until the trial ends. A failed call must leave each as it was, or failed. */
kw_array *zeros(trial *run, kw_type type, int32_t rank, const int64_t *shape);
kw_array *numbers(trial *run, kw_type type, int32_t rank, const int64_t *shape); /* in [0, 1) */

/* Adds to the results. */
void note_values(trial *run, const double *values, int64_t count);
void note(trial *run, kw_array *array);

typedef struct scenario {
    const char *name;
    void (*play)(trial *run);
    bool is_basic;        /* it needs few kernels, which portable devices are slow to compile */
    double tolerance;     /* of a result, where a lack of memory may change the order of a sum */
    int64_t memory_limit; /* or 0 */
} scenario;

/* On `run->context`. It leaves the results, and any complaint. */
void play(const scenario *script, trial *run);

/* Complains unless the results are those of `clean`. */
void compare(const scenario *script, trial *run, const trial *clean);

void forget(trial *run);

#endif
