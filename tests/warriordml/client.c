#include "client.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/library.h"

imports dml;

void load_library(const char *name) {
    kw_library *opened = kw_library_open(name);
    if (!opened) give_up("%s cannot be loaded", name);
#define X(name) REQUIRE(dml.name = (__typeof__(dml.name))kw_library_find(opened, "DML_" #name));
    EACH_FUNCTION(X)
#undef X
    REQUIRE(!kw_library_find(opened, "kw_version"));
}

void give_up(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vprintf(format, arguments);
    va_end(arguments);
    printf("\n[  FAILED  ]\n");
    (void)fflush(stdout);
    _Exit(1);
}

double random_signed(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (double)(*seed >> 40) * 0x1p-23 - 1;
}

int buffer_of(DmlHandle ctx, int length, const double *values) {
    const int handle = dml.BufferCreate(ctx, length);
    REQUIRE(handle >= 0);
    if (values) REQUIRE(dml.BufferWrite(ctx, handle, values, length) == 1);
    return handle;
}
