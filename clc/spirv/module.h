/* The SPIR-V reader. It indexes a module without changing it, and trusts nothing in it: whatever is
 * out of bounds or of the wrong kind ends the job. */
#ifndef CLC_SPIRV_MODULE_H
#define CLC_SPIRV_MODULE_H

#include <spirv/unified1/spirv.h>

#include "base/job.h"

enum { SPV_VERSION_WORD = 1, SPV_BOUND_WORD = 3, SPV_HEADER_WORDS = 5 };

enum {
    SPV_PACKED = 1,
    SPV_BY_VALUE = 2,
    SPV_SATURATED = 4,
    SPV_ROUNDED = 8,
    SPV_BUILT_IN = 16,
    SPV_IMPORTED = 32,
    SPV_EXPORTED = 64
};

/* Positions count words from the module's start; 0 is none. */
typedef struct spv_id {
    uint32_t definition, name;
    uint32_t alignment; /* or 0 */
    uint16_t built_in;
    uint8_t rounding, flags;
} spv_id;

typedef struct spv_module {
    const uint32_t *words;
    uint32_t count, bound;
    uint32_t functions; /* the position of the first, or the end */
    spv_id *ids;
} spv_module;

/* One instruction. The operands are what follows its type and result, which are 0 if absent. */
typedef struct spv_op {
    clc_job *job;
    SpvOp code;
    uint32_t type, result;
    const uint32_t *operands;
    uint32_t count;
    uint32_t position, next;
} spv_op;

/* Borrows `words`. The index comes from `allocate`: clc_take or clc_keep. */
spv_module spv_read(clc_job *job, const uint32_t *words, size_t bytes,
                    void *(*allocate)(clc_job *, size_t, size_t));

_Noreturn void spv_damaged(clc_job *job, const char *what);

spv_op spv_at(clc_job *job, const spv_module *module, uint32_t position);

/* Walks the instructions that start in [first, end). */
#define SPV_EACH(op, job, module, first, end)                                                      \
    for (spv_op op = {.next = (first)};                                                            \
         (op).next < (end) && ((op) = spv_at(job, module, (op).next), true);)

const spv_id *spv_about(clc_job *job, const spv_module *module, uint32_t id);
spv_op spv_definition(clc_job *job, const spv_module *module, uint32_t id);

/* The same, for an id that must be defined by `code`. */
spv_op spv_expect(clc_job *job, const spv_module *module, uint32_t id, SpvOp code);

/* Its linkage name, or else its debug name, or else "". */
const char *spv_name(clc_job *job, const spv_module *module, uint32_t id);

uint32_t spv_operand(const spv_op *op, uint32_t index);

/* The string that starts at that operand. */
const char *spv_string(const spv_op *op, uint32_t index);

static inline uint32_t spv_string_words(const char *text) {
    return (uint32_t)__builtin_strlen(text) / 4 + 1;
}

/* The value of an OpConstant, or 0 for an OpConstantNull. */
uint64_t spv_literal(const spv_op *op);

/* Finds an execution mode of an entry point. */
bool spv_find_mode(clc_job *job, const spv_module *module, uint32_t function, SpvExecutionMode mode,
                   spv_op *found);

/* If `id` is a load of a work-item vector, its value past the third axis: 1 for a size, or 0 for an
 * id. Otherwise -1. */
int spv_beyond_the_axes(clc_job *job, const spv_module *module, uint32_t id);

/* A function's parameters, until the job ends. `*body` receives the position after them. */
uint32_t spv_parameters(clc_job *job, const spv_module *module, uint32_t function, spv_op **list,
                        uint32_t *body);

#endif
