#include "base/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

kw_library *kw_library_open(const char *name) {
    return dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

kw_library *kw_library_open_nearby(const char *name) {
    static const char here = 0;
    Dl_info own;
    const char *slash = dladdr(&here, &own) ? strrchr(own.dli_fname, '/') : NULL;
    char path[4096];
    kw_library *library = NULL;
    if (slash && snprintf(path, sizeof path, "%.*s/%s", (int)(slash - own.dli_fname), own.dli_fname,
                          name) < (int)sizeof path)
        library = kw_library_open(path);
    return library ? library : kw_library_open(name);
}

kw_symbol kw_library_find(kw_library *library, const char *name) {
    void *address = dlsym(library, name);
    kw_symbol symbol; /* ISO C has no cast from an object pointer to a function pointer */
    memcpy(&symbol, &address, sizeof symbol);
    return symbol;
}

void kw_library_close(kw_library *library) {
    if (library) dlclose(library);
}
