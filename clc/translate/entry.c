/* The entry point: its group's size, and its arguments, laid out and read from the inputs buffer.
 */
#include <string.h>

#include "translate/translator.h"

/* Direct3D's limits. */
enum { MOST_THREADS = 1024, MOST_DEPTH = 64, MOST_INPUT_BYTES = 65536 };

static uint32_t find_entry(translator *t) {
    const spv_module *module = t->program.module;
    SPV_EACH (op, t->job, module, SPV_HEADER_WORDS, module->functions)
        if (op.code == SpvOpEntryPoint && strcmp(spv_string(&op, 2), t->kernel->name) == 0)
            return op.operands[1];
    spv_damaged(t->job, "it lacks a kernel that its object lists");
}

static void read_size(translator *t, uint32_t function, SpvExecutionMode mode, uint16_t size[3]) {
    spv_op op;
    if (!spv_find_mode(t->job, t->program.module, function, mode, &op)) return;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const uint32_t length = spv_operand(&op, 2 + axis);
        size[axis] = length > UINT16_MAX ? UINT16_MAX : (uint16_t)length;
    }
}

static void settle_local_size(translator *t, uint32_t function) {
    clc_kernel *kernel = t->kernel;
    uint16_t *reported = kernel->metadata->local_size;
    uint32_t *size = kernel->local_size;
    read_size(t, function, SpvExecutionModeLocalSize, reported);
    read_size(t, function, SpvExecutionModeLocalSizeHint, kernel->metadata->local_size_hint);
    for (int axis = 0; axis < 3; axis++) {
        const uint16_t asked = kernel->conf.local_size[axis];
        if (asked && reported[axis] && asked != reported[axis])
            clc_give_up(t->job,
                        "the local size on axis %d is %u, but the kernel \"%s\" requires %u", axis,
                        asked, kernel->name, reported[axis]);
        if (asked) reported[axis] = asked;
        size[axis] = reported[axis] ? reported[axis] : 1;
    }
    if ((uint64_t)size[0] * size[1] * size[2] > MOST_THREADS || size[2] > MOST_DEPTH)
        clc_give_up(t->job,
                    "the local size is %u x %u x %u, but Direct3D allows %d work items, %d deep",
                    size[0], size[1], size[2], MOST_THREADS, MOST_DEPTH);
}

/* A naturally aligned scalar of the inputs buffer. */
static ir_value *input_at(translator *t, uint32_t offset, uint32_t bits) {
    ir_value *word = ir_leaf(t->ir, IR_INPUT, offset / 4);
    if (bits == 64) return ir_pack(t->ir, word, ir_leaf(t->ir, IR_INPUT, offset / 4 + 1));
    return ir_slice(t->ir, word, offset % 4 * 8, bits);
}

/* Returns the slot's offset. */
static uint32_t add_slot(translator *t, uint32_t index, uint32_t size, uint32_t align) {
    struct clc_dxil_metadata *metadata = t->kernel->metadata;
    const uint32_t offset = (uint32_t)clc_round_up(metadata->kernel_inputs_buf_size, align);
    if (offset + size > MOST_INPUT_BYTES)
        clc_give_up(t->job, "the arguments of \"%s\" take over %d bytes", t->kernel->name,
                    MOST_INPUT_BYTES);
    metadata->args[index].offset = offset;
    metadata->args[index].size = size;
    metadata->kernel_inputs_buf_size = offset + size;
    return offset;
}

static lanes read_struct(translator *t, uint32_t index, const spv_op *parameter) {
    const spv_type *type = spv_pointee(&t->unit->types, tr_result_type(t, parameter));
    const uint32_t declared = tr_about(t, parameter->result)->alignment;
    const uint32_t align = declared ? declared : type->align;
    const uint32_t offset = add_slot(t, index, type->size, align);
    const uint32_t step = clc_align_at(4, align | type->size);
    const ir_place place = ir_new_variable(t->ir, type->size, align);
    for (uint32_t at = 0; at < type->size; at += step)
        ir_store(t->ir, ir_advance(t->ir, place, at), input_at(t, offset + at, 8 * step));
    return tr_pair(t, place.offset, place.buffer);
}

