/* Scores a slice of a sketch, on any of three nests. */
#include "devices/cuda/kernels/hopper_nest.cuh"
#include "devices/cuda/kernels/sieve.cuh"
#include "devices/cuda/kernels/thin_nest.cuh"

namespace {

/* `multiply(start, end)` runs the nest. A tile's biases load while its products are summed. */
template <bool SCOUTS, class Core, class Multiply>
__device__ __forceinline__ void score_codes(const Round &round, const Item &item,
                                            Multiply multiply) {
    finish<SCOUTS, Core>(round, item, [&](auto take) {
        float2 biases[Core::COLUMNS / 2];
        const auto start = [&](int tile) {
            const float *own = round.biases + item.column_of(tile) + Core::column(0);
#pragma unroll
            for (int c = 0; c < Core::COLUMNS; c += 2)
                biases[c / 2] = __ldg(
                    reinterpret_cast<const float2 *>(own + (Core::column(c) - Core::column(0))));
        };
        multiply(start, [&](CoreSums<Core> &sums, int tile) {
#pragma unroll
            for (int c = 0; c < Core::COLUMNS; c += 2)
#pragma unroll
                for (int r = 0; r < Core::ROWS; r++)
                    sums[r][c] += biases[c / 2].x, sums[r][c + 1] += biases[c / 2].y;
            take(sums, tile);
        });
    });
}

template <bool SCOUTS>
__device__ __forceinline__ void on_tensor_nest(const Round &round) {
    const Item item(round, blockIdx.x * KW_TENSOR_TILE, blockIdx.y);
    const DensePack queries = codes_of(round, round.query_codes, round.chosen_count);
    const DensePack base = codes_of(round, round.base_codes, round.end);
    score_codes<SCOUTS, TensorCore>(round, item, [&](auto start, auto end) {
        tensor_nest(queries, base, item.row, item.column, item.tiles, base.chunks, start, end);
    });
}

template <bool SCOUTS>
__device__ __forceinline__ void on_thin_nest(const Round &round) {
    const Item item(round, 0, blockIdx.y);
    const DensePack queries = codes_of(round, round.query_codes, round.chosen_count);
    const DensePack base = codes_of(round, round.base_codes, round.end);
    score_codes<SCOUTS, ThinCore<KW_THIN_ROWS>>(round, item, [&](auto start, auto end) {
        thin_nest(queries, base, item.column, item.tiles, start, end);
    });
}

} // namespace

KW_KERNEL __launch_bounds__(KW_TENSOR_THREADS, KW_NEST_BLOCKS)
    kw_screen_tensor(const __grid_constant__ Round round) {
    on_tensor_nest<false>(round);
}

KW_KERNEL __launch_bounds__(KW_TENSOR_THREADS, KW_NEST_BLOCKS)
    kw_scout_tensor(const __grid_constant__ Round round) {
    on_tensor_nest<true>(round);
}

KW_KERNEL __launch_bounds__(KW_THIN_THREADS, KW_THIN_BLOCKS)
    kw_screen_thin(const __grid_constant__ Round round) {
    on_thin_nest<false>(round);
}

KW_KERNEL __launch_bounds__(KW_THIN_THREADS, KW_THIN_BLOCKS)
    kw_scout_thin(const __grid_constant__ Round round) {
    on_thin_nest<true>(round);
}

#ifdef KW_HAS_WGMMA

/* Items go down the places first, so that those in flight share their positions in L2. */
template <bool SCOUTS>
KW_DEVICE void on_hopper_nest(const kw_hopper_round &job) {
    const Round &round = job.round;
    const int down = (round.chosen_count + KW_HOPPER_ROWS - 1) / KW_HOPPER_ROWS;
    const int across = (round.end - round.first + round.span - 1) / round.span;
    hopper_nest(
        down * across, int(round.base.columns),
        [&](int number) { return Item(round, number % down * KW_HOPPER_ROWS, number / down); },
        hopper::MappedRows{job.query_codes}, hopper::MappedColumns{job.base_codes},
        [&](const Item &item, auto multiply) {
            score_codes<SCOUTS, F16Core>(round, item, multiply);
        });
}

KW_HOPPER_KERNEL kw_screen_hopper(const __grid_constant__ kw_hopper_round job) {
    on_hopper_nest<false>(job);
}

KW_HOPPER_KERNEL kw_scout_hopper(const __grid_constant__ kw_hopper_round job) {
    on_hopper_nest<true>(job);
}

#endif
