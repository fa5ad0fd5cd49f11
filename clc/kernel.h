/* A kernel on its way from SPIR-V to DXIL: its code, and what the passes learn about its data. */
#ifndef CLC_KERNEL_H
#define CLC_KERNEL_H

#include "ir/flow.h"

/* DXIL's resource kinds. */
typedef enum clc_shape {
    CLC_1D = 1,
    CLC_2D = 2,
    CLC_3D = 4,
    CLC_1D_ARRAY = 6,
    CLC_2D_ARRAY = 7,
    CLC_TEXEL_BUFFER = 10,
    CLC_RAW_BUFFER = 11
} clc_shape;

/* The `number` of an image's read or write is one of these, perhaps with the flag. */
typedef enum clc_element { CLC_FLOATS, CLC_INTS, CLC_UINTS } clc_element;
enum { CLC_FLOAT_COORDINATES = 4 };

/* In the code an image is a constant: its argument's position. So is a sampler, unless it has one
 * of these flags; an inline one then holds addressing << 2 | normalised << 1 | linear. */
enum { CLC_INLINE_SAMPLER = 1 << 16, CLC_NO_SAMPLER = 1 << 17 };

typedef enum { CLC_VALUE, CLC_POINTER, CLC_IMAGE, CLC_SAMPLER } clc_argument_kind;

typedef struct clc_argument {
    clc_argument_kind kind;
    ir_space space;  /* of a pointer */
    clc_shape shape; /* of an image */
    bool is_writable;
} clc_argument;

/* An image as one type of element. */
typedef struct clc_view {
    uint32_t argument, id;
    clc_element element;
} clc_view;

/* The upper half of a pointer to `table` lies at `offset`. */
typedef struct clc_link_in_table {
    uint32_t offset, table;
} clc_link_in_table;

/* A program-scope constant. */
typedef struct clc_table {
    const char *name;
    uint8_t *bytes;
    uint32_t size; /* a multiple of 4 */
    clc_link_in_table *links;
    uint32_t link_count;
} clc_table;

typedef struct clc_print_argument {
    uint32_t size, lane_count;
    bool is_pointer, is_double;
} clc_print_argument;

/* The arguments of a call of printf, after its format. */
typedef struct clc_print {
    clc_print_argument *arguments;
    uint32_t count;
} clc_print;

/* Stands for the printf buffer's UAV until that is known. */
#define CLC_PRINT_BUFFER ((uint64_t)UINT32_MAX << 32)

typedef struct clc_kernel {
    ir_program ir;
    const char *name;
    struct clc_runtime_kernel_conf conf; /* zeros if none was given */
    struct clc_dxil_metadata *metadata;
    uint32_t local_size[3];
    uint64_t local_bytes; /* those in the metadata, and any of our own */
    bool is_coherent;     /* its groups may speak to each other through global memory */
    clc_argument *arguments;
    clc_view *views;
    clc_table *tables;
    clc_print *prints;
    uint32_t argument_count, view_count, table_count, print_count;
} clc_kernel;

/* The axes of an image, without its layers. */
static inline uint32_t clc_axes_of(clc_shape shape) {
    return shape == CLC_3D ? 3 : shape == CLC_2D || shape == CLC_2D_ARRAY ? 2 : 1;
}

static inline uint32_t clc_coordinates_of(clc_shape shape) {
    return clc_axes_of(shape) + (shape == CLC_1D_ARRAY || shape == CLC_2D_ARRAY);
}

#endif
