/* The context: libclc's SPIR-V, indexed. Its blob is a header and those words. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "spirv/prune.h"
#include "translate/translate.h"

typedef struct context {
    struct clc_context public;
    spv_module library;
} context;

typedef struct blob_header {
    char magic[8];           /* with the format's version */
    uint64_t size, checksum; /* of the words */
} blob_header;

static const char MAGIC[8] = "KWCLC001";

static context *make_context(clc_job *job, const void *words, size_t size) {
    context *self = clc_result(job, sizeof *self);
    self->library = spv_read(job, clc_keep_copy(job, words, size), size, clc_keep);
    self->public.libclc_nir = &self->library;
    return self;
}

static void *load_library(clc_job *job, void *optimises) {
    const char *chosen = getenv("KERNWELD_LIBCLC"), *path = chosen && *chosen ? chosen : CLC_LIBCLC;
    size_t size;
    const uint32_t *words = clc_read_file(job, path, &size);
    if (!words)
        clc_give_up(job,
                    "cannot read %s: %s. Install libclc, or set KERNWELD_LIBCLC to its "
                    "spirv64-mesa3d-.spv",
                    path, strerror(errno));
    if (*(bool *)optimises) {
        const spv_module whole = spv_read(job, words, size, clc_take);
        words = spv_prune(job, &whole, clc_needs_from_library, &size);
    }
    return make_context(job, words, size);
}

struct clc_context *clc_context_new(const struct clc_logger *logger,
                                    const struct clc_context_options *options) {
    bool optimises = options && options->optimize;
    return clc_run(load_library, &optimises, logger);
}

void clc_free_context(struct clc_context *ctx) {
    clc_free_result(ctx);
}

/* FNV-1a, in which any one changed byte shows. */
static uint64_t checksum_of(const uint8_t *bytes, size_t size) {
    uint64_t sum = 0xCBF29CE484222325;
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ bytes[i]) * 0x100000001B3;
    return sum;
}

void clc_context_serialize(struct clc_context *ctx, void **serialized, size_t *size) {
    const spv_module *library = ctx ? ctx->libclc_nir : NULL;
    const size_t bytes = library ? 4 * (size_t)library->count : 0;
    blob_header *blob = *serialized = library ? malloc(sizeof *blob + bytes) : NULL;
    *size = blob ? sizeof *blob + bytes : 0;
    if (!blob) return;
    memcpy(blob->magic, MAGIC, sizeof MAGIC);
    blob->size = bytes;
    blob->checksum = checksum_of(memcpy(blob + 1, library->words, bytes), bytes);
}

void clc_context_free_serialized(void *serialized) {
    free(serialized);
}

static void *load_blob(clc_job *job, void *blob) {
    blob_header header;
    memcpy(&header, blob, sizeof header);
    return make_context(job, (uint8_t *)blob + sizeof header, header.size);
}

struct clc_context *clc_context_deserialize(void *serialized, size_t size) {
    blob_header header;
    if (!serialized || size < sizeof header) return NULL;
    memcpy(&header, serialized, sizeof header);
    if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0 || header.size != size - sizeof header ||
        header.checksum != checksum_of((uint8_t *)serialized + sizeof header, header.size))
        return NULL;
    return clc_run(load_blob, serialized, NULL);
}

uint64_t clc_compiler_get_version(void) {
    return CLC_VERSION;
}
