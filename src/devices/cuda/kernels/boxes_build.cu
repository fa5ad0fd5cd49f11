/* Puts points in spatial order, and fits boxes round them. Any order gives right answers; a good
 * one gives small boxes. */
#include "devices/cuda/kernels/boxes.cuh"

namespace {

using Order = kw_order_arguments;
constexpr int THREADS = KW_BOX_THREADS, WARPS = THREADS / KW_WARP, BINS = THREADS;

__device__ int row_at(const int32_t *rows, int position) {
    return rows ? rows[position] : position;
}

/* Steps by the golden section, so that the samples are even and follow no period of the data. */
__device__ int sample_of(int number, int count) {
    return int(__umulhi(unsigned(number) * 0x9E3779B9U, unsigned(count)));
}

template <int N>
__device__ __forceinline__ void read_column(double (&values)[N], const Order &order,
                                            const int (&rows)[N], int column) {
    with_type(order.points.type, [&](auto type) {
#pragma unroll
        for (int i = 0; i < N; i++)
            values[i] = widen(reinterpret_cast<const decltype(type) *>(
                kw_matrix_row(&order.points, rows[i]))[column]);
    });
    if (!order.by_direction) return;
#pragma unroll
    for (int i = 0; i < N; i++)
        values[i] = direction(values[i], length_of(order.points, rows[i]));
}

/* The column to sort some points by. Values are taken from one near their median, so that their
 * leading bits are worth most where the points will be cut. */
struct Axis {
    int column;
    double origin;

    __device__ int64_t key(double value) const {
        return ordered_bits(value - origin);
    }
};

/* The widest column of a sample, of which each lane brings a row. */
__device__ __forceinline__ Axis choose_axis(const Order &order, int row) {
    int widest = 0;
    double most = -1, own = 0;
    for (int column = 0; column < order.points.columns; column++) {
        double value[1];
        read_column(value, order, {row}, column);
        const double finite = isfinite(value[0]) ? value[0] : NAN;
        const double width = -warp_least(-finite) - warp_least(finite);
        if (width > most) widest = column, most = width, own = finite;
    }
    int lesser = 0;
#pragma unroll 8
    for (int other = 0; other < KW_WARP; other++)
        lesser += __shfl_sync(ALL_LANES, own, other) < own;
    const int miss = isnan(own) ? KW_WARP : abs(lesser - KW_WARP / 2);
    return {widest, __shfl_sync(ALL_LANES, own, warp_least(miss * KW_WARP + lane()) % KW_WARP)};
}

/* A bitonic network over each run of `length` keys, of which a thread has N in a row. */
template <class Key, int N>
__device__ __forceinline__ void sort_runs(Key (&keys)[N], int length, Key *space) {
    const int thread = threadIdx.x;
    for (int run = 2; run <= length; run *= 2) {
        const int falling = run & (length - 1); /* the bit of a position whose run falls */
        for (int gap = run / 2 / N; gap > 0; gap /= 2) {
            Key others[N];
            if (gap >= KW_WARP) {
                __syncthreads();
#pragma unroll
                for (int i = 0; i < N; i++)
                    space[i * THREADS + thread] = keys[i];
                __syncthreads();
#pragma unroll
                for (int i = 0; i < N; i++)
                    others[i] = space[i * THREADS + (thread ^ gap)];
            } else {
#pragma unroll
                for (int i = 0; i < N; i++)
                    others[i] = __shfl_xor_sync(ALL_LANES, keys[i], gap);
            }
            const bool keeps_less = !(thread & gap) == !(thread * N & falling);
#pragma unroll
            for (int i = 0; i < N; i++)
                keys[i] = (others[i] < keys[i]) == keeps_less ? others[i] : keys[i];
        }
#pragma unroll
        for (int gap = N / 2; gap > 0; gap /= 2) {
#pragma unroll
            for (int i = 0; i < N; i++) {
                if (i & gap || gap >= run) continue;
                const Key a = keys[i], b = keys[i | gap];
                if ((b < a) == !((thread * N + i) & falling)) keys[i] = b, keys[i | gap] = a;
            }
        }
    }
}

/* The block's tile, and the segment that holds it. */
struct Tile {
    int first, end, segment_first, segment_count;
    int32_t *counts;

