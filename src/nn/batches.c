#include "nn/batches.h"

#include <string.h>

enum { CONVERT, SCALE, SCALE_IN_F64 };

static bool changes(const kw_scaling *scaling) {
    return scaling && (scaling->has_offset || scaling->has_scale);
}

static bool exceeds_f32(const kw_view *view) {
    return view->type == KW_F64 || view->type == KW_I64 || view->type == KW_I32;
}

typedef enum { INWARD, OUTWARD } direction;

/* For a device without f64. The vectors are dense. */
static void scale_on_host(kw_algebra *algebra, const kw_view vectors[2], direction way,
                          const kw_view *to, const kw_view *from) {
    const int64_t count = kw_view_count(to), columns = vectors[0].shape[0];
    kw_buffer room = {0};
    double *values = (double *)kw_reserve(algebra, KW_ON_HOST, &room,
                                          (count + 2 * columns) * KW_SIZE_OF(double));
    if (algebra->status) return;
    double *offsets = values + count, *factors = offsets + columns;
    const kw_view near[] = {kw_view_dense(values, KW_F64, to->rank, to->shape),
                            kw_view_dense(offsets, KW_F64, 1, &columns),
                            kw_view_dense(factors, KW_F64, 1, &columns)};
    kw_move(algebra, &near[0], from);
    kw_move(algebra, &near[1], &vectors[0]);
    kw_move(algebra, &near[2], &vectors[1]);
    for (int64_t i = 0; i < count && !algebra->status; i++)
        values[i] = way == INWARD ? (values[i] - offsets[i % columns]) / factors[i % columns]
                                  : values[i] * factors[i % columns] + offsets[i % columns];
    kw_move(algebra, to, &near[0]);
    kw_buffer_destroy(algebra->device, &room);
}

static void scale(kw_algebra *algebra, kw_dock *dock, const kw_scaling *scaling, direction way,
                  const kw_view *to, const kw_view *from) {
    if (!changes(scaling)) {
        kw_convert(algebra, &dock->sites[CONVERT], to, from);
        return;
    }
    const kw_view offset = kw_scaling_view(algebra, &scaling->offset, to->shape[to->rank - 1]);
    const kw_view factor = kw_scaling_view(algebra, &scaling->scale, to->shape[to->rank - 1]);
    /* Values far from 0 keep their digits until the offset is gone. */
    kw_algebra exact = *algebra;
    if (exceeds_f32(from) || exceeds_f32(to)) exact.type = KW_F64;
    if (exact.type == KW_F64 && algebra->device->lacks_f64) {
        scale_on_host(algebra, (kw_view[]){offset, factor}, way, to, from);
        return;
    }
    const char *text = way == INWARD ? "(x - offset) / scale" : "x * scale + offset";
    kw_compute(
        &exact, &dock->sites[exact.type == KW_F64 ? SCALE_IN_F64 : SCALE], to,
        &(kw_rule){text,
                   .inputs = {{"x", from, 0}, {"offset", &offset, 0}, {"scale", &factor, 0}}});
    algebra->status = exact.status;
}

static kw_view berth(kw_algebra *algebra, kw_dock *dock, const kw_view *like) {
    kw_view view = kw_tensor_at(algebra, NULL, like->rank, like->shape);
    view.data = kw_reserve(algebra, KW_ON_DEVICE, &dock->room, kw_view_bytes(&view));
    return view;
}

char *kw_batch_load(kw_algebra *algebra, kw_dock *dock, const kw_scaling *scaling,
                    const kw_view *batch) {
    if (!changes(scaling) && kw_is_ready(algebra, batch)) return batch->data;
    const kw_view ready = berth(algebra, dock, batch);
    scale(algebra, dock, scaling, INWARD, &ready, batch);
    return ready.data;
}

char *kw_net_load_inputs(kw_net *net, kw_algebra *algebra, const kw_view *x) {
    return kw_batch_load(algebra, &net->docks[KW_DOCK_X], &net->scaling[KW_INPUTS], x);
}

