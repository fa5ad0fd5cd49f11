/* The x86 machine's general registers: the function, its loops, and the addresses within them. */
#ifndef KW_DEVICES_CPU_JIT_X86_LOOPS_H
#define KW_DEVICES_CPU_JIT_X86_LOOPS_H

#include "devices/cpu/jit/x86/encode.h"

/* The machine's part of the scratch: the caller's registers, and a vector for look-ups. */
enum { KW_X86_SCRATCH_BYTES = 320 };

/* These are as in kw_machine. */
void kw_x86_enter(kw_emitter *out);
void kw_x86_leave(kw_emitter *out);
kw_label kw_x86_open_rows(kw_emitter *out, int32_t rows);
void kw_x86_close_rows(kw_emitter *out, int32_t rows, kw_label label);
kw_label kw_x86_open_lanes(kw_emitter *out, int32_t vectors, bool whole);
void kw_x86_close_lanes(kw_emitter *out, int32_t rows, int32_t vectors, bool whole, kw_label label);

/* May emit instructions, and holds until the next call. */
x86_operand kw_x86_address(kw_emitter *out, kw_home home);

/* KW_OP_LOOKUP, between vector registers. */
void kw_x86_look_up(kw_emitter *out, int32_t table, int32_t to, int32_t positions);

#endif
