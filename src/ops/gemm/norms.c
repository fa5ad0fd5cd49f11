/* Squared row norms. */
#include <inttypes.h>

#include "ops/gemm/stack.h"
#include "runtime/options.h"

enum { NORMS, X, STACKS };

static const kw_norms_options defaults = {.size = sizeof defaults};

void kw_norms_options_init(kw_norms_options *options, int64_t size) {
    kw_options_init(options, size, &defaults);
}

typedef struct norms_task {
    kw_task task;
    kw_stack stacks[STACKS];
} norms_task;

static kw_status measure(const kw_batch *batch, kw_device *device, kw_error *error) {
    const kw_stack *stacks = batch->stacks;
    kw_norms_job job = {
        .items = batch->items,
        .rows = kw_stack_rows(&stacks[X]),
        .columns = kw_stack_columns(&stacks[X]),
        .sums = kw_sums_type(kw_array_type(stacks[X].array), kw_array_type(stacks[NORMS].array)),
        .counts = true};
    const int64_t results = job.items * job.rows;
    kw_progress *progress = device->host.progress;
    kw_progress_start(progress, batch->runs * results);
    kw_status status = KW_OK;
    for (int64_t run = 0; run < batch->runs && results > 0 && !status; run++) {
        job.x = kw_batch_operand(batch, X, run);
        job.norms = kw_batch_operand(batch, NORMS, run);
        status = kw_progress_check(progress, error);
        if (!status) status = device->table->gemm->squared_norms(device, &job, error);
        if (!status) progress->done = (run + 1) * results;
    }
    return status;
}

static kw_status run(kw_task *task, kw_device *device, kw_error *error) {
    const kw_stack *stacks = ((norms_task *)task)->stacks;
    kw_context_set_explanation(stacks[X].array->context, "row norms on %s", device->name);
    kw_batch batch;
    kw_status status = kw_batch_stage(&batch, device, stacks, STACKS, false, error);
    if (!status) status = measure(&batch, device, error);
    return kw_batch_deliver(&batch, device, status, error);
}

static kw_status read_stacks(const kw_context *context, const kw_array *x,
                             const kw_norms_options *options, const kw_array *norms,
                             kw_stack stacks[STACKS], kw_error *error) {
    if (kw_check_floats(context, x, "x", 1, KW_MAX_RANK, error)) return KW_INVALID;
    const bool has_rows = x->buffer.view.rank > 1;
    if (kw_check_floats(context, norms, "norms", has_rows, KW_MAX_RANK, error) ||
        kw_array_check_output(context, norms, "norms", &norms->buffer.view, error))
        return KW_INVALID;
    stacks[X] = kw_stack_of("x", x, has_rows, true);
    stacks[NORMS] = kw_stack_of("norms", norms, has_rows, false);
    if (kw_stack_rows(&stacks[NORMS]) != kw_stack_rows(&stacks[X]))
        return kw_fail(error, KW_INVALID, "norms is %s, but x has %" PRId64 " rows",
                       kw_form_of(&norms->buffer.view).text, kw_stack_rows(&stacks[X]));
    if (kw_stack_list(&stacks[X], options->x_addresses, error) ||
        kw_stack_list(&stacks[NORMS], options->norms_addresses, error) ||
        kw_stack_check_batch(&stacks[X], &stacks[NORMS], true, error))
        return KW_INVALID;
    const kw_array *inputs[] = {kw_stack_holder(&stacks[X]), options->x_addresses};
    return options->norms_addresses
               ? KW_OK
               : kw_check_apart(norms, "norms", inputs, KW_COUNT_OF(inputs), error);
}

static kw_status submit(kw_context *context, const kw_array *x, const kw_norms_options *given,
                        kw_array *norms, kw_error *error) {
    kw_norms_options options = defaults;
    kw_stack stacks[STACKS];
    if (kw_options_read(&options, given, "kw_norms_options", error) ||
        read_stacks(context, x, &options, norms, stacks, error))
        return KW_INVALID;
    if (!context->device->table->gemm)
        return kw_fail(error, KW_UNSUPPORTED, "%s has no row norms", context->device->name);

    norms_task *self =
        kw_task_create(&context->memory, sizeof *self, run, STACKS * KW_STACK_USES, error);
    if (!self) return KW_NO_MEMORY;
    for (int s = 0; s < STACKS; s++) {
        self->stacks[s] = stacks[s];
        kw_stack_use(&self->task, &stacks[s], s == NORMS ? KW_OVERWRITES : KW_READS);
    }
    kw_queue_submit(&context->queue, &self->task);
    return KW_OK;
}

kw_status kw_squared_norms(kw_context *context, const kw_array *x, const kw_norms_options *options,
                           kw_array *norms) {
    if (!context) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = submit(context, x, options, norms, &error);
    return kw_context_report(context, status, &error);
}