char *kw_net_load_targets(kw_net *net, kw_algebra *algebra, const kw_view *y, kw_loss_kind loss) {
    return kw_batch_load(algebra, &net->docks[KW_DOCK_Y],
                         loss == KW_SQUARED_ERROR ? &net->scaling[KW_OUTPUTS] : NULL, y);
}

char *kw_net_place_outputs(kw_net *net, kw_algebra *algebra, const kw_view *out) {
    if (kw_is_ready(algebra, out) && out->data) return out->data;
    return berth(algebra, &net->docks[KW_DOCK_OUT], out).data;
}

void kw_net_deliver(kw_net *net, kw_algebra *algebra, const kw_view *out, char *results) {
    const kw_scaling *scaling = &net->scaling[KW_OUTPUTS];
    const kw_view from = kw_tensor_at(algebra, results, out->rank, out->shape);
    if (changes(scaling) || results != out->data)
        scale(algebra, &net->docks[KW_DOCK_OUT], scaling, OUTWARD, out, &from);
}

kw_feed kw_feed_open(kw_algebra *algebra, const kw_view *all, bool shuffles) {
    kw_device *device = algebra->device;
    kw_feed feed = {{.view = *all}, .shuffles = shuffles};
    if (algebra->status || !kw_device_has_own_memory(device)) return feed;
    const kw_training_table *table = device->table->training;
    if (!shuffles || (table && table->gather)) {
        algebra->status = kw_stage_input(device, all, KW_DENSE, &feed.all, algebra->error);
    } else if (all->on_device) {
        algebra->status = kw_buffer_create(device, KW_ON_HOST, all, &feed.all, algebra->error);
        kw_move(algebra, &feed.all.view, all);
    }
    return feed;
}

void kw_feed_close(kw_feed *feed, kw_device *device) {
    kw_buffer_destroy(device, &feed->all);
    kw_buffer_destroy(device, &feed->picked);
}

void kw_gather_on_host(const kw_view *to, const kw_view *all, const kw_gather_job *job,
                       const int64_t *list) {
    kw_view from = kw_view_slice(all, 0, 1);
    kw_view row = kw_view_slice(to, 0, 1);
    const bool dense = kw_view_is_dense(&from);
    const int64_t pitch = all->strides[0] * kw_type_size(all->type);
    for (int64_t i = 0; i < job->rows; i++, row.data += job->row_bytes) {
        from.data = all->data +
                    (list ? list[i] : kw_permuted(job->key, job->total, job->first + i)) * pitch;
        if (dense)
            memcpy(row.data, from.data, (size_t)job->row_bytes);
        else
            kw_view_copy(&row, &from);
    }
}

kw_view kw_feed_take(kw_algebra *algebra, kw_feed *feed, uint64_t key, int64_t first,
                     int64_t rows) {
    const kw_view *all = &feed->all.view;
    const kw_view slice = kw_view_slice(all, first, rows);
    if (!feed->shuffles) return slice;
    kw_view batch = kw_view_dense(NULL, all->type, all->rank, slice.shape);
    const int64_t bytes = kw_view_bytes(&batch);
    batch.on_device = all->on_device;
    batch.data =
        kw_reserve(algebra, all->on_device ? KW_ON_DEVICE : KW_ON_HOST, &feed->picked, bytes);
    if (algebra->status) return batch;
    const kw_gather_job job = {all->data,    batch.data, all->shape[0], first, rows,
                               bytes / rows, key};
    if (all->on_device)
        algebra->status =
            algebra->device->table->training->gather(algebra->device, &job, algebra->error);
    else
        kw_gather_on_host(&batch, all, &job, NULL);
    return batch;
}

int64_t kw_progress_in_parts(kw_progress *progress, int64_t count) {
    const int64_t part = INT64_MAX / 2 / kw_max(1, count);
    kw_progress_start(progress, part * count);
    return part;
}
