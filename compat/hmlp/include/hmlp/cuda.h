/* Part of hmlp.h: batches on the current GPU. Every pointer is the device's, the lists of pointers
 * too. A call takes its place in `stream`, and returns without waiting for it. Item b is Xarray[b],
 * or Xarray + b * lox in the forms that have `lox`. */
#ifndef HMLP_CUDA_H
#define HMLP_CUDA_H

#include <stdexcept>

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusparse_v2.h>
#include <thrust/pair.h>

#include "batches.h"

namespace hmlp_detail {

static inline const char *order(void *first, void *second) {
    cudaEvent_t event;
    cudaError_t error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    if (error) return cudaGetErrorString(error);
    error = cudaEventRecord(event, static_cast<cudaStream_t>(first));
    if (!error) error = cudaStreamWaitEvent(static_cast<cudaStream_t>(second), event, 0);
    cudaEventDestroy(event);
    return error ? cudaGetErrorString(error) : nullptr;
}

static inline gpu_stream on(cudaStream_t stream) {
    int device = 0;
    const cudaError_t error = cudaGetDevice(&device);
    if (error) throw std::runtime_error(cudaGetErrorString(error));
    return gpu_stream{device, stream, order};
}

static_assert(sizeof(thrust::pair<double, int>) == 16, "libhmlp writes pairs of 16 bytes");

} // namespace hmlp_detail

/* X2array[b][j] is the squared norm of column j of op(Xarray[b]), which is d x n. It runs in the
 * default stream, and ignores X. */
static inline void dsq2nrm(hmlpOperation_t transX, int d, int n, double *X2array[],
                           const double *Xarray[], double * /* X */, int ldx, int batchSize) {
    namespace kw = hmlp_detail;
    kw::square_norms(kw::on(nullptr), {1, n, d, batchSize}, kw::listed(Xarray, ldx, transX),
                     X2array);
}

/* C = op(A) op(B) */
static inline void gkmm_dfma(cudaStream_t stream, hmlpOperation_t transA, hmlpOperation_t transB,
                             int m, int n, int k, const double *Aarray[], int lda,
                             const double *Barray[], int ldb, double *Carray[], int ldc,
                             int batchSize) {
    namespace kw = hmlp_detail;
    kw::multiply("gkmm_dfma", kw::on(stream), kw::product::plain, {m, n, k, batchSize},
                 kw::listed(Aarray, lda, transA), kw::listed(Barray, ldb, transB),
                 kw::listed(Carray, ldc));
}

static inline void gkmm_dfma(cudaStream_t stream, hmlpOperation_t transA, hmlpOperation_t transB,
                             int m, int n, int k, const double *Aarray, int lda, int loa,
                             const double *Barray, int ldb, int lob, double *Carray, int ldc,
                             int loc, int batchSize) {
    namespace kw = hmlp_detail;
    kw::multiply("gkmm_dfma", kw::on(stream), kw::product::plain, {m, n, k, batchSize},
                 kw::spaced(Aarray, lda, loa, transA), kw::spaced(Barray, ldb, lob, transB),
                 kw::spaced(Carray, ldc, loc));
}

/* The same, summed in double and rounded once. */
static inline void gkmm_mixfma(cudaStream_t stream, hmlpOperation_t transA, hmlpOperation_t transB,
                               int m, int n, int k, const double *Aarray, int lda, int loa,
                               const double *Barray, int ldb, int lob, float *Carray, int ldc,
                               int loc, int batchSize) {
    namespace kw = hmlp_detail;
    kw::multiply("gkmm_mixfma", kw::on(stream), kw::product::to_floats, {m, n, k, batchSize},
                 kw::spaced(Aarray, lda, loa, transA), kw::spaced(Barray, ldb, lob, transB),
                 kw::spaced(Carray, ldc, loc));
}

/* Carray[b][i] is the least A2[i] + B2[j] - 2 (op(A) op(B))(i, j), and its first j. */
static inline void gkrm_dkmeans(cudaStream_t stream, hmlpOperation_t transA, hmlpOperation_t transB,
                                int m, int n, int k, double *Aarray[], double *A2array[], int lda,
                                double *Barray[], double *B2array[], int ldb,
                                thrust::pair<double, int> *Carray[], int /* ldc */, int batchSize) {
    namespace kw = hmlp_detail;
    kw::assign("gkrm_dkmeans", kw::on(stream), {m, n, k, batchSize},
               kw::listed(Aarray, lda, transA), A2array, kw::listed(Barray, ldb, transB), B2array,
               Carray);
}

/* The same, for points and centres that are both columns. */
static inline void dkmeans(cudaStream_t stream, int m, int n, int k, double *Aarray[],
                           double *A2array[], int lda, double *Barray[], double *B2array[], int ldb,
                           thrust::pair<double, int> *Carray[], int ldc, int batchSize) {
    gkrm_dkmeans(stream, HMLP_OP_T, HMLP_OP_N, m, n, k, Aarray, A2array, lda, Barray, B2array, ldb,
                 Carray, ldc, batchSize);
}

/* C += op(A) op(B), by one level of Strassen's method. */
static inline void dstrassen(cudaStream_t stream, hmlpOperation_t transA, hmlpOperation_t transB,
                             int m, int n, int k, const double *Aarray[], int lda,
                             const double *Barray[], int ldb, double *Carray[], int ldc,
                             int batchSize) {
    namespace kw = hmlp_detail;
    kw::multiply("dstrassen", kw::on(stream), kw::product::strassen, {m, n, k, batchSize},
                 kw::listed(Aarray, lda, transA), kw::listed(Barray, ldb, transB),
                 kw::listed(Carray, ldc));
}

static inline void dstrassen(cudaStream_t stream, hmlpOperation_t transA, hmlpOperation_t transB,
                             int m, int n, int k, const double *Aarray, int lda, int loa,
                             const double *Barray, int ldb, int lob, double *Carray, int ldc,
                             int loc, int batchSize) {
    namespace kw = hmlp_detail;
    kw::multiply("dstrassen", kw::on(stream), kw::product::strassen, {m, n, k, batchSize},
                 kw::spaced(Aarray, lda, loa, transA), kw::spaced(Barray, ldb, lob, transB),
                 kw::spaced(Carray, ldc, loc));
}

#endif
