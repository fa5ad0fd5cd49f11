#include "devices/cpu/search/encoder.h"

#include "devices/cpu/prefetch.h"

/* Each term of a test gives away this share of itself. That covers rounding the terms to f32 and
 * evaluating the test there, which together lose under 2^-21 of their magnitudes. */
#define SLACK 0x1p-18

enum {
    BASE_LEVELS = 127,
    FIXED_STEPS = 127, /* of round_fixed, in one unit of the frame */
    PREFETCH_BYTES = 4096,
    GROUP_FLOATS = 2048, /* that are framed together: they stay in L1 */
    MOST_GROUP = 8
};

kw_codes kw_codes_take(kw_arena *arena, const kw_codebook *book, kw_code_form form,
                       int64_t points) {
    kw_codes codes = {.pitch = kw_code_pitch(book, form)};
    codes.rows = kw_arena_take(arena, points, codes.pitch);
    codes.terms = kw_arena_take(arena, points, sizeof *codes.terms);
    return codes;
}

/* Each step of coding a short row waits for the last, so a few rows take each step together. */
static int64_t group_rows(const kw_codebook *book) {
    return kw_clamp(GROUP_FLOATS / book->padded, 1, MOST_GROUP);
}

void kw_encoder_init(kw_encoder *encoder, const kw_codebook *book, kw_arena *arena) {
    const kw_packed *projection = &book->projection;
    const int64_t framed_rows = projection->columns ? KW_ENCODER_BATCH : group_rows(book);
    encoder->book = book;
    encoder->wide = kw_arena_take(arena, book->padded, sizeof(double));
    encoder->origin = kw_arena_take(arena, book->padded, sizeof(double));
    encoder->framed = kw_arena_take(arena, framed_rows * book->padded, sizeof(float));
    encoder->projected = kw_arena_take(arena, framed_rows * projection->columns, sizeof(float));
    encoder->scratch = kw_arena_take(
        arena, projection->columns ? kw_product_scratch(projection, KW_ENCODER_BATCH) : 0, 1);
    if (!arena->base) return;
    memset(encoder->wide, 0, (size_t)book->padded * sizeof(double));
    memset(encoder->origin, 0, (size_t)book->padded * sizeof(double));
}

/* Of the widened point. NaN near the ends of f64's range, which makes the point wild. */
static double length_of(const kw_encoder *encoder) {
    const kw_codebook *book = encoder->book;
    const double squares = book->isa->wide->dot(encoder->wide, encoder->wide, book->padded);
    return squares > 0x1p-800 && squares < 0x1p800 ? sqrt(squares) : NAN;
}

void kw_encoder_frame(const kw_encoder *encoder, const char *row, kw_type type, float *framed) {
    const kw_codebook *book = encoder->book;
    book->isa->wide->widen(encoder->wide, row, type, book->columns);
    const double factor = book->metric == KW_COSINE ? 1 / length_of(encoder) : 1;
    book->isa->codes->frame(framed, encoder->wide, book->padded, factor, book->centre, book->scale);
}

static kw_dot_query frame_dot_query(const kw_encoder *encoder, const char *row, kw_type type,
                                    float *framed) {
    const kw_codebook *book = encoder->book;
    book->isa->wide->widen(encoder->wide, row, type, book->columns);
    kw_dot_query facts = {.length = length_of(encoder)};
    for (int64_t c = 0; c < book->columns; c++) {
        facts.centre_dot += encoder->wide[c] * book->centre[c];
        facts.centre_size += fabs(encoder->wide[c] * book->centre[c]);
    }
    book->isa->codes->frame(framed, encoder->wide, book->padded, 1 / facts.length, encoder->origin,
                            1);
    return facts;
}

/* Codes for a gap fold. Clamping brings no two points closer than they are, so only the rounding
 * counts, and outliers cost nothing. */
static kw_point_terms round_for_gaps(const kw_codebook *book, const float *framed, uint8_t *codes) {
    const double residual = book->isa->codes->round_fixed(codes, framed, book->padded);
    const double columns = book->fold == KW_FOLD_GAP ? (double)book->columns : 1;
    const double measured = book->fold == KW_FOLD_GAP ? residual * (1 + columns * 0x1p-23) : 0.5;
    const double error = measured + columns * 0x1p-15; /* and two f32 roundings of each value */
    return (kw_point_terms){.step = 1, .error = (float)(error * (1 + SLACK))};
}

/* Codes for the product fold. They are `tiled` if the tile will read them. */
static kw_rounding round_for_products(const kw_codebook *book, const float *framed, int64_t count,
                                      bool is_query, bool tiled, uint8_t *codes) {
    const kw_isa *isa = book->isa;
    const int32_t levels = isa->tiles->largest_row_code / 2;
    if (is_query) return isa->codes->round_scaled(codes, framed, count, levels, levels + 1, 0);
    const float least_step = tiled && isa->screen_step ? isa->screen_step(framed, count) : 0;
    return isa->codes->round_scaled(codes, framed, count, BASE_LEVELS, 0, least_step);
}

/* Of such codes, for a vector already `inherited` away from the true one. Sets `length` to a bound
 * on the true one's. A wild point has infinite error, and so passes every test. */
static kw_point_terms terms_of(const kw_codebook *book, kw_rounding rounded, int64_t count,
                               double inherited, double *length) {
    const int32_t query_levels = book->isa->tiles->largest_row_code / 2;
    *length = INFINITY;
    if (isinf(rounded.step) || isinf(inherited)) return (kw_point_terms){.error = INFINITY};

    const double step = rounded.step;
    const double size = step * sqrt(rounded.squares);
    const double measured = step * sqrt(rounded.residual * (1 + (double)(count + 8) * 0x1p-23));
    /* Framing, and the division by the step, round each value three times in f32. */
    const double error = (measured + inherited + (size + step) * 0x1p-20) * (1 + SLACK);
    const double extra = book->metric == KW_DOT ? size * (1 + SLACK)
                                                : (size * size * (1 - SLACK) - error * error) / 2;
    *length = size + error;
    return (kw_point_terms){rounded.step, (float)error, (float)extra,
                            rounded.sum * (query_levels + 1)};
}

