/* The Direct3D 12 device: a backend for the portable kernels. Each file here uses only those below
 * it:
 *
 *     d3d12      finds and opens an adapter
 *     shaders    compiles, binds and dispatches
 *     buffers    moves bytes
 *     batch      the queue, its list and its fence; device loss
 *     system     what differs between Windows and vkd3d */
#ifndef KW_DEVICES_D3D12_D3D12_H
#define KW_DEVICES_D3D12_D3D12_H

#include "runtime/device.h"

extern const kw_device_kind kw_d3d12_kind;

#endif
