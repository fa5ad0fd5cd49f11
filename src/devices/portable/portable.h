/* A device that runs the portable kernels on a backend. docs/devices.md explains the design. Each
 * file here uses only those below it:
 *
 *     table                 the device table
 *     kmeans                labels by a search, and leaves the means to the host
 *     search/               an f32 screen, and exact keys for what passes it
 *     gemm, conv, product   products on the nest
 *     pairwise, map         formulas
 *     code                  a program, written in the dialect
 *     copy, user            strided copies; users' own kernels
 *     call, source          a kernel's arguments; the text that is compiled for them
 *     memory                addresses, and the buffers behind them
 *     kernels/              the kernels, in the dialect */
#ifndef KW_DEVICES_PORTABLE_PORTABLE_H
#define KW_DEVICES_PORTABLE_PORTABLE_H

#include "base/thread.h"
#include "devices/portable/backend.h"

/* An entry of the address table: a buffer, or while that is NULL, a link in the list of free ones.
 */
typedef struct kw_allocation {
    void *buffer;
    int64_t bytes, next_free;
} kw_allocation;

enum { KW_MOST_SPARES = 64 };

typedef struct kw_buffers {
    kw_mutex mutex;
    kw_allocation *table;
    int64_t count, capacity, first_free;
    /* Released buffers, oldest first. Drivers make new ones slowly. */
    kw_allocation spares[KW_MOST_SPARES];
    int32_t spare_count;
    int64_t spare_bytes;
} kw_buffers;

/* A kernel as it was compiled for some settings and types, in a list. */
typedef struct kw_variant {
    struct kw_variant *next;
    uint64_t key;
    kw_shader *shader;
} kw_variant;

typedef enum { KW_FUSING_UNKNOWN, KW_FUSING_NATIVE, KW_FUSING_EMULATED } kw_fusing;

typedef struct kw_portable {
    kw_device device;
    kw_device_table table;
    kw_backend *backend;
    kw_device *cpu; /* for the f64 work that is left to the host */
    kw_buffers buffers;
    kw_variant *variants; /* of the kernels that hold no formula */
    struct kw_call *call; /* the one in hand, kept for its memory */
    kw_fusing fusing;
    double unflushed, unawaited; /* work since the last flush, and the last wait */
} kw_portable;

static inline kw_portable *kw_portable_of(kw_device *device) {
    return (kw_portable *)device;
}

/* Takes the backend over, even if it fails. */
kw_status kw_portable_open(kw_backend *backend, const kw_context_options *options,
                           const kw_host *host, kw_device **device, kw_error *error);

#endif
