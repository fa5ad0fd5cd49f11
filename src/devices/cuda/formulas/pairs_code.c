/* Each writer here lists the operands of its marker, as templates/patches.cuh passes them. Between
 * markers, %own holds the features of a band's rows, and %run their sums or minima. */
#include "devices/cuda/formulas/pairs_code.h"

#include "devices/cuda/kernels/formulas.h"

enum { PATCH_PAIRS = KW_PATCH * KW_PATCH, THREAD_PAIRS = 4 * PATCH_PAIRS };
enum { UNROLLS }; /* its place among the settings */

_Static_assert((int)KW_PATCH_OUTPUTS == KW_MOST_OUTPUTS, "a thread has a total for every output");
_Static_assert((int)KW_PITCH_UNIT == KW_FEATURE_PADDING, "a pitch is whole units");
_Static_assert((int)KW_FEATURE_PADDING % KW_PATCH == 0, "features are read in whole patches");

kw_pairs_template kw_pairs_template_of(const kw_pairwise_recipe *recipe) {
    const kw_program *step = recipe->step;
    if (!step || kw_ptx_has_rare(step) || !kw_ptx_unrolls(step, THREAD_PAIRS))
        return KW_PAIRS_DIRECT;
    return step->type == KW_F32 && recipe->form != KW_STEP_GENERAL ? KW_PAIRS_PRODUCTS
                                                                   : KW_PAIRS_STEPS;
}

static const kw_pairwise_recipe *recipe_of(const kw_ptx *ptx) {
    return ptx->splice->recipe;
}

static const char *operand(const kw_ptx *ptx, int32_t i) {
    return ptx->marker->operands[i];
}

/* If not, every pair is finished on its own. */
static bool takes_patches(const kw_pairwise_recipe *recipe) {
    enum { MOST_ROW_FEATURES = 64 };
    return kw_ptx_unrolls(recipe->finish, PATCH_PAIRS) &&
           recipe->finish->input_count <= MOST_ROW_FEATURES &&
           (!recipe->step || kw_pairs_template_of(recipe) != KW_PAIRS_DIRECT);
}

/* The outputs that generated code collects. */
static int32_t run_count(const kw_pairwise_recipe *recipe) {
    const bool runs = recipe->collect == KW_COLLECT_SUM || recipe->collect == KW_COLLECT_MIN;
    return runs ? recipe->finish->output_count : 0;
}

kw_pairs_template kw_pairs_template_for_many(const kw_pairwise_recipe *recipe) {
    enum { LONGEST_UNROLLED = 3 + 3 }; /* with its leaves; a longer step hides the loop by itself */
    const kw_pairs_template usual = kw_pairs_template_of(recipe);
    const kw_program *finish = recipe->finish;
    if (finish->type != KW_F32) return usual;
    if (usual == KW_PAIRS_STEPS && kw_ptx_cost(recipe->step) <= LONGEST_UNROLLED)
        return KW_PAIRS_UNROLLED;
    const bool stages = !recipe->step && run_count(recipe) > 0 && takes_patches(recipe) &&
                        finish->column_count <= KW_STAGED_FEATURES && !kw_ptx_has_rare(finish);
    return stages ? KW_PAIRS_STAGED : usual;
}

static const char *merging(const kw_pairwise_recipe *recipe) {
    return recipe->collect == KW_COLLECT_SUM ? "add.rn" : "min";
}

/* Sets %address from the marker's operand `at`, and the pitch that follows it. */
static void locate_feature(const kw_ptx *ptx, int32_t at, int32_t feature) {
    kw_ptx_add(ptx, "mad.wide.u32 %%address, %s, %d, %s;", operand(ptx, at + 1),
               feature * KW_FEATURE_PADDING * (int)kw_type_size(ptx->program->type),
               operand(ptx, at));
}

