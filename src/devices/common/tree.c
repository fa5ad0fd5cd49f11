#include "devices/common/tree.h"

#include "devices/common/metric.h"
#include "runtime/pool.h"

enum { MOST_SAMPLES = 32, POINTS_PER_ITEM = 4096, ROW_MASK = (1 << KW_TREE_ROW_BITS) - 1 };

/* A coordinate's leading bits, and then its row. So no two are equal, and equal points end up in
 * the order of their rows. */
typedef uint64_t sort_key;

typedef struct stretch {
    sort_key *keys;
    int64_t count;
} stretch;

typedef struct building {
    const kw_matrix *points;
    kw_metric metric;
    kw_progress *progress;
    kw_tree *tree;
    stretch all;
    int depth, shared_depth; /* of the splits in hand, and of those that a thread finishes alone */
    int level;               /* being filled */
} building;

KW_INLINE double element(const char *values, kw_type type, int64_t i) {
    if (type == KW_F32) return ((const float *)values)[i];
    if (type == KW_F64) return ((const double *)values)[i];
    double value;
    kw_widen(&value, values + i * kw_type_size(type), type, 1);
    return value;
}

KW_INLINE double largest_magnitude(const kw_matrix *points, const char *row) {
    double largest = 0;
    for (int64_t c = 0; c < points->columns; c++) {
        const double magnitude = fabs(element(row, points->type, c));
        largest = magnitude > largest ? magnitude : largest;
    }
    return largest;
}

void kw_tree_place(const kw_matrix *points, int64_t row, kw_metric metric, double *place) {
    const char *values = kw_matrix_row(points, row);
    for (int64_t c = 0; c < points->columns; c++)
        place[c] = element(values, points->type, c);
    if (metric != KW_COSINE) return;
    const double unit = kw_cosine_unit(largest_magnitude(points, values));
    double squares = 0;
    for (int64_t c = 0; c < points->columns; c++) {
        place[c] *= unit;
        squares += place[c] * place[c];
    }
    for (int64_t c = 0; c < points->columns && squares != 0; c++)
        place[c] /= sqrt(squares);
}

/* ---- The order. Any order gives right answers; a good one gives small boxes. ---- */

/* For cosine, a point on the unit cube is near enough to the sphere, and quicker to find. */
KW_INLINE double coordinate(const building *work, sort_key key, int64_t axis) {
    const char *row = kw_matrix_row(work->points, (int64_t)(key & ROW_MASK));
    const double value = element(row, work->points->type, axis);
    return work->metric == KW_COSINE ? value / largest_magnitude(work->points, row) : value;
}

static int64_t widest_axis(const building *work, stretch some) {
    const int64_t step = kw_max(3, some.count / MOST_SAMPLES | 1);
    int64_t widest = 0;
    double most = 0;
    for (int64_t axis = 0; axis < work->points->columns; axis++) {
        double low = INFINITY, high = -INFINITY;
        for (int64_t i = 0; i < some.count; i += step) {
            const double value = coordinate(work, some.keys[i], axis);
            low = value < low ? value : low;
            high = value > high ? value : high;
        }
        widest = high - low > most ? axis : widest;
        most = high - low > most ? high - low : most;
    }
    return widest;
}

/* Coordinates are taken from one of their own, so that a shared offset costs no bits. */
static void key_by_axis(const building *work, stretch some, int64_t axis) {
    const double middle = coordinate(work, some.keys[some.count / 2], axis);
    const double origin = isfinite(middle) ? middle : 0;
    for (int64_t i = 0; i < some.count; i++) {
        const double value = coordinate(work, some.keys[i], axis) - origin;
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        bits ^= (0 - (bits >> 63)) | (uint64_t)1 << 63;
        some.keys[i] = (bits & ~(uint64_t)ROW_MASK) | (some.keys[i] & ROW_MASK);
    }
}

static void swap(sort_key *a, sort_key *b) {
    const sort_key first = *a;
    *a = *b;
    *b = first;
}

