/* Launches a kernel with a race, to show that Oclgrind's report would fail the suite. */
#include <stddef.h>

#include "kernweld_kernel.h"

int main(void) {
    static const char code[] = "kernel void race(global float *a) { *a += 1; }";
    kw_context *context = NULL;
    kw_kernel *kernel = NULL;
    kw_array *array = NULL;
    const int failed =
        kw_context_create("opencl", NULL, &context, NULL, 0) ||
        kw_kernel_create(context, KW_OPENCL_C, code, sizeof code - 1, "race", NULL, &kernel) ||
        kw_array_create(context, KW_F32, 1, (int64_t[]){1}, &array) ||
        kw_kernel_bind(kernel, 0, array, KW_KERNEL_WRITES) ||
        kw_kernel_launch(kernel, 1, (int64_t[]){2}, (int64_t[]){2}, NULL) ||
        kw_context_wait(context);
    kw_array_destroy(array);
    kw_kernel_destroy(kernel);
    kw_context_destroy(context);
    return failed;
}
