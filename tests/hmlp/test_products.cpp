/* Products and convolutions, against plain loops. */
#include "hmlp/support.h"

namespace {

template <typename T>
using product_call = void (*)(hmlpOperation_t, hmlpOperation_t, int, int, int, T *, int, T *, int,
                              T *, int);

struct shape {
    int m, n, k;
};

/* The padding must stay as it is. */
template <typename T>
void check_each_element(product_call<T> call, bool accumulates, double tolerance) {
    for (const shape size : {shape{1, 1, 1}, {7, 1, 3}, {1, 9, 2}, {33, 18, 21}, {64, 131, 50}})
        for (const hmlpOperation_t transA : OPERATIONS)
            for (const hmlpOperation_t transB : OPERATIONS) {
                matrix<T> a(transA, size.m, size.k, 3), b(transB, size.k, size.n, 1);
                matrix<T> c(HMLP_OP_N, size.m, size.n, 2);
                vector<T> expected = c.values;
                for (int i = 0; i < size.m; i++)
                    for (int j = 0; j < size.n; j++)
                        expected[c.place(i, j)] = accumulates * c(i, j) + product_at(a, b, i, j);
                call(transA, transB, size.m, size.n, size.k, a.data(), a.ld, b.data(), b.ld,
                     c.data(), c.ld);
                expect_all_near(c.values, expected, tolerance);
            }
}

template <typename T>
vector<double> times(const matrix<T> &x, const vector<double> &weights) {
    vector<double> sums(x.rows);
    for (int j = 0; j < x.columns; j++)
        for (int i = 0; i < x.rows; i++)
            sums[i] += x(i, j) * weights[j];
    return sums;
}

/* C w = A (B w) for random w, which takes in every element at the cost of a few passes. */
template <typename T>
void check_large(product_call<T> call, hmlpOperation_t transA, hmlpOperation_t transB, shape size,
                 matrix<T> &c, bool accumulates, double tolerance) {
    matrix<T> a(transA, size.m, size.k), b(transB, size.k, size.n);
    const vector<double> weights = random_values(size.n, 0.5, 1);
    vector<double> expected = times(a, times(b, weights));
    const vector<double> before = accumulates ? times(c, weights) : vector<double>(size.m);
    for (int i = 0; i < size.m; i++)
        expected[i] += before[i];
    call(transA, transB, size.m, size.n, size.k, a.data(), a.ld, b.data(), b.ld, c.data(), c.ld);
    expect_all_near(times(c, weights), expected, tolerance);
}

template <typename T>
void check_gkmx_shapes(product_call<T> call, double tolerance) {
    matrix<T> c(HMLP_OP_N, 2047, 2047);
    for (const hmlpOperation_t transA : OPERATIONS)
        for (const hmlpOperation_t transB : OPERATIONS)
            check_large(call, transA, transB, {2047, 2047, transA == transB ? 4 : 252}, c, false,
                        tolerance);
    check_large(call, HMLP_OP_N, HMLP_OP_N, {2047, 2047, 2047}, c, false, tolerance);
}

void check_pooling(hmlpOperation_t transA, hmlpOperation_t transB, shape size) {
    matrix<double> a(transA, size.m, size.k, 1), b(transB, size.k, size.n, 2);
    a.values = random_values(a.step, -1, 1);
    matrix<double> c(HMLP_OP_N, size.m, size.n, 3);
    vector<double> expected = c.values;
    for (int i = 0; i < size.m; i++)
        for (int j = 0; j < size.n; j++) {
            double &largest = expected[c.place(i, j / 4)];
            largest = max(j % 4 ? largest : 0, product_at(a, b, i, j));
        }
    gkmx_dconv_relu_pool(transA, transB, size.m, size.n, size.k, a.data(), a.ld, b.data(), b.ld,
                         c.data(), c.ld);
    for (size_t i = 0; i < expected.size(); i++)
        expect_near(c.values[i], expected[i], 1e-13);
}

template <typename T>
using conv_call = void (*)(int, int, int, int, int, int, T *, int, int, int, T *, T *);

struct layer {
    int w0, h0, d0, s, p, batch, w1, h1, d1;
};

template <typename T>
vector<T> convolved(conv_call<T> call, layer x, vector<T> &images, vector<T> &filters) {
    const int64_t pixels =
        ((x.w0 - x.w1 + 2 * x.p) / x.s + 1) * ((x.h0 - x.h1 + 2 * x.p) / x.s + 1);
    vector<T> out(pixels * x.batch * x.d1, -1);
    call(x.w0, x.h0, x.d0, x.s, x.p, x.batch, images.data(), x.w1, x.h1, x.d1, filters.data(),
         out.data());
    return out;
}

/* Mixes the rows, or the columns, of a row-major matrix into one. */
template <typename T>
vector<T> mixed(const vector<T> &values, const vector<double> &weights, bool rows) {
    const size_t count = weights.size(), length = values.size() / count;
    vector<T> sums(length);
    for (size_t i = 0; i < length; i++) {
        double sum = 0;
        for (size_t f = 0; f < count; f++)
            sum += weights[f] * values[rows ? f * length + i : i * count + f];
        sums[i] = static_cast<T>(sum);
    }
    return sums;
}

/* With `by_mixing`, the loops take only a random mix of the filters, which must give that mix of
 * the results. */
template <typename T>
void check_layer(conv_call<T> call, conv_call<T> loops, layer x, bool by_mixing, double tolerance) {
    vector<T> images = random_values<T>(x.batch * x.h0 * x.w0 * x.d0);
    vector<T> filters = random_values<T>(x.d1 * x.h1 * x.w1 * x.d0);
    vector<T> found = convolved(call, x, images, filters);
    if (by_mixing) {
        const vector<double> weights = random_values(x.d1, 0.5, 1);
        found = mixed(found, weights, false);
        filters = mixed(filters, weights, true);
        x.d1 = 1;
    }
    expect_all_near(found, convolved(loops, x, images, filters), tolerance);
}

void check_layers(initializer_list<layer> layers, bool by_mixing) {
    for (const layer &each : layers) {
        check_layer<double>(dconv2d, dconv2d_ref, each, by_mixing, 1e-13);
        check_layer<float>(sconv2d, sconv2d_ref, each, by_mixing, 1e-5);
    }
}

void products_match_loops(void **) {
    check_each_element<float>(gkmx_sfma, false, 1e-5);
    check_each_element<double>(gkmx_dfma, false, 1e-13);
    check_each_element<double>(gkmx_dfma_simple, false, 1e-13);
    check_each_element<double>(dstrassen, true, 1e-13);
}

void a_product_may_update_a_block_of_its_own_matrix(void **) {
    matrix<double> whole(HMLP_OP_N, 50, 50);
    vector<double> expected = whole.values;
    for (int i = 10; i < 50; i++)
        for (int j = 10; j < 50; j++)
            for (int p = 0; p < 10; p++)
                expected[whole.place(i, j)] += whole(i, p) * whole(p, j);
    double *x = whole.data();
    dstrassen(HMLP_OP_N, HMLP_OP_N, 40, 40, 10, x + 10, 50, x + 500, 50, x + 510, 50);
    expect_all_near(whole.values, expected, 1e-13);
}

void pooling_matches_loops(void **) {
    for (const shape size : {shape{1, 1, 1}, {5, 3, 2}, {9, 4, 7}, {37, 70, 19}, {16, 64, 40}})
        for (const hmlpOperation_t transA : OPERATIONS)
            for (const hmlpOperation_t transB : OPERATIONS)
                check_pooling(transA, transB, size);
}

void convolutions_match_loops(void **) {
    /* Two filters, one wide and one tall, on the 3 x 2 image 1 2 3 / 4 5 6. */
    vector<double> image = {1, 2, 3, 4, 5, 6}, filters = {1, 10, 100, 1000};
    assert_true(convolved<double>(dconv2d_ref, {3, 2, 1, 1, 0, 1, 2, 1, 2}, image, filters) ==
                (vector<double>{21, 2100, 32, 3200, 54, 5400, 65, 6500}));
    check_layers(
        {{1, 1, 1, 1, 0, 1, 1, 1, 1}, {9, 6, 3, 2, 1, 2, 3, 2, 5}, {4, 11, 17, 3, 4, 3, 5, 7, 19}},
        false);
}

[[maybe_unused]] void products_on_the_drivers_shapes(void **) {
    check_gkmx_shapes<float>(gkmx_sfma, 1e-6);
    check_gkmx_shapes<double>(gkmx_dfma, 1e-13);
    check_gkmx_shapes<double>(gkmx_dfma_simple, 1e-13);
    matrix<double> c(HMLP_OP_N, 4096, 4096);
    for (const int k : {64, 480})
        check_large<double>(dstrassen, HMLP_OP_N, HMLP_OP_N, {4096, 4096, k}, c, true, 1e-13);
    check_pooling(HMLP_OP_T, HMLP_OP_N, {2047, 2047, 35});
}

[[maybe_unused]] void convolutions_on_the_drivers_shapes(void **) {
    check_layers({{225, 225, 3, 4, 3, 32, 11, 11, 96}, /* AlexNet's */
                  {27, 27, 96, 1, 2, 32, 5, 5, 256},
                  {13, 13, 256, 1, 1, 32, 3, 3, 384},
                  {13, 13, 384, 1, 1, 32, 3, 3, 384},
                  {13, 13, 384, 1, 1, 32, 3, 3, 256}},
                 true);
}

void products_of_nothing_write_nothing(void **) {
    double x = 2, c = 7;
    for (const shape size : {shape{0, 1, 1}, {1, 0, 1}, {1, 1, 0}})
        for (const product_call<double> call :
             {gkmx_dfma, gkmx_dfma_simple, gkmx_dconv_relu_pool, product_call<double>(dstrassen)})
            call(HMLP_OP_N, HMLP_OP_N, size.m, size.n, size.k, &x, 1, &x, 1, &c, 1);
    for (const conv_call<double> call : {dconv2d, dconv2d_ref}) {
        call(1, 1, 0, 1, 0, 1, &x, 1, 1, 1, &x, &c);
        call(1, 1, 1, 2, 0, 1, &x, 2, 1, 1, &x, &c); /* the filter is wider than the image */
    }
    assert_true(c == 7);
}

void bad_products_are_refused(void **) {
    double x[4] = {}, c[4] = {7, 7, 7, 7};
    const hmlpOperation_t N = HMLP_OP_N;
    expect_refusal("gkmx_dfma: a size is -1", [&] { gkmx_dfma(N, N, 2, -1, 2, x, 2, x, 2, c, 2); });
    expect_refusal("ldc is 1, but a column has 2",
                   [&] { dstrassen(N, N, 2, 2, 2, x, 2, x, 2, c, 1); });
    expect_refusal("is NULL", [&] { gkmx_dfma(N, N, 2, 2, 2, nullptr, 2, x, 2, c, 2); });
    expect_refusal("the stride is 0", [&] { dconv2d(1, 1, 1, 0, 0, 1, x, 1, 1, 1, x, c); });
    assert_true(count(c, c + 4, 7) == 4);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(products_match_loops),
        cmocka_unit_test(a_product_may_update_a_block_of_its_own_matrix),
        cmocka_unit_test(pooling_matches_loops),
        cmocka_unit_test(convolutions_match_loops),
        cmocka_unit_test(products_of_nothing_write_nothing),
        cmocka_unit_test(bad_products_are_refused),
#ifndef KW_SMALL_SHAPES_ONLY
        cmocka_unit_test(products_on_the_drivers_shapes),
        cmocka_unit_test(convolutions_on_the_drivers_shapes),
#endif
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
