/* Describes a module's kernels. What SPIR-V's types cannot say, the translator leaves in strings
 * such as "kernel_arg_type.NAME.float*,int,". */
#include <string.h>

#include "front/front.h"

/* The list that follows the prefix, or "". */
static const char *find_list(clc_job *job, const spv_module *module, const char *what,
                             const char *kernel) {
    const char *prefix = clc_format(job, "%s.%s.", what, kernel);
    const size_t length = strlen(prefix);
    SPV_EACH (op, job, module, SPV_HEADER_WORDS, module->functions) {
        if (op.code == SpvOpName || op.code == SpvOpDecorate) break; /* past their section */
        if (op.code == SpvOpString && strncmp(spv_string(&op, 0), prefix, length) == 0)
            return spv_string(&op, 0) + length;
    }
    return "";
}

static const char *next_item(clc_job *job, const char **list) {
    const size_t length = strcspn(*list, ",");
    const char *item = clc_keep_text(job, *list, length);
    *list += length + ((*list)[length] == ',');
    return item;
}

static unsigned qualifiers_in(const char *words) {
    return (strstr(words, "const") ? CLC_KERNEL_ARG_TYPE_CONST : 0) |
           (strstr(words, "restrict") ? CLC_KERNEL_ARG_TYPE_RESTRICT : 0) |
           (strstr(words, "volatile") ? CLC_KERNEL_ARG_TYPE_VOLATILE : 0);
}

static void describe_type(const spv_op *type, struct clc_kernel_arg *arg) {
    if (type->code == SpvOpTypeImage) {
        const uint32_t access = type->count > 7 ? type->operands[7] : SpvAccessQualifierReadOnly;
        arg->address_qualifier = CLC_KERNEL_ARG_ADDRESS_GLOBAL;
        if (access != SpvAccessQualifierWriteOnly)
            arg->access_qualifier |= CLC_KERNEL_ARG_ACCESS_READ;
        if (access != SpvAccessQualifierReadOnly)
            arg->access_qualifier |= CLC_KERNEL_ARG_ACCESS_WRITE;
    }
    if (type->code != SpvOpTypePointer) return;
    const uint32_t storage = spv_operand(type, 0);
    arg->address_qualifier =
        storage == SpvStorageClassCrossWorkgroup    ? CLC_KERNEL_ARG_ADDRESS_GLOBAL
        : storage == SpvStorageClassUniformConstant ? CLC_KERNEL_ARG_ADDRESS_CONSTANT
        : storage == SpvStorageClassWorkgroup       ? CLC_KERNEL_ARG_ADDRESS_LOCAL
                                                    : CLC_KERNEL_ARG_ADDRESS_PRIVATE;
}

static void describe_arguments(clc_job *job, const spv_module *module, uint32_t function,
                               struct clc_kernel_info *kernel) {
    const char *types = find_list(job, module, "kernel_arg_type", kernel->name);
    const char *qualifiers = find_list(job, module, "kernel_arg_type_qual", kernel->name);
    spv_op *parameters;
    uint32_t body;
    kernel->num_args = spv_parameters(job, module, function, &parameters, &body);
    struct clc_kernel_arg *args = clc_keep(job, kernel->num_args, sizeof *args);
    for (size_t i = 0; i < kernel->num_args; i++) {
        const char *name = spv_name(job, module, parameters[i].result);
        const spv_op type = spv_definition(job, module, parameters[i].type);
        args[i].name = clc_keep_text(job, name, strlen(name));
        args[i].type_name = next_item(job, &types);
        args[i].type_qualifier = qualifiers_in(next_item(job, &qualifiers));
        describe_type(&type, &args[i]);
    }
    kernel->args = args;
}

static struct clc_kernel_info describe_kernel(clc_job *job, const spv_module *module,
                                              const spv_op *entry) {
    const char *name = spv_string(entry, 2);
    struct clc_kernel_info kernel = {.name = clc_keep_text(job, name, strlen(name))};
    describe_arguments(job, module, entry->operands[1], &kernel);
    spv_op hint;
    if (spv_find_mode(job, module, entry->operands[1], SpvExecutionModeVecTypeHint, &hint)) {
        const uint32_t lanes = spv_operand(&hint, 2) >> 16;
        kernel.vec_hint_size = lanes ? lanes : 1;
        kernel.vec_hint_type = spv_operand(&hint, 2) & 0xFFFF;
    }
    return kernel;
}

void clc_reflect(clc_job *job, const spv_module *module, struct clc_object *object) {
    struct clc_kernel_info *kernels = NULL;
    SPV_EACH (op, job, module, SPV_HEADER_WORDS, module->functions)
        if (op.code == SpvOpEntryPoint)
            CLC_APPEND(job, kernels, object->num_kernels, describe_kernel(job, module, &op));
    object->kernels = clc_keep_copy(job, kernels, object->num_kernels * sizeof *kernels);
}