static lanes read_pointer(translator *t, uint32_t index, ir_space space) {
    struct clc_dxil_metadata *metadata = t->kernel->metadata;
    const uint32_t offset = add_slot(t, index, 8, 8);
    t->kernel->arguments[index] = (clc_argument){CLC_POINTER, .space = space};
    if (space == IR_LOCAL) return tr_pair(t, input_at(t, offset, 32), input_at(t, offset + 4, 32));
    const uint64_t id = metadata->args[index].globconstptr.buf_id = (unsigned)metadata->num_uavs++;
    return tr_pair(t, input_at(t, offset, 32),
                   ir_leaf(t->ir, IR_BUFFER, id << 32 | (offset / 4 + 1)));
}

static lanes read_argument(translator *t, uint32_t index, const spv_op *parameter) {
    spv_type *type = tr_result_type(t, parameter);
    clc_argument *argument = &t->kernel->arguments[index];
    if (type->op.code == SpvOpTypePointer)
        return tr_space(t, type) == IR_PRIVATE ? read_struct(t, index, parameter)
                                               : read_pointer(t, index, tr_space(t, type));
    const uint32_t offset = add_slot(t, index, type->size, type->align);
    if (type->op.code == SpvOpTypeImage)
        *argument =
            (clc_argument){CLC_IMAGE, .shape = tr_image_shape(t, type),
                           .is_writable = type->op.count > 7 &&
                                          type->op.operands[7] != SpvAccessQualifierReadOnly};
    if (type->op.code == SpvOpTypeSampler) argument->kind = CLC_SAMPLER;
    if (argument->kind != CLC_VALUE) return tr_pair(t, ir_word(t->ir, index), ir_word(t->ir, 0));
    if (type->bits < 8) tr_refuse(t, "an argument of a type that OpenCL C 1.2 does not allow");
    const lanes result = tr_new_lanes(t, type->lane_count);
    for (uint32_t i = 0; i < result.count; i++)
        result.at[i] = input_at(t, offset + i * type->bits / 8, type->bits);
    return result;
}

/* They follow the kernel's own local variables. */
static void place_local_arguments(translator *t) {
    clc_kernel *kernel = t->kernel;
    size_t *end = &kernel->metadata->local_mem_size;
    for (uint32_t i = 0; i < kernel->argument_count; i++) {
        if (kernel->arguments[i].kind != CLC_POINTER || kernel->arguments[i].space != IR_LOCAL)
            continue;
        const uint32_t size = kernel->conf.args ? kernel->conf.args[i].localptr.size : 4;
        if (size == 0)
            clc_give_up(t->job, "argument %u of \"%s\" is given 0 bytes of local memory", i,
                        kernel->name);
        *end = clc_round_up(*end, size >= 128 ? 128 : clc_align_at(128, size));
        kernel->metadata->args[i].localptr.sharedmem_offset = (unsigned)*end;
        *end += size;
    }
    kernel->local_bytes = *end;
}

static unit unit_of(clc_job *job, const spv_module *module) {
    return (unit){module, spv_types_of(job, module), clc_take(job, module->bound, sizeof(meaning))};
}

void clc_translate(clc_kernel *kernel, const spv_module *module, const spv_module *library) {
    clc_job *job = kernel->ir.job;
    translator t = {kernel,     &kernel->ir,          job,
                    &t.program, unit_of(job, module), .library = unit_of(job, library)};
    const uint32_t function = find_entry(&t);
    settle_local_size(&t, function);
    t.ir->entry = t.ir->block = ir_new_block(t.ir);

    spv_op *parameters;
    uint32_t body;
    const uint32_t count = spv_parameters(job, module, function, &parameters, &body);
    lanes *values = clc_take(job, count, sizeof *values);
    if (count != kernel->argument_count) spv_damaged(job, "a kernel differs from its description");
    kernel->arguments = clc_take(job, count, sizeof *kernel->arguments);
    kernel->metadata->args = clc_keep(job, count, sizeof *kernel->metadata->args);
    kernel->metadata->work_properties_cbv_id = count > 0;
    for (uint32_t i = 0; i < count; i++)
        values[i] = read_argument(&t, i, &parameters[i]);
    tr_call(&t, &t.program, function, count, values);
    place_local_arguments(&t);
}
