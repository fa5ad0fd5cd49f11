/* Choosing and listing devices. */
#ifndef KW_CLI_DEVICES_H
#define KW_CLI_DEVICES_H

#include "arguments.h"

/* Zero gives the defaults. */
typedef struct device_settings {
    const char *name;
    int64_t threads;
} device_settings;

extern const option device_options[];

outcome open_device(const device_settings *settings, kw_context **context);

typedef struct device_entry {
    char name[KW_MESSAGE_SIZE], description[KW_MESSAGE_SIZE];
    bool works;
} device_entry;

/* Entry `position` of the device list; false past its end. */
bool list_device(int32_t position, device_entry *entry);

device_entry device_of(kw_context *context);

#endif
