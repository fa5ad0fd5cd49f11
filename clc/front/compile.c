/* OpenCL C to SPIR-V. Clang and the translator run as programs, so that a crash of theirs cannot
 * take the caller with it. */
#include <string.h>

#include "front/front.h"

static const clc_tool CLANG = {"KERNWELD_CLANG", {"clang-15", "clang"}, "Clang 15"};
static const clc_tool OPTIMISER = {"KERNWELD_OPT", {"opt-15", "opt"}, "LLVM 15"};
static const clc_tool TRANSLATOR = {
    "KERNWELD_LLVM_SPIRV", {"llvm-spirv-15", "llvm-spirv"}, "llvm-spirv 15"};

typedef struct compilation {
    const struct clc_compile_args *args;
    clc_folder folder;
} compilation;

/* Writes the text after a line that names it for diagnostics. */
static char *write_source(clc_job *job, clc_folder *folder, const char *path, const char *name,
                          const char *text) {
    char *quoted = clc_take(job, 2 * strlen(name) + 1, 1), *to = quoted;
    for (; *name; name++) {
        if (strchr("\\\"", *name)) *to++ = '\\';
        *to++ = strchr("\r\n", *name) ? ' ' : *name;
    }
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3;
    const char *whole = clc_format(job, "#line 1 \"%s\"\n%s", quoted, text);
    return clc_write_file(job, folder, path, whole, strlen(whole));
}

static bool leaves_folder(const char *name) {
    if (strchr("/\\", name[0])) return true;
    for (const char *part = name; *part; part += strspn(part, "/\\")) {
        const size_t length = strcspn(part, "/\\");
        if (length == 2 && part[0] == '.' && part[1] == '.') return true;
        part += length;
    }
    return false;
}

static void write_headers(clc_job *job, compilation *self) {
    for (unsigned i = 0; i < self->args->num_headers; i++) {
        const struct clc_named_value *header = self->args->headers ? &self->args->headers[i] : NULL;
        if (!header || !header->name || !header->value)
            clc_give_up(job, "header %u has no name or no text", i);
        if (leaves_folder(header->name))
            clc_give_up(job, "the header name \"%s\" must be a relative path without \"..\"",
                        header->name);
        write_source(job, &self->folder, clc_format(job, "include/%s", header->name), header->name,
                     header->value);
    }
}

/* LLVM's passes never run, even with -O2: they make integers of widths that SPIR-V lacks. */
static const char *run_clang(clc_job *job, compilation *self) {
    static const char *const DEFAULTS[] = {"-c",
                                           "-emit-llvm",
                                           "-target",
                                           "spir64",
                                           "-cl-std=CL1.2",
                                           "-cl-kernel-arg-info",
                                           "-O0",
                                           "-fgnu89-inline",
                                           "-Xclang",
                                           "-disable-llvm-passes",
                                           "-Xclang",
                                           "-disable-O0-optnone",
                                           "-fno-crash-diagnostics"};
    const struct clc_compile_args *args = self->args;
    const char *name = args->source.name ? args->source.name : "source.cl";
    const char *bitcode = clc_path_in(job, &self->folder, "program.bc");
    clc_command command = {0};
    for (uint32_t i = 0; i < CLC_COUNT(DEFAULTS); i++)
        clc_add_word(job, &command, DEFAULTS[i]);
    clc_add_word(job, &command, clc_format(job, "-I%s/include", self->folder.path));
    for (unsigned i = 0; i < args->num_args; i++) {
        if (!args->args || !args->args[i]) clc_give_up(job, "option %u is NULL", i);
        clc_add_word(job, &command, args->args[i]);
    }
    clc_add_word(job, &command, "-o");
    clc_add_word(job, &command, bitcode);
    clc_add_word(job, &command,
                 write_source(job, &self->folder, "program.cl", name, args->source.value));
    clc_run_tool(job, &self->folder, &CLANG, &command);
    return bitcode;
}

static bool mentions(const char *bytes, size_t size, const char *name) {
    for (size_t at = 0; bytes && at + strlen(name) <= size; at++)
        if (bytes[at] == name[0] && memcmp(bytes + at, name, strlen(name)) == 0) return true;
    return false;
}

/* The translator crashes on an inline sampler that is stored in a variable. */
static const char *free_samplers(clc_job *job, clc_folder *folder, const char *bitcode) {
    size_t size = 0;
    const char *bytes = clc_read_file(job, bitcode, &size);
    if (!mentions(bytes, size, "__translate_sampler_initializer")) return bitcode;
    const char *output = clc_path_in(job, folder, "promoted.bc");
    clc_command command = {0};
    clc_add_word(job, &command, "-passes=mem2reg");
    clc_add_word(job, &command, bitcode);
    clc_add_word(job, &command, "-o");
    clc_add_word(job, &command, output);
    clc_run_tool(job, folder, &OPTIMISER, &command);
    return output;
}

static spv_module translate(clc_job *job, clc_folder *folder, const char *bitcode,
                            const char *version) {
    const char *output = clc_path_in(job, folder, clc_format(job, "program-%s.spv", version));
    clc_command command = {0};
    clc_add_word(job, &command, clc_format(job, "--spirv-max-version=%s", version));
    clc_add_word(job, &command, "--preserve-ocl-kernel-arg-type-metadata-through-string");
    clc_add_word(job, &command, bitcode);
    clc_add_word(job, &command, "-o");
    clc_add_word(job, &command, output);
    clc_run_tool(job, folder, &TRANSLATOR, &command);
    return clc_load_module(job, output);
}

static bool has_images(clc_job *job, const spv_module *module) {
    SPV_EACH (op, job, module, SPV_HEADER_WORDS, module->functions)
        if (op.code == SpvOpTypeImage) return true;
    return false;
}

static void *compile(clc_job *job, void *argument) {
    compilation *self = argument;
    if (!self->args || !self->args->source.value) clc_give_up(job, "there is no source to compile");
    write_headers(job, self);
    const char *bitcode = free_samplers(job, &self->folder, run_clang(job, self));
    spv_module module = translate(job, &self->folder, bitcode, "1.0");
    /* Most drivers take only 1.0, which cannot tell read_imagei from read_imageui. */
    if (has_images(job, &module)) module = translate(job, &self->folder, bitcode, "1.4");
    module = clc_mend_axes(job, &module);
    return clc_make_object(job, &module);
}

struct clc_object *clc_compile(struct clc_context *ctx, const struct clc_compile_args *args,
                               const struct clc_logger *logger) {
    (void)ctx;
    compilation self = {.args = args};
    struct clc_object *object = clc_run(compile, &self, logger);
    clc_remove_folder(&self.folder);
    return object;
}
