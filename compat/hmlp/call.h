/* One compute call: its context, and Kernweld's handles with C++'s lifetimes and errors. */
#ifndef KW_COMPAT_HMLP_CALL_H
#define KW_COMPAT_HMLP_CALL_H

#include <string>
#include <type_traits>

#include "runtime.h"

namespace hmlp_detail {

struct destroyer {
    void operator()(kw_array *array) const {
        kw_array_destroy(array);
    }
    void operator()(kw_formula *formula) const {
        kw_formula_destroy(formula);
    }
    void operator()(kw_plan *plan) const {
        kw_plan_destroy(plan);
    }
};

using tensor = std::unique_ptr<kw_array, destroyer>;
using formula = std::unique_ptr<kw_formula, destroyer>;
using plan = std::unique_ptr<kw_plan, destroyer>;
using extents = std::initializer_list<int64_t>;

template <typename T>
constexpr kw_type type_of = std::is_same_v<T, float> ? KW_F32 : KW_F64;

[[noreturn]] void fail(const char *name, const std::string &cause);

/* Whether there is anything to do. A negative size fails. */
bool has_work(const char *name, std::initializer_list<int> sizes);

class call {
  public:
    /* On the CPU, or for a stream of a GPU. */
    explicit call(const char *function, const gpu_stream *stream = nullptr);

    const char *const name;

    kw_context *context() const {
        return shared.get();
    }

    void check(kw_status status) const;

    /* Over the device's memory. Without strides it is row-major. */
    tensor wrap(kw_type type, const void *data, extents shape, extents strides = {}) const;

    tensor create(kw_type type, extents shape) const;

    /* The formula's _1 is `constant`. */
    formula parse(const std::string &text, double constant = 0) const;

    plan map(const formula &of) const;
    plan pairwise(const formula &of, kw_reduction reduction) const;
    void bind(const plan &to, const char *input, kw_role role, const tensor &values) const;
    void run(const plan &ready, const tensor &values, kw_array *indices = nullptr) const;

    /* Returns when the work that writes `result` is done, or is in a GPU's stream. */
    void finish(const tensor &result) const;

  private:
    submission submitted;
    shared_context shared;
};

} // namespace hmlp_detail

#endif
