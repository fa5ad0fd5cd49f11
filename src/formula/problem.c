#include "formula/problem.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formula/constants.h"
#include "formula/derive.h"
#include "formula/faults.h"
#include "formula/outline.h"

typedef struct shaper {
    const kw_problem *problem;
    kw_shaped *shaped;
    kw_terms *terms;
    kw_workshop *shop;
    int32_t *named; /* for each of the formula's names, its input or -1 */
} shaper;

int32_t kw_problem_find(const kw_problem *problem, const char *name) {
    for (int32_t i = 0; i < problem->input_count; i++)
        if (strcmp(problem->inputs[i].name, name) == 0) return i;
    return -1;
}

static kw_type type_of(const kw_problem *problem) {
    if (problem->precision) return problem->precision == 64 ? KW_F64 : KW_F32;
    bool has_arrays = false;
    for (int32_t i = 0; i < problem->input_count; i++) {
        if (problem->inputs[i].bound < KW_BOUND_ARRAY) continue;
        const kw_type type = problem->inputs[i].array.type;
        if (type == KW_F64 || type == KW_I32 || type == KW_I64) return KW_F64;
        has_arrays = true;
    }
    return has_arrays ? KW_F32 : KW_F64;
}

static void add_check(shaper *self, kw_id fault, int32_t axes, const kw_input *listed) {
    if (!fault) return;
    kw_terms *terms = self->terms;
    fault = kw_term_fold(terms, KW_TERM_LOWEST, fault, kw_term(terms, fault).width);
    const kw_check check = {kw_term_reduce(terms, KW_TERM_LOWEST, fault, axes), listed};
    (void)KW_APPEND(self->shop, self->shaped->checks, self->shaped->check_count, check);
}

/* ---- Inputs ---- */

static kw_id as_table(shaper *self, int32_t input) {
    return kw_term_leaf(self->terms, KW_TERM_TABLE, (uint64_t)input, 0,
                        kw_view_count(&self->problem->inputs[input].array));
}

static kw_id rows_of(shaper *self, const kw_input *listed) {
    return kw_term_leaf(self->terms, KW_TERM_ROWS, (uint64_t)(listed - self->problem->inputs),
                        listed->role == KW_ROLE_I ? KW_ALONG_I : KW_ALONG_J, 1);
}

/* An input behind an index map is a table, looked up once and for all. */
static kw_id gathered(shaper *self, int32_t input) {
    kw_terms *terms = self->terms;
    const kw_outline *outline = &self->shaped->inputs[input];
    kw_id index = 0;
    for (int a = 0; a < outline->rank; a++) {
        const int32_t axis = outline->axes[a];
        const int64_t extent = outline->shape[a];
        const bool is_rows = axis == KW_AXIS_I || axis == KW_AXIS_J;
        if (extent == 1 && !is_rows) continue;
        const kw_id along = is_rows                      ? rows_of(self, outline->listed)
                            : axis == KW_AXIS_COMPONENTS ? kw_term_component(terms, extent)
                                                         : kw_term_position(terms, axis);
        const kw_id step = kw_term_number(terms, (double)extent);
        index = index ? kw_term_make(terms, KW_TERM_FMA, index, step, along) : along;
    }
    return kw_term_unary(terms, KW_TERM_STORED,
                         kw_term_binary(terms, KW_TERM_INDEX, as_table(self, input), index));
}

static bool is_table(const shaper *self, int32_t input) {
    const kw_outline *outline = &self->shaped->inputs[input];
    return !self->problem->pairwise && outline->rank > 0 && outline->axes[0] == KW_AXIS_COMPONENTS;
}

static kw_id term_of_input(shaper *self, int32_t input) {
    const kw_outline *outline = &self->shaped->inputs[input];
    if (self->problem->inputs[input].bound == KW_BOUND_NUMBER)
        return kw_term_leaf(self->terms, KW_TERM_SETTING, (uint64_t)input, 0, 1);
    if (outline->listed) return gathered(self, input);
    if (is_table(self, input)) return as_table(self, input);
    return kw_term_leaf(self->terms, KW_TERM_INPUT, (uint64_t)input,
                        kw_outline_axes(self->terms, outline), kw_outline_width(outline));
}

