#include "devices/opencl/loader.h"

#if defined(_WIN32)
#define LOADER_FILE "OpenCL.dll"
#else
#define LOADER_FILE "libOpenCL.so.1"
#endif

kw_status kw_loader_open(kw_loader *loader, kw_error *error) {
    loader->library = kw_library_open(LOADER_FILE);
    if (!loader->library)
        return kw_fail(error, KW_UNAVAILABLE, "no OpenCL loader: " LOADER_FILE " cannot be loaded");
    const char *missing = NULL;
#define X(result, name, ...)                                                                       \
    loader->name = (result(*)(__VA_ARGS__))kw_library_need(loader->library, #name, &missing);
    KW_OPENCL_FUNCTIONS(X)
#undef X
    if (!missing) return KW_OK;
    return kw_fail(error, KW_UNAVAILABLE, LOADER_FILE " is older than OpenCL 1.2: it lacks %s",
                   missing);
}

void kw_loader_close(kw_loader *loader) {
    kw_library_close(loader->library);
}

kw_status kw_opencl_check(const char *function, int32_t result, kw_error *error) {
    if (result == 0) return KW_OK;
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY)
        return kw_fail(error, KW_NO_MEMORY, "OpenCL's %s ran out of memory (%d)", function, result);
    return kw_fail(error, KW_DEVICE_FAILED, "OpenCL's %s failed with error %d", function, result);
}
