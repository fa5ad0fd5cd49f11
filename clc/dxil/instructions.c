/* The function's body. A value's `mark` is the index of its LLVM result. That is a float if its
 * operation gives one, and is cast where it is used as the other kind. */
#include "dxil/shader.h"

enum {
    TRUNCATE,
    ZERO_EXTEND,
    SIGN_EXTEND,
    TO_UNSIGNED,
    TO_SIGNED,
    FROM_UNSIGNED,
    FROM_SIGNED,
    BIT_CAST = 11
};
enum { THREAD_GROUP_ID = 94, THREAD_ID_IN_GROUP = 95, BARRIER = 80 };

/* LLVM's operator, predicate or cast; or DXIL's opcode. */
static const uint8_t CODES[] = {[IR_ADD] = 0,
                                [IR_SUB] = 1,
                                [IR_MUL] = 2,
                                [IR_UDIV] = 3,
                                [IR_SDIV] = 4,
                                [IR_UREM] = 5,
                                [IR_SREM] = 6,
                                [IR_SHL] = 7,
                                [IR_SHR] = 8,
                                [IR_SAR] = 9,
                                [IR_AND] = 10,
                                [IR_OR] = 11,
                                [IR_XOR] = 12,
                                [IR_FADD] = 0,
                                [IR_FSUB] = 1,
                                [IR_FMUL] = 2,
                                [IR_FDIV] = 4,
                                [IR_EQ] = 32,
                                [IR_ULT] = 36,
                                [IR_SLT] = 40,
                                [IR_FEQ] = 1,
                                [IR_FLT] = 4,
                                [IR_FLE] = 5,
                                [IR_TRUNC] = TRUNCATE,
                                [IR_ZEXT] = ZERO_EXTEND,
                                [IR_SEXT] = SIGN_EXTEND,
                                [IR_F2U] = TO_UNSIGNED,
                                [IR_F2S] = TO_SIGNED,
                                [IR_U2F] = FROM_UNSIGNED,
                                [IR_S2F] = FROM_SIGNED,
                                [IR_COS] = 12,
                                [IR_SIN] = 13,
                                [IR_EXP2] = 21,
                                [IR_LOG2] = 23,
                                [IR_SQRT] = 24,
                                [IR_RSQRT] = 25,
                                [IR_RINT] = 26,
                                [IR_FLOOR] = 27,
                                [IR_CEIL] = 28,
                                [IR_CHOP] = 29,
                                [IR_COUNT_BITS] = 31,
                                [IR_LEADING_ZEROS] = 33,
                                [IR_FMAX] = 35,
                                [IR_FMIN] = 36};

static llvm_value result_of(const ir_value *value) {
    return (llvm_value)LLVM_RESULT << LLVM_KIND_SHIFT | value->mark;
}

static bool gives_float(const dx_shader *shader, const ir_value *value) {
    if (value->op != IR_PART)
        return (value->op >= IR_FADD && value->op <= IR_LOG2) || value->op == IR_S2F ||
               value->op == IR_U2F;
    const ir_value *tuple = value->args[0];
    return (tuple->op == IR_TEXEL_LOAD || tuple->op == IR_TEXEL_SAMPLE) &&
           shader->kernel->views[tuple->number].element == CLC_FLOATS;
}

static llvm_value read_leaf(dx_shader *shader, const ir_value *leaf) {
    if (leaf->op == IR_BUFFER) return dx_input(shader, 0, (uint32_t)leaf->number);
    if (leaf->op == IR_INPUT)
        return dx_input(shader, (uint32_t)(leaf->number >> 32), (uint32_t)leaf->number);
    const llvm_value axis = dx_integer(shader, 32, leaf->number);
    if (leaf->op == IR_GROUP_ID)
        return dx_call(shader, "dx.op.groupId.i32", THREAD_GROUP_ID, "ii", LLVM_PURE, &axis);
    return dx_call(shader, "dx.op.threadIdInGroup.i32", THREAD_ID_IN_GROUP, "ii", LLVM_PURE, &axis);
}

llvm_value dx_as_integer(dx_shader *shader, ir_value *value) {
    shader->has_longs |= value->bits == 64;
    if (ir_is_constant(value)) return dx_integer(shader, value->bits, value->number);
    /* A leaf is read once in each block that uses it, which keeps it out of registers. */
    if (ir_is_leaf(value) && value->block != shader->block) {
        value->block = shader->block;
        value->mark = (uint32_t)read_leaf(shader, value);
    }
    return gives_float(shader, value) ? dx_cast(shader, BIT_CAST, result_of(value), shader->i32)
                                      : result_of(value);
}

llvm_value dx_as_float(dx_shader *shader, ir_value *value) {
    if (ir_is_constant(value)) /* A denormal is flushed, as Direct3D would. */
        return llvm_constant(&shader->module, shader->f32, LLVM_REAL,
                             value->number & 0x7F800000 ? value->number
                                                        : value->number & 0x80000000);
    if (gives_float(shader, value)) return result_of(value);
    return dx_cast(shader, BIT_CAST, dx_as_integer(shader, value), shader->f32);
}

static llvm_value binary(dx_shader *shader, ir_op op, llvm_value a, llvm_value b) {
    const bool compares = (op >= IR_EQ && op <= IR_SLT) || op >= IR_FEQ;
    return llvm_add(&shader->module, compares ? LLVM_COMPARE : LLVM_BINARY, true,
                    NUMBERS(a, b, CODES[op]));
}

