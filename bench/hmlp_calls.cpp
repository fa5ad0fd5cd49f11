/* What bench/hmlp.py times: hmlp's calls, the same work asked of Kernweld directly, and the loops
 * that the rivals run after a BLAS product. */
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "hmlp.h"
#include "kernweld.h"

namespace {

/* Points are rows of k values. The results are r for each of A's m points. */
struct workload {
    int m, n, k, r;
    double *A, *A2, *B, *B2, *w, *values;
    int *amap, *bmap, *heap_indices;
    int64_t *indices;
};

struct wrapped {
    kw_array *array = nullptr;

    wrapped(kw_context *context, kw_type type, void *data, initializer_list<int64_t> shape) {
        kw_array_wrap(context, type, static_cast<int32_t>(shape.size()), shape.begin(), nullptr,
                      data, 0, &array);
    }

    ~wrapped() {
        kw_array_destroy(array);
    }
};

void replace_root(double *keys, int *indices, int size, double key, int index) {
    int at = 0;
    for (int child = 1; child < size; at = child, child = 2 * at + 1) {
        child += child + 1 < size && keys[child + 1] > keys[child];
        if (keys[child] <= key) break;
        keys[at] = keys[child];
        indices[at] = indices[child];
    }
    keys[at] = key;
    indices[at] = index;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

void hmlp_search(const workload *x) {
    dgsknn(x->m, x->n, x->k, x->r, x->A, x->A2, x->amap, x->B, x->B2, x->bmap, x->values,
           x->heap_indices);
}

void hmlp_sum(const workload *x) {
    kernel_s<double> gaussian;
    gaussian.scal = -0.5;
    dgsks(&gaussian, x->m, x->n, x->k, x->values, x->amap, x->A, x->A2, x->amap, x->B, x->B2,
          x->bmap, x->w, x->bmap);
}

/* In these two, a failure leaves the results unwritten, which the caller checks. */
void direct_search(const workload *x, kw_context *context) {
    const wrapped a(context, KW_F64, x->A, {x->m, x->k}), b(context, KW_F64, x->B, {x->n, x->k});
    const wrapped distances(context, KW_F64, x->values, {x->m, x->r});
    const wrapped indices(context, KW_I64, x->indices, {x->m, x->r});
    kw_index_options options;
    kw_index_options_init(&options, sizeof options);
    options.metric = KW_SQEUCLIDEAN;
    kw_knn(context, b.array, a.array, x->r, &options, nullptr, distances.array, indices.array);
    kw_context_wait(context);
}

void direct_sum(const workload *x, kw_context *context) {
    const wrapped a(context, KW_F64, x->A, {x->m, x->k}), b(context, KW_F64, x->B, {x->n, x->k});
    const wrapped w(context, KW_F64, x->w, {x->n}), sums(context, KW_F64, x->values, {x->m});
    const wrapped a2(context, KW_F64, x->A2, {x->m}), b2(context, KW_F64, x->B2, {x->n});
    kw_formula *formula = nullptr;
    kw_plan *plan = nullptr;
    kw_formula_parse("e = -0.5 * fma(-2, dot(x, y), x2 + y2); exp(0 if e > 0 else e) * w", &formula,
                     nullptr, 0);
    kw_pairwise_create(context, formula, KW_REDUCE_SUM, nullptr, &plan);
    kw_plan_bind(plan, "x", KW_ROLE_I, a.array, nullptr);
    kw_plan_bind(plan, "y", KW_ROLE_J, b.array, nullptr);
    kw_plan_bind(plan, "x2", KW_ROLE_I, a2.array, nullptr);
    kw_plan_bind(plan, "y2", KW_ROLE_J, b2.array, nullptr);
    kw_plan_bind(plan, "w", KW_ROLE_J, w.array, nullptr);
    kw_plan_run(plan, sums.array, nullptr);
    kw_context_wait(context);
    kw_plan_destroy(plan);
    kw_formula_destroy(formula);
}

/* `products` is for `rows` points of A from `row` on, and `columns` of B from `column` on. */
void select_from_products(const workload *x, const double *products, int64_t row, int64_t rows,
                          int64_t column, int64_t columns) {
    const double *B2 = x->B2 + column;
    for (int64_t i = row; i < row + rows; i++, products += columns) {
        double *keys = x->values + i * x->r;
        const double a2 = x->A2[i];
        for (int64_t j = 0; j < columns; j++) {
            const double d2 = a2 + B2[j] - 2 * products[j];
            if (d2 < keys[0])
                replace_root(keys, x->heap_indices + i * x->r, x->r, d2,
                             static_cast<int>(column + j));
        }
    }
}

/* The compiler makes this the C library's vector exp. */
void exp_of_products(const workload *x, double *products, int64_t row, int64_t rows, int64_t column,
                     int64_t columns) {
    const double *B2 = x->B2 + column;
    for (int64_t i = row; i < row + rows; i++, products += columns) {
        const double a2 = x->A2[i];
        for (int64_t j = 0; j < columns; j++)
            products[j] = exp(products[j] - 0.5 * (a2 + B2[j]));
    }
}
}
#pragma GCC visibility pop
