#include "devices/portable/code.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FAN_IN = 64 }; /* totals that one thread joins */

/* Each is op_NAME in primitives.cl. */
static const char *const PRIMITIVES[KW_OP_COUNT] = {[KW_OP_NEG] = "neg",
                                                    [KW_OP_ABS] = "abs",
                                                    [KW_OP_ADD] = "add",
                                                    [KW_OP_SUB] = "sub",
                                                    [KW_OP_MUL] = "mul",
                                                    [KW_OP_DIV] = "div",
                                                    [KW_OP_FMA] = "fma",
                                                    [KW_OP_FNMA] = "fnma",
                                                    [KW_OP_SQRT] = "sqrt",
                                                    [KW_OP_ROUND] = "round",
                                                    [KW_OP_FLOOR] = "floor",
                                                    [KW_OP_MIN] = "min",
                                                    [KW_OP_MAX] = "max",
                                                    [KW_OP_FAST_EXP2] = "fast_exp2",
                                                    [KW_OP_AND] = "and",
                                                    [KW_OP_OR] = "or",
                                                    [KW_OP_XOR] = "xor",
                                                    [KW_OP_INTEGER_ADD] = "integer_add",
                                                    [KW_OP_INTEGER_SUB] = "integer_sub",
                                                    [KW_OP_SHIFT_LEFT] = "shift_left",
                                                    [KW_OP_SHIFT_RIGHT] = "shift_right",
                                                    [KW_OP_LESS] = "less",
                                                    [KW_OP_LESS_EQUAL] = "less_equal",
                                                    [KW_OP_EQUAL] = "equal",
                                                    [KW_OP_NOT_EQUAL] = "not_equal",
                                                    [KW_OP_BOTH] = "both",
                                                    [KW_OP_EITHER] = "either",
                                                    [KW_OP_SELECT] = "select"};

kw_label kw_label_of(const char *name, int32_t number) {
    kw_label label;
    (void)snprintf(label.text, sizeof label.text, "%s%d", name, number);
    return label;
}

static void write_primitive(const kw_instruction *at, kw_text *text) {
    const bool ignores_nan = (at->op == KW_OP_MIN || at->op == KW_OP_MAX) && at->immediate == 1;
    kw_text_add(text, "op_%s%s(", ignores_nan ? "f" : "", PRIMITIVES[at->op]);
    for (int32_t i = 0; i < kw_ops[at->op].operands; i++)
        kw_text_add(text, "%sv%d", i ? ", " : "", at->operands[i]);
    if (at->op == KW_OP_SHIFT_LEFT || at->op == KW_OP_SHIFT_RIGHT)
        kw_text_add(text, ", %d", (int)at->immediate);
    kw_text_add(text, ")");
}

static void write_value(const kw_program *program, const kw_instruction *at, const char *input,
                        const char *column, kw_text *text) {
    const int k = (int)at->immediate;
    switch (at->op) {
    case KW_OP_CONSTANT:
        kw_text_add(text, "op_constant(0x%" PRIX64 "U%s)", at->immediate,
                    program->type == KW_F64 ? "L" : "");
        break;
    case KW_OP_SCALAR: kw_text_add(text, "NUMBER(job.scalar%d)", k); break;
    case KW_OP_INPUT: kw_text_add(text, "%s(%dU)", input, k); break;
    case KW_OP_COLUMN: kw_text_add(text, "%s(%dU)", column, k); break;
    case KW_OP_FOLD: kw_text_add(text, "NUMBER(fold)"); break;
    default: write_primitive(at, text);
    }
}

void kw_code_write(const kw_program *program, const char *input, const char *column,
                   kw_text *text) {
    for (int32_t k = 0; k < program->count; k++) {
        const kw_instruction *at = &program->code[k];
        const int32_t a = at->operands[0], other = (int32_t)at->immediate;
        if (at->op == KW_OP_RARE) {
            kw_text_add(text, "    number v%d = v%d;\n    if (v%d) {\n", other,
                        program->code[other].operands[2], a);
        } else if (at->op == KW_OP_PATCH) {
            kw_text_add(text, "    v%d = v%d;\n    }\n", k, at->operands[1]);
        } else if (at->op == KW_OP_LOOKUP) {
            kw_text_add(text,
                        "    number v%d = OF_BITS(0U);\n"
                        "    if (REAL(v%d) >= 0 && REAL(v%d) < job.entries%d)\n"
                        "        v%d = NUMBER(load_table%d((uint)REAL(v%d)));\n",
                        k, a, a, other, k, other, a);
        } else {
            kw_text_add(text, "    const %s v%d = ", kw_ops[at->op].gives_mask ? "bool" : "number",
                        k);
            write_value(program, at, input, column, text);
            kw_text_add(text, ";\n");
        }
    }
}

