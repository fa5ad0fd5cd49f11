/* Users' own kernels, from source: OpenCL C on opencl, and HLSL on d3d12. */
#include <string.h>

#include "conformance/suite.h"
#include "kernweld_kernel.h"

typedef struct tongue {
    const char *device;
    kw_language language;
    const char *axpy; /* to += factor * from */
} tongue;

static const tongue tongues[] = {
    {"opencl", KW_OPENCL_C,
     "kernel void axpy(global float *to, float factor, global const float *from) {\n"
     "    to[get_global_id(0)] += factor * from[get_global_id(0)];\n"
     "}"},
    {"d3d12", KW_HLSL,
     "RWStructuredBuffer<float> to : register(u0);\n"
     "RWStructuredBuffer<float> from : register(u1);\n"
     "cbuffer values : register(b0) { float factor; };\n"
     "[numthreads(2, 1, 1)] void axpy(uint3 id : SV_DispatchThreadID) {\n"
     "    to[id.x] += factor * from[id.x];\n"
     "}"}};

/* NULL, after checking that the device refuses both languages. */
static const tongue *tongue_of(kw_context *context) {
    for (int i = 0; i < COUNT_OF(tongues); i++)
        if (is_kind(context, tongues[i].device)) return &tongues[i];
    for (int i = 0; i < COUNT_OF(tongues); i++) {
        kw_kernel *kernel = NULL;
        expect_failure(context,
                       kw_kernel_create(context, tongues[i].language, "?", 1, "f", NULL, &kernel),
                       KW_UNSUPPORTED, "takes");
    }
    return NULL;
}

static kw_status build(kw_context *context, const tongue *own, const char *code, const char *entry,
                       kw_kernel **kernel) {
    return kw_kernel_create(context, own->language, code, (int64_t)strlen(code), entry, NULL,
                            kernel);
}

static kw_status launch_four(kw_kernel *kernel) {
    return kw_kernel_launch(kernel, 1, (int64_t[]){4}, (int64_t[]){2}, NULL);
}

static void launch_on_views(kw_context *context, const tongue *own) {
    kw_kernel *kernel = NULL;
    expect_ok(context, build(context, own, own->axpy, "axpy", &kernel));
    float host[] = {1, -1, 2, -1, 3, -1, 4, -1}, all[6];
    kw_array *whole = matrix_of(context, KW_F32, 6, 1, (double[]){10, 20, 30, 40, 50, 60});
    kw_array *middle = NULL, *gapped = NULL;
    expect_ok(context, kw_array_wrap(context, KW_F32, 1, (int64_t[]){4}, NULL,
                                     (float *)kw_array_data(whole) + 1, KW_WRAP_DEVICE, &middle));
    expect_ok(context,
              kw_array_wrap(context, KW_F32, 1, (int64_t[]){4}, (int64_t[]){2}, host, 0, &gapped));
    expect_ok(context, kw_kernel_bind(kernel, 0, middle, KW_KERNEL_WRITES));
    expect_ok(context, kw_kernel_set(kernel, 1, &(float){2}, sizeof(float)));
    expect_ok(context, kw_kernel_bind(kernel, 2, gapped, KW_KERNEL_READS));
    expect_ok(context, launch_four(kernel));
    /* The first launch keeps its own arguments. */
    expect_ok(context, kw_kernel_bind(kernel, 0, gapped, KW_KERNEL_WRITES));
    expect_ok(context, kw_kernel_set(kernel, 1, &(float){-1}, sizeof(float)));
    expect_ok(context, kw_kernel_bind(kernel, 2, middle, KW_KERNEL_READS));
    expect_ok(context, launch_four(kernel));
    kw_kernel_destroy(kernel);
    expect_ok(context, kw_array_read(whole, KW_F32, all, 6));
    assert_memory_equal(all, ((float[]){10, 22, 34, 46, 58, 60}), sizeof all);
    assert_memory_equal(host, ((float[]){-21, -1, -32, -1, -43, -1, -54, -1}), sizeof host);
    kw_array_destroy(gapped);
    kw_array_destroy(middle);
    kw_array_destroy(whole);
}

static void refuse_mistakes(kw_context *context, const tongue *own) {
    kw_kernel *kernel = NULL;
    expect_failure(context, build(context, own, "void f() { undeclared = 1; }", "f", &kernel),
                   KW_INVALID, "undeclared");
    expect_failure(context, build(context, own, own->axpy, "absent", &kernel), KW_INVALID,
                   "absent");
    assert_null(kernel);

    expect_ok(context, build(context, own, own->axpy, "axpy", &kernel));
    float values[4];
    kw_array *array = matrix_of(context, KW_F32, 4, 1, (double[]){1, 2, 3, 4});
    expect_failure(context, kw_kernel_bind(kernel, -1, array, 0), KW_INVALID, "position is -1");
    expect_failure(context, kw_kernel_set(kernel, 1, values, -4), KW_INVALID, "size is -4");
    expect_ok(context, kw_kernel_set(kernel, 1, &(float){2}, sizeof(float)));
    expect_failure(context, launch_four(kernel), KW_INVALID, "argument 0 of the kernel is not set");
    expect_ok(context, kw_kernel_bind(kernel, 0, array, KW_KERNEL_READS));
    expect_failure(context, kw_kernel_launch(kernel, 1, (int64_t[]){-4}, NULL, NULL), KW_INVALID,
                   "has -4 threads");
    expect_failure(context, kw_kernel_launch(kernel, 1, (int64_t[]){4}, (int64_t[]){3}, NULL),
                   KW_INVALID, "must divide");
    expect_ok(context, launch_four(kernel)); /* only the device knows that one array is missing */
    expect_failure(context, kw_context_wait(context), KW_INVALID, "but");
    expect_ok(context, kw_array_read(array, KW_F32, values, 4));
    assert_memory_equal(values, ((float[]){1, 2, 3, 4}), sizeof values);
    kw_array_destroy(array);
    kw_kernel_destroy(kernel);
}

static void kernels_see_arrays_wherever_they_lie(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    const tongue *own = tongue_of(context);
    if (own) launch_on_views(context, own);
    kw_context_destroy(context);
}

static void mistakes_are_named_and_write_nothing(void **state) {
    (void)state;
    kw_context *context = open_subject(0);
    const tongue *own = tongue_of(context);
    if (own) refuse_mistakes(context, own);
    kw_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_see_arrays_wherever_they_lie),
                                       cmocka_unit_test(mistakes_are_named_and_write_nothing)};
    return run_on_each_kind("conformance/kernels", tests, COUNT_OF(tests));
}
