#include "devices/cpu/jit/arm/encode.h"

#include <inttypes.h>
#include <string.h>

enum { WORD_BYTES = 4, LARGEST_IMMEDIATE = 4095, DOUBLE = 1 << 22 };

static const uint32_t jump = 0x14000000, jump_if = 0x54000000;

/* The three fields that hold registers are in the same place in every instruction. */
static void emit(kw_emitter *out, uint32_t word, int32_t to, int32_t a, int32_t b) {
    word |= (uint32_t)(to | a << 5 | b << 16);
    kw_emit(out, &word, WORD_BYTES);
}

#define LIST(out, ...) ((out)->listing ? kw_text_add((out)->listing, __VA_ARGS__) : (void)0)

static bool is_double(const kw_emitter *out) {
    return arm_number_shift(out) == 3;
}

static const char *lanes_of(const kw_emitter *out) {
    return is_double(out) ? "2d" : "4s";
}

static char number_of(const kw_emitter *out) {
    return is_double(out) ? 'd' : 's';
}

/* ---- General registers ---- */

static const struct {
    const char *name;
    uint32_t with_register, with_immediate;
} scalar_ops[] = {[ARM_ADD] = {"add", 0x8B000000, 0x91000000},
                  [ARM_SUB] = {"sub", 0xCB000000, 0xD1000000},
                  [ARM_COMPARE] = {"cmp", 0xEB000000, 0xF1000000}};

static void list_register(kw_emitter *out, int32_t reg) {
    if (reg == ARM_ZERO)
        LIST(out, "xzr, ");
    else
        LIST(out, "x%d, ", reg);
}

static void list_scalar(kw_emitter *out, arm_scalar_op op, int32_t to, int32_t a) {
    LIST(out, "    %s ", scalar_ops[op].name);
    if (op != ARM_COMPARE) list_register(out, to);
    list_register(out, a);
}

void kw_arm_scalar(kw_emitter *out, arm_scalar_op op, int32_t to, int32_t a, int32_t b,
                   int32_t shift) {
    list_scalar(out, op, to, a);
    list_register(out, b);
    LIST(out, "lsl #%d\n", shift);
    emit(out, scalar_ops[op].with_register | (uint32_t)shift << 10, to, a, b);
}

void kw_arm_immediate(kw_emitter *out, arm_scalar_op op, int32_t to, int32_t a, int64_t immediate) {
    if (immediate <= LARGEST_IMMEDIATE) {
        list_scalar(out, op, to, a);
        LIST(out, "#%" PRId64 "\n", immediate);
        emit(out, scalar_ops[op].with_immediate | (uint32_t)immediate << 10, to, a, 0);
        return;
    }
    const uint32_t low = (uint32_t)immediate & 0xFFFF, high = (uint32_t)immediate >> 16;
    LIST(out, "    movz x%d, #%u\n    movk x%d, #%u, lsl #16\n", ARM_SPARE, low, ARM_SPARE, high);
    emit(out, 0xD2800000 | low << 5, ARM_SPARE, 0, 0);
    emit(out, 0xF2A00000 | high << 5, ARM_SPARE, 0, 0);
    kw_arm_scalar(out, op, to, a, ARM_SPARE, 0);
}

void kw_arm_begin(kw_emitter *out, int32_t pool) {
    LIST(out, "    bti c\n    adr x%d, .\n", pool);
    emit(out, 0xD503245F, 0, 0, 0);
    const int64_t here = out->length;
    emit(out, 0x10000000, pool, 0, 0);
    kw_arm_immediate(out, ARM_SUB, pool, pool, here);
}

void kw_arm_return(kw_emitter *out) {
    LIST(out, "    ret\n");
    emit(out, 0xD65F03C0, 0, 0, 0);
}

/* ---- Memory ---- */

static arm_address without_offset(kw_emitter *out, arm_address address) {
    if (address.offset == 0) return address;
    kw_arm_immediate(out, ARM_ADD, ARM_SPARE, address.base, address.offset);
    return (arm_address){ARM_SPARE, 0};
}

void kw_arm_memory(kw_emitter *out, arm_memory_op op, int32_t reg, arm_address address) {
    static const struct {
        const char *name;
        uint32_t word[2]; /* in f32 and in f64 */
        int32_t bytes[2];
        const char *letters;
    } forms[] = {[ARM_LOAD] = {"ldr", {0xF9400000, 0xF9400000}, {8, 8}, "xx"},
                 [ARM_LOAD_BITS] = {"ldr", {0xB9400000, 0xF9400000}, {4, 8}, "wx"},
                 [ARM_STORE_BITS] = {"str", {0xB9000000, 0xF9000000}, {4, 8}, "wx"},
                 [ARM_LOAD_NUMBER] = {"ldr", {0xBD400000, 0xFD400000}, {4, 8}, "sd"},
                 [ARM_LOAD_VECTOR] = {"ldr", {0x3DC00000, 0x3DC00000}, {16, 16}, "qq"},
                 [ARM_STORE_VECTOR] = {"str", {0x3D800000, 0x3D800000}, {16, 16}, "qq"}};
    const bool wide = is_double(out);
    if (address.offset / forms[op].bytes[wide] > LARGEST_IMMEDIATE)
        address = without_offset(out, address);
    LIST(out, "    %s %c%d, [x%d, #%" PRId64 "]\n", forms[op].name, forms[op].letters[wide], reg,
         address.base, address.offset);
    emit(out, forms[op].word[wide] | (uint32_t)(address.offset / forms[op].bytes[wide]) << 10, reg,
         address.base, 0);
}

