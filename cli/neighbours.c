#include "neighbours.h"

#include <stdlib.h>
#include <string.h>

#include "output.h"

enum { PAIRS_AT_ONCE = 4096 };

kw_status create_search_arrays(kw_context *context, int64_t queries, int64_t k,
                               search_arrays *self) {
    const int64_t shape[] = {queries, k};
    const kw_status status = kw_array_create(context, KW_F64, 2, shape, &self->distances);
    return status ? status : kw_array_create(context, KW_I64, 2, shape, &self->indices);
}

void release_search_arrays(search_arrays *self) {
    kw_array_destroy(self->offsets);
    kw_array_destroy(self->distances);
    kw_array_destroy(self->indices);
    *self = (search_arrays){0};
}

static int64_t count_for(const neighbours *found, int64_t query) {
    return found->offsets[query + 1] - found->offsets[query];
}

outcome allocate_neighbours(int64_t queries, int64_t k, neighbours *found) {
    *found = (neighbours){.queries = queries, .width = k};
    if (!(found->indices = allocate(queries, k, sizeof(int64_t))) ||
        !(found->distances = allocate(queries, k, sizeof(double))) ||
        !(found->offsets = allocate(queries + 1, 1, sizeof(int64_t))))
        return FAILURE;
    for (int64_t query = 0; query <= queries; query++)
        found->offsets[query] = query * k;
    return SUCCESS;
}

static outcome make_room_by_offsets(kw_context *context, const search_arrays *arrays,
                                    neighbours *found) {
    found->queries = kw_array_shape(arrays->offsets, 0) - 1;
    if (!(found->offsets = allocate(found->queries + 1, 1, sizeof(int64_t)))) return FAILURE;
    if (check(context, kw_array_read(arrays->offsets, KW_I64, found->offsets, found->queries + 1)))
        return FAILURE;
    found->width = 1; /* few formats can hold rows of no columns */
    for (int64_t query = 0; query < found->queries; query++)
        if (count_for(found, query) > found->width) found->width = count_for(found, query);
    const int64_t count = found->offsets[found->queries];
    if (!(found->indices = allocate(count, 1, sizeof(int64_t)))) return FAILURE;
    return (found->distances = allocate(count, 1, sizeof(double))) ? SUCCESS : FAILURE;
}

outcome read_neighbours(kw_context *context, const search_arrays *arrays, neighbours *found) {
    if (arrays->offsets ? make_room_by_offsets(context, arrays, found)
                        : allocate_neighbours(kw_array_shape(arrays->indices, 0),
                                              kw_array_shape(arrays->indices, 1), found))
        return FAILURE;
    const int64_t count = found->offsets[found->queries];
    if (check(context, kw_array_read(arrays->indices, KW_I64, found->indices, count)))
        return FAILURE;
    return check(context, kw_array_read(arrays->distances, KW_F64, found->distances, count));
}

void release_neighbours(neighbours *found) {
    free(found->offsets);
    free(found->indices);
    free(found->distances);
    *found = (neighbours){0};
}

bool same_neighbours(const neighbours *a, const neighbours *b) {
    const size_t count = (size_t)a->offsets[a->queries];
    return a->queries == b->queries &&
           memcmp(a->offsets, b->offsets, (size_t)(a->queries + 1) * sizeof(int64_t)) == 0 &&
           memcmp(a->indices, b->indices, count * sizeof(int64_t)) == 0 &&
           memcmp((const void *)a->distances, b->distances, count * sizeof(double)) == 0;
}

outcome write_pairs(kw_output *file, const neighbours *found) {
    static const char *const names[] = {"query", "rank", "index", "distance"};
    if (write_names(file, names, COUNT_OF(names))) return FAILURE;
    double pairs[PAIRS_AT_ONCE][COUNT_OF(names)];
    int64_t shape[] = {0, COUNT_OF(names)};
    for (int64_t query = 0; query < found->queries; query++)
        for (int64_t rank = 0; rank < count_for(found, query); rank++) {
            const int64_t entry = found->offsets[query] + rank;
            const double pair[] = {(double)query, (double)rank, (double)found->indices[entry],
                                   found->distances[entry]};
            memcpy(pairs[shape[0]++], pair, sizeof pair);
            if (shape[0] < PAIRS_AT_ONCE) continue;
            if (write_array(file, KW_F64, 2, shape, pairs)) return FAILURE;
            shape[0] = 0;
        }
    return write_array(file, KW_F64, 2, shape, pairs);
}