    __device__ explicit Tile(const Order &order)
        : first(blockIdx.x * KW_BOX_TILE), end(min(first + KW_BOX_TILE, int(order.points.rows))),
          segment_first(first - first % order.segment),
          segment_count(min(order.segment, int(order.points.rows) - segment_first)),
          counts(order.counts + first / order.segment * BINS) {}

    __device__ int position(int i) const {
        return first + i * THREADS + threadIdx.x;
    }
};

constexpr int TILE_SHARE = KW_BOX_TILE / THREADS;

/* No two are equal, and equal points end up in the order of their rows. */
__device__ int64_t key_with_row(const Axis &axis, double value, int row) {
    return (axis.key(value) & -(int64_t(1) << KW_BOX_ROW_BITS)) | row;
}

template <class T>
__device__ __forceinline__ void store_point(const Order &order, int position, int row) {
    const kw_box_level &level = order.tree.levels[0];
    const int columns = order.tree.columns;
    T *values = static_cast<T *>(level.values) + (position - lane()) * columns + lane();
    bool is_number = row != KW_NO_ROW;
    const int source = is_number ? row : 0;
    const kw_length length = order.by_direction ? length_of(order.points, source) : kw_length{};
    for (int c = 0; c < columns; c++) {
        double value = element(order.points, source, c);
        if (order.by_direction) value = direction(value, length);
        values[c * KW_WARP] = T(value);
        is_number &= !isnan(value);
    }
    level.rows[position] = is_number ? row : KW_NO_ROW;
}

template <class T>
__device__ __forceinline__ void fit_box(const kw_box_fit_arguments &fit, int box) {
    const kw_box_level &level = fit.tree.levels[fit.level], &below = fit.tree.levels[fit.level - 1];
    const int columns = fit.tree.columns, sides = fit.level > 1 ? 2 : 1;
    int row = box < below.groups ? below.rows[box * KW_WARP + lane()] : KW_NO_ROW;
    if (fit.mask && row != KW_NO_ROW && !fit.mask[row]) row = KW_NO_ROW;
    const T *from = static_cast<const T *>(below.values) + box * columns * sides * KW_WARP + lane();
    T *to = static_cast<T *>(level.values) + box / KW_WARP * columns * 2 * KW_WARP + box % KW_WARP;
    for (int c = 0; c < columns; c++, from += sides * KW_WARP, to += 2 * KW_WARP) {
        const T low = warp_least(row == KW_NO_ROW ? T(INFINITY) : from[0]);
        const T high = -warp_least(row == KW_NO_ROW ? T(INFINITY) : -from[(sides - 1) * KW_WARP]);
        if (lane() == 0) to[0] = low, to[KW_WARP] = high;
    }
    row = warp_least(row);
    if (lane() == 0) level.rows[box] = row;
}

} // namespace

/* A block for each tile. A sorted sample of its segment marks off the bins, so they are about
 * equally full however the values are spread. */
KW_KERNEL __launch_bounds__(THREADS) kw_boxes_bin(const __grid_constant__ Order order) {
    __shared__ int64_t marks[BINS];
    __shared__ int counts[BINS];
    __shared__ Axis shared_axis;
    const Tile tile(order);
    const int sample =
        row_at(order.from, tile.segment_first + sample_of(threadIdx.x, tile.segment_count));
    int rows[TILE_SHARE];
#pragma unroll
    for (int i = 0; i < TILE_SHARE; i++)
        rows[i] = row_at(order.from, min(tile.position(i), tile.end - 1));
    if (warp() == 0) {
        const Axis chosen = choose_axis(order, sample);
        if (lane() == 0) shared_axis = chosen;
    }
    counts[threadIdx.x] = 0;
    __syncthreads();

    const Axis axis = shared_axis;
    double sampled[1], values[TILE_SHARE];
    read_column(sampled, order, {sample}, axis.column);
    read_column(values, order, rows, axis.column);
    int64_t mark[] = {key_with_row(axis, sampled[0], sample)};
    sort_runs(mark, BINS, marks);
    __syncthreads();
    marks[threadIdx.x] = mark[0];
    __syncthreads();

    unsigned tickets[TILE_SHARE];
#pragma unroll
    for (int i = 0; i < TILE_SHARE; i++) {
        const int64_t key = key_with_row(axis, values[i], rows[i]);
        int bin = 0;
#pragma unroll
        for (int step = BINS / 2; step > 0; step /= 2)
            bin += marks[bin + step] <= key ? step : 0;
        tickets[i] = bin;
    }
#pragma unroll
    for (int i = 0; i < TILE_SHARE; i++)
        if (tile.position(i) < tile.end) tickets[i] += atomicAdd(&counts[tickets[i]], 1) * BINS;
    __syncthreads();
    counts[threadIdx.x] = atomicAdd(&tile.counts[threadIdx.x], counts[threadIdx.x]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TILE_SHARE; i++)
        if (tile.position(i) < tile.end)
            order.tickets[tile.position(i)] = tickets[i] + counts[tickets[i] % BINS] * BINS;
}

