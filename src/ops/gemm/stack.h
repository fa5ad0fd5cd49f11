/* An array read as a stack of matrices, and the walk over a batch of several such stacks. */
#ifndef KW_OPS_GEMM_STACK_H
#define KW_OPS_GEMM_STACK_H

#include "devices/gemm.h"
#include "ops/gemm/floats.h"

/* The leading axes are the batch. A matrix that lacks an axis has an extent of 1 there. */
typedef struct kw_stack {
    const char *name;
    const kw_array *array;     /* NULL: the argument was left out */
    const kw_array *addresses; /* if not NULL, the batch is this list */
    int32_t batch_rank;
    int32_t row_axis, column_axis; /* negative if lacking */
} kw_stack;

/* `array` is checked already. It lacks those of the named axes that its rank cannot hold. */
static inline kw_stack kw_stack_of(const char *name, const kw_array *array, bool has_rows,
                                   bool has_columns) {
    int32_t rank = array ? array->buffer.view.rank : 0;
    kw_stack stack = {.name = name, .array = array};
    stack.column_axis = has_columns && rank > 0 ? --rank : -1;
    stack.row_axis = has_rows && rank > 0 ? --rank : -1;
    stack.batch_rank = rank;
    return stack;
}

int64_t kw_stack_rows(const kw_stack *stack);
int64_t kw_stack_columns(const kw_stack *stack);

/* Takes the batch from a list of addresses, unless that is NULL. */
kw_status kw_stack_list(kw_stack *stack, const kw_array *addresses, kw_error *error);

/* Checks that the batch of `stack` broadcasts to the result's, or if `exactly`, equals it. */
kw_status kw_stack_check_batch(const kw_stack *stack, const kw_stack *result, bool exactly,
                               kw_error *error);

/* The array, if it holds the stack's elements; else NULL. */
static inline const kw_array *kw_stack_holder(const kw_stack *stack) {
    return stack->addresses ? NULL : stack->array;
}

enum { KW_STACK_USES = 2 };

void kw_stack_use(kw_task *task, const kw_stack *stack, kw_access access);

enum { KW_MOST_STACKS = 4 };

/* A batch on the device, as `runs` runs of `items` evenly spaced items, with as few runs as the
 * strides allow. */
typedef struct kw_batch {
    int64_t runs, items;
    int32_t rank; /* of the axes that number the runs */
    int64_t shape[KW_MAX_RANK];
    int64_t strides[KW_MOST_STACKS][KW_MAX_RANK];
    kw_operand first[KW_MOST_STACKS];
    const kw_stack *stacks; /* the first is the result */
    int count;
    kw_buffer copies[KW_MOST_STACKS]; /* of a stack or its addresses; unset unless owned */
} kw_batch;

/* For tasks. Brings to the device those stacks that are not there, the result with its contents if
 * `reads_result`. Call kw_batch_deliver even if this fails. */
kw_status kw_batch_stage(kw_batch *batch, kw_device *device, const kw_stack *stacks, int count,
                         bool reads_result, kw_error *error);

/* Delivers the result unless `status` is a failure, frees the copies, and returns the outcome. */
kw_status kw_batch_deliver(kw_batch *batch, kw_device *device, kw_status status, kw_error *error);

static inline kw_operand kw_batch_operand(const kw_batch *batch, int stack, int64_t run) {
    kw_operand operand = batch->first[stack];
    for (int32_t axis = 0; axis < batch->rank && operand.data; run /= batch->shape[axis++])
        operand.data +=
            run % batch->shape[axis] * batch->strides[stack][axis] * kw_type_size(operand.type);
    return operand;
}

#endif
