/* What the portable kernels need of a GPU's programming interface: buffers, a compiler and one
 * queue. src/devices/opencl and src/devices/d3d12 each fill this in. */
#ifndef KW_DEVICES_PORTABLE_BACKEND_H
#define KW_DEVICES_PORTABLE_BACKEND_H

#include "devices/kernel.h"

/* Threads in a group, for all of our kernels. */
enum { KW_GROUP = 256, KW_MOST_SLOTS = 32 };

typedef struct kw_backend kw_backend;

/* A byte of one of the backend's buffers. */
typedef struct kw_spot {
    void *buffer;
    int64_t offset;
} kw_spot;

/* One thread calls these at a time, but `create`, `destroy` and `discard` may be called beside it.
 * Work runs in order, may be in flight when a call returns, and may then outlive the buffers and
 * shaders that it uses. Host memory is never used after a call. Sizes are positive. */
typedef struct kw_backend_table {
    /* Also takes one that is half open. */
    void (*close)(kw_backend *backend);

    kw_status (*create)(kw_backend *backend, int64_t bytes, void **buffer, kw_error *error);
    void (*destroy)(kw_backend *backend, void *buffer);
    /* A NULL `from` gives zeros. */
    kw_status (*write)(kw_backend *backend, kw_spot to, const void *from, int64_t bytes,
                       kw_error *error);
    kw_status (*read)(kw_backend *backend, void *to, kw_spot from, int64_t bytes, kw_error *error);
    /* Between two different buffers. */
    kw_status (*copy)(kw_backend *backend, kw_spot to, kw_spot from, int64_t bytes,
                      kw_error *error);

    kw_status (*build)(kw_backend *backend, const kw_kernel_code *code, kw_shader **shader,
                       kw_error *error);
    void (*discard)(kw_backend *backend, kw_shader *shader);
    const kw_signature *(*signature)(const kw_shader *shader);
    /* The `data` of an array is its buffer. */
    kw_status (*dispatch)(kw_backend *backend, kw_shader *shader, const kw_launch *launch,
                          kw_error *error);

    /* Ends a batch: a watchdog times the work before and after apart. */
    kw_status (*flush)(kw_backend *backend, kw_error *error);
    kw_status (*wait)(kw_backend *backend, kw_error *error);
} kw_backend_table;

/* The head of each backend's own struct. */
struct kw_backend {
    const kw_backend_table *table;
    char name[KW_DEVICE_NAME_SIZE];
    char description[KW_DEVICE_DESCRIPTION_SIZE];

    kw_language language; /* that our kernels compile as */
    const char *flags;    /* for its compiler */
    bool compiles;        /* false: it takes only compiled code */
    bool has_f64;
    bool is_gpu; /* registers are plentiful: wide tiles and unrolled loops repay their compiling */
    bool is_nvidia; /* OpenCL C may hold PTX */
    int32_t units;  /* processors that each take whole groups */

    int32_t slots;          /* buffers of one dispatch; 8 to KW_MOST_SLOTS */
    int64_t longest_value;  /* bytes, beside that many buffers */
    int64_t largest_buffer; /* bytes */
    int64_t most_groups;    /* of one dispatch */
    int64_t most_laps;      /* that a thread makes of all of its loops together */
};

#endif
