/* Neighbours and kernel sums, against plain loops. */
#include <numeric>

#include "hmlp/support.h"

namespace {

constexpr double FAR = 1.79e308;

template <typename T = double>
struct points {
    int k;
    vector<T> values, norms;

    points(int count, int dimensions) : k(dimensions), values(random_values<T>(count * k)) {
        measure();
    }

    template <typename Other>
    explicit points(const points<Other> &other)
        : k(other.k), values(other.values.begin(), other.values.end()) {
        measure();
    }

    void measure() {
        norms.clear();
        for (auto point = values.begin(); point != values.end(); point += k)
            norms.push_back(inner_product(point, point + k, point, T{0}));
    }
};

vector<int> run_of(int first, int count, int step = 1) {
    vector<int> map(count);
    for (int i = 0; i < count; i++)
        map[i] = first + i * step;
    return map;
}

/* With repeats. */
vector<int> drawn(int count, int limit) {
    vector<int> map(count);
    for (int &row : map)
        row = static_cast<int>(random_below(&generator, limit));
    return map;
}

int size_of(const vector<int> &map) {
    return static_cast<int>(map.size());
}

/* ---- Neighbours ---- */

struct heaps {
    int r;
    vector<double> D;
    vector<int> I;

    heaps(int count, int size) : r(size), D(count * r, FAR), I(count * r, -1) {}

    vector<pair<double, int>> sorted(int query) const {
        const auto keys = D.begin() + query * r;
        assert_true(is_heap(keys, keys + r));
        vector<pair<double, int>> entries(r);
        for (int i = 0; i < r; i++)
            entries[i] = {keys[i], I[query * r + i]};
        sort(entries.begin(), entries.end());
        return entries;
    }
};

/* Makes a call for each map of references. The loops take every `step`th query. */
void check_search(decltype(dgsknn) call, points<> &a, vector<int> amap, points<> &b,
                  const vector<vector<int>> &bmaps, int r, int step = 1) {
    vector<int> sample;
    for (size_t i = 0; i < amap.size(); i += step)
        sample.push_back(amap[i]);
    heaps found(size_of(amap), r), expected(size_of(sample), r);
    for (vector<int> bmap : bmaps) {
        call(size_of(amap), size_of(bmap), a.k, r, a.values.data(), a.norms.data(), amap.data(),
             b.values.data(), b.norms.data(), bmap.data(), found.D.data(), found.I.data());
        dgsknn_ref(size_of(bmap), size_of(sample), a.k, r, b.values.data(), b.norms.data(),
                   bmap.data(), a.values.data(), a.norms.data(), sample.data(), expected.D.data(),
                   expected.I.data());
    }
    for (int i = 0; i < size_of(sample); i++) {
        const auto ours = found.sorted(i * step), theirs = expected.sorted(i);
        for (int rank = 0; rank < r; rank++) {
            expect_near(ours[rank].first, theirs[rank].first, 1e-13);
            assert_int_equal(ours[rank].second, theirs[rank].second);
        }
    }
}

/* ---- Sums ---- */

template <typename T>
struct problem {
    points<T> a, b;
    vector<T> w, hi, hj;
    vector<int> umap, amap, bmap, wmap;

    /* `scal` and `cons` are those of HMLP's drivers. */
    kernel_s<T> kernel(kernel_type type) {
        kernel_s<T> made;
        made.type = type;
        made.scal = type == GAUSSIAN ? -0.5 : 0.1F;
        made.cons = type == MULTIQUADRATIC ? 1 : 0.1F;
        made.powe = 4;
        made.hi = hi.data();
        made.hj = hj.data();
        made.user_function = [](const T *x, const T *y, int k) { return x[0] + 2 * y[k - 1]; };
        return made;
    }

    template <typename Call>
    vector<T> sums(Call call, kernel_type type) {
        kernel_s<T> chosen = kernel(type);
        vector<T> u(a.norms.size(), 1);
        call(&chosen, size_of(amap), size_of(bmap), a.k, u.data(), umap.data(), a.values.data(),
             a.norms.data(), amap.data(), b.values.data(), b.norms.data(), bmap.data(), w.data(),
             wmap.data());
        return u;
    }

