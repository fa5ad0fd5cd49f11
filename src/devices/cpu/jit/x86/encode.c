#include "devices/cpu/jit/x86/encode.h"

#include <string.h>

static void emit_byte(kw_emitter *out, int32_t value) {
    kw_emit(out, &(uint8_t){(uint8_t)value}, 1);
}

static void emit_word(kw_emitter *out, int64_t value) {
    kw_emit(out, &(int32_t){(int32_t)value}, 4);
}

static bool fits_byte(int64_t value) {
    return value >= INT8_MIN && value <= INT8_MAX;
}

static void list_operand(const kw_emitter *out, x86_operand x) {
    static const char *const names[] = {"ax", "cx", "dx", "bx", "sp", "bp", "si", "di",
                                        "8",  "9",  "10", "11", "12", "13", "14", "15"};
    kw_text *text = out->listing;
    switch (x.kind) {
    case X86_GENERAL: kw_text_add(text, "r%s", names[x.reg]); break;
    case X86_HALF: kw_text_add(text, x.reg < R8 ? "e%s" : "r%sd", names[x.reg]); break;
    case X86_VECTOR: kw_text_add(text, "%cmm%d", x86_has_evex(out) ? 'z' : 'y', x.reg); break;
    case X86_XMM: kw_text_add(text, "xmm%d", x.reg); break;
    case X86_MASK: kw_text_add(text, "k%d", x.reg); break;
    case X86_POOL: kw_text_add(text, "[pool%+d]", x.offset); break;
    default:
        kw_text_add(text, "[r%s", names[x.reg]);
        if (x.index != RSP) kw_text_add(text, "+r%s", names[x.index]);
        if (x.shift) kw_text_add(text, "*%d", 1 << x.shift);
        if (x.offset) kw_text_add(text, "%+d", x.offset);
        kw_text_add(text, "]");
    }
}

static void list(const kw_emitter *out, const char *name, const char *suffix,
                 const x86_operand operands[4], const int64_t *immediate) {
    if (!out->listing) return;
    kw_text_add(out->listing, "    %s%s", name, suffix);
    for (int i = 0; i < 4; i++) {
        if (operands[i].kind == X86_NONE) continue;
        kw_text_add(out->listing, i > 0 ? ", " : " ");
        list_operand(out, operands[i]);
    }
    if (immediate) kw_text_add(out->listing, ", %d", (int)*immediate);
    kw_text_add(out->listing, "\n");
}

/* The X and B bits of a prefix, which extend the numbers in `rm`. */
static int32_t extension_of(x86_operand rm) {
    if (rm.kind == X86_MEMORY) return (rm.index >> 3) << 1 | rm.reg >> 3;
    return rm.kind == X86_POOL ? 0 : rm.reg >> 3;
}

/* ModRM and what follows it. A short offset counts in `unit`s, and the instruction has `trailing`
 * more bytes. */
static void emit_operands(kw_emitter *out, int32_t reg, x86_operand rm, int32_t unit,
                          int32_t trailing) {
    reg = (reg & 7) << 3;
    if (!x86_is_memory(rm)) {
        emit_byte(out, 0xC0 | reg | (rm.reg & 7));
    } else if (rm.kind == X86_POOL) {
        emit_byte(out, reg | RBP);
        emit_word(out, rm.offset - (out->length + 4 + trailing));
    } else {
        const int32_t base = rm.reg & 7;
        const bool indexed = rm.index != RSP || base == RSP;
        const int32_t mode = rm.offset == 0 && base != RBP                          ? 0
                             : rm.offset % unit == 0 && fits_byte(rm.offset / unit) ? 1
                                                                                    : 2;
        emit_byte(out, mode << 6 | reg | (indexed ? RSP : base));
        if (indexed) emit_byte(out, rm.shift << 6 | (rm.index & 7) << 3 | base);
        if (mode == 1) emit_byte(out, rm.offset / unit);
        if (mode == 2) emit_word(out, rm.offset);
    }
}

