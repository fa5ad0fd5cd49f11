/* Users' own kernels. A backend binds whole buffers, so an array from the middle of one is copied.
 */
#include "devices/portable/families.h"
#include "devices/portable/memory.h"

static kw_status build(kw_device *device, const kw_kernel_code *code, kw_shader **shader,
                       kw_error *error) {
    kw_backend *backend = kw_portable_of(device)->backend;
    return backend->table->build(backend, code, shader, error);
}

static void discard(kw_device *device, kw_shader *shader) {
    kw_backend *backend = kw_portable_of(device)->backend;
    backend->table->discard(backend, shader);
}

static const kw_signature *signature_of(kw_device *device, const kw_shader *shader) {
    return kw_portable_of(device)->backend->table->signature(shader);
}

/* Turns the array's address into a buffer. */
static kw_status find_buffer(kw_portable *self, kw_argument *array, kw_loan *copy,
                             kw_error *error) {
    kw_spot spot;
    if (kw_portable_locate(self, array->data, array->bytes, &spot, error)) return KW_INVALID;
    if (spot.offset != 0 && (kw_portable_borrow(self, array->bytes, copy, error) ||
                             kw_portable_move(self, copy->data, array->data, array->bytes, error) ||
                             kw_portable_locate(self, copy->data, 0, &spot, error)))
        return error->status;
    array->data = spot.buffer;
    return KW_OK;
}

static kw_status launch(kw_device *device, kw_shader *shader, const kw_launch *given,
                        kw_error *error) {
    kw_portable *self = kw_portable_of(device);
    kw_argument arguments[KW_MAX_KERNEL_ARGUMENTS];
    kw_loan copies[KW_MAX_KERNEL_ARGUMENTS];
    kw_launch bound = *given;
    bound.arguments = arguments;
    kw_status status = KW_OK;
    for (int32_t i = 0; i < given->argument_count; i++) {
        arguments[i] = given->arguments[i];
        copies[i] = (kw_loan){0};
        if (!status && arguments[i].kind == KW_ARGUMENT_ARRAY)
            status = find_buffer(self, &arguments[i], &copies[i], error);
    }
    if (!status) status = self->backend->table->dispatch(self->backend, shader, &bound, error);
    for (int32_t i = 0; i < given->argument_count; i++) {
        const kw_argument *array = &given->arguments[i];
        if (!status && copies[i].data && array->written)
            status = kw_portable_move(self, array->data, copies[i].data, array->bytes, error);
        kw_portable_give_back(self, &copies[i]);
    }
    return status;
}

const kw_kernel_table kw_portable_kernel = {build, discard, launch, signature_of};
