/* Writes CSV and TSV. */
#include <string.h>

#include "decimal.h"
#include "format.h"

kw_status kw_csv_write_name(const kw_writer *writer, const char *name, bool first,
                            kw_error *error) {
    /* A spreadsheet would run such a name as a formula; an apostrophe keeps it text. */
    const char lead = name[strspn(name, " ")];
    const bool active = lead && strchr("=+-@\t\r\n", lead);
    const bool quoted = active || lead == '#' || strpbrk(name, ",;|\t\"\r\n");
    kw_status status = kw_sink_write(writer->sink, &writer->format->separator, !first, error);
    if (!status) status = kw_sink_write(writer->sink, "\"'", quoted + active, error);
    for (; *name && !status; name++)
        status = *name == '"' ? kw_sink_write(writer->sink, "\"\"", 2, error)
                              : kw_sink_write(writer->sink, name, 1, error);
    return status ? status : kw_sink_write(writer->sink, "\"", quoted, error);
}

/* Every float is written as the f64 that it equals, since that is what a reader makes of it. */
static int write_element(char *text, const char *element, kw_type type) {
    if (type == KW_I64) return kw_decimal_write_integer(text, *(const int64_t *)element);
    double value;
    kw_widen(&value, element, type, 1);
    return kw_decimal_write(text, value);
}

kw_status kw_csv_write(const kw_writer *writer, const kw_view *array, kw_error *error) {
    const int64_t rows = kw_rows_of(array), columns = kw_columns_of(array);
    if (columns == 0 && rows > 0)
        return kw_fail(error, KW_INVALID, "%s cannot hold rows of 0 columns; use npy",
                       writer->format->name);
    const char *element = array->data;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++) {
            char text[KW_DECIMAL_SIZE + 1];
            const int length = write_element(text, element, array->type);
            text[length] = (char)(column + 1 < columns ? writer->format->separator : '\n');
            const kw_status status = kw_sink_write(writer->sink, text, length + 1, error);
            if (status) return status;
            element += kw_type_size(array->type);
        }
    return KW_OK;
}
