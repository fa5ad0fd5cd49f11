/* The _ref functions: the definitions, as plain loops on the calling thread. */
#include "conv.h"
#include "sums.h"

namespace hmlp_detail {
namespace {

template <typename T>
double dot(const T *a, const T *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += static_cast<double>(a[i]) * b[i];
    return sum;
}

double squared_distance(double a2, double b2, double ab) {
    const double d2 = a2 + b2 - 2 * ab;
    return d2 < 0 ? 0 : d2;
}

template <typename T>
double convolve_at(const convolution &conv, const T *image, const T *filter, int64_t Y, int64_t X) {
    double sum = 0;
    for (int64_t v = 0; v < conv.h1; v++)
        for (int64_t u = 0; u < conv.w1; u++) {
            const int64_t y = Y * conv.s - conv.p + v, x = X * conv.s - conv.p + u;
            if (y >= 0 && y < conv.h0 && x >= 0 && x < conv.w0)
                sum += dot(filter + (v * conv.w1 + u) * conv.d0,
                           image + (y * conv.w0 + x) * conv.d0, conv.d0);
        }
    return sum;
}

template <typename T>
void convolve(const char *name, convolution conv, const T *B, const T *A, T *C) {
    if (!conv.has_results(name)) return;
    for (int64_t b = 0; b < conv.batch; b++)
        for (int64_t Y = 0; Y < conv.height(); Y++)
            for (int64_t X = 0; X < conv.width(); X++)
                for (int64_t f = 0; f < conv.d1; f++)
                    *C++ = static_cast<T>(convolve_at(conv, B + b * conv.h0 * conv.w0 * conv.d0,
                                                      A + f * conv.h1 * conv.w1 * conv.d0, Y, X));
}

double kernel_value(const kernel_sum<double> &sum, int64_t a, int64_t b) {
    const kernel_s<double> &kernel = *sum.kernel;
    const double *x = sum.A + a * sum.k, *y = sum.B + b * sum.k;
    const auto linear = [&] { return kernel.scal * dot(x, y, sum.k) + kernel.cons; };
    if (kernel.type == USER_DEFINED) return kernel.user_function(x, y, sum.k);
    if (kernel.type == SIGMOID || kernel.type == TANH) return std::tanh(linear());
    if (kernel.type == POLYNOMIAL) return std::pow(linear(), kernel.powe);

    const double d2 = squared_distance(sum.A2[a], sum.B2[b], dot(x, y, sum.k));
    switch (kernel.type) {
    case LAPLACE:
        return d2 < LAPLACE_CUTOFF ? 0 : std::pow(laplace_scale(sum.k) * d2, 1 - sum.k / 2.0);
    case GAUSSIAN_VAR_BANDWIDTH: return std::exp(-0.5 * kernel.hi[a] * kernel.hj[b] * d2);
    case QUARTIC: return d2 < 1 ? 15.0 / 16 * (1 - d2) * (1 - d2) : 0;
    case MULTIQUADRATIC: return d2 + kernel.cons;
    case EPANECHNIKOV: return d2 < 1 ? 0.75 * (1 - d2) : 0;
    default: return std::exp(kernel.scal * d2);
    }
}

} // namespace
} // namespace hmlp_detail

using namespace hmlp_detail;

void sconv2d_ref(int w0, int h0, int d0, int s, int p, int batchSize, float *B, int w1, int h1,
                 int d1, float *A, float *C) {
    convolve(__func__, {w0, h0, d0, s, p, batchSize, w1, h1, d1}, B, A, C);
}

void dconv2d_ref(int w0, int h0, int d0, int s, int p, int batchSize, double *B, int w1, int h1,
                 int d1, double *A, double *C) {
    convolve(__func__, {w0, h0, d0, s, p, batchSize, w1, h1, d1}, B, A, C);
}

void dgsks_ref(kernel_s<double> *kernel, int m, int n, int k, double *u, int *umap, double *A,
               double *A2, int *amap, double *B, double *B2, int *bmap, double *w, int *wmap) {
    const kernel_sum<double> sum = {__func__,  kernel, k,  u,         {umap, m}, A,        A2,
                                    {amap, m}, B,      B2, {bmap, n}, w,         {wmap, n}};
    if (sum.has_terms())
        sum.add_by_loops([&](int64_t a, int64_t b) { return kernel_value(sum, a, b); });
}

void dgsknn_ref(int m, int n, int k, int r, double *A, double *A2, int *amap, double *B, double *B2,
                int *bmap, double *D, int *I) {
    if (!has_work(__func__, {m, n, k, r})) return;
    if (!A || !A2 || !B || !B2 || !D || !I) fail(__func__, "an array other than a map is NULL");
    const selection references = {amap, m}, queries = {bmap, n};
    references.check(__func__, "amap");
    queries.check(__func__, "bmap");
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m; i++) {
            const int64_t a = references[i], b = queries[j];
            heap{D + j * r, I + j * r, r}.offer(
                squared_distance(A2[a], B2[b], dot(A + a * k, B + b * k, k)), static_cast<int>(a));
        }
}
