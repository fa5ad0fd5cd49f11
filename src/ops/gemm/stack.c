#include "ops/gemm/stack.h"

#include <inttypes.h>

static int64_t extent(const kw_stack *stack, int32_t axis) {
    return axis < 0 ? 1 : stack->array->buffer.view.shape[axis];
}

int64_t kw_stack_rows(const kw_stack *stack) {
    return extent(stack, stack->row_axis);
}

int64_t kw_stack_columns(const kw_stack *stack) {
    return extent(stack, stack->column_axis);
}

/* Batch axes count from the last, as they are broadcast. */
static int64_t batch_extent(const kw_stack *stack, int32_t back) {
    if (back >= stack->batch_rank) return 1;
    if (stack->addresses) return stack->addresses->buffer.view.shape[0];
    return extent(stack, stack->batch_rank - 1 - back);
}

kw_status kw_stack_list(kw_stack *stack, const kw_array *addresses, kw_error *error) {
    if (!addresses) return KW_OK;
    const kw_view *list = &addresses->buffer.view;
    if (addresses->context != stack->array->context)
        return kw_fail(error, KW_INVALID, "%s_addresses belongs to another context", stack->name);
    if (list->type != KW_I64 || list->rank != 1)
        return kw_fail(error, KW_INVALID, "%s_addresses is %s, but must be a vector of i64",
                       stack->name, kw_form_of(list).text);
    if (stack->batch_rank > 0)
        return kw_fail(error, KW_INVALID, "%s is %s, but with %s_addresses it has no batch axes",
                       stack->name, kw_form_of(&stack->array->buffer.view).text, stack->name);
    stack->addresses = addresses;
    stack->batch_rank = 1;
    return KW_OK;
}

kw_status kw_stack_check_batch(const kw_stack *stack, const kw_stack *result, bool exactly,
                               kw_error *error) {
    exactly |= stack->addresses != NULL;
    if (exactly ? stack->batch_rank != result->batch_rank : stack->batch_rank > result->batch_rank)
        return kw_fail(error, KW_INVALID, "%s has a batch of rank %d, but %s has one of rank %d",
                       stack->name, stack->batch_rank, result->name, result->batch_rank);
    for (int32_t back = 0; back < stack->batch_rank; back++) {
        const int64_t own = batch_extent(stack, back);
        if (own != batch_extent(result, back) && (exactly || own != 1))
            return kw_fail(error, KW_INVALID,
                           "%s has a batch axis of %" PRId64 " where %s has one of %" PRId64,
                           stack->name, own, result->name, batch_extent(result, back));
    }
    return KW_OK;
}

void kw_stack_use(kw_task *task, const kw_stack *stack, kw_access access) {
    if (stack->array) kw_task_use(task, kw_array_resource(stack->array), access);
    if (stack->addresses) kw_task_use(task, kw_array_resource(stack->addresses), KW_READS);
}

static const kw_view *elements_of(const kw_batch *batch, int s) {
    const kw_stack *stack = &batch->stacks[s];
    return batch->copies[s].owned && !stack->addresses ? &batch->copies[s].view
                                                       : &stack->array->buffer.view;
}

/* An axis of one element has stride 0, which is what broadcasts it. */
static int64_t stride(const kw_batch *batch, int s, int32_t axis) {
    return extent(&batch->stacks[s], axis) == 1 ? 0 : elements_of(batch, s)->strides[axis];
}

static int64_t batch_stride(const kw_batch *batch, int s, int32_t back) {
    const kw_stack *stack = &batch->stacks[s];
    return stack->addresses ? 0 : stride(batch, s, stack->batch_rank - 1 - back);
}

static kw_status stage(kw_batch *batch, kw_device *device, int s, bool is_read, kw_error *error) {
    const kw_stack *stack = &batch->stacks[s];
    kw_buffer *copy = &batch->copies[s];
    batch->first[s] = (kw_operand){0};
    if (!stack->array) return KW_OK;
    const kw_view *view = &stack->array->buffer.view;
    kw_status status = KW_OK;
    if (stack->addresses)
        status = kw_stage_input(device, &stack->addresses->buffer.view, KW_DENSE, copy, error);
    else if (view->on_device != kw_device_has_own_memory(device))
        status = is_read ? kw_stage_input(device, view, KW_DENSE, copy, error)
                         : kw_stage_output(device, KW_ON_DEVICE, view, copy, error);
    if (status) return status;
    batch->first[s] =
        (kw_operand){.data = elements_of(batch, s)->data,
                     .addresses = stack->addresses ? (const int64_t *)copy->view.data : NULL,
                     .row_stride = stride(batch, s, stack->row_axis),
                     .column_stride = stride(batch, s, stack->column_axis),
                     .type = view->type};
    return KW_OK;
}

static void find_runs(kw_batch *batch) {
    const kw_stack *stacks = batch->stacks;
    batch->runs = batch->items = 1;
    batch->rank = 0;
    for (int32_t back = 0; back < stacks[0].batch_rank; back++) {
        const int64_t length = batch_extent(&stacks[0], back);
        if (length == 1) continue;
        bool continues = true; /* whether this axis only makes the runs longer */
        for (int s = 0; s < batch->count; s++) {
            const int64_t step = batch_stride(batch, s, back);
            if (batch->items == 1) batch->first[s].item_stride = step;
            continues &= step == batch->first[s].item_stride * batch->items;
            batch->strides[s][batch->rank] = step;
        }
        if (continues)
            batch->items *= length;
        else
            batch->runs *= batch->shape[batch->rank++] = length;
    }
}

kw_status kw_batch_stage(kw_batch *batch, kw_device *device, const kw_stack *stacks, int count,
                         bool reads_result, kw_error *error) {
    batch->stacks = stacks;
    batch->count = count;
    for (int s = 0; s < count; s++)
        batch->copies[s].owned = false;
    for (int s = 0; s < count; s++)
        if (stage(batch, device, s, s > 0 || reads_result, error)) return error->status;
    find_runs(batch);
    return KW_OK;
}

kw_status kw_batch_deliver(kw_batch *batch, kw_device *device, kw_status status, kw_error *error) {
    const kw_array *result = kw_stack_holder(batch->stacks);
    if (!status && result)
        status = kw_stage_deliver(device, &result->buffer.view, batch->copies, error);
    for (int s = 0; s < batch->count; s++)
        if (batch->copies[s].owned) kw_buffer_destroy(device, &batch->copies[s]);
    return status;
}
