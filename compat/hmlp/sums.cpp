/* Kernel sums, each as one pairwise formula. */
#include "sums.h"

namespace hmlp_detail {
namespace {

/* In these, x and y are the points, and x2 and y2 their squared norms. An exponent is the constant
 * _1, so that small powers are multiplied out. */
constexpr char DISTANCE[] = "d = fma(-2, dot(x, y), x2 + y2); d2 = 0 if d < 0 else d;";

const char *formula_of(kernel_type type, double scal) {
    switch (type) {
    /* The two are equal, but exp is shorter where its argument is plainly not positive. */
    case GAUSSIAN:
        return scal < 0 ? "e = scal * d; exp(0 if e > 0 else e) * w" : "exp(scal * d2) * w";
    case POLYNOMIAL: return "(scal * dot(x, y) + cons) ** _1 * w";
    /* The norms' rounding could lift equal points over the cut-off, so this takes differences. */
    case LAPLACE: return "r2 = sqdist(x, y); (0 if r2 < cons else rsqrt(scal * r2) ** _1) * w";
    case GAUSSIAN_VAR_BANDWIDTH: return "exp(-0.5 * hi * hj * d2) * w";
    case QUARTIC: return "(15 / 16 * (1 - d2) ** 2 if d2 < 1 else 0) * w";
    case MULTIQUADRATIC: return "(d2 + cons) * w";
    case EPANECHNIKOV: return "(3 / 4 * (1 - d2) if d2 < 1 else 0) * w";
    default: return "tanh(scal * dot(x, y) + cons) * w";
    }
}

template <typename T>
plan plan_of(const call &work, const kernel_s<T> &kernel, int k) {
    const std::string text = std::string(DISTANCE) + formula_of(kernel.type, kernel.scal);
    const bool is_laplace = kernel.type == LAPLACE;
    plan made = work.pairwise(work.parse(text, is_laplace ? k - 2 : kernel.powe), KW_REDUCE_SUM);
    work.check(kw_plan_set(made.get(), "scal", is_laplace ? laplace_scale(k) : kernel.scal));
    work.check(kw_plan_set(made.get(), "cons", is_laplace ? LAPLACE_CUTOFF : kernel.cons));
    return made;
}

template <typename T>
void add(const kernel_sum<T> &sum) {
    if (!sum.has_terms()) return;
    const call work(sum.name);
    const kernel_s<T> &kernel = *sum.kernel;
    if (kernel.type == USER_DEFINED)
        return sum.add_by_loops([&](int64_t a, int64_t b) {
            return kernel.user_function(sum.A + a * sum.k, sum.B + b * sum.k, sum.k);
        });

    std::vector<gathered<T>> inputs;
    const plan sums = plan_of(work, kernel, sum.k);
    const auto bind = [&](const char *input, kw_role role, const T *all, selection rows,
                          int width) {
        work.bind(sums, input, role, inputs.emplace_back(work, all, rows, width).rows);
    };
    bind("x", KW_ROLE_I, sum.A, sum.targets, sum.k);
    bind("y", KW_ROLE_J, sum.B, sum.sources, sum.k);
    bind("w", KW_ROLE_J, sum.w, sum.weights, 1);
    if (sum.takes_norms()) {
        bind("x2", KW_ROLE_I, sum.A2, sum.targets, 1);
        bind("y2", KW_ROLE_J, sum.B2, sum.sources, 1);
    }
    if (kernel.type == GAUSSIAN_VAR_BANDWIDTH) {
        bind("hi", KW_ROLE_I, kernel.hi, sum.targets, 1);
        bind("hj", KW_ROLE_J, kernel.hj, sum.sources, 1);
    }
    std::vector<T> totals(static_cast<size_t>(sum.targets.count));
    work.run(sums, work.wrap(type_of<T>, totals.data(), {sum.targets.count}));
    for (int64_t i = 0; i < sum.targets.count; i++)
        sum.u[sum.results[i]] += totals[i];
}

} // namespace
} // namespace hmlp_detail

void dgsks(kernel_s<double> *kernel, int m, int n, int k, double *u, int *umap, double *A,
           double *A2, int *amap, double *B, double *B2, int *bmap, double *w, int *wmap) {
    hmlp_detail::add<double>(
        {__func__, kernel, k, u, {umap, m}, A, A2, {amap, m}, B, B2, {bmap, n}, w, {wmap, n}});
}

void sgsks(kernel_s<float> *kernel, int m, int n, int k, float *u, int *umap, float *A, float *A2,
           int *amap, float *B, float *B2, int *bmap, float *w, int *wmap) {
    hmlp_detail::add<float>(
        {__func__, kernel, k, u, {umap, m}, A, A2, {amap, m}, B, B2, {bmap, n}, w, {wmap, n}});
}

void gsks(kernel_s<double> *kernel, int m, int n, int k, double *u, int *umap, double *A,
          double *A2, int *amap, double *B, double *B2, int *bmap, double *w, int *wmap) {
    dgsks(kernel, m, n, k, u, umap, A, A2, amap, B, B2, bmap, w, wmap);
}

void gsks(kernel_s<float> *kernel, int m, int n, int k, float *u, int *umap, float *A, float *A2,
          int *amap, float *B, float *B2, int *bmap, float *w, int *wmap) {
    sgsks(kernel, m, n, k, u, umap, A, A2, amap, B, B2, bmap, w, wmap);
}
