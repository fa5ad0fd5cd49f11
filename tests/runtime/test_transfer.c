/* Copies to a stand-in for a device, which only counts what reaches it. */
#include "runtime/transfer.h"
#include "support/harness.h"

typedef struct {
    kw_device device;
    int64_t uploaded;
    bool cancels; /* at the first upload */
    char place;   /* stands for all its memory */
} counter;

static kw_status pretend_to_allocate(kw_device *device, int64_t bytes, void **data,
                                     kw_error *error) {
    (void)bytes, (void)error;
    *data = &((counter *)device)->place;
    return KW_OK;
}

static void release(kw_device *device, void *data, int64_t bytes) {
    (void)device, (void)data, (void)bytes;
}

static kw_status upload(kw_device *device, void *to, const void *from, int64_t bytes,
                        kw_error *error) {
    (void)to, (void)from, (void)error;
    counter *self = (counter *)device;
    self->uploaded += bytes;
    if (self->cancels) device->host.progress->cancelled_through = 1;
    return KW_OK;
}

static kw_status copy(kw_device *device, const kw_view *to, const kw_view *from, kw_error *error) {
    (void)device, (void)to, (void)from, (void)error;
    return KW_OK;
}

enum { COUNT = 1 << 23 };

/* A strided destination takes its bytes in pieces, and the host has nothing to do between them. */
static kw_status scatter(counter *self) {
    static const kw_device_table table = {
        .allocate = pretend_to_allocate, .release = release, .upload = upload, .copy = copy};
    kw_memory memory = {.limit = INT64_MAX};
    kw_progress progress = {.running = 1};
    self->device =
        (kw_device){&table, {.memory = &memory, .progress = &progress}, .name = "counter"};
    char *bytes = test_malloc((size_t)3 * COUNT);
    const kw_view from = kw_view_dense(bytes, KW_U8, 1, (int64_t[]){COUNT});
    kw_view to = kw_view_dense(bytes + COUNT, KW_U8, 1, (int64_t[]){COUNT});
    to.strides[0] = 2;
    to.on_device = true;
    kw_error error;
    const kw_status status = kw_transfer(&self->device, &to, &from, &error);
    test_free(bytes);
    self->device.host = (kw_host){0};
    return status;
}

static void cancelling_stops_a_copy_between_its_pieces(void **state) {
    (void)state;
    counter whole = {.cancels = false}, cancelled = {.cancels = true};
    assert_int_equal(scatter(&whole), KW_OK);
    assert_int_equal(whole.uploaded, COUNT);
    assert_int_equal(scatter(&cancelled), KW_CANCELLED);
    assert_in_range(cancelled.uploaded, 1, COUNT / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cancelling_stops_a_copy_between_its_pieces)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
