#include "base/view.h"

#include <stdlib.h>

#include "base/half.h"

const char *kw_type_name(kw_type type) {
    static const char *const names[] = {"f64", "f32", "f16", "u8", "i8", "i32", "i64"};
    return type >= 0 && type < KW_COUNT_OF(names) ? names[type] : NULL;
}

kw_view kw_view_dense(void *data, kw_type type, int32_t rank, const int64_t *shape) {
    kw_view view = {.data = data, .type = type, .rank = rank};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        view.shape[axis] = shape[axis];
        view.strides[axis] = stride;
        stride = kw_size_product(stride, shape[axis]);
    }
    return view;
}

int64_t kw_view_count(const kw_view *view) {
    int64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++)
        count = kw_size_product(count, view->shape[axis]);
    return count;
}

int64_t kw_view_bytes(const kw_view *view) {
    return kw_size_product(kw_view_count(view), kw_type_size(view->type));
}

bool kw_view_is_dense(const kw_view *view) {
    if (kw_view_count(view) == 0) return true;
    int64_t stride = 1;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        if (view->shape[axis] > 1 && view->strides[axis] != stride) return false;
        stride *= view->shape[axis];
    }
    return true;
}

bool kw_views_are_alike(const kw_view *a, const kw_view *b) {
    if (a->type != b->type || a->rank != b->rank || a->on_device != b->on_device) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] != b->shape[axis] ||
            (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis]))
            return false;
    return true;
}

typedef struct span {
    uintptr_t first, end;
} span;

static span span_of(const kw_view *view) {
    const int64_t size = kw_type_size(view->type);
    span bytes = {(uintptr_t)view->data, (uintptr_t)view->data + (uintptr_t)size};
    for (int axis = 0; axis < view->rank; axis++) {
        const int64_t reach = (view->shape[axis] - 1) * view->strides[axis] * size;
        if (reach < 0) bytes.first += (uintptr_t)reach;
        if (reach > 0) bytes.end += (uintptr_t)reach;
    }
    return bytes;
}

kw_reach kw_view_reach(const kw_view *view) {
    if (kw_view_count(view) == 0) return (kw_reach){view->data, 0};
    const span bytes = span_of(view);
    return (kw_reach){view->data - ((uintptr_t)view->data - bytes.first),
                      (int64_t)(bytes.end - bytes.first)};
}

bool kw_views_overlap(const kw_view *a, const kw_view *b) {
    if (a->on_device != b->on_device || !kw_view_count(a) || !kw_view_count(b)) return false;
    const span of_a = span_of(a);
    const span of_b = span_of(b);
    return of_a.first < of_b.end && of_b.first < of_a.end;
}

kw_view kw_view_slice(const kw_view *view, int64_t first, int64_t count) {
    kw_view slice = *view;
    slice.shape[0] = count;
    if (kw_view_count(&slice) > 0)
        slice.data += first * view->strides[0] * kw_type_size(view->type);
    return slice;
}

kw_matrix kw_view_matrix(const kw_view *view) {
    const int64_t pitch = kw_view_count(view) ? view->strides[0] * kw_type_size(view->type) : 0;
    return (kw_matrix){view->data, view->shape[0], view->shape[1], pitch, view->type};
}

/* Exact but for an i64 beyond 2^53. */
KW_INLINE double load(const void *from, kw_type type, int64_t at) {
    switch (type) {
    case KW_F64: return ((const double *)from)[at];
    case KW_F32: return ((const float *)from)[at];
    case KW_F16: return kw_half_to_float(((const uint16_t *)from)[at]);
    case KW_U8: return ((const uint8_t *)from)[at];
    case KW_I8: return ((const int8_t *)from)[at];
    case KW_I32: return ((const int32_t *)from)[at];
    default: return (double)((const int64_t *)from)[at];
    }
}

static int64_t saturate(double value, int64_t low, int64_t high) {
    if (isnan(value)) return 0;
    if (value <= (double)low) return low;
    return value >= (double)high ? high : (int64_t)nearbyint(value);
}

KW_INLINE void store(void *to, kw_type type, int64_t at, double value) {
    switch (type) {
    case KW_F64: ((double *)to)[at] = value; break;
    case KW_F32: ((float *)to)[at] = (float)value; break;
    case KW_F16: ((uint16_t *)to)[at] = kw_half_from_double(value); break;
    case KW_U8: ((uint8_t *)to)[at] = (uint8_t)saturate(value, 0, UINT8_MAX); break;
    case KW_I8: ((int8_t *)to)[at] = (int8_t)saturate(value, INT8_MIN, INT8_MAX); break;
    case KW_I32: ((int32_t *)to)[at] = (int32_t)saturate(value, INT32_MIN, INT32_MAX); break;
    default: ((int64_t *)to)[at] = saturate(value, INT64_MIN, INT64_MAX);
    }
}

void kw_widen(double *to, const void *from, kw_type type, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] = load(from, type, i);
}

KW_INLINE void move(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                    int64_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
}

/* Copies along the last axis, starting at the given addresses. */
static void copy_line(const kw_view *to, char *target, const kw_view *from, const char *source) {
    const int last = to->rank - 1;
    const int64_t count = last < 0 ? 1 : to->shape[last];
    const int64_t to_step = last < 0 ? 1 : to->strides[last];
    const int64_t from_step = last < 0 ? 1 : from->strides[last];
    const int64_t size = kw_type_size(to->type);
    if (to->type == KW_F32 && from->type == KW_I64) { /* by way of f64 would round twice */
        for (int64_t i = 0; i < count; i++)
            ((float *)target)[i * to_step] = (float)((const int64_t *)source)[i * from_step];
    } else if (to->type != from->type) {
        for (int64_t i = 0; i < count; i++)
            store(target, to->type, i * to_step, load(source, from->type, i * from_step));
    } else if (to_step == 1 && from_step == 1) {
        memmove(target, source, (size_t)(count * size));
    } else if (size == 8) {
        move(target, to_step, source, from_step, count, 8);
    } else if (size == 4) {
        move(target, to_step, source, from_step, count, 4);
    } else {
        move(target, to_step, source, from_step, count, size);
    }
}

void kw_view_copy(const kw_view *to, const kw_view *from) {
    const int64_t count = kw_view_count(to);
    if (count == 0) return;
    if (kw_view_is_dense(to) && kw_view_is_dense(from)) {
        const kw_view flat_to = kw_view_dense(to->data, to->type, 1, &count);
        const kw_view flat_from = kw_view_dense(from->data, from->type, 1, &count);
        copy_line(&flat_to, to->data, &flat_from, from->data);
        return;
    }
    const int64_t lines = count / to->shape[to->rank - 1];
    for (int64_t line = 0; line < lines; line++) {
        int64_t to_at = 0;
        int64_t from_at = 0;
        int64_t rest = line;
        for (int axis = to->rank - 2; axis >= 0; rest /= to->shape[axis--]) {
            to_at += rest % to->shape[axis] * to->strides[axis];
            from_at += rest % to->shape[axis] * from->strides[axis];
        }
        copy_line(to, to->data + to_at * kw_type_size(to->type), from,
                  from->data + from_at * kw_type_size(from->type));
    }
}
