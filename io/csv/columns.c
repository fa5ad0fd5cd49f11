/* Picks the columns of a CSV file. */
#include <inttypes.h>

#include "ascii.h"
#include "csv/layout.h"

typedef struct picker {
    const kw_layout *layout;
    kw_bytes *picked;
    kw_table *table;
} picker;

static kw_status pick(const picker *self, int64_t column, kw_error *error) {
    kw_bytes *names = &self->table->names;
    kw_status status = kw_bytes_append(self->picked, &column, sizeof column, error);
    if (status || self->layout->header.count == 0) return status;
    status = kw_bytes_append(&self->table->name_starts, &names->size, sizeof names->size, error);
    const kw_cell name = kw_row_cell(&self->layout->header, column);
    for (const char *at = name.begin; at < name.end && !status; at++) {
        at += at[0] == '"' && at + 1 < name.end && at[1] == '"';
        status = kw_bytes_append(names, at, 1, error);
    }
    return status ? status : kw_bytes_append(names, "", 1, error);
}

static kw_status pick_all(const picker *self, kw_error *error) {
    const kw_row *header = &self->layout->header, *row = &self->layout->row;
    if (header->width > 1 && header->filled == header->width - 1 &&
        kw_cell_is_empty(header->cells[0]) && !kw_cell_is_empty(row->cells[0]))
        return kw_fail(error, KW_INVALID,
                       "column 1 has no name on line %" PRId64 ", and may be row numbers; set the "
                       "option columns to 2-%" PRId64 " to leave it out, or to 1-%" PRId64,
                       header->line, header->width, header->width);
    kw_status status = KW_OK;
    for (int64_t column = 0; column < self->layout->width && !status; column++) {
        const bool unused = header->count > 0 && kw_cell_is_empty(kw_row_cell(header, column)) &&
                            kw_cell_is_empty(kw_row_cell(row, column));
        if (!unused) status = pick(self, column, error);
    }
    return status;
}

/* A loose match is in any letter case, with or without the brackets of MetaTrader's <CLOSE>. */
static bool is_named(kw_cell cell, kw_cell name, bool loosely) {
    const int64_t length = name.end - name.begin;
    if (loosely && cell.end - cell.begin == length + 2 && *cell.begin == '<' && cell.end[-1] == '>')
        cell = (kw_cell){cell.begin + 1, cell.end - 1};
    if (cell.end - cell.begin != length) return false;
    return loosely ? kw_same_letters(cell.begin, name.begin, length)
                   : memcmp(cell.begin, name.begin, (size_t)length) == 0;
}

/* Returns how many columns have this name, and sets `column` to one of them. */
static int64_t find_name(const kw_row *header, kw_cell name, int64_t *column) {
    int64_t matches = 0;
    for (int loosely = 0; loosely < 2 && matches == 0; loosely++)
        for (int64_t i = 0; i < header->width; i++)
            if (is_named(header->cells[i], name, loosely)) {
                *column = i;
                matches++;
            }
    return matches;
}

static kw_status no_such_name(const kw_row *header, kw_cell name, kw_error *error) {
    if (header->width == 0)
        return kw_fail(error, KW_INVALID, "it has no header to find the column \"%.*s\" in",
                       kw_cell_shown(name), name.begin);
    const kw_cell all = {header->cells[0].begin, header->cells[header->width - 1].end};
    return kw_fail(error, KW_INVALID,
                   "no column is named \"%.*s\" in the header on line %" PRId64 ": %.*s",
                   kw_cell_shown(name), name.begin, header->line,
                   (int)kw_min(all.end - all.begin, 160), all.begin);
}

/* A name, a number or a range. Numbers are always positions, even where the names are numbers. */
static kw_status pick_item(const picker *self, kw_cell item, kw_error *error) {
    const kw_layout *layout = self->layout;
    const char *at = item.begin;
    const int64_t first = kw_take_count(&at);
    int64_t last = first;
    if (first >= 0 && *at == '-') {
        at++;
        last = kw_take_count(&at);
    }
    if (last < 0 || at != item.end) {
        int64_t column = 0;
        const int64_t matches = find_name(&layout->header, item, &column);
        if (matches == 1) return pick(self, column, error);
        if (matches == 0) return no_such_name(&layout->header, item, error);
        return kw_fail(error, KW_INVALID, "%" PRId64 " columns are named \"%.*s\"; pick by number",
                       matches, kw_cell_shown(item), item.begin);
    }
    if (first < 1 || last < first || last > layout->width)
        return kw_fail(error, KW_INVALID, "cannot pick %.*s: its columns are 1-%" PRId64,
                       kw_cell_shown(item), item.begin, layout->width);
    kw_status status = KW_OK;
    for (int64_t column = first - 1; column < last && !status; column++)
        status = pick(self, column, error);
    return status;
}

kw_status kw_layout_pick(const kw_layout *layout, const char *list, kw_bytes *picked,
                         kw_table *table, kw_error *error) {
    const picker self = {layout, picked, table};
    if (!list) return pick_all(&self, error);
    for (const char *at = list;; at++) {
        kw_cell item = {at + strspn(at, " "), at + strcspn(at, ",")};
        at = item.end;
        while (item.end > item.begin && item.end[-1] == ' ')
            item.end--;
        const kw_status status = pick_item(&self, item, error);
        if (status || !*at) return status;
    }
}
