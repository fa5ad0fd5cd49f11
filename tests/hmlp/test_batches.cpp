/* The CUDA block, against plain loops: on a GPU, or with no_gpu/ in the toolkit's place. */
#include <atomic>
#include <chrono>
#include <thread>

#include "hmlp/support.h"

namespace {

using nearest = thrust::pair<double, int>;

struct shape {
    int m, n, k, batch;
};

constexpr shape SHAPES[] = {
    {1, 1, 1, 1}, {5, 1, 3, 2}, {33, 18, 21, 7}, {130, 67, 70, 3}, {8, 5, 4, 900}};

void require(cudaError_t error) {
    if (error) fail_msg("%s", cudaGetErrorString(error));
}

[[maybe_unused]] bool has_gpu() {
    kw_context *context = nullptr;
    const bool opened = kw_context_create("cuda", nullptr, &context, nullptr, 0) == KW_OK;
    kw_context_destroy(context);
    return opened;
}

/* A stream, and memory that goes with it. Each test has its own, so streams come and go. */
struct gpu {
    cudaStream_t stream = nullptr;
    vector<void *> blocks;

    gpu() {
#ifndef KW_NO_GPU
        static const bool present = has_gpu();
        if (!present) skip();
#endif
        require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    }

    ~gpu() {
        cudaStreamDestroy(stream);
        for (void *block : blocks)
            cudaFree(block);
    }

    template <typename T>
    T *put(const vector<T> &values) {
        void *block = nullptr;
        const size_t bytes = values.size() * sizeof(T); /* NOLINT(bugprone-sizeof-expression) */
        require(cudaMalloc(&block, bytes));
        blocks.push_back(block);
        require(cudaMemcpyAsync(block, values.data(), bytes, cudaMemcpyDefault, stream));
        require(cudaStreamSynchronize(stream));
        return static_cast<T *>(block);
    }

    /* The list goes backwards, so that no stride could stand in for it. */
    template <typename T>
    T **list(T *first, int64_t step, int batch) {
        vector<T *> addresses(batch);
        for (int item = 0; item < batch; item++)
            addresses[item] = first + (batch - 1 - item) * step;
        return put(addresses);
    }

