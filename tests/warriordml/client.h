/* A program's view of WarriorDML, which it loads by name. There is no cmocka here, since this also
 * runs on Windows: a failed check ends the program. */
#ifndef KW_TESTS_WARRIORDML_CLIENT_H
#define KW_TESTS_WARRIORDML_CLIENT_H

#include <stdbool.h>
#include <stdint.h>

#include "WarriorDML.h"
#include "base/compiler.h"

/* clang-format off */
#define EACH_FUNCTION(X) \
    X(Init) X(Shutdown) X(GetLastError) X(BufferCreate) X(BufferWrite) X(BufferRead) X(BufferFree) \
    X(FeedForward) X(CalcOutputGradient) X(CalcHiddenGradient) X(UpdateWeightsMomentum) \
    X(UpdateWeightsAdam) X(FeedForwardConv) X(CalcHiddenGradientConv) X(UpdateWeightsConvMomentum) \
    X(UpdateWeightsConvAdam) X(LSTMGates) X(LSTMState) X(LSTMGateGradient) X(LSTMWeightsGradient) \
    X(LSTMInputsGradient) X(LSTMUpdateWeightsAdam) X(LSTMUpdateWeightsMomentum) \
    X(FeedForwardProof) X(CalcInputGradientProof)
/* clang-format on */

typedef struct imports {
#define X(name) __typeof__(DML_##name) *(name);
    EACH_FUNCTION(X)
#undef X
} imports;

extern imports dml;

enum { IDENTITY = 3 }; /* an activation */

void load_library(const char *name);

_Noreturn void give_up(const char *format, ...) KW_PRINTF(1, 2);
#define REQUIRE(fact) ((fact) ? (void)0 : give_up("%s:%d: not so: %s", __FILE__, __LINE__, #fact))

/* In [-1, 1), and exact as an f32. */
double random_signed(uint64_t *seed);

/* A buffer of `values`, or of zeros if that is NULL. */
int buffer_of(DmlHandle ctx, int length, const double *values);

/* The tests. */
void check_functions(DmlHandle ctx);
void check_limits(DmlHandle ctx);
void check_refusals(DmlHandle ctx);
void check_buffers(DmlHandle ctx);
void check_networks(DmlHandle ctx);
void check_threads(DmlHandle ctx);

#endif
