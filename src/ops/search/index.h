/* An index: the points that a search looks through, cut into parts that a device takes one at a
 * time. A one-shot search makes one too, which borrows its base as one part of any size. */
#ifndef KW_OPS_SEARCH_INDEX_H
#define KW_OPS_SEARCH_INDEX_H

#include "devices/search.h"
#include "runtime/array.h"

typedef struct kw_part {
    kw_buffer points; /* (rows, columns): our own copy, or a slice of the borrowed array */
    int64_t first;    /* the number of its first point */
    kw_sketch *sketch;
} kw_part;

struct kw_index {
    kw_resource resource;
    kw_context *context;
    kw_metric metric;
    kw_method method;
    kw_formula *formula; /* from kw_formula_metric, and then the metric; or NULL */
    kw_type type;
    int64_t columns;
    _Atomic int64_t count;
    const kw_array *borrowed; /* retained, or NULL */
    /* Only tasks touch the parts. There is always at least one, though it may be empty. */
    kw_part *parts;
    int64_t part_count;
};

/* Checks that an argument is a matrix of points. */
kw_status kw_check_points(const kw_context *context, const kw_array *points, const char *name,
                          kw_error *error);

/* Checks the arguments, and makes an index whose one part is `base`, unsketched. It has one
 * reference, and does not hold the context. */
kw_status kw_index_borrow(kw_context *context, const kw_array *base,
                          const kw_index_options *options, kw_index **index, kw_error *error);

/* Makes the task a reader of the index, and of what it borrows. Takes up to two uses. */
void kw_index_use(kw_task *task, kw_index *index);

#endif