    template <typename T>
    vector<T> get(const T *block, size_t count) const {
        vector<T> values(count);
        require(cudaMemcpyAsync(static_cast<void *>(values.data()), block, count * sizeof(T),
                                cudaMemcpyDefault, stream));
        require(cudaStreamSynchronize(stream));
        return values;
    }
};

template <typename Check>
void on_each_form(Check check) {
    for (const shape size : SHAPES)
        for (const hmlpOperation_t transA : OPERATIONS)
            for (const hmlpOperation_t transB : OPERATIONS)
                check(matrix<double>(transA, size.m, size.k, 3, size.batch),
                      matrix<double>(transB, size.k, size.n, 2, size.batch), size);
}

template <typename T>
vector<T> products(const matrix<double> &a, const matrix<double> &b, const matrix<T> &c, int batch,
                   bool accumulates) {
    vector<T> expected = c.values;
    for (int item = 0; item < batch; item++)
        for (int i = 0; i < c.rows; i++)
            for (int j = 0; j < c.columns; j++)
                expected[c.place(i, j, item)] =
                    accumulates * c(i, j, item) + product_at(a, b, i, j, item);
    return expected;
}

void check_products(const matrix<double> &a, const matrix<double> &b, shape size) {
    gpu device;
    const auto [m, n, k, batch] = size;
    const double *A = device.put(a.values), *B = device.put(b.values);
    const double **As = device.list(A, a.step, batch), **Bs = device.list(B, b.step, batch);
    const matrix<double> c(HMLP_OP_N, m, n, 1, batch);
    double *C[4];
    for (double *&each : C)
        each = device.put(c.values);
    gkmm_dfma(device.stream, a.op, b.op, m, n, k, A, a.ld, a.step, B, b.ld, b.step, C[0], c.ld,
              c.step, batch);
    gkmm_dfma(device.stream, a.op, b.op, m, n, k, As, a.ld, Bs, b.ld,
              device.list(C[1], c.step, batch), c.ld, batch);
    dstrassen(device.stream, a.op, b.op, m, n, k, A, a.ld, a.step, B, b.ld, b.step, C[2], c.ld,
              c.step, batch);
    dstrassen(device.stream, a.op, b.op, m, n, k, As, a.ld, Bs, b.ld,
              device.list(C[3], c.step, batch), c.ld, batch);
    const vector<double> expected[] = {products(a, b, c, batch, false),
                                       products(a, b, c, batch, true)};
    for (int form = 0; form < 4; form++)
        expect_all_near(device.get(C[form], c.values.size()), expected[form / 2], 1e-13);

    const matrix<float> rounded(HMLP_OP_N, m, n, 1, batch);
    float *F = device.put(rounded.values);
    gkmm_mixfma(device.stream, a.op, b.op, m, n, k, A, a.ld, a.step, B, b.ld, b.step, F, c.ld,
                c.step, batch);
    expect_all_near(device.get(F, c.values.size()), products(a, b, rounded, batch, false), 0x1p-23);
}

void products_match_loops(void **) {
    on_each_form(check_products);
}

/* Of the rows, or else the columns. */
vector<double> norms_of(const matrix<double> &x, int batch, bool rows) {
    const int count = rows ? x.rows : x.columns;
    vector<double> norms(count * batch);
    for (int item = 0; item < batch; item++)
        for (int i = 0; i < x.rows; i++)
            for (int j = 0; j < x.columns; j++)
                norms[item * count + (rows ? i : j)] += x(i, j, item) * x(i, j, item);
    return norms;
}

void norms_match_loops(void **) {
    on_each_form([](const matrix<double> &, const matrix<double> &x, shape size) {
        gpu device;
        const vector<double> expected = norms_of(x, size.batch, false);
        const double *X = device.put(x.values);
        double *norms = device.put(vector<double>(expected.size(), -1));
        dsq2nrm(x.op, size.k, size.n, device.list(norms, size.n, size.batch),
                device.list(X, x.step, size.batch), nullptr, x.ld, size.batch);
        require(cudaStreamSynchronize(nullptr));
        expect_all_near(device.get(norms, expected.size()), expected, 1e-14);
    });
}

void check_assignment(const matrix<double> &a, const matrix<double> &b, shape size) {
    gpu device;
    const auto [m, n, k, batch] = size;
    const vector<double> a2 = norms_of(a, batch, true), b2 = norms_of(b, batch, false);
    double **As = device.list(device.put(a.values), a.step, batch);
    double **Bs = device.list(device.put(b.values), b.step, batch);
    double **A2 = device.list(device.put(a2), m, batch),
           **B2 = device.list(device.put(b2), n, batch);
    const int step = m + 1; /* with a pair that must stay */
    nearest *C = device.put(vector<nearest>(step * batch, nearest(-7, -7)));
    nearest **Cs = device.list(C, step, batch);
    if (a.op == HMLP_OP_T && b.op == HMLP_OP_N)
        dkmeans(device.stream, m, n, k, As, A2, a.ld, Bs, B2, b.ld, Cs, m, batch);
    else
        gkrm_dkmeans(device.stream, a.op, b.op, m, n, k, As, A2, a.ld, Bs, B2, b.ld, Cs, m, batch);

    const vector<nearest> found = device.get(C, step * batch);
    for (int item = 0; item < batch; item++)
        for (int i = 0; i <= m; i++) {
            pair<double, int> best = i < m ? pair<double, int>(INFINITY, -1) : make_pair(-7.0, -7);
            for (int j = 0; j < n && i < m; j++) {
                const double d2 =
                    a2[item * m + i] + b2[item * n + j] - 2 * product_at(a, b, i, j, item);
                if (d2 < best.first) best = {d2, j};
            }
            const nearest ours = found[item * step + i];
            assert_int_equal(ours.second, best.second);
            if (ours.first != best.first) expect_near(ours.first, best.first, 1e-13);
        }
}

void assignments_match_loops(void **) {
    on_each_form(check_assignment);
}

void assignment_has_no_ceiling_and_takes_the_first_tie(void **) {
    matrix<double> points(HMLP_OP_T, 3, 1), centres(HMLP_OP_N, 1, 4);
    points.values = {1e6, -1, NAN};
    centres.values = {5, 0, 0, 5};
    check_assignment(points, centres, {3, 4, 1, 1});
}

void results_may_lie_between_the_inputs(void **) {
    gpu device;
    double *items = device.put(vector<double>{2, 3, 0, 4, 5, 0});
    gkmm_dfma(device.stream, HMLP_OP_N, HMLP_OP_N, 1, 1, 1, items, 1, 3, items + 1, 1, 3, items + 2,
              1, 3, 2);
    gkmm_dfma(device.stream, HMLP_OP_N, HMLP_OP_N, 1, 1, 0, items, 1, 3, items + 1, 1, 3, items + 2,
              1, 3, 2);
    assert_true(device.get(items, 6) == (vector<double>{2, 3, 6, 4, 5, 20}));
    expect_refusal("gkmm_dfma: c has stride 0", [&] {
        gkmm_dfma(device.stream, HMLP_OP_N, HMLP_OP_N, 1, 1, 1, items, 1, 1, items, 1, 1, items + 5,
                  1, 0, 2);
    });
}

#ifndef KW_NO_GPU
/* The stream is held up until the calls have returned, and only then gives them their input. */
void calls_keep_their_place_in_the_stream(void **) {
    gpu device;
    double *x = device.put(vector<double>{0, 0, 3, 0});
    nearest *pairs = device.put(vector<nearest>(1));
    double **point = device.list(x + 1, 0, 1), **zero = device.list(x + 3, 0, 1);
    nearest **result = device.list(pairs, 0, 1);
    const auto square_and_measure = [&] {
        gkmm_dfma(device.stream, HMLP_OP_N, HMLP_OP_N, 1, 1, 1, x, 1, 0, x, 1, 0, x + 1, 1, 0, 1);
        dkmeans(device.stream, 1, 1, 1, point, zero, 1, point, zero, 1, result, 1, 1);
    };
    square_and_measure(); /* loading a kernel may wait for the GPU */

    static atomic<bool> released, timed_out;
    const auto hold = [](void *) {
        for (int waited = 0; !released && !(timed_out = waited == 3000); waited++)
            this_thread::sleep_for(chrono::milliseconds(1));
    };
    require(cudaLaunchHostFunc(device.stream, hold, nullptr));
    require(cudaMemcpyAsync(x, x + 2, sizeof *x, cudaMemcpyDefault, device.stream));
    square_and_measure();
    released = true;
    assert_true(device.get(pairs, 1)[0].first == -2 * 9 * 9);
    assert_false(timed_out);
    assert_int_equal(hmlp_init(), HMLP_ERROR_SUCCESS);
    assert_int_equal(hmlp_run(), HMLP_ERROR_SUCCESS);
    assert_int_equal(hmlp_finalize(), HMLP_ERROR_SUCCESS);
}

void large_batches_match_loops(void **) {
    const gpu present;
    check_products({HMLP_OP_T, 512, 256, 0, 8}, {HMLP_OP_N, 256, 512, 0, 8}, {512, 512, 256, 8});
    /* This one takes two slices. */
    check_assignment({HMLP_OP_T, 4096, 64, 0, 140}, {HMLP_OP_N, 64, 32, 0, 140},
                     {4096, 32, 64, 140});
}
#endif

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(products_match_loops),
        cmocka_unit_test(norms_match_loops),
        cmocka_unit_test(assignments_match_loops),
        cmocka_unit_test(assignment_has_no_ceiling_and_takes_the_first_tie),
        cmocka_unit_test(results_may_lie_between_the_inputs),
#ifndef KW_NO_GPU
        cmocka_unit_test(calls_keep_their_place_in_the_stream),
        cmocka_unit_test(large_batches_match_loops),
#endif
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
