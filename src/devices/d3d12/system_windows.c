/* Adapters are those of DXGI that are hardware and reach feature level 11_0, fastest first. */
#include "devices/d3d12/system.h"

#include <dxgi1_6.h>

// clang-format off
static const GUID IID_FACTORY_1 = {0x770AAE78, 0xF26F, 0x4DBA, {0xA8, 0x29, 0x25, 0x3C, 0x83, 0xD1, 0xB3, 0x87}};
static const GUID IID_FACTORY_6 = {0xC1B6694F, 0xFF09, 0x44A9, {0xB0, 0x3C, 0x77, 0x90, 0x0A, 0x0A, 0x1D, 0x17}};
static const GUID IID_ADAPTER_1 = {0x29038F61, 0x3839, 0x4626, {0x91, 0xFD, 0x08, 0x68, 0x79, 0x01, 0x1A, 0x05}};
// clang-format on

typedef HRESULT WINAPI create_factory(const GUID *iid, void **factory);

/* NULL past the last. Before Windows 10 1803, the order is that of the displays. */
static IDXGIAdapter1 *adapter_at(IDXGIFactory1 *factory, UINT position) {
    IDXGIFactory6 *ranking = NULL;
    IDXGIAdapter1 *adapter = NULL;
    if (FAILED(IDXGIFactory1_QueryInterface(factory, &IID_FACTORY_6, (void **)&ranking)))
        return FAILED(IDXGIFactory1_EnumAdapters1(factory, position, &adapter)) ? NULL : adapter;
    const HRESULT result = IDXGIFactory6_EnumAdapterByGpuPreference(
        ranking, position, DXGI_GPU_PREFERENCE_HIGH_PERFORMANCE, &IID_ADAPTER_1, (void **)&adapter);
    kw_com_release(ranking);
    return FAILED(result) ? NULL : adapter;
}

static bool try_adapter(kw_create_device *create, IDXGIAdapter1 *candidate, kw_adapter *adapter) {
    DXGI_ADAPTER_DESC1 about;
    if (FAILED(IDXGIAdapter1_GetDesc1(candidate, &about)) ||
        about.Flags & DXGI_ADAPTER_FLAG_SOFTWARE ||
        FAILED(create((IUnknown *)candidate, D3D_FEATURE_LEVEL_11_0, &kw_iid_device,
                      (void **)&adapter->device)))
        return false;
    if (!WideCharToMultiByte(CP_UTF8, 0, about.Description, -1, adapter->model,
                             sizeof adapter->model, NULL, NULL))
        kw_text_copy(adapter->model, sizeof adapter->model, "a GPU");
    adapter->is_hardware = true;
    return true;
}

static kw_status find_adapter(IDXGIFactory1 *factory, kw_create_device *create, int32_t ordinal,
                              kw_adapter *adapter, kw_error *error) {
    int32_t seen = 0;
    IDXGIAdapter1 *candidate;
    for (UINT position = 0; (candidate = adapter_at(factory, position)); position++) {
        const bool works = try_adapter(create, candidate, adapter);
        kw_com_release(candidate);
        if (!works) continue;
        if (seen++ == ordinal) return KW_OK;
        kw_com_release(adapter->device);
        adapter->device = NULL;
    }
    if (seen > 0)
        return kw_fail(error, KW_LIMIT, "there is no d3d12:%d: the last GPU is d3d12:%d", ordinal,
                       seen - 1);
    return kw_fail(error, KW_UNAVAILABLE,
                   "D3D12CreateDevice finds no hardware adapter of feature level 11_0");
}

/* NULL if either the library or its function is missing. */
static kw_symbol load(kw_library **library, const char *file, const char *function) {
    *library = kw_library_open(file);
    return *library ? kw_library_find(*library, function) : NULL;
}

kw_status kw_direct3d_open(kw_direct3d *api, int32_t ordinal, kw_adapter *adapter,
                           kw_error *error) {
    create_factory *make =
        (create_factory *)load(&api->libraries[0], "dxgi.dll", "CreateDXGIFactory1");
    if (!make)
        return kw_fail(error, KW_UNAVAILABLE,
                       "CreateDXGIFactory1 is missing: dxgi.dll cannot be loaded");
    IDXGIFactory1 *factory = NULL;
    const HRESULT result = make(&IID_FACTORY_1, (void **)&factory);
    if (FAILED(result))
        return kw_fail(error, KW_UNAVAILABLE, "CreateDXGIFactory1 failed with 0x%08X",
                       (unsigned)result);

    kw_create_device *create =
        (kw_create_device *)load(&api->libraries[1], "d3d12.dll", "D3D12CreateDevice");
    if (create)
        api->serialize_root =
            (kw_serialize_root *)kw_library_find(api->libraries[1], "D3D12SerializeRootSignature");
    api->compile = (kw_compile_hlsl *)load(&api->libraries[2], "d3dcompiler_47.dll", "D3DCompile");
    const kw_status status =
        api->serialize_root ? find_adapter(factory, create, ordinal, adapter, error)
                            : kw_fail(error, KW_UNAVAILABLE,
                                      "D3D12CreateDevice is missing: d3d12.dll cannot be loaded");
    kw_com_release(factory);
    return status;
}

HANDLE kw_event_create(const kw_direct3d *api) {
    (void)api;
    return CreateEventW(NULL, FALSE, FALSE, NULL);
}

bool kw_event_wait(const kw_direct3d *api, HANDLE event) {
    (void)api;
    return WaitForSingleObject(event, INFINITE) == WAIT_OBJECT_0;
}

void kw_event_destroy(const kw_direct3d *api, HANDLE event) {
    (void)api;
    (void)CloseHandle(event);
}
