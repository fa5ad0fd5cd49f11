/* Column-major products, on the host or a GPU. */
#ifndef KW_COMPAT_HMLP_PRODUCTS_H
#define KW_COMPAT_HMLP_PRODUCTS_H

#include "call.h"

namespace hmlp_detail {

/* In elements, from one row and from one column of op(x) to the next. */
inline int64_t row_stride(const matrices &x) {
    return x.operation == HMLP_OP_N ? 1 : x.ld;
}

inline int64_t column_stride(const matrices &x) {
    return x.operation == HMLP_OP_N ? x.ld : 1;
}

/* The elements from an item's first to its last. */
inline int64_t span(const matrices &x, int64_t rows, int64_t columns) {
    return (rows - 1) * row_stride(x) + (columns - 1) * column_stride(x) + 1;
}

/* Fails unless a stored column fits in the leading dimension. */
void check_leading(const char *name, const char *what, const matrices &x, int rows, int columns);

/* `type` is that of a and b. */
void queue_product(const call &work, kw_type type, product kind, sizes size, const matrices &a,
                   const matrices &b, const matrices &c);

} // namespace hmlp_detail

#endif
