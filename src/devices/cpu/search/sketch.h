/* One part's byte codes, in shuffled order; or in few dimensions, its tree. */
#ifndef KW_DEVICES_CPU_SEARCH_SKETCH_H
#define KW_DEVICES_CPU_SEARCH_SKETCH_H

#include "devices/common/shuffle.h"
#include "devices/common/tree.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/search/encoder.h"
#include "devices/search.h"

struct kw_sketch {
    kw_tree *tree; /* if not NULL, there is nothing else */

    kw_codebook book;
    int64_t points;
    /* Short rows are shuffled in runs of 2^run_bits, so that gathering them is as quick as reading
     * in order. The rows after the last whole run stay where they are. */
    kw_shuffle runs;
    int run_bits;

    /* What the tile reads: the projection if there is one, else all columns. */
    kw_code_form form;
    const kw_tile *tile;
    int64_t cells;
    char *panels;
    kw_column_terms terms;

    /* Behind a projection, all columns, to check its survivors one by one. 8-bit points are as
     * small as their codes, and go without. */
    bool rechecks;
    kw_codes full;

    char *memory;
    int64_t bytes;
};

enum { KW_SKETCH_FEWEST_POINTS = 256 };

/* The row of the part that stands at `position`. */
static inline int64_t kw_sketch_row(const kw_sketch *sketch, int64_t position) {
    const int64_t run = position >> sketch->run_bits;
    if (run >= sketch->runs.rows) return position;
    return position + (kw_shuffle_row(sketch->runs, run) - run) * (1 << sketch->run_bits);
}

/* About how many points a codebook will serve, and how many queries each of them will meet. */
typedef struct kw_demand {
    int64_t points, queries;
} kw_demand;

/* Sketches `base`. Leaves `*created` NULL if the base is too small or
 * too wide to screen, or if the sketch would take more than `most_bytes`. */
kw_status kw_sketch_create(const kw_cpu *cpu, const kw_matrix *base, kw_metric metric,
                           kw_demand demand, int64_t most_bytes, kw_sketch **created,
                           kw_error *error);

/* The same for points that keep changing, such as k-means's centres. The codebook is fitted to
 * `like`, and there is room for `points`, in their own order and with `full` codes. */
kw_status kw_sketch_reserve(const kw_cpu *cpu, const kw_matrix *like, kw_metric metric,
                            int64_t queries, int64_t points, int64_t most_bytes,
                            kw_sketch **created, kw_error *error);

/* Replaces the points of a sketch with at least one, and no more than it has room for. */
kw_status kw_sketch_refill(const kw_cpu *cpu, kw_sketch *sketch, const kw_matrix *base,
                           kw_error *error);

/* The panel that starts at `position`, from `cell` on. */
static inline const char *kw_sketch_panel(const kw_sketch *sketch, int64_t position, int64_t cell) {
    const kw_tile *tile = sketch->tile;
    return sketch->panels + (position * sketch->cells + cell * tile->columns) * tile->cell_bytes;
}

/* Accepts NULL. */
void kw_sketch_destroy(kw_sketch *sketch);

#endif
