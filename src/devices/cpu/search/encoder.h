/* Rounds points to byte codes, and turns a bound on keys into a test on codes that every wanted
 * pair passes. docs/architecture.md derives the tests. */
#ifndef KW_DEVICES_CPU_SEARCH_ENCODER_H
#define KW_DEVICES_CPU_SEARCH_ENCODER_H

#include "base/memory.h"
#include "base/view.h"
#include "devices/common/frame.h"
#include "devices/cpu/product.h"

/* How one part's points, and the queries against them, become codes. */
typedef struct kw_codebook {
    const kw_isa *isa;
    kw_metric metric;
    kw_fold fold;            /* of the byte tile */
    int64_t columns, padded; /* the second to KW_CODE_PADDING */
    double *centre, scale;   /* the frame; `centre` is padded with zeros */
    kw_packed projection;    /* from `padded` columns to its own, if it has any */
} kw_codebook;

/* A point has codes for all its columns, and perhaps for its projection. */
typedef enum { KW_FULL, KW_PROJECTED, KW_FORM_COUNT } kw_code_form;

/* Codes of consecutive points, a row each. */
typedef struct kw_codes {
    uint8_t *rows;
    int64_t pitch; /* kw_code_pitch */
    kw_point_terms *terms;
} kw_codes;

static inline int64_t kw_code_columns(const kw_codebook *book, kw_code_form form) {
    return form == KW_FULL ? book->columns : book->projection.columns;
}

static inline int64_t kw_code_pitch(const kw_codebook *book, kw_code_form form) {
    return kw_round_up(kw_code_columns(book, form), KW_CODE_ROW_PADDING);
}

kw_codes kw_codes_take(kw_arena *arena, const kw_codebook *book, kw_code_form form, int64_t points);

static inline kw_codes kw_codes_from(kw_codes codes, int64_t first) {
    return (kw_codes){codes.rows + first * codes.pitch, codes.pitch, codes.terms + first};
}

enum { KW_ENCODER_BATCH = 64 };

/* One thread's working memory. */
typedef struct kw_encoder {
    const kw_codebook *book;
    double *wide, *origin;
    float *framed, *projected;
    double lengths[KW_ENCODER_BATCH]; /* bounds on the framed points' */
    char *scratch;
} kw_encoder;

void kw_encoder_init(kw_encoder *encoder, const kw_codebook *book, kw_arena *arena);

/* A base point in the frame, as `padded` floats. */
void kw_encoder_frame(const kw_encoder *encoder, const char *row, kw_type type, float *framed);

/* Encodes up to KW_ENCODER_BATCH points into each form that the codebook has. They are base points
 * if `queries` is NULL; else it receives what kw_make_test needs of each. */
void kw_encode(kw_encoder *encoder, const char *const *rows, int64_t count, kw_type type,
               const kw_codes codes[KW_FORM_COUNT], kw_dot_query *queries);

/* The test, in one form, for a query that takes keys up to `bound`. False if there is none, because
 * the query or the bound is out of range. */
bool kw_make_test(const kw_codebook *book, kw_point_terms query, const kw_dot_query *facts,
                  double bound, kw_test *test);

/* The same for pairs within `reach` in the frame. Not for KW_DOT. */
bool kw_make_reach_test(const kw_codebook *book, kw_point_terms query, double reach, kw_test *test);

/* Of a Euclidean or cosine pair whose full codes fold to `sum`. */
kw_span kw_span_of_codes(kw_point_terms query, kw_point_terms point, int32_t sum);

#endif
