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

#if defined(KW_AMX_KERNELS)
#include <sys/syscall.h>
#include <unistd.h>

/* AMX-TILE and AMX-INT8. Linux also wants to be asked, since a signal's frame grows by 8 KiB: it
 * refuses if it is older than 5.16, or if some thread's signal stack is too small for that. */
static inline bool kw_may_use_amx(void) {
    enum { TILE_AND_INT8 = 3 << 24, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    unsigned ignored = 0;
    unsigned features = 0;
    return kw_has_avx512() && __get_cpuid_count(7, 0, &ignored, &ignored, &ignored, &features) &&
           (features & TILE_AND_INT8) == TILE_AND_INT8 &&
           syscall(SYS_arch_prctl, (long)REQUEST_PERMISSION, (long)TILE_DATA) == 0;
}
#endif

#endif
