#include "devices/cpu/kmeans/scores.h"

#include "devices/cpu/prefetch.h"
#include "devices/cpu/search/costs.h"

enum {
    SLAB_CELLS = 128, /* a panel stays in L1, and a sum is rounded few times */
    BLOCK_CENTRES = 80 * KW_TILE_ROWS,
    PREFETCH_BYTES = 2048
};

/* Squared lengths below this keep every score finite. */
#define MOST_SQUARES 0x1p80

static const kw_codebook *book_of(const kw_scorer *scorer) {
    return &scorer->clustering->sketch->book;
}

/* Returns the row's squared length in the frame. */
static double frame_row(const kw_scorer *scorer, const kw_matrix *rows, int64_t row, float *to) {
    const kw_codebook *book = book_of(scorer);
    kw_encoder_frame(&scorer->encoder, kw_matrix_row(rows, row), rows->type, to);
    return book->isa->means->gap[KW_F32](to, 1, scorer->encoder.origin, book->padded);
}

kw_framed_centres *kw_framed_centres_take(const kw_clustering *clustering, kw_arena *arena) {
    const int64_t k = clustering->job->k;
    kw_framed_centres *framed = kw_arena_take(arena, 1, sizeof *framed), taken = {0};
    taken.rows = kw_arena_take(arena, k * clustering->sketch->book.padded, sizeof(float));
    taken.halves = kw_arena_take(arena, k, sizeof(float));
    taken.lengths = kw_arena_take(arena, k, sizeof(double));
    if (framed) *framed = taken;
    return framed;
}

void kw_frame_centres(const kw_scorer *scorer, const kw_matrix *centres,
                      kw_framed_centres *framed) {
    framed->count = 0;
    framed->longest = 0;
    for (int64_t j = 0; j < centres->rows; j++) {
        const double squares =
            frame_row(scorer, centres, j, framed->rows + j * book_of(scorer)->padded);
        if (!(squares < MOST_SQUARES)) return;
        framed->halves[j] = (float)(squares / 2);
        framed->lengths[j] = sqrt(squares);
        framed->longest = fmax(framed->longest, framed->lengths[j]);
    }
    framed->count = centres->rows;
}

static kw_rows centres_in_place(void *operation, kw_range rows, kw_range cells, char *buffer) {
    (void)buffer;
    const kw_scorer *scorer = operation;
    const int64_t padded = book_of(scorer)->padded;
    return (kw_rows){(const char *)(scorer->centres->rows + rows.first * padded + cells.first),
                     padded * KW_SIZE_OF(float)};
}

static const char *pack_points(void *operation, kw_range columns, kw_range cells, char *buffer) {
    const kw_scorer *scorer = operation;
    const kw_codebook *book = book_of(scorer);
    const int64_t lanes = scorer->nest.tile->columns, pitch = lanes * KW_SIZE_OF(float);
    if (columns.count < lanes) memset(buffer, 0, (size_t)(cells.count * pitch));
    const kw_operand from = {.data = (char *)(scorer->points + cells.first),
                             .type = KW_F32,
                             .row_stride = 1,
                             .column_stride = book->padded};
    book->isa->floats[KW_F32].pack(&(kw_cells){buffer, pitch, lanes, 0}, &from,
                                   kw_round_up(cells.count, KW_CODE_PADDING), columns.count, 0);
    return buffer;
}

static void keep_best(void *operation, kw_range rows, kw_range columns, const char *sums) {
    (void)columns;
    kw_scorer *scorer = operation;
    book_of(scorer)->isa->rough->keep_two(&scorer->podium, (const float *)sums, rows,
                                          scorer->centres->halves);
}

void kw_scorer_init(kw_scorer *scorer, const kw_clustering *clustering,
                    const kw_framed_centres *centres, kw_arena *arena) {
    const kw_codebook *book = &clustering->sketch->book;
    const kw_tile *tile = book->isa->tiles->products[KW_F32];
    const int64_t rows = kw_even_step(clustering->job->k, BLOCK_CENTRES, KW_TILE_ROWS);
    *scorer = (kw_scorer){
        .clustering = clustering,
        .centres = centres,
        .nest = {tile, book->columns, centres_in_place, pack_points, keep_best},
        .blocking = {.slab_cells = kw_even_step(book->columns, SLAB_CELLS, KW_CODE_PADDING),
                     .block_rows = rows,
                     .strip_rows = KW_TILE_ROWS,
                     .block_columns = tile->columns,
                     .group_columns = tile->columns}};
    kw_encoder_init(&scorer->encoder, book, arena);
    scorer->scratch = kw_arena_take(arena, kw_blocked_scratch(&scorer->nest, &scorer->blocking), 1);
    scorer->points = kw_arena_take(arena, tile->columns * book->padded, sizeof(float));
}

