/* HMLP's interface, on Kernweld. docs/hmlp.md has the details.
 *
 * Matrices are column-major: op(A) is m x k, op(B) is k x n, and C is m x n. Compute calls need no
 * hmlp_init, leave their outputs alone if a size is 0, and throw std::runtime_error on failure.
 * Define HMLP_USE_MPI for real communicators, and HMLP_USE_CUDA for the batched calls. */
#ifndef HMLP_H
#define HMLP_H

#include <functional>
#include <vector>

using namespace std; /* programs written for HMLP rely on it */

#define HMLP_API __attribute__((visibility("default")))

typedef enum { HMLP_OP_N, HMLP_OP_T } hmlpOperation_t;

typedef enum {
    HMLP_ERROR_SUCCESS,
    HMLP_ERROR_NOT_INITIALIZED,
    HMLP_ERROR_ALLOC_FAILED,
    HMLP_ERROR_INVALID_VALUE,
    HMLP_ERROR_EXECUTION_FAILED,
    HMLP_ERROR_NOT_SUPPORTED,
    HMLP_ERROR_INTERNAL_ERROR
} hmlpError_t;

/* ---- The runtime ---------------------------------------------------------------------------- */

#include "hmlp/init.h" /* hmlp_init, and MPI's types */

/* The threads of later calls: at least 1, and capped at the machine's. */
HMLP_API hmlpError_t hmlp_set_num_workers(int n_worker);

/* An epoch: waits for all work submitted so far, by any thread and to any GPU. */
HMLP_API hmlpError_t hmlp_run();

/* Frees the threads and the GPUs' memory, and stops MPI if hmlp_init started it. */
HMLP_API hmlpError_t hmlp_finalize();

HMLP_API int hmlp_is_in_epoch_session();

/* 0 and 1 without MPI, or before hmlp_init. */
HMLP_API int hmlp_get_mpi_rank();
HMLP_API int hmlp_get_mpi_size();

/* ---- Products ------------------------------------------------------------------------------- */

/* C = op(A) op(B) */
HMLP_API void gkmx_sfma(hmlpOperation_t transA, hmlpOperation_t transB, int m, int n, int k,
                        float *A, int lda, float *B, int ldb, float *C, int ldc);
HMLP_API void gkmx_dfma(hmlpOperation_t transA, hmlpOperation_t transB, int m, int n, int k,
                        double *A, int lda, double *B, int ldb, double *C, int ldc);
HMLP_API void gkmx_dfma_simple(hmlpOperation_t transA, hmlpOperation_t transB, int m, int n, int k,
                               double *A, int lda, double *B, int ldb, double *C, int ldc);

/* Column q of C is the largest of 0 and columns 4q to 4q + 3 of op(A) op(B). C has n / 4 columns,
 * rounded up. */
HMLP_API void gkmx_dconv_relu_pool(hmlpOperation_t transA, hmlpOperation_t transB, int m, int n,
                                   int k, double *A, int lda, double *B, int ldb, double *C,
                                   int ldc);

/* C += op(A) op(B), by one level of Strassen's method. */
HMLP_API void dstrassen(hmlpOperation_t transA, hmlpOperation_t transB, int m, int n, int k,
                        double *A, int lda, double *B, int ldb, double *C, int ldc);

/* ---- Convolution -----------------------------------------------------------------------------
 *
 * With stride s and padding p. These arrays are row-major: B is the images (batchSize, h0, w0, d0),
 * A is the filters (d1, h1, w1, d0), and C is overwritten with (batchSize, height, width, d1). */

HMLP_API void sconv2d(int w0, int h0, int d0, int s, int p, int batchSize, float *B, int w1, int h1,
                      int d1, float *A, float *C);
HMLP_API void dconv2d(int w0, int h0, int d0, int s, int p, int batchSize, double *B, int w1,
                      int h1, int d1, double *A, double *C);
