/* The numbers of binary formats, to and from Kernweld's types. The host is little-endian. */
#ifndef KW_IO_ELEMENTS_H
#define KW_IO_ELEMENTS_H

#include "format.h"

/* How a file stores a number. */
typedef struct kw_encoding {
    char kind; /* as in NumPy: 'f', 'i', 'u' or 'b' */
    int size;
    kw_type type; /* the narrowest of its kind that holds it */
} kw_encoding;

/* NULL if there is none. */
const kw_encoding *kw_encoding_find(char kind, int64_t size);
const kw_encoding *kw_encoding_of(kw_type type);

/* Reads the rest of the file, which must be exactly the elements of the table's shape. */
kw_status kw_elements_read(kw_source *source, const kw_encoding *encoding, bool big_endian,
                           kw_table *table, kw_error *error);

/* Maps them instead, if the options ask for that and they need no converting or refusing. */
bool kw_elements_map(const kw_reader *reader, const kw_encoding *encoding, bool big_endian,
                     kw_table *table);

/* Whether `type` holds every element. Call it before writing anything, for the sake of pipes. */
kw_status kw_elements_fit(const kw_writer *writer, const kw_view *array, kw_type type,
                          kw_error *error);

/* Writes `count` elements of `array`, from `first`, as `type`. */
kw_status kw_elements_write(kw_sink *sink, const kw_view *array, int64_t first, int64_t count,
                            kw_type type, bool big_endian, kw_error *error);

#endif
