/* The reference's arithmetic: for one pair, and as a pack of the scalar nest. */
#ifndef KW_DEVICES_CUDA_KERNELS_EXACT_CUH
#define KW_DEVICES_CUDA_KERNELS_EXACT_CUH

#include "devices/common/metric.h"
#include "devices/cuda/kernels/elements.cuh"

/* kw_length.unit, by one thread. */
static __device__ __noinline__ double cosine_unit(const kw_matrix &matrix, const char *row) {
    if (matrix.type != KW_F64) return 1;
    double largest = 0;
    for (int64_t column = 0; column < matrix.columns; column++)
        largest = fmax(largest, fabs(reinterpret_cast<const double *>(row)[column]));
    return kw_cosine_unit(largest);
}

/* The sums behind one pair's key. */
struct PairSums {
    static constexpr int RUN = 16;
    double sum = 0, q_squares = 0, x_squares = 0;

    /* Folds the first `count` columns of a run. */
    template <class Q, class X, int N>
    __device__ __forceinline__ void fold(kw_metric metric, const Q (&q)[N], const X *x, int count) {
        const auto fold_by = [&](kw_fold kind, bool measures) {
#pragma unroll
            for (int i = 0; i < N; i++) {
                if (i >= count) break;
                sum = kw_fold_step(kind, sum, q[i], x[i]);
                if (!measures) continue;
                q_squares = kw_fold_step(KW_FOLD_PRODUCT, q_squares, q[i], q[i]);
                x_squares = kw_fold_step(KW_FOLD_PRODUCT, x_squares, x[i], x[i]);
            }
        };
        if (kw_metric_fold(metric) == KW_FOLD_SQUARED_GAP)
            return fold_by(KW_FOLD_SQUARED_GAP, false);
        if (metric == KW_COSINE) return fold_by(KW_FOLD_PRODUCT, true);
        if (metric == KW_DOT) return fold_by(KW_FOLD_PRODUCT, false);
        metric == KW_MANHATTAN ? fold_by(KW_FOLD_GAP, false) : fold_by(KW_FOLD_MAX_GAP, false);
    }

    __device__ __forceinline__ double key(kw_metric metric) const {
        return kw_metric_key(metric, sum, q_squares * x_squares);
    }
};

/* Asks for the byte at `offset` of a row of `bytes`, if it has one. */
KW_DEVICE void prefetch(const char *row, int64_t offset, int64_t bytes) {
    if (offset < bytes) prefetch(row + offset);
}

constexpr int PREFETCHED_BYTES = 4 * LINE_BYTES;

/* Folds two f32 rows, the usual case. The chain of steps cannot be hurried, but each run's loads
 * hide behind the run before. */
KW_DEVICE void fold_f32(PairSums &sums, kw_metric metric, const char *q_row, const char *x_row,
                        int64_t columns) {
    constexpr int RUN = PairSums::RUN, TAIL = 4;
    using Floats = float[RUN];
    const auto load = [](Floats &values, const char *from) {
        if (reinterpret_cast<uintptr_t>(from) % sizeof(float4) == 0) {
#pragma unroll
            for (int i = 0; i < RUN; i += 4) {
                const float4 four = __ldg(reinterpret_cast<const float4 *>(from) + i / 4);
                values[i] = four.x, values[i + 1] = four.y;
                values[i + 2] = four.z, values[i + 3] = four.w;
            }
        } else {
#pragma unroll
            for (int i = 0; i < RUN; i++)
                values[i] = __ldg(reinterpret_cast<const float *>(from) + i);
        }
    };
    const int64_t bytes = columns / RUN * KW_SIZE_OF(Floats);
    Floats q = {}, x = {};
#pragma unroll 1
    for (int64_t offset = 0; bytes > 0 && offset <= bytes; offset += sizeof(Floats)) {
        Floats next_q, next_x;
        if (offset < bytes) load(next_q, q_row + offset), load(next_x, x_row + offset);
        if (offset % LINE_BYTES == 0) {
            prefetch(q_row, offset + PREFETCHED_BYTES, bytes);
            prefetch(x_row, offset + PREFETCHED_BYTES, bytes);
        }
        if (offset > 0) sums.fold(metric, q, x, RUN);
#pragma unroll
        for (int i = 0; i < RUN; i++)
            q[i] = next_q[i], x[i] = next_x[i];
    }
#pragma unroll 1
    for (int first = 0, left = int(columns % RUN); first < left; first += TAIL) {
        float q_tail[TAIL], x_tail[TAIL];
#pragma unroll
        for (int i = 0; i < TAIL; i++) {
            const int column = min(first + i, left - 1);
            q_tail[i] = __ldg(reinterpret_cast<const float *>(q_row + bytes) + column);
            x_tail[i] = __ldg(reinterpret_cast<const float *>(x_row + bytes) + column);
        }
        sums.fold(metric, q_tail, x_tail, left - first);
    }
}

