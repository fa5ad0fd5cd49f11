/* Lists the pairs of a slice that the tensor cores cannot rule out. */
#include "devices/cuda/kernels/bounds.cuh"
#include "devices/cuda/kernels/round.cuh"
#include "devices/cuda/kernels/tensor_nest.cuh"

namespace {

struct alignas(8) Survivor {
    float score;
    uint32_t place; /* the thread's row, above the position */
};

/* A place in a list costs a round trip to L2, so each thread holds its survivors back, in local
 * memory, and then claims several places at once. */
constexpr int CLAIMS = 4, HELD = 2 * CLAIMS;

/* Returns a bit for each of the thread's rows whose list has overflowed. */
__device__ __noinline__ unsigned list_survivors(const Round &round, int first_query,
                                                const Survivor *survivors, int count) {
    unsigned overflowed = 0;
    for (int first = 0; first < count; first += CLAIMS) {
        Survivor batch[CLAIMS];
        int places[CLAIMS];
#pragma unroll
        for (int i = 0; i < CLAIMS; i++)
            batch[i] = survivors[min(first + i, count - 1)];
        const auto row = [&](int i) { return int(batch[i].place >> KW_POSITION_BITS); };
#pragma unroll
        for (int i = 0; i < CLAIMS; i++)
            if (first + i < count) places[i] = claim_place(round, first_query + tensor_row(row(i)));
#pragma unroll
        for (int i = 0; i < CLAIMS; i++)
            if (first + i < count &&
                !fill_place(round, first_query + tensor_row(row(i)), places[i], -batch[i].score,
                            batch[i].place % (1 << KW_POSITION_BITS)))
                overflowed |= 1 << row(i);
    }
    return overflowed;
}

struct ScreenFinish {
    const Round &round;
    Survivor *survivors;
    int first_query; /* the warp's */
    int held = 0;
    unsigned overflowed = 0;
    float thresholds[TENSOR_ROWS];
    float next_biases[2]; /* of this lane's two columns of the warp's next tile */

    __device__ __forceinline__ ScreenFinish(const Round &round, Survivor *survivors, int row,
                                            int column)
        : round(round), survivors(survivors), first_query(row + tensor_warp_row()) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int query = first_query + half * KW_WARP + lane();
            const float own = query < round.chosen_count
                                  ? query_threshold(round, query, worst_key(round, query))
                                  : NAN;
#pragma unroll
            for (int r = 0; r < TENSOR_ROWS / 2; r++)
                thresholds[half * TENSOR_ROWS / 2 + r] = __shfl_sync(ALL_LANES, own, tensor_row(r));
        }
        load_biases(column + tensor_warp_column());
    }

    __device__ __forceinline__ void load_biases(int column) {
#pragma unroll
        for (int i = 0; i < 2; i++) {
            const int position = column + 2 * lane() + i;
            next_biases[i] = position < round.end ? __ldg(&round.biases[position]) : -INFINITY;
        }
    }

    __device__ __forceinline__ void start(TensorSums &sums, int column) {
#pragma unroll
        for (int c = 0; c < TENSOR_COLUMNS; c++) {
            const float bias = __shfl_sync(ALL_LANES, next_biases[c % 2], tensor_column(c) / 2);
#pragma unroll
            for (int r = 0; r < TENSOR_ROWS; r++)
                sums[r][c] = bias;
        }
        load_biases(column + KW_TENSOR_TILE);
    }

    __device__ __forceinline__ void end(TensorSums &sums, int column) {
        float best[TENSOR_ROWS];
        bool any = false;
#pragma unroll
        for (int r = 0; r < TENSOR_ROWS; r++) {
            best[r] = sums[r][0];
#pragma unroll
            for (int c = 1; c < TENSOR_COLUMNS; c++)
                best[r] = fmaxf(best[r], sums[r][c]);
            any |= best[r] >= thresholds[r];
        }
        if (!__any_sync(ALL_LANES, any)) return;

#pragma unroll
        for (int r = 0; r < TENSOR_ROWS; r++) {
            if (!(best[r] >= thresholds[r])) continue;
            if (held > HELD) flush();
#pragma unroll
            for (int c = 0; c < TENSOR_COLUMNS; c++)
                if (sums[r][c] >= thresholds[r])
                    survivors[held++] = {
                        sums[r][c], uint32_t((r << KW_POSITION_BITS) + column + tensor_column(c))};
        }
        if (!__any_sync(ALL_LANES, held >= CLAIMS)) return;
        flush();
#pragma unroll
        for (int r = 0; r < TENSOR_ROWS; r++)
            if (overflowed >> r & 1) thresholds[r] = NAN;
    }

    __device__ __forceinline__ void flush() {
        overflowed |= list_survivors(round, first_query, survivors, held);
        held = 0;
    }
};

} // namespace

KW_KERNEL __launch_bounds__(KW_TENSOR_THREADS, KW_NEST_BLOCKS)
    kw_screen(const __grid_constant__ Round round) {
    const int row = blockIdx.x * KW_TENSOR_TILE, column = round.first + blockIdx.y * round.span;
    const int tiles = int(kw_ceil_div(min(round.span, round.end - column), KW_TENSOR_TILE));
    const int chunks = kw_code_chunks(round.base.columns);
    const DensePack queries = {static_cast<const uint4 *>(round.query_codes), round.chosen_count,
                               chunks};
    const DensePack base = {static_cast<const uint4 *>(round.base_codes), round.end, chunks};

    Survivor survivors[HELD + TENSOR_COLUMNS];
    ScreenFinish finish(round, survivors, row, column);
    tensor_nest(queries, base, finish, row, column, tiles, chunks);
    finish.flush();
}