void kw_arm_splat(kw_emitter *out, int32_t to, arm_address address) {
    address = without_offset(out, address);
    LIST(out, "    ld1r {v%d.%s}, [x%d]\n", to, lanes_of(out), address.base);
    emit(out, is_double(out) ? 0x4D40CC00 : 0x4D40C800, to, address.base, 0);
}

/* ---- Jumps. A conditional one reaches only 1 MiB, so it steps over a plain one. ---- */

static void step_over_unless(kw_emitter *out, arm_condition condition) {
    static const char names[][3] = {"eq", "ne", "hs", "lo", "mi", "pl", "vs",
                                    "vc", "hi", "ls", "ge", "lt", "gt", "le"};
    LIST(out, "    b.%s .+8\n", names[condition ^ 1]);
    emit(out, jump_if, (int32_t)condition ^ 1, 2, 0);
}

static uint32_t jump_by(int64_t bytes) {
    return jump | ((uint32_t)(bytes / WORD_BYTES) & 0x03FFFFFF);
}

kw_label kw_arm_mark(kw_emitter *out) {
    LIST(out, "  L%d:\n", out->labels);
    return (kw_label){out->labels++, out->length};
}

void kw_arm_repeat_if(kw_emitter *out, arm_condition condition, kw_label label) {
    step_over_unless(out, condition);
    LIST(out, "    b L%d\n", label.number);
    emit(out, jump_by(label.start - out->length), 0, 0, 0);
}

kw_label kw_arm_skip_if(kw_emitter *out, arm_condition condition) {
    step_over_unless(out, condition);
    LIST(out, "    b E%d\n", out->labels);
    emit(out, jump, 0, 0, 0);
    return kw_arm_mark(out);
}

void kw_arm_close(kw_emitter *out, kw_label label) {
    LIST(out, "  E%d:\n", label.number);
    const int64_t at = label.start - WORD_BYTES;
    const uint32_t word = jump_by(out->length - at);
    if (!out->failed) memcpy(out->bytes + at, &word, WORD_BYTES);
}

/* ---- Vectors ---- */

void kw_arm_vector(kw_emitter *out, arm_vector_op op, int32_t to, int32_t a, int32_t b) {
    static const struct {
        const char *name;
        uint32_t word;
    } forms[] = {[ARM_FADD] = {"fadd", 0x4E20D400},     [ARM_FSUB] = {"fsub", 0x4EA0D400},
                 [ARM_FMUL] = {"fmul", 0x6E20DC00},     [ARM_FDIV] = {"fdiv", 0x6E20FC00},
                 [ARM_FMLA] = {"fmla", 0x4E20CC00},     [ARM_FMLS] = {"fmls", 0x4EA0CC00},
                 [ARM_FCMEQ] = {"fcmeq", 0x4E20E400},   [ARM_FCMGE] = {"fcmge", 0x6E20E400},
                 [ARM_FCMGT] = {"fcmgt", 0x6EA0E400},   [ARM_VADD] = {"add", 0x4EA08400},
                 [ARM_VSUB] = {"sub", 0x6EA08400},      [ARM_AND] = {"and", 0x4E201C00},
                 [ARM_ORR] = {"orr", 0x4EA01C00},       [ARM_EOR] = {"eor", 0x6E201C00},
                 [ARM_BSL] = {"bsl", 0x6E601C00},       [ARM_BIT] = {"bit", 0x6EA01C00},
                 [ARM_BIF] = {"bif", 0x6EE01C00},       [ARM_MVN] = {"mvn", 0x6E205800},
                 [ARM_FSQRT] = {"fsqrt", 0x6EA1F800},   [ARM_FRINTN] = {"frintn", 0x4E218800},
                 [ARM_FRINTM] = {"frintm", 0x4E219800}, [ARM_SHL] = {"shl", 0x4F005400},
                 [ARM_USHR] = {"ushr", 0x6F000400}};
    const bool on_bits = op >= ARM_AND && op <= ARM_MVN;
    const char *lanes = on_bits ? "16b" : lanes_of(out);
    LIST(out, "    %s v%d.%s, v%d.%s", forms[op].name, to, lanes, a, lanes);
    if (op >= ARM_SHL) {
        const int32_t bits = 8 << arm_number_shift(out);
        LIST(out, ", #%d\n", b);
        emit(out, forms[op].word, to, a, op == ARM_SHL ? bits + b : 2 * bits - b);
        return;
    }
    if (op < ARM_MVN) LIST(out, ", v%d.%s", b, lanes);
    LIST(out, "\n");
    emit(out, forms[op].word | (is_double(out) && !on_bits ? DOUBLE : 0), to, a,
         op < ARM_MVN ? b : 0);
}

void kw_arm_test_mask(kw_emitter *out, int32_t mask) {
    LIST(out, "    umaxv s%d, v%d.4s\n    fmov w%d, s%d\n", ARM_SPARE_VECTOR, mask, ARM_SPARE,
         ARM_SPARE_VECTOR);
    emit(out, 0x6EB0A800, ARM_SPARE_VECTOR, mask, 0);
    emit(out, 0x1E260000, ARM_SPARE, ARM_SPARE_VECTOR, 0);
    kw_arm_immediate(out, ARM_COMPARE, ARM_ZERO, ARM_SPARE, 0);
}

void kw_arm_truncate(kw_emitter *out, int32_t to, int32_t from) {
    const char number = number_of(out);
    const uint32_t size = is_double(out) ? DOUBLE : 0;
    LIST(out, "    fcvtzs x%d, %c%d\n    fcmp %c%d, %c%d\n", to, number, from, number, from, number,
         from);
    emit(out, 0x9E380000 | size, to, from, 0);
    emit(out, 0x1E202000 | size, 0, from, from);
}
