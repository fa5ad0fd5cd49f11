/* What the tests of hmlp.h share. Values are in [0, 0.1), as in HMLP's own drivers. */
#ifndef KW_TESTS_HMLP_SUPPORT_H
#define KW_TESTS_HMLP_SUPPORT_H

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "hmlp.h"

extern "C" { /* last, as cmocka's macros clash with the standard headers */
#include "support/harness.h"
}

inline random_state generator = {1};

constexpr hmlpOperation_t OPERATIONS[] = {HMLP_OP_N, HMLP_OP_T};

template <typename T = double>
vector<T> random_values(int64_t count, double low = 0, double high = 0.1) {
    vector<T> values(count);
    for (T &value : values)
        value = static_cast<T>(low + (high - low) * random_uniform(&generator));
    return values;
}

/* A batch of op(X), stored with `padding` spare elements after each column and each item. */
template <typename T>
struct matrix {
    hmlpOperation_t op;
    int rows, columns, ld, step;
    vector<T> values;

    matrix(hmlpOperation_t operation, int m, int n, int padding = 0, int batch = 1)
        : op(operation), rows(m), columns(n), ld((op == HMLP_OP_N ? m : n) + padding),
          step(ld * (op == HMLP_OP_N ? n : m) + padding),
          values(random_values<T>(int64_t{step} * batch)) {}

    T *data() {
        return values.data();
    }

    int64_t place(int64_t i, int64_t j, int64_t item = 0) const {
        return item * step + (op == HMLP_OP_N ? i + j * ld : j + i * ld);
    }

    double operator()(int64_t i, int64_t j, int64_t item = 0) const {
        return values[place(i, j, item)];
    }
};

template <typename T>
double product_at(const matrix<T> &a, const matrix<T> &b, int i, int j, int item = 0) {
    double sum = 0;
    for (int p = 0; p < a.columns; p++)
        sum += a(i, p, item) * b(p, j, item);
    return sum;
}

inline void expect_near(double found, double expected, double tolerance) {
    if (!(fabs(found - expected) <= tolerance))
        fail_msg("found %.17g, but expected %.17g within %g", found, expected, tolerance);
}

/* Element by element, each relative to its own size. */
template <typename T>
void expect_all_near(const vector<T> &found, const vector<T> &expected, double tolerance) {
    assert_int_equal(found.size(), expected.size());
    for (size_t i = 0; i < found.size(); i++)
        expect_near(found[i], expected[i], tolerance * fabs(expected[i]));
}

template <typename Call>
void expect_refusal(const char *words, Call call) {
    bool refused = false;
    try {
        call();
    } catch (const runtime_error &error) {
        refused = strstr(error.what(), words) != nullptr;
        if (!refused) print_error("%s\n", error.what());
    }
    if (!refused) fail_msg("expected a failure with \"%s\"", words);
}

#endif
