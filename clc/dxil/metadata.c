/* The module's metadata: its versions, resources and entry point, as DXIL's specification has them.
 */
#include "dxil/shader.h"

/* The validator wants exactly the flags that the code calls for. */
enum { RAW_BUFFERS = 1 << 4, TYPED_UAV_LOADS = 1 << 13, MANY_UAVS = 1 << 15, LONGS = 1 << 20 };
enum { FLAGS_TAG = 0, THREADS_TAG = 4, ELEMENT_TAG = 0 };
enum { VALIDATOR_MINOR = 4, MOST_FIELDS = 11 };

static llvm_node number(dx_shader *shader, uint32_t bits, uint64_t value) {
    return llvm_wrap(&shader->module, dx_integer_type(shader, bits),
                     dx_integer(shader, bits, value));
}

/* A group of words, after `first` unless that is 0. */
static llvm_node words(dx_shader *shader, llvm_node first, uint32_t count, const uint64_t *values) {
    uint64_t nodes[4] = {first};
    for (uint32_t i = 0; i < count; i++)
        nodes[(first != 0) + i] = number(shader, 32, values[i]);
    return llvm_group(&shader->module, (first != 0) + count, nodes);
}

static uint32_t bytes_of_constants(const dx_shader *shader, uint32_t id) {
    const struct clc_dxil_metadata *metadata = shader->kernel->metadata;
    return (uint32_t)clc_round_up(id == metadata->work_properties_cbv_id
                                      ? sizeof(struct clc_work_properties_data)
                                      : metadata->kernel_inputs_buf_size,
                                  16);
}

/* A resource is known by an undefined pointer to a struct that holds its element. */
static llvm_node symbol_of(dx_shader *shader, dx_class class, const dx_resource *resource) {
    llvm_module *module = &shader->module;
    llvm_type element = shader->i32;
    if (class == DX_CBV)
        element = llvm_type_of(module, LLVM_ARRAY, NULL,
                               NUMBERS(bytes_of_constants(shader, resource->id) / 4, element));
    else if (class != DX_SAMPLER && resource->shape != CLC_RAW_BUFFER)
        element = llvm_type_of(module, LLVM_VECTOR, NULL,
                               NUMBERS(4, resource->element == CLC_FLOATS ? shader->f32 : element));
    const llvm_type holder = llvm_type_of(
        module, LLVM_STRUCT, clc_format(shader->job, "resource%u", element), NUMBERS(0, element));
    const llvm_type pointer = llvm_pointer_to(module, holder, 0);
    return llvm_wrap(module, pointer, llvm_constant(module, pointer, LLVM_UNDEFINED, 0));
}

static llvm_node describe(dx_shader *shader, dx_class class, uint32_t range) {
    static const uint8_t COMPONENTS[] = {[CLC_FLOATS] = 9, [CLC_INTS] = 4, [CLC_UINTS] = 5};
    const dx_resource *resource = &shader->resources[class][range];
    const bool is_view = class == DX_SRV || class == DX_UAV;
    uint64_t fields[MOST_FIELDS];
    uint32_t count = 0;
    fields[count++] = number(shader, 32, range);
    fields[count++] = symbol_of(shader, class, resource);
    fields[count++] = llvm_text(&shader->module, "");
    fields[count++] = number(shader, 32, 0); /* its space */
    fields[count++] = number(shader, 32, resource->id);
    fields[count++] = number(shader, 32, 1); /* its registers */
    fields[count++] = number(
        shader, 32, class == DX_CBV ? bytes_of_constants(shader, resource->id) : resource->shape);
    if (class == DX_SRV) fields[count++] = number(shader, 32, 0); /* its samples */
    if (class == DX_UAV) {
        fields[count++] = number(shader, 1, shader->kernel->is_coherent);
        fields[count++] = number(shader, 1, 0); /* it has no counter */
        fields[count++] = number(shader, 1, 0); /* and is not ordered by a rasteriser */
    }
    fields[count++] = is_view && resource->shape != CLC_RAW_BUFFER
                          ? words(shader, 0, NUMBERS(ELEMENT_TAG, COMPONENTS[resource->element]))
                          : 0;
    return llvm_group(&shader->module, count, fields);
}

/* 0 if there are none. */
static llvm_node describe_resources(dx_shader *shader) {
    uint64_t classes[DX_CLASSES] = {0};
    bool any = false;
    for (dx_class class = 0; class < DX_CLASSES; class ++) {
        const uint32_t count = shader->resource_counts[class];
        uint64_t *nodes = clc_take(shader->job, count, sizeof *nodes);
        for (uint32_t range = 0; range < count; range++)
            nodes[range] = describe(shader, class, range);
        if (count) classes[class] = llvm_group(&shader->module, count, nodes);
        any |= count > 0;
    }
    return any ? llvm_group(&shader->module, DX_CLASSES, classes) : 0;
}

bool dx_has_many_uavs(const dx_shader *shader) {
    return shader->resource_counts[DX_UAV] > 8;
}

static llvm_node describe_properties(dx_shader *shader) {
    uint64_t flags = (shader->has_longs ? LONGS : 0) | (dx_has_many_uavs(shader) ? MANY_UAVS : 0) |
                     (shader->loads_typed_uav ? TYPED_UAV_LOADS : 0);
    for (uint32_t i = 0; i < shader->resource_counts[DX_UAV]; i++)
        if (shader->resources[DX_UAV][i].shape == CLC_RAW_BUFFER) flags |= RAW_BUFFERS;
    const uint32_t *size = shader->kernel->local_size;
    uint64_t fields[4] = {number(shader, 32, FLAGS_TAG)};
    fields[1] = number(shader, 64, flags);
    fields[2] = number(shader, 32, THREADS_TAG);
    fields[3] = words(shader, 0, NUMBERS(size[0], size[1], size[2]));
    return llvm_group(&shader->module, CLC_COUNT(fields), fields);
}

void dx_write_metadata(dx_shader *shader, llvm_value function, llvm_type type) {
    llvm_module *module = &shader->module;
    llvm_name(module, "dx.version", words(shader, 0, NUMBERS(1, DX_MINOR)));
    llvm_name(module, "dx.valver", words(shader, 0, NUMBERS(1, VALIDATOR_MINOR)));
    llvm_name(module, "dx.shaderModel",
              words(shader, llvm_text(module, "cs"), NUMBERS(DX_MAJOR, DX_MINOR)));
    uint64_t entry[5] = {llvm_wrap(module, llvm_pointer_to(module, type, 0), function)};
    entry[1] = llvm_text(module, "main");
    entry[3] = describe_resources(shader);
    entry[4] = describe_properties(shader);
    if (entry[3]) llvm_name(module, "dx.resources", (llvm_node)entry[3]);
    llvm_name(module, "dx.entryPoints", llvm_group(module, CLC_COUNT(entry), entry));
}
