/* Convolution and its filters' gradient: products whose pack gathers patches from the images. */
#include "devices/cuda/kernels/tile.cuh"

namespace {

constexpr int TILE = KW_TENSOR_TILE;

/* Divides numbers under 2^31 by a multiplication. */
struct Divisor {
    unsigned value, shift, factor;

    __device__ __forceinline__ explicit Divisor(int64_t divisor)
        : value(max(1, int(divisor))), shift(32 - __clz(value - 1)),
          factor((uint64_t((1U << shift) - value) << 32) / value + 1) {}

    /* Takes the last digit, in this base, off `number`. */
    __device__ __forceinline__ unsigned take_digit(unsigned &number) const {
        const unsigned whole = number;
        number = (__umulhi(whole, factor) + whole) >> shift;
        return whole - number * value;
    }
};

/* A patch's corner in the images, or a tap's place in a patch. The two add up to an element. */
struct alignas(16) Site {
    uint64_t place; /* in elements */
    unsigned y, x;
};

/* Stays outside the images, whatever site is added to it. */
constexpr unsigned NOWHERE = unsigned(-KW_LONGEST_SIDE);

__device__ __forceinline__ Site site_of(const kw_patches &p, kw_pixel pixel, unsigned channel) {
    const uint64_t place = (uint64_t(pixel.image) * p.size.y + pixel.y) * p.size.x + pixel.x;
    return {place * p.channels + channel,
            unsigned(kw_clamp(pixel.y, -KW_LONGEST_SIDE, KW_LONGEST_SIDE - 1)),
            unsigned(kw_clamp(pixel.x, -KW_LONGEST_SIDE, KW_LONGEST_SIDE - 1))};
}

/* Locates a column of the patches. */
struct Taps {
    const kw_patches &patches;
    Divisor channels, width;

    __device__ __forceinline__ explicit Taps(const kw_patches &p)
        : patches(p), channels(p.channels), width(p.taps.x) {}

    __device__ __forceinline__ Site operator()(unsigned column) const {
        const unsigned channel = channels.take_digit(column), x = width.take_digit(column);
        return site_of(patches, {0, column, x}, channel);
    }
};

/* Locates a row of unpooled patches, counting on from row `first` in 32 bits. */
struct Positions {
    const kw_patches &patches;
    kw_pixel start;
    Divisor width, height;

    __device__ __forceinline__ Positions(const kw_patches &p, int64_t first)
        : patches(p), start(kw_window_pixel(&p, first)), width(p.windows.x), height(p.windows.y) {}

    __device__ __forceinline__ Site operator()(unsigned row) const {
        const kw_patches &p = patches;
        row += unsigned(start.x);
        const int64_t x = width.take_digit(row) * p.stride.x + p.origin.x;
        row += unsigned(start.y);
        const int64_t y = height.take_digit(row) * p.stride.y + p.origin.y;
        return site_of(p, {start.image + row, y, x}, 0);
    }
};

/* The matrix of patches or its transpose: `rows` holds the sites of the tile's rows, in shared
 * memory, and `locate(depth)` gives that of a depth. */
template <class Value, class Locate>
struct PatchPack {
    const Site *rows;
    Locate locate;
    int depths;
    bool along_rows, chunked, computed;

    __device__ __forceinline__ PatchPack(const kw_patches &p, const Site *rows, Locate locate,
                                         int depths, bool along_rows)
        : rows(rows), locate(locate), depths(depths), along_rows(along_rows),
          chunked((p.channels * sizeof(Value) | uintptr_t(p.images)) % KW_CHUNK_BYTES == 0),
          computed(sizeof(Value) == 8 && p.type != KW_F64) {}

    template <class T>
    struct Cursor {
        const kw_patches &patches;
        const Site *rows;
        Site own;

        __device__ bool has(int i) const {
            const Site row = rows[i];
            return (row.y + own.y < unsigned(patches.size.y)) &
                   (row.x + own.x < unsigned(patches.size.x));
        }
        __device__ const T *address(int i) const {
            return reinterpret_cast<const T *>(patches.images) + own.place + rows[i].place;
        }
    };

    template <class T = Value>
    __device__ __forceinline__ Cursor<T> at(int row, int depth) const {
        Site own = locate(depth);
        if (depth >= depths) own.y = NOWHERE;
        return {locate.patches, rows + row, own};
    }

