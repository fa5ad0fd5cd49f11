/* The public calls that make formulas. Each describes its result with a `recipe`. */
#include "formula/formula.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/sizes.h"
#include "formula/builtins.h"
#include "formula/derive.h"
#include "formula/parse.h"

typedef struct recipe {
    kw_id (*make)(kw_terms *terms, const struct recipe *self);
    const char *text;
    double number;
    const kw_formula *body;
    int32_t count;
    kw_formula *const *operands;
    kw_formula *made;
} recipe;

static kw_formula *finish(const kw_terms *terms, kw_id result) {
    kw_workshop *shop = terms->graph.shop;
    const bool *needed = kw_graph_reach(&terms->graph, &result, 1);
    kw_id *moved = kw_take(shop, result + 1, sizeof *moved);
    kw_id count = 0;
    for (kw_id id = 1; id <= result; id++)
        if (needed[id]) moved[id] = ++count;
    kw_node *kept = kw_keep(shop, NULL, count + 1, sizeof *kept);
    for (kw_id id = 1; id <= result; id++) {
        if (!needed[id]) continue;
        kw_node term = kw_term(terms, id);
        for (int i = 0; i < 3; i++)
            term.operands[i] = moved[term.operands[i]];
        if (term.name) term.name = kw_keep(shop, term.name, (int64_t)strlen(term.name) + 1, 1);
        kept[moved[id]] = term;
    }
    return kw_keep(shop, &(kw_formula){1, NULL, kept, count}, 1, sizeof(kw_formula));
}

static void follow(kw_workshop *shop, void *argument) {
    recipe *self = argument;
    kw_terms terms = kw_terms_start(shop);
    self->made = finish(&terms, self->make(&terms, self));
}

static kw_status create(recipe *self, kw_formula **formula, char *message, int64_t message_size) {
    kw_error error;
    kw_region *memory = NULL;
    const kw_status status = formula
                                 ? kw_workshop_run(follow, self, &memory, &error)
                                 : kw_fail(&error, KW_INVALID, "the place for the formula is NULL");
    if (!status) self->made->memory = memory;
    if (formula) *formula = status ? NULL : self->made;
    kw_text_copy(message, message_size, status ? error.message : "");
    return status;
}

void kw_formula_destroy(kw_formula *formula) {
    if (formula && --formula->references == 0) kw_region_free(formula->memory);
}

uint64_t kw_formula_hash(const kw_formula *formula) {
    uint64_t hash = 0;
    for (const kw_node *term = formula->terms + 1; term <= formula->terms + formula->result;
         term++) {
        hash = kw_hash(hash, (uint64_t)term->op);
        hash = term->name ? kw_hash_text(hash, term->name) : kw_hash(hash, term->immediate);
        for (int i = 0; i < KW_COUNT_OF(term->operands); i++)
            hash = kw_hash(hash, (uint64_t)term->operands[i]);
    }
    return hash;
}

bool kw_formula_mentions(const kw_formula *formula, const char *name) {
    for (kw_id id = 1; id <= formula->result; id++)
        if (formula->terms[id].name && strcmp(formula->terms[id].name, name) == 0) return true;
    return false;
}

const char *kw_formula_name_besides(const kw_formula *formula, const char *name) {
    for (kw_id id = 1; id <= formula->result; id++)
        if (formula->terms[id].name && strcmp(formula->terms[id].name, name) != 0)
            return formula->terms[id].name;
    return NULL;
}

static const char *text_of(const kw_terms *terms, const recipe *self, const char *what) {
    if (!self->text || !*self->text)
        kw_give_up(terms->graph.shop, KW_INVALID, "%s is %s", what, self->text ? "empty" : "NULL");
    return self->text;
}

/* The k of a name like _k, or 0. */
static int64_t position_of(const char *name) {
    if (name[0] != '_' || name[1] == '0' || name[1 + strspn(name + 1, "0123456789")]) return 0;
    return strtoll(name + 1, NULL, 10);
}

