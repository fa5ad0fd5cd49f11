#include "formula/scan.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"

enum { EXCERPT_SIZE = 24, MOST_DIGITS = 800 /* more than any rounding of a double turns on */ };

void kw_scan_fail(const kw_scanner *scanner, kw_status status, const char *at, const char *format,
                  ...) {
    char problem[KW_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);

    int64_t position = 1;
    for (const char *before = scanner->text; before < at; before++)
        position += (*before & 0xC0) != 0x80;
    char excerpt[EXCERPT_SIZE];
    kw_text_copy(excerpt, sizeof excerpt, at);
    for (char *letter = excerpt; *letter; letter++)
        if ((unsigned char)*letter < ' ') *letter = ' ';
    kw_give_up(scanner->shop, status, "%s at position %" PRId64 " of the formula, at %s%s%s: %s",
               status == KW_INVALID ? "syntax error" : "past a limit", position,
               *at ? "\"" : "its end", excerpt, *at ? "\"" : "", problem);
}

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static bool is_of_name(char letter) {
    const int lower = letter | 0x20;
    return is_digit(letter) || letter == '_' || (lower >= 'a' && lower <= 'z');
}

/* strtod gets digits and an exponent but no point, which alone depends on the locale. */
static const char *scan_number(const kw_scanner *scanner, const char *at, double *number) {
    char digits[MOST_DIGITS + 32] = "0";
    int count = 1;
    int64_t exponent = 0;
    bool past_point = false;
    for (; is_digit(*at) || (*at == '.' && !past_point); at++) {
        if (*at == '.') {
            past_point = true;
            continue;
        }
        exponent -= past_point;
        if (count == MOST_DIGITS) {
            exponent++;
            if (*at != '0') digits[count - 1] = '1'; /* so that it is no tie */
        } else if (count > 1 || *at != '0') {
            digits[count++] = *at;
        }
    }
    if (*at == 'e' || *at == 'E') {
        const int64_t sign = at[1] == '-' ? -1 : 1;
        at += at[1] == '-' || at[1] == '+' ? 2 : 1;
        if (!is_digit(*at)) kw_scan_fail(scanner, KW_INVALID, at, "an exponent needs digits");
        int64_t written = 0;
        for (; is_digit(*at); at++)
            written = kw_min(10 * written + (*at - '0'), 10 * (int64_t)KW_MAX_FORMULA_LENGTH);
        exponent += sign * written;
    }
    (void)snprintf(digits + count, sizeof digits - (size_t)count, "e%" PRId64, exponent);
    *number = strtod(digits, NULL);
    return at;
}

static bool spells(const kw_token *token, const char *word) {
    const size_t length = (size_t)(token->end - token->start);
    return *token->start == *word && strncmp(token->start, word, length) == 0 && !word[length];
}

static bool is_keyword(const kw_token *token) {
    static const char *const keywords[] = {"and", "or", "not", "if", "else"};
    for (int i = 0; i < KW_COUNT_OF(keywords); i++)
        if (spells(token, keywords[i])) return true;
    return false;
}

static int symbol_length(const kw_scanner *scanner, const char *at) {
    if ((*at == '*' || *at == '/') && at[1] == *at) return 2;
    if (strchr("<>=!", *at) && at[1] == '=') return 2;
    if (strchr("+-*/%<>=()[],;", *at)) return 1;
    kw_scan_fail(scanner, KW_INVALID, at, "%s",
                 *at == '^' ? "a power is written with **" : "this character has no meaning");
}

void kw_scan_next(kw_scanner *scanner) {
    const char *at = scanner->token.end;
    at += strspn(at, " \t\r\n");
    kw_token token = {KW_TOKEN_END, at, at, 0};
    if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        token.kind = KW_TOKEN_NUMBER;
        token.end = scan_number(scanner, at, &token.number);
    } else if (is_of_name(*at)) {
        while (is_of_name(*token.end))
            token.end++;
        token.kind = is_keyword(&token) ? KW_TOKEN_SYMBOL : KW_TOKEN_NAME;
    } else if (*at) {
        token.kind = KW_TOKEN_SYMBOL;
        token.end += symbol_length(scanner, at);
    }
    scanner->token = token;
}

kw_scanner kw_scan_start(kw_workshop *shop, const char *text) {
    kw_scanner scanner = {shop, text, {.end = text}};
    kw_scan_next(&scanner);
    return scanner;
}

bool kw_scan_is(const kw_scanner *scanner, const char *symbol) {
    return scanner->token.kind == KW_TOKEN_SYMBOL && spells(&scanner->token, symbol);
}

bool kw_scan_accept(kw_scanner *scanner, const char *symbol) {
    if (!kw_scan_is(scanner, symbol)) return false;
    kw_scan_next(scanner);
    return true;
}