/* A block for each tile moves its rows to their bins. */
KW_KERNEL __launch_bounds__(THREADS) kw_boxes_move(const __grid_constant__ Order order) {
    __shared__ int starts[BINS], totals[WARPS];
    const Tile tile(order);
    int rows[TILE_SHARE];
    unsigned tickets[TILE_SHARE];
#pragma unroll
    for (int i = 0; i < TILE_SHARE; i++) {
        const int position = min(tile.position(i), tile.end - 1);
        rows[i] = row_at(order.from, position);
        tickets[i] = order.tickets[position];
    }
    const int count = tile.counts[threadIdx.x];
    int sum = warp_running_sum(count);
    if (lane() == KW_WARP - 1) totals[warp()] = sum;
    __syncthreads();
    for (int earlier = 0; earlier < warp(); earlier++)
        sum += totals[earlier];
    starts[threadIdx.x] = tile.segment_first + sum - count;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TILE_SHARE; i++)
        if (tile.position(i) < tile.end)
            order.to[starts[tickets[i] % BINS] + tickets[i] / BINS] = rows[i];
}

/* A block for each chunk halves it at medians down to groups, and stores their points. */
KW_KERNEL __launch_bounds__(THREADS, 4) kw_boxes_halve(const __grid_constant__ Order order) {
    constexpr int SHARE = KW_BOX_CHUNK / THREADS;
    __shared__ int rows[KW_BOX_CHUNK], space[KW_BOX_CHUNK];
    __shared__ Axis axes[KW_BOX_CHUNK / KW_WARP / 2];
    const int first = blockIdx.x * KW_BOX_CHUNK, own = threadIdx.x * SHARE;
    const int count = min(KW_BOX_CHUNK, int(order.points.rows) - first);
    int own_rows[SHARE];
#pragma unroll
    for (int i = 0; i < SHARE; i++)
        rows[own + i] = own_rows[i] = row_at(order.from, first + min(own + i, count - 1));
    __syncthreads();

    for (int length = KW_BOX_CHUNK; length > KW_WARP; length /= 2) {
        for (int run = warp(); run * length < count; run += WARPS) {
            const int sample = sample_of(lane(), min(length, count - run * length));
            const Axis chosen = choose_axis(order, rows[run * length + sample]);
            if (lane() == 0) axes[run] = chosen;
        }
        __syncthreads();
        const Axis axis = axes[min(own, count - 1) / length];
        double values[SHARE];
        read_column(values, order, own_rows, axis.column);
        int keys[SHARE]; /* leading bits, then the position, which keeps the padding last */
#pragma unroll
        for (int i = 0; i < SHARE; i++) {
            const int leading = own + i < count ? int(axis.key(values[i]) >> 32) : INT32_MAX;
            keys[i] = (leading & -KW_BOX_CHUNK) | (own + i);
        }
        sort_runs(keys, length, space);
#pragma unroll
        for (int i = 0; i < SHARE; i++)
            own_rows[i] = rows[keys[i] & (KW_BOX_CHUNK - 1)];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < SHARE; i++)
            rows[own + i] = own_rows[i];
        __syncthreads();
    }

    for (int i = threadIdx.x; i - lane() < count; i += THREADS) {
        const int row = i < count ? rows[i] : KW_NO_ROW;
        if (order.tree.type == KW_F64)
            store_point<double>(order, first + i, row);
        else
            store_point<float>(order, first + i, row);
    }
}

/* A warp for each entry of the level's groups. */
KW_KERNEL kw_boxes_fit(const __grid_constant__ kw_box_fit_arguments fit) {
    const int box = int(grid_thread() / KW_WARP);
    if (fit.tree.type == KW_F64)
        fit_box<double>(fit, box);
    else
        fit_box<float>(fit, box);
}
