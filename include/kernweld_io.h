/* libkernweld_io: data in files. These comments are its reference; docs/files.md has the formats.
 *
 *     kw_table_load("points.csv.gz", NULL, &table, message, sizeof message);
 *     const int64_t shape[] = {kw_table_shape(table, 0), kw_table_shape(table, 1)};
 *     kw_array_wrap(context, kw_table_type(table), 2, shape, NULL, kw_table_data(table), 0, &x);
 *
 *     kw_output_create("found.npy", NULL, &output, message, sizeof message);
 *     kw_output_write(output, KW_I64, 2, shape, found, message, sizeof message);
 *     kw_output_commit(&output, 1, message, sizeof message);
 *
 * Handles, options and text follow the rules of kernweld.h, but a failure's
 * cause, which starts with the file's name, goes to `message`. KW_IO means that the system refused,
 * and KW_INVALID that the contents or the arguments break a rule. An output is for one thread at a
 * time. */
#ifndef KERNWELD_IO_H
#define KERNWELD_IO_H

#include "kernweld_nn.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kw_table kw_table;
typedef struct kw_output kw_output;

/* ---- Reading -------------------------------------------------------------------------------- */

typedef struct kw_table_options {
    int64_t size;
    /* "npy", "csv", "tsv", "idx", "ubyte", "fvecs", "ivecs" or "bvecs". Default NULL: go by the
     * file's extension, or failing that by its first bytes. */
    const char *format;
    /* The most bytes that the table, or the text of a CSV file, may take. Under the default,
     * INT64_MAX, gzip data may expand to 128 MiB and 100 times its size. */
    int64_t memory_limit;

    /* For CSV. */
    const char *columns; /* names, or numbers from 1, as in "x,y,5-9"; default NULL: all */
    int64_t skip;        /* lines to pass over at the top; default 0 */
    int64_t header;      /* 1: the first row holds names; 0: it is data; default -1: find out */
    int32_t separator;   /* ',', ';', '|', '\t' or ' '; default 0: find out */
    int32_t decimal;     /* '.' or ','; default 0: find out */

    /* A file of at least this many bytes is mapped rather than read, if it holds the elements as a
     * table does. It then takes no memory, and must not change. Default INT64_MAX: none is. */
    int64_t map_from;

    /* These two are for CSV again. */
    int64_t footer;      /* lines to leave out at the end, empty ones aside; default 0 */
    int64_t keep_totals; /* nonzero: a row that looks like a total is data; default 0: refuse it */
} kw_table_options;

KW_API void KW_CALL kw_table_options_init(kw_table_options *options, int64_t size);

/* Reads a whole file, plain or gzipped, into host memory, or maps it. The path "-" is standard
 * input. */
KW_API kw_status KW_CALL kw_table_load(const char *path, const kw_table_options *options,
                                       kw_table **table, char *message, int64_t message_size);

KW_API void KW_CALL kw_table_destroy(kw_table *table);

KW_API kw_type KW_CALL kw_table_type(const kw_table *table);
KW_API int32_t KW_CALL kw_table_rank(const kw_table *table);

/* The extent of one axis, or -1 if there is no such axis. */
KW_API int64_t KW_CALL kw_table_shape(const kw_table *table, int32_t axis);

/* The elements: row-major, aligned, never NULL, and the table's until it is destroyed. They are
 * writable unless it is mapped. */
KW_API void *KW_CALL kw_table_data(const kw_table *table);

/* Nonzero if so. Wrap it as KW_WRAP_MAPPED | KW_WRAP_READ_ONLY. */
KW_API int32_t KW_CALL kw_table_is_mapped(const kw_table *table);

/* The elements from one entry of an axis to the next, or -1 if there is no such axis. Only mapped
 * fvecs, ivecs and bvecs have gaps, which lie between their rows. */
KW_API int64_t KW_CALL kw_table_stride(const kw_table *table, int32_t axis);

/* Nonzero for CSV and TSV, which give a matrix even where they hold a vector. */
KW_API int32_t KW_CALL kw_table_is_text(const kw_table *table);

