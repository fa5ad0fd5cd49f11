#include "ops/partial.h"

#include "devices/common/metric.h"

static void merge_min(void *into, const void *other, int64_t count, int64_t size) {
    (void)size;
    for (int64_t i = 0; i < count; i++)
        ((double *)into)[i] = fmin(((double *)into)[i], ((const double *)other)[i]);
}

static void merge_max(void *into, const void *other, int64_t count, int64_t size) {
    (void)size;
    for (int64_t i = 0; i < count; i++)
        ((double *)into)[i] = fmax(((double *)into)[i], ((const double *)other)[i]);
}

static void merge_log_sums(void *into, const void *other, int64_t count, int64_t size) {
    (void)size;
    for (int64_t i = 0; i < count; i++) {
        const double a = ((double *)into)[i], b = ((const double *)other)[i];
        /* Equal infinities have no difference. */
        ((double *)into)[i] = fmax(a, b) + log1p(exp(a == b ? 0 : -fabs(a - b)));
    }
}

static bool comes_first(kw_ranked a, kw_ranked b, double sign) {
    return kw_precedes(sign * a.value, a.index, sign * b.value, b.index);
}

/* Counts what each list keeps, and then fills `ours` from its end, so as to need no third. */
static void merge_lists(kw_ranked *ours, const kw_ranked *theirs, int64_t k, double sign) {
    int64_t a = 0, b = 0;
    while (a + b < k)
        ++*(comes_first(theirs[b], ours[a], sign) ? &b : &a);
    for (int64_t at = k - 1; b > 0; at--)
        ours[at] = a > 0 && comes_first(theirs[b - 1], ours[a - 1], sign) ? ours[--a] : theirs[--b];
}

static void merge_each(void *into, const void *other, int64_t count, int64_t size, double sign) {
    const int64_t k = size / KW_SIZE_OF(kw_ranked);
    for (int64_t i = 0; i < count; i++)
        merge_lists((kw_ranked *)into + i * k, (const kw_ranked *)other + i * k, k, sign);
}

void kw_merge_least_first(void *into, const void *other, int64_t count, int64_t size) {
    merge_each(into, other, count, size, 1);
}

static void merge_greatest_first(void *into, const void *other, int64_t count, int64_t size) {
    merge_each(into, other, count, size, -1);
}

kw_status kw_partial_create(kw_device *device, kw_reduction reduction, const kw_view *like,
                            kw_partial *self, kw_error *error) {
    static kw_merge *const merges[] = {
        [KW_REDUCE_SUM] = kw_add_f64,
        [KW_REDUCE_MIN] = merge_min,
        [KW_REDUCE_MAX] = merge_max,
        [KW_REDUCE_LOGSUMEXP] = merge_log_sums,
        [KW_REDUCE_ARGMIN] = kw_merge_least_first,
        [KW_REDUCE_ARGMAX] = merge_greatest_first,
        [KW_REDUCE_KMIN] = kw_merge_least_first,
        [KW_REDUCE_KMAX] = merge_greatest_first,
    };
    const int64_t words = reduction >= KW_REDUCE_ARGMIN ? 2 : 1;
    const int64_t k = reduction >= KW_REDUCE_KMIN ? like->shape[like->rank - 1] : 1;
    *self = (kw_partial){.values = kw_view_dense(NULL, KW_F64, like->rank, like->shape),
                         .count = kw_view_count(like) / k,
                         .size = k * words * KW_SIZE_OF(double),
                         .merge = merges[reduction]};
    const kw_view all = kw_view_dense(NULL, KW_F64, 2, (int64_t[]){self->count, k * words});
    if (kw_buffer_create(device, KW_ON_HOST, &all, &self->memory, error)) return error->status;
    self->values.data = self->memory.view.data;
    if (words == 1) return KW_OK;
    for (int axis = 0; axis < like->rank; axis++)
        self->values.strides[axis] *= words;
    self->indices = self->values;
    self->indices.type = KW_I64;
    self->indices.data += offsetof(kw_ranked, index);
    return KW_OK;
}

void kw_partial_destroy(kw_device *device, kw_partial *self) {
    kw_buffer_destroy(device, &self->memory);
}

void kw_partial_renumber(const kw_partial *self, int64_t first) {
    if (!self->indices.data) return;
    kw_ranked *all = (kw_ranked *)self->values.data;
    for (int64_t i = 0, count = kw_view_count(&self->indices); i < count; i++)
        if (all[i].index >= 0) all[i].index += first;
}

void kw_partial_merge(const kw_partial *into, const kw_partial *other) {
    into->merge(into->values.data, other->values.data, into->count, into->size);
}

kw_status kw_partial_share(const kw_partial *self, kw_peers *peers, kw_error *error) {
    return kw_peers_fold(peers, self->values.data, self->count, self->size, self->merge, error);
}

kw_status kw_partial_deliver(kw_device *device, const kw_partial *self, const kw_view *values,
                             const kw_view *indices, kw_error *error) {
    if (values && kw_transfer(device, values, &self->values, error)) return error->status;
    return indices ? kw_transfer(device, indices, &self->indices, error) : KW_OK;
}
