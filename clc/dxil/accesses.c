/* Buffers, images, and the arrays that hold private, local and constant words. */
#include "dxil/shader.h"

enum {
    CREATE_HANDLE = 57,
    CONSTANTS_LOAD = 59,
    SAMPLE_LEVEL = 62,
    TEXTURE_LOAD = 66,
    TEXTURE_STORE,
    BUFFER_LOAD,
    BUFFER_STORE,
    GET_DIMENSIONS = 72,
    ATOMIC_BINARY = 78,
    ATOMIC_EXCHANGE
};
enum { GROUP_SHARED = 3, ALIGNED_TO_4 = 3, SEQUENTIAL = 6, ALL_THREADS = 1 };

static llvm_value word(dx_shader *shader, uint64_t number) {
    return dx_integer(shader, 32, number);
}

static llvm_value handle_of(dx_shader *shader, dx_class class, dx_resource wanted) {
    uint32_t range = 0;
    while (range < shader->resource_counts[class] &&
           shader->resources[class][range].id != wanted.id)
        range++;
    if (range == shader->resource_counts[class])
        CLC_APPEND(shader->job, shader->resources[class], shader->resource_counts[class], wanted);
    dx_resource *resource = &shader->resources[class][range];
    if (resource->block == shader->block) return resource->handle;
    resource->block = shader->block;
    llvm_value x[4] = {dx_integer(shader, 8, class)};
    x[1] = word(shader, range);
    x[2] = word(shader, wanted.id);
    x[3] = dx_integer(shader, 1, 0);
    return resource->handle =
               dx_call(shader, "dx.op.createHandle", CREATE_HANDLE, "hbii1", LLVM_READS, x);
}

llvm_value dx_input(dx_shader *shader, uint32_t buffer, uint32_t index) {
    llvm_value x[2] = {handle_of(shader, DX_CBV, (dx_resource){.id = buffer})};
    x[1] = word(shader, index / 4);
    return dx_extract(
        shader,
        dx_call(shader, "dx.op.cbufferLoadLegacy.i32", CONSTANTS_LOAD, "Chi", LLVM_READS, x),
        index % 4);
}

/* Fills `room` operands of one type: `count` from `values`, and the rest undefined. */
static void fill(dx_shader *shader, llvm_value *operands, uint32_t room, char type,
                 ir_value *const *values, uint32_t count) {
    for (uint32_t i = 0; i < room; i++)
        operands[i] = i >= count    ? dx_undefined(shader, type)
                      : type == 'f' ? dx_as_float(shader, values[i])
                                    : dx_as_integer(shader, values[i]);
}

/* ---- Buffers, raw or of texels ---- */

static llvm_value load_buffer(dx_shader *shader, llvm_value handle, ir_value *const *index,
                              bool as_floats) {
    llvm_value x[3] = {handle};
    fill(shader, x + 1, 2, 'i', index, 1);
    return as_floats ? dx_call(shader, "dx.op.bufferLoad.f32", BUFFER_LOAD, "Fhii", LLVM_READS, x)
                     : dx_call(shader, "dx.op.bufferLoad.i32", BUFFER_LOAD, "Ihii", LLVM_READS, x);
}

static llvm_value store_buffer(dx_shader *shader, llvm_value handle, ir_value *const *index,
                               ir_value *const *values, uint32_t count, bool as_floats) {
    llvm_value x[8] = {handle};
    fill(shader, x + 1, 2, 'i', index, 1);
    fill(shader, x + 3, 4, as_floats ? 'f' : 'i', values, count);
    x[7] = dx_integer(shader, 8, ir_ones(count));
    return as_floats
               ? dx_call(shader, "dx.op.bufferStore.f32", BUFFER_STORE, "vhiiffffb", LLVM_WRITES, x)
               : dx_call(shader, "dx.op.bufferStore.i32", BUFFER_STORE, "vhiiiiiib", LLVM_WRITES,
                         x);
}

