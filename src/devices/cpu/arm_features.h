/* What a 64-bit Arm processor has. */
#ifndef KW_DEVICES_CPU_ARM_FEATURES_H
#define KW_DEVICES_CPU_ARM_FEATURES_H

#include <stdbool.h>
#include <sys/auxv.h>

static inline bool kw_has_neon_dot(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}

#endif