/* Loads KW_PATCH numbers from %address into a family of registers. */
static void load_quad(const kw_ptx *ptx, const char *name, int32_t first) {
    if (ptx->program->type == KW_F32)
        kw_ptx_add(ptx, "ld.global.nc.v4.b32 {%s%d, %s%d, %s%d, %s%d}, [%%address];", name, first,
                   name, first + 1, name, first + 2, name, first + 3);
    else
        for (int32_t i = 0; i < KW_PATCH; i += 2)
            kw_ptx_add(ptx, "ld.global.nc.v2.b64 {%s%d, %s%d}, [%%address+%d];", name, first + i,
                       name, first + i + 1, 8 * i);
}

/* Merges a register into a thread's total, whose first is at the marker's operand `at`. */
static void add_to_total(const kw_ptx *ptx, int32_t at, int32_t output, int32_t row,
                         const char *name, int32_t number) {
    const int offset = 8 * (output * KW_THREAD_ROWS + row);
    kw_ptx_add(ptx, "{ .reg .b64 %%total, %%term; %s %%term, %s%d;",
               ptx->program->type == KW_F32 ? "cvt.f64.f32" : "mov.b64", name, number);
    kw_ptx_add(ptx, "ld.local.b64 %%total, [%s+%d];", operand(ptx, at), offset);
    kw_ptx_add(ptx, "%s.f64 %%total, %%total, %%term;", merging(recipe_of(ptx)));
    kw_ptx_add(ptx, "st.local.b64 [%s+%d], %%total; }", operand(ptx, at), offset);
}

static void step_leaf(const kw_ptx *ptx, int32_t value) {
    const int32_t op = ptx->program->code[value].op;
    const int32_t at = op == KW_OP_FOLD ? 0 : op == KW_OP_INPUT ? 1 : 2;
    kw_ptx_add(ptx, "mov.b## %%v%d, %s;", value, operand(ptx, at));
}

/* fold, row's cell, column's cell */
static void write_step(kw_ptx *ptx) {
    ptx->program = recipe_of(ptx)->step;
    ptx->leaf = step_leaf;
    kw_ptx_begin(ptx);
    kw_ptx_add(ptx, "mov.b## %s, %%v%d;", operand(ptx, 0), ptx->program->outputs[0]);
    kw_ptx_end(ptx);
}

static void pair_leaf(const kw_ptx *ptx, int32_t value) {
    const kw_instruction *at = &ptx->program->code[value];
    if (at->op == KW_OP_FOLD) {
        kw_ptx_add(ptx, "mov.b## %%v%d, %s;", value, operand(ptx, 0));
        return;
    }
    locate_feature(ptx, at->op == KW_OP_INPUT ? 1 : 3, (int32_t)at->immediate);
    kw_ptx_add(ptx, "ld.global.nc.b## %%v%d, [%%address];", value);
}

/* fold and result, row's features, pitch, column's features, pitch, row's totals */
static void write_pair(kw_ptx *ptx) {
    const int32_t *outputs = ptx->program->outputs;
    ptx->leaf = pair_leaf;
    kw_ptx_begin(ptx);
    for (int32_t output = 0; output < run_count(recipe_of(ptx)); output++)
        add_to_total(ptx, 5, output, 0, "%v", outputs[output]);
    kw_ptx_add(ptx, "mov.b## %s, %%v%d;", operand(ptx, 0), outputs[0]);
    kw_ptx_end(ptx);
}

static void write_declare(const kw_ptx *ptx) {
    kw_ptx_add(ptx, ".reg .b## %%own<%d>, %%run<%d>;", KW_PATCH * ptx->program->input_count + 1,
               KW_PATCH * ptx->program->output_count);
}