/* Puts the key of that rank in its place, with the lesser ones before it. The partition has no
 * branch to mispredict. A long stretch finds its pivot in a random sample, at the same rank. */
static void select_rank(stretch some, int64_t rank) {
    for (uint64_t random = (uint64_t)some.count; some.count > 1;) {
        const int64_t samples = some.count < 64 ? 1 : (int64_t)sqrt((double)some.count);
        for (int64_t i = 0; i < samples; i++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            swap(&some.keys[i], &some.keys[(random >> 32) * (uint64_t)some.count >> 32]);
        }
        if (samples > 1) {
            const int64_t sample_rank = rank * samples / some.count;
            select_rank((stretch){some.keys, samples}, sample_rank);
            swap(&some.keys[0], &some.keys[sample_rank]);
        }
        const sort_key pivot = some.keys[0];
        int64_t lesser = 0;
        for (int64_t i = 1; i < some.count; i++) {
            const sort_key key = some.keys[i];
            some.keys[i] = some.keys[lesser + 1];
            some.keys[lesser + 1] = key;
            lesser += key < pivot;
        }
        swap(&some.keys[0], &some.keys[lesser]);
        if (rank == lesser) return;
        if (rank < lesser) {
            some.count = lesser;
        } else {
            some = (stretch){some.keys + lesser + 1, some.count - lesser - 1};
            rank -= lesser + 1;
        }
    }
}

/* The lower or the upper half, cut between two of the largest boxes that it will hold. */
static stretch half_of(stretch some, bool upper) {
    int64_t span = KW_TREE_WIDTH;
    while (span * KW_TREE_WIDTH < some.count)
        span *= KW_TREE_WIDTH;
    const int64_t lower = kw_min(some.count, kw_max(1, (some.count + span) / (2 * span)) * span);
    return upper ? (stretch){some.keys + lower, some.count - lower} : (stretch){some.keys, lower};
}

static void split(const building *work, stretch some, bool to_the_end) {
    if (some.count <= KW_TREE_WIDTH || kw_progress_cancelled(work->progress)) return;
    key_by_axis(work, some, widest_axis(work, some));
    select_rank(some, half_of(some, false).count);
    if (!to_the_end) return;
    split(work, half_of(some, false), true);
    split(work, half_of(some, true), true);
}

/* The item's bits are its path from the root. */
static void split_item(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const building *work = argument;
    stretch some = work->all;
    for (int bit = work->depth - 1; bit >= 0; bit--)
        some = half_of(some, item >> bit & 1);
    split(work, some, work->depth == work->shared_depth);
}

/* ---- The boxes ---- */

static int64_t position_of(const kw_tree *tree, int64_t entry, int64_t column) {
    return (entry / KW_TREE_WIDTH * tree->columns + column) * KW_TREE_WIDTH + entry % KW_TREE_WIDTH;
}

static void store(const kw_tree *tree, char *values, int64_t position, double value) {
    if (tree->type == KW_F64)
        ((double *)values)[position] = value;
    else
        ((float *)values)[position] = (float)value;
}

static void fill_point(const building *work, int64_t entry, int64_t source) {
    const kw_tree *tree = work->tree;
    const int32_t row = tree->levels[0].rows[entry] = (int32_t)(work->all.keys[source] & ROW_MASK);
    double place[KW_TREE_MOST_COLUMNS];
    kw_tree_place(work->points, row, work->metric, place);
    for (int64_t c = 0; c < work->points->columns; c++)
        store(tree, tree->levels[0].lows, position_of(tree, entry, c), place[c]);
}

