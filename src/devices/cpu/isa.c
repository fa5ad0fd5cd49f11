#include "devices/cpu/isa.h"

#include "devices/cpu/jit/machine.h"

#if defined(KW_X86_KERNELS)
#include <cpuid.h>

/* The builtin also checks that the system saves the registers. */
static bool has_avx2(void) {
    unsigned ignored = 0;
    unsigned features = 0;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &ignored, &ignored, &features, &ignored) && (features & bit_F16C);
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512vnni");
}
#endif

static bool always(void) {
    return true;
}

#define KERNELS(isa)                                                                               \
    &kw_tiles_##isa, &kw_wide_kernels_##isa, &kw_code_kernels_##isa, &kw_mean_kernels_##isa,       \
        kw_primitives_##isa, kw_distance_kernels_##isa, kw_float_kernels_##isa,                    \
        &kw_dense_kernels_##isa

const kw_isa kw_isas[] = {
#if defined(KW_X86_KERNELS)
    {"avx512", "AVX-512 with VNNI", has_avx512, &kw_machine_avx512, KERNELS(avx512)},
    {"avx2", "AVX2 with FMA", has_avx2, &kw_machine_avx2, KERNELS(avx2)},
#endif
    {"portable", "plain C", always, NULL, KERNELS(portable)},
    {0},
};