/* rows' features, pitch */
static void write_open(const kw_ptx *ptx) {
    const kw_pairwise_recipe *recipe = recipe_of(ptx);
    kw_ptx_add(ptx, "{ .reg .b64 %%address;");
    for (int32_t feature = 0; feature < ptx->program->input_count; feature++) {
        locate_feature(ptx, 0, feature);
        load_quad(ptx, "%own", KW_PATCH * feature);
    }
    kw_ptx_add(ptx, "}");
    for (int32_t run = 0; run < KW_PATCH * run_count(recipe); run++)
        kw_ptx_add(ptx, "mov.f## %%run%d, %s;", run,
                   recipe->collect == KW_COLLECT_SUM ? "0.0" : "0d7FF0000000000000");
}

static void patch_leaf(const kw_ptx *ptx, int32_t value) {
    const kw_instruction *at = &ptx->program->code[value];
    const int32_t feature = (int32_t)at->immediate, first = kw_ptx_slot(ptx, value, 0);
    if (at->op == KW_OP_COLUMN && kw_marker_is(ptx->marker, "staged")) {
        kw_ptx_add(ptx, "ld.shared.v4.b32 {%%v%d, %%v%d, %%v%d, %%v%d}, [%s+%d];", first, first + 1,
                   first + 2, first + 3, operand(ptx, 0), 4 * KW_STAGED_COLUMNS * feature);
    } else if (at->op == KW_OP_COLUMN) {
        locate_feature(ptx, 1 + PATCH_PAIRS, feature);
        load_quad(ptx, "%v", first);
    }
    for (int32_t lane = 0; lane < PATCH_PAIRS; lane++) {
        if (at->op == KW_OP_FOLD)
            kw_ptx_add(ptx, "mov.b## %%v%d, %s;", first + lane, operand(ptx, 1 + lane));
        else if (at->op == KW_OP_INPUT)
            kw_ptx_add(ptx, "mov.b## %%v%d, %%own%d;", first + lane,
                       KW_PATCH * feature + lane / KW_PATCH);
        else if (lane >= KW_PATCH)
            kw_ptx_add(ptx, "mov.b## %%v%d, %%v%d;", first + lane, first + lane % KW_PATCH);
    }
}

static void add_to_run(const kw_ptx *ptx, int32_t output, int32_t lane) {
    const int32_t value = ptx->program->outputs[output], run = KW_PATCH * output + lane / KW_PATCH;
    const kw_instruction *at = &ptx->program->code[value];
    if (recipe_of(ptx)->collect == KW_COLLECT_SUM && at->op == KW_OP_MUL)
        kw_ptx_add(ptx, "fma.rn.f## %%run%d, %%v%d, %%v%d, %%run%d;", run,
                   kw_ptx_slot(ptx, at->operands[0], lane), kw_ptx_slot(ptx, at->operands[1], lane),
                   run);
    else
        kw_ptx_add(ptx, "%s.f## %%run%d, %%run%d, %%v%d;", merging(recipe_of(ptx)), run, run,
                   kw_ptx_slot(ptx, value, lane));
}

static void add_to_runs(const kw_ptx *ptx) {
    for (int32_t i = 0; i < run_count(recipe_of(ptx)) * PATCH_PAIRS; i++)
        add_to_run(ptx, i / PATCH_PAIRS, i % PATCH_PAIRS);
}

static void begin_patch(kw_ptx *ptx) {
    ptx->lanes = PATCH_PAIRS;
    ptx->leaf = patch_leaf;
    kw_ptx_begin(ptx);
}

/* done, a fold and result for each pair, columns' features, pitch */
static void write_patch(kw_ptx *ptx) {
    begin_patch(ptx);
    kw_ptx_add(ptx, "selp.b32 %s, 0, 1, %%rare;", operand(ptx, 0));
    kw_ptx_add(ptx, "@%%rare bra declined;");
    add_to_runs(ptx);
    for (int32_t lane = 0; run_count(recipe_of(ptx)) == 0 && lane < PATCH_PAIRS; lane++)
        kw_ptx_add(ptx, "mov.b## %s, %%v%d;", operand(ptx, 1 + lane),
                   kw_ptx_slot(ptx, ptx->program->outputs[0], lane));
    kw_ptx_add(ptx, "declined:");
    kw_ptx_end(ptx);
}