static void check_index_maps(shaper *self) {
    for (int32_t i = 0; i < self->problem->input_count; i++) {
        const kw_input *input = &self->problem->inputs[i];
        if (input->bound != KW_BOUND_LISTED) continue;
        const int64_t count = input->array.shape[kw_max(0, input->array.rank - 2)];
        const kw_id rows = rows_of(self, input);
        add_check(self, kw_fault_of_index(self->terms, rows, count, 0),
                  kw_term(self->terms, rows).axes, input);
    }
}

static kw_id term_of_unbound(shaper *self, const char *name) {
    if (strcmp(name, "pi") == 0) return kw_term_number(self->terms, KW_PI);
    if (strcmp(name, "inf") == 0) return kw_term_number(self->terms, INFINITY);
    if (strcmp(name, "nan") == 0) return kw_term_number(self->terms, NAN);
    if (self->problem->pairwise && (strcmp(name, "i") == 0 || strcmp(name, "j") == 0))
        return kw_term_position(self->terms, *name == 'i' ? KW_AXIS_I : KW_AXIS_J);
    kw_give_up(self->shop, KW_INVALID, "the formula uses %.64s, which has no array or number",
               name);
}

/* Finds the input of each name, and tells which inputs are only ever indexed. */
static const bool *match_names(shaper *self) {
    const kw_formula *formula = self->problem->formula;
    bool *only_indexed = kw_take(self->shop, self->problem->input_count, sizeof(bool));
    self->named = kw_take(self->shop, formula->result + 1, sizeof *self->named);
    self->named[0] = -1;
    for (kw_id id = 1; id <= formula->result; id++) {
        const kw_node *term = &formula->terms[id];
        self->named[id] = term->name ? kw_problem_find(self->problem, term->name) : -1;
        if (self->named[id] >= 0) only_indexed[self->named[id]] = id != formula->result;
        for (int i = term->op == KW_TERM_SUBSCRIPT; i < 3; i++)
            if (self->named[term->operands[i]] >= 0)
                only_indexed[self->named[term->operands[i]]] = false;
    }
    return only_indexed;
}

/* ---- The formula ---- */

typedef struct checked {
    kw_id term, fault;
} checked;

static checked shape_fold(shaper *self, int32_t fold, checked of) {
    if (!self->problem->pairwise)
        kw_give_up(self->shop, KW_INVALID,
                   "a map has no vectors for sum, dot, sqdist, norm, or min or max of one "
                   "argument: give the map a reduction instead");
    const kw_term_op op = fold == KW_TERM_FOLD_SUM   ? KW_TERM_SUM
                          : fold == KW_TERM_FOLD_MIN ? KW_TERM_LOWEST
                                                     : KW_TERM_HIGHEST;
    const int64_t width = kw_term(self->terms, of.term).width;
    return (checked){kw_term_fold(self->terms, op, of.term, width),
                     of.fault ? kw_term_fold(self->terms, KW_TERM_LOWEST, of.fault, width) : 0};
}

static checked shape_operation(shaper *self, const kw_node *term, const checked *copies) {
    kw_term_op op = (kw_term_op)term->op;
    kw_id operands[3];
    kw_id faults[3];
    for (int i = 0; i < 3; i++) {
        operands[i] = copies[term->operands[i]].term;
        faults[i] = copies[term->operands[i]].fault;
    }
    if (op == KW_TERM_SUBSCRIPT) {
        const int32_t input = self->named[term->operands[0]];
        if (!self->problem->pairwise && input >= 0 &&
            self->problem->inputs[input].bound == KW_BOUND_ARRAY)
            operands[0] = as_table(self, input);
        operands[1] = kw_term_unary(self->terms, KW_TERM_ROUND, operands[1]);
        op = KW_TERM_INDEX;
    }
    return (checked){kw_term_make(self->terms, op, operands[0], operands[1], operands[2]),
                     kw_fault_of(self->terms, op, operands, faults)};
}

