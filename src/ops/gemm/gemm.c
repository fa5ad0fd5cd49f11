/* Matrix products. */
#include <inttypes.h>
#include <stdio.h>

#include "ops/gemm/mapped.h"
#include "ops/gemm/matmul.h"
#include "ops/gemm/stack.h"
#include "ops/gemm/strassen.h"
#include "runtime/options.h"

enum { C, A, B, BIAS, STACKS };

static const kw_gemm_options defaults = {.size = sizeof defaults, .alpha = 1};

void kw_gemm_options_init(kw_gemm_options *options, int64_t size) {
    kw_options_init(options, size, &defaults);
}

typedef struct gemm_task {
    kw_task task;
    kw_gemm_options options;
    kw_stack stacks[STACKS];
    kw_type sums;
    kw_inner_map *map; /* of the options' formula, or NULL */
    kw_gemm_job plain; /* of the run in hand */
} gemm_task;

/* Whether each item's rows follow on from those of the one before. */
static bool is_one_matrix(const kw_operand *x, int64_t rows) {
    return !x->addresses && (rows == 1 || x->item_stride == rows * x->row_stride);
}

/* Items that share b become one tall product, so that b is packed once. */
static void stack_items(kw_gemm_job *job) {
    kw_operand *stacked[] = {&job->a, &job->c, &job->finish.bias};
    if (job->items == 1 || job->b.addresses || job->b.item_stride != 0) return;
    for (int i = 0; i < KW_COUNT_OF(stacked); i++)
        if (!is_one_matrix(stacked[i], job->m)) return;
    for (int i = 0; i < KW_COUNT_OF(stacked) && job->m == 1; i++)
        stacked[i]->row_stride = stacked[i]->item_stride;
    job->m *= job->items;
    job->items = 1;
}

/* Field by field: to clear and copy a whole job takes as long as a small product. */
static const kw_gemm_job *plain_job(gemm_task *self, const kw_batch *batch, int64_t run) {
    kw_gemm_job *job = &self->plain;
    const kw_gemm_options *options = &self->options;
    job->items = batch->items;
    job->m = kw_stack_rows(&self->stacks[C]);
    job->n = kw_stack_columns(&self->stacks[C]);
    job->k = options->alpha == 0 ? 0 : kw_stack_columns(&self->stacks[A]);
    job->sums = self->sums;
    job->a = kw_batch_operand(batch, A, run);
    job->b = kw_batch_operand(batch, B, run);
    job->c = kw_batch_operand(batch, C, run);
    job->finish = (kw_finish){options->alpha, options->beta, kw_batch_operand(batch, BIAS, run),
                              options->relu != 0};
    job->counts = true;
    /* Strassen's method would mix the items' rows, and so their errors. */
    if (!options->strassen) stack_items(job);
    kw_gemm_resize(job, job->m, job->n, job->k);
    if (kw_fills_by_columns(job)) *job = kw_gemm_transposed(job);
    return job;
}

static kw_status multiply(gemm_task *self, const kw_batch *batch, kw_device *device,
                          kw_error *error) {
    if (kw_view_count(&self->stacks[C].array->buffer.view) == 0) return KW_OK;
    const int32_t levels = self->options.strassen;
    kw_status status = KW_OK;
    for (int64_t run = 0; run < batch->runs && batch->items > 0 && !status; run++) {
        const kw_gemm_job *plain = plain_job(self, batch, run);
        if (run == 0)
            kw_progress_start(device->host.progress, batch->runs * kw_strassen_work(plain, levels));
        status = self->map ? kw_multiply_mapped(device, plain, levels, self->map, error)
                           : kw_strassen_multiply(device, plain, levels, error);
    }
    return status;
}

static void explain(const kw_facts *facts, const kw_device *device, char text[KW_MESSAGE_SIZE]) {
    (void)snprintf(text, KW_MESSAGE_SIZE, "product on %s, with sums in %s", device->name,
                   facts->word);
}

static kw_status run(kw_task *task, kw_device *device, kw_error *error) {
    gemm_task *self = (gemm_task *)task;
    kw_context_set_facts(self->stacks[C].array->context,
                         &(kw_facts){.explain = explain, .word = kw_type_name(self->sums)});
    kw_batch batch;
    kw_status status =
        kw_batch_stage(&batch, device, self->stacks, STACKS, self->options.beta != 0, error);
    if (!status) status = multiply(self, &batch, device, error);
    return kw_batch_deliver(&batch, device, status, error);
}

/* A vector is a row on the left, and a column on the right. */
static kw_stack operand_of(const char *name, const kw_array *array, bool on_left, bool transposed) {
    if (array->buffer.view.rank == 1) return kw_stack_of(name, array, !on_left, on_left);
    kw_stack stack = kw_stack_of(name, array, true, true);
    if (transposed) {
        stack.row_axis++;
        stack.column_axis--;
    }
    return stack;
}

static kw_status check_shapes(const kw_stack stacks[STACKS], kw_error *error) {
    const int64_t m = kw_stack_rows(&stacks[A]);
    const int64_t n = kw_stack_columns(&stacks[B]);
    if (kw_stack_columns(&stacks[A]) != kw_stack_rows(&stacks[B]))
        return kw_fail(error, KW_INVALID, "a has %" PRId64 " columns, but b has %" PRId64 " rows",
                       kw_stack_columns(&stacks[A]), kw_stack_rows(&stacks[B]));
    const kw_view *c = &stacks[C].array->buffer.view;
    if (kw_stack_rows(&stacks[C]) != m || kw_stack_columns(&stacks[C]) != n)
        return kw_fail(error, KW_INVALID, "c is %s, but the product is %" PRId64 " x %" PRId64,
                       kw_form_of(c).text, m, n);
    const int64_t rows = kw_stack_rows(&stacks[BIAS]);
    const int64_t columns = kw_stack_columns(&stacks[BIAS]);
    if ((rows != 1 && rows != m) || (columns != 1 && columns != n))
        return kw_fail(error, KW_INVALID, "bias is %s, which does not broadcast to c, %s",
                       kw_form_of(&stacks[BIAS].array->buffer.view).text, kw_form_of(c).text);
    for (int s = A; s < STACKS; s++)
        if (kw_stack_check_batch(&stacks[s], &stacks[C], false, error)) return KW_INVALID;
    return KW_OK;
}

