#include <stdbool.h>
#include <string.h>

#define SPV_ENABLE_UTILITY_CODE
#include "spirv/module.h"

/* The header has only an inline definition, and this makes it external. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
extern void SpvHasResultAndType(SpvOp opcode, bool *hasResult, bool *hasResultType);

enum { MOST_IDS = 0x3FFFFF }; /* the specification's limit */

void spv_damaged(clc_job *job, const char *what) {
    clc_give_up(job, "the SPIR-V is damaged: %s", what);
}

spv_op spv_at(clc_job *job, const spv_module *module, uint32_t position) {
    if (position >= module->count) spv_damaged(job, "it ends too soon");
    const uint32_t *words = module->words + position, length = words[0] >> SpvWordCountShift;
    spv_op op = {.job = job, .code = words[0] & SpvOpCodeMask, .position = position};
    bool has_result, has_type;
    SpvHasResultAndType(op.code, &has_result, &has_type);
    const uint32_t head = 1 + has_type + has_result;
    if (length < head || length > module->count - position)
        spv_damaged(job, "an instruction has the wrong length");
    op.type = has_type ? words[1] : 0;
    op.result = has_result ? words[head - 1] : 0;
    if (has_result && (op.result == 0 || op.result >= module->bound))
        spv_damaged(job, "an id is out of bounds");
    op.operands = words + head;
    op.count = length - head;
    op.next = position + length;
    return op;
}

uint32_t spv_operand(const spv_op *op, uint32_t index) {
    if (index >= op->count) spv_damaged(op->job, "an instruction lacks an operand");
    return op->operands[index];
}

const char *spv_string(const spv_op *op, uint32_t index) {
    if (index >= op->count || !memchr(op->operands + index, 0, 4 * (size_t)(op->count - index)))
        spv_damaged(op->job, "a string has no end");
    return (const char *)(op->operands + index);
}

uint64_t spv_literal(const spv_op *op) {
    if (op->code == SpvOpConstantNull) return 0;
    if (op->code != SpvOpConstant && op->code != SpvOpSpecConstant)
        spv_damaged(op->job, "a constant was expected");
    return spv_operand(op, 0) | (op->count > 1 ? (uint64_t)op->operands[1] << 32 : 0);
}

static spv_id *entry_of(clc_job *job, const spv_module *module, uint32_t id) {
    if (id == 0 || id >= module->bound) spv_damaged(job, "an id is out of bounds");
    return &module->ids[id];
}

const spv_id *spv_about(clc_job *job, const spv_module *module, uint32_t id) {
    return entry_of(job, module, id);
}

spv_op spv_definition(clc_job *job, const spv_module *module, uint32_t id) {
    const uint32_t position = spv_about(job, module, id)->definition;
    if (!position) spv_damaged(job, "an id has no definition");
    return spv_at(job, module, position);
}

spv_op spv_expect(clc_job *job, const spv_module *module, uint32_t id, SpvOp code) {
    const spv_op op = spv_definition(job, module, id);
    if (op.code != code) spv_damaged(job, "an id is of the wrong kind");
    return op;
}

const char *spv_name(clc_job *job, const spv_module *module, uint32_t id) {
    const uint32_t position = spv_about(job, module, id)->name;
    return position ? (const char *)(module->words + position) : "";
}

static void note_decoration(const spv_module *module, const spv_op *op) {
    spv_id *id = entry_of(op->job, module, spv_operand(op, 0));
    switch (spv_operand(op, 1)) {
    case SpvDecorationCPacked: id->flags |= SPV_PACKED; break;
    case SpvDecorationSaturatedConversion: id->flags |= SPV_SATURATED; break;
    case SpvDecorationFuncParamAttr:
        if (spv_operand(op, 2) == SpvFunctionParameterAttributeByVal) id->flags |= SPV_BY_VALUE;
        break;
    case SpvDecorationFPRoundingMode:
        id->flags |= SPV_ROUNDED;
        id->rounding = spv_operand(op, 2) & 3;
        break;
    case SpvDecorationBuiltIn:
        id->flags |= SPV_BUILT_IN;
        id->built_in = (uint16_t)spv_operand(op, 2);
        break;
    case SpvDecorationAlignment: id->alignment = clc_align_at(1 << 16, spv_operand(op, 2)); break;
    case SpvDecorationLinkageAttributes: {
        const uint32_t linkage = spv_operand(op, 2 + spv_string_words(spv_string(op, 2)));
        id->flags |= linkage == SpvLinkageTypeImport ? SPV_IMPORTED : SPV_EXPORTED;
        id->name = op->position + 3;
        break;
    }
    default: break;
    }
}

