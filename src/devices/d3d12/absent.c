/* Stands for the device in a build without Direct3D's headers. */
#include "devices/d3d12/d3d12.h"

static kw_status refuse(kw_error *error) {
    return kw_fail(error, KW_UNAVAILABLE,
                   "built without Direct3D 12: vkd3d's headers were not found");
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the table's signature */
static kw_status describe(int32_t ordinal, char name[KW_DEVICE_NAME_SIZE],
                          char description[KW_DEVICE_DESCRIPTION_SIZE], kw_error *error) {
    (void)ordinal, (void)name;
    description[0] = '\0';
    return refuse(error);
}

static kw_status open_device(const char *variant, const kw_context_options *options,
                             const kw_host *host, kw_device **device, kw_error *error) {
    (void)variant, (void)options, (void)host, (void)device;
    return refuse(error);
}

const kw_device_kind kw_d3d12_kind = {"d3d12", describe, open_device};
