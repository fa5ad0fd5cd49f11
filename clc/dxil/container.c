/* The container: a signed header, then the parts that a runtime reads. All is in words. */
#include "dxil/dxil.h"
#include "dxil/shader.h"

#define TAG(text) ((uint32_t)(text)[0] | (text)[1] << 8 | (text)[2] << 16 | (text)[3] << 24)

enum { DIGEST_WORD = 1, SIGNED_WORD = 5, SIZE_WORD = 6, OFFSETS_WORD = 8, PART_COUNT = 5 };
enum { COMPUTE_STAGE = 5 };

typedef struct container {
    clc_job *job;
    uint32_t *words;
    uint32_t count, parts, part_start;
} container;

static void put(container *self, uint32_t count, const uint64_t *words) {
    for (uint32_t i = 0; i < count; i++)
        CLC_APPEND(self->job, self->words, self->count, (uint32_t)words[i]);
}

static void start_part(container *self, const char *tag) {
    self->words[OFFSETS_WORD + self->parts++] = 4 * self->count;
    put(self, NUMBERS(TAG(tag), 0));
    self->part_start = self->count;
}

static void end_part(container *self) {
    self->words[self->part_start - 1] = 4 * (self->count - self->part_start);
}

static void put_part(container *self, const char *tag, uint32_t count, const uint64_t *words) {
    start_part(self, tag);
    put(self, count, words);
    end_part(self);
}

static uint32_t features_of(const dx_shader *shader) {
    enum { MANY_UAVS = 0x8, TYPED_UAV_LOADS = 0x800, LONGS = 0x8000 };
    return (dx_has_many_uavs(shader) ? MANY_UAVS : 0) |
           (shader->loads_typed_uav ? TYPED_UAV_LOADS : 0) | (shader->has_longs ? LONGS : 0);
}

/* What the runtime checks a pipeline against: the stage, and the registers in use. */
static void put_pipeline_state(container *self, const dx_shader *shader) {
    static const dx_class ORDER[] = {DX_CBV, DX_SAMPLER, DX_SRV, DX_UAV};
    static const uint8_t KINDS[] = {[DX_SAMPLER] = 1, [DX_CBV] = 2, [DX_SRV] = 3, [DX_UAV] = 6};
    const uint32_t *counts = shader->resource_counts;
    const uint32_t total = counts[0] + counts[1] + counts[2] + counts[3];
    start_part(self, "PSV0");
    put(self, NUMBERS(36, 0, 0, 0, 0, 0, UINT32_MAX, COMPUTE_STAGE, 0, 0, total));
    if (total) put(self, NUMBERS(16)); /* the bytes of each */
    for (uint32_t i = 0; i < DX_CLASSES; i++)
        for (uint32_t range = 0; range < counts[ORDER[i]]; range++) {
            const dx_resource *resource = &shader->resources[ORDER[i]][range];
            const uint32_t kind = KINDS[ORDER[i]] + (resource->shape == CLC_RAW_BUFFER);
            put(self, NUMBERS(kind, 0, resource->id, resource->id));
        }
    put(self, NUMBERS(4, 0, 0)); /* an empty string, and no semantics */
    end_part(self);
}

static void put_program(container *self, const bitstream *bitcode) {
    start_part(self, "DXIL");
    put(self, NUMBERS(COMPUTE_STAGE << 16 | DX_MAJOR << 4 | DX_MINOR, 6 + bitcode->count));
    put(self, NUMBERS(TAG("DXIL"), 1 << 8 | DX_MINOR, 16, 4 * bitcode->count));
    for (uint32_t i = 0; i < bitcode->count; i++)
        put(self, NUMBERS(bitcode->words[i]));
    end_part(self);
}

static bitstream write_module(dx_shader *shader) {
    llvm_module *module = &shader->module;
    shader->i32 = dx_integer_type(shader, 32);
    shader->f32 = llvm_type_of(module, LLVM_FLOAT, NULL, 0, NULL);
    /* No record names these, but vkd3d looks for them. */
    llvm_type_of(module, LLVM_METADATA, NULL, 0, NULL);
    dx_integer_type(shader, 1);
    shader->tables = clc_take(shader->job, shader->kernel->table_count, sizeof(dx_array));
    const llvm_type type =
        llvm_type_of(module, LLVM_SIGNATURE, NULL, NUMBERS(0, dx_type(shader, 'v')));
    const llvm_value function = llvm_function(module, "main", type, LLVM_DEFINED);
    dx_write_body(shader);
    dx_write_metadata(shader, function, type);
    return llvm_write(module);
}

void *clc_write_dxil(clc_kernel *kernel, size_t *size) {
    clc_job *job = kernel->ir.job;
    dx_shader shader = {kernel, job, .module = {.job = job}};
    const bitstream bitcode = write_module(&shader);
    container self = {.job = job};
    put(&self, NUMBERS(TAG("DXBC"), 0, 0, 0, 0, 1, 0, PART_COUNT, 0, 0, 0, 0, 0));
    put_part(&self, "SFI0", NUMBERS(features_of(&shader), 0));
    put_part(&self, "ISG1", NUMBERS(0, 8)); /* a compute shader's signatures are empty */
    put_part(&self, "OSG1", NUMBERS(0, 8));
    put_pipeline_state(&self, &shader);
    put_program(&self, &bitcode);
    *size = self.words[SIZE_WORD] = 4 * self.count;
    dx_digest((const uint8_t *)(self.words + SIGNED_WORD), 4 * (self.count - SIGNED_WORD),
              self.words + DIGEST_WORD);
    return clc_keep_copy(job, self.words, *size);
}
