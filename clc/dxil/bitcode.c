/* Writes a module as bitcode. */
#include "dxil/llvm.h"

enum {
    MODULE_BLOCK = 8,
    ATTRIBUTE_BLOCK,
    ATTRIBUTE_GROUP_BLOCK,
    CONSTANT_BLOCK,
    FUNCTION_BLOCK,
    SYMBOL_BLOCK = 14,
    METADATA_BLOCK,
    TYPE_BLOCK = 17
};
/* Each of these records belongs to one kind of block. */
enum {
    VERSION = 1,
    TRIPLE = 2,
    DATA_LAYOUT = 3,
    ATTRIBUTE_SET = 2,
    ATTRIBUTE_GROUP = 3,
    TYPE_COUNT = 1,
    STRUCT_NAME = 19,
    SET_TYPE = 1,
    NODE_NAME = 4,
    NAMED_NODE = 10,
    SYMBOL = 1,
    BLOCK_COUNT = 1
};

typedef struct writer {
    const llvm_module *module;
    bitstream stream;
    uint32_t first[LLVM_RESULT + 1]; /* the number of each kind's first value */
    uint32_t next_result;
} writer;

static uint64_t encoded(const writer *self, uint64_t operand) {
    const uint8_t kind = (uint8_t)(operand >> LLVM_KIND_SHIFT);
    if (!kind) return operand;
    const int64_t number = self->first[kind] + (uint32_t)operand, back = self->next_result - number;
    if (operand == LLVM_ABSOLUTE(operand)) return (uint64_t)number;
    if (operand != LLVM_SIGNED(operand)) return (uint64_t)back;
    return back < 0 ? (uint64_t)-back << 1 | 1 : (uint64_t)back << 1;
}

static void write_record(writer *self, const llvm_record *record) {
    bits_start(&self->stream, record->code, record->count);
    for (uint32_t i = 0; i < record->count; i++)
        bits_operand(&self->stream, encoded(self, record->operands[i]));
    self->next_result += record->has_result;
}

static void write_list(writer *self, const llvm_list *list) {
    for (uint32_t i = 0; i < list->count; i++)
        write_record(self, &list->records[i]);
}

/* A set for each of llvm_effects, in order. */
static void write_attributes(bitstream *stream) {
    enum { NO_DUPLICATE = 12, NO_UNWIND = 18, READ_NONE = 20, READ_ONLY = 21 };
    static const uint64_t SECOND[] = {
        [LLVM_PURE] = READ_NONE, [LLVM_READS] = READ_ONLY, [LLVM_CONVERGES] = NO_DUPLICATE};
    bits_enter(stream, ATTRIBUTE_GROUP_BLOCK);
    for (uint32_t set = LLVM_WRITES; set <= LLVM_CONVERGES; set++)
        bits_record(stream, ATTRIBUTE_GROUP, SECOND[set] ? 6 : 4,
                    (uint64_t[]){set, UINT32_MAX, 0, NO_UNWIND, 0, SECOND[set]}, "");
    bits_leave(stream);
    bits_enter(stream, ATTRIBUTE_BLOCK);
    for (uint32_t set = LLVM_WRITES; set <= LLVM_CONVERGES; set++)
        bits_record(stream, ATTRIBUTE_SET, NUMBERS(set), "");
    bits_leave(stream);
}

static void write_types(writer *self) {
    const llvm_list *types = &self->module->types;
    bits_enter(&self->stream, TYPE_BLOCK);
    bits_record(&self->stream, TYPE_COUNT, NUMBERS(types->count), "");
    for (const llvm_record *type = types->records; type < types->records + types->count; type++) {
        if (type->name) bits_record(&self->stream, STRUCT_NAME, 0, NULL, type->name);
        write_record(self, type);
    }
    bits_leave(&self->stream);
}

static void write_constants(writer *self) {
    const llvm_list *constants = &self->module->constants;
    bits_enter(&self->stream, CONSTANT_BLOCK);
    for (uint32_t i = 0; i < constants->count; i++) {
        const llvm_record *constant = &constants->records[i];
        if (i == 0 || constant->type != constant[-1].type)
            bits_record(&self->stream, SET_TYPE, NUMBERS(constant->type), "");
        bits_record(&self->stream, constant->code, constant->count, constant->operands, "");
    }
    bits_leave(&self->stream);
}

static void write_metadata(writer *self) {
    const llvm_list *nodes = &self->module->nodes, *named = &self->module->named_nodes;
    bits_enter(&self->stream, METADATA_BLOCK);
    for (const llvm_record *node = nodes->records; node < nodes->records + nodes->count; node++)
        if (node->name)
            bits_record(&self->stream, node->code, 0, NULL, node->name);
        else
            write_record(self, node);
    for (const llvm_record *node = named->records; node < named->records + named->count; node++) {
        bits_record(&self->stream, NODE_NAME, 0, NULL, node->name);
        bits_record(&self->stream, NAMED_NODE, node->count, node->operands, "");
    }
    bits_leave(&self->stream);
}

static void write_symbols(writer *self, const llvm_list *list, uint32_t first) {
    for (uint32_t i = 0; i < list->count; i++)
        bits_record(&self->stream, SYMBOL, NUMBERS(first + i), list->records[i].name);
}

bitstream llvm_write(const llvm_module *module) {
    writer self = {module, .stream = {.job = module->job}};
    bitstream *stream = &self.stream;
    self.first[LLVM_FUNCTION] = module->globals.count;
    self.first[LLVM_CONSTANT] = self.first[LLVM_FUNCTION] + module->functions.count;
    self.first[LLVM_RESULT] = self.next_result =
        self.first[LLVM_CONSTANT] + module->constants.count;

    bits_put(stream, 0xDEC04342, 32); /* "BC", 0xC0DE */
    bits_enter(stream, MODULE_BLOCK);
    bits_record(stream, VERSION, NUMBERS(1), "");
    write_attributes(stream);
    write_types(&self);
    bits_record(stream, TRIPLE, 0, NULL, "dxil-ms-dx");
    bits_record(stream, DATA_LAYOUT, 0, NULL,
                "e-m:e-p:32:32-i1:32-i8:32-i16:32-i32:32-i64:64-f16:32-f32:32-f64:64-n8:16:32:64");
    write_list(&self, &module->globals);
    write_list(&self, &module->functions);
    write_constants(&self);
    write_metadata(&self);
    bits_enter(stream, SYMBOL_BLOCK);
    write_symbols(&self, &module->globals, self.first[LLVM_GLOBAL]);
    write_symbols(&self, &module->functions, self.first[LLVM_FUNCTION]);
    bits_leave(stream);
    bits_enter(stream, FUNCTION_BLOCK);
    bits_record(stream, BLOCK_COUNT, NUMBERS(module->block_count), "");
    write_list(&self, &module->instructions);
    bits_leave(stream);
    bits_leave(stream);
    return self.stream;
}
