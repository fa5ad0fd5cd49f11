/* Choosing and listing devices. */
#ifndef KW_CLI_DEVICES_H
#define KW_CLI_DEVICES_H

#include "arguments.h"

/* Zero gives the defaults. */
typedef struct device_settings {
    const char *name;
    int64_t threads, memory_limit;
    /* What a subcommand foresees of its job, for "auto": see kw_context_options. */
    double work; /* 0: unknown */
    bool needs_f64;
} device_settings;

extern const option device_options[];

outcome open_device(const device_settings *settings, kw_context **context);

/* The same for a subcommand whose work the ranks share, under mpirun. It must end with
 * close_shared_device, which returns the outcome of them all. */
outcome open_shared_device(const device_settings *settings, kw_context **context);
outcome close_shared_device(kw_context *context, outcome result);

/* As in "cpu:avx2 (its description)", with the count of ranks if there are several. */
typedef struct workplace {
    char text[2 * KW_MESSAGE_SIZE + 32];
} workplace;

workplace workplace_of(kw_context *context);

typedef struct device_entry {
    char name[KW_MESSAGE_SIZE], description[KW_MESSAGE_SIZE];
    bool works;
} device_entry;

/* Entry `position` of the device list; false past its end. */
bool list_device(int32_t position, device_entry *entry);

device_entry device_of(kw_context *context);

#endif
