#include "formula/graph.h"

#include <string.h>

#include "base/hash.h"

enum { FIRST_BUCKETS = 32 };

kw_graph kw_graph_start(kw_workshop *shop) {
    kw_graph graph = {shop, .buckets = kw_take(shop, FIRST_BUCKETS, sizeof(kw_id)),
                      .bucket_count = FIRST_BUCKETS};
    (void)KW_APPEND(shop, graph.nodes, graph.count, (kw_node){.op = -1, .width = 1});
    return graph;
}

static uint64_t hash_of(const kw_node *node) {
    uint64_t hash = kw_hash(kw_hash((uint32_t)node->op, (uint32_t)node->scope), node->immediate);
    for (int i = 0; i < 3; i++)
        hash = kw_hash(hash, (uint32_t)node->operands[i]);
    for (const char *at = node->name; at && *at; at++)
        hash = kw_hash(hash, (unsigned char)*at);
    return hash;
}

static bool are_equal(const kw_node *a, const kw_node *b) {
    return a->op == b->op && a->immediate == b->immediate && a->scope == b->scope &&
           memcmp(a->operands, b->operands, sizeof a->operands) == 0 &&
           (a->name == b->name || (a->name && b->name && strcmp(a->name, b->name) == 0));
}

static kw_id *bucket_of(const kw_graph *graph, const kw_node *node) {
    for (uint64_t at = hash_of(node);; at++) {
        kw_id *bucket = &graph->buckets[at & (uint64_t)(graph->bucket_count - 1)];
        if (!*bucket || are_equal(&graph->nodes[*bucket], node)) return bucket;
    }
}

kw_id kw_graph_find(const kw_graph *graph, const kw_node *node) {
    return *bucket_of(graph, node);
}

kw_id kw_graph_add(kw_graph *graph, const kw_node *node) {
    if (2 * graph->count > graph->bucket_count) {
        graph->bucket_count *= 2;
        graph->buckets = kw_take(graph->shop, graph->bucket_count, sizeof(kw_id));
        for (kw_id id = 1; id < graph->count; id++)
            *bucket_of(graph, &graph->nodes[id]) = id;
    }
    kw_id *bucket = bucket_of(graph, node);
    if (!*bucket) *bucket = KW_APPEND(graph->shop, graph->nodes, graph->count, *node);
    return *bucket;
}

bool *kw_graph_reach(const kw_graph *graph, const kw_id *roots, int32_t root_count) {
    bool *needed = kw_take(graph->shop, graph->count, sizeof *needed);
    for (int32_t i = 0; i < root_count; i++)
        needed[roots[i]] = true;
    for (kw_id id = graph->count - 1; id > 0; id--)
        for (int i = 0; i < 3 && needed[id]; i++)
            needed[graph->nodes[id].operands[i]] = true;
    needed[0] = false;
    return needed;
}
