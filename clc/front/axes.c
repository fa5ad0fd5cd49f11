/* OpenCL defines get_local_size(3) and its like, but the translator makes them an extraction out of
 * bounds, which is not valid SPIR-V. Each becomes a copy of a new constant. */
#include <string.h>

#include "front/front.h"

enum { CONSTANT_WORDS = 5 };

spv_module clc_mend_axes(clc_job *job, const spv_module *module) {
    const uint32_t head = module->functions, tail = module->count - head;
    uint32_t *body = NULL, *constants = NULL, count = 0, bound = module->bound;
    SPV_EACH (op, job, module, head, module->count) {
        if (op.code != SpvOpCompositeExtract || op.count != 2 || op.operands[1] < 3) continue;
        const int beyond = spv_beyond_the_axes(job, module, op.operands[0]);
        if (beyond < 0) continue;
        if (!body) body = memcpy(clc_take(job, tail, 4), module->words + head, 4 * (size_t)tail);
        const uint32_t constant[] = {CONSTANT_WORDS << SpvWordCountShift | SpvOpConstant, op.type,
                                     bound, (uint32_t)beyond, 0};
        for (uint32_t i = 0; i < CONSTANT_WORDS; i++)
            CLC_APPEND(job, constants, count, constant[i]);
        /* x | x, which is as long as the instruction that it replaces. */
        const uint32_t copy[] = {5 << SpvWordCountShift | SpvOpBitwiseOr, op.type, op.result, bound,
                                 bound};
        memcpy(body + op.position - head, copy, sizeof copy);
        bound++;
    }
    if (!body) return *module;
    uint32_t *words =
        memcpy(clc_take(job, module->count + count, 4), module->words, 4 * (size_t)head);
    memcpy(words + head, constants, 4 * (size_t)count);
    memcpy(words + head + count, body, 4 * (size_t)tail);
    words[SPV_BOUND_WORD] = bound;
    return spv_read(job, words, 4 * (size_t)(module->count + count), clc_take);
}
