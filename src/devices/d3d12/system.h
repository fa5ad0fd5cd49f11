/* Direct3D 12 as Windows has it, or elsewhere as vkd3d does. Its libraries are found at run time.
 */
#ifndef KW_DEVICES_D3D12_SYSTEM_H
#define KW_DEVICES_D3D12_SYSTEM_H

#define COBJMACROS
#if defined(_WIN32)
#include <windows.h>

#include <d3d12.h>
#else
#include <vkd3d_windows.h>

#include <vkd3d_d3d12.h>
#endif

#include "base/library.h"
#include "runtime/device.h"

/* Spelled out, so that no import library is needed. */
extern const GUID kw_iid_device, kw_iid_queue, kw_iid_allocator, kw_iid_list, kw_iid_fence,
    kw_iid_resource, kw_iid_root_signature, kw_iid_pipeline;

typedef HRESULT WINAPI kw_create_device(IUnknown *adapter, D3D_FEATURE_LEVEL level, const GUID *iid,
                                        void **device);
typedef HRESULT WINAPI kw_serialize_root(const D3D12_ROOT_SIGNATURE_DESC *description,
                                         D3D_ROOT_SIGNATURE_VERSION version, ID3DBlob **blob,
                                         ID3DBlob **log);
typedef HRESULT WINAPI kw_compile_hlsl(const void *text, SIZE_T size, const char *file,
                                       const void *macros, void *includer, const char *entry,
                                       const char *profile, UINT flags, UINT effect_flags,
                                       ID3DBlob **code, ID3DBlob **log);

typedef struct kw_direct3d {
    kw_library *libraries[3];
    kw_serialize_root *serialize_root;
    kw_compile_hlsl *compile; /* NULL if there is none */
} kw_direct3d;

typedef struct kw_adapter {
    ID3D12Device *device;
    char model[KW_DEVICE_DESCRIPTION_SIZE];
    bool is_hardware; /* as far as is known */
} kw_adapter;

/* Loads the libraries, and makes a device on the adapter. Past the last one, it gives KW_LIMIT; any
 * other failure is KW_UNAVAILABLE. Close the libraries either way. */
kw_status kw_direct3d_open(kw_direct3d *api, int32_t ordinal, kw_adapter *adapter, kw_error *error);

static inline void kw_direct3d_close(kw_direct3d *api) {
    for (int i = 0; i < KW_COUNT_OF(api->libraries); i++)
        kw_library_close(api->libraries[i]);
}

/* An event that resets itself, for a fence to set. NULL on failure. */
HANDLE kw_event_create(const kw_direct3d *api);
bool kw_event_wait(const kw_direct3d *api, HANDLE event);
void kw_event_destroy(const kw_direct3d *api, HANDLE event);

/* Takes any interface, or NULL. */
static inline void kw_com_release(void *object) {
    IUnknown *unknown = object;
    if (unknown) (void)unknown->lpVtbl->Release(unknown);
}

#endif
