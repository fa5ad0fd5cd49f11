/* The inside of a generated loop, before it has registers: the program, once for each of a few
 * vectors and rows, in the primitives that a machine has. */
#ifndef KW_DEVICES_CPU_JIT_BODY_H
#define KW_DEVICES_CPU_JIT_BODY_H

#include "devices/cpu/jit/machine.h"

typedef struct kw_unroll {
    int32_t rows, vectors;
    /* So many copies go through the program side by side, and hide each other's delays. */
    int32_t abreast;
} kw_unroll;

typedef enum {
    KW_LIFE_PASSING,   /* lives within one round of the loop over lanes */
    KW_LIFE_INVARIANT, /* is the same in every round */
    KW_LIFE_CARRIED    /* goes from round to round, and at last to KW_AREA_OUT */
} kw_lifetime;

typedef struct kw_value {
    kw_lifetime lifetime;
    kw_home home;  /* KW_AREA_SPILL, with no index yet, for an intermediate result */
    int32_t reads; /* outside rare regions */
} kw_value;

enum {
    KW_ACTION_COPY = KW_OP_COUNT,
    KW_ACTION_NONE, /* its result is not used */
    KW_NO_VALUE = -1,
    KW_NEVER_READ = INT32_MAX
};

/* A machine's operation, or a copy. KW_OP_RARE opens a region and KW_OP_PATCH, which here has no
 * operands, closes it. A value may be written more than once. */
typedef struct kw_action {
    int32_t op, immediate;
    int32_t result, operands[3];       /* values, or KW_NO_VALUE */
    int32_t result_read, next_read[3]; /* the position of the next action that reads each */
} kw_action;

typedef struct kw_body {
    kw_unroll unroll;
    kw_value *values;
    kw_action *actions;
    int32_t value_count;
    /* The actions of a round. Totals have a second list, for one vector that may be partial. */
    kw_range round, tail;
    int32_t passing; /* the most such values that live at once, rare regions aside */
    int32_t carried;
} kw_body;

/* Emits the pool that all of a loop's bodies share. */
void kw_emit_constants(kw_emitter *out);

/* False if memory ran out. The body must be freed either way. */
bool kw_body_init(kw_body *body, const kw_loop *loop, kw_unroll unroll);
void kw_body_free(kw_body *body);

#endif
