#include "base/library.h"

#include <windows.h>

/* Neither the working folder nor PATH is searched, so that a stray DLL there is never loaded. */
kw_library *kw_library_open(const char *name) {
    HMODULE module = LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    HMODULE pinned;
    if (module) (void)GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN, name, &pinned);
    return (kw_library *)module;
}

/* The program's own folder is among those searched. */
kw_library *kw_library_open_nearby(const char *name) {
    return kw_library_open(name);
}

kw_symbol kw_library_find(kw_library *library, const char *name) {
    return (kw_symbol)GetProcAddress((HMODULE)library, name);
}

void kw_library_close(kw_library *library) {
    if (library) (void)FreeLibrary((HMODULE)library);
}