    template <int N>
    __device__ __forceinline__ void compute(Value (&values)[N], int row, int step,
                                            int depth) const {
        with_real<float>(locate.patches.type, [&](auto zero) {
            const auto cursor = at<decltype(zero)>(row, depth);
#pragma unroll
            for (int i = 0; i < N; i++)
                values[i] = Value(cursor.has(i * step) ? __ldg(cursor.address(i * step)) : zero);
        });
    }
};

template <class T>
__device__ __forceinline__ T larger(T a, T b) {
    return a > b || a != a ? a : b;
}

/* A block takes some pooling windows and a tile of filters. In the finish, a thread goes down the
 * rows for one filter. */
template <class Core>
__device__ __forceinline__ void convolve(const kw_convolve_arguments &arguments) {
    using Sum = typename Core::Sum;
    __shared__ Site corners[TILE];
    __shared__ int64_t outs[TILE]; /* where the window goes that a row completes, or -1 */

    const kw_conv_job &job = arguments.job;
    const kw_patches &p = job.patches;
    const int depths = int(kw_patch_columns(&p)), own = threadIdx.x;
    const unsigned filter_tiles = kw_ceil_div(job.filter_count, TILE);
    const int64_t first_filter = int64_t(blockIdx.x % filter_tiles) * TILE;
    const int64_t members = p.pool.y * p.pool.x, span = kw_block_windows(&p) * members;
    const int64_t first = blockIdx.x / filter_tiles * span;
    const int64_t end = kw_min(first + span, kw_patch_rows(&p));

    const StridedPack<typename Core::Value> filters(arguments.filters, 0, first_filter, 0, depths);
    const PatchPack<typename Core::Value, Taps> patches(p, corners, Taps(p), depths, false);

    const int64_t filter = first_filter + own;
    Sum bias[1] = {}, best = -INFINITY;
    if (job.bias && own < filters.rows)
        add_strided<double>(bias, Sum(1), job.bias + filter * kw_float_size(job.bias_type),
                            job.bias_type, 0, 1);

    const auto finish = [&](const auto &band, int top) {
        if (own >= filters.rows) return;
        with_real<Sum>(job.out_type, [&](auto element) {
            using Element = decltype(element);
            constexpr int N = 8; /* rows that are read together */
#pragma unroll 1
            for (int r = 0; r < band.ROWS; r += N) {
                Sum sums[N];
                int64_t to[N];
#pragma unroll
                for (int i = 0; i < N; i++)
                    sums[i] = band.sums[r + i][own] + bias[0], to[i] = outs[top + r + i];
#pragma unroll
                for (int i = 0; i < N; i++) {
                    best = larger(best, sums[i]);
                    if (to[i] < 0) continue;
                    reinterpret_cast<Element *>(job.out)[to[i] + filter] =
                        Element(job.relu && best < 0 ? 0 : best);
                    best = -INFINITY;
                }
            }
        });
    };

#pragma unroll 1
    for (int64_t top = first; top < end; top += TILE) {
        if (own < TILE) {
            const int64_t row = top + own;
            const kw_pixel to = kw_window_pixel(&p, row / members), &by = job.out_strides;
            const bool completes = row < end && row % members == members - 1;
            outs[own] = completes ? to.image * by.image + to.y * by.y + to.x * by.x : -1;
            corners[own] = site_of(p, kw_patch_corner(&p, row), 0);
            if (row >= end) corners[own].y = NOWHERE;
        }
        __syncthreads();
        multiply_tile<Core>(patches, filters, int(kw_min(TILE, end - top)), depths, finish);
        __syncthreads();
    }
}

/* The tile's columns are taps, and its depths are the filter's positions. */
template <class Core>
__device__ __forceinline__ void filter_gradient(const kw_gpu_product &product) {
    __shared__ Site taps[TILE];
    const kw_patches &p = product.patches;
    const ProductTile at(product);
    if (threadIdx.x < TILE) {
        const int64_t column = at.column + threadIdx.x;
        taps[threadIdx.x] = Taps(p)(unsigned(column));
        if (column >= product.n) taps[threadIdx.x].y = NOWHERE;
    }
    __syncthreads();
    at.multiply<Core>(product, PatchPack<typename Core::Value, Positions>(
                                   p, taps, Positions(p, at.depth), at.depths, true));
}

} // namespace

KW_TILE_KERNEL(F16Core) kw_convolve_f16(const __grid_constant__ kw_convolve_arguments arguments) {
    convolve<F16Core>(arguments);
}

KW_TILE_KERNEL(F32Core) kw_convolve_f32(const __grid_constant__ kw_convolve_arguments arguments) {
    convolve<F32Core>(arguments);
}

KW_TILE_KERNEL(F64Core) kw_convolve_f64(const __grid_constant__ kw_convolve_arguments arguments) {
    convolve<F64Core>(arguments);
}

KW_TILE_KERNEL(F16Core) kw_filter_gradient_f16(const __grid_constant__ kw_gpu_product product) {
    filter_gradient<F16Core>(product);
}

KW_TILE_KERNEL(F32Core) kw_filter_gradient_f32(const __grid_constant__ kw_gpu_product product) {
    filter_gradient<F32Core>(product);
}

KW_TILE_KERNEL(F64Core) kw_filter_gradient_f64(const __grid_constant__ kw_gpu_product product) {
    filter_gradient<F64Core>(product);
}
