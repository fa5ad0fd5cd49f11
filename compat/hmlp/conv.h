/* The sizes of a convolution, for the fast calls and the plain loops alike. */
#ifndef KW_COMPAT_HMLP_CONV_H
#define KW_COMPAT_HMLP_CONV_H

#include <cstdint>

namespace hmlp_detail {

struct convolution {
    int w0, h0, d0, s, p, batch, w1, h1, d1;

    /* Whether there is anything to do. A bad size, stride or padding fails. */
    bool has_results(const char *name) const;

    int64_t width() const {
        return (w0 + 2 * int64_t{p} - w1) / s + 1;
    }
    int64_t height() const {
        return (h0 + 2 * int64_t{p} - h1) / s + 1;
    }
};

} // namespace hmlp_detail

#endif
