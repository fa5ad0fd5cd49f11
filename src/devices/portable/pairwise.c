/* Pairwise reductions: see kernels/pairwise.cl. */
#include <stdlib.h>

#include "devices/portable/code.h"
#include "devices/portable/families.h"
#include "devices/portable/smallest.h"

enum {
    SHORT_PROGRAM = 64, /* instructions that are worth a copy for each pair of a thread */
    MOST_POSTED = 8,    /* numbers of a column: 16 KiB of shared memory in f64 */
    TILE = 64,
    GROUPS_PER_UNIT = 32, /* enough that the last ones leave little of the device idle */
    THREAD_WORK = 1 << 18 /* instructions in one call */
};

typedef struct pairwise_kernel {
    kw_spliced formula;
    const kw_pairwise_recipe *recipe;
} pairwise_kernel;

static void write_step(const kw_pairwise_recipe *recipe, kw_text *text) {
    kw_text_add(text, "#define CELL_A(k) NUMBER(a)\n"
                      "#define CELL_B(k) NUMBER(b)\n"
                      "FUNCTION real step_of(SCOPE real fold, real a, real b) {\n");
    if (recipe->form == KW_STEP_DOT) {
        kw_text_add(text, "    return MULTIPLY_ADD(a, b, fold);\n}\n");
    } else if (recipe->form == KW_STEP_SQDIST) {
        kw_text_add(text, "    return MULTIPLY_ADD(a - b, a - b, fold);\n}\n");
    } else {
        kw_code_write(recipe->step, "CELL_A", "CELL_B", text);
        kw_text_add(text, "    return RESULT(v%d);\n}\n", recipe->step->outputs[0]);
    }
}

static void write_finish(const kw_pairwise_recipe *recipe, kw_text *text) {
    const kw_program *finish = recipe->finish;
    kw_text_add(text, "typedef struct {\n    real at[OUTPUTS];\n} outputs;\n"
                      "FUNCTION outputs finished(SCOPE outputs so_far, uint row, uint column, "
                      "real fold) {\n");
    kw_code_write(finish, "INPUT", "COLUMN", text);
    for (int32_t k = 0; k < finish->output_count; k++) {
        const kw_instruction *last = &finish->code[finish->outputs[k]];
        kw_text_add(text, "    so_far.at[%d] = ", k);
        if (recipe->collect == KW_COLLECT_SUM && last->op == KW_OP_MUL)
            kw_text_add(text, "GIVE_PRODUCT(so_far.at[%d], v%d, v%d);\n", k, last->operands[0],
                        last->operands[1]);
        else
            kw_text_add(text, "GIVE(so_far.at[%d], v%d);\n", k, finish->outputs[k]);
    }
    kw_text_add(text, "    return so_far;\n}\n");
}

static kw_status compile(kw_device *device, const kw_pairwise_recipe *recipe, kw_runnable **made,
                         kw_error *error) {
    if (kw_code_prepare(kw_portable_of(device), recipe->finish, error)) return error->status;
    pairwise_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    kernel->recipe = recipe;
    if (recipe->step) write_step(recipe, &kernel->formula.text);
    write_finish(recipe, &kernel->formula.text);
    return kw_code_hand_over(device, &kernel->formula, made, error);
}

/* How a job is cut. None of it depends on free memory, so neither do the bits of a sum. */
typedef struct layout {
    bool short_finish, short_step;
    int64_t rows, lanes; /* of a thread; threads of a row */
    int64_t posted;      /* numbers of each column that go through shared memory: all, or 0 */
    int64_t splits, span, stretch;
    int64_t heap_size; /* of a part, for KW_COLLECT_SMALLEST */
    double work;       /* of a thread, for each TILE columns */
    int64_t laps;      /* likewise */
} layout;

static int64_t rows_in_group(const layout *cut) {
    return cut->rows * KW_GROUP / cut->lanes;
}

