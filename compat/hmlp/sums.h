/* A kernel sum's arguments, for the fast calls and the plain loops alike. */
#ifndef KW_COMPAT_HMLP_SUMS_H
#define KW_COMPAT_HMLP_SUMS_H

#include <cmath>

#include "points.h"

namespace hmlp_detail {

/* Below this squared distance, LAPLACE is 0. */
constexpr double LAPLACE_CUTOFF = 1e-15;

/* LAPLACE is (c d2)^((2 - k) / 2) for this c. The usual factor, outside the power, would overflow
 * in a few hundred dimensions. */
inline double laplace_scale(double k) {
    int sign = 0;
    const double log_factor =
        lgamma_r(k / 2 + 1, &sign) - std::log(k * (k - 2)) - k / 2 * std::log(M_PI);
    return std::exp(log_factor * 2 / (2 - k));
}

template <typename T>
struct kernel_sum {
    const char *name;
    const kernel_s<T> *kernel;
    int k;
    T *u;
    selection results;
    const T *A, *A2;
    selection targets;
    const T *B, *B2;
    selection sources;
    const T *w;
    selection weights;

    bool takes_norms() const {
        const kernel_type type = kernel->type;
        return type != SIGMOID && type != TANH && type != POLYNOMIAL && type != USER_DEFINED;
    }

    /* Whether there is anything to do. Bad arguments fail. */
    bool has_terms() const {
        if (!has_work(name, {targets.count, sources.count, k})) return false;
        if (!kernel || !u || !A || !B || !w) fail(name, "the kernel, u, A, B or w is NULL");
        results.check(name, "umap");
        targets.check(name, "amap");
        sources.check(name, "bmap");
        weights.check(name, "wmap");
        if (kernel->type > USER_DEFINED)
            fail(name, "there is no kernel of type " + std::to_string(kernel->type));
        if (takes_norms() && !(A2 && B2)) fail(name, "A2 or B2 is NULL");
        if (kernel->type == LAPLACE && k < 3)
            fail(name, "k is " + std::to_string(k) + ", but LAPLACE needs at least 3");
        if (kernel->type == GAUSSIAN_VAR_BANDWIDTH && !(kernel->hi && kernel->hj))
            fail(name, "GAUSSIAN_VAR_BANDWIDTH needs the kernel's hi and hj");
        if (kernel->type == USER_DEFINED && !kernel->user_function)
            fail(name, "USER_DEFINED needs the kernel's user_function");
        return true;
    }

    /* With `value(a, b)` the kernel between those rows of A and B. */
    template <typename Kernel>
    void add_by_loops(Kernel value) const {
        for (int64_t i = 0; i < targets.count; i++) {
            double sum = 0;
            for (int64_t j = 0; j < sources.count; j++)
                sum += value(targets[i], sources[j]) * static_cast<double>(w[weights[j]]);
            u[results[i]] += static_cast<T>(sum);
        }
    }
};

} // namespace hmlp_detail

#endif
