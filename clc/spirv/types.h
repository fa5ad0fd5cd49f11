/* SPIR-V's types, laid out by OpenCL's rules. */
#ifndef CLC_SPIRV_TYPES_H
#define CLC_SPIRV_TYPES_H

#include "spirv/module.h"

/* One of the scalars that a value is flattened to. A pointer is two of 32 bits: its offset, then
 * its buffer. So are images, samplers and events. */
typedef struct spv_lane {
    uint32_t offset, bits;
    bool is_pointer;
} spv_lane;

typedef struct spv_member {
    struct spv_type *type;
    uint32_t offset, first_lane;
} spv_member;

typedef struct spv_type {
    spv_op op;
    uint32_t size, align;
    uint32_t bits; /* of a scalar, or of a vector's elements; 1 for a bool */
    bool is_float;
    uint32_t length;     /* its members or elements */
    spv_member *members; /* only the first, unless it is a struct */
    uint32_t lane_count;
    spv_lane *lanes; /* see spv_lanes */
} spv_type;

typedef struct spv_types {
    clc_job *job;
    const spv_module *module;
    spv_type **known; /* by id */
    int depth;
} spv_types;

spv_types spv_types_of(clc_job *job, const spv_module *module);

spv_type *spv_type_at(spv_types *types, uint32_t id);

spv_type *spv_pointee(spv_types *types, const spv_type *pointer);
SpvStorageClass spv_storage(const spv_type *pointer);

spv_member spv_member_at(const spv_type *type, uint64_t index);

const spv_lane *spv_lanes(spv_type *type);

#endif