static void project(kw_encoder *encoder, int64_t count, bool is_query, kw_codes codes) {
    const kw_codebook *book = encoder->book;
    const int64_t components = book->projection.columns;
    kw_product(&book->projection, encoder->framed, book->padded, count, encoder->projected,
               components, encoder->scratch);
    /* Each component is an f32 dot product of the point with a vector no longer than 1. */
    const double share = (double)(book->padded + 8) * 0x1.1p-24 * sqrt((double)components);
    kw_rounding rounded[KW_ENCODER_BATCH];
    for (int64_t i = 0; i < count; i++)
        rounded[i] = round_for_products(book, encoder->projected + i * components, components,
                                        is_query, true, codes.rows + i * codes.pitch);
    for (int64_t i = 0; i < count; i++)
        codes.terms[i] = terms_of(book, rounded[i], components, share * encoder->lengths[i],
                                  &encoder->lengths[i]);
}

void kw_encode(kw_encoder *encoder, const char *const *rows, int64_t count, kw_type type,
               const kw_codes codes[KW_FORM_COUNT], kw_dot_query *queries) {
    const kw_codebook *book = encoder->book;
    const bool projects = book->projection.columns > 0, has_terms = book->fold == KW_FOLD_PRODUCT;
    const kw_codes full = codes[KW_FULL];
    const int64_t row_bytes = kw_min(book->columns * kw_type_size(type), PREFETCH_BYTES);
    const int64_t ahead = PREFETCH_BYTES / kw_max(row_bytes, 64), padded = book->padded;
    kw_rounding rounded[KW_ENCODER_BATCH];
    for (int64_t first = 0, fetched = 0, end; first < count; first = end) {
        end = kw_min(first + group_rows(book), count);
        float *group = encoder->framed + (projects ? first * padded : 0);
        for (int64_t i = first; i < end; i++) {
            for (; fetched < kw_min(i + 1 + ahead, count); fetched++)
                kw_prefetch(rows[fetched], row_bytes);
            float *framed = group + (i - first) * padded;
            if (queries && book->metric == KW_DOT)
                queries[i] = frame_dot_query(encoder, rows[i], type, framed);
            else
                kw_encoder_frame(encoder, rows[i], type, framed);
        }
        for (int64_t i = first; i < end; i++) {
            const float *framed = group + (i - first) * padded;
            uint8_t *row = full.rows + i * full.pitch;
            memset(row + full.pitch - KW_CODE_ROW_PADDING, 0, KW_CODE_ROW_PADDING);
            if (has_terms)
                rounded[i] = round_for_products(book, framed, padded, queries, !projects, row);
            else
                full.terms[i] = round_for_gaps(book, framed, row);
        }
    }
    for (int64_t i = 0; has_terms && i < count; i++)
        full.terms[i] = terms_of(book, rounded[i], padded, 0, &encoder->lengths[i]);
    if (projects) project(encoder, count, queries, codes[KW_PROJECTED]);
}

bool kw_make_test(const kw_codebook *book, kw_point_terms query, const kw_dot_query *facts,
                  double bound, kw_test *test) {
    if (isinf(query.error)) return false;
    if (book->metric == KW_DOT) {
        /* q.v <= q'.v' + |q| error(v) + error(q) |v'|, with |q| = 1 */
        const double least = kw_frame_least_dot(facts, book->columns, book->scale, bound);
        if (!(least > -0x1p60)) return false;
        *test =
            (kw_test){query.step, (float)(1 + SLACK), (float)(query.error + SLACK * query.extra),
                      (float)fmin(least - fabs(least) * SLACK, 0x1p60)};
        return true;
    }
    return kw_make_reach_test(
        book, query, kw_frame_reach(book->metric, book->columns, book->scale, bound), test);
}

bool kw_make_reach_test(const kw_codebook *book, kw_point_terms query, double reach,
                        kw_test *test) {
    reach *= 1 + SLACK;
    if (!(reach < 0x1p60) || isinf(query.error)) return false;
    if (book->fold == KW_FOLD_PRODUCT) {
        /* |q' - x'| <= reach + error(q) + error(x), squared and halved */
        *test = (kw_test){query.step, (float)(reach + query.error), -1,
                          (float)(query.extra - reach * (reach / 2 + query.error))};
    } else {
        /* gap(q', x') <= reach + error(q) + error(x) */
        *test = (kw_test){-1, 1, 0, (float)-(reach * FIXED_STEPS + query.error)};
    }
    return true;
}

kw_span kw_span_of_codes(kw_point_terms query, kw_point_terms point, int32_t sum) {
    const double errors = (double)query.error + point.error;
    if (isinf(errors)) return (kw_span){0, INFINITY};
    /* |q'|^2 + |x'|^2, less what `extra` gave away, and to within the terms' rounding */
    const double squares = 2 * ((double)query.extra + point.extra) +
                           (double)query.error * query.error + (double)point.error * point.error;
    const double gap = squares - 2.0 * query.step * point.step * (sum - point.offset);
    const double doubt = 2 * SLACK * (fabs(squares) + errors * errors);
    return (kw_span){sqrt(gap > doubt ? gap - doubt : 0) - errors, sqrt(gap + doubt) + errors};
}
