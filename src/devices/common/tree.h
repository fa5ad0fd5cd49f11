/* Points of few columns in spatial order, under a tree of bounding boxes. It is built on the host,
 * and holds only flat arrays, which any device can walk.
 *
 * Level 0 is the points. Entry e of each higher level is the box round entries
 * [e * KW_TREE_WIDTH, (e + 1) * KW_TREE_WIDTH) of the level below, its *group*. Boxes leave out
 * NaNs. Under KW_COSINE the points are unit vectors, rounded to the tree's type; zero stays zero.
 */
#ifndef KW_DEVICES_COMMON_TREE_H
#define KW_DEVICES_COMMON_TREE_H

#include "runtime/device.h"

enum {
    KW_TREE_WIDTH = 16,
    KW_TREE_MOST_COLUMNS = 16,
    KW_TREE_ROW_BITS = 22, /* as many as a part of a search has */
    KW_TREE_MOST_LEVELS = 6
};

typedef struct kw_tree_level {
    int64_t count;
    char *lows, *highs; /* (groups, columns, KW_TREE_WIDTH); one array at level 0 */
    int32_t *rows;      /* the least row of the matrix under each entry */
} kw_tree_level;

typedef struct kw_tree {
    kw_type type; /* KW_F64, or KW_F32 for points that it holds exactly */
    int64_t columns;
    int top; /* the level that is one group */
    kw_tree_level levels[KW_TREE_MOST_LEVELS];
} kw_tree;

/* From one group of a level to the next. */
static inline int64_t kw_tree_group_bytes(const kw_tree *tree) {
    return tree->columns * KW_TREE_WIDTH * kw_type_size(tree->type);
}

/* What the tree of these points takes at most, while it is built. */
int64_t kw_tree_bytes(const kw_matrix *points);

/* `points` are in host memory, and have at least one row. The tree is one block, for kw_free. */
kw_status kw_tree_create(const kw_host *host, const kw_matrix *points, kw_metric metric,
                         kw_tree **created, kw_error *error);

/* Where a row stands in a tree, before it is rounded. */
void kw_tree_place(const kw_matrix *points, int64_t row, kw_metric metric, double *place);

#endif
