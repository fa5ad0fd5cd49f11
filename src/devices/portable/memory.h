/* A backend's buffers have no addresses, and the rest of the library counts on them. So each buffer
 * gets a range of made-up ones, which the host's own memory can never have. */
#ifndef KW_DEVICES_PORTABLE_MEMORY_H
#define KW_DEVICES_PORTABLE_MEMORY_H

#include "devices/portable/portable.h"

void kw_buffers_init(kw_buffers *buffers);
void kw_buffers_close(kw_buffers *buffers, kw_backend *backend);

/* Fails unless `bytes` from `address` lie in one buffer, since callers can wrap any address. */
kw_status kw_portable_locate(kw_portable *self, const void *address, int64_t bytes, kw_spot *spot,
                             kw_error *error);

/* These do as kw_device_table says. */
kw_status kw_portable_allocate(kw_device *device, int64_t bytes, void **data, kw_error *error);
void kw_portable_release(kw_device *device, void *data, int64_t bytes);
kw_status kw_portable_zero(kw_device *device, void *data, int64_t bytes, kw_error *error);
kw_status kw_portable_upload(kw_device *device, void *to, const void *from, int64_t bytes,
                             kw_error *error);
kw_status kw_portable_download(kw_device *device, void *to, const void *from, int64_t bytes,
                               kw_error *error);
kw_status kw_portable_synchronize(kw_device *device, kw_error *error);

/* Between two different allocations. */
kw_status kw_portable_move(kw_portable *self, void *to, const void *from, int64_t bytes,
                           kw_error *error);

/* Working memory on the device. */
typedef struct kw_loan {
    char *data;
    int64_t bytes;
} kw_loan;

/* `bytes` may be 0. Give the loan back even if this fails; a zeroed one is accepted too. */
kw_status kw_portable_borrow(kw_portable *self, int64_t bytes, kw_loan *loan, kw_error *error);
void kw_portable_give_back(kw_portable *self, kw_loan *loan);

/* `wanted` bytes of working memory, or fewer where the context's limit is near. */
int64_t kw_portable_allowance(const kw_portable *self, int64_t wanted);

#endif
