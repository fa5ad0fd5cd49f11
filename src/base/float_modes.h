/* Shields our arithmetic from the calling thread's traps, rounding and flush modes, and the thread
 * from our exception flags. */
#ifndef KW_BASE_FLOAT_MODES_H
#define KW_BASE_FLOAT_MODES_H

#include <fenv.h>

typedef fenv_t kw_float_modes;

static inline void kw_float_modes_enter(kw_float_modes *saved) {
    (void)fegetenv(saved);
    (void)fesetenv(FE_DFL_ENV);
}

static inline void kw_float_modes_leave(const kw_float_modes *saved) {
    (void)fesetenv(saved);
}

#endif
