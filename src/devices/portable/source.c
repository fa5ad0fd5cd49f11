#include "devices/portable/source.h"

#include <string.h>

static const char *const TYPE_NAMES[] = {"F64", "F32", "F16",  "U8", "I8",
                                         "I32", "I64", "WORD", "U16"};

static void declare_list(const kw_entry *list, kw_text *text) {
    kw_text_add(text, "#define %s_list {", list->name);
    for (int32_t i = 0; i < list->form; i++)
        kw_text_add(text, "%sjob.%s_%d", i ? ", " : "", list->name, i);
    kw_text_add(text, "}\n#define %s_dot(p) (", list->name);
    for (int32_t i = 0; i < list->form; i++)
        kw_text_add(text, "%sp.at[%d] * job.%s_%d", i ? " + " : "", i, list->name, i);
    kw_text_add(text, ")\n");
}

static void declare_array(const kw_entry *array, kw_text *text) {
    static const struct {
        const char *verb, *macro, *more;
    } uses[] = {{"load", "LOAD", ""},
                {"load4", "LOAD4", ""},
                {"store", "STORE", ", value"},
                {"count", "COUNT", ", value"}};
    for (int i = 0; i < KW_COUNT_OF(uses); i++)
        kw_text_add(text, "#define %s_%s(i%s) %s_%s(slot_%d, (job.%s_start + (i))%s)\n",
                    uses[i].verb, array->name, uses[i].more, uses[i].macro, TYPE_NAMES[array->form],
                    array->slot, array->name, uses[i].more);
}

static void declare_macros(const kw_entry *entry, kw_text *text) {
    if (entry->kind == KW_ENTRY_SETTING)
        kw_text_add(text, "#define %s %d\n", entry->name, entry->form);
    if (entry->kind == KW_ENTRY_LIST) declare_list(entry, text);
    if (entry->kind == KW_ENTRY_ARRAY) declare_array(entry, text);
}

static void declare_field(const kw_entry *entry, kw_text *text) {
    switch (entry->kind) {
    case KW_ENTRY_COUNT: kw_text_add(text, "    uint %s;\n", entry->name); break;
    case KW_ENTRY_ITEM: kw_text_add(text, "    uint %s_%d;\n", entry->name, entry->form); break;
    case KW_ENTRY_NUMBER: kw_text_add(text, "    real %s;\n", entry->name); break;
    case KW_ENTRY_ARRAY: kw_text_add(text, "    uint %s_start;\n", entry->name); break;
    default: break;
    }
}

static void declare_opencl_scope(const kw_blueprint *blueprint, kw_text *text) {
    /* Aligned, so that its size is a multiple of 8 with or without an f64. */
    kw_text_add(text, "} __attribute__((aligned(8))) job_fields;\n#define BUFFERS");
    for (int32_t slot = 0; slot < blueprint->slots; slot++)
        kw_text_add(text, " global uint *slot_%d,", slot);
    kw_text_add(text, "\n#define PASS");
    for (int32_t slot = 0; slot < blueprint->slots; slot++)
        kw_text_add(text, " slot_%d,", slot);
    const bool far = blueprint->job_in_buffer;
    kw_text_add(text,
                " job_at, board_memory,\n"
                "#define JOB_SPACE %s\n"
                "#define JOB_PARAMETER %s\n"
                "#define JOB_ADDRESS %s\n"
                "#define SCOPE BUFFERS JOB_SPACE const job_fields *job_at, "
                "local void *board_memory,\n"
                "#define job (*job_at)\n",
                far ? "global" : "private",
                far ? "global const job_fields *fields" : "const job_fields fields",
                far ? "fields" : "&fields");
}

static void declare_hlsl_scope(const kw_blueprint *blueprint, kw_text *text) {
    kw_text_add(text, "} job_fields;\n"
                      "cbuffer fields : register(b0) { job_fields job; };\n"
                      "#define SCOPE\n"
                      "#define PASS\n");
    for (int32_t slot = 0; slot < blueprint->slots; slot++)
        kw_text_add(text, "RWStructuredBuffer<uint> slot_%d : register(u%d);\n", slot, slot);
}

static const char *text_of(const kw_blueprint *blueprint, const char *name, size_t length) {
    for (const kw_kernel_file *file = kw_kernel_files; file->name; file++)
        if (strlen(file->name) == length && strncmp(file->name, name, length) == 0)
            return (const char *)file->text;
    return blueprint->formula;
}

/* Neither language's compiler can include from memory. */
static void include(const kw_blueprint *blueprint, const char *name, kw_text *text) {
    static const char directive[] = "#include \"";
    const char *rest = text_of(blueprint, name, strcspn(name, ".\""));
    for (const char *next; (next = strstr(rest, directive)); rest = strchr(next, '\n')) {
        kw_text_add(text, "%.*s", (int)(next - rest), rest);
        include(blueprint, next + sizeof directive - 1, text);
    }
    kw_text_add(text, "%s", rest);
}

void kw_source_write(const kw_blueprint *blueprint, kw_text *text) {
    for (int32_t i = 0; i < blueprint->entry_count; i++)
        declare_macros(&blueprint->entries[i], text);
    include(blueprint, "dialect", text);
    kw_text_add(text, "typedef struct {\n");
    for (int32_t i = 0; i < blueprint->entry_count; i++)
        declare_field(&blueprint->entries[i], text);
    (blueprint->language == KW_HLSL ? declare_hlsl_scope : declare_opencl_scope)(blueprint, text);
    include(blueprint, blueprint->kernel, text);
    include(blueprint, "entry", text);
}
