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

/* Asks for a row's lines up to some way past `column`; `fetched` counts its bytes so far. */
KW_DEVICE void fetch_ahead(const kw_matrix &matrix, const char *row, int column, int &fetched) {
    constexpr int LINE = 128, AHEAD = 4 * LINE;
    const int size = int(kw_type_size(matrix.type));
    for (; fetched < min(column * size + AHEAD, int(matrix.columns) * size); fetched += LINE)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(row + fetched));
}

/* The reference's key, by one thread. */
KW_DEVICE double exact_key(kw_metric metric, const kw_matrix &queries, int64_t query,
                           const kw_matrix &base, int64_t row) {
    constexpr int RUN = 16;
    const char *q_row = kw_matrix_row(&queries, query);
    const char *x_row = kw_matrix_row(&base, row);
    const bool is_cosine = metric == KW_COSINE;
    const double q_unit = is_cosine ? cosine_unit(queries, q_row) : 1;
    const double x_unit = is_cosine ? cosine_unit(base, x_row) : 1;
    const int columns = int(base.columns);

    double sum = 0, q_squares = 0, x_squares = 0;
    for (int first = 0, q_fetched = 0, x_fetched = 0; first < columns; first += RUN) {
        fetch_ahead(queries, q_row, first, q_fetched);
        fetch_ahead(base, x_row, first, x_fetched);
        double q[RUN], x[RUN];
        read_run(q, queries, q_row, first);
        read_run(x, base, x_row, first);
        /* The zeros past the end change no fold of gaps, but could turn a product's -0 to +0. */
        if (is_cosine) {
#pragma unroll
            for (int i = 0; i < RUN; i++) {
                q[i] *= q_unit;
                x[i] *= x_unit;
                q_squares = fma(q[i], q[i], q_squares);
                x_squares = fma(x[i], x[i], x_squares);
            }
        }
        const auto fold = [&](kw_fold kind) {
#pragma unroll
            for (int i = 0; i < RUN; i++)
                if (kind != KW_FOLD_PRODUCT || first + i < columns)
                    sum = kw_fold_step(kind, sum, q[i], x[i]);
        };
        switch (kw_metric_fold(metric)) {
        case KW_FOLD_PRODUCT: fold(KW_FOLD_PRODUCT); break;
        case KW_FOLD_SQUARED_GAP: fold(KW_FOLD_SQUARED_GAP); break;
        case KW_FOLD_GAP: fold(KW_FOLD_GAP); break;
        default: fold(KW_FOLD_MAX_GAP);
        }
    }
    return kw_metric_key(metric, sum, q_squares * x_squares);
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
