/* formula    = { definition ";" } expression [ ";" ]
 * definition = name [ "(" name { "," name } ")" ] "=" expression
 * expression = operation [ "if" operation "else" expression ]
 *
 * Operations have Python's precedence. Functions are expanded where they are called. */
#include "formula/parse.h"

#include <string.h>

#include "base/sizes.h"
#include "formula/builtins.h"
#include "formula/scan.h"

/* The name of a symbol means one thing as a value, and another as a function. */
enum { VALUE, FUNCTION };

typedef struct function {
    kw_terms body;
    kw_id result;
    int32_t arity;
} function;

typedef struct parser {
    kw_scanner scanner;
    kw_terms *outermost;
    kw_terms *terms; /* those, or the body of the function being defined */
    /* The `width` of a symbol is its term, its function's number, or its argument's. */
    kw_graph symbols, arguments;
    function *functions;
    int32_t function_count, depth;
} parser;

enum { OR = 1, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER };

static const struct {
    const char *symbol;
    int level;
} infixes[] = {{"+", SUM},         {"-", SUM},        {"*", PRODUCT},     {"/", PRODUCT},
               {"**", POWER},      {"//", PRODUCT},   {"%", PRODUCT},     {"<", COMPARISON},
               {"<=", COMPARISON}, {">", COMPARISON}, {">=", COMPARISON}, {"==", COMPARISON},
               {"!=", COMPARISON}, {"and", AND},      {"or", OR}};

static kw_id expression(parser *self);
static kw_id operation(parser *self, int lowest_level);

static _Noreturn void expected(const parser *self, const char *what) {
    kw_scan_fail(&self->scanner, KW_INVALID, self->scanner.token.start, "expected %s", what);
}

static void expect(parser *self, const char *symbol, const char *what) {
    if (!kw_scan_accept(&self->scanner, symbol)) expected(self, what);
}

static const char *take_name(parser *self) {
    const kw_token token = self->scanner.token;
    if (token.kind != KW_TOKEN_NAME) expected(self, "a name");
    kw_scan_next(&self->scanner);
    char *name = kw_take(self->scanner.shop, token.end - token.start + 1, 1);
    return memcpy(name, token.start, (size_t)(token.end - token.start));
}

/* -1 if there is no such symbol. */
static int32_t look_up(const kw_graph *symbols, int kind, const char *name) {
    const kw_id found = kw_graph_find(symbols, &(kw_node){kind, .name = name});
    return found ? (int32_t)symbols->nodes[found].width : -1;
}

static void define(kw_graph *symbols, int kind, const char *name, int32_t meaning) {
    const kw_id symbol = kw_graph_add(symbols, &(kw_node){kind, .name = name});
    symbols->nodes[symbol].width = meaning;
}

static kw_id outer(parser *self, kw_id term) {
    if (self->terms == self->outermost) return term;
    return kw_term_leaf(self->terms, KW_TERM_OUTER, (uint64_t)term, 0, 1);
}

static kw_id value_of(parser *self, const char *name) {
    const int32_t argument =
        self->terms == self->outermost ? -1 : look_up(&self->arguments, VALUE, name);
    if (argument >= 0) return kw_term_leaf(self->terms, KW_TERM_ARGUMENT, (uint64_t)argument, 0, 1);
    const int32_t defined = look_up(&self->symbols, VALUE, name);
    return outer(self, defined >= 0 ? defined : kw_term_name(self->outermost, name));
}

static kw_id expand(parser *self, const function *called, const kw_id *arguments) {
    /* More than it needs, so that a term which is made again counts as much as a new one. */
    kw_id *copies = kw_take(self->scanner.shop, called->result + 1, sizeof(kw_node));
    for (kw_id id = 1; id <= called->result; id++) {
        const kw_node term = kw_term(&called->body, id);
        if (term.op == KW_TERM_ARGUMENT)
            copies[id] = arguments[term.immediate];
        else if (term.op == KW_TERM_OUTER)
            copies[id] = outer(self, (kw_id)term.immediate);
        else
            copies[id] = kw_term_copy(self->terms, &term, copies);
    }
    return copies[called->result];
}

static kw_id call(parser *self, const char *name, const char *at) {
    const int32_t defined = look_up(&self->symbols, FUNCTION, name);
    const char *usage = kw_builtin_usage(name);
    if (defined < 0 && !usage)
        kw_scan_fail(&self->scanner, KW_INVALID, at, "there is no function named %.64s", name);
    expect(self, "(", "(");
    kw_id *arguments = NULL;
    int32_t count = 0;
    do {
        const kw_id argument = expression(self);
        (void)KW_APPEND(self->scanner.shop, arguments, count, argument);
    } while (kw_scan_accept(&self->scanner, ","));
    expect(self, ")", "an operator, a comma or )");

    if (defined >= 0) {
        const function *called = &self->functions[defined];
        if (called->arity == count) return expand(self, called, arguments);
        kw_scan_fail(&self->scanner, KW_INVALID, at, "%.64s takes %d argument%s, not %d", name,
                     called->arity, called->arity == 1 ? "" : "s", count);
    }
    const kw_id result = kw_builtin_apply(self->terms, name, count, arguments);
    if (!result) kw_scan_fail(&self->scanner, KW_INVALID, at, "%s %s, not %d", name, usage, count);
    return result;
}

