#include "ops/plan/host_passes.h"

#include <math.h>
#include <string.h>

#include "runtime/transfer.h"

/* Dense on the host, in the shape of `like`. */
static kw_status create(kw_device *device, kw_view like, kw_type type, kw_buffer *buffer,
                        kw_error *error) {
    like.type = type;
    return kw_buffer_create(device, KW_ON_HOST, &like, buffer, error);
}

static kw_status fetch(kw_device *device, const kw_view *from, kw_type type, kw_buffer *buffer,
                       kw_error *error) {
    const kw_status status = create(device, *from, type, buffer, error);
    return status ? status : kw_transfer(device, &buffer->view, from, error);
}

kw_status kw_run_count(kw_device *device, const kw_pass *pass, kw_error *error) {
    kw_buffer counted;
    kw_status status = kw_stage_output(device, KW_ON_HOST, &pass->to, &counted, error);
    for (int64_t i = 0; i < pass->to.shape[0] && !status; i++) {
        if (pass->to.type == KW_F64)
            ((double *)counted.view.data)[i] = (double)i;
        else
            ((float *)counted.view.data)[i] = (float)i;
    }
    if (!status) status = kw_stage_deliver(device, &pass->to, &counted, error);
    kw_buffer_destroy(device, &counted);
    return status;
}

kw_status kw_run_check(kw_device *device, const kw_pass *pass, kw_error *error) {
    double fault;
    const kw_view on_host = kw_view_dense(&fault, KW_F64, 0, NULL);
    const kw_status status = kw_transfer(device, &on_host, &pass->from, error);
    if (status || fault == INFINITY) return status;
    if (fault == -INFINITY)
        return kw_fail(error, KW_INVALID, "%s: NaN, or one past any size", pass->subject);
    return kw_fail(error, KW_INVALID, "%s: %.0f", pass->subject, fault);
}

/* In the list's order, so the sums repeat. */
static void add_rows(const kw_view *sums, const kw_view *parts, const int64_t *rows) {
    memset(sums->data, 0, (size_t)kw_view_bytes(sums));
    if (kw_view_count(sums) == 0 || kw_view_count(parts) == 0) return;
    const int axis = (int)kw_max(0, sums->rank - 2);
    const int64_t width = sums->strides[axis];
    const int64_t listed = parts->shape[axis];
    const double *part = (const double *)parts->data;
    for (int64_t p = 0; p < kw_view_count(parts) / width; p++) {
        const int64_t row = rows[p % listed];
        /* The map was checked, but the caller may have changed it without binding it again. */
        if (row < 0 || row >= sums->shape[axis]) continue;
        double *sum = (double *)sums->data + (p / listed * sums->shape[axis] + row) * width;
        for (int64_t c = 0; c < width; c++)
            sum[c] += part[p * width + c];
    }
}

kw_status kw_run_scatter(kw_device *device, const kw_pass *pass, kw_error *error) {
    kw_buffer parts = {0};
    kw_buffer rows = {0};
    kw_buffer sums = {0};
    kw_status status = fetch(device, &pass->from, KW_F64, &parts, error);
    if (!status) status = fetch(device, &pass->rows, KW_I64, &rows, error);
    if (!status) status = create(device, pass->to, KW_F64, &sums, error);
    if (!status) {
        add_rows(&sums.view, &parts.view, (const int64_t *)rows.view.data);
        status = kw_transfer(device, &pass->to, &sums.view, error);
    }
    kw_buffer_destroy(device, &sums);
    kw_buffer_destroy(device, &rows);
    kw_buffer_destroy(device, &parts);
    return status;
}
