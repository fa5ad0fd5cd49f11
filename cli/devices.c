/* `kernweld devices`, and the options that every subcommand takes. */
#include "devices.h"

#include <inttypes.h>
#include <stdio.h>

#include "input.h"
#include "ranks.h"

const option device_options[] = {
    {"--device", "NAME", OPTION_TEXT, offsetof(device_settings, name),
     .help = "auto, cpu, cuda, opencl, d3d12, or as 'kernweld devices' lists"},
    {"--threads", "N", OPTION_INTEGER, offsetof(device_settings, threads),
     .help = "CPU threads (default: all that are allowed)", .least = 1},
    {"--memory-limit", "SIZE", OPTION_SIZE, offsetof(device_settings, memory_limit),
     .help = "such as 2G; larger inputs are taken in blocks"},
    {0}};

static outcome open_context(const device_settings *settings, bool is_shared, kw_context **context) {
    if (settings->threads > INT32_MAX)
        return misuse("--threads is %" PRId64 ", which is too many", settings->threads);
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.threads = (int32_t)settings->threads;
    /* Ranks see the same files, and so make the same choice. */
    if (settings->work > 0 && settings->work < 0x1p62)
        options.expected_work = (int64_t)settings->work;
    options.needs_f64 = settings->needs_f64;
    if (settings->memory_limit) options.memory_limit = settings->memory_limit;
    if (settings->memory_limit || is_shared) map_large_tables(options.memory_limit);
    if (is_shared) return join_ranks(settings->name, &options, context);
    char message[KW_MESSAGE_SIZE];
    if (kw_context_create(settings->name, &options, context, message, sizeof message))
        return fail("%s", message);
    return SUCCESS;
}

outcome open_device(const device_settings *settings, kw_context **context) {
    return open_context(settings, false, context);
}

outcome open_shared_device(const device_settings *settings, kw_context **context) {
    return open_context(settings, is_launched(), context);
}

outcome close_shared_device(kw_context *context, outcome result) {
    result = leave_ranks(result);
    kw_context_destroy(context);
    return result;
}

bool list_device(int32_t position, device_entry *entry) {
    const kw_status status = kw_device_describe(position, entry->name, sizeof entry->name,
                                                entry->description, sizeof entry->description);
    entry->works = status == KW_OK;
    return status != KW_LIMIT;
}

device_entry device_of(kw_context *context) {
    device_entry entry = {.works = true};
    kw_context_device(context, entry.name, sizeof entry.name, entry.description,
                      sizeof entry.description);
    return entry;
}

workplace workplace_of(kw_context *context) {
    const device_entry device = device_of(context);
    workplace place;
    const int used = rank_count() > 1
                         ? snprintf(place.text, sizeof place.text, "%d ranks of ", rank_count())
                         : 0;
    (void)snprintf(place.text + used, sizeof place.text - (size_t)used, "%s (%s)", device.name,
                   device.description);
    return place;
}

static void print_device(device_entry entry) {
    printf("%-13s %s%s\n", entry.name, entry.works ? "" : "unavailable: ", entry.description);
}

static outcome run_devices(operands arguments) {
    device_settings settings = {0};
    outcome result = parse_arguments(&devices_command, &arguments, &settings);
    if (result) return result;
    if (settings.name) {
        kw_context *context = NULL;
        if (!(result = open_device(&settings, &context))) print_device(device_of(context));
        kw_context_destroy(context);
        return result;
    }
    device_entry entry;
    for (int32_t position = 0; list_device(position, &entry); position++)
        print_device(entry);
    return SUCCESS;
}

const command devices_command = {
    .name = "devices",
    .summary = "List the devices, and why any kind is missing",
    .usage = "[OPTIONS]",
    .examples = "kernweld devices\n"
                "kernweld devices --device auto    # the one that other commands would use\n",
    .groups = {{device_options, 0}},
    .run = run_devices};
