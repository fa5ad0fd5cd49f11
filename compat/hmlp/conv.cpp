#include "conv.h"

#include "products.h"

namespace hmlp_detail {
namespace {

template <typename T>
void convolve(const char *name, convolution conv, T *B, T *A, T *C) {
    if (!conv.has_results(name)) return;
    const call work(name);
    const tensor images = work.wrap(type_of<T>, B, {conv.batch, conv.h0, conv.w0, conv.d0});
    const tensor filters = work.wrap(type_of<T>, A, {conv.d1, conv.h1, conv.w1, conv.d0});
    const tensor out = work.wrap(type_of<T>, C, {conv.batch, conv.height(), conv.width(), conv.d1});
    kw_conv2d_options options;
    kw_conv2d_options_init(&options, sizeof options);
    options.stride_y = options.stride_x = conv.s;
    options.padding_y = options.padding_x = conv.p;
    work.check(kw_conv2d(work.context(), images.get(), filters.get(), &options, out.get()));
    work.finish(out);
}

} // namespace

bool convolution::has_results(const char *name) const {
    if (!has_work(name, {w0, h0, d0, batch, w1, h1, d1})) return false;
    if (s < 1) fail(name, "the stride is " + std::to_string(s) + ", but must be at least 1");
    if (p < 0) fail(name, "the padding is " + std::to_string(p) + ", but cannot be negative");
    return w1 <= w0 + 2 * int64_t{p} && h1 <= h0 + 2 * int64_t{p};
}

} // namespace hmlp_detail

using namespace hmlp_detail;

void sconv2d(int w0, int h0, int d0, int s, int p, int batchSize, float *B, int w1, int h1, int d1,
             float *A, float *C) {
    convolve(__func__, {w0, h0, d0, s, p, batchSize, w1, h1, d1}, B, A, C);
}

void dconv2d(int w0, int h0, int d0, int s, int p, int batchSize, double *B, int w1, int h1, int d1,
             double *A, double *C) {
    convolve(__func__, {w0, h0, d0, s, p, batchSize, w1, h1, d1}, B, A, C);
}

/* The columns of op(B) are a row of pixels, and the rows of op(A) are filters of one pixel. */
void gkmx_dconv_relu_pool(hmlpOperation_t transA, hmlpOperation_t transB, int m, int n, int k,
                          double *A, int lda, double *B, int ldb, double *C, int ldc) {
    enum { WINDOW = 4 };
    if (!has_work(__func__, {m, n, k})) return;
    const call work(__func__);
    const matrices a = spaced(A, lda, 0, transA), b = spaced(B, ldb, 0, transB);
    check_leading(work.name, "lda", a, m, k);
    check_leading(work.name, "ldb", b, k, n);
    check_leading(work.name, "ldc", spaced(C, ldc, 0), m, (n - 1) / WINDOW + 1);
    const tensor filters =
        work.wrap(KW_F64, A, {m, 1, 1, k}, {row_stride(a), 0, 0, column_stride(a)});

    const auto pool = [&](int64_t first, int64_t windows, int64_t width) {
        const tensor pixels =
            work.wrap(KW_F64, B + first * WINDOW * column_stride(b), {1, 1, windows * width, k},
                      {0, 0, column_stride(b), row_stride(b)});
        const tensor out = work.wrap(KW_F64, C + first * ldc, {1, 1, windows, m}, {0, 0, ldc, 1});
        kw_conv2d_options options;
        kw_conv2d_options_init(&options, sizeof options);
        options.relu = 1;
        options.pool_x = width;
        work.check(kw_conv2d(work.context(), pixels.get(), filters.get(), &options, out.get()));
        work.finish(out);
    };
    if (n >= WINDOW) pool(0, n / WINDOW, WINDOW);
    if (n % WINDOW) pool(n / WINDOW, 1, n % WINDOW);
}
