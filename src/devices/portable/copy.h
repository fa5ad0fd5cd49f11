/* Copies that a backend cannot make by itself. */
#ifndef KW_DEVICES_PORTABLE_COPY_H
#define KW_DEVICES_PORTABLE_COPY_H

#include "devices/portable/portable.h"

/* As kw_device_table says. */
kw_status kw_portable_copy(kw_device *device, const kw_view *to, const kw_view *from,
                           kw_error *error);

/* Brings `count` rows of a matrix on the device to dense host memory: those that the host's `rows`
 * lists, or if that is NULL, the first ones. */
kw_status kw_portable_fetch_rows(kw_portable *self, const kw_matrix *matrix, const uint32_t *rows,
                                 int64_t count, void *to, kw_error *error);

#endif
