#include "formula/builtins.h"

#include <string.h>

#include "base/sizes.h"

/* Those that are written in terms of others. */
enum { PLUS = KW_TERM_COUNT, GREATER, GREATER_EQUAL, NOT, DOT, SQDIST, NORM };

static const struct {
    const char *name;
    int32_t operands, op;
} builtins[] = {
    {"+", 2, KW_TERM_ADD},         {"-", 2, KW_TERM_SUB},
    {"*", 2, KW_TERM_MUL},         {"/", 2, KW_TERM_DIV},
    {"//", 2, KW_TERM_FLOOR_DIV},  {"%", 2, KW_TERM_MOD},
    {"**", 2, KW_TERM_POW},        {"+", 1, PLUS},
    {"-", 1, KW_TERM_NEG},         {"<", 2, KW_TERM_LESS},
    {"<=", 2, KW_TERM_LESS_EQUAL}, {">", 2, GREATER},
    {">=", 2, GREATER_EQUAL},      {"==", 2, KW_TERM_EQUAL},
    {"!=", 2, KW_TERM_NOT_EQUAL},  {"and", 2, KW_TERM_AND},
    {"or", 2, KW_TERM_OR},         {"not", 1, NOT},
    {"[]", 2, KW_TERM_SUBSCRIPT},  {"where", 3, KW_TERM_WHERE},
    {"sum", 1, KW_TERM_FOLD_SUM},  {"min", 1, KW_TERM_FOLD_MIN},
    {"max", 1, KW_TERM_FOLD_MAX},  {"dot", 2, DOT},
    {"sqdist", 2, SQDIST},         {"norm", 1, NORM},
    {"min", 2, KW_TERM_MIN},       {"max", 2, KW_TERM_MAX},
    {"fma", 3, KW_TERM_FMA},       {"pow", 2, KW_TERM_POW},
    {"atan2", 2, KW_TERM_ATAN2},   {"abs", 1, KW_TERM_ABS},
    {"sign", 1, KW_TERM_SIGN},     {"floor", 1, KW_TERM_FLOOR},
    {"ceil", 1, KW_TERM_CEIL},     {"round", 1, KW_TERM_ROUND},
    {"sqrt", 1, KW_TERM_SQRT},     {"rsqrt", 1, KW_TERM_RSQRT},
    {"exp", 1, KW_TERM_EXP},       {"exp2", 1, KW_TERM_EXP2},
    {"expm1", 1, KW_TERM_EXPM1},   {"log", 1, KW_TERM_LOG},
    {"log2", 1, KW_TERM_LOG2},     {"log10", 1, KW_TERM_LOG10},
    {"log1p", 1, KW_TERM_LOG1P},   {"sin", 1, KW_TERM_SIN},
    {"cos", 1, KW_TERM_COS},       {"tan", 1, KW_TERM_TAN},
    {"asin", 1, KW_TERM_ASIN},     {"acos", 1, KW_TERM_ACOS},
    {"atan", 1, KW_TERM_ATAN},     {"sinh", 1, KW_TERM_SINH},
    {"cosh", 1, KW_TERM_COSH},     {"tanh", 1, KW_TERM_TANH},
    {"erf", 1, KW_TERM_ERF},       {"sigmoid", 1, KW_TERM_SIGMOID},
};

static kw_id apply(kw_terms *terms, int32_t op, kw_id a, kw_id b, kw_id c) {
    switch (op) {
    case PLUS: return a;
    case GREATER: return kw_term_binary(terms, KW_TERM_LESS, b, a);
    case GREATER_EQUAL: return kw_term_binary(terms, KW_TERM_LESS_EQUAL, b, a);
    case NOT: return kw_term_not(terms, a);
    case DOT:
        return kw_term_unary(terms, KW_TERM_FOLD_SUM, kw_term_binary(terms, KW_TERM_MUL, a, b));
    case SQDIST: {
        const kw_id gap = kw_term_binary(terms, KW_TERM_SUB, a, b);
        return apply(terms, DOT, gap, gap, 0);
    }
    case NORM: return kw_term_unary(terms, KW_TERM_SQRT, apply(terms, DOT, a, a, 0));
    default: return kw_term_make(terms, (kw_term_op)op, a, b, c);
    }
}

kw_id kw_builtin_apply(kw_terms *terms, const char *name, int32_t count, const kw_id *operands) {
    for (int i = 0; i < KW_COUNT_OF(builtins); i++)
        if (builtins[i].operands == count && strcmp(builtins[i].name, name) == 0)
            return apply(terms, builtins[i].op, operands[0], count > 1 ? operands[1] : 0,
                         count > 2 ? operands[2] : 0);
    return 0;
}

const char *kw_builtin_usage(const char *name) {
    static const char *const usages[] = {NULL, "takes 1 argument", "takes 2 arguments",
                                         "takes 1 or 2 arguments", "takes 3 arguments"};
    int counts = 0;
    for (int i = 0; i < KW_COUNT_OF(builtins); i++)
        if (strcmp(builtins[i].name, name) == 0) counts |= 1 << (builtins[i].operands - 1);
    return usages[counts];
}
