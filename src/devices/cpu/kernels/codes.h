/* Kernels around the byte tiles: they round points to codes, and sift the sums. */
#ifndef KW_DEVICES_CPU_KERNELS_CODES_H
#define KW_DEVICES_CPU_KERNELS_CODES_H

#include "devices/common/metric.h"

/* Every `count` below is a multiple of this; vectors are padded with zeros. */
enum { KW_CODE_PADDING = 16, KW_CODE_ROW_PADDING = 64 };

/* A vector rounded to step * codes. */
typedef struct kw_rounding {
    float step;     /* 2^-40 or more; infinity if a value is NaN or above 2^40, and codes are 0 */
    float residual; /* the sum of squared rounding errors, in steps, computed in f32 */
    int32_t squares, sum; /* of the codes, without their zero point */
} kw_rounding;

/* A point's side of the screen's test... */
typedef struct kw_point_terms {
    float step, error, extra;
    int32_t offset;
} kw_point_terms;

/* ...the same for the columns of a tile... */
typedef struct kw_column_terms {
    float *steps, *errors, *extras;
    int32_t *offsets;
} kw_column_terms;

/* ...and a query's side. */
typedef struct kw_test {
    float gain, reach, tilt, least;
} kw_test;

/* Whether a pair whose codes fold to `sum` may be wanted. A NaN passes. */
static inline bool kw_test_passes(kw_test test, kw_point_terms point, int32_t sum) {
    const float margin = test.reach * point.error + test.tilt * point.extra;
    return !(test.gain * (point.step * (float)(sum - point.offset)) + margin < test.least);
}

/* A bit for each column of a block, which starts at a multiple of 64. */
enum { KW_MARKED_COLUMNS = 1024 };

typedef struct kw_marks {
    uint64_t words[KW_MARKED_COLUMNS / 64];
} kw_marks;

/* kw_test_passes for a tile, of any height, whose first column is `column`, and at `place` in its
 * block. Sets the bits of those that pass in each row's marks. */
typedef void kw_select_kernel(const char *sums, int64_t rows, const kw_test *tests,
                              const kw_column_terms *terms, int64_t column, int64_t place,
                              kw_marks *marks);

/* Points are dealt to lanes, in laps. A lane's leader is its best score so far, with that point's
 * lap in place of its lowest bits. */
enum { KW_LEADERS = 64, KW_MOST_LAPS = 256 };

static inline int64_t kw_leader_lap(float leader) {
    uint32_t bits;
    memcpy(&bits, &leader, sizeof bits);
    return bits % KW_MOST_LAPS;
}

typedef struct kw_code_kernels {
    /* to = (from * factor - centre) * scale, computed in f64. */
    void (*frame)(float *to, const double *from, int64_t count, double factor, const double *centre,
                  double scale);

    /* Rounds to [-levels, levels], with the step that fits the vector or else `least_step`, and
     * adds `zero_point`. */
    kw_rounding (*round_scaled)(uint8_t *codes, const float *values, int64_t count, int32_t levels,
                                int32_t zero_point, float least_step);

    /* Clamps to [-1, 1], rounds to steps of 1/127 and adds 128. Returns the sum of the rounding
     * errors' magnitudes, in steps, computed in f32. */
    float (*round_fixed)(uint8_t *codes, const float *values, int64_t count);

    kw_select_kernel *select[KW_FOLD_COUNT]; /* for each of kw_tiles.bytes */

    /* Scores a tile of products as the tests do, but for their reach, and enters it in `lap`. The
     * rows' leaders are KW_LEADERS apart. A NaN never leads. */
    void (*lead)(const char *sums, int64_t rows, const kw_test *tests, const kw_column_terms *terms,
                 int64_t column, int32_t lap, float *leaders);

    /* The lanes with the `count` best leaders, and any that tie with those, as a mask. */
    uint64_t (*best_leaders)(const float *leaders, int64_t count);

    /* The product fold of a query's codes with the listed rows of signed codes. `pitch`, their
     * length, is a multiple of KW_CODE_ROW_PADDING. */
    void (*dot_rows)(int32_t *sums, const uint8_t *query, const uint8_t *rows, int64_t pitch,
                     const int32_t *list, int64_t count);
} kw_code_kernels;

extern const kw_code_kernels kw_code_kernels_portable, kw_code_kernels_avx2, kw_code_kernels_avx512,
    kw_code_kernels_neon;

#endif