static kw_status read_stacks(const kw_context *context, const kw_array *a, const kw_array *b,
                             const kw_gemm_options *options, const kw_array *c,
                             kw_stack stacks[STACKS], kw_error *error) {
    if (kw_check_floats(context, a, "a", 1, KW_MAX_RANK, error) ||
        kw_check_floats(context, b, "b", 1, KW_MAX_RANK, error) ||
        kw_check_same_type(a, "a", b, "b", error))
        return KW_INVALID;
    const bool has_rows = a->buffer.view.rank > 1;
    const bool has_columns = b->buffer.view.rank > 1;
    if (kw_check_floats(context, c, "c", has_rows + has_columns, KW_MAX_RANK, error) ||
        kw_array_check_output(context, c, "c", &c->buffer.view, error) ||
        (options->bias && kw_check_floats(context, options->bias, "bias", 0, KW_MAX_RANK, error)))
        return KW_INVALID;
    stacks[A] = operand_of("a", a, true, options->transpose_a);
    stacks[B] = operand_of("b", b, false, options->transpose_b);
    stacks[C] = kw_stack_of("c", c, has_rows, has_columns);
    stacks[BIAS] = kw_stack_of("bias", options->bias, has_rows, has_columns);
    if (kw_stack_list(&stacks[A], options->a_addresses, error) ||
        kw_stack_list(&stacks[B], options->b_addresses, error) ||
        kw_stack_list(&stacks[C], options->c_addresses, error) || check_shapes(stacks, error))
        return KW_INVALID;
    const kw_array *inputs[] = {kw_stack_holder(&stacks[A]), kw_stack_holder(&stacks[B]),
                                options->bias, options->a_addresses, options->b_addresses};
    return options->c_addresses ? KW_OK
                                : kw_check_apart(c, "c", inputs, KW_COUNT_OF(inputs), error);
}

static kw_status check_strassen(int32_t levels, kw_type operands, kw_type sums, kw_type result,
                                kw_error *error) {
    if (levels < 0 || levels > KW_MOST_STRASSEN_LEVELS)
        return kw_fail(error, KW_INVALID, "strassen is %d, but must be 0, 1 or 2", levels);
    if (levels == 0 || (operands == sums && result == sums)) return KW_OK;
    return kw_fail(
        error, KW_INVALID,
        "strassen needs one type throughout, but has %s operands, %s sums and %s results",
        kw_type_name(operands), kw_type_name(sums), kw_type_name(result));
}

/* Whether the product takes less time than waking the queue's thread. */
static bool is_quick(const kw_stack stacks[STACKS]) {
    enum { QUICK_WORK = 1 << 22, RESULT_WORK = 16 }; /* in multiply-adds */
    return !stacks[C].addresses &&
           kw_size_product(kw_view_count(&stacks[C].array->buffer.view),
                           kw_stack_columns(&stacks[A]) + RESULT_WORK) <= QUICK_WORK;
}

static kw_status submit(kw_context *context, const kw_array *a, const kw_array *b,
                        const kw_gemm_options *given, kw_array *c, kw_error *error) {
    kw_gemm_options options = defaults;
    kw_stack stacks[STACKS];
    if (kw_options_read(&options, given, "kw_gemm_options", error) ||
        read_stacks(context, a, b, &options, c, stacks, error))
        return KW_INVALID;
    const kw_type sums =
        options.f64_sums ? KW_F64 : kw_sums_type(kw_array_type(a), kw_array_type(c));
    if (check_strassen(options.strassen, a->buffer.view.type, sums, c->buffer.view.type, error))
        return KW_INVALID;
    if (!context->device->table->gemm)
        return kw_fail(error, KW_UNSUPPORTED, "%s has no matrix products", context->device->name);

    kw_inner_map *map = NULL;
    if (options.formula && kw_result_map_create(context, options.formula, sums, &map, error))
        return error->status;
    gemm_task *gemm =
        kw_task_create(&context->memory, sizeof *gemm, run, STACKS * KW_STACK_USES + 2, error);
    if (gemm && map) kw_task_use(&gemm->task, kw_inner_map_resource(map), KW_READS);
    kw_inner_map_release(map);
    if (!gemm) return KW_NO_MEMORY;
    gemm->map = map;
    gemm->options = options;
    gemm->sums = sums;
    if (options.beta != 0) kw_task_use(&gemm->task, &c->resource, KW_READS);
    for (int s = 0; s < STACKS; s++) {
        gemm->stacks[s] = stacks[s];
        kw_stack_use(&gemm->task, &stacks[s], s == C ? KW_OVERWRITES : KW_READS);
    }
    if (!map && is_quick(stacks))
        kw_free(kw_queue_submit_quick(&context->queue, &gemm->task));
    else
        kw_queue_submit(&context->queue, &gemm->task);
    return KW_OK;
}

kw_status kw_gemm(kw_context *context, const kw_array *a, const kw_array *b,
                  const kw_gemm_options *options, kw_array *c) {
    if (!context) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = submit(context, a, b, options, c, &error);
    return kw_context_report(context, status, &error);
}
