/* Holds arguments to what the kernel's source declares. */
#include <inttypes.h>
#include <stdlib.h>

#include "ops/kernel/kernel.h"

/* The bytes of one lane of a built-in type such as "uint4*", or 0 for any other type. */
static int64_t lane_bytes(const char *type, int64_t *lanes) {
    static const struct {
        const char *name;
        int64_t bytes;
    } SCALARS[] = {{"char", 1},  {"short", 2}, {"half", 2},  {"int", 4},
                   {"float", 4}, {"long", 8},  {"double", 8}};
    type += type[0] == 'u';
    for (int i = 0; i < KW_COUNT_OF(SCALARS); i++) {
        const size_t length = strlen(SCALARS[i].name);
        if (strncmp(type, SCALARS[i].name, length) != 0) continue;
        char *end;
        const long count = strtol(type + length, &end, 10);
        *lanes = count == 3 ? 4 : kw_max(count, 1);
        if (count <= 16 && (!*end || strcmp(end, "*") == 0)) return SCALARS[i].bytes;
    }
    return 0;
}

kw_status kw_check_argument(const kw_signature *signature, int32_t position, kw_argument_kind kind,
                            int64_t bytes, kw_error *error) {
    static const char *const KINDS[] = {"", "an array", "a value", "local memory"};
    if (!signature) return KW_OK;
    if (position >= signature->count)
        return kw_fail(error, KW_INVALID, "position is %d, but the kernel takes %d arguments",
                       position, signature->count);
    const kw_parameter *wanted = &signature->parameters[position];
    if (wanted->kind && wanted->kind != kind)
        return kw_fail(error, KW_INVALID, "argument %d is %s, but the kernel takes %s (%s %s)",
                       position, KINDS[kind], KINDS[wanted->kind], wanted->type, wanted->name);
    int64_t lanes = 1;
    const int64_t lane = lane_bytes(wanted->type, &lanes),
                  size = wanted->bytes ? wanted->bytes : lane * lanes;
    if (kind == KW_ARGUMENT_VALUE && size && bytes != size)
        return kw_fail(error, KW_INVALID,
                       "argument %d has %" PRId64 " bytes, but %s %s has %" PRId64, position, bytes,
                       wanted->type, wanted->name, size);
    if (kind == KW_ARGUMENT_ARRAY && lane > 1 && bytes > 1 && bytes != lane)
        return kw_fail(error, KW_INVALID,
                       "argument %d has elements of %" PRId64
                       " bytes, but those of %s %s have %" PRId64,
                       position, bytes, wanted->type, wanted->name, lane);
    return KW_OK;
}

static kw_status find(const kw_signature *signature, const char *name, int32_t *position,
                      kw_error *error) {
    if (!name || !position)
        return kw_fail(error, KW_INVALID, "%s is NULL",
                       name ? "the place for the position" : "name");
    if (!signature) return kw_fail(error, KW_UNSUPPORTED, "only OpenCL C's arguments have names");
    for (int32_t i = 0; i < signature->count; i++)
        if (*name && strcmp(signature->parameters[i].name, name) == 0) {
            *position = i;
            return KW_OK;
        }
    return kw_fail(error, KW_INVALID, "the kernel has no argument \"%s\"", name);
}

kw_status kw_kernel_find(const kw_kernel *kernel, const char *name, int32_t *position) {
    if (position) *position = -1;
    if (!kernel) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(kernel->context, &error);
    if (!status) status = find(kernel->signature, name, position, &error);
    return kw_context_report(kernel->context, status, &error);
}
