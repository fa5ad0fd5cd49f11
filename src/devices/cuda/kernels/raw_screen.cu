/* Scores a slice that has no sketch: for a few queries, it is quicker to code the points in
 * registers as they stream past. The work is in f32, so the points are of any type but f64. */
#include "devices/cuda/kernels/bounds.cuh"
#include "devices/cuda/kernels/sieve.cuh"
#include "devices/cuda/kernels/thin_nest.cuh"

namespace {

using namespace thin;
using Core = ThinCore<KW_RAW_ROWS>;
using Values = Run<float, KW_TENSOR_CHUNK>;

/* Rounds a chunk as kw_encode does, and adds the codes' squares to a sum. NaN becomes the least. */
__device__ __forceinline__ uint4 encode(const Values &values, const Values &centre, float gain,
                                        float &squares) {
    unsigned words[KW_TENSOR_CHUNK / 2];
#pragma unroll
    for (int i = 0; i < KW_TENSOR_CHUNK; i += 2) {
        const auto framed = [&](int c) {
            const float v = (values.elements[c] - centre.elements[c]) * gain;
            return fminf(fmaxf(v, -float(GREATEST_CODE)), float(GREATEST_CODE));
        };
        __half2 pair = __floats2half2_rn(framed(i), framed(i + 1));
        unsigned &bits = reinterpret_cast<unsigned &>(pair);
        asm("add.ftz.f16x2 %0, %0, %1;" : "+r"(bits) : "r"(0));
        const float2 codes = __half22float2(pair);
        squares = fmaf(codes.y, codes.y, fmaf(codes.x, codes.x, squares));
        words[i / 2] = bits;
    }
    return {words[0], words[1], words[2], words[3]};
}

/* A pair's score is bias + factor * the codes' product. */
struct Terms {
    float bias, factor;
};

/* Codes of zero may also stand for a point that is only tiny. */
__device__ __forceinline__ bool is_zero(const kw_matrix &base, int row) {
    bool all = true;
    visit_runs<4>(base, kw_matrix_row(&base, row), 0, 1, [&](double x, int64_t) { all &= x == 0; });
    return all;
}

/* docs/cuda.md derives these. The error is not measured, but is the most that rounding can make. */
__device__ Terms terms_of(const Round &round, int row, float summed_squares) {
    const int64_t columns = round.base.columns;
    const double slack = score_slack(columns) / 2, squares = summed_squares;
    const double length = sqrt(squares * (1 + slack));
    const double error = 0x1.01p-11 * length + 1.01 * sqrt(double(columns)) * LEAST_CODE;
    const bool may_be_clamped = length >= GREATEST_CODE;
    if (round.metric == KW_DOT)
        return {may_be_clamped ? INFINITY : point_bias(KW_DOT, columns, length * length, error), 1};
    if (round.metric != KW_COSINE)
        return {point_bias(round.metric, columns, squares * (1 - slack), error), 1};

    const double least = sqrt(squares * (1 - slack)), scale = round.frame.scales->scale;
    if (squares == 0 && is_zero(round.base, row)) return {point_bias(KW_COSINE, columns, 0, 0), 0};
    if (may_be_clamped || 4 * error > least) return {INFINITY, 0};
    const double turn = error / (least - error / 2), stretch = slack + 0x1p-23;
    return {
        point_bias(KW_COSINE, columns, scale * scale * (1 - 2 * stretch), scale * (turn + stretch)),
        float(scale / sqrt(squares))};
}

constexpr int SLAB_STEPS = 2, SLAB_CHUNKS = SLAB_STEPS * QUAD;

/* Some depths of the block's queries and of the centre. The next slab arrives while one is used. */
struct Slabs {
    struct alignas(16) Slab {
        uint4 codes[SLAB_STEPS][KW_RAW_ROWS][QUAD];
        Values centre[SLAB_CHUNKS];
    };
    const Round &round;
    DensePack queries;
    int first_place;
    Slab *slabs;
    int latest = 0;

