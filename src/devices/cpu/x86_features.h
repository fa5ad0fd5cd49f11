/* What an x86 processor has, and its operating system supports. */
#ifndef KW_DEVICES_CPU_X86_FEATURES_H
#define KW_DEVICES_CPU_X86_FEATURES_H

#include <stdbool.h>

#if defined(_MSC_VER)
#include <intrin.h>

/* `position` picks EAX, EBX, ECX or EDX. */
static inline bool kw_has_cpuid_bits(int leaf, int position, unsigned bits) {
    int registers[4];
    __cpuid(registers, 0);
    if (registers[0] < leaf) return false;
    __cpuidex(registers, leaf, 0);
    return ((unsigned)registers[position] & bits) == bits;
}

/* FMA, OSXSAVE, AVX and F16C; then the saved registers; then AVX2. */
static inline bool kw_has_avx2(void) {
    return kw_has_cpuid_bits(1, 2, 1U << 12 | 7U << 27) && (_xgetbv(0) & 0x06) == 0x06 &&
           kw_has_cpuid_bits(7, 1, 1U << 5);
}

/* The saved registers; then F, DQ, BW and VL; then VNNI. */
static inline bool kw_has_avx512(void) {
    return kw_has_avx2() && (_xgetbv(0) & 0xE0) == 0xE0 &&
           kw_has_cpuid_bits(7, 1, 3U << 16 | 3U << 30) && kw_has_cpuid_bits(7, 2, 1U << 11);
}
#else
#include <cpuid.h>

/* The builtin also checks that the system saves the registers. */
static inline bool kw_has_avx2(void) {
    unsigned ignored = 0;
    unsigned features = 0;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &ignored, &ignored, &features, &ignored) && (features & bit_F16C);
}

static inline bool kw_has_avx512(void) {
    return kw_has_avx2() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
}
#endif

#endif
