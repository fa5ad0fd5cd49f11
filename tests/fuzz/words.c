/* The small parsers of text. The first byte chooses one, as `parsers` lists them. */
#include "fuzz.h"

#include "arguments.h"
#include "base/system.h"
#include "devices/d3d12/clc/print.h"
#include "ops/kernel/kernel.h"
#include "runtime/device.h"

/* `text` is terminated, and may hold other NULs. */
typedef void parser(char *text, size_t size);

static char *next_word(char *word) {
    return word + strlen(word) + 1;
}

/* Words that NULs part, for an option of each kind. */
static void parse_command_line(char *text, size_t size) {
    typedef struct settings {
        bool flag;
        const char *text;
        int64_t integer, bytes, choice;
        double real;
        text_list list;
    } settings;
    static const option options[] = {
        {"--flag", "", OPTION_FLAG, offsetof(settings, flag), .help = ""},
        {"--text", "", OPTION_TEXT, offsetof(settings, text), .alias = "-o"},
        {"-k", "", OPTION_INTEGER, offsetof(settings, integer), .help = ""},
        {"--size", "", OPTION_SIZE, offsetof(settings, bytes), .help = ""},
        {"--real", "", OPTION_REAL, offsetof(settings, real), .help = ""},
        {"-i", "", OPTION_LIST, offsetof(settings, list), .help = ""},
        {"--choice", "one|two", OPTION_CHOICE, offsetof(settings, choice), .help = ""},
        {0}};
    const command fuzzed = {"fuzzed", "", "", "", "", {{options, 0}}, 1, 3, size % 2, NULL};
    char *words[16], complaint[KW_MESSAGE_SIZE] = "";
    operands arguments = {words, 0};
    for (char *at = text; at < text + size && arguments.count < COUNT_OF(words); at = next_word(at))
        words[arguments.count++] = at;
    settings given = {.bytes = 1};
    hold_reports(complaint, true);
    (void)asks_for_help(arguments);
    require(parse_arguments(&fuzzed, &arguments, &given)
                ? *complaint
                : given.integer >= 0 && given.bytes >= 1 && given.choice >= 0);
    hold_reports(NULL, false);
    free(given.list.values);
}

/* A GPU's number is parsed, but its driver is left alone. */
static void parse_device(char *text, size_t size) {
    (void)size;
    kw_error error;
    int32_t ordinal = 0;
    require(kw_device_ordinal("gpu", text, &ordinal, &error) || ordinal >= 0);
    static const char *const gpus[] = {"auto", "cuda", "opencl", "d3d12"};
    for (int i = 0; i < COUNT_OF(gpus); i++)
        if (strncmp(text, gpus[i], strlen(gpus[i])) == 0) return;
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.threads = 1;
    kw_context *context = NULL;
    char message[KW_MESSAGE_SIZE] = "";
    require(kw_context_create(text, &options, &context, message, sizeof message) ? *message
                                                                                 : !!context);
    kw_context_destroy(context);
}

static char root[] = P_tmpdir "/kernweld-fuzz-XXXXXX";
static char quota_path[sizeof root + sizeof "/cpu.max"];

static void remove_root(void) {
    (void)remove(quota_path);
    (void)remove(root);
}

/* A quota, a NUL, and the list of a process's groups. */
static void parse_control_groups(char *text, size_t size) {
    if (!*quota_path) {
        require(mkdtemp(root) && atexit(remove_root) == 0);
        (void)snprintf(quota_path, sizeof quota_path, "%s/cpu.max", root);
    }
    const size_t length = strlen(text);
    const char *groups = length < size ? next_word(text) : "";
    if (strstr(groups, "..")) return; /* it would lead out of the folder */
    (void)remove(quota_path);
    FILE *quota = fopen(quota_path, "w");
    require(quota && fputs(text, quota) >= 0 && fclose(quota) == 0);
    const int32_t cpus =
        kw_cpus_within_quota(8, file_of(groups, length < size ? size - length - 1 : 0), root);
    require(cpus >= 1 && cpus <= 8);
}

/* A kernel's format, a NUL, a byte for the size of each argument, a NUL, and the records. */
static void parse_prints(char *text, size_t size) {
    enum { MOST_ARGUMENTS = 8 };
    char *sizes = next_word(text);
    if (sizes >= text + size || next_word(sizes) > text + size) return;
    for (const char *at = text; *at; at++)
        if (strspn(at, "0123456789") > 3) return; /* so wide a field is only slow */
    /* The compiler puts a literal after the format for each %s. */
    char *strings = calloc(strlen(text) + 1 + MOST_ARGUMENTS, 1);
    require(strings != NULL);
    unsigned bytes[MOST_ARGUMENTS];
    struct clc_printf_info info = {0, bytes, memcpy(strings, text, strlen(text) + 1)};
    for (; sizes[info.num_args] && info.num_args < MOST_ARGUMENTS; info.num_args++)
        bytes[info.num_args] = (unsigned char)sizes[info.num_args];
    const struct clc_dxil_metadata metadata = {.printf = {.info_count = 1, .infos = &info}};
    kw_text printed = {0};
    kw_clc_decode_prints(&metadata, next_word(sizes), text + size - next_word(sizes), &printed);
    kw_text_free(&printed);
    free(strings);
}

static void parse_kernel_type(char *text, size_t size) {
    kw_parameter parameter = {0};
    kw_text_copy(parameter.type, sizeof parameter.type, text);
    kw_error error;
    (void)kw_check_argument(&(kw_signature){1, &parameter}, 0,
                            size % 2 ? KW_ARGUMENT_VALUE : KW_ARGUMENT_ARRAY, 4, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static parser *const parsers[] = {parse_command_line, parse_device, parse_control_groups,
                                      parse_prints, parse_kernel_type};
    if (size < 1) return 0;
    char *text = text_of(data + 1, size - 1);
    parsers[data[0] % COUNT_OF(parsers)](text, size - 1);
    free(text);
    return 0;
}