static llvm_value access_buffer(dx_shader *shader, ir_value *access) {
    ir_value **args = access->args;
    llvm_value x[6] = {handle_of(
        shader, DX_UAV, (dx_resource){(uint32_t)args[1]->number, .shape = CLC_RAW_BUFFER})};
    if (access->op == IR_FETCH) return load_buffer(shader, x[0], args, false);
    if (access->op == IR_STORE)
        return store_buffer(shader, x[0], args, args + 2, access->count - 2, false);
    x[5] = dx_as_integer(shader, args[2]);
    if (access->number == IR_ATOMIC_SWAP_IF_EQUAL) {
        fill(shader, x + 1, 3, 'i', args, 1);
        x[4] = dx_as_integer(shader, args[3]);
        return dx_call(shader, "dx.op.atomicCompareExchange.i32", ATOMIC_EXCHANGE, "ihiiiii",
                       LLVM_WRITES, x);
    }
    x[1] = word(shader, access->number);
    fill(shader, x + 2, 3, 'i', args, 1);
    return dx_call(shader, "dx.op.atomicBinOp.i32", ATOMIC_BINARY, "ihiiiii", LLVM_WRITES, x);
}

/* ---- Images ---- */

static llvm_value sample_texture(dx_shader *shader, llvm_value handle, const ir_value *access,
                                 clc_shape shape) {
    llvm_value x[10] = {handle, handle_of(shader, DX_SAMPLER,
                                          (dx_resource){.id = (uint32_t)access->args[3]->number})};
    fill(shader, x + 2, 4, 'f', access->args, clc_coordinates_of(shape));
    for (uint32_t i = 0; i < 3; i++)
        x[6 + i] = i < clc_axes_of(shape) ? word(shader, 0) : dx_undefined(shader, 'i');
    x[9] = llvm_constant(&shader->module, shader->f32, LLVM_REAL, 0);
    return dx_call(shader, "dx.op.sampleLevel.f32", SAMPLE_LEVEL, "Fhhffffiiif", LLVM_READS, x);
}

static llvm_value access_image(dx_shader *shader, ir_value *access) {
    const clc_view *view = &shader->kernel->views[access->number];
    const clc_argument *image = &shader->kernel->arguments[view->argument];
    const bool as_floats = view->element == CLC_FLOATS,
               is_buffer = image->shape == CLC_TEXEL_BUFFER;
    ir_value **args = access->args;
    llvm_value x[9] = {handle_of(shader, image->is_writable ? DX_UAV : DX_SRV,
                                 (dx_resource){view->id, image->shape, .element = view->element})};
    x[1] = image->is_writable || is_buffer ? dx_undefined(shader, 'i')
                                           : word(shader, 0); /* the level */
    switch (access->op) {
    case IR_TEXEL_COUNT:
        return dx_call(shader, "dx.op.getDimensions", GET_DIMENSIONS, "Dhi", LLVM_READS, x);
    case IR_TEXEL_SAMPLE: return sample_texture(shader, x[0], access, image->shape);
    case IR_TEXEL_LOAD:
        shader->loads_typed_uav |= image->is_writable;
        if (is_buffer) return load_buffer(shader, x[0], args, as_floats);
        fill(shader, x + 2, 6, 'i', args, clc_coordinates_of(image->shape));
        return as_floats ? dx_call(shader, "dx.op.textureLoad.f32", TEXTURE_LOAD, "Fhiiiiiii",
                                   LLVM_READS, x)
                         : dx_call(shader, "dx.op.textureLoad.i32", TEXTURE_LOAD, "Ihiiiiiii",
                                   LLVM_READS, x);
    default:
        if (is_buffer) return store_buffer(shader, x[0], args, args + 3, 4, as_floats);
        fill(shader, x + 1, 3, 'i', args, clc_coordinates_of(image->shape));
        fill(shader, x + 4, 4, as_floats ? 'f' : 'i', args + 3, 4);
        x[8] = dx_integer(shader, 8, 15);
        return as_floats ? dx_call(shader, "dx.op.textureStore.f32", TEXTURE_STORE, "vhiiiffffb",
                                   LLVM_WRITES, x)
                         : dx_call(shader, "dx.op.textureStore.i32", TEXTURE_STORE, "vhiiiiiiib",
                                   LLVM_WRITES, x);
    }
}

/* ---- Arrays ---- */

/* At least one, for a pointer made of a number. */
static uint32_t words_in(const dx_shader *shader, ir_space space, uint64_t table) {
    const clc_kernel *kernel = shader->kernel;
    const size_t bytes = space == IR_PRIVATE ? kernel->metadata->priv_mem_size
                         : space == IR_LOCAL ? kernel->local_bytes
                                             : kernel->tables[table].size;
    return bytes ? (uint32_t)((bytes + 3) / 4) : 1;
}

static llvm_type array_type(dx_shader *shader, uint32_t words) {
    return llvm_type_of(&shader->module, LLVM_ARRAY, NULL, NUMBERS(words, shader->i32));
}

