#include "output.h"

#include <assert.h>

#include "progress.h"

enum { ELEMENTS_BETWEEN_CHECKS = 1 << 18 };

static outcome open_as(outputs *all, const char *path, const char *format, bool rounds,
                       kw_output **file) {
    assert(all->count < COUNT_OF(all->files));
    catch_interrupts();
    kw_output_options options;
    kw_output_options_init(&options, sizeof options);
    options.format = format;
    options.round = rounds;
    char message[KW_MESSAGE_SIZE];
    if (kw_output_create(path, &options, file, message, sizeof message)) return fail("%s", message);
    all->files[all->count++] = *file;
    return SUCCESS;
}

outcome open_output(outputs *all, const char *path, bool rounds, kw_output **file) {
    return open_as(all, path, NULL, rounds, file);
}

outcome open_raw_output(outputs *all, const char *path, kw_output **file) {
    return open_as(all, path, "raw", false, file);
}

outcome map_array(kw_output *file, kw_type type, int32_t rank, const int64_t *shape, void **data) {
    char message[KW_MESSAGE_SIZE];
    const kw_status status = kw_output_map(file, type, rank, shape, data, message, sizeof message);
    return status && status != KW_UNSUPPORTED ? fail("%s", message) : SUCCESS;
}

outcome write_names(kw_output *file, const char *const *names, int count) {
    char message[KW_MESSAGE_SIZE];
    for (int i = 0; i < count; i++)
        if (kw_output_name(file, names[i], message, sizeof message)) return fail("%s", message);
    return SUCCESS;
}

static outcome write_block(kw_output *file, kw_type type, int32_t rank, const int64_t *shape,
                           const void *data) {
    if (check_interrupt()) return FAILURE;
    char message[KW_MESSAGE_SIZE];
    if (kw_output_write(file, type, rank, shape, data, message, sizeof message))
        return fail("%s", message);
    return SUCCESS;
}

outcome write_array(kw_output *file, kw_type type, int32_t rank, const int64_t *shape,
                    const void *data) {
    if (!kw_output_is_text(file) || rank == 0) return write_block(file, type, rank, shape, data);
    /* Text is slow enough to be worth interrupting. */
    const int64_t rows = shape[0];
    int64_t columns = 1, first = 0;
    for (int32_t axis = 1; axis < rank; axis++)
        columns *= shape[axis];
    const int64_t step = ELEMENTS_BETWEEN_CHECKS / (columns + 1) + 1;
    do {
        const int64_t block[] = {rows - first < step ? rows - first : step, columns};
        const char *start = (const char *)data + first * columns * (type == KW_F32 ? 4 : 8);
        if (write_block(file, type, 2, block, start)) return FAILURE;
        first += step;
    } while (first < rows);
    return SUCCESS;
}

outcome commit_outputs(outputs *all) {
    if (check_interrupt()) return FAILURE;
    char message[KW_MESSAGE_SIZE];
    if (kw_output_commit(all->files, all->count, message, sizeof message))
        return fail("%s", message);
    return SUCCESS;
}

void release_outputs(outputs *all) {
    while (all->count > 0)
        kw_output_destroy(all->files[--all->count]);
}
