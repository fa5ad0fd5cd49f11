/* The Arm machine's general registers: the function, its loops, and the addresses within them. */
#ifndef KW_DEVICES_CPU_JIT_ARM_LOOPS_H
#define KW_DEVICES_CPU_JIT_ARM_LOOPS_H

#include "devices/cpu/jit/arm/encode.h"

/* The machine's part of the scratch: the caller's vectors, and one for look-ups. */
enum { KW_ARM_SCRATCH_BYTES = 192 };

/* These are as in kw_machine. */
void kw_arm_enter(kw_emitter *out);
void kw_arm_leave(kw_emitter *out);
kw_label kw_arm_open_rows(kw_emitter *out, int32_t rows);
void kw_arm_close_rows(kw_emitter *out, int32_t rows, kw_label label);
kw_label kw_arm_open_lanes(kw_emitter *out, int32_t vectors, bool whole);
void kw_arm_close_lanes(kw_emitter *out, int32_t rows, int32_t vectors, bool whole, kw_label label);

/* May emit instructions, and holds until the next call. */
arm_address kw_arm_address(kw_emitter *out, kw_home home);

/* KW_OP_LOOKUP, between vector registers. */
void kw_arm_look_up(kw_emitter *out, int32_t table, int32_t to, int32_t positions);

#endif
