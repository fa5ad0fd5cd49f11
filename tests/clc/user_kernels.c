/* OpenCL C through kernweld_kernel.h, on the device that KERNWELD_DEVICE names. */
#include <stdlib.h>
#include <string.h>

#include "kernweld_kernel.h"
#include "support/harness.h"

static kw_kernel *kernel_of(kw_context *context, const char *source, const char *flags) {
    kw_kernel_options options;
    kw_kernel_options_init(&options, sizeof options);
    options.flags = flags;
    kw_kernel *kernel;
    expect_ok(context, kw_kernel_create(context, KW_OPENCL_C, source, (int64_t)strlen(source), "k",
                                        &options, &kernel));
    return kernel;
}

static int32_t position_of(kw_context *context, const kw_kernel *kernel, const char *name) {
    int32_t position;
    expect_ok(context, kw_kernel_find(kernel, name, &position));
    return position;
}

static void arguments_bind_by_name(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    kw_kernel *kernel = kernel_of(context,
                                  "constant int ODD[2] = {100, 200}, EVEN[2] = {300, 400};"
                                  "typedef struct { char c; long l; } Pair;"
                                  "kernel void k(char bias, global const uchar *in, local short "
                                  "*tile, Pair pair, global long *out) {"
                                  "    int i = get_global_id(0) - 5, j = get_local_id(0);"
                                  "    tile[j] = in[i];"
                                  "    barrier(CLK_LOCAL_MEM_FENCE);"
                                  "    out[i] = tile[get_local_size(0) - 1 - j] * FACTOR + bias + "
                                  "pair.l + (i & 1 ? ODD : EVEN)[1];"
                                  "}",
                                  " -D FACTOR=3  -cl-mad-enable");
    kw_array *in = matrix_of(context, KW_U8, 1, 6, (double[]){1, 2, 3, 4, 5, 6});
    kw_array *out = matrix_of(context, KW_I64, 1, 6, NULL);
    const int64_t pair[] = {0, (int64_t)1 << 40};
    expect_ok(context,
              kw_kernel_bind(kernel, position_of(context, kernel, "out"), out, KW_KERNEL_WRITES));
    expect_ok(context,
              kw_kernel_bind(kernel, position_of(context, kernel, "in"), in, KW_KERNEL_READS));
    expect_ok(context,
              kw_kernel_set(kernel, position_of(context, kernel, "pair"), pair, sizeof pair));
    expect_ok(context,
              kw_kernel_set(kernel, position_of(context, kernel, "bias"), &(int8_t){-7}, 1));
    for (int64_t round = 0; round < 12; round++) { /* more variants than are kept */
        const int64_t group = round % 3 + 1;
        int64_t found[6];
        expect_ok(context, kw_kernel_set(kernel, position_of(context, kernel, "tile"), NULL,
                                         6 + round % 10));
        expect_ok(context, kw_kernel_launch(kernel, 1, &(int64_t){6}, &group, &(int64_t){5}));
        expect_ok(context, kw_array_read(out, KW_I64, found, 6));
        for (int64_t i = 0; i < 6; i++)
            assert_int_equal(found[i], (i / group * group + group - i % group) * 3 - 7 + pair[1] +
                                           (i & 1 ? 200 : 400));
    }
    kw_array_destroy(in);
    kw_array_destroy(out);
    kw_kernel_destroy(kernel);
    kw_context_destroy(context);
}

