/* What a device does for a map, and what that shares with devices/pairwise.h.
 *
 * src/ops does all that it can: it broadcasts, orders and merges axes, stages host memory, checks
 * look-ups, evaluates whatever depends on scalars alone, and caches kernels by their recipe within
 * a bound. A device compiles a recipe, and runs it. All of these calls come from tasks, one at a
 * time, but for the last `discard`s, which come just before `close`. */
#ifndef KW_DEVICES_MAP_H
#define KW_DEVICES_MAP_H

#include "devices/collect.h"
#include "formula/program.h"
#include "runtime/device.h"

/* A compiled recipe: each table has its own struct. It may point into the recipe, which outlives
 * it. Its memory is bounded by the cache, and does not count against the memory limit. */
typedef void kw_runnable;

/* Dense, on the device, and of the program's type. `count` may be 0, and is exact in that type. */
typedef struct kw_table {
    const void *data;
    int64_t count;
} kw_table;

/* What changes from run to run without compiling. Both lists are in host memory. */
typedef struct kw_uniforms {
    const double *scalars;  /* the program's scalar_count */
    const kw_table *tables; /* its table_count */
} kw_uniforms;

enum { KW_MOST_MAP_INPUTS = 1024 };

/* An array's stride along the job's last axis. */
typedef enum { KW_STEP_ONE, KW_STEP_ZERO, KW_STEP_ANY } kw_step;

typedef struct kw_map_port {
    kw_type type;
    int32_t step; /* a kw_step */
} kw_map_port;

typedef struct kw_map_recipe {
    const kw_program *program; /* one output; no COLUMN, FOLD or FAST_EXP2 */
    kw_collect collect;
    /* Any type, rounded once to the program's. With i32 or i64 inputs, the program is usually f64,
     * and nearly always all arrays have the program's type: the rest need not be fast. */
    const kw_map_port *inputs;
    kw_map_port output; /* f64, f32 or f16, rounded once; a reduction's step is KW_STEP_ZERO */
} kw_map_recipe;

typedef struct kw_strided {
    char *data;                   /* on the device, and aligned only to its elements */
    int64_t strides[KW_MAX_RANK]; /* in elements; may be negative or zero */
} kw_strided;

/* Most jobs have rank 1. The output overlaps no table, and no input unless it is that very input,
 * element for element. */
typedef struct kw_map_job {
    int32_t rank;               /* at least 1 */
    int64_t shape[KW_MAX_RANK]; /* each at least 1 */
    /* A reduction has one result for each index of the first `kept` axes, 0 to rank - 1 of them,
     * and the output's other strides are 0. For KW_COLLECT_EACH it is the rank. */
    int32_t kept;
    const kw_strided *inputs; /* the program's input_count */
    kw_strided output;
    kw_uniforms uniforms;
    bool quiet; /* a step of something larger: leave the progress alone */
} kw_map_job;

typedef struct kw_map_table {
    kw_status (*compile)(kw_device *device, const kw_map_recipe *recipe, kw_runnable **kernel,
                         kw_error *error);
    /* Work in flight may still use the kernel. */
    void (*discard)(kw_device *device, kw_runnable *kernel);
    /* For kw_context_explain, after the program's listing: lines on how the kernel runs, and the
     * code that was generated for it. */
    void (*describe)(kw_device *device, const kw_runnable *kernel, kw_text *text);
    /* Advances the progress (never starts it) by the product of the shape, and heeds cancelling. A
     * small job takes a few microseconds: it wakes no threads and waits for nothing. */
    kw_status (*run)(kw_device *device, const kw_runnable *kernel, const kw_map_job *job,
                     kw_error *error);
} kw_map_table;

#endif
