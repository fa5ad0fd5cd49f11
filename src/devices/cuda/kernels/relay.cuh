/* The reference's keys of one query and a point for each lane of a warp, all of f32. A lane that
 * read its own point would touch a line of the cache for every few columns. So the warp reads
 * each point's next line together, and hands them out through shared memory. */
#ifndef KW_DEVICES_CUDA_KERNELS_RELAY_CUH
#define KW_DEVICES_CUDA_KERNELS_RELAY_CUH

#include "devices/cuda/kernels/exact.cuh"
#include "devices/cuda/kernels/search.h"

/* A warp's own, in shared memory. */
struct alignas(16) Relay {
    const float *points[KW_WARP];
    double query[KW_WARP];
    float values[KW_WARP][KW_WARP + 4]; /* the padding spreads the points over the banks */

    /* As exact_key. The whole warp calls it, with one query. */
    __device__ __forceinline__ double key(const kw_round_arguments &round, int query_row, int row) {
        constexpr int LINES_AHEAD = 4;
        const int columns = int(round.base.columns);
        const auto q_row =
            reinterpret_cast<const float *>(kw_matrix_row(&round.queries, query_row));
        const char *x_row = kw_matrix_row(&round.base, row);
        const auto ask_for = [&](int line) {
            if (!round.reads_ahead || line * KW_WARP >= columns) return;
            prefetch(x_row + int64_t(line) * LINE_BYTES);
            prefetch(reinterpret_cast<const char *>(q_row + line * KW_WARP));
        };
        points[lane()] = reinterpret_cast<const float *>(x_row);
        __syncwarp();

        float q, x[KW_WARP];
        const auto load = [&](int first) {
            const int column = min(first + lane(), columns - 1);
            q = __ldg(q_row + column);
#pragma unroll
            for (int i = 0; i < KW_WARP; i++)
                x[i] = __ldg(points[i] + column);
        };
        load(0);
        for (int line = 1; line <= LINES_AHEAD; line++)
            ask_for(line);

        PairSums sums;
#pragma unroll 1
        for (int first = 0; first < columns; first += KW_WARP) {
            /* Zeros change no sum: no product of f32 underflows, so none is -0. */
            const bool exists = first + lane() < columns;
            query[lane()] = exists ? q : 0;
#pragma unroll
            for (int i = 0; i < KW_WARP; i++)
                values[i][lane()] = exists ? x[i] : 0;
            __syncwarp();
            if (first + KW_WARP < columns) load(first + KW_WARP);
            ask_for(first / KW_WARP + 1 + LINES_AHEAD);
            sums.fold(round.metric, query, values[lane()], KW_WARP);
            __syncwarp();
        }
        return sums.key(round.metric);
    }
};

static_assert(sizeof(Relay) == KW_RELAY_BYTES);

#endif
