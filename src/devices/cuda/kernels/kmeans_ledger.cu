/* Keeps the clusters' running sums. Their atomics come in any order, so only exact sums are used.
 */
#include "devices/cuda/kernels/elements.cuh"
#include "devices/cuda/kernels/kmeans_ledger.cuh"

namespace {

using Booking = kw_book_arguments;

struct Mover {
    int row, cluster;
};

constexpr int WARPS = KW_FLAT_THREADS / KW_WARP, BATCH = 4; /* of rows in flight */

/* The last one that starts no later. The warp searches 32 ways at a time. */
__device__ int cluster_at(const Booking &job, int64_t place) {
    int low = 0;
    for (int count = job.k; count > 1;) {
        const int step = (count - 1) / KW_WARP + 1, probe = lane() * step;
        const bool is_begun = probe < count && job.starts[low + probe] <= place;
        const int skipped = (__popc(__ballot_sync(ALL_LANES, is_begun)) - 1) * step;
        low += skipped;
        count = min(step, count - skipped);
    }
    return low;
}

/* The block lists those of its places that have moved, in order, and returns their number. */
__device__ __forceinline__ int find_movers(const Booking &job, Mover *movers) {
    constexpr int STEPS = KW_BOOKED_PLACES / KW_FLAT_THREADS;
    __shared__ int counts[WARPS];
    const int64_t first = grid_thread() / KW_WARP * STEPS * KW_WARP, n = job.points.rows;
    unsigned rows[STEPS], moved[STEPS];
#pragma unroll
    for (int i = 0; i < STEPS; i++)
        rows[i] = job.members[kw_min(first + i * KW_WARP + lane(), n - 1)];
    int cluster = cluster_at(job, first), count = 0;
#pragma unroll
    for (int i = 0; i < STEPS; i++)
        moved[i] = job.moved ? __ldg(job.moved + rows[i] / 32) >> rows[i] % 32 & 1 : 1;
#pragma unroll
    for (int i = 0; i < STEPS; i++) {
        moved[i] = __ballot_sync(ALL_LANES, moved[i] && first + i * KW_WARP + lane() < n);
        count += __popc(moved[i]);
    }
    if (lane() == 0) counts[warp()] = count;
    __syncthreads();
    int next = warp_sum(lane() < warp() ? counts[lane()] : 0);
#pragma unroll
    for (int i = 0; i < STEPS; next += __popc(moved[i++])) {
        if (!(moved[i] >> lane() & 1)) continue;
        while (__ldg(job.starts + cluster + 1) <= first + i * KW_WARP + lane())
            cluster++;
        movers[next + __popc(moved[i] & ((1U << lane()) - 1))] = {int(rows[i]), cluster};
    }
    __syncthreads();
    return warp_sum(lane() < WARPS ? counts[lane()] : 0);
}

/* What some movers bring to one column of one cluster. */
struct Entry {
    double sum = 0, magnitude = 0;
    uint32_t grain = 0;

    __device__ __forceinline__ void add(float x) {
        sum += x;
        magnitude += fabs(double(x));
        grain = max(grain, grain_key(x));
    }
    /* A loss leaves the grain, which may then be finer than it need be. */
    __device__ __forceinline__ void book(const Booking &job, int64_t entry) const {
        atomicAdd(job.ledger.sums + entry, job.are_gains ? sum : -sum);
        atomicAdd(job.ledger.magnitudes + entry, job.are_gains ? magnitude : -magnitude);
        if (job.are_gains) atomicMax(job.ledger.grains + entry, grain);
    }
};

/* A lane takes columns a warp apart, so that each atomic of the warp falls on whole lines. */
template <class T>
__device__ __forceinline__ void book(const Booking &job, const Mover *movers, int count,
                                     int column) {
    constexpr int OWN = KW_BOOKED_COLUMNS / KW_WARP;
    const int left = int(kw_min(job.points.columns - column, KW_BOOKED_COLUMNS));
#pragma unroll 1
    for (int next = 0; next < count;) {
        const int cluster = movers[next].cluster;
        Entry entries[OWN];
#pragma unroll 1
        for (int taken = BATCH; taken == BATCH; next += taken) {
            T values[BATCH][OWN] = {};
            taken = 0;
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const Mover mover = movers[min(next + i, count - 1)];
                const bool is_own = next + i < count && mover.cluster == cluster;
                const T *row =
                    reinterpret_cast<const T *>(kw_matrix_row(&job.points, mover.row)) + column;
#pragma unroll
                for (int c = 0; c < OWN; c++)
                    if (is_own && c * KW_WARP < left) values[i][c] = row[c * KW_WARP];
                taken += is_own;
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++)
#pragma unroll
                for (int c = 0; c < OWN; c++)
                    entries[c].add(float(values[i][c]));
        }
#pragma unroll
        for (int c = 0; c < OWN; c++)
            if (c * KW_WARP < left)
                entries[c].book(job, cluster * job.points.columns + column + c * KW_WARP);
    }
}

} // namespace

/* A block for each KW_BOOKED_PLACES of the list, and along y for each KW_BOOKED_COLUMNS. Its warps
 * share out the movers, since those crowd into the clusters that grow or shrink. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, 4)
    kw_kmeans_book(const __grid_constant__ Booking job) {
    __shared__ Mover movers[KW_BOOKED_PLACES];
    if (job.course->halted) return;
    const int count = find_movers(job, movers);
    const int share = ((count - 1) / (WARPS * BATCH) + 1) * BATCH, first = warp() * share;
    with_type(job.points.type, [&](auto element) {
        if constexpr (sizeof element < sizeof(double))
            book<decltype(element)>(job, movers + first, min(share, count - first),
                                    blockIdx.y * KW_BOOKED_COLUMNS + lane());
    });
}