KW_DEVICE void fold_any(PairSums &sums, kw_metric metric, const kw_matrix &queries,
                        const char *q_row, const kw_matrix &base, const char *x_row) {
    constexpr int RUN = PairSums::RUN;
    const int64_t columns = base.columns, size = kw_type_size(base.type);
    const bool is_cosine = metric == KW_COSINE;
    const double q_unit = is_cosine ? cosine_unit(queries, q_row) : 1;
    const double x_unit = is_cosine ? cosine_unit(base, x_row) : 1;
#pragma unroll 1
    for (int64_t first = 0; first < columns; first += RUN) {
        prefetch(x_row, first * size + PREFETCHED_BYTES, columns * size);
        double q[RUN], x[RUN];
        read_run(q, queries, q_row, first);
        read_run(x, base, x_row, first);
        if (is_cosine)
#pragma unroll
            for (int i = 0; i < RUN; i++)
                q[i] *= q_unit, x[i] *= x_unit;
        sums.fold(metric, q, x, int(kw_min(RUN, columns - first)));
    }
}

/* The reference's key, by one thread. The base's row is the one expected to be far from the cache.
 */
KW_DEVICE double exact_key(kw_metric metric, const kw_matrix &queries, int64_t query,
                           const kw_matrix &base, int64_t row) {
    const char *q_row = kw_matrix_row(&queries, query);
    const char *x_row = kw_matrix_row(&base, row);
    const int64_t first_bytes = kw_min(base.columns * kw_type_size(base.type), PREFETCHED_BYTES);
    for (int offset = LINE_BYTES; offset < first_bytes; offset += LINE_BYTES)
        prefetch(x_row + offset);

    PairSums sums;
    if (queries.type == KW_F32 && base.type == KW_F32)
        fold_f32(sums, metric, q_row, x_row, base.columns);
    else
        fold_any(sums, metric, queries, q_row, base, x_row);
    return sums.key(metric);
}

/* One side of a tile, in shared memory. */
template <int COUNT>
struct Points {
    int numbers[COUNT]; /* rows of the matrix */
    const char *rows[COUNT];
    kw_length lengths[COUNT]; /* for KW_COSINE */

    __device__ void set(int i, const kw_matrix &matrix, int number, bool is_cosine) {
        numbers[i] = number;
        rows[i] = kw_matrix_row(&matrix, number);
        kw_length length = {1, 1};
        if (is_cosine) {
            length = {cosine_unit(matrix, rows[i]), 0};
            visit_runs<8>(matrix, rows[i], 0, 1, [&](double x, int64_t) {
                length.squares = fma(x * length.unit, x * length.unit, length.squares);
            });
        }
        lengths[i] = length;
    }
};

template <int COUNT>
struct PointPack {
    const Points<COUNT> &points;
    kw_type type;
    bool is_cosine;

    template <int N>
    __device__ __forceinline__ void read(double (&values)[N], int row, int step,
                                         int64_t column) const {
        with_type(type, [&](auto element) {
            using T = decltype(element);
#pragma unroll
            for (int i = 0; i < N; i++)
                values[i] =
                    widen(__ldg(reinterpret_cast<const T *>(points.rows[row + i * step]) + column));
        });
        if (!is_cosine) return;
#pragma unroll
        for (int i = 0; i < N; i++)
            values[i] *= points.lengths[row + i * step].unit;
    }
};

#endif
