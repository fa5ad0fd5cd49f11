/* How a failure leaves the library. */
#ifndef KW_IO_REPORT_H
#define KW_IO_REPORT_H

#include "base/error.h"

/* Returns `status`, and if it is a failure gives the caller "NAME: cause". */
kw_status kw_io_report(kw_status status, const char *name, kw_error *error, char *message,
                       int64_t message_size);

#endif
