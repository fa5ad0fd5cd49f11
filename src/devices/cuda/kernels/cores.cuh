/* The cores that products use in slab_nest.cuh: F16Core, F32Core and F64Core are the fastest that
 * the architecture has for each type. */
#ifndef KW_DEVICES_CUDA_KERNELS_CORES_CUH
#define KW_DEVICES_CUDA_KERNELS_CORES_CUH

#include "devices/cuda/kernels/tensor_nest.cuh"
#include "devices/cuda/kernels/wgmma.cuh"

/* Plain fused multiply-adds. A slab is stored depth by depth: with a row's depths adjacent, both
 * factors of every multiply-add would land in one bank of registers. */
template <class T, int BLOCK>
struct FmaCore {
    using Value = T;
    using Sum = T;
    static constexpr int THREADS = BLOCK, DEPTH = 16;
    static constexpr int ROWS = 8, COLUMNS = KW_TENSOR_TILE * KW_TENSOR_TILE / THREADS / ROWS;
    static constexpr bool DEPTH_CHUNKS = false, ROW_CHUNKS = true;
    /* Padding spreads a row's depths over the banks, where a slab has room for it. */
    static constexpr int PITCH = KW_TENSOR_TILE + (sizeof(T) == 4 ? 4 : 0);

    struct alignas(16) Quad {
        T values[4];
    };

    /* A warp is 8 x 4 lanes. Each lane shares its rows with lane ^ 1 and its columns with lane ^ 2,
     * which halves what a 16-byte load costs. */
    KW_DEVICE int row(int r) {
        return warp() % 2 * 64 + r / 4 * 32 + lane() / 2 % 8 * 4 + r % 4;
    }
    KW_DEVICE int column(int c) {
        return warp() / 2 * 4 * COLUMNS + c / 4 * 16 + (lane() / 16 * 2 + lane() % 2) * 4 + c % 4;
    }
    KW_DEVICE unsigned offset(int row, int depth) {
        return (depth * PITCH + row) * sizeof(T);
    }
    KW_DEVICE unsigned turned_offset(int row, int depth) {
        return offset(row, depth);
    }
    KW_DEVICE void publish() {}

    template <class Fetch>
    KW_DEVICE void multiply(T (&sums)[ROWS][COLUMNS], pipeline::Slab a, pipeline::Slab b, int,
                            Fetch fetch) {
        Quad x[2][ROWS / 4], y[2][COLUMNS / 4];
        const T *rows = &pipeline::shared<T>(a.address) + row(0);
        const T *columns = &pipeline::shared<T>(b.address) + column(0);
        const auto load = [&](int depth, int into) {
#pragma unroll
            for (int i = 0; i < ROWS / 4; i++)
                x[into][i] = *reinterpret_cast<const Quad *>(rows + depth * PITCH + 32 * i);
#pragma unroll
            for (int i = 0; i < COLUMNS / 4; i++)
                y[into][i] = *reinterpret_cast<const Quad *>(columns + depth * PITCH + 16 * i);
        };
        load(0, 0);
        fetch();
        /* Four depths at a time, so that the loop stays in the instruction cache. */
#pragma unroll 1
        for (int depth = 0; depth < DEPTH; depth += 4)
#pragma unroll
            for (int now = 0; now < 4; now++) {
                load((depth + now + 1) % DEPTH, 1 - now % 2);
#pragma unroll
                for (int r = 0; r < ROWS; r++)
#pragma unroll
                    for (int i = 0; i < COLUMNS; i++) {
                        const int c = r % 2 ? COLUMNS - 1 - i : i; /* each turn keeps one factor */
                        sums[r][c] = fma(x[now % 2][r / 4].values[r % 4],
                                         y[now % 2][c / 4].values[c % 4], sums[r][c]);
                    }
            }
    }
};

using F32Core = FmaCore<float, KW_TENSOR_THREADS>;

#if __CUDA_ARCH__ >= 800

/* The f64 tensor cores, which round as a chain of fused multiply-adds. A warp holds 64 x 32. */
struct F64Core : pipeline::Swizzled<double> {
    using Sum = double;
    static constexpr int THREADS = KW_F64_THREADS, ROWS = 8, COLUMNS = 8;

    KW_DEVICE int row(int r) {
        return warp() / 4 * 64 + tensor_row(r);
    }
    KW_DEVICE int column(int c) {
        return warp() % 4 * 32 + tensor_column(c);
    }

    /* Adds a 16 x 8 product, 4 deep, to two pairs of sums that lie eight rows apart. */
    KW_DEVICE void mma(double *upper, double *lower, const double *a, double b) {
#if __CUDA_ARCH__ >= 900
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
            "{%0, %1, %2, %3};"
            : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
            : "d"(a[0]), "d"(a[1]), "d"(b));
#else
#pragma unroll
        for (int half = 0; half < 2; half++) {
            double *pair = half ? lower : upper;
            asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                : "+d"(pair[0]), "+d"(pair[1])
                : "d"(a[half]), "d"(b));
        }
