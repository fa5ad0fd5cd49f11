/* The instruction sets that this build has kernels for. */
#ifndef KW_DEVICES_CPU_ISA_H
#define KW_DEVICES_CPU_ISA_H

#include "devices/cpu/kernels/boxes.h"
#include "devices/cpu/kernels/codes.h"
#include "devices/cpu/kernels/dense.h"
#include "devices/cpu/kernels/distances.h"
#include "devices/cpu/kernels/floats.h"
#include "devices/cpu/kernels/means.h"
#include "devices/cpu/kernels/primitives.h"
#include "devices/cpu/kernels/rough.h"
#include "devices/cpu/kernels/tiles.h"
#include "devices/cpu/kernels/wide.h"

typedef struct kw_isa {
    const char *name, *description;
    bool (*is_present)(void);
    const struct kw_machine *machine; /* for the JIT; where it is NULL, formulas are interpreted */
    const kw_tiles *tiles;
    const kw_wide_kernels *wide;
    const kw_code_kernels *codes;
    const kw_rough_kernels *rough;
    const kw_mean_kernels *means;
    const kw_primitives *const *primitives; /* by a formula's type */
    const kw_distance_kernels *distances;   /* likewise */
    const kw_float_kernels *floats;         /* by the type of the sums */
    const kw_dense_kernels *dense;
    const kw_box_kernels *boxes; /* by the type of the tree */
    const kw_tile *screen_tile;  /* if not NULL, it replaces tiles->bytes[KW_FOLD_PRODUCT] */
    /* If not NULL, the least step of a point's codes in that tile's panels. */
    float (*screen_step)(const float *values, int64_t count);
} kw_isa;

/* Best first. The last is always present, and a row without a name follows it. */
extern const kw_isa kw_isas[];

#endif
