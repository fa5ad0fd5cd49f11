#include "faults/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void complain(trial *run, const char *format, ...) {
    if (*run->complaint) return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(run->complaint, sizeof run->complaint, format, arguments);
    va_end(arguments);
}

static int64_t count_of(const kw_array *array) {
    int64_t count = 1;
    for (int32_t axis = 0; axis < kw_array_rank(array); axis++)
        count *= kw_array_shape(array, axis);
    return count;
}

static kw_status digest_of(kw_array *array, uint64_t *digest) {
    static const int64_t sizes[] = {8, 4, 2, 1, 1, 4, 8};
    const kw_type type = kw_array_type(array);
    const int64_t words = (count_of(array) * sizes[type] + 7) / 8;
    uint64_t *bits = allocate(words, sizeof *bits);
    const kw_status status = kw_array_read(array, type, bits, count_of(array));
    *digest = 0;
    for (int64_t i = 0; i < words; i++)
        *digest = (*digest ^ *digest >> 31 ^ bits[i]) * 0x9E3779B97F4A7C15U;
    free(bits);
    return status;
}

void begin_step(trial *run) {
    *run->message = '\0';
    if (!run->against) return;
    for (int i = 0; i < run->array_count && !run->failures && !run->is_preparing; i++)
        (void)digest_of(run->arrays[i], &run->digests[i]);
    run->is_contested = run->against->begin(run);
}

/* Digests cost time, so only a trial's first failure is looked into. */
static void inspect_arrays(trial *run, const char *call) {
    for (int i = 0; i < run->array_count && !run->failures && !run->is_preparing; i++) {
        uint64_t digest;
        if (!digest_of(run->arrays[i], &digest) && digest != run->digests[i])
            complain(run, "%s failed, but changed array %d and did not mark it", call, i);
    }
}

static bool is_fair(const trial *run, kw_status status) {
    if (status == KW_NO_MEMORY) return strstr(run->message, "memory");
    return run->against->is_fair && run->against->is_fair(status, run->message);
}

bool must_repeat(trial *run, kw_status status, const char *call) {
    if (!status) status = kw_context_wait(run->context);
    const bool was_contested = run->is_contested;
    if (was_contested) run->against->end(run);
    run->is_contested = false;
    if (!status) return false;
    if (!*run->message) kw_context_message(run->context, run->message, sizeof run->message);
    if (!was_contested || !is_fair(run, status)) {
        complain(run, "%s%s gave status %d: %s", call,
                 run->against && !was_contested ? ", in peace," : "", status, run->message);
        return false;
    }
    if (kw_context_wait(run->context)) complain(run, "%s left a second failure behind", call);
    inspect_arrays(run, call);
    run->failures++;
    *run->message = '\0';
    return true;
}

kw_array *zeros(trial *run, kw_type type, int32_t rank, const int64_t *shape) {
    if (run->array_count == MOST_ARRAYS) abort();
    kw_array *array = NULL;
    run->is_preparing = true;
    MAKE(run, kw_array_create(run->context, type, rank, shape, &array), array, kw_array_destroy);
    run->is_preparing = false;
    if (array) run->arrays[run->array_count++] = array;
    return array;
}

kw_array *numbers(trial *run, kw_type type, int32_t rank, const int64_t *shape) {
    kw_array *array = zeros(run, type, rank, shape);
    const int64_t count = count_of(array);
    random_state random = {(uint64_t)run->array_count};
    double *values = allocate(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = random_uniform(&random);
    run->is_preparing = true;
    STEP(run, kw_array_write(array, KW_F64, values, count));
    run->is_preparing = false;
    free(values);
    return array;
}

void note_values(trial *run, const double *values, int64_t count) {
    double *all = realloc(run->results, (size_t)(run->result_count + count + 1) * sizeof *all);
    if (!all) abort();
    memcpy(all + run->result_count, values, (size_t)count * sizeof *all);
    run->results = all;
    run->result_count += count;
}

void note(trial *run, kw_array *array) {
    const int64_t count = count_of(array);
    double *values = allocate(count, sizeof *values);
    if (kw_array_read(array, KW_F64, values, count)) complain(run, "a result cannot be read");
    note_values(run, values, count);
    free(values);
}

void play(const scenario *script, trial *run) {
    script->play(run);
    while (run->array_count > 0)
        kw_array_destroy(run->arrays[--run->array_count]);
    if (run->result_count == 0) complain(run, "there are no results");
}

void compare(const scenario *script, trial *run, const trial *clean) {
    if (run->result_count != clean->result_count)
        complain(run, "there are %" PRId64 " results, not %" PRId64, run->result_count,
                 clean->result_count);
    for (int64_t i = 0; i < run->result_count && !*run->complaint; i++) {
        const double got = run->results[i], wanted = clean->results[i];
        if (got != wanted && !(fabs(got - wanted) <= script->tolerance * (1 + fabs(wanted))))
            complain(run, "result %" PRId64 " is %a, not %a", i, got, wanted);
    }
}

void forget(trial *run) {
    free(run->results);
    run->results = NULL;
}
