/* What the public calls check in their arguments. */
#ifndef KW_NN_CHECKS_H
#define KW_NN_CHECKS_H

#include "nn/chain.h"

kw_status kw_net_options_read(kw_net_options *options, const kw_net_options *given,
                              kw_error *error);

static inline kw_type kw_type_for(const kw_net_options *options) {
    return options->precision == 64 ? KW_F64 : KW_F32;
}

/* Also settles the weight decay. */
kw_status kw_train_options_read(kw_train_options *options, const kw_train_options *given,
                                kw_error *error);

/* Labels travel as f32, which limits the classes. */
kw_status kw_check_classes(kw_loss_kind loss, int64_t classes, kw_error *error);

kw_descent kw_descent_of(const kw_train_options *options);

/* Checks an input against the shape of `like`, where an extent of -1 takes any, and a trailing axis
 * of 1 is optional. `view` gets the array with the axes of `like`. */
kw_status kw_check_like(const kw_context *context, const kw_array *array, const char *name,
                        const kw_view *like, kw_view *view, kw_error *error);

/* The same for a result, which holds floats and overlaps none of `others`; any may be NULL. */
kw_status kw_check_result(const kw_context *context, const kw_array *array, const char *name,
                          const kw_view *like, const kw_array *const *others, int count,
                          kw_view *view, kw_error *error);

/* A `like` for those two: a batch of samples, or of their targets. */
kw_view kw_batch_like(int64_t rows, const kw_sample *sample);
kw_view kw_targets_like(kw_view out, kw_loss_kind loss);

/* kw_task_use, for an array that may be NULL. */
static inline void kw_task_use_array(kw_task *task, const kw_array *array, kw_access access) {
    if (array) kw_task_use(task, kw_array_resource(array), access);
}

/* Copies a shape to the caller, unless that is NULL, and returns its rank. */
int32_t kw_tell_shape(int32_t rank, const int64_t *shape, int64_t *to);

#endif
