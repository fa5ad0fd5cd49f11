/* The table of file formats. A format is one file, or folder, and one row in format.c. */
#ifndef KW_IO_FORMAT_H
#define KW_IO_FORMAT_H

#include "base/view.h"
#include "kernweld_io.h"
#include "sink.h"
#include "source.h"

struct kw_table {
    kw_type type;
    int32_t rank;
    bool is_text;
    int64_t shape[KW_MAX_RANK];
    kw_bytes elements;
    kw_mapping mapping;   /* in their place... */
    int64_t offset, gap;  /* ...with so many bytes before them, and between rows */
    kw_bytes names;       /* each ends in NUL */
    kw_bytes name_starts; /* an int64_t for each column, or none */
};

typedef struct kw_format kw_format;

typedef struct kw_reader {
    const kw_format *format;
    kw_source *source;
    kw_table_options options;
} kw_reader;

typedef struct kw_writer {
    const kw_format *format;
    kw_sink *sink;
    bool round; /* see kw_output_options */
} kw_writer;

/* Fills a table that is empty but for its limits. The caller frees it on failure. */
typedef kw_status kw_format_read(const kw_reader *reader, kw_table *table, kw_error *error);

/* `array` is dense. */
typedef kw_status kw_format_write(const kw_writer *writer, const kw_view *array, kw_error *error);

typedef bool kw_format_test(const unsigned char head[KW_HEAD_SIZE]);

enum { KW_ANY_TYPE = -1 };

struct kw_format {
    const char *name;
    const char *suffix;         /* of a file's name, in lower case, before any ".gz" */
    kw_format_test *recognises; /* NULL for a format without a signature */
    kw_format_read *read;
    kw_format_write *write;
    kw_type type;   /* of the elements, where the name fixes it */
    char separator; /* that it writes; 0 for a binary format */
};

/* An array's bytes and nothing else. It is only written, and only by name. */
extern const kw_format kw_raw_format;

kw_format_test kw_npy_recognises, kw_idx_recognises;
kw_format_read kw_npy_read, kw_idx_read, kw_vecs_read, kw_csv_read;
kw_format_write kw_npy_write, kw_idx_write, kw_vecs_write, kw_csv_write;

/* All of an npy file but its elements. They go at `*offset`. */
kw_status kw_npy_write_header(kw_sink *sink, const kw_view *array, int64_t *offset,
                              kw_error *error);

/* Writes one of the names of a CSV header, whose line the caller ends. */
kw_status kw_csv_write_name(const kw_writer *writer, const char *name, bool first, kw_error *error);

/* The format called `name`; or if that is NULL, the one that `path` ends in; or else the one whose
 * signature is in `head`, and CSV if none is. With no `head` there is no such fallback. */
kw_status kw_format_find(const char *name, const char *path, const unsigned char *head,
                         const kw_format **format, kw_error *error);

bool kw_path_is_gzipped(const char *path);

/* For formats that hold rows alone: a row is all axes but the first. Both saturate. */
int64_t kw_rows_of(const kw_view *array);
int64_t kw_columns_of(const kw_view *array);

#endif