static void fill_box(const building *work, int64_t entry, int64_t group) {
    const kw_tree *tree = work->tree;
    const kw_tree_level *level = &tree->levels[work->level], *below = level - 1;
    int64_t least = ROW_MASK;
    for (int64_t i = 0; i < KW_TREE_WIDTH; i++)
        least = kw_min(least, below->rows[group * KW_TREE_WIDTH + i]);
    level->rows[entry] = (int32_t)least;
    for (int64_t c = 0; c < tree->columns; c++) {
        const int64_t first = position_of(tree, group * KW_TREE_WIDTH, c);
        double low = INFINITY, high = -INFINITY;
        for (int64_t i = first; i < first + KW_TREE_WIDTH; i++) {
            const double its_low = element(below->lows, tree->type, i);
            const double its_high = element(below->highs, tree->type, i);
            low = its_low < low ? its_low : low;
            high = its_high > high ? its_high : high;
        }
        store(tree, level->lows, position_of(tree, entry, c), low);
        store(tree, level->highs, position_of(tree, entry, c), high);
    }
}

/* The last entry is repeated to fill its group. */
static void fill_item(void *argument, int64_t item, int32_t worker) {
    (void)worker;
    const building *work = argument;
    const int64_t count = work->tree->levels[work->level].count;
    const int64_t end = kw_min((item + 1) * POINTS_PER_ITEM, kw_round_up(count, KW_TREE_WIDTH));
    for (int64_t entry = item * POINTS_PER_ITEM; entry < end; entry++)
        (work->level == 0 ? fill_point : fill_box)(work, entry, kw_min(entry, count - 1));
}

/* The arena starts with room for the result. */
static kw_tree lay_out(const kw_matrix *points, kw_arena *arena) {
    kw_tree tree = {.type = points->type == KW_F64 ? KW_F64 : KW_F32, .columns = points->columns};
    (void)kw_arena_take(arena, 1, sizeof tree);
    for (int64_t count = points->rows;; tree.top++) {
        const int64_t groups = kw_ceil_div(count, KW_TREE_WIDTH);
        kw_tree_level *level = &tree.levels[tree.top];
        level->count = count;
        level->rows = kw_arena_take(arena, groups * KW_TREE_WIDTH, sizeof *level->rows);
        level->lows = level->highs = kw_arena_take(arena, groups, kw_tree_group_bytes(&tree));
        if (tree.top > 0) level->highs = kw_arena_take(arena, groups, kw_tree_group_bytes(&tree));
        if (groups == 1) return tree;
        count = groups;
    }
}

static int64_t kept_bytes(const kw_matrix *points) {
    kw_arena arena = {0};
    lay_out(points, &arena);
    return arena.bytes;
}

int64_t kw_tree_bytes(const kw_matrix *points) {
    return kept_bytes(points) + points->rows * KW_SIZE_OF(sort_key);
}

static void build(building *work, kw_pool *pool) {
    for (int64_t i = 0; i < work->all.count; i++)
        work->all.keys[i] = (sort_key)i;
    while (1 << work->shared_depth < 8 * kw_pool_size(pool) &&
           work->all.count >> work->shared_depth > POINTS_PER_ITEM)
        work->shared_depth++;
    for (; work->depth <= work->shared_depth; work->depth++)
        kw_pool_run(pool, (int64_t)1 << work->depth, split_item, work);
    for (; work->level <= work->tree->top && !kw_progress_cancelled(work->progress); work->level++)
        kw_pool_run(pool, kw_ceil_div(work->tree->levels[work->level].count, POINTS_PER_ITEM),
                    fill_item, work);
}

kw_status kw_tree_create(const kw_host *host, const kw_matrix *points, kw_metric metric,
                         kw_tree **created, kw_error *error) {
    kw_tree *tree = kw_allocate(host->memory, kept_bytes(points), error);
    sort_key *keys =
        tree ? kw_allocate(host->memory, points->rows * KW_SIZE_OF(sort_key), error) : NULL;
    if (keys) {
        *tree = lay_out(points, &(kw_arena){(char *)tree, 0});
        build(&(building){points, metric, host->progress, tree, .all = {keys, points->rows}},
              host->pool);
    }
    const kw_status status = keys ? kw_progress_check(host->progress, error) : KW_NO_MEMORY;
    kw_free(keys);
    if (status) kw_free(tree);
    *created = status ? NULL : tree;
    return status;
}
