/* CSV, in UTF-8 or UTF-16. The first two bytes choose the options. A file must give a whole table
 * or a message; and picking all its columns by number must give the same table. */
#include "fuzz.h"

#include "kernweld_io.h"

static kw_table *load(const char *path, const kw_table_options *options) {
    char message[KW_MESSAGE_SIZE] = "";
    kw_table *table = NULL;
    const kw_status status = kw_table_load(path, options, &table, message, sizeof message);
    require(status ? !table && *message : kw_table_shape(table, 0) > 0);
    for (int64_t column = 0; column < kw_table_shape(table, 1); column++)
        kw_table_name(table, column, message, sizeof message);
    return table;
}

static void compare_with_picking(const char *path, kw_table_options options, const kw_table *all) {
    const int64_t rows = kw_table_shape(all, 0), columns = kw_table_shape(all, 1);
    char list[32];
    (void)snprintf(list, sizeof list, "1-%lld", (long long)columns);
    options.columns = list;
    kw_table *picked = load(path, &options); /* NULL if an empty column was left out */
    require(!picked || (kw_table_shape(picked, 0) == rows &&
                        memcmp(kw_table_data(picked), kw_table_data(all),
                               (size_t)(rows * columns) * sizeof(double)) == 0));
    kw_table_destroy(picked);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const lists[] = {NULL, NULL, "2", "2-3", "3,1", "x, y", "close,3-4", "1-"};
    if (size < 2) return 0;
    kw_table_options options;
    kw_table_options_init(&options, sizeof options);
    options.format = "csv";
    options.memory_limit = 1 << 22;
    options.columns = lists[data[0] & 7];
    options.separator = (const int32_t[]){0, 0, 0, ',', ';', '\t', ' ', '|'}[data[0] >> 3 & 7];
    options.decimal = (const int32_t[]){0, 0, '.', ','}[data[0] >> 6];
    options.header = (const int64_t[]){-1, -1, 0, 1}[data[1] & 3];
    options.skip = data[1] >> 2 & 3;
    options.footer = data[1] >> 4 & 3;
    options.keep_totals = data[1] >> 6 & 1;
    /* Or the last line is the list of columns. */
    const uint8_t *last = data[1] >> 7 ? memrchr(data + 2, '\n', size - 2) : NULL;
    char *list = last ? text_of(last + 1, (size_t)(data + size - last - 1)) : NULL;
    if (list) options.columns = list;

    const char *path = file_of(data + 2, last ? (size_t)(last - data - 2) : size - 2);
    kw_table *table = load(path, &options);
    if (table && !options.columns) compare_with_picking(path, options, table);
    kw_table_destroy(table);
    free(list);
    return 0;
}
