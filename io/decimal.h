/* Doubles to and from decimal text: correctly rounded, and the same in every locale. They need the
 * default floating-point environment. */
#ifndef KW_IO_DECIMAL_H
#define KW_IO_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>

typedef struct kw_decimal {
    double value;
    const char *mark; /* its decimal point or comma, or NULL */
} kw_decimal;

/* Whether all of [begin, end) is nan, inf, infinity, or a number within f64's range, with a point
 * or a comma. `*end` must be readable, and no digit. */
bool kw_decimal_read(const char *begin, const char *end, kw_decimal *number);

enum { KW_DECIMAL_SIZE = 32 };

/* Both return the length of the text, which they do not terminate. A double gets the first of 15,
 * 16 and 17 digits that reads back to the same bits, less trailing zeros. */
int kw_decimal_write(char text[KW_DECIMAL_SIZE], double value);
int kw_decimal_write_integer(char text[KW_DECIMAL_SIZE], int64_t value);

#endif
