#include "dxil/llvm.h"

#include <string.h>

enum { GLOBAL_RECORD = 7, FUNCTION_RECORD = 8 };
enum { TEXT_NODE = 1, VALUE_NODE = 2, GROUP_NODE = 3 };
enum { EXTERNAL = 0, INTERNAL = 3, ALIGNED_TO_4 = 3 };

/* `operands` may be NULL, to fill them in later. */
static llvm_record *append(llvm_module *module, llvm_list *list, uint32_t code, const char *name,
                           uint32_t count, const uint64_t *operands) {
    uint64_t *copy = clc_take(module->job, count, sizeof *copy);
    if (operands) memcpy(copy, operands, count * sizeof *copy);
    CLC_APPEND(module->job, list->records, list->count,
               (llvm_record){code, count, copy, .name = name});
    return &list->records[list->count - 1];
}

static llvm_value value_at(uint64_t kind, uint32_t index) {
    return kind << LLVM_KIND_SHIFT | index;
}

llvm_type llvm_type_of(llvm_module *module, uint32_t code, const char *name, uint32_t count,
                       const uint64_t *operands) {
    for (llvm_type type = 0; type < module->types.count; type++) {
        const llvm_record *known = &module->types.records[type];
        if (known->code == code && known->count == count &&
            (name ? strcmp(name, known->name) == 0
                  : !count || memcmp(operands, known->operands, count * sizeof *operands) == 0))
            return type;
    }
    append(module, &module->types, code, name, count, operands);
    return module->types.count - 1;
}

llvm_type llvm_pointer_to(llvm_module *module, llvm_type type, uint32_t space) {
    return llvm_type_of(module, LLVM_POINTER, NULL, NUMBERS(type, space));
}

llvm_value llvm_constant(llvm_module *module, llvm_type type, uint32_t code, uint64_t number) {
    void **known = clc_map_at(module->job, &module->known_constants, type << 8 | code, number);
    if (!*known) {
        /* An integer's sign goes in the lowest bit. */
        if (code == LLVM_WHOLE) number = number >> 63 ? (0 - number) << 1 | 1 : number << 1;
        append(module, &module->constants, code, NULL, code != LLVM_UNDEFINED, &number)->type =
            type;
        *known = (void *)(uintptr_t)module->constants.count;
    }
    return value_at(LLVM_CONSTANT, (uint32_t)(uintptr_t)*known - 1);
}

llvm_value llvm_data(llvm_module *module, llvm_type type, const uint8_t *bytes, uint32_t words) {
    llvm_record *record = append(module, &module->constants, LLVM_DATA, NULL, words, NULL);
    record->type = type;
    for (uint32_t i = 0; i < words; i++)
        memcpy(&record->operands[i], bytes + 4 * (size_t)i, 4);
    return value_at(LLVM_CONSTANT, module->constants.count - 1);
}

llvm_value llvm_global(llvm_module *module, const char *name, llvm_type type, uint32_t space,
                       bool is_constant, llvm_value contents) {
    const uint32_t explicit_type = 2;
    llvm_pointer_to(module, type, space);
    append(module, &module->globals, GLOBAL_RECORD, name,
           NUMBERS(type, space << 2 | explicit_type | is_constant, LLVM_ABSOLUTE(contents + 1),
                   is_constant ? INTERNAL : EXTERNAL, ALIGNED_TO_4, 0));
    return value_at(LLVM_GLOBAL, module->globals.count - 1);
}

llvm_value llvm_function(llvm_module *module, const char *name, llvm_type type,
                         llvm_effects effects) {
    for (uint32_t i = 0; i < module->functions.count; i++)
        if (strcmp(module->functions.records[i].name, name) == 0) return value_at(LLVM_FUNCTION, i);
    llvm_pointer_to(module, type, 0);
    append(
        module, &module->functions, FUNCTION_RECORD, name,
        NUMBERS(type, 0, effects != LLVM_DEFINED, EXTERNAL, effects, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
    return value_at(LLVM_FUNCTION, module->functions.count - 1);
}

llvm_value llvm_add(llvm_module *module, uint32_t code, bool has_result, uint32_t count,
                    const uint64_t *operands) {
    append(module, &module->instructions, code, NULL, count, operands)->has_result = has_result;
    return has_result ? value_at(LLVM_RESULT, module->result_count++) : 0;
}

llvm_node llvm_text(llvm_module *module, const char *text) {
    append(module, &module->nodes, TEXT_NODE, text, 0, NULL);
    return module->nodes.count;
}

llvm_node llvm_wrap(llvm_module *module, llvm_type type, llvm_value value) {
    append(module, &module->nodes, VALUE_NODE, NULL, NUMBERS(type, LLVM_ABSOLUTE(value)));
    return module->nodes.count;
}

llvm_node llvm_group(llvm_module *module, uint32_t count, const uint64_t *nodes) {
    append(module, &module->nodes, GROUP_NODE, NULL, count, nodes);
    return module->nodes.count;
}

void llvm_name(llvm_module *module, const char *name, llvm_node node) {
    append(module, &module->named_nodes, 0, name, NUMBERS(node - 1));
}
