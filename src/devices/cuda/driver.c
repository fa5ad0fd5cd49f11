#include "devices/cuda/driver.h"

#if defined(_WIN32)
#define DRIVER_FILE "nvcuda.dll"
#else
#define DRIVER_FILE "libcuda.so.1"
#endif

kw_status kw_driver_open(kw_driver *driver, kw_error *error) {
    driver->library = kw_library_open(DRIVER_FILE);
    if (!driver->library)
        return kw_fail(error, KW_UNAVAILABLE, "no NVIDIA driver: " DRIVER_FILE " cannot be loaded");

    const char *missing = NULL;
#define X(name, suffix, ...)                                                                       \
    driver->name =                                                                                 \
        (CUresult(*)(__VA_ARGS__))kw_library_need(driver->library, #name suffix, &missing);
    KW_DRIVER_FUNCTIONS(X)
#undef X
    driver->cuFuncGetParamInfo = (CUresult(*)(void *, size_t, size_t *, size_t *))kw_library_find(
        driver->library, "cuFuncGetParamInfo");
    if (missing)
        return kw_fail(error, KW_UNAVAILABLE, "the NVIDIA driver is too old: it lacks %s", missing);
    driver->cuTensorMapEncodeTiled =
        (kw_encode_tiled *)kw_library_need(driver->library, "cuTensorMapEncodeTiled", &missing);

    if (KW_DRIVER_CALL(driver, error, cuInit, 0))
        return kw_fail(error, KW_UNAVAILABLE, "no usable GPU: %s", error->message);
    return KW_OK;
}

void kw_driver_close(kw_driver *driver) {
    kw_library_close(driver->library);
}

kw_status kw_driver_check(const kw_driver *driver, const char *function, CUresult result,
                          kw_error *error) {
    if (!result) return KW_OK;
    const char *name = NULL;
    if (driver->cuGetErrorName(result, &name) || !name) name = "an unknown error";
    const kw_status status = result == CUDA_ERROR_OUT_OF_MEMORY ? KW_NO_MEMORY : KW_DEVICE_FAILED;
    return kw_fail(error, status, "the CUDA driver's %s failed with %s (%d)", function, name,
                   result);
}
