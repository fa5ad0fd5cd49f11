/* Shared libraries opened at run time. */
#ifndef KW_BASE_LIBRARY_H
#define KW_BASE_LIBRARY_H

/* The file of one of our own libraries, outside Windows. kw_set_soname names it, in CMake. */
#define KW_SONAME(name) "lib" name ".so.0"

typedef struct kw_library kw_library;
typedef void (*kw_symbol)(void);

/* NULL if it cannot be loaded. Its code stays mapped after closing, as GPU drivers require. */
kw_library *kw_library_open(const char *name);

/* The same for a part of Kernweld, which is looked for beside this one first. */
kw_library *kw_library_open_nearby(const char *name);

/* NULL if there is no such function. */
kw_symbol kw_library_find(kw_library *library, const char *name);

/* The same, noting the name in `*missing` if there is none. */
static inline kw_symbol kw_library_need(kw_library *library, const char *name,
                                        const char **missing) {
    const kw_symbol symbol = kw_library_find(library, name);
    if (!symbol) *missing = name;
    return symbol;
}

/* Accepts NULL. */
void kw_library_close(kw_library *library);

#endif
