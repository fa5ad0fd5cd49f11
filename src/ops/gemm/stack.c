#include "ops/gemm/stack.h"

#include <inttypes.h>

kw_stack kw_stack_of(const char *name, const kw_array *array, bool has_rows, bool has_columns) {
    int32_t rank = array ? array->buffer.view.rank : 0;
    kw_stack stack = {.name = name, .array = array};
    stack.column_axis = has_columns && rank > 0 ? --rank : -1;
    stack.row_axis = has_rows && rank > 0 ? --rank : -1;
    stack.batch_rank = rank;
    return stack;
}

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

kw_status kw_stack_stage(kw_stack *stack, kw_device *device, bool is_read, kw_error *error) {
    if (!stack->array) return KW_OK;
    const kw_view *view = &stack->array->buffer.view;
    stack->staged.view = *view;
    if (stack->addresses)
        return kw_stage_input(device, &stack->addresses->buffer.view, KW_DENSE,
                              &stack->staged_addresses, error);
    if (view->on_device == kw_device_has_own_memory(device)) return KW_OK;
    return is_read ? kw_stage_input(device, view, KW_DENSE, &stack->staged, error)
                   : kw_stage_output(device, KW_ON_DEVICE, view, &stack->staged, error);
}

kw_status kw_stack_deliver(const kw_stack *stack, kw_device *device, kw_error *error) {
    return kw_stage_deliver(device, &stack->array->buffer.view, &stack->staged, error);
}

void kw_stack_unstage(kw_stack *stack, kw_device *device) {
    if (stack->staged.owned) kw_buffer_destroy(device, &stack->staged);
    if (stack->staged_addresses.owned) kw_buffer_destroy(device, &stack->staged_addresses);
}

/* An axis of one element has stride 0, which is what broadcasts it. */
static int64_t stride(const kw_stack *stack, int32_t axis) {
    return extent(stack, axis) == 1 ? 0 : stack->staged.view.strides[axis];
}

static int64_t batch_stride(const kw_stack *stack, int32_t back) {
    return stack->addresses ? 0 : stride(stack, stack->batch_rank - 1 - back);
}

void kw_batch_init(kw_batch *batch, const kw_stack *stacks, int count) {
    batch->runs = batch->items = 1;
    batch->rank = 0;
    for (int s = 0; s < count; s++) {
        const kw_stack *stack = &stacks[s];
        batch->first[s] =
            (kw_operand){.data = stack->staged.view.data,
                         .addresses = (const int64_t *)stack->staged_addresses.view.data,
                         .row_stride = stride(stack, stack->row_axis),
                         .column_stride = stride(stack, stack->column_axis),
                         .type = stack->staged.view.type};
    }
    for (int32_t back = 0; back < stacks[0].batch_rank; back++) {
        const int64_t length = batch_extent(&stacks[0], back);
        if (length == 1) continue;
        bool continues = true; /* whether this axis only makes the runs longer */
        for (int s = 0; s < count; s++) {
            const int64_t step = batch_stride(&stacks[s], back);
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

kw_operand kw_batch_operand(const kw_batch *batch, int stack, int64_t run) {
    kw_operand operand = batch->first[stack];
    for (int32_t axis = 0; axis < batch->rank && operand.data; run /= batch->shape[axis++])
        operand.data +=
            run % batch->shape[axis] * batch->strides[stack][axis] * kw_type_size(operand.type);
    return operand;
}
