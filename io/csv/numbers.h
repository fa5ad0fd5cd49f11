/* Reads cells as numbers, and works out from all of them which mark is the decimal one. */
#ifndef KW_IO_CSV_NUMBERS_H
#define KW_IO_CSV_NUMBERS_H

#include "csv/rows.h"
#include "decimal.h"

typedef struct kw_notation {
    char mark;          /* or 0, before the first */
    bool is_certain;    /* it cannot be a thousands separator */
    bool spaces_group;  /* 1 234 is one number */
    int64_t line;       /* of the first mark, or 0 if the options gave it */
    kw_cell first_cell; /* that has it */
} kw_notation;

/* In any notation. */
bool kw_cell_is_number(kw_cell cell, bool spaces_group);

/* False for what is more likely a damaged or missing number. */
bool kw_cell_could_be_name(kw_cell cell);

/* The rest of kw_notation_read. */
kw_status kw_notation_learn(kw_notation *notation, const kw_row *row, int64_t column,
                            kw_decimal *number, kw_error *error);

/* The row must have that column. */
static inline kw_status kw_notation_read(kw_notation *notation, const kw_row *row, int64_t column,
                                         kw_decimal *number, kw_error *error) {
    const kw_cell cell = row->cells[column];
    if (kw_decimal_read(cell.begin, cell.end, number) &&
        (!number->mark || (*number->mark == notation->mark && notation->is_certain)))
        return KW_OK;
    return kw_notation_learn(notation, row, column, number, error);
}

/* After the last cell: refuses if every mark could have set thousands apart. */
kw_status kw_notation_check(const kw_notation *notation, bool points_may_group, kw_error *error);

#endif
