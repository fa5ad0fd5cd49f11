/* The rules that products and convolutions share for their arrays. */
#ifndef KW_OPS_GEMM_FLOATS_H
#define KW_OPS_GEMM_FLOATS_H

#include "runtime/array.h"

/* Checks an input of f64, f32 or f16, with `least` to `most` axes. */
kw_status kw_check_floats(const kw_context *context, const kw_array *array, const char *name,
                          int32_t least, int32_t most, kw_error *error);

kw_status kw_check_same_type(const kw_array *a, const char *a_name, const kw_array *b,
                             const char *b_name, kw_error *error);

/* Checks that a result shares no memory with `inputs`, of which any may be NULL. */
kw_status kw_check_apart(const kw_array *result, const char *name, const kw_array *const *inputs,
                         int count, kw_error *error);

#endif
