/* Maps and their reductions: see kernels/map.cl. */
#include <stdlib.h>

#include "devices/portable/code.h"
#include "devices/portable/families.h"

enum {
    /* Programs up to these lengths, without and with their rare regions, are worth four copies. */
    SHORT_PROGRAM = 128,
    SHORT_WHOLE = 768,
    THREADS_PER_UNIT = 4096 /* that fill it */
};

typedef struct map_kernel {
    kw_spliced formula;
    const kw_map_recipe *recipe;
    int32_t length;
} map_kernel;

static void write_formula(const kw_program *program, kw_text *text) {
    kw_text_add(text,
                "typedef struct {\n    real at[%d];\n} inputs;\n"
                "FUNCTION inputs fetched(SCOPE place here) {\n"
                "    inputs given;\n"
                "    given.at[0] = 0;\n",
                (int)kw_max(1, program->input_count));
    for (int32_t k = 0; k < program->input_count; k++)
        kw_text_add(text, "    given.at[%d] = (real)load_input%d(strides%d_dot(here));\n", k, k, k);
    kw_text_add(text, "    return given;\n}\n"
                      "#define INPUT(k) NUMBER(given.at[k])\n"
                      "FUNCTION real computed(SCOPE inputs given) {\n");
    kw_code_write(program, "INPUT", "", text);
    kw_text_add(text, "    return RESULT(v%d);\n}\n", program->outputs[0]);
}

static kw_status compile(kw_device *device, const kw_map_recipe *recipe, kw_runnable **made,
                         kw_error *error) {
    if (kw_code_prepare(kw_portable_of(device), recipe->program, error)) return error->status;
    map_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    *kernel = (map_kernel){.recipe = recipe, .length = kw_code_length(recipe->program)};
    write_formula(recipe->program, &kernel->formula.text);
    return kw_code_hand_over(device, &kernel->formula, made, error);
}

static int64_t count_of(const kw_map_job *job, int32_t first_axis, int32_t end_axis) {
    int64_t count = 1;
    for (int32_t axis = first_axis; axis < end_axis; axis++)
        count = kw_size_product(count, job->shape[axis]);
    return count;
}

static kw_call *begin(kw_portable *self, map_kernel *kernel, const kw_map_job *job) {
    const kw_map_recipe *recipe = kernel->recipe;
    kw_call *call =
        kw_code_begin(self, "map", recipe->program->type, recipe->collect, &kernel->formula);
    kw_call_setting(call, "RANK", job->rank);
    kw_call_list(call, "sizes", job->shape, job->rank);
    return call;
}

static void bind_inputs(kw_call *call, const kw_map_recipe *recipe, const kw_map_job *job) {
    for (int32_t k = 0; k < recipe->program->input_count; k++) {
        const kw_strided *input = &job->inputs[k];
        int64_t low = 0, high = 0;
        for (int32_t axis = 0; axis < job->rank; axis++)
            *(input->strides[axis] < 0 ? &low : &high) +=
                input->strides[axis] * (job->shape[axis] - 1);
        kw_call_list(call, kw_label_of("strides", k).text, input->strides, job->rank);
        kw_call_input(call, kw_label_of("input", k).text, input->data, recipe->inputs[k].type, low,
                      high);
    }
    kw_code_bind(call, recipe->program, &job->uniforms);
}

/* Of one element. Memory is slow beside arithmetic. */
static double work_of(const map_kernel *kernel, const kw_map_job *job) {
    return kernel->length + 64.0 * (kernel->recipe->program->input_count + job->rank);
}