static const struct scalar_form {
    const char *name;
    uint8_t opcode; /* towards the register; 2 less is towards memory */
    uint8_t digit;  /* of the form with an immediate */
} scalar_forms[] = {
    [X86_MOV] = {"mov", 0x8B, 0}, [X86_LEA] = {"lea", 0x8D, 0}, [X86_ADD] = {"add", 0x03, 0},
    [X86_SUB] = {"sub", 0x2B, 5}, [X86_CMP] = {"cmp", 0x3B, 7}, [X86_XOR] = {"xor", 0x33, 6},
    [X86_SHL] = {"shl", 0, 4}};

static void emit_scalar(kw_emitter *out, int32_t opcode, x86_operand reg, x86_operand rm) {
    emit_byte(out, 0x40 | (reg.kind != X86_HALF) << 3 | (reg.reg >> 3) << 2 | extension_of(rm));
    emit_byte(out, opcode);
    emit_operands(out, reg.reg, rm, 1, 0);
}

void kw_x86_scalar(kw_emitter *out, x86_scalar_op op, x86_operand to, x86_operand from) {
    list(out, scalar_forms[op].name, "", (x86_operand[4]){to, from}, NULL);
    if (x86_is_memory(to))
        emit_scalar(out, scalar_forms[op].opcode - 2, from, to);
    else
        emit_scalar(out, scalar_forms[op].opcode, to, from);
}

void kw_x86_immediate(kw_emitter *out, x86_scalar_op op, int32_t reg, int64_t immediate) {
    list(out, scalar_forms[op].name, "", (x86_operand[4]){x86_general(reg)}, &immediate);
    const bool small = fits_byte(immediate);
    emit_scalar(out,
                op == X86_SHL ? 0xC1
                : small       ? 0x83
                              : 0x81,
                x86_general(scalar_forms[op].digit), x86_general(reg));
    if (small)
        emit_byte(out, (int32_t)immediate);
    else
        emit_word(out, immediate);
}

void kw_x86_bare(kw_emitter *out, x86_bare_op op) {
    static const char *const forms[][2] = {[X86_ENDBR64] = {"endbr64", "\xF3\x0F\x1E\xFA"},
                                           [X86_VZEROUPPER] = {"vzeroupper", "\xC5\xF8\x77"},
                                           [X86_RET] = {"ret", "\xC3"}};
    list(out, forms[op][0], "", (x86_operand[4]){x86_none()}, NULL);
    kw_emit(out, forms[op][1], (int64_t)strlen(forms[op][1]));
}

static void jump_if(kw_emitter *out, x86_condition condition, int64_t target, const char *label,
                    int32_t number) {
    static const char *const names[] = {
        [X86_NOT_BELOW] = "ae", "e", [X86_LESS] = "l", "ge", "le", "g"};
    if (out->listing) kw_text_add(out->listing, "    j%s %s%d\n", names[condition], label, number);
    emit_byte(out, 0x0F);
    emit_byte(out, 0x80 | (int32_t)condition);
    emit_word(out, target - (out->length + 4));
}

kw_label kw_x86_mark(kw_emitter *out) {
    const kw_label label = {++out->labels, out->length};
    if (out->listing) kw_text_add(out->listing, "  start%d:\n", label.number);
    out->stream = out->splat = -1;
    return label;
}

kw_label kw_x86_skip_if(kw_emitter *out, x86_condition condition) {
    jump_if(out, condition, 0, "end", out->labels + 1);
    return kw_x86_mark(out);
}

void kw_x86_repeat_if(kw_emitter *out, x86_condition condition, kw_label label) {
    jump_if(out, condition, label.start, "start", label.number);
}

void kw_x86_close(kw_emitter *out, kw_label label) {
    if (out->listing) kw_text_add(out->listing, "  end%d:\n", label.number);
    const int32_t distance = (int32_t)(out->length - label.start);
    if (!out->failed) memcpy(out->bytes + label.start - 4, &distance, 4);
    out->stream = out->splat = -1;
}

enum { MAP_0F = 1, MAP_0F38, MAP_0F3A };
enum { NO_PREFIX, PREFIX_66, PREFIX_F3, PREFIX_F2 };

