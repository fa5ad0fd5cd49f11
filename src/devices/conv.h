/* What a device does for convolution: two products with a matrix of patches, which is gathered as
 * it is used and never stored. Valid in C and in CUDA; the rules for sums are devices/gemm.h's.
 *
 * The images' gradient needs no entry: src/ops/conv turns it into convolutions of the output's
 * gradient with rearranged filters, one for each phase of the stride. */
#ifndef KW_DEVICES_CONV_H
#define KW_DEVICES_CONV_H

#include "devices/gemm.h"

typedef struct kw_pair {
    int64_t y, x;
} kw_pair;

typedef struct kw_pixel {
    int64_t image, y, x;
} kw_pixel;

/* A matrix with a row for each position of the filter, and a column for each tap and channel.
 * Positions are grouped in pooling windows, so that a window's rows are adjacent:
 *
 *     row    = (((image * windows.y + wy) * windows.x + wx) * pool.y + py) * pool.x + px
 *     column = (v * taps.x + u) * channels + c
 *     value  = images[image, (wy * pool.y + py) * stride.y + origin.y + v,
 *                            (wx * pool.x + px) * stride.x + origin.x + u, c], or 0 outside */
typedef struct kw_patches {
    const char *images; /* dense (count, size.y, size.x, channels), aligned only to its elements */
    kw_type type;
    int64_t count, channels;
    kw_pair size, taps, stride;
    kw_pair origin; /* of either sign */
    kw_pair windows, pool;
} kw_patches;

KW_SHARED int64_t kw_patch_rows(const kw_patches *p) {
    return p->count * p->windows.y * p->windows.x * p->pool.y * p->pool.x;
}

KW_SHARED int64_t kw_patch_columns(const kw_patches *p) {
    return p->taps.y * p->taps.x * p->channels;
}

/* Where window `window`, that is row / (pool.y * pool.x), lies in the output. */
KW_SHARED kw_pixel kw_window_pixel(const kw_patches *p, int64_t window) {
    const int64_t line = window / p->windows.x;
    const kw_pixel pixel = {line / p->windows.y, line % p->windows.y, window % p->windows.x};
    return pixel;
}

KW_SHARED kw_pixel kw_next_window(const kw_patches *p, kw_pixel window) {
    if (++window.x < p->windows.x) return window;
    window.x = 0;
    if (++window.y < p->windows.y) return window;
    window.y = 0;
    window.image++;
    return window;
}

/* The pixel under the first tap, for one position within a window. It may lie outside the image. */
KW_SHARED kw_pixel kw_member_corner(const kw_patches *p, kw_pixel window, kw_pair within) {
    window.y = (window.y * p->pool.y + within.y) * p->stride.y + p->origin.y;
    window.x = (window.x * p->pool.x + within.x) * p->stride.x + p->origin.x;
    return window;
}

/* The same, for a row. */
KW_SHARED kw_pixel kw_patch_corner(const kw_patches *p, int64_t row) {
    const int64_t member = row % (p->pool.y * p->pool.x);
    const kw_pair within = {member / p->pool.x, member % p->pool.x};
    return kw_member_corner(p, kw_window_pixel(p, row / (p->pool.y * p->pool.x)), within);
}

/* out[kw_window_pixel(w), f] = the largest, over the rows r of window w, of
 * relu(patches[r, :] . filters[f, :] + bias[f]). NaN passes through both. */
typedef struct kw_conv_job {
    kw_patches patches; /* at least one row; perhaps no columns */
    kw_type sums;
    int64_t filter_count; /* at least 1 */
    const char *filters;  /* dense (filter_count, columns), of the images' type */
    const char *bias;     /* dense (filter_count), or NULL */
    kw_type bias_type;
    bool relu;
    char *out;
    kw_type out_type;
    kw_pixel out_strides; /* in elements, and positive; filters are adjacent */
    bool counts;
} kw_conv_job;

/* filter_gradient = out_gradient^T * patches: a small result, and a very long sum. */
typedef struct kw_filter_gradient_job {
    kw_patches patches; /* at least one column; perhaps no rows; the pool is 1 x 1 */
    kw_type sums;
    int64_t filter_count;     /* at least 1 */
    const char *out_gradient; /* dense (rows, filter_count), of the images' type */
    char *filter_gradient;    /* dense (filter_count, columns) */
    kw_type filter_gradient_type;
    bool counts;
} kw_filter_gradient_job;

/* The operation counts the progress. Within a long job that `counts`, a device may add up to the
 * number of elements that it writes. */
typedef struct kw_conv_table {
    kw_status (*convolve)(struct kw_device *device, const kw_conv_job *job, kw_error *error);
    kw_status (*filter_gradient)(struct kw_device *device, const kw_filter_gradient_job *job,
                                 kw_error *error);
} kw_conv_table;

#endif
