/* Machine code for a loop. docs/jit.md says how it is made. */
#ifndef KW_DEVICES_CPU_JIT_JIT_H
#define KW_DEVICES_CPU_JIT_JIT_H

#include "devices/cpu/jit/machine.h"

#if defined(_WIN32)
#define KW_NATIVE_CONVENTION KW_WIN64
#else
#define KW_NATIVE_CONVENTION KW_SYSTEM_V
#endif

typedef struct kw_generated {
    void (*run)(const kw_pass *pass); /* in the convention that was asked for */
    int64_t scratch_bytes;
    void *memory;
    int64_t bytes;
} kw_generated;

/* The loop's instruction set must have a machine. The result is zeroed if memory ran out, or the
 * system denies executable memory. */
kw_generated kw_jit_generate(const kw_loop *loop, kw_convention convention);

/* Accepts a zeroed one. */
void kw_jit_free(const kw_generated *code);

/* Adds the same code as assembly language. */
void kw_jit_list(const kw_loop *loop, kw_convention convention, kw_text *text);

#endif
