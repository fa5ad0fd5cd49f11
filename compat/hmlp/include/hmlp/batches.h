/* What the CUDA calls of hmlp.h hand to libhmlp. It names no type of CUDA's, so the library needs
 * no toolkit. Programs do not use it directly. */
#ifndef HMLP_BATCHES_H
#define HMLP_BATCHES_H

#include "../hmlp.h"

namespace hmlp_detail {

struct gpu_stream {
    int device; /* CUDA's number for it, in which -1 is the CPU */
    void *handle;
    /* Makes later work on `second` wait for what `first` has now. Returns NULL, or why not. */
    const char *(*order)(void *first, void *second);
};

/* Column-major matrices: at the addresses in `list`, or else `step` elements apart from `first`. */
struct matrices {
    const void *list, *first;
    int step, ld;
    hmlpOperation_t operation;
};

inline matrices listed(const void *list, int ld, hmlpOperation_t operation = HMLP_OP_N) {
    return matrices{list, nullptr, 0, ld, operation};
}

inline matrices spaced(const void *first, int ld, int step, hmlpOperation_t operation = HMLP_OP_N) {
    return matrices{nullptr, first, step, ld, operation};
}

struct sizes {
    int m, n, k, batch;
};

enum class product { plain, to_floats, strassen };

HMLP_API void multiply(const char *name, gpu_stream stream, product kind, sizes size, matrices a,
                       matrices b, matrices c);

/* Of the n columns of op(x), which have k rows. */
HMLP_API void square_norms(gpu_stream stream, sizes size, matrices x, const void *norms);

/* `a2`, `b2` and `pairs` are lists of addresses. A pair is a double and an int, in 16 bytes. */
HMLP_API void assign(const char *name, gpu_stream stream, sizes size, matrices a, const void *a2,
                     matrices b, const void *b2, const void *pairs);

} // namespace hmlp_detail

#endif