#endif
    }

    template <class Fetch>
    KW_DEVICE void multiply(double (&sums)[ROWS][COLUMNS], pipeline::Slab a, pipeline::Slab b, int,
                            Fetch fetch) {
        using namespace pipeline;
        /* Step s takes chunks s and s + 4: adjacent chunks of four rows would share banks. */
        const unsigned own = offset(lane() / 4, lane() % 4 / 2 * 8 + lane() % 2);
        a.address += warp() / 4 * 64 * ROW_BYTES;
        b.address += warp() % 4 * 32 * ROW_BYTES;
#pragma unroll
        for (int step = 0; step < DEPTH / 4; step++) {
            const auto load = [&](Slab slab, int i) {
                return shared<double>(slab.address + (own ^ step * CHUNK_BYTES) +
                                      8 * i * ROW_BYTES);
            };
            double x[ROWS], y[COLUMNS / 2];
#pragma unroll
            for (int c = 0; c < COLUMNS / 2; c++)
                y[c] = load(b, c);
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                x[r] = load(a, r);
#pragma unroll
            for (int r = 0; r < ROWS; r += 2)
#pragma unroll
                for (int c = 0; c < COLUMNS; c += 2)
                    mma(&sums[r][c], &sums[r + 1][c], &x[r], y[c / 2]);
            if (step == 0) fetch();
        }
    }
};

#else
using F64Core = FmaCore<double, KW_F64_THREADS>;
#endif

#ifdef KW_HAS_WGMMA

/* Hopper's wgmma: a warpgroup holds a tile, and its tensor cores read the slabs for themselves. A
 * block's second warpgroup, if it has one, holds the tile below. */
struct F16Core : pipeline::Swizzled<__half> {
    using Sum = float;
    static constexpr int THREADS = KW_TENSOR_THREADS, ROWS = 4, COLUMNS = 32;
    static constexpr int STEP_DEPTH = 16, STEPS = DEPTH / STEP_DEPTH;

    KW_DEVICE int row(int r) {
        return warp() / 4 * KW_TENSOR_TILE + r / 2 * 64 + warp() % 4 * 16 + tensor_row(r % 2);
    }
    KW_DEVICE int column(int c) {
        return tensor_column(c);
    }
    KW_DEVICE void publish() {
        wgmma::publish();
    }

    /* A square's descriptor holds, in chunks, its start and the distances to the next square and to
     * the next eight lines; and it names the 128-byte swizzle. */
    static constexpr int SQUARE = DEPTH * pipeline::SLAB_CHUNKS, EIGHT_LINES = SQUARE / 8;

    KW_DEVICE uint64_t describe(unsigned address, int chunks) {
        const unsigned low = ((address & 0x3FFFF) / 16 | SQUARE << 16) + chunks;
        return low | uint64_t(EIGHT_LINES) << 32 | 1ULL << 62;
    }

    /* Starts a 64 x 128 product, 16 deep, which adds to two rows of sums or else replaces them. */
    template <int A_TURNED, int B_TURNED>
    KW_DEVICE void mma(float *upper, float *lower, uint64_t a, uint64_t b, bool adds) {
#define PAIRS(c) "+f"(upper[c]), "+f"(upper[c + 1]), "+f"(lower[c]), "+f"(lower[c + 1])
#define EIGHT(c) PAIRS(c), PAIRS(c + 2), PAIRS(c + 4), PAIRS(c + 6)
        asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %66, 0;\n"
                     "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
                     "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
                     "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, "
                     "%31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, "
                     "%46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, "
                     "%61, %62, %63}, %64, %65, adds, 1, 1, %67, %68; }"
                     : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24)
                     : "l"(a), "l"(b), "r"(int(adds)), "n"(A_TURNED), "n"(B_TURNED));
#undef EIGHT
#undef PAIRS
    }

    /* Starts the products of two slabs' first COUNT steps, as one group. */
    template <int A_TURNED, int B_TURNED, int COUNT = STEPS>
    KW_DEVICE void start(float (&sums)[ROWS][COLUMNS], unsigned a, unsigned b, bool adds = true) {
        wgmma::open_group();
#pragma unroll
        for (int chunk = 0; chunk < 2 * COUNT; chunk += 2)
#pragma unroll
            for (int half = 0; half < 2; half++)
                mma<A_TURNED, B_TURNED>(
                    sums[2 * half], sums[2 * half + 1],
                    describe(a, half * SQUARE + chunk * (A_TURNED ? EIGHT_LINES : 1)),
                    describe(b, chunk * (B_TURNED ? EIGHT_LINES : 1)), adds || chunk > 0);
        wgmma::close_group();
    }

    KW_DEVICE void await(float (&sums)[ROWS][COLUMNS]) {
        wgmma::wait<0>();
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            wgmma::pin(sums[i / COLUMNS][i % COLUMNS]);
    }

    /* From the wait to the next slab, the multiprocessor's other block has the tensor cores. */
    template <class Fetch>
    KW_DEVICE void multiply(float (&sums)[ROWS][COLUMNS], pipeline::Slab a, pipeline::Slab b, int,
                            Fetch fetch) {
        const unsigned x = a.address, y = b.address;
        if (a.turned)
            b.turned ? start<1, 1>(sums, x, y) : start<1, 0>(sums, x, y);
        else
            b.turned ? start<0, 1>(sums, x, y) : start<0, 0>(sums, x, y);
        fetch();
        await(sums);
    }
};

#else
using F16Core = TensorCore;
#endif

#endif
