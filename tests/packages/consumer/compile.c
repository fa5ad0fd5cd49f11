/* Compiles OpenCL C for Direct3D 12, for which libkernweld has to load libkernweld_clc. */
#include <kernweld_kernel.h>
#include <stdio.h>

int main(void) {
    static const char source[] = "kernel void clear(global int *a) { *a = 0; }";
    char message[KW_MESSAGE_SIZE] = "compiled";
    kw_context *context = NULL;
    kw_kernel *kernel = NULL;
    if (kw_context_create("d3d12", NULL, &context, NULL, 0)) return 1;
    if (kw_kernel_create(context, KW_OPENCL_C, source, sizeof source - 1, "clear", NULL, &kernel))
        kw_context_message(context, message, sizeof message);
    puts(message);
    kw_kernel_destroy(kernel);
    kw_context_destroy(context);
    return 0;
}
