#include "devices/cuda/formulas/ptx.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The primitives that are one instruction on their operands. An explicit .rn forbids contraction.
 */
static const char *const INSTRUCTIONS[KW_OP_COUNT] = {
    [KW_OP_NEG] = "neg.f##",
    [KW_OP_ABS] = "abs.f##",
    [KW_OP_ADD] = "add.rn.f##",
    [KW_OP_SUB] = "sub.rn.f##",
    [KW_OP_MUL] = "mul.rn.f##",
    [KW_OP_DIV] = "div.rn.f##",
    [KW_OP_FMA] = "fma.rn.f##",
    [KW_OP_SQRT] = "sqrt.rn.f##",
    [KW_OP_ROUND] = "cvt.rni.f##.f##",
    [KW_OP_FLOOR] = "cvt.rmi.f##.f##",
    [KW_OP_MIN] = "min.f##",
    [KW_OP_MAX] = "max.f##",
    [KW_OP_FAST_EXP2] = "ex2.approx.ftz.f32",
    [KW_OP_AND] = "and.b##",
    [KW_OP_OR] = "or.b##",
    [KW_OP_XOR] = "xor.b##",
    [KW_OP_INTEGER_ADD] = "add.u##",
    [KW_OP_INTEGER_SUB] = "sub.u##",
    [KW_OP_LESS] = "setp.lt.f##",
    [KW_OP_LESS_EQUAL] = "setp.le.f##",
    [KW_OP_EQUAL] = "setp.eq.f##",
    [KW_OP_NOT_EQUAL] = "setp.neu.f##",
    [KW_OP_BOTH] = "and.pred",
    [KW_OP_EITHER] = "or.pred",
};

void kw_ptx_add(const kw_ptx *ptx, const char *format, ...) {
    char line[160];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const char *width = ptx->program->type == KW_F64 ? "64" : "32";
    for (char *at = line; (at = strstr(at, "##"));)
        at[0] = width[0], at[1] = width[1];
    kw_text_add(ptx->text, "    %s\n", line);
}

static bool is_uniform(const kw_instruction *at) {
    return at->op == KW_OP_CONSTANT || at->op == KW_OP_SCALAR;
}

int32_t kw_ptx_slot(const kw_ptx *ptx, int32_t value, int32_t lane) {
    return value * ptx->lanes + (is_uniform(&ptx->program->code[value]) ? 0 : lane);
}

static void load_word(const kw_ptx *ptx, const char *type, const char *to, int64_t index) {
    kw_ptx_add(ptx, "ld.%s.%s %s, [%s+%" PRId64 "];", ptx->words ? "global.nc" : "param", type, to,
               ptx->words ? ptx->words : "kw_spliced_param_0", index * KW_SIZE_OF(uint64_t));
}

void kw_ptx_word(const kw_ptx *ptx, const char *to, int64_t index) {
    load_word(ptx, "b64", to, index);
}

typedef struct {
    char name[16];
} named_register;

static named_register register_of(const kw_ptx *ptx, int32_t value, int32_t lane) {
    named_register named;
    const bool is_mask = kw_ops[ptx->program->code[value].op].gives_mask;
    (void)snprintf(named.name, sizeof named.name, "%%%c%d", is_mask ? 'm' : 'v',
                   kw_ptx_slot(ptx, value, lane));
    return named;
}

static void write_lookup(const kw_ptx *ptx, int64_t table, const char *to, const char *index) {
    const int64_t word = ptx->program->scalar_count + 2 * table;
    kw_ptx_add(ptx, "cvt.rzi.u64.f## %%address, %s;", index); /* saturates */
    kw_ptx_word(ptx, "%word", word + 1);
    kw_ptx_add(ptx, "setp.ge.f## %%flag, %s, 0.0;", index);
    kw_ptx_add(ptx, "setp.lt.and.u64 %%flag, %%address, %%word, %%flag;");
    kw_ptx_word(ptx, "%word", word);
    kw_ptx_add(ptx, "mad.lo.u64 %%address, %%address, ## / 8, %%word;");
    kw_ptx_add(ptx, "mov.b## %s, 0;", to);
    kw_ptx_add(ptx, "@%%flag ld.global.nc.b## %s, [%%address];", to);
}

static void write_primitive(const kw_ptx *ptx, int32_t value, int32_t lane) {
    const kw_instruction *at = &ptx->program->code[value];
    const named_register names[] = {
        register_of(ptx, value, lane), register_of(ptx, at->operands[0], lane),
        register_of(ptx, at->operands[1], lane), register_of(ptx, at->operands[2], lane)};
    const char *to = names[0].name, *a = names[1].name, *b = names[2].name, *c = names[3].name;
    const int operands = kw_ops[at->op].operands, k = (int)at->immediate;
    if (at->op == KW_OP_LOOKUP) {
        write_lookup(ptx, k, to, a);
    } else if (at->op == KW_OP_FNMA) {
        kw_ptx_add(ptx, "neg.f## %s, %s;", to, a);
        kw_ptx_add(ptx, "fma.rn.f## %s, %s, %s, %s;", to, to, b, c);
    } else if (at->op == KW_OP_SHIFT_LEFT || at->op == KW_OP_SHIFT_RIGHT) {
        kw_ptx_add(ptx, "%s## %s, %s, %d;", at->op == KW_OP_SHIFT_LEFT ? "shl.b" : "shr.u", to, a,
                   k);
    } else if (at->op == KW_OP_SELECT) {
        kw_ptx_add(ptx, "selp.b## %s, %s, %s, %s;", to, b, c, a);
    } else if ((at->op == KW_OP_MIN || at->op == KW_OP_MAX) && k == 0) {
        kw_ptx_add(ptx, "setp.%s.f## %%flag, %s, %s;", at->op == KW_OP_MIN ? "lt" : "gt", a, b);
        kw_ptx_add(ptx, "selp.b## %s, %s, %s, %%flag;", to, a, b);
    } else if (operands == 1) {
        kw_ptx_add(ptx, "%s %s, %s;", INSTRUCTIONS[at->op], to, a);
    } else if (operands == 2) {
        kw_ptx_add(ptx, "%s %s, %s, %s;", INSTRUCTIONS[at->op], to, a, b);
    } else {
        kw_ptx_add(ptx, "%s %s, %s, %s, %s;", INSTRUCTIONS[at->op], to, a, b, c);
    }
}

