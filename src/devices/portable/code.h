/* What maps and pairwise reductions share: a program written in the dialect, the rest of its call,
 * and the end of a reduction. */
#ifndef KW_DEVICES_PORTABLE_CODE_H
#define KW_DEVICES_PORTABLE_CODE_H

#include "devices/map.h"
#include "devices/portable/call.h"

/* A name with a number, as the written code has for each input, scalar and table. */
typedef struct kw_label {
    char text[24];
} kw_label;

kw_label kw_label_of(const char *name, int32_t number);

/* Statements that define value k as `vk`. Its leaves are `fold`, and the macros that `input` and
 * `column` name, of a feature's number. */
void kw_code_write(const kw_program *program, const char *input, const char *column, kw_text *text);

/* Its instructions outside rare regions. */
int32_t kw_code_length(const kw_program *program);

/* Checks that the device can run the program, and learns how it must. */
kw_status kw_code_prepare(kw_portable *self, const kw_program *program, kw_error *error);

/* Begins a call of a kernel that includes primitives.cl and totals.cl. */
kw_call *kw_code_begin(kw_portable *self, const char *kernel, kw_type real, kw_collect collect,
                       kw_spliced *formula);

/* After the call's own arrays. */
void kw_code_bind(kw_call *call, const kw_program *program, const kw_uniforms *uniforms);

/* A reduction's totals, (parts, results), and the results from `first` that they go to. */
typedef struct kw_gathering {
    kw_collect collect;
    char *totals;
    int64_t parts, results, first;
    kw_view to; /* of rank 1 or more */
} kw_gathering;

enum { KW_TOTAL_BYTES = 8, KW_TERMS_IN_RUN = 256, KW_SCRATCH_BYTES = 32 << 20 };

kw_status kw_code_gather(kw_portable *self, kw_gathering work, kw_error *error);

/* Gives a kernel that `calloc` made and whose text is written, or frees it if that failed. */
kw_status kw_code_hand_over(kw_device *device, kw_spliced *kernel, kw_runnable **made,
                            kw_error *error);

/* These two serve as the tables' entries, for a struct that starts with a kw_spliced. */
void kw_code_discard(kw_device *device, kw_runnable *kernel);
void kw_code_describe(kw_device *device, const kw_runnable *kernel, kw_text *text);

#endif