static kw_id shape_formula(shaper *self) {
    const kw_formula *formula = self->problem->formula;
    checked *copies = kw_take(self->shop, formula->result + 1, sizeof *copies);
    for (kw_id id = 1; id <= formula->result; id++) {
        const kw_node *term = &formula->terms[id];
        if (self->named[id] >= 0)
            copies[id].term = term_of_input(self, self->named[id]);
        else if (term->name)
            copies[id].term = term_of_unbound(self, term->name);
        else if (term->op == KW_TERM_NUMBER)
            copies[id].term = kw_term_copy(self->terms, term, NULL);
        else if (term->op >= KW_TERM_FOLD_SUM && term->op <= KW_TERM_FOLD_MAX)
            copies[id] = shape_fold(self, term->op, copies[term->operands[0]]);
        else
            copies[id] = shape_operation(self, term, copies);
    }
    add_check(self, copies[formula->result].fault, KW_ALONG_ALL, NULL);
    return copies[formula->result].term;
}

/* ---- Reductions ---- */

static const kw_term_op plain_reductions[] = {[KW_REDUCE_SUM] = KW_TERM_SUM,
                                              [KW_REDUCE_MIN] = KW_TERM_LOWEST,
                                              [KW_REDUCE_MAX] = KW_TERM_HIGHEST};

/* Whether each of the first's extents is 1 or the second's. Both are aligned to their last axes. */
static bool broadcasts_to(const kw_outline *from, const kw_outline *to) {
    for (int back = 1; back <= from->rank; back++) {
        const int64_t extent = from->shape[from->rank - back];
        if (extent != 1 && (back > to->rank || extent != to->shape[to->rank - back])) return false;
    }
    return true;
}

static void widen(kw_shaped *shaped, const kw_view *output) {
    const kw_outline wide = kw_outline_aligned(output);
    if (wide.rank < shaped->result.rank || !broadcasts_to(&shaped->result, &wide)) return;
    shaped->result = wide;
    for (int a = 0; a < wide.rank; a++)
        shaped->terms.extents[wide.axes[a]] = wide.shape[a];
}

static void reduce_map(shaper *self, const kw_view *output) {
    kw_shaped *shaped = self->shaped;
    kw_outline kept = {0};
    if (self->problem->inner && output) kept = kw_outline_aligned(output);
    shaped->result = broadcasts_to(&kept, &shaped->result) ? kept : (kw_outline){0};
    shaped->values =
        kw_term_reduce(self->terms, plain_reductions[self->problem->reduction], shaped->values,
                       KW_ALONG_ALL & ~kw_outline_axes(self->terms, &shaped->result));
}

/* Any finite shift gives the same value, so derivatives may take it for a constant. */
static kw_id log_sum_exp(kw_terms *terms, kw_id of) {
    const kw_id highest = kw_term_reduce(terms, KW_TERM_HIGHEST, of, KW_ALONG_J);
    const kw_id is_finite =
        kw_term_binary(terms, KW_TERM_LESS, kw_term_unary(terms, KW_TERM_ABS, highest),
                       kw_term_number(terms, INFINITY));
    const kw_id shift = kw_term_unary(
        terms, KW_TERM_FROZEN,
        kw_term_make(terms, KW_TERM_WHERE, is_finite, highest, kw_term_number(terms, 0)));
    const kw_id each =
        kw_term_unary(terms, KW_TERM_EXP, kw_term_binary(terms, KW_TERM_SUB, of, shift));
    const kw_id sum = kw_term_reduce(terms, KW_TERM_SUM, each, KW_ALONG_J);
    return kw_term_binary(terms, KW_TERM_ADD, shift, kw_term_unary(terms, KW_TERM_LOG, sum));
}

static void choose_least(kw_shaped *shaped, bool of_negation, int64_t k) {
    kw_terms *terms = &shaped->terms;
    const kw_id of =
        of_negation ? kw_term_unary(terms, KW_TERM_NEG, shaped->values) : shaped->values;
    const kw_id least = kw_term_least(terms, KW_TERM_LEAST, of, k);
    shaped->values = of_negation ? kw_term_unary(terms, KW_TERM_NEG, least) : least;
    shaped->indices = kw_term_least(terms, KW_TERM_PLACES, of, k);
}