HMLP_API void sconv2d_ref(int w0, int h0, int d0, int s, int p, int batchSize, float *B, int w1,
                          int h1, int d1, float *A, float *C);
HMLP_API void dconv2d_ref(int w0, int h0, int d0, int s, int p, int batchSize, double *B, int w1,
                          int h1, int d1, double *A, double *C);

/* ---- Point sets ------------------------------------------------------------------------------
 *
 * Point t of A is its k values from A[t * k], and A2[t] is its squared norm. A call takes the m
 * points that amap lists, and the n of B that bmap lists. A NULL map lists 0, 1, 2 and so on. */

/* With d2 the squared distance of points a and b: */
typedef enum {
    GAUSSIAN,               /* exp(scal d2) */
    SIGMOID,                /* tanh(scal a.b + cons) */
    POLYNOMIAL,             /* (scal a.b + cons)^powe */
    LAPLACE,                /* Laplace's fundamental solution for k >= 3; 0 if d2 < 1e-15 */
    GAUSSIAN_VAR_BANDWIDTH, /* exp(-hi hj d2 / 2) */
    TANH,                   /* as SIGMOID */
    QUARTIC,                /* (15/16) (1 - d2)^2 if d2 < 1 */
    MULTIQUADRATIC,         /* d2 + cons */
    EPANECHNIKOV,           /* (3/4) (1 - d2) if d2 < 1 */
    USER_DEFINED            /* user_function(a, b, k), on the calling thread */
} kernel_type;

template <typename T>
struct kernel_s {
    kernel_type type = GAUSSIAN;
    T scal = 1;
    T cons = 0;
    T powe = 1;
    T *hi = nullptr; /* indexed as A2 is */
    T *hj = nullptr; /* indexed as B2 is */
    std::function<T(const T *a, const T *b, int k)> user_function;
};

/* u[umap[i]] += the sum over j of K(a_i, b_j) w[wmap[j]] */
HMLP_API void gsks(kernel_s<double> *kernel, int m, int n, int k, double *u, int *umap, double *A,
                   double *A2, int *amap, double *B, double *B2, int *bmap, double *w, int *wmap);
HMLP_API void gsks(kernel_s<float> *kernel, int m, int n, int k, float *u, int *umap, float *A,
                   float *A2, int *amap, float *B, float *B2, int *bmap, float *w, int *wmap);
HMLP_API void dgsks(kernel_s<double> *kernel, int m, int n, int k, double *u, int *umap, double *A,
                    double *A2, int *amap, double *B, double *B2, int *bmap, double *w, int *wmap);
HMLP_API void sgsks(kernel_s<float> *kernel, int m, int n, int k, float *u, int *umap, float *A,
                    float *A2, int *amap, float *B, float *B2, int *bmap, float *w, int *wmap);
HMLP_API void dgsks_ref(kernel_s<double> *kernel, int m, int n, int k, double *u, int *umap,
                        double *A, double *A2, int *amap, double *B, double *B2, int *bmap,
                        double *w, int *wmap);

/* A holds the queries. The r entries from D[i * r] and I[i * r] are query i's max-heap of squared
 * distances and their entries of bmap. The call adds to it: start it at 1.79e308 and -1. */
HMLP_API void dgsknn(int m, int n, int k, int r, double *A, double *A2, int *amap, double *B,
                     double *B2, int *bmap, double *D, int *I);
HMLP_API void gsknn(int m, int n, int k, int r, double *A, double *A2, int *amap, double *B,
                    double *B2, int *bmap, double *D, int *I);

/* The sides are swapped: B holds the queries, and the n heaps take entries of amap. */
HMLP_API void dgsknn_ref(int m, int n, int k, int r, double *A, double *A2, int *amap, double *B,
                         double *B2, int *bmap, double *D, int *I);

#ifdef HMLP_USE_CUDA
#include "hmlp/cuda.h"
#endif

#endif
