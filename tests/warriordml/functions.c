/* Holds every compute function to its reference, and to refusing bad arguments. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "reference.h"

enum { GUARD = 2 }; /* elements past the end, which must not change */

typedef struct trial {
    const function *of;
    call call;
    int buffers, sizes, length[MOST_BUFFERS];
    bool edgy; /* values come from a few, which make ties, zeros, saturation and NaN */
} trial;

static double edgy_value(uint64_t *seed) {
    static const double values[] = {0, 0, 1, -1, 0.5, -0.5, 2, 1};
    const int pick = (int)((random_signed(seed) + 1) * 40);
    return pick == 0 ? NAN : values[pick % KW_COUNT_OF(values)];
}

static trial prepare(DmlHandle ctx, const function *of, int shape, int guard, bool edgy,
                     uint64_t *seed) {
    trial t = {of, {.ctx = ctx, .adam = of->adam}, .edgy = edgy};
    memcpy(t.call.n, of->shapes[shape], sizeof t.call.n);
    const lengths needed = of->needs(&t.call);
    for (int i = 0; i < MOST_BUFFERS; i++)
        t.buffers += needed.of[i] > 0;
    for (int i = 0; i < MOST_SIZES; i++)
        t.sizes += t.call.n[i] > 0;
    t.sizes -= of->measured != 0;

    for (int i = 0; i < t.buffers; i++) {
        const bool holds_squares = of->adam && i == t.buffers - 1;
        t.length[i] = (int)needed.of[i] + (of->measured && i == of->measured ? 0 : guard);
        double *values = t.call.b[i] = calloc((size_t)t.length[i], sizeof *values);
        REQUIRE(values);
        for (int e = 0; e < t.length[i]; e++) {
            values[e] = edgy ? edgy_value(seed) : random_signed(seed);
            if (holds_squares && !edgy) values[e] = fabs(values[e]);
        }
        t.call.h[i] = buffer_of(ctx, t.length[i], values);
    }
    return t;
}

/* A tolerance of 0 asks for equality. Slopes at saturation are tiny, and must still be right. */
static void compare_and_free(trial *t, double tolerance) {
    for (int i = 0; i < t->buffers; i++) {
        double *found = calloc((size_t)t->length[i], sizeof *found);
        REQUIRE(found && dml.BufferRead(t->call.ctx, t->call.h[i], found, t->length[i]) == 1);
        for (int e = 0; e < t->length[i]; e++) {
            const double wanted = t->call.b[i][e];
            const bool is_tiny = t->edgy && wanted != 0 && fabs(wanted) < 1e-7;
            const double allowed = tolerance * (fabs(wanted) + !is_tiny);
            if (isnan(wanted) ? !isnan(found[e]) : !(fabs(found[e] - wanted) <= allowed))
                give_up("DML_%s, first size %d, activation %d: buffer %d has %.9g at %d, not %.9g",
                        t->of->name, t->call.n[0], t->call.activation, i, found[e], e, wanted);
        }
        free(found);
        free(t->call.b[i]);
        dml.BufferFree(t->call.ctx, t->call.h[i]);
    }
}

void check_functions(DmlHandle ctx) {
    uint64_t seed = 1;
    for (const function *of = functions; of->name; of++)
        for (int round = 0; round < SHAPES * 2 * (of->activates ? 4 : 1); round++) {
            trial t = prepare(ctx, of, round % SHAPES, GUARD, round / SHAPES % 2, &seed);
            t.call.activation = round / SHAPES / 2;
            if (of->run(&t.call) != 1) give_up("DML_%s failed in round %d", of->name, round);
            of->define(&t.call);
            compare_and_free(&t, 2e-5); /* sums of up to 280 terms, in f32 */
        }
}

/* Calls it with one argument changed. */
static void expect_refusal(trial *t, int *argument, int value, const char *what) {
    const int before = *argument;
    *argument = value;
    if (t->of->run(&t->call) != 0) give_up("DML_%s took %s (%d)", t->of->name, what, value);
    *argument = before;
}

static bool outgrows_a_buffer(const trial *t, int size, int value) {
    call changed = t->call;
    changed.n[size] = value;
    const lengths needed = t->of->needs(&changed);
    for (int i = 0; i < t->buffers; i++)
        if (needed.of[i] > t->length[i]) return true;
    return false;
}

static void refuse_buffers(trial *t) {
    const DmlHandle ctx = t->call.ctx;
    for (int i = 0; i < t->buffers; i++) {
        const int stale = buffer_of(ctx, t->length[i], NULL);
        dml.BufferFree(ctx, stale);
        expect_refusal(t, &t->call.h[i], stale, "a stale handle");
        expect_refusal(t, &t->call.h[i], -1, "a negative handle");
        expect_refusal(t, &t->call.h[i], INT32_MAX, "a handle that it never gave");
        if (t->of->measured && i == t->of->measured) continue;
        const int shorter = buffer_of(ctx, t->length[i] - 1, NULL);
        expect_refusal(t, &t->call.h[i], shorter, "a short buffer");
        dml.BufferFree(ctx, shorter);
    }
}

static void refuse_sizes(trial *t) {
    for (int i = 0; i < t->sizes; i++) {
        expect_refusal(t, &t->call.n[i], 0, "a size of 0");
        expect_refusal(t, &t->call.n[i], -1, "a negative size");
        expect_refusal(t, &t->call.n[i], INT32_MIN, "a negative size");
        const int large[] = {t->call.n[i] + 1, 1 << 30, INT32_MAX};
        for (int j = 0; j < KW_COUNT_OF(large); j++)
            if (outgrows_a_buffer(t, i, large[j]))
                expect_refusal(t, &t->call.n[i], large[j], "a size too large for a buffer");
    }
}

/* Each trial's buffers are just long enough, and must be unchanged until the one good call. */
void check_refusals(DmlHandle ctx) {
    const DmlHandle closed = dml.Init(NULL);
    REQUIRE(closed);
    dml.Shutdown(closed);
    dml.Shutdown(closed);
    dml.Shutdown(0);

    uint64_t seed = 2;
    for (const function *of = functions; of->name; of++) {
        trial t = prepare(ctx, of, 0, 0, false, &seed);
        refuse_buffers(&t);
        refuse_sizes(&t);
        const DmlHandle strangers[] = {0, closed, -1, 12345, ctx + 8};
        for (int i = 0; i < KW_COUNT_OF(strangers); i++) {
            call astray = t.call;
            astray.ctx = strangers[i];
            REQUIRE(of->run(&astray) == 0 && dml.BufferCreate(astray.ctx, 1) == -1);
        }
        compare_and_free(&t, 0);

        t = prepare(ctx, of, 0, 0, false, &seed);
        REQUIRE(of->run(&t.call) == 1);
        of->define(&t.call);
        compare_and_free(&t, 2e-5);
    }
}
