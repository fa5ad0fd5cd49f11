/* What only the d3d12 device has: batches, loss, and compiled shaders. */
#include <string.h>

#include "conformance/suite.h"
#include "devices/d3d12/batch.h"
#include "devices/portable/portable.h"
#include "runtime/context.h"
#include "support/formulas.h"

static kw_d3d12 *backend_of(kw_context *context) {
    return kw_d3d12_of(kw_portable_of(context->device)->backend);
}

static void add_ones(kw_context *context, kw_array *counter, int times) {
    kw_plan *plan = map_of(context, "x + 1", KW_REDUCE_NONE);
    expect_ok(context, kw_plan_bind(plan, "x", KW_ROLE_PARAMETER, counter, NULL));
    for (int i = 0; i < times; i++)
        expect_ok(context, kw_plan_run(plan, counter, NULL));
    kw_plan_destroy(plan);
}

static void dispatches_share_batches_and_keep_their_order(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    kw_array *counter = matrix_of(context, KW_F32, 1, 1, NULL);
    add_ones(context, counter, 1000);
    float count = 0;
    expect_ok(context, kw_array_read(counter, KW_F32, &count, 1));
    assert_true(count == 1000);
    assert_in_range(backend_of(context)->batch, 4, 10);
    kw_array_destroy(counter);
    kw_context_destroy(context);
}

static HRESULT STDMETHODCALLTYPE answer_hung(ID3D12Device *device) {
    (void)device;
    return (HRESULT)0x887A0006;
}

/* For one batch, the driver answers as Windows does after it has reset the GPU. */
static void a_lost_device_stays_lost_and_harms_no_other(void **state) {
    (void)state;
    kw_context *lost = open_subject(0), *other = open_subject(0);
    kw_array *counters[] = {matrix_of(lost, KW_F32, 1, 1, NULL),
                            matrix_of(other, KW_F32, 1, 1, NULL)};
    add_ones(lost, counters[0], 1);
    expect_ok(lost, kw_context_wait(lost));

    ID3D12Device *device = backend_of(lost)->device;
    ID3D12DeviceVtbl hung = *device->lpVtbl, *real = (ID3D12DeviceVtbl *)device->lpVtbl;
    hung.GetDeviceRemovedReason = answer_hung;
    device->lpVtbl = &hung;
    add_ones(lost, counters[0], 1);
    add_ones(other, counters[1], 1);
    const kw_status status = kw_context_wait(lost);
    device->lpVtbl = real;
    expect_failure(lost, status, KW_DEVICE_FAILED, "is lost (0x887A0006)");

    float count = -1;
    kw_array *more = NULL;
    expect_failure(lost, kw_array_read(counters[0], KW_F32, &count, 1), KW_DEVICE_FAILED,
                   "is lost");
    expect_failure(lost, kw_array_create(lost, KW_F32, 1, (int64_t[]){9999}, &more),
                   KW_DEVICE_FAILED, "is lost");
    expect_failure(lost, kw_context_wait(lost), KW_DEVICE_FAILED, "is lost");
    assert_true(count == -1);
    expect_ok(other, kw_array_read(counters[1], KW_F32, &count, 1));
    assert_true(count == 1);
    for (int i = 0; i < 2; i++)
        kw_array_destroy(counters[i]);
    kw_context_destroy(lost);
    kw_context_destroy(other);
}

static void damaged_shaders_and_wrong_launches_are_refused(void **state) {
    (void)state;
    static const char source[] = "RWStructuredBuffer<uint> b; [numthreads(4, 2, 1)]"
                                 "void run(uint3 id : SV_DispatchThreadID) { b[0] = 7; }";
    kw_context *context = open_subject(0);
    ID3DBlob *blob = NULL;
    assert_int_equal(backend_of(context)->api.compile(source, sizeof source - 1, "", NULL, NULL,
                                                      "run", "cs_5_0", 0, 0, &blob, NULL),
                     S_OK);
    const char *code = ID3D10Blob_GetBufferPointer(blob);
    const int64_t size = (int64_t)ID3D10Blob_GetBufferSize(blob);
    kw_kernel *kernel = NULL;
    for (int64_t cut = 1; cut < size; cut++)
        assert_int_equal(kw_kernel_create(context, KW_DXBC, code, cut, "", NULL, &kernel),
                         KW_INVALID);
    expect_ok(context, kw_kernel_create(context, KW_DXBC, code, size, "", NULL, &kernel));
    kw_com_release(blob);

    int32_t word = 0;
    kw_array *array = matrix_of(context, KW_I32, 1, 1, NULL);
    expect_ok(context, kw_kernel_bind(kernel, 0, array, KW_KERNEL_READS));
    expect_ok(context, kw_kernel_launch(kernel, 1, (int64_t[]){4}, (int64_t[]){4}, NULL));
    expect_failure(context, kw_context_wait(context), KW_INVALID, "groups of 4 x 2 x 1");
    expect_ok(context,
              kw_kernel_launch(kernel, 2, (int64_t[]){1 << 18, 2}, (int64_t[]){4, 2}, NULL));
    expect_failure(context, kw_context_wait(context), KW_LIMIT, "65536 groups");
    expect_ok(context, kw_array_read(array, KW_I32, &word, 1));
    assert_int_equal(word, 0);
    expect_ok(context, kw_kernel_bind(kernel, 0, array, KW_KERNEL_WRITES));
    expect_ok(context, kw_kernel_launch(kernel, 2, (int64_t[]){4, 2}, (int64_t[]){4, 2}, NULL));
    expect_ok(context, kw_array_read(array, KW_I32, &word, 1));
    assert_int_equal(word, 7);
    kw_array_destroy(array);
    kw_kernel_destroy(kernel);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dispatches_share_batches_and_keep_their_order),
        cmocka_unit_test(a_lost_device_stays_lost_and_harms_no_other),
        cmocka_unit_test(damaged_shaders_and_wrong_launches_are_refused)};
    return run_on_each_named("conformance/direct3d", tests, COUNT_OF(tests), "d3d12");
}
