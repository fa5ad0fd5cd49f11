#include "ops/pairwise/fold.h"

#include "formula/lower.h"

/* The terms that a kernel for `root` meets: those over pairs, and their operands. */
static const bool *reach_sides(const kw_terms *terms, kw_id root) {
    bool *met = kw_take(terms->graph.shop, root + 1, sizeof *met);
    met[root] = true;
    for (kw_id id = root; id > 0; id--)
        for (int i = 0; i < 3 && met[id] && kw_is_over_pairs(terms, kw_term(terms, id).axes); i++)
            met[kw_term(terms, id).operands[i]] = true;
    return met;
}

static bool find_cells(const kw_terms *terms, kw_id step, int column_axis, kw_id cells[KW_SIDES]) {
    const bool *met = reach_sides(terms, step);
    for (kw_id id = 1; id <= step; id++) {
        const kw_node term = kw_term(terms, id);
        if (!met[id] || !(term.flags & KW_HAS_ARRAYS)) continue;
        if (kw_is_over_pairs(terms, term.axes)) {
            if (!kw_is_elementwise(term.op)) return false;
        } else {
            kw_id *cell = &cells[term.axes >> column_axis & 1];
            if (*cell) return false;
            *cell = id;
        }
    }
    return true;
}

static bool joins_cells(const kw_node *term, kw_term_op op, const kw_id cells[KW_SIDES]) {
    const int first = term->operands[0] == cells[KW_COLUMNS];
    return term->op == (int32_t)op && term->operands[0] == cells[first] &&
           term->operands[1] == cells[!first];
}

static kw_step_form form_of(const kw_terms *terms, const kw_node *fold,
                            const kw_id cells[KW_SIDES]) {
    const kw_node step = kw_term(terms, fold->operands[0]);
    if (fold->op != KW_TERM_SUM || step.op != KW_TERM_MUL) return KW_STEP_GENERAL;
    if (joins_cells(&step, KW_TERM_MUL, cells)) return KW_STEP_DOT;
    const kw_node gap = kw_term(terms, step.operands[0]);
    return step.operands[0] == step.operands[1] && joins_cells(&gap, KW_TERM_SUB, cells)
               ? KW_STEP_SQDIST
               : KW_STEP_GENERAL;
}

kw_tiled_fold kw_find_tiled_fold(const kw_terms *terms, kw_id body, int column_axis) {
    kw_tiled_fold best = {0};
    const bool *met = reach_sides(terms, body);
    for (kw_id id = 1; id <= body; id++) {
        const kw_node term = kw_term(terms, id);
        if (!met[id] || !kw_is_fold(&term) || !kw_is_over_pairs(terms, term.axes)) continue;
        kw_tiled_fold fold = {id, .depth = kw_term(terms, term.operands[0]).width};
        if (fold.depth <= kw_max(KW_MOST_UNROLLED, best.depth) ||
            !find_cells(terms, term.operands[0], column_axis, fold.cells))
            continue;
        fold.form = form_of(terms, &term, fold.cells);
        best = fold;
    }
    return best;
}
