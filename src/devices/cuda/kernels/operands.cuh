/* Reads the operands of products, and writes their results. */
#ifndef KW_DEVICES_CUDA_KERNELS_OPERANDS_CUH
#define KW_DEVICES_CUDA_KERNELS_OPERANDS_CUH

#include <cuda_fp16.h>

#include "devices/cuda/kernels/products.h"
#include "devices/cuda/kernels/threads.cuh"

/* Calls `body` with a value of the C++ type that `type` names, which is no wider than Widest. */
template <class Widest, class Body>
KW_DEVICE void with_real(kw_type type, Body body) {
    if constexpr (sizeof(Widest) >= 8)
        if (type == KW_F64) return body(double());
    if constexpr (sizeof(Widest) >= 4)
        if (type == KW_F32) return body(float());
    body(__half());
}

/* The compiler cannot tell that of an address from a list. */
template <class T, class Byte>
KW_DEVICE T *in_global_memory(Byte *address) {
    __builtin_assume(__isGlobal(address));
    return reinterpret_cast<T *>(address);
}

/* Adds a multiple of each of `count` elements, `stride` apart, to the first of the sums. */
template <class Widest, class T, int N>
KW_DEVICE void add_strided(T (&sums)[N], T factor, const char *from, kw_type type, int64_t stride,
                           int count) {
    with_real<Widest>(type, [&](auto zero) {
        using Element = decltype(zero);
        const Element *next = in_global_memory<const Element>(from);
        Element read[N];
#pragma unroll
        for (int i = 0; i < N; i++, next += stride)
            read[i] = i < count ? *next : zero;
#pragma unroll
        for (int i = 0; i < N; i++)
            sums[i] += factor * T(read[i]);
    });
}

template <class Element, class T, int N>
KW_DEVICE void write_strided(Element *to, const T (&values)[N], int64_t stride, int count) {
#pragma unroll
    for (int i = 0; i < N; i++, to += stride)
        if (i < count) *to = Element(values[i]);
}

/* The signed sum of a panel's blocks, at every `step`th row of one column. */
template <class T, int N>
KW_DEVICE void sum_blocks(T (&sums)[N], const kw_panel &panel, int64_t item, int64_t row, int step,
                          int64_t column) {
#pragma unroll
    for (int i = 0; i < N; i++)
        sums[i] = T(0.0F);
#pragma unroll 1
    for (int b = 0; b < panel.blocks.count; b++) {
        const kw_block &block = panel.blocks.at[b];
        if (row >= block.rows || column >= block.columns) continue;
        add_strided<T>(sums, T(float(block.sign)), kw_panel_at(&panel, b, item, row, column),
                       panel.operand.type, step * panel.operand.row_stride,
                       int(kw_min(N * step, block.rows - row) + step - 1) / step);
    }
}

/* Does as kw_finish says to `rows` sums of a column, N at a time, or to those of them that c has.
 * `sum(first, i)` gives that of row `row + first + i`. */
template <class T, int N, class Sums>
KW_DEVICE void finish_column(const kw_gpu_product &product, int64_t item, int64_t row,
                             int64_t column, int rows, Sums sum) {
    const kw_finish &finish = product.finish;
    const kw_operand &c = product.c.operand, &bias = finish.bias;
#pragma unroll 1
    for (int b = 0; b < product.c.blocks.count; b++) {
        const kw_block &block = product.c.blocks.at[b];
        if (row >= block.rows || column >= block.columns) continue;
        const int end = int(kw_min(rows, block.rows - row));
        const T alpha = T(finish.alpha) * block.sign, beta = block.opens ? T(finish.beta) : 1;
        const bool adds = !block.opens || finish.beta != 0, biased = block.opens && bias.data;
        const bool rectified = block.closes && finish.relu;
        char *to = kw_panel_at(&product.c, b, item, row, column);
        const char *biases = kw_operand_at(&bias, item, block.row + row, block.column + column);

#pragma unroll 1
        for (int first = 0; first < end; first += N) {
            T values[N];
#pragma unroll
            for (int i = 0; i < N; i++)
                values[i] = alpha * sum(first, i);
            if (adds) add_strided<T>(values, beta, to, c.type, c.row_stride, end - first);
            if (biased)
                add_strided<double>(values, T(1), biases, bias.type, bias.row_stride, end - first);
            if (rectified)
#pragma unroll
                for (int i = 0; i < N; i++)
                    values[i] = values[i] < 0 ? 0 : values[i];
            with_real<T>(c.type, [&](auto element) {
                write_strided(in_global_memory<decltype(element)>(to), values, c.row_stride,
                              end - first);
            });
            to += N * c.row_stride * kw_float_size(c.type);
            biases += N * bias.row_stride * kw_float_size(bias.type);
        }
    }
}

#endif
