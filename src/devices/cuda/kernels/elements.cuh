/* Reads points of any element type as f64. */
#ifndef KW_DEVICES_CUDA_KERNELS_ELEMENTS_CUH
#define KW_DEVICES_CUDA_KERNELS_ELEMENTS_CUH

#include <cuda_fp16.h>

#include "base/view.h"
#include "devices/cuda/kernels/threads.cuh"

template <class T>
KW_DEVICE double widen(T value) {
    return value;
}

KW_DEVICE double widen(__half value) {
    return __half2float(value);
}

/* Calls `body` with a value of the C++ type that `type` names. Loops belong inside it, so that
 * their loads are in flight together. */
template <class Body>
KW_DEVICE void with_type(kw_type type, Body body) {
    switch (type) {
    case KW_F64: return body(double());
    case KW_F32: return body(float());
    case KW_F16: return body(__half());
    case KW_U8: return body(uint8_t());
    default: return body(int8_t());
    }
}

constexpr int LINE_BYTES = 128; /* of the caches */

KW_DEVICE void prefetch(const char *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <class T, int N>
struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Run {
    T elements[N];
};

/* Columns `first` to `first + N - 1` of one of the matrix's rows, with zeros past its end. */
template <class T, int N>
KW_DEVICE Run<T, N> load_run(const kw_matrix &matrix, const char *row, int64_t first) {
    const int count = int(kw_min(N, matrix.columns - first));
    const T *from = reinterpret_cast<const T *>(row) + first;
    Run<T, N> run;
    if (count == N && reinterpret_cast<uintptr_t>(from) % alignof(Run<T, N>) == 0) {
        run = *reinterpret_cast<const Run<T, N> *>(from);
    } else {
#pragma unroll
        for (int i = 0; i < N; i++)
            run.elements[i] = i < count ? from[i] : T();
    }
    return run;
}

/* The same, of any type. */
template <int N>
KW_DEVICE void read_run(double (&values)[N], const kw_matrix &matrix, const char *row,
                        int64_t first) {
    with_type(matrix.type, [&](auto element) {
        const auto run = load_run<decltype(element), N>(matrix, row, first);
#pragma unroll
        for (int i = 0; i < N; i++)
            values[i] = widen(run.elements[i]);
    });
}

/* Calls `visit(value, column)` on run `first` of a row and on every `step`th after it, in order. */
template <int N, class Visit>
KW_DEVICE void visit_runs(const kw_matrix &matrix, const char *row, int first, int step,
                          Visit visit) {
    for (int64_t column = first * N; column < matrix.columns; column += step * N) {
        double values[N];
        read_run(values, matrix, row, column);
#pragma unroll
        for (int i = 0; i < N; i++)
            if (column + i < matrix.columns) visit(values[i], column + i);
    }
}

#endif
