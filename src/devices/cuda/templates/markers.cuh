/* What all templates share. A template is compiled to PTX, once for each type, and holds one
 * kernel, kw_spliced. A marker is a comment there, which names some registers; formulas/splice.c
 * replaces it with generated code. */
#ifndef KW_DEVICES_CUDA_TEMPLATES_MARKERS_CUH
#define KW_DEVICES_CUDA_TEMPLATES_MARKERS_CUH

#include "devices/cuda/kernels/totals.cuh"

#if KW_REAL_BITS == 64
using Real = double;
#define REAL "d"
#else
using Real = float;
#define REAL "f"
#endif

/* Defines name(): a constant to the driver's compiler, which drops the code that it rules out. */
#define KW_SETTING(type, name)                                                                     \
    KW_DEVICE type name() {                                                                        \
        int value;                                                                                 \
        asm("//@setting " #name " %0" : "=r"(value));                                              \
        return type(value);                                                                        \
    }

KW_SETTING(kw_collect, collect)

#endif
