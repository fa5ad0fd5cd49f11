/* Shields our arithmetic from the calling thread's traps, rounding and flush modes, and the thread
 * from our exception flags. */
#ifndef KW_BASE_FLOAT_MODES_H
#define KW_BASE_FLOAT_MODES_H

#include <fenv.h>
#include <stdbool.h>

typedef struct kw_float_modes {
    bool were_default;
    unsigned status; /* if so, all that is needed to put them back */
    fenv_t whole;    /* if not */
} kw_float_modes;

#if defined(__x86_64__) && defined(__GNUC__)
#include <xmmintrin.h>

enum { KW_X87_DEFAULT = 0x037F, KW_SSE_DEFAULT = 0x1F80, KW_SSE_FLAGS = 0x3F };

/* The SSE unit is set directly, here and below: mingw-w64's fesetenv leaves it as it is. */
static inline void kw_float_modes_reset(void) {
    __asm__ volatile("fninit");
    _mm_setcsr(KW_SSE_DEFAULT);
}

/* Swapping the whole environment takes most of a microsecond here, because of the x87 unit. We
 * compute nothing there, but the C library takes its rounding mode from it. */
static inline bool kw_float_modes_are_default(unsigned *status) {
    unsigned short x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    *status = _mm_getcsr();
    return x87 == KW_X87_DEFAULT && (*status & ~(unsigned)KW_SSE_FLAGS) == KW_SSE_DEFAULT;
}

static inline void kw_float_status_restore(unsigned status) {
    _mm_setcsr(status);
}
#else
static inline void kw_float_modes_reset(void) {
    (void)fesetenv(FE_DFL_ENV);
}

static inline bool kw_float_modes_are_default(unsigned *status) {
    *status = 0;
    return false;
}

static inline void kw_float_status_restore(unsigned status) {
    (void)status;
}
#endif

static inline void kw_float_modes_enter(kw_float_modes *saved) {
    saved->were_default = kw_float_modes_are_default(&saved->status);
    if (saved->were_default) return;
    (void)fegetenv(&saved->whole);
    kw_float_modes_reset();
}

static inline void kw_float_modes_leave(const kw_float_modes *saved) {
    if (!saved->were_default) (void)fesetenv(&saved->whole);
    kw_float_status_restore(saved->status);
}

#endif
