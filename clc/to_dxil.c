/* The back end: its passes, in order. */
#include <string.h>

#include "dxil/dxil.h"
#include "ir/doubles.h"
#include "passes/passes.h"
#include "translate/translate.h"

enum { MOST_ROUNDS = 16, MOST_LOCAL_BYTES = 32768 };

typedef struct request {
    const struct clc_context *context;
    const struct clc_object *object;
    const char *name;
    const struct clc_runtime_kernel_conf *conf;
} request;

static const struct clc_kernel_info *find_kernel(clc_job *job, const request *self) {
    if (!self->context || !self->object || !self->name)
        clc_give_up(job, "clc_to_dxil needs a context, an object and an entry point");
    for (unsigned i = 0; i < self->object->num_kernels; i++)
        if (strcmp(self->object->kernels[i].name, self->name) == 0)
            return &self->object->kernels[i];
    clc_give_up(job, "there is no kernel \"%s\"%s", self->name,
                self->object->num_kernels ? "" : ": the object has none, or is not linked");
}

/* Each round frees the variables whose addresses were kept in those of the round before. */
static void leave_memory(clc_kernel *kernel) {
    ir_program *ir = &kernel->ir;
    ir_promote_variables(ir);
    for (int round = 1;; round++) {
        ir_build_ssa(ir);
        ir_simplify(ir);
        if (round == MOST_ROUNDS) return;
        const bool has_read = clc_read_tables(kernel);
        if (!ir_promote_variables(ir) && !has_read) return;
    }
}

static void refuse_doubles(clc_kernel *kernel) {
    IR_EACH_BLOCK (block, &kernel->ir)
        IR_EACH (value, block->first)
            if (ir_works_on_doubles(value))
                clc_give_up(
                    kernel->ir.job,
                    "the kernel \"%s\" computes with doubles, which is not supported. Write "
                    "constants as 0.1f, or compile with -cl-single-precision-constant",
                    kernel->name);
}

static void check_local_memory(const clc_kernel *kernel) {
    if (kernel->local_bytes > MOST_LOCAL_BYTES)
        clc_give_up(kernel->ir.job,
                    "the kernel \"%s\" needs %llu bytes of local memory, but Direct3D has %d",
                    kernel->name, (unsigned long long)kernel->local_bytes, MOST_LOCAL_BYTES);
}

static void lower(clc_kernel *kernel) {
    ir_program *ir = &kernel->ir;
    struct clc_dxil_metadata *metadata = kernel->metadata;
    ir_check_dominance(ir);
    ir_make_reducible(ir);
    leave_memory(kernel);
    clc_lower_images(kernel);
    clc_lower_prints(kernel);
    ir_simplify(ir);
    refuse_doubles(kernel);
    clc_place_tables(kernel);
    metadata->printf.uav_id = metadata->printf.info_count ? (int)metadata->num_uavs++ : -1;
    clc_guard_exchanges(kernel);
    check_local_memory(kernel);
    clc_lower_memory(kernel);
    ir_simplify(ir);
    ir_widen_small(ir);
    if (kernel->conf.lower_bit_size & 64) {
        ir_simplify(ir);
        ir_split_longs(ir);
    }
    ir_simplify(ir);
    ir_leave_loops_by_headers(ir);
    ir_turn_branches(ir);
    ir_join_accesses(ir);
    ir_simplify(ir);
    ir_open_endless_loops(ir);
}

static void *to_dxil(clc_job *job, void *argument) {
    const request *self = argument;
    struct clc_dxil_object *result = clc_result(job, sizeof *result);
    result->kernel = find_kernel(job, self);
    const struct spirv_binary *binary = &self->object->spvbin;
    const spv_module module = spv_read(job, binary->data, binary->size, clc_take);
    clc_kernel kernel = {.ir = {.job = job}, .name = self->name, .metadata = &result->metadata};
    if (self->conf) kernel.conf = *self->conf;
    kernel.argument_count = (uint32_t)result->kernel->num_args;
    clc_translate(&kernel, &module, self->context->libclc_nir);
    lower(&kernel);
    result->binary.data = clc_write_dxil(&kernel, &result->binary.size);
    return result;
}

struct clc_dxil_object *clc_to_dxil(struct clc_context *ctx, const struct clc_object *obj,
                                    const char *entrypoint,
                                    const struct clc_runtime_kernel_conf *conf,
                                    const struct clc_logger *logger) {
    request self = {ctx, obj, entrypoint, conf};
    return clc_run(to_dxil, &self, logger);
}

void clc_free_dxil_object(struct clc_dxil_object *dxil) {
    clc_free_result(dxil);
}
