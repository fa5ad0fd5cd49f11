/* The parts of products that reuse nothing, and so need no tiles. */
#include "devices/cuda/kernels/operands.cuh"

namespace {

/* A run of one factor of a sum's terms. */
struct Line {
    const char *first;
    int64_t stride;
};

/* One lane's share of the terms x[d] * y[d], or x[d] if y is null, for each of `rows` lines x that
 * lie `pitch` apart. */
template <class T, class Sum, int ROWS>
__device__ __forceinline__ void add_terms(Sum (&sums)[ROWS], Line x, int64_t pitch, int rows,
                                          Line y, int depths, int lanes) {
    constexpr int N = ROWS == 1 ? 8 : 4; /* loads in flight, of each line */
    const int own = threadIdx.x & (lanes - 1);
    const T *xs = reinterpret_cast<const T *>(x.first) + own * x.stride;
    const T *ys = reinterpret_cast<const T *>(y.first) + own * y.stride;
#pragma unroll 1
    for (int left = depths - own; left > 0; left -= N * lanes) {
        T a[N][ROWS], b[N];
#pragma unroll
        for (int i = 0; i < N; i++, xs += lanes * x.stride, ys += lanes * y.stride) {
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                a[i][r] = i * lanes < left && r < rows ? __ldg(xs + r * pitch) : T(0.0F);
            b[i] = i * lanes < left && y.first ? __ldg(ys) : T(1.0F);
        }
#pragma unroll
        for (int i = 0; i < N; i++)
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                sums[r] = fma(Sum(a[i][r]), Sum(b[i]), sums[r]);
    }
}

/* Takes the last digit, in base `size`, off `number`. */
__device__ __forceinline__ int64_t take_digit(int64_t &number, int64_t size) {
    const int64_t digit = number % size;
    number /= size;
    return digit;
}

/* A few lanes to each sum. Neither `a` nor `b` is a sum of blocks, or short of the product. */
template <class Sum, int ROWS>
__device__ __forceinline__ void dots(const kw_gpu_product &p) {
    const int64_t bands = kw_ceil_div(p.m, ROWS), count = p.runs * p.items * bands * p.n;
    const int shift = __ffs(p.lanes) - 1;
    const unsigned team = ALL_LANES >> (KW_WARP - p.lanes) << (lane() & -p.lanes);
    for (int64_t e = grid_thread() >> shift; e < count; e += grid_threads() >> shift) {
        int64_t run = e;
        const int64_t column = take_digit(run, p.n), row = take_digit(run, bands) * ROWS;
        const int64_t item = take_digit(run, p.items), depth = run * p.run_length;
        const int depths = int(kw_min(p.run_length, p.k - depth));

        const kw_operand &a = p.a.operand, &b = p.b.operand;
        Line x = {kw_operand_at(&a, item, row, depth), a.column_stride}, y = x;
        if (p.terms == KW_TERMS_PRODUCTS)
            y = {kw_operand_at(&b, item, column, depth), b.column_stride};
        if (p.terms == KW_TERMS_RUNS)
            x = {kw_operand_at(&a, item * p.k + depth, row, column), a.item_stride}, y = {};

        Sum sums[ROWS] = {};
        const int rows = ROWS == 1 ? 1 : int(kw_min(ROWS, p.m - row));
        with_real<Sum>(a.type, [&](auto element) {
            add_terms<decltype(element)>(sums, x, a.row_stride, rows, y, depths, p.lanes);
        });
        for (int gap = p.lanes / 2; gap > 0; gap /= 2)
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                sums[r] += __shfl_xor_sync(team, sums[r], gap);
        if ((lane() & (p.lanes - 1)) == 0)
            finish_column<Sum, ROWS>(p, item * p.runs + run, row, column, ROWS,
                                     [&](int, int r) { return sums[r]; });
    }
}

/* A thread takes KW_PACK_ROWS of one column. */
template <class T>
__device__ __forceinline__ void pack(const kw_pack_arguments &job) {
    const int64_t bands = kw_ceil_div(job.rows, KW_PACK_ROWS);
    for (int64_t e = grid_thread(); e < job.items * bands * job.columns; e += grid_threads()) {
        int64_t item = e;
        const int64_t column = take_digit(item, job.columns);
        const int64_t row = take_digit(item, bands) * KW_PACK_ROWS;
        T sums[KW_PACK_ROWS];
        sum_blocks(sums, job.from, item, row, 1, column);
        write_strided(static_cast<T *>(job.to) + (item * job.rows + row) * job.columns + column,
                      sums, job.columns, int(kw_min(KW_PACK_ROWS, job.rows - row)));
    }
}

} // namespace

#define KW_UNTILED_KERNEL(blocks) KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, blocks)

KW_UNTILED_KERNEL(3) kw_dots_f32(const __grid_constant__ kw_gpu_product product) {
    product.rows == 1 ? dots<float, 1>(product) : dots<float, KW_DOT_ROWS>(product);
}

KW_UNTILED_KERNEL(2) kw_dots_f64(const __grid_constant__ kw_gpu_product product) {
    product.rows == 1 ? dots<double, 1>(product) : dots<double, KW_DOT_ROWS>(product);
}

KW_UNTILED_KERNEL(3) kw_pack(const __grid_constant__ kw_pack_arguments job) {
    with_real<double>(job.type, [&](auto element) { pack<decltype(element)>(job); });
}
