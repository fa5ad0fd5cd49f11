#include "devices/d3d12/dxbc.h"

#include <stdbool.h>
#include <string.h>

#include "base/sizes.h"

enum {
    COMPUTE_5_0 = 0x50050,
    /* Opcodes. A declaration's words are its opcode, its operand's kind, and that one's indices. */
    CUSTOM_DATA = 0x35,
    DECLARE_CONSTANTS = 0x59,
    DECLARE_GROUP = 0x9B,
    DECLARE_RAW_BUFFER = 0x9D,
    DECLARE_STRUCTURED_BUFFER = 0x9E,
    MOST_SLOTS = 64,
    MOST_CONSTANT_ROWS = 4096
};

typedef struct container {
    const char *bytes;
    int64_t size;
} container;

/* 0 past the end. */
static int64_t word_at(container in, int64_t offset) {
    uint32_t word = 0;
    if (offset + 4 <= in.size) memcpy(&word, in.bytes + offset, sizeof word);
    return word;
}

static bool is_tag(container in, int64_t offset, const char *tag) {
    return offset + 4 <= in.size && memcmp(in.bytes + offset, tag, 4) == 0;
}

/* The offset of the program's first word, or -1. */
static int64_t find_program(container in) {
    const int64_t parts = is_tag(in, 0, "DXBC") ? kw_min(word_at(in, 28), in.size / 4) : 0;
    for (int64_t i = 0; i < parts; i++) {
        const int64_t part = word_at(in, 32 + 4 * i);
        if (is_tag(in, part, "SHEX") || is_tag(in, part, "SHDR")) return part + 8;
    }
    return -1;
}

kw_status kw_dxbc_read(const void *bytes, int64_t size, kw_dxbc_needs *needs, kw_error *error) {
    const container in = {bytes, size};
    const int64_t start = find_program(in);
    const bool is_compute = start >= 0 && word_at(in, start) == COMPUTE_5_0;
    const int64_t end = is_compute ? kw_min(size, start + 4 * word_at(in, start + 4)) : 0;
    *needs = (kw_dxbc_needs){0};
    for (int64_t at = start + 8, words = 1; at < end && words > 0; at += 4 * words) {
        const int64_t opcode = word_at(in, at) & 0x7FF;
        words = opcode == CUSTOM_DATA ? word_at(in, at + 4) : word_at(in, at) >> 24 & 0x7F;
        for (int64_t axis = 0; opcode == DECLARE_GROUP && axis < 3; axis++)
            needs->group[axis] = word_at(in, at + 4 + 4 * axis);
        if (opcode == DECLARE_RAW_BUFFER || opcode == DECLARE_STRUCTURED_BUFFER)
            needs->buffers = (int32_t)kw_clamp(word_at(in, at + 8) + 1, needs->buffers, MOST_SLOTS);
        if (opcode == DECLARE_CONSTANTS)
            needs->constant_bytes = 16 * kw_min(word_at(in, at + 12), MOST_CONSTANT_ROWS);
    }
    if (needs->group[0] && needs->group[1] && needs->group[2]) return KW_OK;
    return kw_fail(error, KW_INVALID, "the code is not a DXBC compute shader of model 5.0");
}