int32_t kw_code_length(const kw_program *program) {
    int32_t length = 0;
    for (int32_t k = 0; k < program->count; k++, length++)
        if (program->code[k].op == KW_OP_RARE) k = (int32_t)program->code[k].immediate;
    return length;
}

/* HLSL's `mad` may round twice, and the maths functions rest on an fma that does not. */
static kw_status learn_fusing(kw_portable *self, kw_error *error) {
    kw_loan place;
    float lost = 0;
    kw_status status = kw_portable_borrow(self, sizeof lost, &place, error);
    if (!status) {
        kw_call *call = kw_call_begin(self, "probe", KW_F32, NULL);
        kw_call_number(call, "a", 1 + 0x1p-23);
        kw_call_number(call, "b", 1 - 0x1p-23);
        kw_call_number(call, "c", -1);
        kw_call_array(call, "result", place.data, KW_F32);
        status = kw_call_run(call, (kw_effort){.groups = 1}, error);
    }
    if (!status)
        status = kw_portable_download(&self->device, &lost, place.data, sizeof lost, error);
    if (!status) self->fusing = lost == -0x1p-46F ? KW_FUSING_NATIVE : KW_FUSING_EMULATED;
    kw_portable_give_back(self, &place);
    return status;
}

kw_status kw_code_prepare(kw_portable *self, const kw_program *program, kw_error *error) {
    if (kw_portable_check_type(self, program->type, "this formula", error)) return KW_UNSUPPORTED;
    if (self->backend->language == KW_OPENCL_C) self->fusing = KW_FUSING_NATIVE;
    return self->fusing ? KW_OK : learn_fusing(self, error);
}

kw_call *kw_code_begin(kw_portable *self, const char *kernel, kw_type real, kw_collect collect,
                       kw_spliced *formula) {
    kw_call *call = kw_call_begin(self, kernel, real, formula);
    kw_call_setting(call, "FUSES", self->fusing == KW_FUSING_NATIVE);
    kw_call_setting(call, "COLLECT", collect);
    return call;
}

void kw_code_bind(kw_call *call, const kw_program *program, const kw_uniforms *uniforms) {
    for (int32_t k = 0; k < program->scalar_count; k++)
        kw_call_number(call, kw_label_of("scalar", k).text, uniforms->scalars[k]);
    for (int32_t k = 0; k < program->table_count; k++) {
        const kw_table *table = &uniforms->tables[k];
        kw_call_number(call, kw_label_of("entries", k).text, (double)table->count);
        kw_call_input(call, kw_label_of("table", k).text, table->data, program->type, 0,
                      table->count - 1);
    }
}

kw_status kw_code_gather(kw_portable *self, kw_gathering work, kw_error *error) {
    kw_status status = KW_OK;
    for (int64_t left = 0; left != 1 && !status; work.parts = left) {
        left = kw_ceil_div(work.parts, FAN_IN);
        kw_call *call = kw_code_begin(self, "gather", KW_F32, work.collect, NULL);
        kw_call_setting(call, "RANK", work.to.rank);
        kw_call_count(call, "parts", work.parts);
        kw_call_count(call, "left", left);
        kw_call_count(call, "results", work.results);
        kw_call_count(call, "first_result", work.first);
        kw_call_list(call, "sizes", work.to.shape, work.to.rank);
        kw_call_list(call, "result_strides", work.to.strides, work.to.rank);
        kw_call_array(call, "totals", work.totals, KW_WORD);
        kw_call_array(call, "result", work.to.data, work.to.type);
        const int64_t laps = kw_min(work.parts, FAN_IN);
        const kw_effort effort = {kw_groups_for(left * work.results), 64.0 * (double)laps, laps, 0};
        status = kw_call_run(call, effort, error);
    }
    return status;
}

kw_status kw_code_hand_over(kw_device *device, kw_spliced *kernel, kw_runnable **made,
                            kw_error *error) {
    if (kernel->text.failed) {
        kw_code_discard(device, kernel);
        return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    }
    *made = kernel;
    return KW_OK;
}

void kw_code_discard(kw_device *device, kw_runnable *kernel) {
    kw_spliced *formula = kernel;
    kw_variants_discard(kw_portable_of(device), formula->variants);
    kw_text_free(&formula->text);
    free(kernel);
}

void kw_code_describe(kw_device *device, const kw_runnable *kernel, kw_text *text) {
    const kw_portable *self = kw_portable_of(device);
    kw_text_add(text, "a portable kernel, as %s%s, around:\n%s",
                self->backend->language == KW_HLSL ? "HLSL" : "OpenCL C",
                self->fusing == KW_FUSING_EMULATED ? " with fma in software" : "",
                ((const kw_spliced *)kernel)->text.data);
}