/* Gives the region's PATCH its usual value. Returns the last instruction that is dealt with. */
static int32_t open_region(const kw_ptx *ptx, int32_t rare) {
    const int32_t patch = (int32_t)ptx->program->code[rare].immediate;
    const int32_t *operands = ptx->program->code[patch].operands;
    for (int32_t lane = 0; lane < ptx->lanes; lane++) {
        const int32_t mask = kw_ptx_slot(ptx, operands[0], lane);
        kw_ptx_add(ptx, "mov.b## %%v%d, %%v%d;", kw_ptx_slot(ptx, patch, lane),
                   kw_ptx_slot(ptx, operands[2], lane));
        if (ptx->lanes > 1)
            kw_ptx_add(ptx, "or.pred %%rare, %%rare, %%m%d;", mask);
        else
            kw_ptx_add(ptx, "@!%%m%d bra usual%d;", mask, patch);
    }
    return ptx->lanes > 1 ? patch : rare;
}

void kw_ptx_begin(const kw_ptx *ptx) {
    const kw_program *program = ptx->program;
    const int32_t slots = program->count * ptx->lanes;
    kw_ptx_add(ptx, "{ .reg .b## %%v<%d>; .reg .b64 %%address, %%word;", slots);
    kw_ptx_add(ptx, ".reg .pred %%m<%d>, %%flag, %%rare;", slots);
    if (ptx->lanes > 1) kw_ptx_add(ptx, "mov.pred %%rare, 0;");
    for (int32_t value = 0; value < program->count; value++) {
        const kw_instruction *at = &program->code[value];
        const named_register to = register_of(ptx, value, 0);
        switch (at->op) {
        case KW_OP_CONSTANT:
            kw_ptx_add(ptx, "mov.b## %s, 0x%" PRIx64 ";", to.name,
                       program->type == KW_F64 ? at->immediate : (uint32_t)at->immediate);
            break;
        case KW_OP_SCALAR: load_word(ptx, "b##", to.name, (int64_t)at->immediate); break;
        case KW_OP_INPUT:
        case KW_OP_COLUMN:
        case KW_OP_FOLD: ptx->leaf(ptx, value); break;
        case KW_OP_RARE: value = open_region(ptx, value); break;
        case KW_OP_PATCH:
            kw_ptx_add(ptx, "mov.b## %s, %%v%d; usual%d:", to.name, at->operands[1], value);
            break;
        default:
            for (int32_t lane = 0; lane < ptx->lanes; lane++)
                write_primitive(ptx, value, lane);
        }
    }
}

void kw_ptx_end(const kw_ptx *ptx) {
    kw_ptx_add(ptx, "}");
}

bool kw_ptx_has_rare(const kw_program *program) {
    for (int32_t value = 0; value < program->count; value++)
        if (program->code[value].op == KW_OP_RARE) return true;
    return false;
}

int64_t kw_ptx_cost(const kw_program *program) {
    enum { SEQUENCE = 12 }; /* the driver expands these three */
    int64_t cost = 0;
    for (int32_t value = 0; value < program->count; value++) {
        const kw_instruction *at = &program->code[value];
        if (at->op == KW_OP_RARE) value = (int32_t)at->immediate;
        if (at->op == KW_OP_DIV || at->op == KW_OP_SQRT || at->op == KW_OP_LOOKUP)
            cost += SEQUENCE;
        else
            cost += !is_uniform(at);
    }
    return cost;
}

bool kw_ptx_unrolls(const kw_program *program, int32_t copies) {
    enum { MOST_INSTRUCTIONS = 1600 };
    return kw_ptx_cost(program) * copies <= MOST_INSTRUCTIONS;
}

int64_t kw_uniform_words(const kw_program *program) {
    return program->scalar_count + 2 * program->table_count;
}

void kw_uniforms_pack(const kw_program *program, const kw_uniforms *uniforms, uint64_t *words) {
    for (int32_t i = 0; i < program->scalar_count; i++)
        *words++ = kw_number_bits(program->type, uniforms->scalars[i]);
    for (int32_t i = 0; i < program->table_count; i++) {
        *words++ = (uintptr_t)uniforms->tables[i].data;
        *words++ = (uint64_t)uniforms->tables[i].count;
    }
}