static void reduce_pairs(shaper *self) {
    kw_shaped *shaped = self->shaped;
    const kw_reduction reduction = self->problem->reduction;
    const int64_t width = kw_term(self->terms, shaped->values).width;
    if (reduction != KW_REDUCE_NONE) shaped->result.rank--;
    if (width != 1) kw_outline_append(self->shop, &shaped->result, KW_AXIS_COMPONENTS, width);
    if (reduction >= KW_REDUCE_KMIN) {
        if (width != 1)
            kw_give_up(self->shop, KW_INVALID,
                       "the formula has %" PRId64 " components, but kmin and kmax need a scalar",
                       width);
        kw_outline_append(self->shop, &shaped->result, KW_AXIS_COMPONENTS, self->problem->k);
        choose_least(shaped, reduction == KW_REDUCE_KMAX, self->problem->k);
    } else if (reduction >= KW_REDUCE_ARGMIN) {
        choose_least(shaped, reduction == KW_REDUCE_ARGMAX, 1);
    } else if (reduction == KW_REDUCE_LOGSUMEXP) {
        shaped->values = log_sum_exp(self->terms, shaped->values);
    } else if (reduction != KW_REDUCE_NONE) {
        shaped->values =
            kw_term_reduce(self->terms, plain_reductions[reduction], shaped->values, KW_ALONG_J);
    }
}

/* ---- Gradients ---- */

/* A cotangent lies as the result does, index map and all. */
static kw_cotangent take_cotangent(shaper *self, int32_t position) {
    const kw_input *input = &self->problem->inputs[position];
    const kw_outline *result = &self->shaped->result;
    const kw_view *array = &input->array;
    if (input->bound == KW_UNBOUND)
        kw_give_up(self->shop, KW_INVALID, "the cotangent %.64s has no array or number",
                   input->name);
    if (input->bound != KW_BOUND_NUMBER) {
        if (input->role != KW_ROLE_PARAMETER)
            kw_give_up(self->shop, KW_INVALID, "the cotangent %.64s must be a parameter",
                       input->name);
        if (array->rank != result->rank ||
            memcmp(array->shape, result->shape, (size_t)array->rank * sizeof *array->shape) != 0)
            kw_give_up(self->shop, KW_INVALID, "the cotangent %.64s is %s, but the values are %s",
                       input->name, kw_shape_text(self->shop, array->rank, array->shape),
                       kw_shape_text(self->shop, result->rank, result->shape));
        self->shaped->inputs[position] = *result;
    }
    return (kw_cotangent){term_of_input(self, position), kw_outline_axes(self->terms, result),
                          kw_outline_width(result)};
}

static void take_gradient(shaper *self, kw_derivation derivation) {
    kw_terms *terms = self->terms;
    kw_shaped *shaped = self->shaped;
    const kw_id of = shaped->values;
    const kw_cotangent cotangent = take_cotangent(self, derivation.cotangent);
    const kw_id by = term_of_input(self, derivation.by);
    shaped->values = kw_derive(terms, of, cotangent, by);
    shaped->indices = 0;
    shaped->result = shaped->inputs[derivation.by];
    if (self->problem->pairwise || kw_term(terms, by).op != KW_TERM_INPUT) return;

    /* An array of a map may be indexed as well. */
    const kw_id as_entries = kw_derive(terms, of, cotangent, as_table(self, derivation.by));
    double known;
    if (kw_term_is_number(terms, as_entries, &known) && known == 0) return;
    const kw_id offset = kw_term_offset(terms, kw_term(terms, by).axes);
    shaped->values = kw_term_binary(terms, KW_TERM_ADD, shaped->values,
                                    kw_term_binary(terms, KW_TERM_INDEX, as_entries, offset));
}

kw_shaped *kw_problem_shape(kw_workshop *shop, const kw_problem *problem, const kw_view *output) {
    kw_shaped *shaped = kw_take(shop, 1, sizeof *shaped);
    shaped->terms = kw_terms_start(shop);
    shaped->terms.pairwise = problem->pairwise;
    shaped->type = type_of(problem);
    shaper self = {problem, shaped, &shaped->terms, .shop = shop};
    shaped->result = kw_outline_inputs(shaped, problem, match_names(&self));
    if (output && kw_problem_is_plain_map(problem)) widen(shaped, output);
    check_index_maps(&self);
    shaped->values = shape_formula(&self);
    if (problem->pairwise)
        reduce_pairs(&self);
    else if (problem->reduction != KW_REDUCE_NONE)
        reduce_map(&self, output);
    for (int32_t i = 0; i < problem->order; i++)
        take_gradient(&self, problem->derivations[i]);
    return shaped;
}