static void choose_threads(const kw_backend *backend, const kw_pairwise_recipe *recipe,
                           const kw_pairwise_job *job, layout *cut) {
    const kw_program *finish = recipe->finish;
    cut->short_finish = backend->is_gpu && finish->count <= SHORT_PROGRAM &&
                        finish->output_count <= 4 && recipe->collect != KW_COLLECT_SMALLEST;
    cut->short_step = recipe->step && recipe->step->count <= SHORT_PROGRAM;
    const bool few_rows = job->rows.count < KW_GROUP / 2;
    cut->lanes = recipe->step || few_rows || recipe->collect == KW_COLLECT_EACH ? 16 : 1;
    const bool many_rows = job->rows.count >= (int64_t)16 * KW_GROUP / cut->lanes;
    cut->rows = recipe->step || (cut->short_finish && many_rows) ? 4 : 1;
    if (cut->short_finish && cut->lanes == 1 && finish->column_count <= MOST_POSTED)
        cut->posted = finish->column_count;
}

static layout plan(const kw_backend *backend, const kw_pairwise_recipe *recipe,
                   const kw_pairwise_job *job) {
    layout cut = {0};
    choose_threads(backend, recipe, job, &cut);
    const int64_t pairs = cut.rows * TILE / cut.lanes;
    const int64_t steps = recipe->step ? job->depth : 0;
    const int64_t sifts = recipe->collect == KW_COLLECT_SMALLEST ? 32 : 0;
    cut.work = (double)pairs * (double)(kw_code_length(recipe->finish) +
                                        (recipe->step ? steps * recipe->step->count : 0));
    cut.laps = pairs * (3 + sifts) + steps * (cut.short_step ? 1 : 1 + pairs) + steps / 8 + 4;

    const int64_t groups = job->batches * kw_ceil_div(job->rows.count, rows_in_group(&cut));
    /* Each heap must fill before it turns pairs away, so heaps want long spans. */
    const int64_t shortest = sifts ? 16 * cut.lanes * kw_min(job->k, 1 << 20) : 4 * cut.lanes;
    const int64_t tiles = kw_ceil_div(job->columns.count, TILE);
    const int64_t splits = kw_clamp(kw_ceil_div(GROUPS_PER_UNIT * (int64_t)backend->units, groups),
                                    1, kw_ceil_div(job->columns.count, shortest));
    const int64_t span = kw_ceil_div(tiles, splits);
    const int64_t most = kw_clamp((int64_t)(THREAD_WORK / cut.work), 1,
                                  kw_max(1, backend->most_laps / 2 / cut.laps));
    const int64_t calls = kw_ceil_div(span, most), stretch = kw_ceil_div(span, calls);
    cut.stretch = TILE * stretch;
    cut.span = cut.stretch * calls;
    cut.splits = kw_ceil_div(job->columns.count, cut.span);
    cut.heap_size = kw_min(job->k, cut.span / cut.lanes);
    return cut;
}

/* The rows that share one piece of working memory: some of one batch's, or whole batches. */
typedef struct slab {
    const pairwise_kernel *kernel;
    const kw_pairwise_job *job;
    layout cut;
    int64_t first_batch, batches, first_row, rows;
    char *scratch;
} slab;

static int64_t parts_of(const slab *some) {
    return some->cut.splits * some->cut.lanes;
}

static int64_t entries_of(const slab *some) {
    return parts_of(some) * some->batches * some->rows * some->cut.heap_size;
}

/* Where the slab's results start, in rows. */
static int64_t first_result(const slab *some) {
    return some->first_batch * some->job->rows.count + some->first_row;
}

static void bind_side(kw_call *call, const slab *some, bool of_rows) {
    static const char *const names[2][5] = {
        {"column_features", "column_pitch", "column_feature_batch", "column_cells",
         "column_cell_batch"},
        {"row_features", "row_pitch", "row_feature_batch", "row_cells", "row_cell_batch"}};
    const kw_pairwise_recipe *recipe = some->kernel->recipe;
    const kw_side *side = of_rows ? &some->job->rows : &some->job->columns;
    const kw_type type = recipe->finish->type;
    const int64_t size = kw_type_size(type), first = of_rows ? some->first_row : 0;
    const char *const *name = names[of_rows];
    if ((of_rows ? recipe->finish->input_count : recipe->finish->column_count) > 0)
        kw_call_array(call, name[0],
                      (const char *)side->features +
                          (some->first_batch * side->feature_batch + first) * size,
                      type);
    kw_call_count(call, name[1], side->pitch);
    kw_call_count(call, name[2], side->feature_batch);
    if (!recipe->step) return;
    kw_call_array(call, name[3],
                  (const char *)side->cells +
                      (some->first_batch * side->cell_batch + first * some->job->depth) * size,
                  type);
    kw_call_count(call, name[4], side->cell_batch);
}

