#include "nn/algebra.h"

#include <string.h>

#include "ops/gemm/matmul.h"

kw_view kw_tensor_at(const kw_algebra *algebra, char *data, int32_t rank, const int64_t *shape) {
    kw_view view = kw_view_dense(data, algebra->type, rank, shape);
    view.on_device = kw_device_has_own_memory(algebra->device);
    return view;
}

kw_view kw_matrix_at(const kw_algebra *algebra, char *data, int64_t rows, int64_t columns) {
    return kw_tensor_at(algebra, data, 2, (int64_t[]){rows, columns});
}

kw_view kw_vector_at(const kw_algebra *algebra, char *data, int64_t count) {
    return kw_tensor_at(algebra, data, 1, &count);
}

kw_view kw_axes_swapped(kw_view view, int first, int second) {
    kw_view swapped = view;
    swapped.shape[first] = view.shape[second];
    swapped.shape[second] = view.shape[first];
    swapped.strides[first] = view.strides[second];
    swapped.strides[second] = view.strides[first];
    return swapped;
}

bool kw_is_ready(const kw_algebra *algebra, const kw_view *view) {
    return view->type == algebra->type && kw_view_is_dense(view) &&
           view->on_device == kw_device_has_own_memory(algebra->device);
}

static kw_status plan(const kw_algebra *algebra, const kw_rule *rule, kw_inner_map **site) {
    kw_error *error = algebra->error;
    kw_formula *parsed = NULL;
    if (rule->text &&
        (error->status = kw_formula_parse(rule->text, &parsed, error->message, KW_MESSAGE_SIZE)))
        return error->status;
    const kw_status status = kw_inner_map_create(algebra->context, parsed ? parsed : rule->formula,
                                                 algebra->type, rule->reduction, site, error);
    kw_formula_destroy(parsed);
    return status;
}

void kw_compute(kw_algebra *algebra, kw_inner_map **site, const kw_view *out, const kw_rule *rule) {
    if (!algebra->status && !*site) algebra->status = plan(algebra, rule, site);
    if (algebra->status) return;
    int32_t count = 0;
    while (count < KW_MOST_RULE_INPUTS && rule->inputs[count].name)
        count++;
    algebra->status = kw_inner_map_run(*site, rule->inputs, count, out, algebra->error);
}

void kw_sites_destroy(kw_inner_map **sites, int count) {
    for (int i = 0; i < count; i++)
        kw_inner_map_release(sites[i]);
}

void kw_multiply(kw_algebra *algebra, kw_view out, kw_view a, kw_view b, const kw_finish *finish) {
    if (algebra->status || kw_view_count(&out) == 0) return;
    if (!algebra->device->table->gemm) {
        algebra->status = kw_fail(algebra->error, KW_UNSUPPORTED, "%s has no matrix products",
                                  algebra->device->name);
        return;
    }
    kw_gemm_job job = kw_plain_product(out.shape[0], out.shape[1], a.shape[1], kw_operand_of(&a),
                                       kw_operand_of(&b), kw_operand_of(&out));
    if (finish) job.finish = *finish;
    job.finish.alpha = 1;
    algebra->status = kw_matmul(algebra->device, &job, algebra->error);
}

kw_finish kw_with_bias(const kw_algebra *algebra, char *bias) {
    return (kw_finish){.bias = {.data = bias, .column_stride = 1, .type = algebra->type}};
}

void kw_move(kw_algebra *algebra, const kw_view *to, const kw_view *from) {
    if (!algebra->status) algebra->status = kw_transfer(algebra->device, to, from, algebra->error);
}

void kw_convert(kw_algebra *algebra, kw_inner_map **site, const kw_view *to, const kw_view *from) {
    if (to->type == from->type)
        kw_move(algebra, to, from);
    else
        kw_compute(algebra, site, to, &(kw_rule){"x", .inputs = {{"x", from, 0}}});
}

void kw_fetch(kw_algebra *algebra, double *to, char *from, int64_t count) {
    union {
        double f64[2];
        float f32[2];
    } numbers = {{0}};
    const kw_view here = kw_view_dense(&numbers, algebra->type, 1, &count);
    const kw_view there = kw_vector_at(algebra, from, count);
    kw_move(algebra, &here, &there);
    kw_widen(to, &numbers, algebra->type, count);
}

void kw_clear(kw_algebra *algebra, const kw_view *view) {
    const int64_t bytes = kw_view_bytes(view);
    if (algebra->status || bytes == 0) return;
    if (view->on_device)
        algebra->status =
            algebra->device->table->zero(algebra->device, view->data, bytes, algebra->error);
    else
        memset(view->data, 0, (size_t)bytes);
}

char *kw_reserve(kw_algebra *algebra, kw_place place, kw_buffer *room, int64_t bytes) {
    if (algebra->status || (room->owned && room->view.shape[0] >= bytes)) return room->view.data;
    kw_buffer_destroy(algebra->device, room);
    const kw_view like = kw_view_dense(NULL, KW_U8, 1, &bytes);
    algebra->status = kw_buffer_create(algebra->device, place, &like, room, algebra->error);
    return room->view.data;
}

static kw_buffer stand_in(kw_algebra *algebra, const kw_view *view, kw_type type, bool is_read) {
    kw_buffer borrowed = {.view = *view};
    if (algebra->status) return borrowed;
    const kw_view like = kw_view_dense(NULL, type, view->rank, view->shape);
    algebra->status =
        kw_buffer_create(algebra->device, KW_ON_DEVICE, &like, &borrowed, algebra->error);
    if (is_read) kw_move(algebra, &borrowed.view, view);
    return borrowed;
}

kw_buffer kw_borrow(kw_algebra *algebra, const kw_view *view, bool is_read) {
    if (kw_is_ready(algebra, view)) return (kw_buffer){.view = *view};
    return stand_in(algebra, view, algebra->type, is_read);
}

kw_buffer kw_borrow_copy(kw_algebra *algebra, const kw_view *view, kw_type type) {
    return stand_in(algebra, view, type, true);
}

void kw_give_back(kw_algebra *algebra, kw_buffer *borrowed, const kw_view *written) {
    if (written && borrowed->owned) kw_move(algebra, written, &borrowed->view);
    kw_buffer_destroy(algebra->device, borrowed);
}