    __device__ __forceinline__ void fetch(int depth) {
        const auto copy = [](void *to, const void *from, bool present) {
            pipeline::copy<uint4>(unsigned(__cvta_generic_to_shared(to)), from, present);
        };
        Slab &slab = slabs[latest ^= 1];
        const int own = threadIdx.x % SLAB_CHUNKS, chunk = depth + own;
        for (int row = threadIdx.x / SLAB_CHUNKS; row < KW_RAW_ROWS && is_used(row / 16 * 16);
             row += KW_THIN_THREADS / SLAB_CHUNKS)
            copy(&slab.codes[own / QUAD][row][own % QUAD],
                 queries.address(first_place + row, chunk), queries.has(first_place + row, chunk));
        if (const int half = threadIdx.x / SLAB_CHUNKS; half < 2)
            copy(&slab.centre[own].elements[4 * half],
                 round.frame.narrow_centre + chunk * KW_TENSOR_CHUNK + 4 * half,
                 chunk < queries.chunks);
    }

    __device__ bool is_used(int row) const {
        return first_place + row < queries.rows;
    }

    __device__ static void await() {
        if constexpr (pipeline::STAGES > 1) asm volatile("cp.async.wait_all;" ::: "memory");
    }

    /* The whole block takes the slabs in turn, and then from depth 0 again. */
    __device__ __forceinline__ const Slab &take(int depth) {
        await();
        __syncthreads();
        fetch(depth + SLAB_CHUNKS < queries.chunks ? depth + SLAB_CHUNKS : 0);
        return slabs[latest ^ 1];
    }
};

/* A warp's 32 points. A quad's lanes take a point of each band in turn, and lane t also owns the
 * quad's point of band t. */
struct Strip {
    const Round &round;
    int own_row;
    bool is_wanted;
    const char *rows[BANDS];
    float squares[BANDS] = {};

    __device__ __forceinline__ Strip(const Round &round, int first) : round(round) {
        const int position = first + tensor_row(lane() % QUAD);
        own_row = int(kw_shuffle_row(round.order, min(position, round.end - 1)));
        is_wanted = position < round.end && (!round.mask || round.mask[own_row]);
#pragma unroll
        for (int band = 0; band < BANDS; band++)
            rows[band] = kw_matrix_row(&round.base, __shfl_sync(ALL_LANES, own_row, band, QUAD));
    }

    template <class T, int COUNT>
    __device__ __forceinline__ void load(Values (&values)[COUNT][BANDS], int chunk) const {
        using Chunk = Run<T, KW_TENSOR_CHUNK>;
        const kw_matrix &base = round.base;
        const int last = (chunk | (QUAD - 1)) + (COUNT - 1) * QUAD;
        Chunk runs[BANDS * COUNT];
        if ((reinterpret_cast<uintptr_t>(base.data) | base.pitch) % alignof(Chunk) == 0 &&
            last < int(base.columns) / KW_TENSOR_CHUNK) {
#pragma unroll
            for (int i = 0; i < BANDS * COUNT; i++)
                runs[i] =
                    reinterpret_cast<const Chunk *>(rows[i / COUNT])[chunk + i % COUNT * QUAD];
        } else {
#pragma unroll
            for (int i = 0; i < BANDS * COUNT; i++) {
                const int first = (chunk + i % COUNT * QUAD) * KW_TENSOR_CHUNK;
                const T *from = reinterpret_cast<const T *>(rows[i / COUNT]) + first;
#pragma unroll
                for (int c = 0; c < KW_TENSOR_CHUNK; c++)
                    runs[i].elements[c] = first + c < int(base.columns) ? from[c] : T();
            }
        }
#pragma unroll
        for (int i = 0; i < BANDS * COUNT; i++)
#pragma unroll
            for (int c = 0; c < KW_TENSOR_CHUNK; c++)
                values[i % COUNT][i / COUNT].elements[c] = float(runs[i].elements[c]);
    }

