/* Nearest neighbours: Kernweld's exact search, merged into the caller's heaps. */
#include <cmath>

#include "points.h"

namespace hmlp_detail {
namespace {

/* Queries go in blocks with about this many results, which bounds the memory for them. */
constexpr int64_t BLOCK_RESULTS = 1 << 22;

/* `distances` and `positions` are a search's `found` results, best first. */
void merge(const heap &into, const double *distances, const int64_t *positions, int64_t found,
           selection references) {
    const int64_t last = into.size - 1;
    const double *leaves = into.keys + into.size / 2;
    const auto is_beaten = [&](double key) { return distances[last] <= key; };
    if (found == into.size && positions[last] >= 0 &&
        std::all_of(leaves, static_cast<const double *>(into.keys + into.size), is_beaten)) {
        for (int64_t i = 0; i <= last; i++) { /* nothing stays, and worst first is a heap */
            into.keys[i] = distances[last - i];
            into.indices[i] = static_cast<int>(references[positions[last - i]]);
        }
        return;
    }
    for (int64_t i = 0; i < found && positions[i] >= 0; i++)
        if (!into.offer(distances[i], static_cast<int>(references[positions[i]]))) return;
}

void search(const char *name, int k, int64_t r, const double *A, selection queries, const double *B,
            selection references, double *D, int *I) {
    if (!has_work(name, {queries.count, references.count, k, static_cast<int>(r)})) return;
    if (!A || !B || !D || !I) fail(name, "A, B, D or I is NULL");
    queries.check(name, "amap");
    references.check(name, "bmap");
    const call work(name);
    const gathered<double> base(work, B, references, k);
    const gathered<double> points(work, A, queries, k);
    const auto *first_point = static_cast<const double *>(kw_array_data(points.rows.get()));

    kw_index_options metric;
    kw_index_options_init(&metric, sizeof metric);
    metric.metric = KW_SQEUCLIDEAN;
    kw_search_options options;
    kw_search_options_init(&options, sizeof options);

    const int64_t found = std::min<int64_t>(r, references.count);
    const int64_t block = std::clamp<int64_t>(BLOCK_RESULTS / found, 1, queries.count);
    const std::unique_ptr<double[]> distances(new double[block * found]);
    const std::unique_ptr<int64_t[]> positions(new int64_t[block * found]);
    for (int64_t first = 0; first < queries.count; first += block) {
        const int64_t count = std::min(block, queries.count - first);
        options.max_distance = 0; /* what no heap would take need not be found */
        for (int64_t i = first; i < first + count; i++)
            options.max_distance = std::max(options.max_distance, D[i * r]);
        const tensor some = work.wrap(KW_F64, first_point + first * k, {count, k});
        const tensor keys = work.wrap(KW_F64, distances.get(), {count, found});
        const tensor places = work.wrap(KW_I64, positions.get(), {count, found});
        work.check(kw_knn(work.context(), base.rows.get(), some.get(), found, &metric, &options,
                          keys.get(), places.get()));
        work.finish(keys);
        for (int64_t i = 0; i < count; i++)
            merge({D + (first + i) * r, I + (first + i) * r, r}, &distances[i * found],
                  &positions[i * found], found, references);
    }
}

} // namespace
} // namespace hmlp_detail

/* Distances come from differences, which need no norms. */
void dgsknn(int m, int n, int k, int r, double *A, double * /* A2 */, int *amap, double *B,
            double * /* B2 */, int *bmap, double *D, int *I) {
    hmlp_detail::search(__func__, k, r, A, {amap, m}, B, {bmap, n}, D, I);
}

void gsknn(int m, int n, int k, int r, double *A, double * /* A2 */, int *amap, double *B,
           double * /* B2 */, int *bmap, double *D, int *I) {
    hmlp_detail::search(__func__, k, r, A, {amap, m}, B, {bmap, n}, D, I);
}
