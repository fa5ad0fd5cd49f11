/* DXIL's types, and calls of its operations. */
#include "dxil/shader.h"

enum { MOST_PARAMETERS = 12 };

llvm_type dx_integer_type(dx_shader *shader, uint32_t bits) {
    return llvm_type_of(&shader->module, LLVM_INTEGER, NULL, NUMBERS(bits));
}

llvm_type dx_type(dx_shader *shader, char letter) {
    llvm_module *module = &shader->module;
    const llvm_type i = shader->i32, f = shader->f32;
    switch (letter) {
    case 'i': return i;
    case 'f': return f;
    case '1': return dx_integer_type(shader, 1);
    case 'b': return dx_integer_type(shader, 8);
    case 'h': {
        const llvm_type pointer = llvm_pointer_to(module, dx_type(shader, 'b'), 0);
        return llvm_type_of(module, LLVM_STRUCT, "dx.types.Handle", NUMBERS(0, pointer));
    }
    case 'I':
        return llvm_type_of(module, LLVM_STRUCT, "dx.types.ResRet.i32", NUMBERS(0, i, i, i, i, i));
    case 'F':
        return llvm_type_of(module, LLVM_STRUCT, "dx.types.ResRet.f32", NUMBERS(0, f, f, f, f, i));
    case 'C':
        return llvm_type_of(module, LLVM_STRUCT, "dx.types.CBufRet.i32", NUMBERS(0, i, i, i, i));
    case 'D':
        return llvm_type_of(module, LLVM_STRUCT, "dx.types.Dimensions", NUMBERS(0, i, i, i, i));
    default: return llvm_type_of(module, LLVM_VOID, NULL, 0, NULL);
    }
}

llvm_value dx_integer(dx_shader *shader, uint32_t bits, uint64_t number) {
    const uint64_t sign = ir_sign_bit(bits);
    return llvm_constant(&shader->module, dx_integer_type(shader, bits), LLVM_WHOLE,
                         (number ^ sign) - sign);
}

llvm_value dx_undefined(dx_shader *shader, char letter) {
    return llvm_constant(&shader->module, dx_type(shader, letter), LLVM_UNDEFINED, 0);
}

llvm_value dx_cast(dx_shader *shader, uint32_t how, llvm_value value, llvm_type type) {
    return llvm_add(&shader->module, LLVM_CAST, true, NUMBERS(value, type, how));
}

llvm_value dx_extract(dx_shader *shader, llvm_value tuple, uint32_t index) {
    return llvm_add(&shader->module, LLVM_EXTRACT, true, NUMBERS(tuple, index));
}

llvm_value dx_call(dx_shader *shader, const char *name, uint32_t opcode, const char *types,
                   llvm_effects effects, const llvm_value *arguments) {
    uint64_t signature[3 + MOST_PARAMETERS] = {0, dx_type(shader, types[0]), shader->i32};
    uint64_t call[5 + MOST_PARAMETERS] = {0, 1 << 15}; /* the flag says that the type follows */
    uint32_t count = 0;
    for (; types[count + 1]; count++) {
        signature[3 + count] = dx_type(shader, types[count + 1]);
        call[5 + count] = arguments[count];
    }
    call[2] = llvm_type_of(&shader->module, LLVM_SIGNATURE, NULL, 3 + count, signature);
    call[3] = llvm_function(&shader->module, name, (llvm_type)call[2], effects);
    call[4] = dx_integer(shader, 32, opcode);
    return llvm_add(&shader->module, LLVM_CALL, types[0] != 'v', 5 + count, call);
}
