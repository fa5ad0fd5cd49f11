/* A libFuzzer target: any bytes, read as SPIR-V, must give DXIL for each kernel or a message. */
#include <stdlib.h>
#include <string.h>

#include "front/front.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void count_message(void *count, const char *message) {
    *(int *)count += message[0] != '\0';
}

static void *read_object(clc_job *job, void *argument) {
    const struct spirv_binary *binary = argument;
    const spv_module module = spv_read(job, binary->data, binary->size, clc_take);
    struct clc_object *object = clc_make_object(job, &module);
    clc_reflect(job, &module, object);
    return object;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct clc_context *context;
    if (!context) context = clc_context_new(NULL, &(struct clc_context_options){.optimize = 1});
    struct spirv_binary binary = {malloc(size + 1), size};
    if (!context || !binary.data) abort();
    memcpy(binary.data, data, size);

    int messages = 0;
    const struct clc_logger logger = {&messages, count_message, NULL};
    struct clc_object *object = clc_run(read_object, &binary, &logger);
    if (messages != !object) abort();
    for (unsigned i = 0; object && i < object->num_kernels && i < 2; i++) {
        const struct clc_runtime_kernel_conf conf = {.lower_bit_size = size & 4 ? 64 : 0};
        messages = 0;
        struct clc_dxil_object *dxil =
            clc_to_dxil(context, object, object->kernels[i].name, &conf, &logger);
        if (messages != !dxil) abort();
        clc_free_dxil_object(dxil);
    }
    clc_free_object(object);
    free(binary.data);
    return 0;
}
