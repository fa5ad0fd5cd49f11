/* What the parts of the DXIL writer share. */
#ifndef CLC_DXIL_SHADER_H
#define CLC_DXIL_SHADER_H

#include "dxil/llvm.h"
#include "kernel.h"

enum { DX_MAJOR = 6, DX_MINOR = 1 };

typedef enum { DX_SRV, DX_UAV, DX_CBV, DX_SAMPLER, DX_CLASSES } dx_class;

/* Only those that the code uses are declared. */
typedef struct dx_resource {
    uint32_t id; /* its register */
    clc_shape shape;
    clc_element element;
    llvm_value handle;
    const ir_block *block; /* where `handle` was made */
} dx_resource;

typedef struct dx_array {
    llvm_value pointer; /* 0 until it is used */
    llvm_type type;
} dx_array;

typedef struct dx_shader {
    clc_kernel *kernel;
    clc_job *job;
    llvm_module module;
    llvm_type i32, f32;
    ir_block *block;
    dx_resource *resources[DX_CLASSES];
    uint32_t resource_counts[DX_CLASSES];
    dx_array private_words, local_words, *tables;
    bool has_longs, loads_typed_uav;
} dx_shader;

/* calls.c. A type is a letter: v void, 1 i1, b i8, i i32, l i64, f float, h a handle, and for
 * results with parts I and F (a texel), C (a row of constants), D (sizes). */
llvm_type dx_type(dx_shader *shader, char letter);
llvm_type dx_integer_type(dx_shader *shader, uint32_t bits);
llvm_value dx_integer(dx_shader *shader, uint32_t bits, uint64_t number);
llvm_value dx_undefined(dx_shader *shader, char letter);
llvm_value dx_cast(dx_shader *shader, uint32_t how, llvm_value value, llvm_type type);
llvm_value dx_extract(dx_shader *shader, llvm_value tuple, uint32_t index);

/* Calls the operation `name`. `types` has the result's letter, then those after the opcode's. */
llvm_value dx_call(dx_shader *shader, const char *name, uint32_t opcode, const char *types,
                   llvm_effects effects, const llvm_value *arguments);

/* instructions.c */
llvm_value dx_as_integer(dx_shader *shader, ir_value *value);
llvm_value dx_as_float(dx_shader *shader, ir_value *value);
void dx_write_body(dx_shader *shader);

/* accesses.c: whatever touches memory or a resource. */
void dx_declare_private_memory(dx_shader *shader);
llvm_value dx_input(dx_shader *shader, uint32_t buffer, uint32_t index);
llvm_value dx_access(dx_shader *shader, ir_value *value);

/* metadata.c */
void dx_write_metadata(dx_shader *shader, llvm_value function, llvm_type type);
bool dx_has_many_uavs(const dx_shader *shader);

/* digest.c: the container's signature, of what follows it. */
void dx_digest(const uint8_t *bytes, uint32_t size, uint32_t digest[4]);

#endif
