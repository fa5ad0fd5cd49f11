#include "devices/portable/copy.h"

#include <string.h>

#include "devices/portable/call.h"

static const int64_t FETCHED_BYTES = 32 * KW_MIB; /* at a time */

/* An element of 8 bytes is copied as one more axis, of two words. */
static kw_status run_kernel(kw_portable *self, const kw_view *to, const kw_view *from,
                            const char *list, kw_error *error) {
    const int64_t size = kw_type_size(to->type), units = size == 8 ? 2 : 1;
    const kw_type unit = size == 1 ? KW_U8 : size == 2 ? KW_U16 : KW_WORD;
    int64_t sizes[KW_MAX_RANK + 1], strides[2][KW_MAX_RANK + 1];
    const int32_t rank = to->rank + 1;
    for (int32_t axis = 0; axis < rank; axis++) {
        const bool is_own = axis < to->rank;
        sizes[axis] = is_own ? to->shape[axis] : units;
        strides[0][axis] = is_own ? to->strides[axis] * units : 1;
        strides[1][axis] = is_own ? from->strides[axis] * units : 1;
    }
    const int64_t count = kw_view_count(to) * units;
    if (kw_portable_check_size(self, count, "elements to rearrange", error)) return KW_LIMIT;
    kw_call *call = kw_call_begin(self, "copy", KW_F32, NULL);
    kw_call_setting(call, "RANK", rank);
    kw_call_setting(call, "LISTED", list != NULL);
    kw_call_count(call, "count", count);
    kw_call_list(call, "sizes", sizes, rank);
    kw_call_list(call, "to_strides", strides[0], rank);
    kw_call_list(call, "from_strides", strides[1], rank);
    kw_call_array(call, "to", to->data, unit);
    kw_call_array(call, "from", from->data, unit);
    if (list) kw_call_array(call, "list", list, KW_WORD);
    return kw_call_run(call, (kw_effort){kw_groups_for(count), .work = 64.0 * rank}, error);
}

kw_status kw_portable_copy(kw_device *device, const kw_view *to, const kw_view *from,
                           kw_error *error) {
    kw_portable *self = kw_portable_of(device);
    kw_spot to_spot, from_spot;
    if (kw_portable_locate(self, to->data, 0, &to_spot, error) ||
        kw_portable_locate(self, from->data, 0, &from_spot, error))
        return KW_INVALID;
    if (to_spot.buffer != from_spot.buffer && kw_view_is_dense(to) && kw_view_is_dense(from))
        return kw_portable_move(self, to->data, from->data, kw_view_bytes(to), error);
    return run_kernel(self, to, from, NULL, error);
}

static kw_status fetch_some(kw_portable *self, const kw_view *from, const uint32_t *rows, char *to,
                            kw_error *error) {
    kw_device *device = &self->device;
    const int64_t bytes = kw_view_bytes(from), list_bytes = from->shape[0] * KW_SIZE_OF(uint32_t);
    if (!rows && kw_view_is_dense(from))
        return kw_portable_download(device, to, from->data, bytes, error);
    kw_loan list = {0}, dense;
    kw_status status = kw_portable_borrow(self, bytes, &dense, error);
    if (!status && rows) status = kw_portable_borrow(self, list_bytes, &list, error);
    if (!status && rows) status = kw_portable_upload(device, list.data, rows, list_bytes, error);
    const kw_view gathered = kw_view_dense(dense.data, from->type, 2, from->shape);
    if (!status) status = run_kernel(self, &gathered, from, list.data, error);
    if (!status) status = kw_portable_download(device, to, dense.data, bytes, error);
    kw_portable_give_back(self, &list);
    kw_portable_give_back(self, &dense);
    return status;
}

kw_status kw_portable_fetch_rows(kw_portable *self, const kw_matrix *matrix, const uint32_t *rows,
                                 int64_t count, void *to, kw_error *error) {
    const int64_t size = kw_type_size(matrix->type), row_bytes = matrix->columns * size;
    const int64_t most = kw_max(1, kw_portable_allowance(self, FETCHED_BYTES) / (row_bytes + 4));
    kw_status status = KW_OK;
    for (int64_t first = 0; first < count && !status; first += most) {
        const int64_t shape[] = {kw_min(most, count - first), matrix->columns};
        kw_view from =
            kw_view_dense((char *)kw_matrix_row(matrix, rows ? 0 : first), matrix->type, 2, shape);
        from.strides[0] = matrix->pitch / size;
        status = fetch_some(self, &from, rows ? rows + first : NULL, (char *)to + first * row_bytes,
                            error);
    }
    return status;
}
