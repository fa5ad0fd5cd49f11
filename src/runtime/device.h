/* The table that a device fills in. A device is one folder under src/devices and one row of
 * `kw_device_kinds`; it sees checked arguments only. */
#ifndef KW_RUNTIME_DEVICE_H
#define KW_RUNTIME_DEVICE_H

#include "base/error.h"
#include "base/memory.h"
#include "base/view.h"
#include "runtime/progress.h"

typedef struct kw_device kw_device;
typedef struct kw_pool kw_pool;

enum { KW_MOST_THREADS = 1024, KW_DEVICE_NAME_SIZE = 32, KW_DEVICE_DESCRIPTION_SIZE = 160 };

/* What a context lends its device. */
typedef struct kw_host {
    kw_memory *memory;
    kw_pool *pool;
    kw_progress *progress;
} kw_host;

/* One task runs on a device at a time, though not always on the same thread; only `allocate` and
 * `release` are also called beside it. Work may still be in flight, in order, when a call returns,
 * but host memory is never used after that. */
typedef struct kw_device_table {
    void (*close)(kw_device *device);

    /* The next seven are NULL where the device computes in host memory. */

    /* Uninitialised device memory, counted against the memory limit; `bytes` is positive. Memory
     * may be released while work in flight uses it. */
    kw_status (*allocate)(kw_device *device, int64_t bytes, void **data, kw_error *error);
    void (*release)(kw_device *device, void *data, int64_t bytes);
    kw_status (*zero)(kw_device *device, void *data, int64_t bytes, kw_error *error);
    kw_status (*upload)(kw_device *device, void *to, const void *from, int64_t bytes,
                        kw_error *error);
    kw_status (*download)(kw_device *device, void *to, const void *from, int64_t bytes,
                          kw_error *error);
    /* Copies between non-empty device views of one type and shape. */
    kw_status (*copy)(kw_device *device, const kw_view *to, const kw_view *from, kw_error *error);
    /* Waits for the work in flight. */
    kw_status (*synchronize)(kw_device *device, kw_error *error);

    /* A table for each family of operations. */
    const struct kw_search_table *search;     /* devices/search.h */
    const struct kw_kmeans_table *kmeans;     /* devices/kmeans.h; NULL declines */
    const struct kw_map_table *map;           /* devices/map.h; NULL declines */
    const struct kw_pairwise_table *pairwise; /* devices/pairwise.h; likewise */
    const struct kw_gemm_table *gemm;         /* devices/gemm.h */
    const struct kw_conv_table *conv;         /* devices/conv.h */
    const struct kw_training_table *training; /* devices/training.h; may be NULL */
    const struct kw_mlp_table *mlp;           /* devices/mlp.h; NULL declines */
    const struct kw_kernel_table *kernel;     /* devices/kernel.h; likewise */

    /* As `upload`, but from threads beside the running task, to memory that no work in flight
     * uses. It overlaps that work, and is done on return. May be NULL. */
    kw_status (*upload_aside)(kw_device *device, void *to, const void *from, int64_t bytes,
                              kw_error *error);

    /* In the child of a fork that caught a task running: forgets, without freeing it, whatever that
     * task may have left half changed. May be NULL. */
    void (*abandon)(kw_device *device);
} kw_device_table;

/* The head of each device's own struct. */
struct kw_device {
    const kw_device_table *table;
    kw_host host;
    char name[KW_DEVICE_NAME_SIZE];
    char description[KW_DEVICE_DESCRIPTION_SIZE];
    uint64_t stream;                /* see kw_context_stream */
    bool lacks_f64, lacks_compiler; /* it declines work that needs them */
};

static inline bool kw_device_has_own_memory(const kw_device *device) {
    return device->table->upload;
}

typedef struct kw_device_kind {
    const char *name;
    /* Names and describes device `ordinal` without opening it. KW_LIMIT is past the last one;
     * KW_UNAVAILABLE says why this one, or at ordinal 0 the whole kind, cannot be used. */
    kw_status (*describe)(int32_t ordinal, char name[KW_DEVICE_NAME_SIZE],
                          char description[KW_DEVICE_DESCRIPTION_SIZE], kw_error *error);
    /* `variant` is what follows the colon in the device's name, or NULL. */
    kw_status (*open)(const char *variant, const kw_context_options *options, const kw_host *host,
                      kw_device **device, kw_error *error);
} kw_device_kind;

/* Both end with NULL. The second has the names that "auto" tries before the CPU. */
extern const kw_device_kind *const kw_device_kinds[];
extern const char *const kw_preferred_gpus[];

/* For a kind whose devices are numbered: reads `variant`, where NULL is 0. */
kw_status kw_device_ordinal(const char *kind, const char *variant, int32_t *ordinal,
                            kw_error *error);

/* Opens a device by any name that kw_context_create takes. */
kw_status kw_device_open(const char *name, const kw_context_options *options, const kw_host *host,
                         kw_device **device, kw_error *error);

#endif
