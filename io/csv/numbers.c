#include "csv/numbers.h"

#include <inttypes.h>

#include "ascii.h"

/* ---- Thousands ------------------------------------------------------------------------------ */

/* The length of a thousands separator at `at`, or 0. */
static size_t grouper_at(const char *at, bool spaces_group) {
    /* With no-break spaces in Windows-1252 and UTF-8, and the Swiss apostrophe. */
    static const char *const groupers[] = {
        " ", ",", ".", "'", "\xA0", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"};
    for (int i = !spaces_group; i < KW_COUNT_OF(groupers); i++)
        if (strncmp(at, groupers[i], strlen(groupers[i])) == 0) return strlen(groupers[i]);
    return 0;
}

static int64_t count_digits(const char *at) {
    return (int64_t)strspn(at, "0123456789");
}

/* Reads 1,234.5, 1.234.567, 1 234,5 and the like. `*mark` is the decimal mark that this implies, or
 * 0. */
static bool read_grouped(kw_cell cell, bool spaces_group, double *value, char *mark) {
    char plain[64];
    if (kw_cell_is_empty(cell) || cell.end - cell.begin >= KW_SIZE_OF(plain)) return false;
    const char *at = cell.begin + (*cell.begin == '-' || *cell.begin == '+');
    const int64_t leading = count_digits(at);
    if (leading < 1 || leading > 3 || *at == '0') return false;
    const char *grouper = at += leading;
    const size_t length = grouper_at(grouper, spaces_group);
    while (length && at < cell.end && strncmp(at, grouper, length) == 0 &&
           count_digits(at + length) == 3)
        at += length + 3;
    if (at == grouper) return false;
    *mark = (char)(*grouper == ',' ? '.' : *grouper == '.' ? ',' : 0);
    if (at < cell.end) {
        if ((*at != '.' && *at != ',') || *at == *grouper) return false;
        if (at + 1 + count_digits(at + 1) != cell.end) return false;
        *mark = *at;
    }
    char *end = plain;
    for (const char *from = cell.begin; from < cell.end; from++)
        if (from < grouper || from == at || kw_is_digit(*from)) *end++ = *from;
    *end = '\0';
    kw_decimal number;
    if (!kw_decimal_read(plain, end, &number)) return false;
    *value = number.value;
    return true;
}

bool kw_cell_is_number(kw_cell cell, bool spaces_group) {
    kw_decimal number;
    return kw_decimal_read(cell.begin, cell.end, &number) ||
           read_grouped(cell, spaces_group, &number.value, &(char){0});
}

/* ---- What is no number ---------------------------------------------------------------------- */

/* As $5, (5), <5 and -5 with any dash or currency sign do. */
static bool has_digit_before_letter(kw_cell cell) {
    for (const char *at = cell.begin; at < cell.end; at++) {
        const unsigned char byte = (unsigned char)kw_lower(*at);
        if (kw_is_digit(*at)) return true;
        /* In UTF-8, the signs are led by C2 or E2. */
        if ((byte >= 'a' && byte <= 'z') || (byte > 0xC2 && byte != 0xE2)) break;
    }
    return false;
}

bool kw_cell_could_be_name(kw_cell cell) {
    static const char *const missing[] = {"na", "n/a", "nan", "null", "none", "?"};
    if (kw_cell_is_empty(cell) || strchr("+-.#", *cell.begin) || has_digit_before_letter(cell))
        return false;
    for (int i = 0; i < KW_COUNT_OF(missing); i++)
        if (kw_is_word(cell.begin, cell.end, missing[i])) return false;
    return true;
}

/* Three numbers with the same one of . / - between them, or two with a colon. */
static bool is_date_or_time(kw_cell cell) {
    const char *first = cell.begin + count_digits(cell.begin);
    if (first == cell.begin || first == cell.end || !strchr(":./-", *first)) return false;
    const int64_t digits = count_digits(first + 1);
    return digits >= 1 && digits <= 2 && (*first == ':' || first[1 + digits] == *first);
}

static const char *advice_for(kw_cell cell) {
    if (is_date_or_time(cell)) return "leave dates and times out with the option columns";
    if (cell.end[-1] == '%') return "5% could stand for 5 or 0.05, so save it as a plain number";
    const char *start = cell.begin + (*cell.begin == '-' || *cell.begin == '+');
    const char *exponent = start + strspn(start, "0123456789.,");
    if (exponent > start && kw_lower(*exponent) == 'e') {
        const char *digits = exponent + 1 + (exponent[1] == '+');
        if (count_digits(digits) > 2 && digits + count_digits(digits) == cell.end)
            return "the largest is about 1.8e308";
    }
    if (has_digit_before_letter(cell))
        return "save it without units, currency signs or thousands separators, or leave it out "
               "with the option columns";
    return "write nan for a missing value, or leave text out with the option columns";
}

static kw_status refuse_cell(const kw_row *row, int64_t column, kw_error *error) {
    const kw_cell cell = row->cells[column];
    if (kw_cell_is_empty(cell))
        return kw_fail(error, KW_INVALID,
                       "line %" PRId64 ", column %" PRId64
                       " is empty; write nan for a missing value",
                       row->line, column + 1);
    return kw_fail(error, KW_INVALID,
                   "line %" PRId64 ", column %" PRId64 ": \"%.*s\" is not a number; %s", row->line,
                   column + 1, kw_cell_shown(cell), cell.begin, advice_for(cell));
}

/* ---- The decimal mark ----------------------------------------------------------------------- */

static kw_status note_mark(kw_notation *self, char mark, bool is_certain, kw_cell cell,
                           int64_t line, kw_error *error) {
    if (!self->mark) *self = (kw_notation){mark, false, self->spaces_group, line, cell};
    if (mark == self->mark) {
        self->is_certain |= is_certain;
        return KW_OK;
    }
    if (self->line == 0)
        return kw_fail(error, KW_INVALID,
                       "line %" PRId64 " has \"%.*s\", but the option decimal is '%c'", line,
                       kw_cell_shown(cell), cell.begin, self->mark);
    return kw_fail(error, KW_INVALID,
                   "line %" PRId64 " has \"%.*s\", but line %" PRId64
                   " has \"%.*s\": use one decimal mark, or if the other sets thousands apart, set "
                   "the option decimal",
                   line, kw_cell_shown(cell), cell.begin, self->line,
                   kw_cell_shown(self->first_cell), self->first_cell.begin);
}

/* Whether a number's mark is where that of 1,234 or 12.500 is. */
static bool could_be_grouper(kw_cell cell, const char *mark) {
    const char *digits = cell.begin + !kw_is_digit(*cell.begin);
    return mark > digits && mark - digits <= 3 && *digits != '0' && cell.end - mark == 4 &&
           kw_is_digit(mark[1]) && kw_is_digit(mark[2]);
}

kw_status kw_notation_learn(kw_notation *notation, const kw_row *row, int64_t column,
                            kw_decimal *number, kw_error *error) {
    const kw_cell cell = row->cells[column];
    if (kw_decimal_read(cell.begin, cell.end, number)) {
        const bool is_doubtful = could_be_grouper(cell, number->mark);
        const bool is_ruled_out =
            notation->mark && notation->line == 0 && notation->mark != *number->mark;
        if (!is_doubtful || !is_ruled_out)
            return note_mark(notation, *number->mark, !is_doubtful, cell, row->line, error);
    }
    char mark = 0;
    number->mark = NULL;
    if (!read_grouped(cell, notation->spaces_group, &number->value, &mark))
        return refuse_cell(row, column, error);
    return mark ? note_mark(notation, mark, true, cell, row->line, error) : KW_OK;
}

kw_status kw_notation_check(const kw_notation *notation, bool points_may_group, kw_error *error) {
    if (!notation->mark || notation->is_certain || (notation->mark == '.' && !points_may_group))
        return KW_OK;
    return kw_fail(error, KW_INVALID,
                   "in \"%.*s\" on line %" PRId64
                   ", the '%c' could mark decimals or thousands; set the option decimal",
                   kw_cell_shown(notation->first_cell), notation->first_cell.begin, notation->line,
                   notation->mark);
}
