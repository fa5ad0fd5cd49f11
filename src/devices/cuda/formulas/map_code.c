#include "devices/cuda/formulas/map_code.h"

#include "devices/cuda/kernels/formulas.h"

static int64_t input_word(const kw_program *program, int32_t rank, int64_t input) {
    return kw_uniform_words(program) + input * (1 + rank);
}

int64_t kw_map_word_count(const kw_program *program, int32_t rank) {
    return input_word(program, rank, program->input_count);
}

void kw_map_words_pack(const kw_map_recipe *recipe, const kw_map_job *job, uint64_t *words) {
    kw_uniforms_pack(recipe->program, &job->uniforms, words);
    for (int32_t i = 0; i < recipe->program->input_count; i++) {
        uint64_t *own = words + input_word(recipe->program, job->rank, i);
        own[0] = (uintptr_t)job->inputs[i].data;
        for (int32_t axis = 0; axis < job->rank; axis++)
            own[1 + axis] = (uint64_t)job->inputs[i].strides[axis] *
                            (uint64_t)kw_type_size(recipe->inputs[i].type);
    }
}

/* Both markers end with the lanes' values, their places on the last axis, the words' address, and
 * the indices on the other axes. `piece` starts with one more operand. */
enum { VALUES, PLACES, WORDS };

static const char *operand(const kw_ptx *ptx, int group, int32_t i) {
    return ptx->marker->operands[(ptx->lanes > 1) + group * ptx->lanes + i];
}

/* From %address. The output may be this very input, so the load is not marked read-only. */
static void load_element(const kw_ptx *ptx, kw_type type, int32_t slot) {
    static const char *const NAMES[] = {
        [KW_F64] = "f64", [KW_F32] = "f32", [KW_F16] = "f16", [KW_U8] = "u8",
        [KW_I8] = "s8",   [KW_I32] = "s32", [KW_I64] = "s64"};
    if (type == ptx->program->type) {
        kw_ptx_add(ptx, "ld.global.b## %%v%d, [%%address];", slot);
        return;
    }
    const bool widens = type == KW_F32 || type == KW_F16;
    const int bits = 8 * (int)kw_type_size(type);
    kw_ptx_add(ptx, "{ .reg .b%d %%raw; ld.global.b%d %%raw, [%%address];", bits < 16 ? 16 : bits,
               bits);
    kw_ptx_add(ptx, "cvt%s.f##.%s %%v%d, %%raw; }", widens ? "" : ".rn", NAMES[type], slot);
}

static void load_input(const kw_ptx *ptx, int32_t value) {
    const kw_map_recipe *recipe = ptx->splice->recipe;
    const int32_t rank = ptx->splice->rank;
    const int64_t input = (int64_t)ptx->program->code[value].immediate;
    const int64_t word = input_word(ptx->program, rank, input);
    const kw_map_port port = recipe->inputs[input];
    kw_ptx_add(ptx, "{ .reg .b64 %%line;");
    kw_ptx_word(ptx, "%line", word);
    for (int32_t axis = 0; axis < rank - 1; axis++) {
        kw_ptx_word(ptx, "%word", word + 1 + axis);
        kw_ptx_add(ptx, "mad.lo.s64 %%line, %s, %%word, %%line;", operand(ptx, WORDS, 1 + axis));
    }
    if (port.step == KW_STEP_ANY)
        kw_ptx_word(ptx, "%word", word + rank);
    else
        kw_ptx_add(ptx, "mov.b64 %%word, %d;",
                   port.step == KW_STEP_ONE ? (int)kw_type_size(port.type) : 0);
    for (int32_t lane = 0; lane < ptx->lanes; lane++) {
        kw_ptx_add(ptx, "mad.lo.s64 %%address, %s, %%word, %%line;", operand(ptx, PLACES, lane));
        load_element(ptx, port.type, kw_ptx_slot(ptx, value, lane));
    }
    kw_ptx_add(ptx, "}");
}

static void write_marker(const kw_splice *splice, const kw_marker *marker, kw_text *text) {
    const kw_program *program = ((const kw_map_recipe *)splice->recipe)->program;
    const bool is_piece = kw_marker_is(marker, "piece");
    kw_ptx ptx = {text, program, is_piece ? KW_PIECE : 1, NULL, load_input, splice, marker};
    if (kw_map_word_count(program, splice->rank) > KW_PARAMETER_WORDS)
        ptx.words = operand(&ptx, WORDS, 0);

    const bool unrolls = kw_ptx_unrolls(program, KW_PIECE);
    if (is_piece && !unrolls) kw_ptx_add(&ptx, "mov.b32 %s, 0;", marker->operands[0]);
    if (is_piece ? !unrolls : unrolls && !kw_ptx_has_rare(program)) return;
    kw_ptx_begin(&ptx);
    for (int32_t lane = 0; lane < ptx.lanes; lane++)
        kw_ptx_add(&ptx, "mov.b## %s, %%v%d;", operand(&ptx, VALUES, lane),
                   kw_ptx_slot(&ptx, program->outputs[0], lane));
    if (is_piece) kw_ptx_add(&ptx, "selp.b32 %s, 0, 1, %%rare;", marker->operands[0]);
    kw_ptx_end(&ptx);
}

kw_splice kw_map_splice(const kw_map_recipe *recipe, int32_t rank, int32_t capability) {
    return (kw_splice){.name = "map",
                       .type = recipe->program->type,
                       .capability = capability,
                       .settings = {{"collect", (int32_t)recipe->collect},
                                    {"rank", rank},
                                    {"output_type", recipe->output.type}},
                       .write = write_marker,
                       .recipe = recipe,
                       .rank = rank};
}
