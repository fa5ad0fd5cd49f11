/* Cuts a formula's text into tokens. */
#ifndef KW_FORMULA_SCAN_H
#define KW_FORMULA_SCAN_H

#include <stdbool.h>

#include "formula/workshop.h"

typedef enum {
    KW_TOKEN_END,
    KW_TOKEN_NUMBER,
    KW_TOKEN_NAME,
    KW_TOKEN_SYMBOL /* an operator, a bracket or a keyword */
} kw_token_kind;

typedef struct kw_token {
    kw_token_kind kind;
    const char *start, *end;
    double number;
} kw_token;

/* A copy is a bookmark. */
typedef struct kw_scanner {
    kw_workshop *shop;
    const char *text;
    kw_token token;
} kw_scanner;

/* At the first token. */
kw_scanner kw_scan_start(kw_workshop *shop, const char *text);

void kw_scan_next(kw_scanner *scanner);

bool kw_scan_is(const kw_scanner *scanner, const char *symbol);

/* Moves past the token if it is that symbol. */
bool kw_scan_accept(kw_scanner *scanner, const char *symbol);

/* Gives up, with the position of `at` and the text from there on. */
_Noreturn void kw_scan_fail(const kw_scanner *scanner, kw_status status, const char *at,
                            const char *format, ...) KW_PRINTF(4, 5);

#endif