double kw_scorer_cost(const kw_scorer *scorer, int64_t visits) {
    const double d = (double)scorer->clustering->d, width = kw_tile_width(book_of(scorer)->isa);
    const double lanes = (double)kw_round_up(visits, scorer->nest.tile->columns);
    return lanes * (double)scorer->centres->count * (0.42 * d + 4) +
           (double)visits * width * (0.4 * d + 30);
}

/* Bounds the distance that a score stands for, to a centre that is no longer than `longest`. */
static kw_span span_of(const kw_scorer *scorer, double squares, float score, double longest) {
    const int64_t slab = scorer->blocking.slab_cells, slabs = scorer->nest.cells / slab;
    const double roundings = (double)(slab + slabs + 4), length = sqrt(squares);
    const double doubt = longest * (roundings * length + longest) * 0x1p-22 +
                         2 * scorer->clustering->ruler.slack * squares + 0x1p-100;
    const double gap = squares + 2.0 * score, framing = (length + longest) * 0x1p-23;
    return (kw_span){sqrt(gap > doubt ? gap - doubt : 0) - framing, sqrt(gap + doubt) + framing};
}

/* False if the two best are too close to call. */
static bool settle(const kw_scorer *scorer, int64_t lane, double squares, kw_visit *visit) {
    if (!(squares < MOST_SQUARES)) return false;
    const kw_ruler *ruler = &scorer->clustering->ruler;
    const kw_podium *podium = &scorer->podium;
    const int32_t winner = podium->winners[lane];
    const kw_span own =
        span_of(scorer, squares, podium->firsts[lane], scorer->centres->lengths[winner]);
    /* A centre that is longer than this is farther than the second, whatever its score. */
    const double gap = squares + 2.0 * podium->seconds[lane];
    const double reach = sqrt(squares) + sqrt(gap > 0 ? gap : 0),
                 longest = scorer->centres->longest;
    const double others =
        span_of(scorer, squares, podium->seconds[lane], reach < longest ? reach : longest).low;
    if (visit->leader < 0 && fmin(own.low, others) > kw_beyond(ruler, visit->span.high))
        return true;
    if (!(others > kw_beyond(ruler, own.high))) return false;
    visit->leader = winner;
    visit->span = own;
    visit->gap = NAN;
    visit->others = others;
    return true;
}

void kw_scorer_run(kw_scorer *scorer, kw_visit *visits, int64_t count) {
    const kw_matrix *points = &scorer->clustering->job->points.rows;
    const int64_t lanes = scorer->nest.tile->columns;
    const int64_t row_bytes = kw_min(points->columns * kw_type_size(points->type), PREFETCH_BYTES);
    const int64_t ahead = PREFETCH_BYTES / kw_max(row_bytes, 64);
    for (kw_range some; count > 0; count -= some.count, visits += some.count) {
        some = (kw_range){0, kw_min(count, lanes)};
        double squares[KW_MOST_TILE_COLUMNS];
        for (int64_t i = 0; i < some.count; i++) {
            if (i + ahead < count)
                kw_prefetch(kw_matrix_row(points, visits[i + ahead].row), row_bytes);
            squares[i] = frame_row(scorer, points, visits[i].row,
                                   scorer->points + i * book_of(scorer)->padded);
        }
        for (int64_t i = 0; i < lanes; i++)
            scorer->podium.firsts[i] = scorer->podium.seconds[i] = INFINITY;
        kw_blocked_run(&scorer->nest, &scorer->blocking, scorer,
                       (kw_range){0, scorer->centres->count}, some,
                       (kw_range){0, scorer->nest.cells}, scorer->scratch);
        for (int64_t i = 0; i < some.count; i++)
            visits[i].unsettled = !settle(scorer, i, squares[i], &visits[i]);
    }
}