/* A kind of instruction; pairs are for f32 and f64. */
typedef struct family {
    const char *suffixes[2];
    uint8_t map, prefixes[2];
} family;

static const family packed = {{"ps", "pd"}, MAP_0F, {NO_PREFIX, PREFIX_66}};
static const family packed38 = {{"ps", "pd"}, MAP_0F38, {PREFIX_66, PREFIX_66}};
static const family packed3a = {{"ps", "pd"}, MAP_0F3A, {PREFIX_66, PREFIX_66}};
static const family single38 = {{"ss", "sd"}, MAP_0F38, {PREFIX_66, PREFIX_66}};
static const family converting = {{"ss2si", "sd2si"}, MAP_0F, {PREFIX_F3, PREFIX_F2}};
static const family integer = {{"d", "q"}, MAP_0F, {PREFIX_66, PREFIX_66}};
static const family integer38 = {{"d", "q"}, MAP_0F38, {PREFIX_66, PREFIX_66}};
static const family integer3a = {{"d", "q"}, MAP_0F3A, {PREFIX_66, PREFIX_66}};
static const family from_mask = {{"d", "q"}, MAP_0F38, {PREFIX_F3, PREFIX_F3}};
static const family of_masks = {{"w", "w"}, MAP_0F, {NO_PREFIX, NO_PREFIX}};

enum { IMMEDIATE = 1, VEX_W = 2 /* gives the type under VEX, as it always does under EVEX */ };

static const struct vector_form {
    const char *name;
    const family *family;
    uint8_t opcodes[2], flags;
    uint8_t digit; /* a shift's, which stands in the place of a register */
} vector_forms[] = {
    [X86_VLOAD] = {"vmovu", &packed, {0x10, 0x10}, 0, 0},
    [X86_VSTORE] = {"vmovu", &packed, {0x11, 0x11}, 0, 0},
    [X86_VBROADCAST] = {"vbroadcast", &single38, {0x18, 0x19}, 0, 0},
    [X86_VADD] = {"vadd", &packed, {0x58, 0x58}, 0, 0},
    [X86_VSUB] = {"vsub", &packed, {0x5C, 0x5C}, 0, 0},
    [X86_VMUL] = {"vmul", &packed, {0x59, 0x59}, 0, 0},
    [X86_VDIV] = {"vdiv", &packed, {0x5E, 0x5E}, 0, 0},
    [X86_VMIN] = {"vmin", &packed, {0x5D, 0x5D}, 0, 0},
    [X86_VMAX] = {"vmax", &packed, {0x5F, 0x5F}, 0, 0},
    [X86_VSQRT] = {"vsqrt", &packed, {0x51, 0x51}, 0, 0},
    [X86_VROUND] = {"vround", &packed3a, {0x08, 0x09}, IMMEDIATE, 0},
    [X86_VFMADD132] = {"vfmadd132", &packed38, {0x98, 0x98}, VEX_W, 0},
    [X86_VFMADD213] = {"vfmadd213", &packed38, {0xA8, 0xA8}, VEX_W, 0},
    [X86_VFMADD231] = {"vfmadd231", &packed38, {0xB8, 0xB8}, VEX_W, 0},
    [X86_VFNMADD132] = {"vfnmadd132", &packed38, {0x9C, 0x9C}, VEX_W, 0},
    [X86_VFNMADD213] = {"vfnmadd213", &packed38, {0xAC, 0xAC}, VEX_W, 0},
    [X86_VFNMADD231] = {"vfnmadd231", &packed38, {0xBC, 0xBC}, VEX_W, 0},
    [X86_VAND] = {"vand", &packed, {0x54, 0x54}, 0, 0},
    [X86_VOR] = {"vor", &packed, {0x56, 0x56}, 0, 0},
    [X86_VXOR] = {"vxor", &packed, {0x57, 0x57}, 0, 0},
    [X86_VPADD] = {"vpadd", &integer, {0xFE, 0xD4}, 0, 0},
    [X86_VPSUB] = {"vpsub", &integer, {0xFA, 0xFB}, 0, 0},
    [X86_VPSLL] = {"vpsll", &integer, {0x72, 0x73}, IMMEDIATE, 6},
    [X86_VPSRL] = {"vpsrl", &integer, {0x72, 0x73}, IMMEDIATE, 2},
    [X86_VCMP] = {"vcmp", &packed, {0xC2, 0xC2}, IMMEDIATE, 0},
    [X86_VCVTT2SI] = {"vcvtt", &converting, {0x2C, 0x2C}, 0, 0},
    [X86_VBLENDV] = {"vblendv", &packed3a, {0x4A, 0x4B}, IMMEDIATE, 0},
    [X86_VTEST] = {"vtest", &packed38, {0x0E, 0x0F}, 0, 0},
    [X86_VPTERNLOG] = {"vpternlog", &integer3a, {0x25, 0x25}, IMMEDIATE, 0},
    [X86_VPTESTM] = {"vptestm", &integer38, {0x27, 0x27}, 0, 0},
    [X86_VPMOVM2] = {"vpmovm2", &from_mask, {0x38, 0x38}, 0, 0},
    [X86_KORTEST] = {"kortest", &of_masks, {0x98, 0x98}, 0, 0},
};

