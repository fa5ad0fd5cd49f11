#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

kw_library *kw_library_open(const char *name) {
    return dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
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
