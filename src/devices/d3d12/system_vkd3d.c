/* vkd3d has one adapter: the Vulkan device that it prefers, or that VKD3D_VULKAN_DEVICE numbers. */
#include "devices/d3d12/system.h"

#define LIBRARY_FILE "libvkd3d-utils.so.1"

kw_status kw_direct3d_open(kw_direct3d *api, int32_t ordinal, kw_adapter *adapter,
                           kw_error *error) {
    if (ordinal > 0)
        return kw_fail(error, KW_LIMIT, "there is no d3d12:%d: vkd3d has only d3d12:0", ordinal);
    kw_library *library = api->libraries[0] = kw_library_open(LIBRARY_FILE);
    if (!library)
        return kw_fail(error, KW_UNAVAILABLE, "no vkd3d: " LIBRARY_FILE " cannot be loaded");
    const char *missing = NULL;
    kw_create_device *create =
        (kw_create_device *)kw_library_need(library, "D3D12CreateDevice", &missing);
    api->serialize_root =
        (kw_serialize_root *)kw_library_need(library, "D3D12SerializeRootSignature", &missing);
    api->compile = (kw_compile_hlsl *)kw_library_find(library, "D3DCompile");
    if (missing) return kw_fail(error, KW_UNAVAILABLE, LIBRARY_FILE " lacks %s", missing);

    const HRESULT result =
        create(NULL, D3D_FEATURE_LEVEL_11_0, &kw_iid_device, (void **)&adapter->device);
    if (FAILED(result))
        return kw_fail(error, KW_UNAVAILABLE,
                       "D3D12CreateDevice failed with 0x%08X: vkd3d finds no Vulkan driver",
                       (unsigned)result);
    kw_text_copy(adapter->model, sizeof adapter->model, "vkd3d on Vulkan");
    return KW_OK;
}

HANDLE kw_event_create(const kw_direct3d *api) {
    HANDLE(*create)
    (void) = (HANDLE(*)(void))kw_library_find(api->libraries[0], "vkd3d_create_event");
    return create ? create() : NULL;
}

bool kw_event_wait(const kw_direct3d *api, HANDLE event) {
    const kw_symbol wait = kw_library_find(api->libraries[0], "vkd3d_wait_event");
    return wait && ((unsigned (*)(HANDLE, unsigned))wait)(event, ~0U) == 0;
}

void kw_event_destroy(const kw_direct3d *api, HANDLE event) {
    const kw_symbol destroy = kw_library_find(api->libraries[0], "vkd3d_destroy_event");
    if (destroy) ((void (*)(HANDLE))destroy)(event);
}
