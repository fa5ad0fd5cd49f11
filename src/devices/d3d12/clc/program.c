#include "devices/d3d12/clc/program.h"

#include <stdlib.h>

#include "base/text.h"

#if defined(_WIN32)
#define LIBRARY_FILE "kernweld_clc.dll"
#else
#define LIBRARY_FILE KW_SONAME("kernweld_clc")
#endif

typedef struct clc_context *new_context(const struct clc_logger *,
                                        const struct clc_context_options *);
typedef struct clc_object *compile_source(struct clc_context *, const struct clc_compile_args *,
                                          const struct clc_logger *);
typedef struct clc_object *link_objects(struct clc_context *, const struct clc_linker_args *,
                                        const struct clc_logger *);
typedef struct clc_dxil_object *make_dxil(struct clc_context *, const struct clc_object *,
                                          const char *, const struct clc_runtime_kernel_conf *,
                                          const struct clc_logger *);
typedef void free_context(struct clc_context *);
typedef void free_object(struct clc_object *);
typedef void free_dxil(struct clc_dxil_object *);

#define FUNCTION(program, type, name) ((type *)kw_library_find((program)->library, #name))

static void keep_message(void *text, const char *message) {
    kw_text_add(text, "%s", message);
}

static kw_status load(kw_clc_program *program, const char *device, kw_error *error) {
    static const char *const NAMES[] = {
        "clc_context_new", "clc_compile",         "clc_link", "clc_to_dxil", "clc_free_context",
        "clc_free_object", "clc_free_dxil_object"};
    const char *missing = NULL;
    program->library = kw_library_open_nearby(LIBRARY_FILE);
    for (int i = 0; program->library && i < KW_COUNT_OF(NAMES); i++)
        (void)kw_library_need(program->library, NAMES[i], &missing);
    if (!program->library || missing)
        return kw_fail(error, KW_UNSUPPORTED,
                       "%s needs " LIBRARY_FILE " for OpenCL C, and cannot load it", device);
    kw_text log = {0};
    program->context = FUNCTION(program, new_context,
                                clc_context_new)(&(struct clc_logger){&log, keep_message, NULL},
                                                 &(struct clc_context_options){.optimize = 1});
    if (!program->context) kw_error_format(error, KW_UNSUPPORTED, "%s", log.data ? log.data : "");
    kw_text_free(&log);
    return program->context ? KW_OK : KW_UNSUPPORTED;
}

/* Cuts `text` into words in place. Double quotes hold spaces. */
static unsigned split(char *text, const char **words) {
    unsigned count = 0;
    for (char *from = text; *(from += strspn(from, " \t\r\n"));) {
        char *to = from;
        words[count++] = to;
        for (bool is_quoted = false; *from && (is_quoted || !strchr(" \t\r\n", *from)); from++)
            if (*from == '"')
                is_quoted = !is_quoted;
            else
                *to++ = *from;
        from += *from != '\0';
        *to = '\0';
    }
    return count;
}

/* As on any device without doubles, a constant such as 0.1 is taken as a float. */
static void build(kw_clc_program *program, const kw_kernel_code *code, kw_text *log) {
    const struct clc_logger logger = {log, keep_message, NULL};
    kw_text source = {0}, flags = {0};
    kw_text_add(&source, "%.*s", (int)code->size, code->bytes);
    kw_text_add(&flags, "-D__OPENCL_VERSION__=120 -Xclang -cl-ext=-cl_khr_fp64 %s", code->flags);
    const char **words =
        source.failed || flags.failed ? NULL : calloc((size_t)flags.length, sizeof *words);
    log->failed = !words;
    if (words) {
        const struct clc_compile_args args = {
            .source = {"kernel", source.data ? source.data : ""}, words, split(flags.data, words)};
        struct clc_object *object =
            FUNCTION(program, compile_source, clc_compile)(program->context, &args, &logger);
        const struct clc_linker_args inputs = {(const struct clc_object *[]){object}, 1, 0};
        if (object)
            program->object =
                FUNCTION(program, link_objects, clc_link)(program->context, &inputs, &logger);
        FUNCTION(program, free_object, clc_free_object)(object);
    }
    free(words);
    kw_text_free(&source);
    kw_text_free(&flags);
}

kw_status kw_clc_open(kw_clc_program *program, const char *device, const kw_kernel_code *code,
                      kw_error *error) {
    if (code->size > INT32_MAX) return kw_fail(error, KW_LIMIT, "the code is over 2 GiB long");
    if (load(program, device, error)) return KW_UNSUPPORTED;
    kw_text log = {0};
    build(program, code, &log);
    const kw_status status = program->object ? KW_OK
                             : log.failed
                                 ? kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel")
                                 : kw_refuse_code(device, log.data, error);
    kw_text_free(&log);
    if (!program->object) return status;
    for (unsigned i = 0; i < program->object->num_kernels; i++)
        if (strcmp(program->object->kernels[i].name, code->entry) == 0)
            program->kernel = &program->object->kernels[i];
    return program->kernel
               ? KW_OK
               : kw_fail(error, KW_INVALID, "the code has no kernel \"%s\"", code->entry);
}

void kw_clc_close(kw_clc_program *program) {
    if (program->object) FUNCTION(program, free_object, clc_free_object)(program->object);
    if (program->context) FUNCTION(program, free_context, clc_free_context)(program->context);
    kw_library_close(program->library);
}

kw_status kw_clc_to_dxil(const kw_clc_program *program, const struct clc_runtime_kernel_conf *conf,
                         struct clc_dxil_object **dxil, kw_error *error) {
    kw_text log = {0};
    *dxil = FUNCTION(program, make_dxil,
                     clc_to_dxil)(program->context, program->object, program->kernel->name, conf,
                                  &(struct clc_logger){&log, keep_message, NULL});
    if (!*dxil) kw_error_format(error, KW_INVALID, "%s", log.data ? log.data : "");
    kw_text_free(&log);
    return *dxil ? KW_OK : KW_INVALID;
}

void kw_clc_free_dxil(const kw_clc_program *program, struct clc_dxil_object *dxil) {
    if (dxil) FUNCTION(program, free_dxil, clc_free_dxil_object)(dxil);
}
