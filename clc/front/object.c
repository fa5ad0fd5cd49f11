#include <errno.h>
#include <string.h>

#include "front/front.h"

spv_module clc_load_module(clc_job *job, const char *path) {
    size_t size;
    const uint32_t *words = clc_read_file(job, path, &size);
    if (!words) clc_give_up(job, "the tools wrote no SPIR-V: %s", strerror(errno));
    return spv_read(job, words, size, clc_take);
}

struct clc_object *clc_make_object(clc_job *job, const spv_module *module) {
    struct clc_object *object = clc_result(job, sizeof *object);
    object->spvbin.size = 4 * (size_t)module->count;
    object->spvbin.data = clc_keep_copy(job, module->words, object->spvbin.size);
    return object;
}

void clc_free_object(struct clc_object *obj) {
    clc_free_result(obj);
}