static llvm_value on_integers(dx_shader *shader, ir_value *value) {
    llvm_value x[3] = {0};
    for (uint32_t i = 0; i < value->count; i++)
        x[i] = dx_as_integer(shader, value->args[i]);
    const llvm_type type = dx_integer_type(shader, value->bits);
    switch (value->op) {
    case IR_ZEXT:
    case IR_SEXT:
    case IR_TRUNC: return dx_cast(shader, CODES[value->op], x[0], type);
    case IR_S2F:
    case IR_U2F: return dx_cast(shader, CODES[value->op], x[0], shader->f32);
    case IR_HIGH:
        return dx_cast(shader, TRUNCATE, binary(shader, IR_SHR, x[0], dx_integer(shader, 64, 32)),
                       type);
    case IR_PACK:
        x[0] = dx_cast(shader, ZERO_EXTEND, x[0], type);
        x[1] = dx_cast(shader, ZERO_EXTEND, x[1], type);
        return binary(shader, IR_OR, x[0],
                      binary(shader, IR_SHL, x[1], dx_integer(shader, 64, 32)));
    case IR_SELECT: return llvm_add(&shader->module, LLVM_SELECT, true, NUMBERS(x[1], x[2], x[0]));
    case IR_LEADING_ZEROS:
    case IR_COUNT_BITS:
        return dx_call(shader, "dx.op.unaryBits.i32", CODES[value->op], "ii", LLVM_PURE, x);
    default: return binary(shader, value->op, x[0], x[1]);
    }
}

static llvm_value on_floats(dx_shader *shader, ir_value *value) {
    llvm_value x[2] = {0};
    for (uint32_t i = 0; i < value->count; i++)
        x[i] = dx_as_float(shader, value->args[i]);
    const uint32_t code = CODES[value->op];
    if (value->op >= IR_F2S) return dx_cast(shader, code, x[0], shader->i32);
    if (value->count == 1) return dx_call(shader, "dx.op.unary.f32", code, "ff", LLVM_PURE, x);
    if (value->op == IR_FMIN || value->op == IR_FMAX)
        return dx_call(shader, "dx.op.binary.f32", code, "fff", LLVM_PURE, x);
    return binary(shader, value->op, x[0], x[1]);
}

static llvm_value write_value(dx_shader *shader, ir_value *value) {
    if (value->op >= IR_FADD && value->op <= IR_F2U) return on_floats(shader, value);
    if (value->op <= IR_U2F) return on_integers(shader, value);
    if (value->op == IR_PART)
        return dx_extract(shader, result_of(value->args[0]), (uint32_t)value->number);
    if (value->op != IR_BARRIER) return dx_access(shader, value);
    const llvm_value flags = dx_integer(shader, 32, value->number);
    return dx_call(shader, "dx.op.barrier", BARRIER, "vi", LLVM_CONVERGES, &flags);
}

/* Each phi's `number` points to its record's operands: its type, then a value and a block for each
 * predecessor. The predecessors fill those in, before or after the record is added. */
static uint64_t *operands_of(const ir_value *phi) {
    return (uint64_t *)(uintptr_t)phi->number;
}

static void feed_phis(dx_shader *shader, const ir_block *block, const ir_block *target) {
    if (!target || !target->phis) return;
    const uint32_t index = ir_source_index(target, block);
    IR_EACH (phi, target->phis) {
        llvm_value incoming = dx_as_integer(shader, phi->args[index]);
        /* vkd3d refuses a phi of itself, and assigns a block's phis one after another. */
        if (phi->args[index]->op == IR_PHI && target->position <= block->position)
            incoming = binary(shader, IR_OR, incoming, dx_integer(shader, phi->bits, 0));
        operands_of(phi)[1 + 2 * index] = LLVM_SIGNED(incoming);
        operands_of(phi)[2 + 2 * index] = block->position;
    }
}

static void write_block(dx_shader *shader, ir_block *block) {
    llvm_module *module = &shader->module;
    shader->block = block;
    IR_EACH (phi, block->phis) {
        operands_of(phi)[0] = dx_integer_type(shader, phi->bits);
        phi->mark =
            (uint32_t)llvm_add(module, LLVM_PHI, true, 1 + 2 * phi->count, operands_of(phi));
        phi->number =
            (uintptr_t)module->instructions.records[module->instructions.count - 1].operands;
    }
    IR_EACH (value, block->first)
        value->mark = (uint32_t)write_value(shader, value);
    ir_block *const *targets = block->targets;
    feed_phis(shader, block, targets[0]);
    feed_phis(shader, block, targets[1]);
    if (block->condition) {
        const llvm_value condition = dx_as_integer(shader, block->condition);
        llvm_add(module, LLVM_BRANCH, false,
                 NUMBERS(targets[0]->position, targets[1]->position, condition));
    } else if (targets[0]) {
        llvm_add(module, LLVM_BRANCH, false, NUMBERS(targets[0]->position));
    } else {
        llvm_add(module, LLVM_RETURN, false, 0, NULL);
    }
}

void dx_write_body(dx_shader *shader) {
    ir_program *ir = &shader->kernel->ir;
    shader->module.block_count = ir->block_count;
    IR_EACH_BLOCK (block, ir)
        IR_EACH (phi, block->phis)
            phi->number =
                (uintptr_t)clc_take(ir->job, 1 + 2 * (size_t)phi->count, sizeof(uint64_t));
    dx_declare_private_memory(shader);
    IR_EACH_BLOCK (block, ir)
        write_block(shader, block);
}
