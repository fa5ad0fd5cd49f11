#include "products.h"

namespace hmlp_detail {
namespace {

/* One side of kw_gemm: the whole batch, or an item's form and a list of addresses. */
struct operand {
    tensor form, addresses;
    int64_t element, begin, end; /* in bytes; without a list, the items lie from begin to end */
};

operand operand_of(const call &work, kw_type type, const matrices &x, int64_t batch, int64_t rows,
                   int64_t columns) {
    const int64_t element = type == KW_F32 ? sizeof(float) : sizeof(double);
    if (x.list)
        return {work.wrap(type, x.list, {rows, columns}, {row_stride(x), column_stride(x)}),
                work.wrap(KW_I64, x.list, {batch}), element, 0, 0};
    const auto first = reinterpret_cast<intptr_t>(x.first);
    const int64_t last = first + (batch - 1) * x.step * element;
    return {
        work.wrap(type, x.first, {batch, rows, columns}, {x.step, row_stride(x), column_stride(x)}),
        nullptr, element, std::min<int64_t>(first, last),
        std::max<int64_t>(first, last) + span(x, rows, columns) * element};
}

bool interleave(const operand &x, const operand &y) {
    return x.begin < y.end && y.begin < x.end;
}

/* kw_gemm refuses a result that lies among its inputs, as a block of their own matrix does. It
 * takes a list of addresses on trust. */
void list_items(const call &work, const matrices &c, sizes size, operand &result) {
    std::vector<int64_t> addresses(static_cast<size_t>(size.batch));
    for (int64_t item = 0; item < size.batch; item++)
        addresses[item] = reinterpret_cast<intptr_t>(c.first) + item * c.step * result.element;
    result.addresses = work.create(KW_I64, {size.batch});
    work.check(kw_array_write(result.addresses.get(), KW_I64, addresses.data(), size.batch));
    result.form = work.wrap(kw_array_type(result.form.get()), c.first, {size.m, size.n}, {1, c.ld});
}

template <typename T>
void multiply_on_host(const char *name, product kind, hmlpOperation_t transA,
                      hmlpOperation_t transB, sizes size, T *A, int lda, T *B, int ldb, T *C,
                      int ldc) {
    if (!has_work(name, {size.m, size.n, size.k})) return;
    queue_product(call(name), type_of<T>, kind, size, spaced(A, lda, 0, transA),
                  spaced(B, ldb, 0, transB), spaced(C, ldc, 0));
}

} // namespace

void check_leading(const char *name, const char *what, const matrices &x, int rows, int columns) {
    if (x.operation != HMLP_OP_N) std::swap(rows, columns);
    if (columns > 1 && x.ld < rows)
        fail(name, what + (" is " + std::to_string(x.ld)) + ", but a column has " +
                       std::to_string(rows) + " elements");
}

void queue_product(const call &work, kw_type type, product kind, sizes size, const matrices &a,
                   const matrices &b, const matrices &c) {
    check_leading(work.name, "lda", a, size.m, size.k);
    check_leading(work.name, "ldb", b, size.k, size.n);
    check_leading(work.name, "ldc", c, size.m, size.n);
    const operand left = operand_of(work, type, a, size.batch, size.m, size.k);
    const operand right = operand_of(work, type, b, size.batch, size.k, size.n);
    operand result =
        operand_of(work, kind == product::to_floats ? KW_F32 : type, c, size.batch, size.m, size.n);
    if (interleave(result, left) || interleave(result, right)) list_items(work, c, size, result);

    kw_gemm_options options;
    kw_gemm_options_init(&options, sizeof options);
    options.beta = options.strassen = kind == product::strassen;
    options.a_addresses = left.addresses.get();
    options.b_addresses = right.addresses.get();
    options.c_addresses = result.addresses.get();
    work.check(
        kw_gemm(work.context(), left.form.get(), right.form.get(), &options, result.form.get()));
    work.finish(result.form);
}

} // namespace hmlp_detail

using namespace hmlp_detail;

void gkmx_sfma(hmlpOperation_t transA, hmlpOperation_t transB, int m, int n, int k, float *A,
               int lda, float *B, int ldb, float *C, int ldc) {
    multiply_on_host(__func__, product::plain, transA, transB, {m, n, k, 1}, A, lda, B, ldb, C,
                     ldc);
}

void gkmx_dfma(hmlpOperation_t transA, hmlpOperation_t transB, int m, int n, int k, double *A,
               int lda, double *B, int ldb, double *C, int ldc) {
    multiply_on_host(__func__, product::plain, transA, transB, {m, n, k, 1}, A, lda, B, ldb, C,
                     ldc);
}

void gkmx_dfma_simple(hmlpOperation_t transA, hmlpOperation_t transB, int m, int n, int k,
                      double *A, int lda, double *B, int ldb, double *C, int ldc) {
    multiply_on_host(__func__, product::plain, transA, transB, {m, n, k, 1}, A, lda, B, ldb, C,
                     ldc);
}

void dstrassen(hmlpOperation_t transA, hmlpOperation_t transB, int m, int n, int k, double *A,
               int lda, double *B, int ldb, double *C, int ldc) {
    multiply_on_host(__func__, product::strassen, transA, transB, {m, n, k, 1}, A, lda, B, ldb, C,
                     ldc);
}