    template <typename Other>
    problem<Other> as() const {
        return {points<Other>(a),
                points<Other>(b),
                {w.begin(), w.end()},
                {hi.begin(), hi.end()},
                {hj.begin(), hj.end()},
                umap,
                amap,
                bmap,
                wmap};
    }
};

template <typename T>
using sum_call = void (*)(kernel_s<T> *, int, int, int, T *, int *, T *, T *, int *, T *, T *,
                          int *, T *, int *);

problem<float> problem_of(int m, int n, int k) {
    return {points<float>(m, k),
            points<float>(n, k),
            random_values<float>(n),
            random_values<float>(m, 0.5, 2),
            random_values<float>(n, 0.5, 2),
            run_of(0, m),
            run_of(0, m),
            run_of(0, n),
            run_of(0, n)};
}

/* The loops take every `step`th target. */
void check_sums(problem<float> single, kernel_type type, int step = 1) {
    problem<double> all = single.as<double>(), some = all;
    if (step > 1) some.umap = some.amap = run_of(0, size_of(all.amap) / step, step);
    const vector<double> expected = some.sums(dgsks_ref, type), found = all.sums(dgsks, type);
    assert_true(all.sums(sum_call<double>(gsks), type) == found);
    const vector<float> rough = single.sums(sgsks, type);
    assert_true(single.sums(sum_call<float>(gsks), type) == rough);
    /* LAPLACE's power magnifies rounding, and the loops' distances have lost digits. */
    const double slack = type == LAPLACE ? 100 : 1;
    for (size_t i = 0; i < found.size(); i += step) {
        expect_near(found[i], expected[i], slack * 1e-13 * expected[i]);
        if (isfinite(static_cast<float>(expected[i])))
            expect_near(rough[i], expected[i], slack * 2e-6 * expected[i]);
    }
}

void neighbours_match_loops(void **) {
    for (const int k : {1, 5, 40}) {
        points<> a(90, k), b(700, k);
        check_search(dgsknn, a, run_of(0, 90), b, {run_of(0, 700)}, 16);
        check_search(gsknn, a, drawn(50, 90), b, {drawn(300, 700)}, 7);
        check_search(dgsknn, a, run_of(5, 3), b, {run_of(9, 4)}, 6);        /* presets remain */
        check_search(dgsknn, a, run_of(0, 90), a, {run_of(89, 90, -1)}, 1); /* each finds itself */
        check_search(dgsknn, a, run_of(0, 90), b,
                     {run_of(0, 3), run_of(3, 5), run_of(8, 346, 2), run_of(9, 346, 2)}, 10);
    }
}

void sums_match_loops(void **) {
    for (const int k : {3, 4, 13, 40}) {
        problem<float> each = problem_of(60, 150, k);
        for (int type = GAUSSIAN; type <= USER_DEFINED; type++)
            check_sums(each, static_cast<kernel_type>(type));
        each.umap = drawn(35, 60);
        each.amap = drawn(35, 60);
        each.bmap = drawn(200, 150);
        each.wmap = drawn(200, 150);
        check_sums(each, GAUSSIAN_VAR_BANDWIDTH);
        check_sums(each, USER_DEFINED);
    }
}

/* One target; sources at squared distances 0, 1/4 and 4, with products 1, 1 and -1. */
void kernels_have_their_values(void **) {
    double a[] = {1, 0, 0}, a2 = 1, b[] = {1, 0, 0, 1, 0.5, 0, -1, 0, 0}, b2[] = {1, 1.25, 1};
    double w[] = {1, 10, 100}, hi = 2, hj[] = {1, 4, 0.25};
    const pair<kernel_type, double> cases[] = {{GAUSSIAN, 1 + 10 * exp(0.5) + 100 * exp(8)},
                                               {SIGMOID, 11 * tanh(5) + 100 * tanh(1)},
                                               {POLYNOMIAL, 11 * pow(5, 2.5) + 100},
                                               {LAPLACE, (10 / 0.5 + 100 / 2.0) / (4 * M_PI)},
                                               {GAUSSIAN_VAR_BANDWIDTH, 1 + 110 * exp(-1)},
                                               {TANH, 11 * tanh(5) + 100 * tanh(1)},
                                               {QUARTIC, 15.0 / 16 * (1 + 10 * 0.75 * 0.75)},
                                               {MULTIQUADRATIC, 3 + 32.5 + 700},
                                               {EPANECHNIKOV, 0.75 * 8.5}};
    for (const auto &[type, expected] : cases)
        for (const sum_call<double> call : {dgsks, dgsks_ref}) {
            kernel_s<double> kernel = {type, 2, 3, 2.5, &hi, hj, nullptr};
            double u = 1000;
            call(&kernel, 1, 3, 3, &u, nullptr, a, &a2, nullptr, b, b2, nullptr, w, nullptr);
            expect_near(u, 1000 + expected, 1e-15 * u);
        }
}

[[maybe_unused]] void points_on_the_drivers_shapes(void **) {
    for (const int k : {4, 469}) {
        points<> a(4096, k), b(4096, k);
        check_search(k == 4 ? gsknn : dgsknn, a, run_of(0, 4096), b, {run_of(0, 4096)}, 128, 37);
    }
    for (int type = GAUSSIAN; type <= EPANECHNIKOV; type++)
        check_sums(problem_of(4096, 576, 64), static_cast<kernel_type>(type), 32);
    check_sums(problem_of(4096, 576, 498), GAUSSIAN, 32);
}

void no_points_write_nothing(void **) {
    kernel_s<double> kernel;
    double x = 1, out = 7;
    int index = 7;
    for (int zero = 0; zero < 3; zero++) {
        const int m = zero != 0, n = zero != 1, k = zero != 2;
        for (const auto call : {dgsknn, dgsknn_ref})
            call(m, n, k, 1, &x, &x, nullptr, &x, &x, nullptr, &out, &index);
        for (const sum_call<double> call : {dgsks, dgsks_ref})
            call(&kernel, m, n, k, &out, nullptr, &x, &x, nullptr, &x, &x, nullptr, &x, nullptr);
    }
    assert_true(out == 7 && index == 7);
}

void bad_points_are_refused(void **) {
    problem<double> flat = problem_of(4, 4, 2).as<double>();
    expect_refusal("dgsks: k is 2, but LAPLACE", [&] { flat.sums(dgsks, LAPLACE); });
    expect_refusal("no kernel of type 10", [&] { flat.sums(dgsks, static_cast<kernel_type>(10)); });
    flat.hi = vector<double>();
    expect_refusal("hi and hj", [&] { flat.sums(dgsks, GAUSSIAN_VAR_BANDWIDTH); });
    flat.wmap[2] = -3;
    expect_refusal("wmap holds -3", [&] { flat.sums(dgsks_ref, GAUSSIAN); });
    expect_refusal("amap holds -1", [&] { check_search(dgsknn, flat.a, {-1}, flat.b, {{0}}, 1); });
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(neighbours_match_loops),       cmocka_unit_test(sums_match_loops),
        cmocka_unit_test(kernels_have_their_values),    cmocka_unit_test(no_points_write_nothing),
        cmocka_unit_test(bad_points_are_refused),
#ifndef KW_SMALL_SHAPES_ONLY
        cmocka_unit_test(points_on_the_drivers_shapes),
#endif
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
