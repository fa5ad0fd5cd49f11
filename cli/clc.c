/* `kernweld clc`: compiles OpenCL C to SPIR-V or DXIL. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "clc_json.h"
#include "output.h"

typedef struct clc_settings {
    const char *output, *kernel, *local_size;
    text_list defines, folders, options, local_bytes;
    bool json, library, no_int64, offsets;
} clc_settings;

#define FIELD(name) offsetof(clc_settings, name)

static const option clc_options[] = {
    {"--output", "FILE", OPTION_TEXT, FIELD(output), .help = "a .spv or a .dxil", .alias = "-o"},
    {"--kernel", "NAME", OPTION_TEXT, FIELD(kernel),
     .help = "the one to make DXIL of, if there are several"},
    {"--json", "", OPTION_FLAG, FIELD(json), .help = "print the kernels' arguments and bindings"},
    {"-D", "NAME[=VALUE]", OPTION_LIST, FIELD(defines), .help = "define a macro"},
    {"-I", "FOLDER", OPTION_LIST, FIELD(folders), .help = "look for headers there too"},
    {"--clang", "OPTION", OPTION_LIST, FIELD(options), .help = "pass an option to Clang"},
    {"--library", "", OPTION_FLAG, FIELD(library), .help = "make SPIR-V that can be linked again"},
    {"--local-size", "X[,Y[,Z]]", OPTION_TEXT, FIELD(local_size),
     .help = "the work-group's; default: as required, or 1"},
    {"--local-bytes", "ARGUMENT=N", OPTION_LIST, FIELD(local_bytes),
     .help = "the size of a local pointer's memory; default: 4"},
    {"--offsets", "", OPTION_FLAG, FIELD(offsets),
     .help = "heed the offsets in the work properties"},
    {"--no-int64", "", OPTION_FLAG, FIELD(no_int64), .help = "for devices without 64-bit integers"},
    {0}};

typedef struct clc_job {
    clc_settings settings;
    struct clc_runtime_kernel_conf conf;
    struct clc_object **objects, *linked;
    int object_count;
    struct clc_context *context;
    outputs files;
    kw_output *file;
    cJSON *report;
} clc_job;

static void log_error(void *nothing, const char *message) {
    (void)nothing;
    complain("%s", message);
}

static const struct clc_logger LOGGER = {.error = log_error};

static bool ends_with(const char *text, const char *end) {
    return text && strlen(text) >= strlen(end) &&
           strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static outcome read_local_size(const char *text, uint16_t size[3]) {
    const char *next = text;
    for (int axis = 0; axis < 3; axis++) {
        char *end;
        const long length = strtol(next, &end, 10);
        if (length < 1 || length > UINT16_MAX || (*end && *end != ',')) break;
        size[axis] = (uint16_t)length;
        if (!*end) return SUCCESS;
        next = end + 1;
    }
    return misuse("--local-size takes up to three sizes, such as 16,16, not \"%s\"", text);
}

static outcome check_settings(clc_job *job) {
    const clc_settings *settings = &job->settings;
    if (!settings->output && !settings->json) return misuse("give -o or --json");
    if (settings->output && !ends_with(settings->output, ".spv") &&
        !ends_with(settings->output, ".dxil"))
        return misuse("the output must end in .spv or .dxil, but is %s", settings->output);
    if (settings->library && ends_with(settings->output, ".dxil"))
        return misuse("a library cannot be DXIL");
    job->conf.lower_bit_size = settings->no_int64 ? 64 : 0;
    job->conf.support_global_work_id_offsets = job->conf.support_workgroup_id_offsets =
        settings->offsets;
    return settings->local_size ? read_local_size(settings->local_size, job->conf.local_size)
                                : SUCCESS;
}

/* The bytes and a NUL, for the caller to free; or NULL, after a complaint. */
static char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    char *data = NULL, *larger = NULL;
    *size = 0;
    for (size_t room = 1 << 16; file && (larger = realloc(data, room + 1)); room *= 2) {
        data = larger;
        *size += fread(data + *size, 1, room - *size, file);
        data[*size] = '\0';
        if (*size < room) break;
    }
    if (!larger || ferror(file)) {
        complain("%s: cannot read it: %s", path, strerror(errno));
        free(data);
        data = NULL;
    }
    if (file) (void)fclose(file);
    return data;
}

