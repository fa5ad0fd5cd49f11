/* One call of a kernel: its settings, values and arrays, under the names that its source uses.
 *
 *     kw_call *call = kw_call_begin(self, "copy", KW_F32, NULL);
 *     kw_call_setting(call, "RANK", rank);
 *     kw_call_array(call, "to", data, type);
 *     kw_call_count(call, "count", count);
 *     return kw_call_run(call, effort, error);
 *
 * The kernel is compiled for each set of settings and types that it meets. A device has one call in
 * hand at a time, and any failure along the way is returned by kw_call_run. */
#ifndef KW_DEVICES_PORTABLE_CALL_H
#define KW_DEVICES_PORTABLE_CALL_H

#include "devices/portable/memory.h"
#include "devices/portable/source.h"

typedef struct kw_call kw_call;

/* NULL on failure. */
kw_call *kw_call_create(kw_portable *self, kw_error *error);
void kw_call_destroy(kw_call *call);

/* A formula in the dialect, and the kernels that have been compiled around it. */
typedef struct kw_spliced {
    kw_text text;
    kw_variant *variants;
} kw_spliced;

void kw_variants_discard(kw_portable *self, kw_variant *variants);

/* `kernel` names a file of kernels/, and `real` is the type that it computes in. */
kw_call *kw_call_begin(kw_portable *self, const char *kernel, kw_type real, kw_spliced *formula);

void kw_call_setting(kw_call *call, const char *name, int64_t value);

/* Counts and strides are taken modulo 2^32. */
void kw_call_count(kw_call *call, const char *name, int64_t value);
void kw_call_list(kw_call *call, const char *name, const int64_t *values, int32_t count);

/* Rounded to the type that the kernel computes in. */
void kw_call_number(kw_call *call, const char *name, double value);

/* `data` is element 0, of a kw_type or one of source.h's. Up to 7 arrays come this way. */
void kw_call_array(kw_call *call, const char *name, const void *data, kw_type type);

/* An array that the kernel only reads, and only from element `low` to `high`. These come last, and
 * there may be any number: those past the backend's slots are copied into one buffer. */
void kw_call_input(kw_call *call, const char *name, const void *data, kw_type type, int64_t low,
                   int64_t high);

typedef struct kw_effort {
    int64_t groups;
    double work;      /* of one thread, in instructions */
    int64_t laps;     /* the most that one thread makes of its loops */
    int64_t progress; /* to add in all */
} kw_effort;

/* A thread for each of `count` things. */
static inline int64_t kw_groups_for(int64_t count) {
    return kw_ceil_div(count, KW_GROUP);
}

/* Dispatches the groups, in pieces that suit the backend and a watchdog. It waits now and then, and
 * heeds cancelling. */
kw_status kw_call_run(kw_call *call, kw_effort effort, kw_error *error);

/* KW_UNSUPPORTED, with the reason, if `type` is f64 and the device lacks that. */
kw_status kw_portable_check_type(const kw_portable *self, kw_type type, const char *subject,
                                 kw_error *error);

/* KW_LIMIT unless kernels can count that far. */
kw_status kw_portable_check_size(const kw_portable *self, int64_t size, const char *subject,
                                 kw_error *error);

#endif
