/* What the code generator needs from a processor. A machine knows its instructions and its general
 * registers; all choices, and the vector registers, are made above it. */
#ifndef KW_DEVICES_CPU_JIT_MACHINE_H
#define KW_DEVICES_CPU_JIT_MACHINE_H

#include "devices/cpu/formulas/pass.h"

typedef enum { KW_SYSTEM_V, KW_WIN64 } kw_convention;

/* Code on its way: first the pool of constants, then the instructions. */
typedef struct kw_emitter {
    const kw_loop *loop;
    kw_convention convention;
    uint8_t *bytes;
    int64_t length, capacity;
    bool failed;      /* memory ran out, and all from there on was dropped */
    kw_text *listing; /* gets a line for each instruction; may be NULL */
    int32_t labels;
    /* The stream and the splat whose addresses the machine has at hand, or -1. */
    int32_t stream, splat;
} kw_emitter;

void kw_emit(kw_emitter *out, const void *bytes, int64_t count);

/* Where a vector is in memory. Rows and vectors count from the loops' present position. */
typedef enum {
    KW_AREA_SPILL,  /* vector `index` of the scratch, past the machine's own part */
    KW_AREA_POOL,   /* vector `index` of the pool */
    KW_AREA_STREAM, /* of stream `index`, or of a tile's panel */
    KW_AREA_FOLD,
    KW_AREA_OUT,  /* the output's lanes, a tile's sums, or the totals: `vector` is their output */
    KW_AREA_TAIL, /* the mask of the lanes that are below the pass's count */
    /* These two are single numbers, which a load copies to all lanes. */
    KW_AREA_SCALAR,
    KW_AREA_SPLAT /* of splat `index`, or a tile's cell */
} kw_area;

typedef struct kw_home {
    int16_t area; /* a kw_area */
    int8_t row, vector;
    int32_t index;
} kw_home;

/* The pool opens with a tile's width of ones and a vector of zeros, for KW_AREA_TAIL. */

enum { KW_NO_REGISTER = -1, KW_MOST_REGISTERS = 32 };

/* An operand: a register, or else its home. */
typedef struct kw_source {
    int32_t reg;
    kw_home home;
} kw_source;

/* A loop or a region that has been opened. */
typedef struct kw_label {
    int32_t number;
    int64_t start; /* where its inside begins: just after the jump that leads past it */
} kw_label;

typedef struct kw_machine {
    int32_t registers;     /* of vectors */
    int64_t scratch_bytes; /* its own part */

    /* The two ends of a function that takes a `const kw_pass *`. */
    void (*enter)(kw_emitter *out);
    void (*leave)(kw_emitter *out);

    /* A loop that takes `rows` rows at a time, while so many are left. */
    kw_label (*open_rows)(kw_emitter *out, int32_t rows);
    void (*close_rows)(kw_emitter *out, int32_t rows, kw_label label);
    /* Within that, one that takes `vectors` vectors at a time, while any of their lanes is left, or
     * all if `whole`. A second carries on where the first stopped. A tile's takes a cell. */
    kw_label (*open_lanes)(kw_emitter *out, int32_t vectors, bool whole);
    void (*close_lanes)(kw_emitter *out, int32_t rows, int32_t vectors, bool whole, kw_label label);
    /* Code that runs only if some lane of the mask is true. */
    kw_label (*open_region)(kw_emitter *out, int32_t mask);
    void (*close_region)(kw_emitter *out, kw_label label);

    void (*move)(kw_emitter *out, int32_t to, kw_source from);
    void (*store)(kw_emitter *out, kw_home to, int32_t from);

    /* Bit i: operand i may be in memory, if it is a whole vector and no other operand is. */
    uint32_t (*memory_operands)(kw_op op);
    /* LOOKUP, arithmetic from ADD to MAX, bits, comparisons and SELECT. `to` may be an operand's
     * register, and no other changes. A mask's lanes are all ones or all zeros. */
    void (*operate)(kw_emitter *out, kw_op op, int32_t immediate, int32_t to,
                    const kw_source from[3]);
} kw_machine;

extern const kw_machine kw_machine_avx2, kw_machine_avx512, kw_machine_neon;

#endif
