/* Builds a program from primitives. Operations on constants are done at once, equal ones are made
 * once, and those that no output needs are dropped. */
#ifndef KW_FORMULA_CODE_H
#define KW_FORMULA_CODE_H

#include "formula/graph.h"
#include "formula/program.h"

typedef struct kw_code {
    kw_graph graph;
    kw_type type;
    kw_id region; /* the RARE that is open, or 0 */
} kw_code;

kw_code kw_code_start(kw_workshop *shop, kw_type type);

/* Any primitive but RARE and PATCH. The operands that it lacks are 0. */
kw_id kw_code_make(kw_code *code, kw_op op, kw_id a, kw_id b, kw_id c, uint64_t immediate);

static inline kw_id kw_code_leaf(kw_code *code, kw_op op, uint64_t immediate) {
    return kw_code_make(code, op, 0, 0, 0, immediate);
}

static inline kw_id kw_code_number(kw_code *code, double value) {
    return kw_code_leaf(code, KW_OP_CONSTANT, kw_number_bits(code->type, value));
}

/* Whether the value is a constant, and which. */
bool kw_code_is_number(const kw_code *code, kw_id id, double *value);

/* What is made between these two calls is the slow path, which gives `rare` where `mask` holds.
 * Nothing else of it may be used afterwards. */
void kw_code_open_rare(kw_code *code, kw_id mask);
kw_id kw_code_close_rare(kw_code *code, kw_id mask, kw_id rare, kw_id usual);

/* A program that outlasts the job. Each root is replaced by its position, and the first
 * KW_MOST_OUTPUTS are the outputs. The counts of inputs and the like are left to the caller. */
kw_program *kw_code_finish(const kw_code *code, kw_id *roots, int32_t root_count);

#endif