static void add_words(const char **words, unsigned *count, const char *flag, text_list list) {
    for (int i = 0; i < list.count; i++) {
        if (flag) words[(*count)++] = flag;
        words[(*count)++] = list.values[i];
    }
}

/* Headers are looked for beside the file first. */
static struct clc_object *compile(const clc_settings *settings, const char *path,
                                  const char *text) {
    const int most =
        3 + 2 * (settings->defines.count + settings->folders.count) + settings->options.count;
    const char **words = allocate(most, 1, sizeof *words), *slash = strrchr(path, '/');
    char *folder = words ? allocate((int64_t)strlen(path) + 1, 1, 1) : NULL;
    struct clc_object *object = NULL;
    if (folder) {
        struct clc_compile_args args = {.source = {path, text}, .args = words};
        words[args.num_args++] = "-D__OPENCL_VERSION__=120";
        words[args.num_args++] = "-I";
        words[args.num_args++] = slash ? memcpy(folder, path, (size_t)(slash + 1 - path)) : ".";
        add_words(words, &args.num_args, "-D", settings->defines);
        add_words(words, &args.num_args, "-I", settings->folders);
        add_words(words, &args.num_args, NULL, settings->options);
        object = clc_compile(NULL, &args, &LOGGER);
    }
    free(folder);
    free(words);
    return object;
}

static struct clc_object *link_objects(struct clc_object *const *objects, int count, bool library) {
    const struct clc_linker_args args = {(const struct clc_object *const *)objects, (unsigned)count,
                                         library};
    return clc_link(NULL, &args, &LOGGER);
}

static struct clc_object *load(const clc_settings *settings, const char *path) {
    size_t size;
    char *data = read_file(path, &size);
    struct clc_object given = {.spvbin = {(void *)data, size}}, *object = NULL;
    if (data && ends_with(path, ".spv"))
        object = link_objects((struct clc_object *[]){&given}, 1, true);
    else if (data && strlen(data) != size)
        complain("%s is not OpenCL C: it holds a NUL byte. Is it UTF-16?", path);
    else if (data)
        object = compile(settings, path, data);
    free(data);
    return object;
}

static outcome build(clc_job *job, operands paths) {
    if (!(job->objects = allocate(paths.count, 1, sizeof(struct clc_object *)))) return FAILURE;
    for (; job->object_count < paths.count; job->object_count++)
        if (!(job->objects[job->object_count] =
                  load(&job->settings, paths.values[job->object_count])))
            return FAILURE;
    job->linked = link_objects(job->objects, job->object_count, job->settings.library);
    return job->linked ? SUCCESS : FAILURE;
}

static outcome size_local_argument(const struct clc_kernel_info *kernel, const char *text,
                                   struct clc_runtime_arg_info *args) {
    const size_t length = strcspn(text, "=");
    char *end;
    const long bytes = strtol(text + length + (text[length] == '='), &end, 10);
    if (*end || bytes < 1 || bytes > INT32_MAX)
        return misuse("--local-bytes takes a name and a size, such as tile=1024, not \"%s\"", text);
    for (size_t i = 0; i < kernel->num_args; i++)
        if (kernel->args[i].address_qualifier == CLC_KERNEL_ARG_ADDRESS_LOCAL &&
            strlen(kernel->args[i].name) == length &&
            strncmp(kernel->args[i].name, text, length) == 0) {
            args[i].localptr.size = (unsigned)bytes;
            return SUCCESS;
        }
    return fail("the kernel \"%s\" has no local pointer \"%.*s\"", kernel->name, (int)length, text);
}

/* As without a configuration, but for the sizes that are given. */
static outcome configure(clc_job *job, const struct clc_kernel_info *kernel) {
    free(job->conf.args);
    struct clc_runtime_arg_info *args = job->conf.args =
        allocate((int64_t)kernel->num_args + 1, 1, sizeof *args);
    if (!args) return FAILURE;
    for (size_t i = 0; i < kernel->num_args; i++)
        if (kernel->args[i].address_qualifier == CLC_KERNEL_ARG_ADDRESS_LOCAL)
            args[i].localptr.size = 4;
        else
            args[i].sampler.normalized_coords = 1;
    outcome result = SUCCESS;
    for (int i = 0; !result && i < job->settings.local_bytes.count; i++)
        result = size_local_argument(kernel, job->settings.local_bytes.values[i], args);
    return result;
}

