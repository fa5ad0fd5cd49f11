/* Gives a body its vector registers, and emits it inside its loops. */
#ifndef KW_DEVICES_CPU_JIT_REGISTERS_H
#define KW_DEVICES_CPU_JIT_REGISTERS_H

#include "devices/cpu/jit/body.h"

/* An action's operands and result. So many registers are never pinned. */
enum { KW_WORKING_REGISTERS = 4 };

/* Returns how many vectors of KW_AREA_SPILL the code uses. A tile's sums must leave the working
 * registers free. */
int64_t kw_body_emit(kw_body *body, kw_emitter *out);

#endif
