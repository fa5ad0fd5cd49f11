/* libkernweld_clc: OpenCL C to SPIR-V to DXIL. The declarations are those of Mesa's clc_compiler.h
 * (MIT licence, Microsoft Corporation). docs/clc.md gives the binding rules in full.
 *
 * A function that makes something returns NULL on failure, after telling the logger why. Several
 * threads may share a context or an object. Each free function accepts NULL. */
#ifndef CLC_COMPILER_H
#define CLC_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if !defined(CLC_BUILDING)
#define CLC_API
#elif defined(_WIN32)
#define CLC_API __declspec(dllexport)
#else
#define CLC_API __attribute__((visibility("default")))
#endif

/* The message lasts only for the call. */
typedef void (*clc_msg_callback)(void *priv, const char *msg);

/* The logger, and either callback, may be NULL. */
struct clc_logger {
    void *priv;
    clc_msg_callback error;
    clc_msg_callback warning;
};

/* Identifies the build, for keys of caches; 0 if unknown. It has no order. */
CLC_API uint64_t clc_compiler_get_version(void);

/* ---- The context: libclc's built-in functions, which only clc_to_dxil needs ---- */

struct clc_context {
    const void *libclc_nir; /* opaque */
};

struct clc_context_options {
    unsigned optimize; /* drop the functions that no kernel can reach */
};

/* `options` may be NULL. */
CLC_API struct clc_context *clc_context_new(const struct clc_logger *logger,
                                            const struct clc_context_options *options);
CLC_API void clc_free_context(struct clc_context *ctx);

/* Gives NULL and 0 if memory runs out. */
CLC_API void clc_context_serialize(struct clc_context *ctx, void **serialized, size_t *size);
CLC_API void clc_context_free_serialized(void *serialized);

/* The result does not depend on the blob. NULL if that is damaged. */
CLC_API struct clc_context *clc_context_deserialize(void *serialized, size_t size);

/* ---- Objects: SPIR-V, and once linked, a description of each kernel ---- */

struct spirv_binary {
    uint32_t *data;
    size_t size; /* in bytes */
};

enum clc_kernel_arg_type_qualifier {
    CLC_KERNEL_ARG_TYPE_CONST = 1 << 0,
    CLC_KERNEL_ARG_TYPE_RESTRICT = 1 << 1,
    CLC_KERNEL_ARG_TYPE_VOLATILE = 1 << 2,
};

enum clc_kernel_arg_access_qualifier {
    CLC_KERNEL_ARG_ACCESS_READ = 1 << 0,
    CLC_KERNEL_ARG_ACCESS_WRITE = 1 << 1,
};

enum clc_kernel_arg_address_qualifier {
    CLC_KERNEL_ARG_ADDRESS_PRIVATE,
    CLC_KERNEL_ARG_ADDRESS_CONSTANT,
    CLC_KERNEL_ARG_ADDRESS_LOCAL,
    CLC_KERNEL_ARG_ADDRESS_GLOBAL,
};

struct clc_kernel_arg {
    const char *name;
    const char *type_name; /* as in the source, without qualifiers */
    unsigned type_qualifier;
    unsigned access_qualifier; /* 0 unless it is an image */
    enum clc_kernel_arg_address_qualifier address_qualifier;
};

enum clc_vec_hint_type {
    CLC_VEC_HINT_TYPE_CHAR = 0,
    CLC_VEC_HINT_TYPE_SHORT = 1,
    CLC_VEC_HINT_TYPE_INT = 2,
    CLC_VEC_HINT_TYPE_LONG = 3,
    CLC_VEC_HINT_TYPE_HALF = 4,
    CLC_VEC_HINT_TYPE_FLOAT = 5,
    CLC_VEC_HINT_TYPE_DOUBLE = 6
};

struct clc_kernel_info {
    const char *name;
    size_t num_args;
    const struct clc_kernel_arg *args;

    unsigned vec_hint_size; /* 0 without a hint */
    enum clc_vec_hint_type vec_hint_type;
};

struct clc_object {
    struct spirv_binary spvbin;
    const struct clc_kernel_info *kernels;
    unsigned num_kernels; /* 0 until linked */
};

struct clc_named_value {
    const char *name;
    const char *value;
};

struct clc_compile_args {
    const struct clc_named_value *headers; /* files for #include */
    unsigned num_headers;
    struct clc_named_value source;
    const char *const *args; /* for Clang, after the defaults */
    unsigned num_args;
};

