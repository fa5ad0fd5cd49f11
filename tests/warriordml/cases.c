/* Small cases, worked out on paper. */
#include <math.h>
#include <stdlib.h>

#include "base/sizes.h"
#include "client.h"

#define VALUES(...) KW_COUNT_OF(((double[]){__VA_ARGS__})), ((double[]){__VA_ARGS__})

static bool holds(DmlHandle ctx, int handle, int count, const double *wanted) {
    double found[8];
    REQUIRE(dml.BufferRead(ctx, handle, found, count) == 1);
    for (int i = 0; i < count; i++)
        if (found[i] != wanted[i]) return false;
    return true;
}

void check_buffers(DmlHandle ctx) {
    REQUIRE(dml.BufferCreate(ctx, 0) == -1 && dml.BufferCreate(ctx, -4) == -1);
    const int a = buffer_of(ctx, 3, NULL);
    REQUIRE(holds(ctx, a, VALUES(0, 0, 0)));
    REQUIRE(dml.BufferWrite(ctx, a, (double[]){0.1, 1e300, 3}, 3) == 1);
    REQUIRE(holds(ctx, a, VALUES((float)0.1, INFINITY, 3)));

    double host[4] = {5, 6, 7, 8};
    REQUIRE(dml.BufferWrite(ctx, a, host, 2) == 1 && dml.BufferWrite(ctx, a, NULL, 0) == 1);
    REQUIRE(!dml.BufferWrite(ctx, a, host, 4) && !dml.BufferWrite(ctx, a, host, -1));
    REQUIRE(!dml.BufferWrite(ctx, a, NULL, 1) && !dml.BufferRead(ctx, a, NULL, 1));
    REQUIRE(holds(ctx, a, VALUES(5, 6, 3)));
    REQUIRE(dml.BufferRead(ctx, a, host + 1, 1) == 1);
    REQUIRE(!dml.BufferRead(ctx, a, host + 2, 4) && !dml.BufferRead(ctx, a, host + 2, -1));

    dml.BufferFree(ctx, a);
    dml.BufferFree(ctx, a);
    dml.BufferFree(ctx, -1);
    dml.BufferFree(ctx, INT32_MAX);
    REQUIRE(!dml.BufferWrite(ctx, a, host, 1) && !dml.BufferRead(ctx, a, host + 2, 1));
    REQUIRE(host[0] == 5 && host[1] == 5 && host[2] == 7 && host[3] == 8);
    REQUIRE(buffer_of(ctx, 3, NULL) == a && holds(ctx, a, VALUES(0, 0, 0)));

    for (int i = 1; i <= 200; i++)
        REQUIRE(buffer_of(ctx, VALUES(i)) == a + i);
    for (int i = 200; i >= 0; i--) {
        REQUIRE(holds(ctx, a + i, VALUES(i)));
        dml.BufferFree(ctx, a + i);
    }
}

static void weights_stop_at_a_million(DmlHandle ctx) {
    const int w = buffer_of(ctx, VALUES(999999, -999999, 1));
    const int g = buffer_of(ctx, VALUES(8, -8, 2)), m = buffer_of(ctx, 3, NULL);
    REQUIRE(dml.LSTMUpdateWeightsMomentum(ctx, w, g, m, 1, 0.5, 3));
    REQUIRE(holds(ctx, w, VALUES(1e6, -1e6, 3)) && holds(ctx, m, VALUES(8, -8, 2)));
    REQUIRE(dml.LSTMUpdateWeightsAdam(ctx, w, g, m, buffer_of(ctx, 3, NULL), 5, 0.5, 0.5, 2));
    REQUIRE(holds(ctx, w, VALUES(1e6, -1e6, 3)));
}

static void activations_saturate_without_nan(DmlHandle ctx) {
    const int w = buffer_of(ctx, VALUES(200, 0, -200, 0, INFINITY, 0, -INFINITY, 0));
    const int x = buffer_of(ctx, VALUES(1)), o = buffer_of(ctx, 4, NULL);
    REQUIRE(dml.FeedForward(ctx, w, x, o, 1, DML_TANH) && holds(ctx, o, VALUES(1, -1, 1, -1)));
    REQUIRE(dml.FeedForward(ctx, w, x, o, 1, DML_SIGMOID) && holds(ctx, o, VALUES(1, 0, 1, 0)));
    REQUIRE(dml.FeedForward(ctx, w, x, o, 1, -7) && holds(ctx, o, VALUES(200, -200)));
}

