/* What a device does for a pairwise reduction:
 *
 *     fold = start;  for each cell c, in order:  fold = step(fold, a[i][c], b[j][c])
 *     out[i] = collect over j of finish(fold, features of row i, features of column j)
 *
 * Everything has the programs' one type. src/ops/pairwise brings every formula to this shape, with
 * maps before and after, so that a device knows nothing of:
 *   - element types, strides, index maps, vector parameters, `i` and `j`, and terms of one side
 *     alone, which are all packed into features and cells, once;
 *   - short vectors, which are unrolled into features, so that up to 8 columns make no fold; so are
 *     any folds but one, and those that nest or take more than one vector from a side;
 *   - max, argmin, argmax and kmax (MIN and SMALLEST, of the negation), logsumexp (MIN, then SUM),
 *     masks (NaN results), gradients (more sums), and results wider than KW_MOST_OUTPUTS (more
 *     jobs).
 * The rules at the top of devices/map.h hold here too. */
#ifndef KW_DEVICES_PAIRWISE_H
#define KW_DEVICES_PAIRWISE_H

#include "devices/map.h"

/* What a device may know of the step, beyond its program. */
typedef enum {
    KW_STEP_GENERAL, /* nothing: follow it bit for bit */
    /* fold + a * b. Any order will do, and split operands that keep the type's accuracy. */
    KW_STEP_DOT,
    /* fold + (a - b)^2. With a' and b' the cells less the job's centre, and N = |a'|^2 + |b'|^2, a
     * device may take N - 2 a'.b' from its matrix tiles wherever that is finite and at least N / 4.
     * Any other pair has lost digits, and must take differences (as may its whole tile). That keeps
     * distances accurate whatever the offset or the bandwidth, and 0 where points coincide. */
    KW_STEP_SQDIST
} kw_step_form;

/* Most kernels have under ten features a side, and those must be fast. Many hundreds must work. */
enum { KW_MOST_FEATURES = 1 << 14 };

typedef struct kw_pairwise_recipe {
    /* NULL: there is no fold. It reads FOLD, the cells INPUT 0 and COLUMN 0, and scalars; it has
     * one output and no look-up. The two programs have the same scalar_count. */
    const kw_program *step;
    double start; /* 0 or an infinity */
    kw_step_form form;
    /* One output for EACH and SMALLEST. For SUM and MIN each output is collected on its own: that
     * is how vector results and several right-hand sides come. */
    const kw_program *finish;
    kw_collect collect;
} kw_pairwise_recipe;

enum { KW_FEATURE_PADDING = 256 };

/* The rows, or the columns. Addresses are the device's, and strides count elements. A batch stride
 * of 0 shares the data among all batches. */
typedef struct kw_side {
    int64_t count; /* points in a batch; at least 1 */
    /* Feature f of point p is features[batch * feature_batch + f * pitch + p]. The address is
     * aligned to 64 bytes, and `pitch` is `count` rounded up to KW_FEATURE_PADDING. The padding
     * holds zeros; results that come from it must be left out. */
    const void *features;
    int64_t pitch, feature_batch;
    /* Cell c of point p is cells[batch * cell_batch + p * depth + c], with no padding. */
    const void *cells;
    int64_t cell_batch;
} kw_side;

/* A device's own form of both sides' cells: panels, say, or centred and split halves. */
typedef struct kw_packing kw_packing;

typedef struct kw_pairwise_job {
    int64_t batches; /* at least 1 */
    kw_side rows, columns;
    int64_t depth;      /* cells of a point; at least 1 if there is a step */
    const void *centre; /* KW_STEP_SQDIST: (batches, depth), the mean of the columns' cells */
    /* Never NULL. `run` may leave a packing here, counted against the memory limit, and finds it
     * again for as long as the cells, the sizes and the recipe's type and form stay the same. The
     * kernel may differ. */
    kw_packing **packing;
    kw_uniforms uniforms;

    /* Dense, aligned only to its elements, and overlapping nothing:
     *   EACH      (batches, rows, columns)
     *   SUM, MIN  (batches, rows, outputs)
     *   SMALLEST  (batches, rows, k), as is `indices`. Least first, and ties go to the lower
     *             column. NaN is never listed, but infinity is; what is missing is -1 at infinity.
     */
    void *values;
    int64_t *indices;
    int64_t k; /* at least 1, and perhaps more than there are columns; argmin has 1 */
} kw_pairwise_job;

typedef struct kw_pairwise_table {
    bool fast_exp2; /* the device wants KW_OP_FAST_EXP2; otherwise it comes expanded */
    /* These three are as in kw_map_table. */
    kw_status (*compile)(kw_device *device, const kw_pairwise_recipe *recipe, kw_runnable **kernel,
                         kw_error *error);
    void (*discard)(kw_device *device, kw_runnable *kernel);
    void (*describe)(kw_device *device, const kw_runnable *kernel, kw_text *text);
    /* Advances the progress by batches * rows * columns, and heeds cancelling. Working memory is
     * linear in the two sides. Few rows against many columns should still use the whole device. */
    kw_status (*run)(kw_device *device, const kw_runnable *kernel, const kw_pairwise_job *job,
                     kw_error *error);
    /* Never given NULL, and may be NULL if `run` leaves none. Like `release`, it may be called
     * beside a running task. */
    void (*unpack)(kw_device *device, kw_packing *packing);
} kw_pairwise_table;

#endif