/* shared address of a column, its features, pitch */
static void write_stage(const kw_ptx *ptx) {
    kw_ptx_add(ptx, "{ .reg .b64 %%address; .reg .b32 %%value;");
    for (int32_t feature = 0; feature < ptx->program->column_count; feature++) {
        locate_feature(ptx, 1, feature);
        kw_ptx_add(ptx, "ld.global.nc.b32 %%value, [%%address]; st.shared.b32 [%s+%d], %%value;",
                   operand(ptx, 0), 4 * KW_STAGED_COLUMNS * feature);
    }
    kw_ptx_add(ptx, "}");
}

/* shared address of a patch's first column */
static void write_staged(kw_ptx *ptx) {
    begin_patch(ptx);
    add_to_runs(ptx);
    kw_ptx_end(ptx);
}

/* first row's totals */
static void write_close(const kw_ptx *ptx) {
    for (int32_t run = 0; run < KW_PATCH * run_count(recipe_of(ptx)); run++)
        add_to_total(ptx, 0, run / KW_PATCH, run % KW_PATCH, "%run", run);
}

static void write_marker(const kw_splice *splice, const kw_marker *marker, kw_text *text) {
    const kw_pairwise_recipe *recipe = splice->recipe;
    kw_ptx ptx = {text, recipe->finish, 1, NULL, NULL, splice, marker};
    if (kw_marker_is(marker, "step") && recipe->step) write_step(&ptx);
    if (kw_marker_is(marker, "unrolled") && splice->settings[UNROLLS].value) write_step(&ptx);
    if (kw_marker_is(marker, "pair")) write_pair(&ptx);
    if (!takes_patches(recipe)) {
        if (kw_marker_is(marker, "patch")) kw_ptx_add(&ptx, "mov.b32 %s, 0;", operand(&ptx, 0));
        return;
    }
    if (kw_marker_is(marker, "declare")) write_declare(&ptx);
    if (kw_marker_is(marker, "open")) write_open(&ptx);
    if (kw_marker_is(marker, "patch")) write_patch(&ptx);
    if (kw_marker_is(marker, "short") && splice->settings[UNROLLS].value) write_patch(&ptx);
    if (kw_marker_is(marker, "stage")) write_stage(&ptx);
    if (kw_marker_is(marker, "staged")) write_staged(&ptx);
    if (kw_marker_is(marker, "close")) write_close(&ptx);
}

/* steps.cu unrolls the step, and hopper.cu the finish. */
static bool unrolls(const kw_pairwise_recipe *recipe, kw_pairs_template kind) {
    if (kind != KW_PAIRS_HOPPER) return kind == KW_PAIRS_UNROLLED;
    return kw_ptx_unrolls(recipe->finish, KW_TENSOR_TILE) && !kw_ptx_has_rare(recipe->finish);
}

kw_splice kw_pairs_splice(const kw_pairwise_recipe *recipe, kw_pairs_template kind,
                          int32_t capability) {
    static const char *const NAMES[] = {
        [KW_PAIRS_DIRECT] = "direct",     [KW_PAIRS_STAGED] = "staged",
        [KW_PAIRS_STEPS] = "steps",       [KW_PAIRS_UNROLLED] = "steps",
        [KW_PAIRS_PRODUCTS] = "products", [KW_PAIRS_HOPPER] = "hopper"};
    return (kw_splice){.name = NAMES[kind],
                       .type = recipe->finish->type,
                       .capability = capability,
                       .settings = {[UNROLLS] = {"unrolls", unrolls(recipe, kind)},
                                    {"collect", (int32_t)recipe->collect},
                                    {"outputs", recipe->finish->output_count},
                                    {"folds", recipe->step != NULL},
                                    {"distances", recipe->form == KW_STEP_SQDIST},
                                    {"features", recipe->finish->column_count}},
                       .write = write_marker,
                       .recipe = recipe};
}
