/* Nodes in the order of their making, so operands come first and every pass is a loop. Equal nodes
 * are one node, which is how common subexpressions are found. Terms (formula/terms.h) and
 * primitives (formula/code.h) are both kept in graphs. */
#ifndef KW_FORMULA_GRAPH_H
#define KW_FORMULA_GRAPH_H

#include <stdbool.h>

#include "formula/workshop.h"

/* A node's position. 0 is no node. */
typedef int32_t kw_id;

typedef struct kw_node {
    /* What makes it this node: */
    int32_t op;
    kw_id operands[3];
    uint64_t immediate;
    const char *name; /* compared as text; or NULL */
    int32_t scope;
    /* What its maker notes about it: */
    uint16_t axes, flags;
    int64_t width;
} kw_node;

typedef struct kw_graph {
    kw_workshop *shop;
    kw_node *nodes;
    int32_t count;
    kw_id *buckets;
    int32_t bucket_count;
} kw_graph;

kw_graph kw_graph_start(kw_workshop *shop);

/* The equal node, or 0. */
kw_id kw_graph_find(const kw_graph *graph, const kw_node *node);

/* The equal node, added if it is new. That may move the nodes. */
kw_id kw_graph_add(kw_graph *graph, const kw_node *node);

/* For each node, whether one of the roots needs it. */
bool *kw_graph_reach(const kw_graph *graph, const kw_id *roots, int32_t root_count);

#endif