static void bind_results(kw_call *call, const slab *some) {
    const kw_pairwise_recipe *recipe = some->kernel->recipe;
    const kw_type type = recipe->finish->type;
    if (recipe->collect == KW_COLLECT_EACH) {
        const int64_t skipped = first_result(some) * some->job->columns.count;
        kw_call_array(call, "values", (char *)some->job->values + skipped * kw_type_size(type),
                      type);
    } else if (recipe->collect == KW_COLLECT_SMALLEST) {
        kw_call_count(call, "k", some->cut.heap_size);
        kw_call_array(call, "keys", some->scratch, type);
        kw_call_array(call, "places", some->scratch + entries_of(some) * kw_type_size(type),
                      KW_WORD);
    } else {
        kw_call_array(call, "totals", some->scratch, KW_WORD);
    }
}

static kw_status take_stretch(kw_portable *self, const slab *some, int64_t first_column,
                              kw_error *error) {
    const kw_pairwise_recipe *recipe = some->kernel->recipe;
    const kw_pairwise_job *job = some->job;
    const layout *cut = &some->cut;
    const int64_t tiles = kw_ceil_div(some->rows, rows_in_group(cut));
    kw_call *call = kw_code_begin(self, "pairwise", recipe->finish->type, recipe->collect,
                                  (kw_spliced *)&some->kernel->formula);
    kw_call_setting(call, "FOLDS", recipe->step != NULL);
    kw_call_setting(call, "PADS", recipe->form != KW_STEP_GENERAL);
    kw_call_setting(call, "SHORT_STEP", cut->short_step);
    kw_call_setting(call, "SHORT_FINISH", cut->short_finish);
    kw_call_setting(call, "POSTED", cut->posted);
    kw_call_setting(call, "OUTPUTS", recipe->finish->output_count);
    kw_call_setting(call, "ROWS", cut->rows);
    kw_call_setting(call, "LANES", cut->lanes);
    kw_call_count(call, "batches", some->batches);
    kw_call_count(call, "rows", some->rows);
    kw_call_count(call, "columns", job->columns.count);
    kw_call_count(call, "depth", job->depth);
    kw_call_count(call, "tiles", tiles);
    kw_call_count(call, "splits", cut->splits);
    kw_call_count(call, "span", cut->span);
    kw_call_count(call, "stretch", cut->stretch);
    kw_call_count(call, "first_column", first_column);
    kw_call_number(call, "start", recipe->start);
    bind_results(call, some);
    bind_side(call, some, true);
    bind_side(call, some, false);
    kw_code_bind(call, recipe->finish, &job->uniforms);

    const int64_t last = job->columns.count - (cut->splits - 1) * cut->span - first_column;
    const int64_t columns = (cut->splits - 1) * cut->stretch + kw_clamp(last, 0, cut->stretch);
    const int64_t steps = cut->stretch / TILE;
    const kw_effort effort = {some->batches * cut->splits * tiles, (double)steps * cut->work,
                              steps * cut->laps, some->batches * some->rows * columns};
    return kw_call_run(call, effort, error);
}