static void note_group(const spv_module *module, const spv_op *op) {
    const spv_id group = *entry_of(op->job, module, spv_operand(op, 0));
    for (uint32_t i = 1; i < op->count; i++) {
        spv_id *id = entry_of(op->job, module, op->operands[i]);
        id->flags |= group.flags;
        id->rounding |= group.rounding;
        if (group.alignment) id->alignment = group.alignment;
    }
}

static void note(spv_module *module, const spv_op *op) {
    if (op->result) {
        if (module->ids[op->result].definition) spv_damaged(op->job, "an id is defined twice");
        module->ids[op->result].definition = op->position;
    }
    switch (op->code) {
    case SpvOpName:
        spv_string(op, 1);
        entry_of(op->job, module, op->operands[0])->name = op->position + 2;
        break;
    case SpvOpDecorate: note_decoration(module, op); break;
    case SpvOpGroupDecorate: note_group(module, op); break;
    case SpvOpMemoryModel:
        if (spv_operand(op, 0) != SpvAddressingModelPhysical64)
            clc_give_up(op->job, "the SPIR-V is not for OpenCL with 64-bit pointers");
        break;
    case SpvOpFunction:
        if (op->position < module->functions) module->functions = op->position;
        break;
    default: break;
    }
}

spv_module spv_read(clc_job *job, const uint32_t *words, size_t bytes,
                    void *(*allocate)(clc_job *, size_t, size_t)) {
    if (!words || bytes % 4 || bytes / 4 < SPV_HEADER_WORDS || bytes > INT32_MAX ||
        words[0] != SpvMagicNumber || words[SPV_BOUND_WORD] > MOST_IDS)
        spv_damaged(job, "its header or its size is wrong");
    spv_module module = {words, (uint32_t)(bytes / 4), words[SPV_BOUND_WORD], 0, NULL};
    module.functions = module.count;
    module.ids = allocate(job, module.bound, sizeof(spv_id));
    SpvOp last = SpvOpNop;
    SPV_EACH (op, job, &module, SPV_HEADER_WORDS, module.count) {
        note(&module, &op);
        last = op.code;
    }
    if (module.functions < module.count && last != SpvOpFunctionEnd)
        spv_damaged(job, "it ends too soon");
    return module;
}

bool spv_find_mode(clc_job *job, const spv_module *module, uint32_t function, SpvExecutionMode mode,
                   spv_op *found) {
    SPV_EACH (op, job, module, SPV_HEADER_WORDS, module->functions) {
        if (op.code == SpvOpName || op.code == SpvOpDecorate) break; /* past their section */
        if (op.code == SpvOpExecutionMode && spv_operand(&op, 0) == function &&
            spv_operand(&op, 1) == mode) {
            *found = op;
            return true;
        }
    }
    return false;
}

int spv_beyond_the_axes(clc_job *job, const spv_module *module, uint32_t id) {
    const spv_op op = spv_definition(job, module, id);
    if (op.code != SpvOpLoad) return -1;
    const spv_id *variable = spv_about(job, module, spv_operand(&op, 0));
    if (!(variable->flags & SPV_BUILT_IN)) return -1;
    const SpvBuiltIn which = variable->built_in;
    return which == SpvBuiltInNumWorkgroups || which == SpvBuiltInWorkgroupSize ||
           which == SpvBuiltInEnqueuedWorkgroupSize || which == SpvBuiltInGlobalSize;
}

uint32_t spv_parameters(clc_job *job, const spv_module *module, uint32_t function, spv_op **list,
                        uint32_t *body) {
    uint32_t count = 0;
    *list = NULL;
    for (*body = spv_expect(job, module, function, SpvOpFunction).next;;) {
        const spv_op op = spv_at(job, module, *body);
        if (op.code == SpvOpFunctionParameter)
            CLC_APPEND(job, *list, count, op);
        else if (op.code != SpvOpLine && op.code != SpvOpNoLine)
            return count;
        *body = op.next;
    }
}
