#include "spirv/prune.h"

#include <string.h>

/* Marks each id that the wanted functions, and those that they call, define. */
static void mark_functions(clc_job *job, const spv_module *module, bool (*is_wanted)(const char *),
                           bool *is_kept) {
    uint32_t *functions = NULL, count = 0;
    SPV_EACH (op, job, module, module->functions, module->count)
        if (op.code == SpvOpFunction && is_wanted(spv_name(job, module, op.result)))
            CLC_APPEND(job, functions, count, op.result);
    for (uint32_t next = 0; next < count; next++) {
        const uint32_t first = spv_expect(job, module, functions[next], SpvOpFunction).position;
        if (is_kept[functions[next]]) continue;
        SPV_EACH (op, job, module, first, module->count) {
            if (op.code == SpvOpFunctionEnd) break;
            is_kept[op.result] = true;
            if (op.code == SpvOpFunctionCall)
                CLC_APPEND(job, functions, count, spv_operand(&op, 0));
        }
    }
}

uint32_t *spv_prune(clc_job *job, const spv_module *module, bool (*is_wanted)(const char *name),
                    size_t *bytes) {
    bool *is_kept = clc_take(job, module->bound, sizeof *is_kept), is_in_kept = true;
    mark_functions(job, module, is_wanted, is_kept);
    uint32_t *words = clc_take(job, module->count, sizeof *words), count = SPV_HEADER_WORDS;
    memcpy(words, module->words, count * sizeof *words);
    SPV_EACH (op, job, module, SPV_HEADER_WORDS, module->count) {
        if (op.code == SpvOpFunction) is_in_kept = is_kept[op.result];
        const bool is_note = op.code == SpvOpName || op.code == SpvOpDecorate;
        if (!is_in_kept || (is_note && !is_kept[op.operands[0]] &&
                            module->ids[op.operands[0]].definition >= module->functions))
            continue;
        memcpy(words + count, module->words + op.position, (op.next - op.position) * sizeof *words);
        count += op.next - op.position;
    }
    *bytes = count * sizeof *words;
    return words;
}
