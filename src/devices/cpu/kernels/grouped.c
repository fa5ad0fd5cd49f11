#include "devices/cpu/kernels/grouped.h"

#include "devices/cpu/simd/simd.h"

enum { GROUP = 4, CELL_BYTES = 4 };

/* A 16-bit sum takes eight codes of a point, each times up to 127. So its positive codes may add up
 * to 258, and likewise the negative ones; rounding adds up to 4 of that. */
#define MOST_STEPS 254.0F

float kw_grouped_step(const float *values, int64_t count) {
    vec most = vec_zero();
    for (int64_t c = 0; c < count; c += (int64_t)GROUP * CELL_BYTES) {
        const vec low = vec_load(values + c), high = vec_load(values + c + LANES32);
        const __m256 sums = as_f32(f32_add(low, high));
        const __m256 sizes = as_f32(f32_add(f32_abs(low), f32_abs(high)));
        const __m256 both = _mm256_add_ps(_mm256_shuffle_ps(sums, sizes, 0x88),
                                          _mm256_shuffle_ps(sums, sizes, 0xDD));
        const vec whole =
            f32_abs(of_f32(_mm256_add_ps(both, _mm256_permute2f128_ps(both, both, 1))));
        /* |sum| + the sum of magnitudes is twice the sum of one sign, whichever is larger. */
        most = i32_max(most, f32_add(whole, _mm256_shuffle_epi32(whole, 0x4E)));
    }
    return _mm256_cvtss_f32(as_f32(fold_lanes32(most, i32_max))) / (2 * MOST_STEPS);
}

KW_INLINE void fold_group(int rows, int64_t cells, kw_rows a, const char *panel, char *sums,
                          bool resume) {
    vec sum[KW_TILE_ROWS][TILE_VECTORS];
    KW_UNROLL for (int64_t c = 0; c < GROUP; c++) {
        if (c > 0 && c >= cells) break;
        vec b[TILE_VECTORS];
        KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
            b[j] = vec_pin(vec_load(panel + c * TILE_BYTES + j * VEC_BYTES));
        }
        KW_UNROLL for (int64_t i = 0; i < rows; i++) {
            const vec row = vec_splat32(a.data + i * a.pitch + c * CELL_BYTES);
            KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
                const vec pairs = _mm256_maddubs_epi16(row, b[j]);
                sum[i][j] = c == 0 ? pairs : _mm256_add_epi16(sum[i][j], pairs);
                vec_keep(sum[i][j]);
            }
        }
    }
    KW_UNROLL for (int64_t i = 0; i < rows; i++) {
        KW_UNROLL for (int64_t j = 0; j < TILE_VECTORS; j++) {
            char *at = sums + i * TILE_BYTES + j * VEC_BYTES;
            const vec wide = _mm256_madd_epi16(sum[i][j], _mm256_set1_epi16(1));
            vec_store(at, resume ? i32_add(wide, vec_load(at)) : wide);
        }
    }
}

/* A short group goes first. */
KW_INLINE void fold_rows(int rows, int64_t cells, kw_rows a, const char *panel, char *sums,
                         bool resume) {
    const int64_t last = (cells - 1) / GROUP * GROUP;
    fold_group(rows, cells - last, (kw_rows){a.data + last * CELL_BYTES, a.pitch},
               panel + last * TILE_BYTES, sums, resume);
    for (int64_t c = 0; c < last; c += GROUP)
        fold_group(rows, GROUP, (kw_rows){a.data + c * CELL_BYTES, a.pitch}, panel + c * TILE_BYTES,
                   sums, true);
}

static void run(int64_t rows, int64_t cells, kw_rows a, const char *panel, char *sums,
                bool resume) {
    if (rows == KW_TILE_ROWS) {
        fold_rows(KW_TILE_ROWS, cells, a, panel, sums, resume);
        return;
    }
    for (; rows > 0; rows--, a.data += a.pitch, sums += TILE_BYTES)
        fold_rows(1, cells, a, panel, sums, resume);
}

const kw_tile kw_grouped_tile = {run, TILE_BYTES / CELL_BYTES, CELL_BYTES, NULL, 0};