    /* Asks L2 for a later slab of this lane's own point, or past its end, of the one a tile on. So
     * the memory stays busy while the warp computes. */
    __device__ __forceinline__ void fetch_ahead(int depth) const {
        constexpr int SLAB_COLUMNS = SLAB_CHUNKS * KW_TENSOR_CHUNK;
        const int size = int(kw_type_size(round.base.type)), columns = int(round.base.columns);
        int row = own_row, column = depth * KW_TENSOR_CHUNK + SLAB_COLUMNS;
        if (column >= columns) row += KW_TENSOR_TILE, column = 0;
        if (row >= round.base.rows || (row != own_row && round.order.step != 1)) return;
        const int end = min(column + SLAB_COLUMNS, columns) * size;
        for (int byte = column * size; byte < end; byte += LINE_BYTES)
            prefetch(kw_matrix_row(&round.base, row) + byte);
    }

    /* Takes COUNT chunks a lane, from `depth` on. */
    template <int COUNT>
    __device__ __forceinline__ void multiply(CoreSums<Core> &sums, Slabs &slabs, int depth,
                                             float gain) {
        const int own = lane() % QUAD;
        Values values[COUNT][BANDS];
        with_type(round.base.type, [&](auto element) {
            if constexpr (sizeof(element) < 8) load<decltype(element)>(values, depth + own);
        });
        fetch_ahead(depth);
        const Slabs::Slab &slab = slabs.take(depth);
#pragma unroll
        for (int step = 0; step < COUNT; step++) {
            const Values centre = slab.centre[step * QUAD + own];
            uint4 codes[BANDS];
#pragma unroll
            for (int band = 0; band < BANDS; band++)
                codes[band] = encode(values[step][band], centre, gain, squares[band]);
#pragma unroll
            for (int r = 0; r < Core::ROWS; r += 2)
                if (slabs.is_used(8 * r))
                    multiply_chunks(sums[r], sums[r + 1], slab.codes[step][tensor_row(r)][own],
                                    slab.codes[step][tensor_row(r + 1)][own], codes);
        }
    }

    __device__ __forceinline__ void score(CoreSums<Core> &sums) {
        float own_squares = 0;
#pragma unroll
        for (int band = 0; band < BANDS; band++) {
            for (int gap = 1; gap < QUAD; gap *= 2)
                squares[band] += __shfl_xor_sync(ALL_LANES, squares[band], gap);
            if (band == lane() % QUAD) own_squares = squares[band];
        }
        const Terms own = is_wanted ? terms_of(round, own_row, own_squares) : Terms{-INFINITY, 0};
#pragma unroll
        for (int c = 0; c < Core::COLUMNS; c++) {
            const int owner = tensor_column(c) % 8 * QUAD + c / 2;
            const float bias = __shfl_sync(ALL_LANES, own.bias, owner);
            const float factor = __shfl_sync(ALL_LANES, own.factor, owner);
#pragma unroll
            for (int r = 0; r < Core::ROWS; r++)
                sums[r][c] = fmaf(sums[r][c], factor, bias);
        }
    }
};

template <bool SCOUTS>
__device__ __forceinline__ void score_points(const Round &round) {
    const Item item(round, blockIdx.x * KW_RAW_ROWS, blockIdx.y);
    __shared__ Slabs::Slab memory[2];
    const DensePack queries = codes_of(round, round.query_codes, round.chosen_count);
    Slabs slabs = {round, queries, item.row, memory};
    slabs.fetch(0);
    const float gain = round.frame.scales->gain;
    finish<SCOUTS, Core>(round, item, [&](auto take) {
        for (int tile = 0; tile < item.tiles; tile++) {
            Strip strip(round, item.column_of(tile) + warp() * KW_WARP);
            CoreSums<Core> sums = {};
            int depth = 0;
#pragma unroll 1
            for (; depth + QUAD < queries.chunks; depth += SLAB_CHUNKS)
                strip.multiply<SLAB_STEPS>(sums, slabs, depth, gain);
            if (depth < queries.chunks) strip.multiply<1>(sums, slabs, depth, gain);
            strip.score(sums);
            take(sums, tile);
        }
    });
    Slabs::await();
}

} // namespace

KW_KERNEL __launch_bounds__(KW_THIN_THREADS, KW_RAW_BLOCKS)
    kw_screen_raw(const __grid_constant__ Round round) {
    score_points<false>(round);
}

KW_KERNEL __launch_bounds__(KW_THIN_THREADS, KW_RAW_BLOCKS)
    kw_scout_raw(const __grid_constant__ Round round) {
    score_points<true>(round);
}
