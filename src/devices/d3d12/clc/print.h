/* Turns a kernel's printf records into text. */
#ifndef KW_DEVICES_D3D12_CLC_PRINT_H
#define KW_DEVICES_D3D12_CLC_PRINT_H

#include "base/text.h"
#include "clc_compiler.h"

enum { KW_PRINT_BYTES = 1 << 20, KW_FIRST_RECORD = 4 };

/* `buffer` is the first `bytes` of the printf buffer, which was zeroed before the launch. */
void kw_clc_decode_prints(const struct clc_dxil_metadata *metadata, const char *buffer,
                          int64_t bytes, kw_text *text);

#endif
