#include "devices/cpu/isa.h"

#include "devices/cpu/jit/machine.h"
#include "devices/cpu/kernels/amx.h"
#include "devices/cpu/kernels/grouped.h"

#if defined(KW_X86_KERNELS)
#include "devices/cpu/x86_features.h"
#elif defined(KW_ARM_KERNELS)
#include "devices/cpu/arm_features.h"
#endif

static bool always(void) {
    return true;
}

#define KERNELS(isa)                                                                               \
    &kw_tiles_##isa, &kw_wide_kernels_##isa, &kw_code_kernels_##isa, &kw_rough_kernels_##isa,      \
        &kw_mean_kernels_##isa, kw_primitives_##isa, kw_distance_kernels_##isa,                    \
        kw_float_kernels_##isa, &kw_dense_kernels_##isa, kw_box_kernels_##isa

const kw_isa kw_isas[] = {
#if defined(KW_AMX_KERNELS)
    {"amx", "AVX-512 with AMX", kw_may_use_amx, &kw_machine_avx512, KERNELS(avx512), &kw_amx_tile,
     NULL},
#endif
#if defined(KW_X86_KERNELS)
    {"avx512", "AVX-512 with VNNI", kw_has_avx512, &kw_machine_avx512, KERNELS(avx512), NULL, NULL},
    {"avx2", "AVX2 with FMA", kw_has_avx2, &kw_machine_avx2, KERNELS(avx2), &kw_grouped_tile,
     kw_grouped_step},
#elif defined(KW_ARM_KERNELS)
    {"neon", "NEON with dot products", kw_has_neon_dot, &kw_machine_neon, KERNELS(neon), NULL,
     NULL},
#endif
    {"portable", "plain C", always, NULL, KERNELS(portable), NULL, NULL},
    {0},
};