static kw_id atom(parser *self) {
    const kw_token token = self->scanner.token;
    if (token.kind == KW_TOKEN_NUMBER) {
        kw_scan_next(&self->scanner);
        return kw_term_number(self->terms, token.number);
    }
    if (token.kind == KW_TOKEN_NAME) {
        const char *name = take_name(self);
        return kw_scan_is(&self->scanner, "(") ? call(self, name, token.start)
                                               : value_of(self, name);
    }
    expect(self, "(", "a number, a name or (");
    const kw_id inner = expression(self);
    expect(self, ")", "an operator or )");
    return inner;
}

static void descend(parser *self) {
    if (self->depth++ > KW_MAX_FORMULA_DEPTH)
        kw_scan_fail(&self->scanner, KW_LIMIT, self->scanner.token.start,
                     "a formula may nest %d levels deep", KW_MAX_FORMULA_DEPTH);
}

static kw_id nested_operation(parser *self, int lowest_level) {
    descend(self);
    const kw_id result = operation(self, lowest_level);
    self->depth--;
    return result;
}

static kw_id operand(parser *self, int lowest_level) {
    if (lowest_level <= NOT && kw_scan_accept(&self->scanner, "not"))
        return kw_term_not(self->terms, nested_operation(self, NOT));
    if (kw_scan_accept(&self->scanner, "+")) return nested_operation(self, SIGN);
    if (kw_scan_accept(&self->scanner, "-"))
        return kw_term_unary(self->terms, KW_TERM_NEG, nested_operation(self, SIGN));
    kw_id result = atom(self);
    while (kw_scan_accept(&self->scanner, "[")) {
        result = kw_term_binary(self->terms, KW_TERM_SUBSCRIPT, result, expression(self));
        expect(self, "]", "an operator or ]");
    }
    return result;
}

static kw_id operation(parser *self, int lowest_level) {
    kw_id left = operand(self, lowest_level);
    kw_id compared = 0; /* the b of a < b, which a following comparison starts from */
    for (;;) {
        int found = 0;
        while (found < KW_COUNT_OF(infixes) && !kw_scan_is(&self->scanner, infixes[found].symbol))
            found++;
        if (found == KW_COUNT_OF(infixes) || infixes[found].level < lowest_level) return left;
        const int level = infixes[found].level;
        kw_scan_next(&self->scanner);
        const kw_id right =
            level == POWER ? nested_operation(self, SIGN) : operation(self, level + 1);
        const bool chains = level == COMPARISON && compared;
        const kw_id result = kw_builtin_apply(self->terms, infixes[found].symbol, 2,
                                              (kw_id[]){chains ? compared : left, right});
        left = chains ? kw_term_both(self->terms, left, result) : result;
        compared = level == COMPARISON ? right : 0;
    }
}

static kw_id expression(parser *self) {
    descend(self);
    kw_id result = operation(self, OR);
    if (kw_scan_accept(&self->scanner, "if")) {
        const kw_id condition = operation(self, OR);
        expect(self, "else", "an operator or else");
        result = kw_term_make(self->terms, KW_TERM_WHERE, condition, result, expression(self));
    }
    self->depth--;
    return result;
}

static bool is_at_definition(kw_scanner ahead) {
    if (ahead.token.kind != KW_TOKEN_NAME) return false;
    kw_scan_next(&ahead);
    if (kw_scan_accept(&ahead, "(")) {
        while (ahead.token.kind == KW_TOKEN_NAME || kw_scan_is(&ahead, ","))
            kw_scan_next(&ahead);
        if (!kw_scan_accept(&ahead, ")")) return false;
    }
    return kw_scan_is(&ahead, "=");
}

/* After the opening bracket. */
static void define_function(parser *self, const char *name) {
    kw_workshop *shop = self->scanner.shop;
    function defined = {.body = kw_terms_start(shop)};
    self->arguments = kw_graph_start(shop);
    do {
        const char *at = self->scanner.token.start;
        const char *argument = take_name(self);
        if (look_up(&self->arguments, VALUE, argument) >= 0)
            kw_scan_fail(&self->scanner, KW_INVALID, at, "two arguments are named %.64s", argument);
        define(&self->arguments, VALUE, argument, defined.arity++);
    } while (kw_scan_accept(&self->scanner, ","));
    expect(self, ")", "a comma or )");
    expect(self, "=", "=");
    self->terms = &defined.body;
    defined.result = expression(self);
    self->terms = self->outermost;
    const int32_t number = KW_APPEND(shop, self->functions, self->function_count, defined);
    define(&self->symbols, FUNCTION, name, number);
}

kw_id kw_parse(kw_terms *terms, const char *text) {
    kw_workshop *shop = terms->graph.shop;
    for (int64_t length = 0; text[length]; length++)
        if (length == KW_MAX_FORMULA_LENGTH)
            kw_give_up(shop, KW_LIMIT, "the formula is longer than the limit of %d bytes",
                       KW_MAX_FORMULA_LENGTH);
    parser self = {kw_scan_start(shop, text), terms, terms, .symbols = kw_graph_start(shop)};
    while (is_at_definition(self.scanner)) {
        const char *name = take_name(&self);
        if (kw_scan_accept(&self.scanner, "(")) {
            define_function(&self, name);
        } else {
            expect(&self, "=", "=");
            define(&self.symbols, VALUE, name, expression(&self));
        }
        expect(&self, ";", "an operator, or ; and then the result");
    }
    const kw_id result = expression(&self);
    const bool closed = kw_scan_accept(&self.scanner, ";");
    if (self.scanner.token.kind != KW_TOKEN_END)
        expected(&self, closed ? "the end, as the result comes last" : "an operator or the end");
    return result;
}
