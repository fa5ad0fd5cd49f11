#include "ops/gemm/floats.h"

kw_status kw_check_floats(const kw_context *context, const kw_array *array, const char *name,
                          int32_t least, int32_t most, kw_error *error) {
    if (kw_array_check_input(context, array, name, error)) return KW_INVALID;
    const kw_view *view = &array->buffer.view;
    if (view->type != KW_F64 && view->type != KW_F32 && view->type != KW_F16)
        return kw_fail(error, KW_INVALID, "%s is %s, but must hold f64, f32 or f16", name,
                       kw_form_of(view).text);
    if (view->rank < least || view->rank > most)
        return kw_fail(error, KW_INVALID, "%s is %s, but must have %s%d %s", name,
                       kw_form_of(view).text, least < most ? "at least " : "", least,
                       least == 1 ? "axis" : "axes");
    return KW_OK;
}

kw_status kw_check_same_type(const kw_array *a, const char *a_name, const kw_array *b,
                             const char *b_name, kw_error *error) {
    if (a->buffer.view.type == b->buffer.view.type) return KW_OK;
    return kw_fail(error, KW_INVALID, "%s is %s and %s is %s, but they must have one type", a_name,
                   kw_type_name(a->buffer.view.type), b_name, kw_type_name(b->buffer.view.type));
}

kw_status kw_check_apart(const kw_array *result, const char *name, const kw_array *const *inputs,
                         int count, kw_error *error) {
    for (int i = 0; i < count; i++)
        if (inputs[i] && kw_views_overlap(&result->buffer.view, &inputs[i]->buffer.view))
            return kw_fail(error, KW_INVALID, "%s overlaps an input of this call", name);
    return KW_OK;
}