static kw_status collect(kw_portable *self, const slab *some, kw_error *error) {
    const kw_pairwise_recipe *recipe = some->kernel->recipe;
    const kw_pairwise_job *job = some->job;
    const kw_type type = recipe->finish->type;
    const int64_t rows = some->batches * some->rows, size = kw_type_size(type);
    if (recipe->collect == KW_COLLECT_EACH) return KW_OK;
    if (recipe->collect == KW_COLLECT_SMALLEST) {
        const kw_smallest_work work = {.type = type,
                                       .keys = some->scratch,
                                       .places = some->scratch + entries_of(some) * size,
                                       .parts = parts_of(some),
                                       .rows = rows,
                                       .size = some->cut.heap_size,
                                       .values =
                                           (char *)job->values + first_result(some) * job->k * size,
                                       .indices = job->indices + first_result(some) * job->k,
                                       .k = job->k};
        return kw_portable_smallest(self, &work, error);
    }
    const int64_t outputs = recipe->finish->output_count, results = rows * outputs;
    const kw_gathering work = {recipe->collect,
                               some->scratch,
                               parts_of(some),
                               results,
                               first_result(some) * outputs,
                               kw_view_dense(job->values, type, 1, &results)};
    return kw_code_gather(self, work, error);
}

/* On the device, for each row. */
static int64_t scratch_bytes(const slab *some) {
    const kw_pairwise_recipe *recipe = some->kernel->recipe;
    if (recipe->collect == KW_COLLECT_EACH) return 0;
    if (recipe->collect != KW_COLLECT_SMALLEST)
        return parts_of(some) * recipe->finish->output_count * KW_TOTAL_BYTES;
    return parts_of(some) * some->cut.heap_size * (kw_type_size(recipe->finish->type) + 4);
}

static kw_status take_slab(kw_portable *self, const slab *some, kw_error *error) {
    kw_status status = KW_OK;
    if (some->kernel->recipe->collect == KW_COLLECT_SMALLEST)
        status = kw_portable_zero(&self->device, some->scratch,
                                  some->batches * some->rows * scratch_bytes(some), error);
    for (int64_t first = 0; first < some->cut.span && !status; first += some->cut.stretch)
        status = take_stretch(self, some, first, error);
    return status ? status : collect(self, some, error);
}

static kw_status run(kw_device *device, const kw_runnable *compiled, const kw_pairwise_job *job,
                     kw_error *error) {
    kw_portable *self = kw_portable_of(device);
    slab some = {.kernel = compiled, .job = job};
    const kw_pairwise_recipe *recipe = some.kernel->recipe;
    const int64_t all_rows = job->rows.count;
    if (kw_portable_check_size(self, kw_max(all_rows, job->columns.count), "points", error))
        return KW_LIMIT;
    some.cut = plan(self->backend, recipe, job);

    /* The host merges heaps in a copy of them. */
    const int64_t row_bytes = recipe->collect == KW_COLLECT_SMALLEST
                                  ? 2 * scratch_bytes(&some) + kw_size_product(job->k, 24)
                                  : kw_max(1, scratch_bytes(&some));
    const int64_t fit = kw_max(1, kw_portable_allowance(self, KW_SCRATCH_BYTES) / row_bytes);
    const int64_t batches = kw_clamp(fit / all_rows, 1, job->batches);
    int64_t rows = kw_ceil_div(all_rows, kw_ceil_div(all_rows, fit));
    if (rows > rows_in_group(&some.cut))
        rows = kw_min(all_rows, kw_round_up(rows, rows_in_group(&some.cut)));

    kw_loan scratch;
    kw_status status =
        kw_portable_borrow(self, batches * rows * scratch_bytes(&some), &scratch, error);
    some.scratch = scratch.data;
    for (; some.first_batch < job->batches && !status; some.first_batch += batches) {
        some.batches = kw_min(batches, job->batches - some.first_batch);
        for (some.first_row = 0; some.first_row < all_rows && !status; some.first_row += rows) {
            some.rows = kw_min(rows, all_rows - some.first_row);
            status = take_slab(self, &some, error);
        }
    }
    kw_portable_give_back(self, &scratch);
    return status;
}

const kw_pairwise_table kw_portable_pairwise = {false, compile, kw_code_discard, kw_code_describe,
                                                run,   NULL};
const kw_pairwise_table kw_portable_fast_pairwise = {
    true, compile, kw_code_discard, kw_code_describe, run, NULL};