/* With `arguments`, it is a function of that many. */
static kw_id import(kw_terms *terms, const kw_formula *formula, const kw_id *arguments,
                    int32_t count) {
    kw_workshop *shop = terms->graph.shop;
    if (!formula) kw_give_up(shop, KW_INVALID, "a formula is NULL");
    kw_id *copies = kw_take(shop, formula->result + 1, sizeof *copies);
    for (kw_id id = 1; id <= formula->result; id++) {
        const kw_node *term = &formula->terms[id];
        const int64_t position = term->name && arguments ? position_of(term->name) : 0;
        if (position > count)
            kw_give_up(shop, KW_INVALID, "the function uses %.64s, but has %d operand%s",
                       term->name, count, count == 1 ? "" : "s");
        if (position > 0)
            copies[id] = arguments[position - 1];
        else
            copies[id] =
                term->name ? kw_term_name(terms, term->name) : kw_term_copy(terms, term, copies);
    }
    return copies[formula->result];
}

static const kw_id *import_operands(kw_terms *terms, const recipe *self) {
    kw_workshop *shop = terms->graph.shop;
    if (self->count < 0)
        kw_give_up(shop, KW_INVALID, "count is %d, but cannot be negative", self->count);
    if (self->count > 0 && !self->operands) kw_give_up(shop, KW_INVALID, "operands is NULL");
    kw_id *operands = kw_take(shop, self->count, sizeof *operands);
    for (int32_t i = 0; i < self->count; i++)
        operands[i] = import(terms, self->operands[i], NULL, 0);
    return operands;
}

static kw_id make_parsed(kw_terms *terms, const recipe *self) {
    return kw_parse(terms, text_of(terms, self, "the formula"));
}

kw_status kw_formula_parse(const char *text, kw_formula **formula, char *message,
                           int64_t message_size) {
    return create(&(recipe){make_parsed, .text = text}, formula, message, message_size);
}

static kw_id make_number(kw_terms *terms, const recipe *self) {
    return kw_term_number(terms, self->number);
}

kw_status kw_formula_number(double value, kw_formula **formula, char *message,
                            int64_t message_size) {
    return create(&(recipe){make_number, .number = value}, formula, message, message_size);
}

static kw_id make_name(kw_terms *terms, const recipe *self) {
    return kw_term_name(terms, text_of(terms, self, "the name"));
}

kw_status kw_formula_name(const char *name, kw_formula **formula, char *message,
                          int64_t message_size) {
    return create(&(recipe){make_name, .text = name}, formula, message, message_size);
}

static kw_id make_applied(kw_terms *terms, const recipe *self) {
    const char *name = text_of(terms, self, "the operation");
    const char *usage = kw_builtin_usage(name);
    if (!usage) kw_give_up(terms->graph.shop, KW_INVALID, "there is no operation %.64s", name);
    const kw_id result = kw_builtin_apply(terms, name, self->count, import_operands(terms, self));
    if (!result)
        kw_give_up(terms->graph.shop, KW_INVALID, "%s %s, not %d", name, usage, self->count);
    return result;
}

kw_status kw_formula_apply(const char *operation, int32_t count, kw_formula *const *operands,
                           kw_formula **formula, char *message, int64_t message_size) {
    return create(&(recipe){make_applied, operation, .count = count, .operands = operands}, formula,
                  message, message_size);
}

static kw_id make_called(kw_terms *terms, const recipe *self) {
    return import(terms, self->body, import_operands(terms, self), self->count);
}

kw_status kw_formula_call(const kw_formula *body, int32_t count, kw_formula *const *operands,
                          kw_formula **formula, char *message, int64_t message_size) {
    return create(&(recipe){make_called, .body = body, .count = count, .operands = operands},
                  formula, message, message_size);
}

static kw_id make_derivative(kw_terms *terms, const recipe *self) {
    const kw_id result = import(terms, self->body, NULL, 0);
    const kw_id by = make_name(terms, self);
    return kw_derive(terms, result, (kw_cotangent){kw_term_number(terms, 1), 0, 1}, by);
}

kw_status kw_formula_derivative(const kw_formula *of, const char *name, kw_formula **formula,
                                char *message, int64_t message_size) {
    return create(&(recipe){make_derivative, name, .body = of}, formula, message, message_size);
}
