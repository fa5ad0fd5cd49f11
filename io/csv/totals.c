#include "csv/totals.h"

#include <inttypes.h>
#include <math.h>

#include "ascii.h"
#include "csv/numbers.h"

enum { MOST_SUMMARY_ROWS = 8, LEAST_ADDENDS = 3, LONGEST_WORD = 24 };

typedef struct label_column {
    int64_t column;           /* or -1 if it is picked */
    int64_t numbered, worded; /* cells that start with a digit, and with anything else */
    bool is_mixed;            /* one of the first kind came after one of the second */
    int64_t first_word_line;
    kw_cell first_word, latest;
} label_column;

static int64_t count_labels(const kw_totals *totals) {
    return totals->labels.size / KW_SIZE_OF(label_column);
}

kw_status kw_totals_watch(kw_totals *totals, int64_t width, const int64_t *picked, int64_t count,
                          kw_error *error) {
    const kw_status status =
        kw_bytes_reserve(&totals->labels, width * KW_SIZE_OF(label_column), error);
    if (status) return status;
    label_column *labels = (label_column *)totals->labels.data;
    for (int64_t i = 0; i < width; i++)
        labels[i] = (label_column){.column = i};
    for (int64_t i = 0; i < count; i++)
        labels[picked[i]].column = -1;
    int64_t kept = 0;
    for (int64_t i = 0; i < width; i++)
        if (labels[i].column >= 0) labels[kept++] = labels[i];
    totals->labels.size = kept * KW_SIZE_OF(label_column);
    return KW_OK;
}

/* `words` ends in NULL. A colon may follow the word. */
static bool is_one_of(kw_cell cell, const char *const *words) {
    if (kw_cell_is_empty(cell) || cell.end - cell.begin > LONGEST_WORD) return false;
    const int initial = kw_lower(*cell.begin);
    for (; *words; words++)
        if (**words == (char)initial &&
            kw_is_word(cell.begin, cell.end - (cell.end[-1] == ':'), *words))
            return true;
    return false;
}

static kw_status refuse(int64_t line, kw_cell label, kw_error *error) {
    return kw_fail(error, KW_INVALID,
                   "line %" PRId64 ", \"%.*s\", may be a total of other rows; remove it, or set "
                   "the option footer to leave out the last lines, or keep-totals if it is data",
                   line, kw_cell_shown(label), label.begin);
}

kw_status kw_totals_check_row(kw_totals *totals, const kw_row *row, kw_error *error) {
    static const char *const sums[] = {
        "total",  "totals",         "subtotal", "grand total", "sum",   "summe",
        "gesamt", "gesamtergebnis", "totale",   "totaal",      "somme", "suma",
        "Итого",  "Всего",          "合计",     "总计",        "合計",  NULL};
    label_column *labels = (label_column *)totals->labels.data;
    for (int64_t i = 0; i < count_labels(totals); i++) {
        label_column *label = &labels[i];
        const kw_cell cell = label->latest = row->cells[label->column];
        if (kw_cell_is_empty(cell)) continue;
        if (kw_is_digit(*cell.begin)) {
            label->numbered++;
            label->is_mixed |= label->worded > 0;
        } else if (is_one_of(cell, sums)) {
            return refuse(row->line, cell, error);
        } else if (label->worded++ == 0) {
            label->first_word = cell;
            label->first_word_line = row->line;
        }
    }
    totals->last_line = row->line;
    return KW_OK;
}

/* A column of dates or numbers, with a few words at its foot. */
static bool ends_in_words(const label_column *label) {
    return !label->is_mixed && label->worded >= 1 && label->worded <= MOST_SUMMARY_ROWS &&
           label->numbered > label->worded && kw_cell_could_be_name(label->first_word);
}

static bool ends_in_sum(const double *column, int64_t rows, int64_t stride) {
    const double last = column[(rows - 1) * stride];
    double sum = 0;
    int64_t addends = 0;
    for (int64_t row = 0; row < rows - 1; row++) {
        const double value = column[row * stride];
        if (fabs(value) >= fabs(last)) return false;
        sum += value;
        addends += value != 0;
    }
    /* The cells may be rounded, as they were shown. */
    return addends >= LEAST_ADDENDS && fabs(sum - last) < 1e-4 * fabs(last);
}

static bool last_row_is_sum(const kw_table *table) {
    const double *values = (const double *)table->elements.data;
    int64_t sums = 0;
    for (int64_t column = 0; column < table->shape[1]; column++)
        sums += ends_in_sum(values + column, table->shape[0], table->shape[1]);
    return 2 * sums >= table->shape[1];
}

kw_status kw_totals_check_end(const kw_totals *totals, const kw_table *table, kw_error *error) {
    /* Higher up, these are more likely a rating or a category. */
    static const char *const means[] = {"average", "avg", "mean", "median", NULL};
    const label_column *labels = (const label_column *)totals->labels.data, *unnumbered = NULL;
    for (int64_t i = count_labels(totals) - 1; i >= 0; i--) {
        const label_column *label = &labels[i];
        if (ends_in_words(label)) return refuse(label->first_word_line, label->first_word, error);
        if (is_one_of(label->latest, means)) return refuse(totals->last_line, label->latest, error);
        if (!kw_is_digit(*label->latest.begin)) unnumbered = label;
    }
    if (!unnumbered || !last_row_is_sum(table)) return KW_OK;
    return refuse(totals->last_line, unnumbered->latest, error);
}
