#include "runtime/transfer.h"

#include <string.h>

static bool is_apart_from_host(const kw_device *device, kw_place place) {
    return place == KW_ON_DEVICE && kw_device_has_own_memory(device);
}

/* Even an empty buffer has an address. */
static int64_t allocated_bytes(const kw_view *view) {
    return kw_max(1, kw_view_bytes(view));
}

kw_status kw_buffer_create(kw_device *device, kw_place place, const kw_view *like,
                           kw_buffer *buffer, kw_error *error) {
    const bool on_device = is_apart_from_host(device, place);
    const int64_t bytes = allocated_bytes(like);
    void *data = NULL;
    kw_status status = KW_OK;
    if (on_device)
        status = device->table->allocate(device, bytes, &data, error);
    else if (!(data = kw_allocate(device->host.memory, bytes, error)))
        status = KW_NO_MEMORY;
    *buffer = (kw_buffer){kw_view_dense(data, like->type, like->rank, like->shape), !status};
    buffer->view.on_device = on_device;
    return status;
}

void kw_buffer_destroy(kw_device *device, kw_buffer *buffer) {
    if (buffer->owned && buffer->view.on_device)
        device->table->release(device, buffer->view.data, allocated_bytes(&buffer->view));
    else if (buffer->owned)
        kw_free(buffer->view.data);
    *buffer = (kw_buffer){0};
}

/* Leaves the first half of a view of several elements, and returns the second. */
static kw_view halve(kw_view *view) {
    int axis = 0;
    while (view->shape[axis] == 1)
        axis++;
    kw_view second = *view;
    view->shape[axis] /= 2;
    second.shape[axis] -= view->shape[axis];
    second.data += view->shape[axis] * view->strides[axis] * kw_type_size(view->type);
    return second;
}

/* In halves, so that a long copy can be cancelled. */
static kw_status copy_on_host(kw_progress *progress, kw_view to, kw_view from, kw_error *error) {
    enum { MOST_AT_ONCE = 1 << 22 }; /* elements: at worst a cache miss each, or 0.3 s in all */
    if (kw_view_count(&to) <= MOST_AT_ONCE || kw_views_overlap(&to, &from)) {
        kw_view_copy(&to, &from);
        return KW_OK;
    }
    const kw_view later_to = halve(&to), later_from = halve(&from);
    if (copy_on_host(progress, to, from, error) || kw_progress_check(progress, error))
        return error->status;
    return copy_on_host(progress, later_to, later_from, error);
}

/* By way of `room`, in as many pieces as it takes. They have the type of the device's side. */
static kw_status relay(kw_device *device, kw_view to, kw_view from, const kw_view *room,
                       kw_error *error) {
    if (kw_view_count(&to) <= kw_view_count(room)) {
        kw_view hop = kw_view_dense(room->data, room->type, to.rank, to.shape);
        hop.on_device = room->on_device;
        const kw_status status = kw_transfer(device, &hop, &from, error);
        return status ? status : kw_transfer(device, &to, &hop, error);
    }
    const kw_view later_to = halve(&to), later_from = halve(&from);
    kw_status status = relay(device, to, from, room, error);
    if (!status) status = kw_progress_check(device->host.progress, error);
    return status ? status : relay(device, later_to, later_from, room, error);
}

kw_status kw_transfer(kw_device *device, const kw_view *to, const kw_view *from, kw_error *error) {
    const kw_device_table *table = device->table;
    const int64_t bytes = kw_view_bytes(to);
    if (bytes == 0 || (!to->on_device && !from->on_device))
        return copy_on_host(device->host.progress, *to, *from, error);
    if (to->type == from->type) {
        if (to->on_device && from->on_device) return table->copy(device, to, from, error);
        if (kw_view_is_dense(to) && kw_view_is_dense(from))
            return (to->on_device ? table->upload : table->download)(device, to->data, from->data,
                                                                     bytes, error);
    }
    /* Only dense bytes cross the bus: the device gathers its side, and the host does the rest. */
    const kw_view *far = from->on_device ? from : to;
    const kw_place place = kw_view_is_dense(far) ? KW_ON_HOST : KW_ON_DEVICE;
    enum { MOST_RELAYED = 1 << 21 }; /* elements, unless the two may overlap on the device */
    int64_t count = kw_view_count(far);
    if (to->on_device != from->on_device) count = kw_min(count, MOST_RELAYED);
    const kw_view like = kw_view_dense(NULL, far->type, 1, &count);
    kw_buffer room;
    kw_status status = kw_buffer_create(device, place, &like, &room, error);
    if (!status) status = relay(device, *to, *from, &room.view, error);
    kw_buffer_destroy(device, &room);
    return status;
}

kw_status kw_zero(kw_device *device, const kw_view *view, kw_error *error) {
    const int64_t bytes = kw_view_bytes(view);
    if (bytes > 0 && view->on_device) return device->table->zero(device, view->data, bytes, error);
    if (bytes > 0) memset(view->data, 0, (size_t)bytes);
    return KW_OK;
}

bool kw_needs_staging(const kw_device *device, const kw_view *input, kw_layout layout) {
    const bool laid_out =
        layout == KW_ANY_STRIDES || kw_view_is_dense(input) ||
        (layout == KW_ADJACENT_COLUMNS && (input->shape[1] == 1 || input->strides[1] == 1));
    return !laid_out || input->on_device != kw_device_has_own_memory(device);
}

kw_status kw_stage_input(kw_device *device, const kw_view *input, kw_layout layout,
                         kw_buffer *staged, kw_error *error) {
    *staged = (kw_buffer){.view = *input};
    if (!kw_needs_staging(device, input, layout)) return KW_OK;
    const kw_status status = kw_buffer_create(device, KW_ON_DEVICE, input, staged, error);
    return status ? status : kw_transfer(device, &staged->view, input, error);
}

kw_status kw_stage_output(kw_device *device, kw_place place, const kw_view *output,
                          kw_buffer *staged, kw_error *error) {
    *staged = (kw_buffer){.view = *output};
    if (kw_view_is_dense(output) && output->on_device == is_apart_from_host(device, place))
        return KW_OK;
    return kw_buffer_create(device, place, output, staged, error);
}

kw_status kw_stage_deliver(kw_device *device, const kw_view *output, const kw_buffer *staged,
                           kw_error *error) {
    return staged->owned ? kw_transfer(device, output, &staged->view, error) : KW_OK;
}