/* What a VEX or EVEX prefix says. Register numbers are inverted in both. */
typedef struct prefix {
    int32_t map, legacy, w;
    int32_t reg, second;
    x86_operand rm;
} prefix;

static void emit_vex(kw_emitter *out, prefix p, bool ymm) {
    const int32_t extension = (p.reg >> 3) << 2 | extension_of(p.rm);
    const int32_t rest = (~p.second & 15) << 3 | ymm << 2 | p.legacy;
    if (p.map == MAP_0F && !p.w && !(extension & 3)) {
        emit_byte(out, 0xC5);
        emit_byte(out, !extension << 7 | rest);
        return;
    }
    emit_byte(out, 0xC4);
    emit_byte(out, (~extension & 7) << 5 | p.map);
    emit_byte(out, p.w << 7 | rest);
}

/* Always for 512 bits, with no mask. */
static void emit_evex(kw_emitter *out, prefix p) {
    const int32_t extension = (p.reg >> 3 & 1) << 3 | extension_of(p.rm) << 1 | p.reg >> 4;
    emit_byte(out, 0x62);
    emit_byte(out, (~extension & 15) << 4 | p.map);
    emit_byte(out, p.w << 7 | (~p.second & 15) << 3 | 4 | p.legacy);
    emit_byte(out, 0x40 | !(p.second >> 4) << 3);
}

void kw_x86_vector(kw_emitter *out, x86_vector_op op, x86_operand first, x86_operand middle,
                   x86_operand last, int32_t immediate) {
    const struct vector_form *form = &vector_forms[op];
    const bool wide = out->loop->program->type == KW_F64;
    const bool whole =
        first.kind == X86_VECTOR || last.kind == X86_VECTOR || middle.kind == X86_VECTOR;
    const bool evex = whole && x86_has_evex(out);
    const bool has_immediate = form->flags & IMMEDIATE;
    const bool blends = op == X86_VBLENDV;
    list(out, evex && op == X86_VROUND ? "vrndscale" : form->name, form->family->suffixes[wide],
         (x86_operand[]){first, middle, last, blends ? x86_vector(immediate) : x86_none()},
         has_immediate && !blends ? &(int64_t){immediate} : NULL);

    prefix p = {form->family->map,
                form->family->prefixes[wide],
                op == X86_VCVTT2SI || (wide && (evex || (form->flags & VEX_W))),
                first.reg,
                middle.reg,
                last};
    if (op == X86_VSTORE) p.reg = last.reg, p.rm = first;
    if (form->digit) p.reg = form->digit, p.second = first.reg;
    int32_t unit = 1;
    if (evex) {
        emit_evex(out, p);
        unit = op == X86_VBROADCAST ? 1 << x86_number_shift(out) : x86_vector_bytes(out);
    } else {
        emit_vex(out, p, whole);
    }
    emit_byte(out, form->opcodes[wide]);
    emit_operands(out, p.reg, p.rm, unit, has_immediate);
    if (has_immediate) emit_byte(out, blends ? immediate << 4 : immediate);
}
