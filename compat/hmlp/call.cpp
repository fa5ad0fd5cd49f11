#include "call.h"

#include <algorithm>
#include <stdexcept>

namespace hmlp_detail {

void fail(const char *name, const std::string &cause) {
    throw std::runtime_error(name + (": " + cause));
}

bool has_work(const char *name, std::initializer_list<int> sizes) {
    const int least = std::min(sizes);
    if (least < 0) fail(name, "a size is " + std::to_string(least) + ", but cannot be negative");
    return least > 0;
}

call::call(const char *function, const gpu_stream *stream) : name(function) {
    char message[KW_MESSAGE_SIZE];
    shared = stream ? stream_context(*stream, message) : host_context(message);
    if (!shared) fail(name, message);
}

void call::check(kw_status status) const {
    if (status == KW_OK) return;
    char message[KW_MESSAGE_SIZE];
    kw_context_message(context(), message, sizeof message);
    (void)kw_context_wait(context()); /* queued work may use what the exception frees */
    fail(name, message);
}

tensor call::wrap(kw_type type, const void *data, extents shape, extents strides) const {
    kw_array *array = nullptr;
    check(kw_array_wrap(context(), type, static_cast<int32_t>(shape.size()), shape.begin(),
                        strides.size() ? strides.begin() : nullptr, const_cast<void *>(data),
                        KW_WRAP_DEVICE, &array));
    return tensor(array);
}

tensor call::create(kw_type type, extents shape) const {
    kw_array *array = nullptr;
    check(kw_array_create(context(), type, static_cast<int32_t>(shape.size()), shape.begin(),
                          &array));
    return tensor(array);
}

formula call::parse(const std::string &text, double constant) const {
    char message[KW_MESSAGE_SIZE];
    kw_formula *body = nullptr, *number = nullptr, *whole = nullptr;
    const bool failed = kw_formula_parse(text.c_str(), &body, message, sizeof message) ||
                        kw_formula_number(constant, &number, message, sizeof message) ||
                        kw_formula_call(body, 1, &number, &whole, message, sizeof message);
    kw_formula_destroy(number);
    kw_formula_destroy(body);
    if (failed) fail(name, message);
    return formula(whole);
}

plan call::map(const formula &of) const {
    kw_plan *made = nullptr;
    check(kw_map_create(context(), of.get(), KW_REDUCE_NONE, nullptr, &made));
    return plan(made);
}

plan call::pairwise(const formula &of, kw_reduction reduction) const {
    kw_plan *made = nullptr;
    check(kw_pairwise_create(context(), of.get(), reduction, nullptr, &made));
    return plan(made);
}

void call::bind(const plan &to, const char *input, kw_role role, const tensor &values) const {
    check(kw_plan_bind(to.get(), input, role, values.get(), nullptr));
}

void call::run(const plan &ready, const tensor &values, kw_array *indices) const {
    check(kw_plan_run(ready.get(), values.get(), indices));
    finish(values);
}

/* A failure travels with the data, so reading the product of `result` and an empty matrix reports
 * it. Unlike kw_context_wait, that neither waits for a GPU nor takes another thread's failure. */
void call::finish(const tensor &result) const {
    const kw_array *written = result.get();
    const kw_type type = kw_array_type(written);
    const int32_t rank = kw_array_rank(written);
    int64_t shape[KW_MAX_RANK] = {};
    for (int32_t axis = 0; axis < rank - 1; axis++)
        shape[axis] = kw_array_shape(written, axis);
    const tensor none = wrap(type, nullptr, {kw_array_shape(written, rank - 1), 0});
    kw_array *made = nullptr;
    check(kw_array_wrap(context(), type, rank, shape, nullptr, nullptr, KW_WRAP_DEVICE, &made));
    const tensor echo(made);
    check(kw_gemm(context(), written, none.get(), nullptr, made));
    check(kw_array_read(made, type, nullptr, 0));
}

} // namespace hmlp_detail