/* `entries` and `filler` are of `type`, which is f64 or i64. */
static outcome write_filled(kw_output *file, const neighbours *found, kw_type type,
                            const void *entries, const void *filler) {
    const int64_t shape[] = {found->queries, found->width};
    if (found->offsets[found->queries] == shape[0] * shape[1])
        return write_array(file, type, 2, shape, entries);
    uint64_t *matrix = allocate(shape[0], shape[1], sizeof *matrix);
    if (!matrix) return FAILURE;
    for (int64_t query = 0; query < shape[0]; query++) {
        uint64_t *row = matrix + query * shape[1];
        const int64_t count = count_for(found, query);
        memcpy(row, (const uint64_t *)entries + found->offsets[query], (size_t)count * sizeof *row);
        for (int64_t rank = count; rank < shape[1]; rank++)
            memcpy(row + rank, filler, sizeof *row);
    }
    const outcome result = write_array(file, type, 2, shape, matrix);
    free(matrix);
    return result;
}

outcome write_indices(kw_output *file, const neighbours *found) {
    return write_filled(file, found, KW_I64, found->indices, &(int64_t){-1});
}

outcome write_distances(kw_output *file, const neighbours *found, double worst) {
    return write_filled(file, found, KW_F64, found->distances, &worst);
}

static int compare_labels(const void *a, const void *b) {
    const int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static int64_t commonest(int64_t *votes, int64_t count) {
    qsort(votes, (size_t)count, sizeof *votes, compare_labels);
    int64_t winner = -1, most = 0;
    for (int64_t i = 0, run = 0; i < count; i++) {
        run = i > 0 && votes[i] == votes[i - 1] ? run + 1 : 1;
        if (run <= most) continue;
        most = run;
        winner = votes[i];
    }
    return winner;
}

outcome vote(const neighbours *found, const int64_t *labels, int64_t *predicted) {
    int64_t *votes = allocate(found->width, 1, sizeof *votes);
    if (!votes) return FAILURE;
    for (int64_t query = 0; query < found->queries; query++) {
        int64_t count = 0;
        for (int64_t entry = found->offsets[query]; entry < found->offsets[query + 1]; entry++)
            if (found->indices[entry] >= 0) votes[count++] = labels[found->indices[entry]];
        predicted[query] = commonest(votes, count);
    }
    free(votes);
    return SUCCESS;
}

int64_t count_right(const neighbours *found, const int64_t *predicted, const int64_t *truth) {
    int64_t right = 0;
    for (int64_t query = 0; query < found->queries; query++)
        right += predicted[query] == truth[query] && count_for(found, query) > 0 &&
                 found->indices[found->offsets[query]] >= 0;
    return right;
}

outcome count_recalled(const neighbours *found, const input *truth, int64_t columns, int64_t points,
                       int64_t *recalled, int64_t *total) {
    int64_t *finder = allocate(points, 1, sizeof *finder); /* the last query to find each, from 1 */
    if (!finder) return FAILURE;
    *recalled = *total = 0;
    for (int64_t query = 0; query < found->queries; query++) {
        for (int64_t entry = found->offsets[query]; entry < found->offsets[query + 1]; entry++)
            if (found->indices[entry] >= 0) finder[found->indices[entry]] = query + 1;
        for (int64_t rank = 0; rank < columns; rank++) {
            const int64_t index = truth->integers[query * truth->columns + rank];
            *total += index >= 0;
            *recalled += index >= 0 && finder[index] == query + 1;
        }
    }
    free(finder);
    return SUCCESS;
}