struct clc_linker_args {
    const struct clc_object *const *in_objs; /* they stay the caller's */
    unsigned num_in_objs;
    unsigned create_library; /* allow open imports, and keep the exports */
};

/* These two ignore `ctx`, which may be NULL. */
CLC_API struct clc_object *clc_compile(struct clc_context *ctx, const struct clc_compile_args *args,
                                       const struct clc_logger *logger);
CLC_API struct clc_object *clc_link(struct clc_context *ctx, const struct clc_linker_args *args,
                                    const struct clc_logger *logger);
CLC_API void clc_free_object(struct clc_object *obj);

/* ---- DXIL, and how to bind it ---- */

#define CLC_MAX_CONSTS 32
#define CLC_MAX_BINDINGS_PER_ARG 3
#define CLC_MAX_SAMPLERS 16

struct clc_printf_info {
    unsigned num_args;
    unsigned *arg_sizes;
    char *str; /* the format, then each %s literal, all terminated */
};

struct clc_dxil_metadata {
    struct {
        unsigned offset; /* of its slot in the inputs buffer */
        unsigned size;
        union {
            struct {
                unsigned buf_ids[CLC_MAX_BINDINGS_PER_ARG];
                unsigned num_buf_ids;
            } image;
            struct {
                unsigned sampler_id;
            } sampler;
            struct {
                unsigned buf_id;
            } globconstptr;
            struct {
                unsigned sharedmem_offset;
            } localptr;
        };
    } * args;
    unsigned kernel_inputs_cbv_id;
    unsigned kernel_inputs_buf_size;
    unsigned work_properties_cbv_id;
    size_t num_uavs;
    size_t num_srvs;
    size_t num_samplers;

    struct {
        void *data;
        size_t size;
        unsigned uav_id;
    } consts[CLC_MAX_CONSTS];
    size_t num_consts;

    struct {
        unsigned sampler_id;
        unsigned addressing_mode;
        unsigned normalized_coords;
        unsigned filter_mode;
    } const_samplers[CLC_MAX_SAMPLERS];
    size_t num_const_samplers;
    size_t local_mem_size;
    size_t priv_mem_size;

    uint16_t local_size[3];
    uint16_t local_size_hint[3];

    struct {
        unsigned info_count;
        struct clc_printf_info *infos;
        int uav_id; /* -1 if the kernel prints nothing */
    } printf;
};

struct clc_dxil_object {
    const struct clc_kernel_info *kernel; /* within the object that it was made from */
    struct clc_dxil_metadata metadata;
    struct {
        void *data;
        size_t size;
    } binary;
};

struct clc_runtime_arg_info {
    union {
        struct {
            unsigned size;
        } localptr;
        struct {
            unsigned normalized_coords;
            unsigned addressing_mode; /* SPIR-V's Sampler Addressing Mode */
            unsigned linear_filtering;
        } sampler;
    };
};

struct clc_runtime_kernel_conf {
    uint16_t local_size[3];
    struct clc_runtime_arg_info *args; /* one for each argument, or NULL */
    unsigned lower_bit_size;           /* the widths that the device lacks: 16, 64 or both */
    unsigned support_global_work_id_offsets;
    unsigned support_workgroup_id_offsets;
};

/* `obj` must be linked, and outlive the result. `conf` may be NULL, to learn the metadata. */
CLC_API struct clc_dxil_object *clc_to_dxil(struct clc_context *ctx, const struct clc_object *obj,
                                            const char *entrypoint,
                                            const struct clc_runtime_kernel_conf *conf,
                                            const struct clc_logger *logger);
CLC_API void clc_free_dxil_object(struct clc_dxil_object *dxil);

/* The constant buffer at `work_properties_cbv_id`. One launch may take several dispatches. */
struct clc_work_properties_data {
    unsigned global_offset_x;
    unsigned global_offset_y;
    unsigned global_offset_z;
    unsigned work_dim;
    /* The groups of the whole launch. */
    unsigned group_count_total_x;
    unsigned group_count_total_y;
    unsigned group_count_total_z;
    unsigned padding;
    /* The first group of this dispatch. */
    unsigned group_id_offset_x;
    unsigned group_id_offset_y;
    unsigned group_id_offset_z;
};

#ifdef __cplusplus
}
#endif

#endif