static outcome write_bytes(clc_job *job, const void *data, size_t size) {
    return write_array(job->file, KW_U8, 1, (int64_t[]){(int64_t)size}, data);
}

static outcome finish_kernel(clc_job *job, const struct clc_kernel_info *kernel) {
    const bool is_written = ends_with(job->settings.output, ".dxil");
    if (!is_written && !job->settings.json) return SUCCESS;
    struct clc_dxil_object *dxil = NULL;
    if (!job->settings.library) {
        const outcome configured = configure(job, kernel);
        if (configured) return configured;
        if (!job->context && !(job->context = clc_context_new(&LOGGER, NULL))) return FAILURE;
        if (!(dxil = clc_to_dxil(job->context, job->linked, kernel->name, &job->conf, &LOGGER)))
            return FAILURE;
    }
    outcome result =
        is_written && dxil ? write_bytes(job, dxil->binary.data, dxil->binary.size) : SUCCESS;
    if (!result && !report_kernel(job->report, kernel, dxil ? &dxil->metadata : NULL))
        result = fail("out of memory for the report");
    clc_free_dxil_object(dxil);
    return result;
}

static outcome finish(clc_job *job) {
    const struct clc_object *linked = job->linked;
    const char *wanted = job->settings.kernel;
    if (!wanted && linked->num_kernels != 1 && ends_with(job->settings.output, ".dxil"))
        return fail("DXIL holds one kernel, but there are %u: name one with --kernel",
                    linked->num_kernels);
    outcome result = SUCCESS;
    bool is_found = !wanted;
    for (unsigned i = 0; !result && i < linked->num_kernels; i++)
        if (!wanted || strcmp(wanted, linked->kernels[i].name) == 0) {
            is_found = true;
            result = finish_kernel(job, &linked->kernels[i]);
        }
    if (!is_found) return fail("there is no kernel \"%s\"", wanted);
    if (!result && ends_with(job->settings.output, ".spv"))
        result = write_bytes(job, linked->spvbin.data, linked->spvbin.size);
    if (!result) result = commit_outputs(&job->files);
    if (result || !job->settings.json) return result;
    char *text = cJSON_Print(job->report);
    if (!text) return fail("out of memory for the report");
    puts(text);
    cJSON_free(text);
    return SUCCESS;
}

static outcome run_clc(operands arguments) {
    clc_job job = {.report = cJSON_CreateArray()};
    outcome result = parse_arguments(&clc_command, &arguments, &job.settings);
    if (!result) result = check_settings(&job);
    if (!result && job.settings.output)
        result = open_raw_output(&job.files, job.settings.output, &job.file);
    if (!result) result = build(&job, arguments);
    if (!result) result = finish(&job);
    release_outputs(&job.files);
    for (int i = 0; i < job.object_count; i++)
        clc_free_object(job.objects[i]);
    clc_free_object(job.linked);
    clc_free_context(job.context);
    cJSON_Delete(job.report);
    free(job.objects);
    free(job.conf.args);
    free(job.settings.defines.values);
    free(job.settings.folders.values);
    free(job.settings.options.values);
    free(job.settings.local_bytes.values);
    return result;
}

const command clc_command = {
    .name = "clc",
    .summary = "Compile OpenCL C to SPIR-V, or to DXIL for Direct3D 12",
    .usage = "FILE.cl... [--kernel NAME] [-o OUT.spv|OUT.dxil] [--json] [OPTIONS]",
    .details = "The files are linked together. One that ends in .spv is taken as SPIR-V.\n",
    .examples = "kernweld clc saxpy.cl --local-size 64 -o saxpy.dxil --json\n"
                "kernweld clc maths.cl --library -o maths.spv\n"
                "kernweld clc blur.cl maths.spv -DRADIUS=3 --kernel rows -o rows.dxil\n",
    .groups = {{clc_options, 0}},
    .least_operands = 1,
    .most_operands = INT32_MAX,
    .run = run_clc};
