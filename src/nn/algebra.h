/* The operations that networks are made of, for use within a task. The first failure sticks, and
 * every later call does nothing, so that a layer reads as its equations do. */
#ifndef KW_NN_ALGEBRA_H
#define KW_NN_ALGEBRA_H

#include "devices/gemm.h"
#include "ops/map/map.h"
#include "runtime/array.h"

typedef struct kw_algebra {
    kw_context *context;
    kw_device *device;
    kw_type type; /* that it computes in */
    kw_error *error;
    kw_status status;
} kw_algebra;

static inline kw_algebra kw_algebra_of(kw_context *context, kw_type type, kw_error *error) {
    return (kw_algebra){context, context->device, type, error, KW_OK};
}

/* Dense views of the device's memory, of the algebra's type. */
kw_view kw_tensor_at(const kw_algebra *algebra, char *data, int32_t rank, const int64_t *shape);
kw_view kw_matrix_at(const kw_algebra *algebra, char *data, int64_t rows, int64_t columns);
kw_view kw_vector_at(const kw_algebra *algebra, char *data, int64_t count);

static inline char *kw_element_at(const kw_algebra *algebra, char *data, int64_t element) {
    return data + element * kw_type_size(algebra->type);
}

kw_view kw_axes_swapped(kw_view view, int first, int second);

/* Whether the view is like those above. */
bool kw_is_ready(const kw_algebra *algebra, const kw_view *view);

enum { KW_MOST_RULE_INPUTS = 8 };

typedef struct kw_rule {
    const char *text;
    kw_map_input inputs[KW_MOST_RULE_INPUTS]; /* up to the first without a name */
    kw_reduction reduction;
    const kw_formula *formula; /* in place of the text */
} kw_rule;

/* A `site` starts as NULL, and keeps the plan for one rule on one set of shapes. */
void kw_compute(kw_algebra *algebra, kw_inner_map **site, const kw_view *out, const kw_rule *rule);
void kw_sites_destroy(kw_inner_map **sites, int count);

/* out = a * b, finished as `finish` says but for its alpha. NULL: as it is. */
void kw_multiply(kw_algebra *algebra, kw_view out, kw_view a, kw_view b, const kw_finish *finish);

/* A finish that adds this vector to every row. */
kw_finish kw_with_bias(const kw_algebra *algebra, char *bias);

/* kw_transfer; and the same, converting on the device. */
void kw_move(kw_algebra *algebra, const kw_view *to, const kw_view *from);
void kw_convert(kw_algebra *algebra, kw_inner_map **site, const kw_view *to, const kw_view *from);

/* Waits for up to two numbers of the device's. */
void kw_fetch(kw_algebra *algebra, double *to, char *from, int64_t count);

/* Fills a dense view of the device's memory with zeros. */
void kw_clear(kw_algebra *algebra, const kw_view *view);

/* Grows `room` to at least `bytes`, losing its contents if it must. Returns its address. */
char *kw_reserve(kw_algebra *algebra, kw_place place, kw_buffer *room, int64_t bytes);

/* The view itself if it is ready, or else a stand-in that is, with its contents if `is_read`. */
kw_buffer kw_borrow(kw_algebra *algebra, const kw_view *view, bool is_read);

/* A dense copy on the device, of that type, to change in place of a view that a failure must leave
 * as it was. */
kw_buffer kw_borrow_copy(kw_algebra *algebra, const kw_view *view, kw_type type);

/* Ends the loan, after moving a stand-in's contents to `written` unless that is NULL. */
void kw_give_back(kw_algebra *algebra, kw_buffer *borrowed, const kw_view *written);

#endif
