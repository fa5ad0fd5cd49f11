/* A module of LLVM 3.7 with one defined function. Its parts may be added in any order: values are
 * numbered only when it is written. */
#ifndef CLC_DXIL_LLVM_H
#define CLC_DXIL_LLVM_H

#include "base/map.h"
#include "dxil/bitstream.h"

typedef uint32_t llvm_type;
typedef uint32_t llvm_node; /* of metadata; 0 is null */

/* A kind << LLVM_KIND_SHIFT | an index. It can stand among a record's operands as it is. */
typedef uint64_t llvm_value;
enum { LLVM_GLOBAL = 1, LLVM_FUNCTION, LLVM_CONSTANT, LLVM_RESULT, LLVM_KIND_SHIFT = 32 };

/* Operands are relative to their instruction, unless marked. */
#define LLVM_ABSOLUTE(value) ((value) | (uint64_t)1 << 40)
#define LLVM_SIGNED(value) ((value) | (uint64_t)1 << 41)

/* The codes of records, from LLVM's "Bitcode File Format". */
enum {
    LLVM_VOID = 2,
    LLVM_FLOAT = 3,
    LLVM_INTEGER = 7,
    LLVM_POINTER = 8,
    LLVM_ARRAY = 11,
    LLVM_VECTOR = 12,
    LLVM_METADATA = 16,
    LLVM_TUPLE = 18,
    LLVM_STRUCT = 20,
    LLVM_SIGNATURE = 21
};
enum { LLVM_UNDEFINED = 3, LLVM_WHOLE = 4, LLVM_REAL = 6, LLVM_DATA = 22 };
enum {
    LLVM_BINARY = 2,
    LLVM_CAST = 3,
    LLVM_RETURN = 10,
    LLVM_BRANCH = 11,
    LLVM_PHI = 16,
    LLVM_ALLOCA = 19,
    LLVM_LOAD = 20,
    LLVM_EXTRACT = 26,
    LLVM_COMPARE = 28,
    LLVM_SELECT = 29,
    LLVM_CALL = 34,
    LLVM_ATOMIC = 38,
    LLVM_ELEMENT = 43,
    LLVM_STORE = 44,
    LLVM_EXCHANGE = 46
};

/* What a declared function may do. */
typedef enum { LLVM_DEFINED, LLVM_WRITES, LLVM_PURE, LLVM_READS, LLVM_CONVERGES } llvm_effects;

typedef struct llvm_record {
    uint32_t code, count;
    uint64_t *operands;
    const char *name;
    llvm_type type;  /* of a constant */
    bool has_result; /* of an instruction */
} llvm_record;

typedef struct llvm_list {
    llvm_record *records;
    uint32_t count;
} llvm_list;

/* Start from one that has only its job. */
typedef struct llvm_module {
    clc_job *job;
    llvm_list types, globals, functions, constants, instructions, nodes, named_nodes;
    uint32_t result_count, block_count;
    clc_map known_constants;
} llvm_module;

/* `name` is for a struct, and otherwise NULL. */
llvm_type llvm_type_of(llvm_module *module, uint32_t code, const char *name, uint32_t count,
                       const uint64_t *operands);

/* Readers look up the type of each pointer that a record makes, so it must have been asked for. */
llvm_type llvm_pointer_to(llvm_module *module, llvm_type type, uint32_t space);

/* `code` is LLVM_UNDEFINED, LLVM_WHOLE (the number sign-extended) or LLVM_REAL (its bits). */
llvm_value llvm_constant(llvm_module *module, llvm_type type, uint32_t code, uint64_t number);
llvm_value llvm_data(llvm_module *module, llvm_type type, const uint8_t *bytes, uint32_t words);

/* `contents` is a constant. */
llvm_value llvm_global(llvm_module *module, const char *name, llvm_type type, uint32_t space,
                       bool is_constant, llvm_value contents);

/* Adds it if it is new. */
llvm_value llvm_function(llvm_module *module, const char *name, llvm_type type,
                         llvm_effects effects);

/* Returns the result, if it has one. */
llvm_value llvm_add(llvm_module *module, uint32_t code, bool has_result, uint32_t count,
                    const uint64_t *operands);

llvm_node llvm_text(llvm_module *module, const char *text);
llvm_node llvm_wrap(llvm_module *module, llvm_type type, llvm_value value);
llvm_node llvm_group(llvm_module *module, uint32_t count, const uint64_t *nodes);
void llvm_name(llvm_module *module, const char *name, llvm_node node);

bitstream llvm_write(const llvm_module *module);

#endif
