/* Element types, and strided views of memory. Valid in C and in CUDA. */
#ifndef KW_BASE_VIEW_H
#define KW_BASE_VIEW_H

#include <stdbool.h>

#include "base/sizes.h"
#include "kernweld.h"

KW_SHARED int64_t kw_type_size(kw_type type) {
    switch (type) {
    case KW_F64:
    case KW_I64: return 8;
    case KW_F32:
    case KW_I32: return 4;
    case KW_F16: return 2;
    default: return 1;
    }
}

/* NULL for a value that is no type. */
const char *kw_type_name(kw_type type);

/* Owns nothing. */
typedef struct kw_view {
    char *data; /* the first element */
    kw_type type;
    int32_t rank;
    int64_t shape[KW_MAX_RANK];
    int64_t strides[KW_MAX_RANK]; /* in elements */
    bool on_device;               /* the host cannot address `data` */
    bool mapped;                  /* see KW_WRAP_MAPPED */
} kw_view;

/* A row-major view of host memory. */
kw_view kw_view_dense(void *data, kw_type type, int32_t rank, const int64_t *shape);

/* Both saturate, as kw_size_product does. */
int64_t kw_view_count(const kw_view *view);
int64_t kw_view_bytes(const kw_view *view);

bool kw_view_is_dense(const kw_view *view);

/* Whether two views differ in nothing but their addresses. */
bool kw_views_are_alike(const kw_view *a, const kw_view *b);

/* The addresses that a view spans; no bytes if it is empty. */
typedef struct kw_reach {
    const char *first;
    int64_t bytes;
} kw_reach;

kw_reach kw_view_reach(const kw_view *view);

/* Whether the address ranges that two views span have a byte in common. */
bool kw_views_overlap(const kw_view *a, const kw_view *b);

/* Entries `first` to `first + count - 1` of the leading axis. */
kw_view kw_view_slice(const kw_view *view, int64_t first, int64_t count);

/* Copies between host views of one shape, converting as kw_array_write documents. */
void kw_view_copy(const kw_view *to, const kw_view *from);

/* What kernels read: rows of adjacent elements, any distance apart. */
typedef struct kw_matrix {
    const char *data;
    int64_t rows, columns;
    int64_t pitch; /* bytes from one row to the next */
    kw_type type;
} kw_matrix;

/* `view` has rank 2 and adjacent columns. */
kw_matrix kw_view_matrix(const kw_view *view);

KW_SHARED const char *kw_matrix_row(const kw_matrix *matrix, int64_t row) {
    return matrix->data + row * matrix->pitch;
}

/* Widens `count` adjacent elements of host memory. */
void kw_widen(double *to, const void *from, kw_type type, int64_t count);

#endif
