#include "spirv/types.h"

enum { MOST_DEPTH = 64, MOST_BYTES = 1 << 28, MOST_LANES = 1 << 14 };

spv_types spv_types_of(clc_job *job, const spv_module *module) {
    return (spv_types){job, module, clc_take(job, module->bound, sizeof(spv_type *)), 0};
}

static void set_extent(spv_type *type, uint64_t size, uint64_t lanes) {
    if (size > MOST_BYTES || lanes > MOST_BYTES)
        clc_give_up(type->op.job, "a type is larger than %d bytes", MOST_BYTES);
    type->size = (uint32_t)size;
    type->lane_count = (uint32_t)lanes;
}

static void lay_out_scalar(spv_type *type) {
    type->is_float = type->op.code == SpvOpTypeFloat;
    const uint32_t bits = spv_operand(&type->op, 0);
    if (bits != 16 && bits != 32 && bits != 64 && (bits != 8 || type->is_float))
        clc_give_up(type->op.job, "numbers of %u bits are not supported", bits);
    type->bits = bits;
    type->align = bits / 8;
    set_extent(type, bits / 8, 1);
}

static void lay_out_row(spv_types *types, spv_type *type, uint64_t length, uint64_t room) {
    spv_type *element = spv_type_at(types, spv_operand(&type->op, 0));
    if (length > MOST_BYTES) set_extent(type, length, 0);
    type->members = clc_take(types->job, 1, sizeof(spv_member));
    type->members->type = element;
    type->length = (uint32_t)length;
    type->align = element->align;
    set_extent(type, room * element->size, length * element->lane_count);
}

static void lay_out_vector(spv_types *types, spv_type *type) {
    const uint32_t length = spv_operand(&type->op, 1), room = length == 3 ? 4 : length;
    lay_out_row(types, type, length, room);
    const spv_type *element = type->members->type;
    if (room < 2 || room > 16 || (room & (room - 1)) || !element->bits || element->length)
        spv_damaged(types->job, "a vector has the wrong length or elements");
    type->bits = element->bits;
    type->is_float = element->is_float;
    type->align = type->size;
}

static void lay_out_struct(spv_types *types, spv_type *type) {
    const bool packed = spv_about(types->job, types->module, type->op.result)->flags & SPV_PACKED;
    type->length = type->op.count;
    type->members = clc_take(types->job, type->length, sizeof(spv_member));
    for (uint32_t i = 0; i < type->length; i++) {
        spv_type *member = spv_type_at(types, type->op.operands[i]);
        const uint32_t align = packed ? 1 : member->align;
        const uint64_t offset = clc_round_up(type->size, align);
        type->members[i] = (spv_member){member, (uint32_t)offset, type->lane_count};
        if (align > type->align) type->align = align;
        set_extent(type, offset + member->size, type->lane_count + member->lane_count);
    }
    set_extent(type, clc_round_up(type->size, type->align), type->lane_count);
}

static void lay_out(spv_types *types, spv_type *type) {
    switch (type->op.code) {
    case SpvOpTypeVoid:
    case SpvOpTypeOpaque: break;
    case SpvOpTypeBool: type->bits = type->size = type->lane_count = 1; break;
    case SpvOpTypeInt:
    case SpvOpTypeFloat: lay_out_scalar(type); break;
    case SpvOpTypeVector: lay_out_vector(types, type); break;
    case SpvOpTypeStruct: lay_out_struct(types, type); break;
    case SpvOpTypeArray: {
        const spv_op length = spv_definition(types->job, types->module, spv_operand(&type->op, 1));
        lay_out_row(types, type, spv_literal(&length), spv_literal(&length));
        break;
    }
    case SpvOpTypePointer:
    case SpvOpTypeImage:
    case SpvOpTypeSampler:
    case SpvOpTypeSampledImage:
    case SpvOpTypeEvent:
        type->align = 8;
        set_extent(type, 8, 2);
        break;
    default:
        clc_give_up(types->job, "the SPIR-V type with opcode %d is not supported", type->op.code);
    }
}

spv_type *spv_type_at(spv_types *types, uint32_t id) {
    if (id < types->module->bound && types->known[id]) return types->known[id];
    spv_type *type = clc_take(types->job, 1, sizeof *type);
    *type = (spv_type){.op = spv_definition(types->job, types->module, id), .align = 1};
    if (++types->depth > MOST_DEPTH) clc_give_up(types->job, "a type is nested too deeply");
    lay_out(types, type);
    types->depth--;
    return types->known[id] = type;
}

SpvStorageClass spv_storage(const spv_type *pointer) {
    if (pointer->op.code != SpvOpTypePointer)
        spv_damaged(pointer->op.job, "a pointer was expected");
    return spv_operand(&pointer->op, 0);
}

spv_type *spv_pointee(spv_types *types, const spv_type *pointer) {
    spv_storage(pointer);
    return spv_type_at(types, spv_operand(&pointer->op, 1));
}

spv_member spv_member_at(const spv_type *type, uint64_t index) {
    if (!type->members || index >= type->length)
        spv_damaged(type->op.job, "a member is out of bounds");
    if (type->op.code == SpvOpTypeStruct) return type->members[index];
    spv_type *element = type->members->type;
    return (spv_member){element, (uint32_t)index * element->size,
                        (uint32_t)index * element->lane_count};
}

static void flatten(const spv_type *type, uint32_t offset, spv_lane *lanes, int depth) {
    if (depth > MOST_DEPTH) clc_give_up(type->op.job, "a type is nested too deeply");
    if (!type->members)
        for (uint32_t i = 0; i < type->lane_count; i++)
            lanes[i] = (spv_lane){offset + 4 * i, type->bits ? type->bits : 32,
                                  type->op.code == SpvOpTypePointer};
    for (uint32_t i = 0; type->lane_count && i < type->length; i++) {
        const spv_member member = spv_member_at(type, i);
        flatten(member.type, offset + member.offset, lanes + member.first_lane, depth + 1);
    }
}

const spv_lane *spv_lanes(spv_type *type) {
    if (type->lanes) return type->lanes;
    if (type->lane_count > MOST_LANES)
        clc_give_up(type->op.job, "a value has more than %d parts", MOST_LANES);
    type->lanes = clc_take(type->op.job, type->lane_count, sizeof(spv_lane));
    flatten(type, 0, type->lanes, 0);
    return type->lanes;
}
