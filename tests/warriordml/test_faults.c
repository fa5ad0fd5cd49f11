/* WarriorDML's error codes, for faults that no device here can be made to have. The linker puts
 * these stand-ins between it and Kernweld. */
#include <stdio.h>
#include <stdlib.h>

#include "WarriorDML.h"
#include "kernweld_kernel.h"
#include "support/harness.h"

static const char *opening_fault;
static bool kernels_fail, device_is_lost;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(kw_context_create) __real_kw_context_create, __wrap_kw_context_create;
__typeof__(kw_kernel_create) __real_kw_kernel_create, __wrap_kw_kernel_create;
__typeof__(kw_context_wait) __real_kw_context_wait, __wrap_kw_context_wait;

kw_status __wrap_kw_context_create(const char *device, const kw_context_options *options,
                                   kw_context **context, char *message, int64_t message_size) {
    if (!opening_fault)
        return __real_kw_context_create(device, options, context, message, message_size);
    (void)snprintf(message, (size_t)message_size, "%s failed with 0x80004005", opening_fault);
    return KW_DEVICE_FAILED;
}

kw_status __wrap_kw_kernel_create(kw_context *context, kw_language language, const void *code,
                                  int64_t code_size, const char *entry,
                                  const kw_kernel_options *options, kw_kernel **kernel) {
    if (kernels_fail) return KW_INVALID;
    return __real_kw_kernel_create(context, language, code, code_size, entry, options, kernel);
}

kw_status __wrap_kw_context_wait(kw_context *context) {
    return device_is_lost ? KW_DEVICE_FAILED : __real_kw_context_wait(context);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void expect_stage(int wanted) {
    int stage = -1;
    assert_true(DML_Init(&stage) == 0);
    assert_int_equal(stage, wanted);
}

static void each_stage_has_its_code(void **state) {
    (void)state;
    const char *calls[] = {
        "CreateDXGIFactory1", "D3D12CreateDevice", "CreateCommandQueue", "CreateCommandAllocator",
        "CreateCommandList",  "CreateFence",       "CreateEvent",        "CreateRootSignature"};
    for (int i = 0; i < COUNT_OF(calls); i++) {
        opening_fault = calls[i];
        expect_stage(i + 1);
    }
    opening_fault = NULL;
    setenv("KERNWELD_DEVICE", "abacus", 1);
    expect_stage(2);
    setenv("KERNWELD_DEVICE", "cpu", 1);
    kernels_fail = true;
    expect_stage(8);
    kernels_fail = false;
}

static void a_loss_lasts_and_spares_other_contexts(void **state) {
    (void)state;
    setenv("KERNWELD_DEVICE", "cpu", 1);
    const DmlHandle lost = DML_Init(NULL), other = DML_Init(NULL);
    const int a = DML_BufferCreate(lost, 2), b = DML_BufferCreate(other, 2);
    double host[2] = {7, 7};
    device_is_lost = true;
    assert_int_equal(DML_BufferRead(lost, a, host, 1), 0);
    device_is_lost = false;

    assert_int_equal(DML_GetLastError(lost), 9);
    assert_int_equal(DML_BufferRead(lost, a, host, 2), 0);
    assert_int_equal(DML_CalcOutputGradient(lost, a, a, a, 0, 2), 0);
    assert_int_equal(DML_BufferCreate(lost, 1), -1);
    assert_int_equal(DML_GetLastError(lost), 9);
    assert_true(host[0] == 7 && host[1] == 7);
    DML_Shutdown(lost);

    assert_int_equal(DML_BufferRead(other, b, host, 1), 1);
    assert_int_equal(DML_GetLastError(other), 0);
    device_is_lost = true; /* while no call was looking */
    assert_int_equal(DML_GetLastError(other), 9);
    device_is_lost = false;
    DML_Shutdown(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stage_has_its_code),
        cmocka_unit_test(a_loss_lasts_and_spares_other_contexts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
