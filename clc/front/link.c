/* Linking, by SPIRV-Tools' program: its library has no C interface. */
#include <string.h>

#include "front/front.h"

static const clc_tool LINKER = {"KERNWELD_SPIRV_LINK", {"spirv-link"}, "SPIRV-Tools"};

enum { VERSION_1_4 = 0x10400 };

typedef struct linking {
    const struct clc_linker_args *args;
    clc_folder folder;
} linking;

static void check_kernel_names(clc_job *job, const spv_module *modules, uint32_t count) {
    const char **names = NULL;
    uint32_t name_count = 0;
    for (const spv_module *module = modules; module < modules + count; module++)
        SPV_EACH (op, job, module, SPV_HEADER_WORDS, module->functions) {
            if (op.code != SpvOpEntryPoint) continue;
            const char *name = spv_string(&op, 2);
            for (uint32_t i = 0; i < name_count; i++)
                if (strcmp(names[i], name) == 0)
                    clc_give_up(job, "the kernel \"%s\" is defined more than once", name);
            CLC_APPEND(job, names, name_count, name);
        }
}

/* From version 1.4 an entry point must list each variable that it can reach, and linking lets it
 * reach more. Listing them all is allowed. */
static spv_module list_all_variables(clc_job *job, const spv_module *module) {
    uint32_t *variables = NULL, variable_count = 0, *words = NULL, count = 0;
    SPV_EACH (op, job, module, SPV_HEADER_WORDS, module->functions)
        if (op.code == SpvOpVariable) CLC_APPEND(job, variables, variable_count, op.result);
    for (uint32_t i = 0; i < SPV_HEADER_WORDS; i++)
        CLC_APPEND(job, words, count, module->words[i]);
    SPV_EACH (op, job, module, SPV_HEADER_WORDS, module->count) {
        const bool is_entry = op.code == SpvOpEntryPoint;
        const uint32_t first = count;
        const uint32_t end =
            is_entry ? op.position + 3 + spv_string_words(spv_string(&op, 2)) : op.next;
        for (uint32_t i = op.position; i < end; i++)
            CLC_APPEND(job, words, count, module->words[i]);
        for (uint32_t i = 0; is_entry && i < variable_count; i++)
            CLC_APPEND(job, words, count, variables[i]);
        if (count - first > UINT16_MAX) clc_give_up(job, "the program has too many variables");
        words[first] = (count - first) << SpvWordCountShift | op.code;
    }
    return spv_read(job, words, 4 * (size_t)count, clc_take);
}

/* The linker refuses inputs of different versions, so all are given the highest. */
static void add_inputs(clc_job *job, linking *self, clc_command *command) {
    const uint32_t count = self->args->num_in_objs;
    spv_module *modules = clc_take(job, count, sizeof *modules);
    uint32_t version = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct clc_object *input = self->args->in_objs[i];
        if (!input) clc_give_up(job, "object %u to link is NULL", i);
        modules[i] = spv_read(job, input->spvbin.data, input->spvbin.size, clc_take);
        if (modules[i].words[SPV_VERSION_WORD] > version)
            version = modules[i].words[SPV_VERSION_WORD];
    }
    check_kernel_names(job, modules, count);
    for (uint32_t i = 0; i < count; i++) {
        const size_t size = 4 * (size_t)modules[i].count;
        uint32_t *words = memcpy(clc_take(job, size, 1), modules[i].words, size);
        words[SPV_VERSION_WORD] = version;
        const char *name = clc_format(job, "object-%u.spv", i);
        clc_add_word(job, command, clc_write_file(job, &self->folder, name, words, size));
    }
}

static void *link_objects(clc_job *job, void *argument) {
    linking *self = argument;
    if (!self->args || !self->args->num_in_objs || !self->args->in_objs)
        clc_give_up(job, "there are no objects to link");
    clc_command command = {0};
    add_inputs(job, self, &command);
    if (self->args->create_library) {
        clc_add_word(job, &command, "--create-library");
        clc_add_word(job, &command, "--allow-partial-linkage");
    }
    const char *output = clc_path_in(job, &self->folder, "linked.spv");
    clc_add_word(job, &command, "-o");
    clc_add_word(job, &command, output);
    clc_run_tool(job, &self->folder, &LINKER, &command);

    spv_module module = clc_load_module(job, output);
    if (module.words[SPV_VERSION_WORD] >= VERSION_1_4) module = list_all_variables(job, &module);
    struct clc_object *object = clc_make_object(job, &module);
    clc_reflect(job, &module, object);
    return object;
}

struct clc_object *clc_link(struct clc_context *ctx, const struct clc_linker_args *args,
                            const struct clc_logger *logger) {
    (void)ctx;
    linking self = {.args = args};
    struct clc_object *object = clc_run(link_objects, &self, logger);
    clc_remove_folder(&self.folder);
    return object;
}