/* The name that a CSV file's header gives to a column, counted from 0; otherwise "". */
KW_API void KW_CALL kw_table_name(const kw_table *table, int64_t column, char *name,
                                  int64_t name_size);

/* ---- Writing -------------------------------------------------------------------------------- */

typedef struct kw_output_options {
    int64_t size;
    /* As for reading, or "raw": an array's bytes alone. Default NULL: go by the extension; a device
     * or pipe without one gets CSV. */
    const char *format;
    /* Nonzero: an f64 may be rounded to fit a format of f32. Default 0: it must fit exactly. */
    int64_t round;
} kw_output_options;

KW_API void KW_CALL kw_output_options_init(kw_output_options *options, int64_t size);

/* Starts a file, gzipped if its name ends in ".gz". Whatever is at `path` stays as it is until
 * kw_output_commit. Devices, pipes and "-", which is standard output, are written directly. */
KW_API kw_status KW_CALL kw_output_create(const char *path, const kw_output_options *options,
                                          kw_output **output, char *message, int64_t message_size);

/* Discards an output that was not committed. */
KW_API void KW_CALL kw_output_destroy(kw_output *output);

/* Nonzero for CSV and TSV, which alone have a header and take more than one kw_output_write. */
KW_API int32_t KW_CALL kw_output_is_text(const kw_output *output);

/* Adds a column's name to the header, before any kw_output_write. Name all columns or none. */
KW_API kw_status KW_CALL kw_output_name(kw_output *output, const char *name, char *message,
                                        int64_t message_size);

/* Writes a row-major array from host memory. A value that the format cannot hold is refused. After
 * any failure the output can only be destroyed. */
KW_API kw_status KW_CALL kw_output_write(kw_output *output, kw_type type, int32_t rank,
                                         const int64_t *shape, const void *data, char *message,
                                         int64_t message_size);

/* In place of kw_output_write, for an array that may be larger than memory: `*data` is its place in
 * the file, to fill or to wrap as KW_WRAP_MAPPED, until the commit. For all but plain npy files it
 * is KW_UNSUPPORTED, and the output can still be written. */
KW_API kw_status KW_CALL kw_output_map(kw_output *output, kw_type type, int32_t rank,
                                       const int64_t *shape, void **data, char *message,
                                       int64_t message_size);

/* Puts `count` written outputs on the disk under their names: all of them, or on failure none. They
 * must still be destroyed. */
KW_API kw_status KW_CALL kw_output_commit(kw_output *const *outputs, int32_t count, char *message,
                                          int64_t message_size);

/* ---- Models ----------------------------------------------------------------------------------
 *
 * A network as a safetensors file, which docs/networks.md describes. `context` is the network's. */

enum { KW_MODEL_NOTES_SIZE = 1 << 16 }; /* a buffer of this size holds any model's notes */

typedef struct kw_model_options {
    int64_t size;
    int64_t training;  /* nonzero: with all that training needs to go on as before. Default 0 */
    const char *notes; /* any text of the caller's, which loading gives back; default NULL */
} kw_model_options;

KW_API void KW_CALL kw_model_options_init(kw_model_options *options, int64_t size);

/* Waits. Whatever is at `path` is replaced all at once, or on failure left as it is. */
KW_API kw_status KW_CALL kw_model_save(kw_context *context, kw_net *net, const char *path,
                                       const kw_model_options *options, char *message,
                                       int64_t message_size);

/* Both wait, and make a network for the caller to destroy. `bytes` need not be aligned. */
KW_API kw_status KW_CALL kw_model_load(kw_context *context, const char *path, kw_net **net,
                                       char *notes, int64_t notes_size, char *message,
                                       int64_t message_size);
KW_API kw_status KW_CALL kw_model_load_memory(kw_context *context, const void *bytes, int64_t size,
                                              kw_net **net, char *notes, int64_t notes_size,
                                              char *message, int64_t message_size);

#ifdef __cplusplus
}
#endif

#endif