void dx_declare_private_memory(dx_shader *shader) {
    bool is_used = false;
    IR_EACH_BLOCK (block, &shader->kernel->ir)
        IR_EACH (value, block->first)
            is_used |= ir_is_access(value) && value->space == IR_PRIVATE;
    if (!is_used) return;
    const uint32_t explicit_type = 1 << 6;
    dx_array *array = &shader->private_words;
    array->type = array_type(shader, words_in(shader, IR_PRIVATE, 0));
    llvm_pointer_to(&shader->module, array->type, 0);
    const llvm_value one = word(shader, 1);
    array->pointer = llvm_add(
        &shader->module, LLVM_ALLOCA, true,
        NUMBERS(array->type, shader->i32, LLVM_ABSOLUTE(one), explicit_type | ALIGNED_TO_4));
}

static const dx_array *array_of(dx_shader *shader, ir_space space, uint64_t table) {
    llvm_module *module = &shader->module;
    dx_array *array = space == IR_PRIVATE ? &shader->private_words
                      : space == IR_LOCAL ? &shader->local_words
                                          : &shader->tables[table];
    if (array->pointer) return array;
    const uint32_t words = words_in(shader, space, table);
    array->type = array_type(shader, words);
    if (space == IR_LOCAL)
        array->pointer = llvm_global(module, "local", array->type, GROUP_SHARED, false,
                                     llvm_constant(module, array->type, LLVM_UNDEFINED, 0));
    else
        array->pointer = llvm_global(
            module, clc_format(shader->job, "table%u", (unsigned)table), array->type, 0, true,
            llvm_data(module, array->type, shader->kernel->tables[table].bytes, words));
    return array;
}

static llvm_value access_array(dx_shader *shader, ir_value *access) {
    static const uint8_t OPERATORS[] = {
        [IR_ATOMIC_SWAP] = 0, [IR_ATOMIC_ADD] = 1,  [IR_ATOMIC_AND] = 3,
        [IR_ATOMIC_OR] = 5,   [IR_ATOMIC_XOR] = 6,  [IR_ATOMIC_SMAX] = 7,
        [IR_ATOMIC_SMIN] = 8, [IR_ATOMIC_UMAX] = 9, [IR_ATOMIC_UMIN] = 10};
    llvm_module *module = &shader->module;
    ir_value **args = access->args;
    const dx_array *array = array_of(shader, access->space, args[1]->number);
    const llvm_value zero = word(shader, 0);
    /* The validator refuses an index that it can see is out of bounds. */
    const bool is_outside = ir_is_constant(args[0]) &&
                            args[0]->number >= words_in(shader, access->space, args[1]->number);
    const llvm_value index = is_outside ? zero : dx_as_integer(shader, args[0]);
    llvm_pointer_to(module, shader->i32, access->space == IR_LOCAL ? GROUP_SHARED : 0);
    const llvm_value pointer =
        llvm_add(module, LLVM_ELEMENT, true, NUMBERS(1, array->type, array->pointer, zero, index));
    if (access->op == IR_LOAD)
        return llvm_add(module, LLVM_LOAD, true, NUMBERS(pointer, shader->i32, ALIGNED_TO_4, 0));
    const llvm_value value = dx_as_integer(shader, args[2]);
    if (access->op == IR_STORE)
        return llvm_add(module, LLVM_STORE, false, NUMBERS(pointer, value, ALIGNED_TO_4, 0));
    if (access->number != IR_ATOMIC_SWAP_IF_EQUAL)
        return llvm_add(
            module, LLVM_ATOMIC, true,
            NUMBERS(pointer, value, OPERATORS[access->number], 0, SEQUENTIAL, ALL_THREADS));
    llvm_type_of(module, LLVM_TUPLE, NULL, NUMBERS(0, shader->i32, dx_type(shader, '1')));
    const llvm_value comparand = dx_as_integer(shader, args[3]);
    return dx_extract(
        shader,
        llvm_add(module, LLVM_EXCHANGE, true,
                 NUMBERS(pointer, comparand, value, 0, SEQUENTIAL, ALL_THREADS, SEQUENTIAL, 0)),
        0);
}

llvm_value dx_access(dx_shader *shader, ir_value *value) {
    if (value->op == IR_FETCH || value->space == IR_GLOBAL) return access_buffer(shader, value);
    return ir_is_access(value) ? access_array(shader, value) : access_image(shader, value);
}