/* A prime count has groups of one, and so more groups than one dispatch of Direct3D takes. */
static void a_long_launch_chooses_its_groups(void **state) {
    (void)state;
    enum { COUNT = 70001 };
    kw_context *context = open_device(NULL);
    kw_kernel *kernel = kernel_of(context,
                                  "kernel void k(global int *out) {"
                                  "out[get_global_id(1) * get_global_size(0) + get_global_id(0)] = "
                                  "get_global_id(0) + get_work_dim(); }",
                                  NULL);
    kw_array *out = matrix_of(context, KW_I32, 2, COUNT, NULL);
    int32_t *found = allocate(2 * COUNT, sizeof *found);
    expect_ok(context, kw_kernel_bind(kernel, 0, out, KW_KERNEL_WRITES));
    expect_ok(context, kw_kernel_launch(kernel, 2, (int64_t[]){COUNT, 2}, NULL, NULL));
    kw_kernel_destroy(kernel);
    kw_future *future;
    expect_ok(context, kw_future_create(context, &future));
    expect_ok(context, kw_future_wait(future, -1));
    kw_future_destroy(future);
    expect_ok(context, kw_array_read(out, KW_I32, found, 2 * COUNT));
    for (int32_t i = 0; i < 2 * COUNT; i++)
        assert_int_equal(found[i], i % COUNT + 2);
    free(found);
    kw_array_destroy(out);
    kw_context_destroy(context);
}

static void wrong_arguments_are_refused_at_once(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    kw_kernel *kernel =
        kernel_of(context, "kernel void k(global float4 *a, uint3 b, local int *c) {}", NULL);
    kw_array *doubles = matrix_of(context, KW_F64, 1, 4, NULL);
    const uint32_t value[4] = {0};
    int32_t position;
    expect_failure(context, kw_kernel_find(kernel, "d", &position), KW_INVALID,
                   "no argument \"d\"");
    expect_failure(context, kw_kernel_bind(kernel, 0, doubles, 0), KW_INVALID, "float4* a have 4");
    expect_failure(context, kw_kernel_bind(kernel, 2, doubles, 0), KW_INVALID,
                   "takes local memory");
    expect_failure(context, kw_kernel_set(kernel, 0, value, 8), KW_INVALID, "takes an array");
    expect_failure(context, kw_kernel_set(kernel, 1, value, 12), KW_INVALID, "uint3 b has 16");
    expect_failure(context, kw_kernel_set(kernel, 3, value, 4), KW_INVALID, "takes 3 arguments");
    expect_ok(context, kw_kernel_set(kernel, 1, value, 16));
    kw_kernel_destroy(kernel);
    expect_failure(context,
                   kw_kernel_create(context, KW_OPENCL_C, "int x = y;", 10, "k", NULL, &kernel),
                   KW_INVALID, "'y'");
    expect_failure(
        context,
        kw_kernel_create(context, KW_OPENCL_C, "kernel void j() {}", 18, "k", NULL, &kernel),
        KW_INVALID, "no kernel \"k\"");
    kw_array_destroy(doubles);
    kw_context_destroy(context);
}

/* test_devices.py reads the text. */
static void a_kernel_prints(void **state) {
    (void)state;
    kw_context *context = open_device(NULL);
    kw_kernel *kernel = kernel_of(context,
                                  "kernel void k() {"
                                  "printf(\"<%4d|%-4s|%s|%.2f|%c|%#x|%lu|%hhd|%%>\\n\", -12, "
                                  "\"ab\", \"c\", 1.5f, 'z', 255, 1UL << 40, (char)-1);"
                                  "printf(\"<%v3hhd|%.1v2hlf|%v2lx>\\n\", (char3)(1, -2, 3), "
                                  "(float2)(0.5f, 2), (ulong2)(10, 11)); }",
                                  NULL);
    for (int i = 0; i < 2; i++)
        expect_ok(context, kw_kernel_launch(kernel, 1, &(int64_t){1}, NULL, NULL));
    expect_ok(context, kw_context_wait(context));
    kw_kernel_destroy(kernel);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(arguments_bind_by_name),
                                       cmocka_unit_test(a_long_launch_chooses_its_groups),
                                       cmocka_unit_test(wrong_arguments_are_refused_at_once),
                                       cmocka_unit_test(a_kernel_prints)};
    return run_on_each_kind("users' kernels", tests, COUNT_OF(tests));
}
