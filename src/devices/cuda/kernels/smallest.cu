/* Keeps the k least of a row's values in a sorted list, for any k. A block holds those that beat
 * the list's last, and merges them in whenever it has enough. */
#include "devices/cuda/kernels/totals.cuh"

namespace {

constexpr int THREADS = KW_FLAT_THREADS, LOADS = 2, STEP = LOADS * THREADS, CAPACITY = 2 * STEP;

struct Held {
    kw_total entries[CAPACITY];
    int64_t places[CAPACITY];
    int count;
};

template <class T>
struct List {
    T *values;
    int64_t *columns;

    __device__ kw_total operator[](int64_t place) const {
        return {values[place], columns[place]};
    }
    __device__ void set(int64_t place, kw_total entry) const {
        values[place] = T(entry.value);
        columns[place] = entry.column;
    }
};

template <class Sorted>
__device__ int64_t count_preceding(const Sorted &sorted, int64_t count, kw_total entry) {
    int64_t low = 0;
    while (low < count) {
        const int64_t middle = (low + count) / 2;
        if (precedes(sorted[middle], entry))
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* A bitonic network whose comparisons all point one way, so that it needs no padding. */
__device__ void sort(kw_total *entries, int count) {
    for (int size = 2; size < 2 * count; size *= 2)
        for (int half = size / 2; half > 0; half /= 2) {
            for (int pair = threadIdx.x; pair < count; pair += THREADS) {
                const int low = 2 * pair - (pair & (half - 1));
                const int high = low ^ (2 * half == size ? size - 1 : half);
                if (high >= count) continue;
                const kw_total a = entries[low], b = entries[high];
                if (precedes(b, a)) entries[low] = b, entries[high] = a;
            }
            __syncthreads();
        }
}

/* In place: the list's entries move back, the last first, and the new ones fill the gaps. */
template <class T>
__device__ void merge_held(const List<T> &list, int64_t k, Held &held, int count) {
    sort(held.entries, count);
    for (int i = threadIdx.x; i < count; i += THREADS)
        held.places[i] = i + count_preceding(list, k, held.entries[i]);
    __syncthreads();
    for (int64_t end = k; end > held.places[0]; end -= THREADS) {
        const int64_t from = end - 1 - threadIdx.x;
        const bool moves = from >= held.places[0];
        const kw_total entry = moves ? list[from] : kw_total();
        const int64_t to = moves ? from + count_preceding(held.entries, count, entry) : k;
        __syncthreads();
        if (to < k) list.set(to, entry);
    }
    for (int i = threadIdx.x; i < count; i += THREADS)
        if (held.places[i] < k) list.set(held.places[i], held.entries[i]);
    if (threadIdx.x == 0) held.count = 0;
    __syncthreads();
}

template <class T>
__device__ void keep_smallest(const kw_smallest_arguments &job, Held &held) {
    const int64_t k = job.k, row = blockIdx.x / job.segments * job.width;
    const int64_t length = kw_ceil_div(job.width, job.segments);
    const int64_t begin = blockIdx.x % job.segments * length;
    const int64_t end = kw_min(begin + length, job.width);
    const T *values = static_cast<const T *>(job.values) + row;
    const List<T> list = {static_cast<T *>(job.list_values) + blockIdx.x * k,
                          job.list_columns + blockIdx.x * k};
    if (job.opens)
        for (int64_t place = threadIdx.x; place < k; place += THREADS)
            list.set(place, no_total(KW_COLLECT_SMALLEST));
    if (threadIdx.x == 0) held.count = 0;
    __syncthreads();

    kw_total worst = list[k - 1];
    for (int64_t first = begin; first < end; first += STEP) {
        T read[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            const int64_t at = first + i * THREADS + threadIdx.x;
            read[i] = at < end ? values[at] : T(NAN);
        }
        int filled = 0;
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            if (!(read[i] <= T(worst.value))) continue;
            const int64_t at = first + i * THREADS + threadIdx.x;
            const kw_total entry = {read[i],
                                    job.columns ? job.columns[row + at] : job.first_column + at};
            if (!precedes(entry, worst)) continue;
            filled = atomicAdd(&held.count, 1) + 1;
            held.entries[filled - 1] = entry;
        }
        if (!__syncthreads_or(filled >= kw_min(k, STEP)) && first + STEP < end) continue;
        const int count = held.count;
        if (count > 0) merge_held(list, k, held, count);
        worst = list[k - 1];
    }
}

} // namespace

KW_KERNEL __launch_bounds__(THREADS)
    kw_smallest(const __grid_constant__ kw_smallest_arguments job) {
    __shared__ Held held;
    if (job.type == KW_F64)
        keep_smallest<double>(job, held);
    else
        keep_smallest<float>(job, held);
}
