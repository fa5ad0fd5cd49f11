#include "usual.h"

int main(void) {
    const char *source = "kernel void scale(global float *values, float factor) {"
                         "    values[get_global_id(0)] *= factor;"
                         "}";
    const float factor = 2;
    kw_kernel *kernel;
    int32_t position;
    begin("opencl");
    kw_array *values = points;
#include "fragment.h"
    return end();
}