static kw_status store_each(kw_portable *self, map_kernel *kernel, const kw_map_job *job,
                            kw_error *error) {
    const kw_map_recipe *recipe = kernel->recipe;
    const int64_t count = count_of(job, 0, job->rank);
    if (kw_portable_check_size(self, count, "elements", error)) return KW_LIMIT;
    const bool is_short = kernel->length <= SHORT_PROGRAM && recipe->program->count <= SHORT_WHOLE;
    const bool is_large = count >= 4 * (int64_t)THREADS_PER_UNIT * self->backend->units;
    const int64_t share = self->backend->is_gpu && is_short && is_large ? 4 : 1;
    kw_call *call = begin(self, kernel, job);
    kw_call_setting(call, "SHARE", share);
    kw_call_count(call, "count", count);
    kw_call_list(call, "result_strides", job->output.strides, job->rank);
    kw_call_array(call, "result", job->output.data, recipe->output.type);
    bind_inputs(call, recipe, job);
    const kw_effort effort = {kw_groups_for(kw_ceil_div(count, share)),
                              (double)share * work_of(kernel, job), 0, job->quiet ? 0 : count};
    return kw_call_run(call, effort, error);
}

static kw_status reduce_some(kw_portable *self, map_kernel *kernel, const kw_map_job *job,
                             const kw_gathering *work, kw_error *error) {
    const kw_map_recipe *recipe = kernel->recipe;
    const int64_t terms = count_of(job, job->kept, job->rank);
    bool along_terms = false;
    for (int32_t k = 0; k < recipe->program->input_count; k++)
        along_terms |= recipe->inputs[k].step == KW_STEP_ONE;
    kw_call *call = begin(self, kernel, job);
    kw_call_setting(call, "KEPT", job->kept);
    kw_call_count(call, "terms", terms);
    kw_call_count(call, "along_terms", along_terms);
    kw_call_count(call, "parts", work->parts);
    kw_call_count(call, "results", work->results);
    kw_call_count(call, "first_result", work->first);
    kw_call_array(call, "totals", work->totals, KW_WORD);
    bind_inputs(call, recipe, job);
    const int64_t laps = kw_ceil_div(terms, work->parts);
    const kw_effort effort = {kw_groups_for(work->parts * work->results),
                              (double)laps * work_of(kernel, job), laps,
                              job->quiet ? 0 : terms * work->results};
    return kw_call_run(call, effort, error) ? error->status : kw_code_gather(self, *work, error);
}

static kw_status reduce(kw_portable *self, map_kernel *kernel, const kw_map_job *job,
                        kw_error *error) {
    const int64_t results = count_of(job, 0, job->kept),
                  terms = count_of(job, job->kept, job->rank);
    if (kw_portable_check_size(self, results, "results", error) ||
        kw_portable_check_size(self, terms, "terms in a reduction", error))
        return KW_LIMIT;
    /* Shorter runs, where full ones would leave the device idle. */
    const int64_t run =
        kw_clamp(results * terms / THREADS_PER_UNIT / self->backend->units, 16, KW_TERMS_IN_RUN);
    kw_gathering work = {kernel->recipe->collect, .parts = kw_ceil_div(terms, run)};
    work.to = kw_view_dense(job->output.data, kernel->recipe->output.type,
                            (int32_t)kw_max(1, job->kept), job->shape);
    for (int32_t axis = 0; axis < work.to.rank; axis++)
        work.to.strides[axis] = job->output.strides[axis];

    const int64_t result_bytes = work.parts * KW_TOTAL_BYTES;
    const int64_t most =
        kw_clamp(kw_portable_allowance(self, KW_SCRATCH_BYTES) / result_bytes, 1, results);
    kw_loan totals;
    kw_status status = kw_portable_borrow(self, most * result_bytes, &totals, error);
    work.totals = totals.data;
    for (; work.first < results && !status; work.first += most) {
        work.results = kw_min(most, results - work.first);
        status = reduce_some(self, kernel, job, &work, error);
    }
    kw_portable_give_back(self, &totals);
    return status;
}

static kw_status run(kw_device *device, const kw_runnable *compiled, const kw_map_job *job,
                     kw_error *error) {
    map_kernel *kernel = (map_kernel *)compiled; /* it gains a variant for each rank */
    const bool reduces = kernel->recipe->collect != KW_COLLECT_EACH;
    return (reduces ? reduce : store_each)(kw_portable_of(device), kernel, job, error);
}

const kw_map_table kw_portable_map = {compile, kw_code_discard, kw_code_describe, run};
