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
    /* Set by kw_stack_stage: */
    kw_buffer staged, staged_addresses;
} kw_stack;

/* `array` is checked already. It lacks those of the named axes that its rank cannot hold. */
kw_stack kw_stack_of(const char *name, const kw_array *array, bool has_rows, bool has_columns);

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

/* For tasks. Brings the stack to the device if it is not there, with its contents if `is_read`. */
kw_status kw_stack_stage(kw_stack *stack, kw_device *device, bool is_read, kw_error *error);
kw_status kw_stack_deliver(const kw_stack *stack, kw_device *device, kw_error *error);
void kw_stack_unstage(kw_stack *stack, kw_device *device);

enum { KW_MOST_STACKS = 4 };

/* A batch as `runs` runs of `items` evenly spaced items, with as few runs as the strides allow. */
typedef struct kw_batch {
    int64_t runs, items;
    int32_t rank; /* of the axes that number the runs */
    int64_t shape[KW_MAX_RANK];
    int64_t strides[KW_MOST_STACKS][KW_MAX_RANK];
    kw_operand first[KW_MOST_STACKS];
} kw_batch;

/* The stacks are staged, and the first is the result. */
void kw_batch_init(kw_batch *batch, const kw_stack *stacks, int count);

kw_operand kw_batch_operand(const kw_batch *batch, int stack, int64_t run);

#endif