/* Next to an output of 0.5, f32 would lose this sum. */
static void small_signals_survive(DmlHandle ctx) {
    const int w = buffer_of(ctx, VALUES(0x1p-40, 0)), one = buffer_of(ctx, VALUES(1));
    const int o = buffer_of(ctx, VALUES(0.5)), result = buffer_of(ctx, 1, NULL);
    REQUIRE(dml.CalcHiddenGradient(ctx, w, one, o, result, 1, DML_TANH, 1));
    REQUIRE(holds(ctx, result, VALUES(0x1p-40 * 0.75)));
    double found;
    REQUIRE(dml.FeedForward(ctx, w, one, o, 1, DML_TANH) && dml.BufferRead(ctx, o, &found, 1));
    REQUIRE(fabs(found * 0x1p40 - 1) < 1e-6);
}

static void every_tied_maximum_gets_the_gradient(DmlHandle ctx) {
    const int x = buffer_of(ctx, VALUES(-3, -3, -4, 7, 7)), o = buffer_of(ctx, 3, NULL);
    const int g = buffer_of(ctx, VALUES(1, 2, 4)), result = buffer_of(ctx, 5, NULL);
    REQUIRE(dml.FeedForwardProof(ctx, x, o, 5, 3, 2, 3) && holds(ctx, o, VALUES(-3, 7, 7)));
    REQUIRE(dml.CalcInputGradientProof(ctx, x, g, o, result, 3, 3, 2, 5));
    REQUIRE(holds(ctx, result, VALUES(1, 1, 0, 2, 6)));
}

static void buffers_are_shared_only_where_no_threads_race(DmlHandle ctx) {
    const int t = buffer_of(ctx, VALUES(4, 6)), o = buffer_of(ctx, VALUES(1, 2));
    REQUIRE(dml.CalcOutputGradient(ctx, t, o, t, IDENTITY, 2) && holds(ctx, t, VALUES(3, 4)));
    REQUIRE(!dml.FeedForward(ctx, buffer_of(ctx, 6, NULL), o, o, 2, IDENTITY));
    REQUIRE(holds(ctx, o, VALUES(1, 2)));

    const int gates = buffer_of(ctx, VALUES(1, 1, 0.5, 1)), memory = buffer_of(ctx, VALUES(20, 0));
    const int hidden = buffer_of(ctx, VALUES(9)), cache = buffer_of(ctx, 1, NULL);
    REQUIRE(dml.LSTMState(ctx, gates, memory, hidden, cache, hidden, 1));
    REQUIRE(holds(ctx, hidden, VALUES(0.5)) && holds(ctx, cache, VALUES(9)));
    REQUIRE(holds(ctx, memory, VALUES(21, 20)));
}

/* More groups of threads than one Direct3D dispatch takes. */
static void a_long_buffer_is_done_whole(DmlHandle ctx) {
    enum { LENGTH = 65536 * 64 + 3 };
    double *values = malloc(LENGTH * sizeof *values);
    REQUIRE(values);
    for (int i = 0; i < LENGTH; i++)
        values[i] = i;
    const int t = buffer_of(ctx, LENGTH, values), o = buffer_of(ctx, LENGTH, NULL);
    REQUIRE(dml.CalcOutputGradient(ctx, o, t, o, IDENTITY, LENGTH));
    REQUIRE(dml.BufferRead(ctx, o, values, LENGTH));
    for (int i = 0; i < LENGTH; i++)
        REQUIRE(values[i] == -i);
    free(values);
    dml.BufferFree(ctx, t);
    dml.BufferFree(ctx, o);
}

void check_limits(DmlHandle ctx) {
    weights_stop_at_a_million(ctx);
    activations_saturate_without_nan(ctx);
    small_signals_survive(ctx);
    every_tied_maximum_gets_the_gradient(ctx);
    buffers_are_shared_only_where_no_threads_race(ctx);
    a_long_buffer_is_done_whole(ctx);
}
