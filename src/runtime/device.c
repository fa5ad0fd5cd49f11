/* Finds devices by name and by position. */
#include "runtime/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_modes.h"

/* A CPU has done this much before a GPU has compiled a kernel, or taken the data. */
static const int64_t LEAST_GPU_WORK = (int64_t)1 << 28;

kw_status kw_device_ordinal(const char *kind, const char *variant, int32_t *ordinal,
                            kw_error *error) {
    const size_t digits = variant ? strspn(variant, "0123456789") : 0;
    if (variant && (digits < 1 || digits > 6 || variant[digits]))
        return kw_fail(error, KW_INVALID, "unknown device \"%s:%.100s\": a GPU is %s or %s:N", kind,
                       variant, kind, kind);
    *ordinal = variant ? (int32_t)strtol(variant, NULL, 10) : 0;
    return KW_OK;
}

static kw_status open_named(const char *name, const kw_context_options *options,
                            const kw_host *host, kw_device **device, kw_error *error) {
    const size_t length = strcspn(name, ":");
    char known[KW_MESSAGE_SIZE] = "auto";
    for (const kw_device_kind *const *kind = kw_device_kinds; *kind; kind++) {
        if (strlen((*kind)->name) == length && strncmp((*kind)->name, name, length) == 0)
            return (*kind)->open(name[length] ? name + length + 1 : NULL, options, host, device,
                                 error);
        const size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, ", %s", (*kind)->name);
    }
    return kw_fail(error, KW_INVALID, "unknown device \"%.100s\"; the choices are %s", name, known);
}

kw_status kw_device_open(const char *name, const kw_context_options *options, const kw_host *host,
                         kw_device **device, kw_error *error) {
    if (name && strcmp(name, "auto") != 0) return open_named(name, options, host, device, error);

    const char *chosen = getenv("KERNWELD_DEVICE");
    if (chosen && *chosen && strcmp(chosen, "auto") != 0) {
        const kw_status status = open_named(chosen, options, host, device, error);
        return status ? kw_fail(error, status, "KERNWELD_DEVICE: %s", error->message) : KW_OK;
    }
    const bool is_small = options->expected_work < LEAST_GPU_WORK && !options->adopt_stream;
    for (const char *const *gpu = kw_preferred_gpus; *gpu && !is_small; gpu++) {
        if (open_named(*gpu, options, host, device, error)) continue;
        if (!(*device)->lacks_compiler && !((*device)->lacks_f64 && options->needs_f64))
            return KW_OK;
        (*device)->table->close(*device);
    }
    return open_named("cpu", options, host, device, error);
}

static kw_status describe(int32_t position, char *name, char *description, kw_error *error) {
    for (const kw_device_kind *const *kind = kw_device_kinds; *kind; kind++) {
        kw_status status = KW_OK;
        /* A kind that is missing takes one entry. */
        for (int32_t ordinal = 0; ordinal != 1 || status == KW_OK; ordinal++) {
            kw_text_copy(name, KW_DEVICE_NAME_SIZE, (*kind)->name);
            status = (*kind)->describe(ordinal, name, description, error);
            if (status == KW_LIMIT) break;
            if (position-- == 0) return status;
        }
    }
    name[0] = '\0';
    return kw_fail(error, KW_LIMIT, "there are no more devices");
}

kw_status kw_device_describe(int32_t position, char *name, int64_t name_size, char *description,
                             int64_t description_size) {
    char its_name[KW_DEVICE_NAME_SIZE] = "";
    char its_description[KW_DEVICE_DESCRIPTION_SIZE] = "";
    kw_error error;
    kw_float_modes modes;
    kw_float_modes_enter(&modes);
    const kw_status status =
        describe(position < 0 ? -1 : position, its_name, its_description, &error);
    kw_float_modes_leave(&modes);
    kw_text_copy(name, name_size, its_name);
    kw_text_copy(description, description_size, status ? error.message : its_description);
    return status;
}
