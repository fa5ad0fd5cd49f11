#include "formula/code.h"

/* A node's scope is the RARE of its region, 0 outside one, or this for a constant that is a mask.
 */
enum { KNOWN_MASK = -1 };

kw_code kw_code_start(kw_workshop *shop, kw_type type) {
    return (kw_code){.graph = kw_graph_start(shop), .type = type};
}

static bool is_constant(const kw_code *code, kw_id id) {
    return code->graph.nodes[id].op == KW_OP_CONSTANT;
}

bool kw_code_is_number(const kw_code *code, kw_id id, double *value) {
    *value = kw_number_value(code->type, code->graph.nodes[id].immediate);
    return is_constant(code, id);
}

static kw_id add_node(kw_code *code, kw_node node) {
    const kw_id outside = kw_graph_find(&code->graph, &node);
    if (outside) return outside;
    if (code->graph.count > KW_MOST_INSTRUCTIONS)
        kw_give_up(code->graph.shop, KW_LIMIT,
                   "the formula is too large: its kernel has over %d instructions",
                   KW_MOST_INSTRUCTIONS);
    if (node.operands[0]) node.scope = code->region;
    return kw_graph_add(&code->graph, &node);
}

/* The value that known operands settle, or 0. A program has no constant masks. */
static kw_id settle(kw_code *code, kw_op op, const kw_id ids[3], uint64_t immediate) {
    uint64_t bits[3] = {0};
    bool all_known = op > KW_OP_LOOKUP;
    for (int i = 0; i < kw_ops[op].operands; i++) {
        bits[i] = code->graph.nodes[ids[i]].immediate;
        all_known &= is_constant(code, ids[i]);
    }
    if (op == KW_OP_SELECT && is_constant(code, ids[0])) return bits[0] ? ids[1] : ids[2];
    if (op == KW_OP_SELECT && ids[1] == ids[2]) return ids[1];
    for (int i = 0; i < 2 && (op == KW_OP_BOTH || op == KW_OP_EITHER); i++)
        if (is_constant(code, ids[i])) return ids[(bits[i] != 0) == (op == KW_OP_BOTH) ? 1 - i : i];
    if (!all_known) return 0;
    return add_node(code, (kw_node){KW_OP_CONSTANT,
                                    .immediate = kw_op_evaluate(code->type, op, immediate, bits),
                                    .scope = kw_ops[op].gives_mask ? KNOWN_MASK : 0});
}

kw_id kw_code_make(kw_code *code, kw_op op, kw_id a, kw_id b, kw_id c, uint64_t immediate) {
    const kw_node node = {op, {a, b, c}, .immediate = immediate};
    const kw_id settled = settle(code, op, node.operands, immediate);
    return settled ? settled : add_node(code, node);
}

void kw_code_open_rare(kw_code *code, kw_id mask) {
    if (is_constant(code, mask)) return;
    code->region =
        add_node(code, (kw_node){KW_OP_RARE, {mask}, .immediate = (uint64_t)code->graph.count});
}

kw_id kw_code_close_rare(kw_code *code, kw_id mask, kw_id rare, kw_id usual) {
    const kw_id region = code->region;
    code->region = 0;
    if (!region) return kw_code_make(code, KW_OP_SELECT, mask, rare, usual, 0);
    return add_node(code,
                    (kw_node){KW_OP_PATCH, {mask, rare, usual}, .immediate = (uint64_t)region});
}

/* The nodes that are needed, in the program's order: a region's leaves go ahead of it. */
static int32_t put_in_order(const kw_graph *graph, bool *needed, kw_id *order) {
    const kw_node *nodes = graph->nodes;
    for (kw_id id = 1; id < graph->count; id++)
        if (needed[id] && nodes[id].op == KW_OP_PATCH) needed[nodes[id].immediate] = true;
    int32_t count = 0;
    for (kw_id id = 1; id < graph->count; id++) {
        if (!needed[id]) continue;
        for (kw_id inner = id; nodes[id].op == KW_OP_RARE && nodes[inner].op != KW_OP_PATCH;
             inner++) {
            if (!needed[inner] || nodes[inner].operands[0]) continue;
            order[count++] = inner;
            needed[inner] = false;
        }
        order[count++] = id;
    }
    return count;
}

kw_program *kw_code_finish(const kw_code *code, kw_id *roots, int32_t root_count) {
    const kw_graph *graph = &code->graph;
    kw_id *order = kw_take(graph->shop, graph->count, sizeof *order);
    int32_t *positions = kw_take(graph->shop, graph->count, sizeof *positions);
    const int32_t count = put_in_order(graph, kw_graph_reach(graph, roots, root_count), order);
    kw_instruction *listing = kw_keep(graph->shop, NULL, count, sizeof *listing);
    for (int32_t k = 0; k < count; k++) {
        const kw_node *node = &graph->nodes[order[k]];
        positions[order[k]] = k;
        listing[k].op = node->op;
        for (int i = 0; i < 3; i++)
            listing[k].operands[i] = positions[node->operands[i]];
        if (node->op == KW_OP_PATCH)
            listing[positions[node->immediate]].immediate = (uint64_t)k;
        else
            listing[k].immediate = node->immediate;
    }
    kw_program program = {code->type, count, .code = listing};
    for (int32_t i = 0; i < root_count; i++) {
        roots[i] = positions[roots[i]];
        if (i < KW_MOST_OUTPUTS) program.outputs[program.output_count++] = roots[i];
    }
    return kw_keep(graph->shop, &program, 1, sizeof program);
}
