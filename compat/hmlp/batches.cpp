/* The batched calls. They run in a context's own stream, which events place in the caller's: a
 * context that adopted the caller's stream could not tell when that had been destroyed. */
#include <limits>

#include "products.h"

namespace hmlp_detail {
namespace {

/* The assignment takes items in slices, whose copies hold about this many values. */
constexpr int64_t SLICE_VALUES = 1 << 25;

template <typename Body>
void in_stream(const char *name, const gpu_stream &stream, sizes size, Body body) {
    if (!has_work(name, {size.m, size.n, size.k, size.batch})) return;
    const call work(name, &stream);
    void *ours = reinterpret_cast<void *>(kw_context_stream(work.context()));
    if (const char *cause = stream.order(stream.handle, ours)) fail(name, cause);
    body(work);
    if (const char *cause = stream.order(ours, stream.handle)) fail(name, cause);
}

/* Some items of a batch whose addresses only the device knows. Products alone take such lists, so
 * the items are copied in and out by multiplying them by 1. */
class slice {
  public:
    slice(const call &of, int64_t first_item, int64_t items)
        : work(of), first(first_item), count(items), one(work.create(KW_F64, {1, 1})) {
        work.run(work.map(work.parse("1")), one);
    }

    /* (count, values, 1) */
    tensor fetch(const void *list, int64_t values) const {
        tensor dense = work.create(KW_F64, {count, values, 1});
        copy(list, &kw_gemm_options::a_addresses, work.wrap(KW_F64, list, {values, 1}), dense);
        return dense;
    }

    void store(const tensor &dense, const void *list) const {
        const tensor item = work.wrap(KW_F64, list, {kw_array_shape(dense.get(), 1), 1});
        copy(list, &kw_gemm_options::c_addresses, dense, item);
    }

  private:
    void copy(const void *list, const kw_array *kw_gemm_options::*side, const tensor &from,
              const tensor &to) const {
        const tensor addresses =
            work.wrap(KW_I64, static_cast<const int64_t *>(list) + first, {count});
        kw_gemm_options options;
        kw_gemm_options_init(&options, sizeof options);
        options.*side = addresses.get();
        work.check(kw_gemm(work.context(), from.get(), one.get(), &options, to.get()));
        work.finish(to);
    }

    const call &work;
    int64_t first, count;
    tensor one;
};

double *data_of(const tensor &values) {
    return static_cast<double *>(kw_array_data(values.get()));
}

/* Formulas store only floats. But the double with the bits of an unsigned int is that many times
 * the least one, and both formulas and products keep such values whole. */
void store_as_ints(const call &work, const tensor &indices, const tensor &slots) {
    const plan bits = work.map(work.parse("(index if index >= 0 else index + 2 ** 32) * _1",
                                          std::numeric_limits<double>::denorm_min()));
    work.bind(bits, "index", KW_ROLE_PARAMETER, indices);
    work.run(bits, slots);
}

} // namespace

void multiply(const char *name, gpu_stream stream, product kind, sizes size, matrices a, matrices b,
              matrices c) {
    in_stream(name, stream, size,
              [&](const call &work) { queue_product(work, KW_F64, kind, size, a, b, c); });
}

void square_norms(gpu_stream stream, sizes size, matrices x, const void *norms) {
    in_stream("dsq2nrm", stream, size, [&](const call &work) {
        check_leading(work.name, "ldx", x, size.k, size.n);
        const tensor points =
            work.wrap(KW_F64, x.list, {size.n, size.k}, {column_stride(x), row_stride(x)});
        const tensor result = work.wrap(KW_F64, norms, {size.n});
        const tensor point_addresses = work.wrap(KW_I64, x.list, {size.batch});
        const tensor result_addresses = work.wrap(KW_I64, norms, {size.batch});
        kw_norms_options options;
        kw_norms_options_init(&options, sizeof options);
        options.x_addresses = point_addresses.get();
        options.norms_addresses = result_addresses.get();
        work.check(kw_squared_norms(work.context(), points.get(), &options, result.get()));
        work.finish(result);
    });
}

void assign(const char *name, gpu_stream stream, sizes size, matrices a, const void *a2, matrices b,
            const void *b2, const void *pairs) {
    in_stream(name, stream, size, [&](const call &work) {
        check_leading(name, "lda", a, size.m, size.k);
        check_leading(name, "ldb", b, size.k, size.n);
        const int64_t m = size.m, n = size.n, k = size.k;
        const int64_t a_span = span(a, m, k), b_span = span(b, k, n);
        const int64_t step = std::max<int64_t>(SLICE_VALUES / (a_span + b_span + 4 * m + n), 1);
        const plan nearest = work.pairwise(work.parse("x2 + y2 - 2 * dot(x, y)"), KW_REDUCE_ARGMIN);
        for (int64_t first = 0; first < size.batch; first += step) {
            const int64_t count = std::min(step, size.batch - first);
            const slice items(work, first, count);
            const tensor points = items.fetch(a.list, a_span),
                         centres = items.fetch(b.list, b_span);
            work.bind(nearest, "x", KW_ROLE_I,
                      work.wrap(KW_F64, data_of(points), {count, m, k},
                                {a_span, row_stride(a), column_stride(a)}));
            work.bind(nearest, "y", KW_ROLE_J,
                      work.wrap(KW_F64, data_of(centres), {count, n, k},
                                {b_span, column_stride(b), row_stride(b)}));
            work.bind(nearest, "x2", KW_ROLE_I, items.fetch(a2, m));
            work.bind(nearest, "y2", KW_ROLE_J, items.fetch(b2, n));

            const tensor packed = work.create(KW_F64, {count, 2 * m, 1});
            const tensor indices = work.create(KW_I64, {count, m});
            const auto member = [&](int which) {
                return work.wrap(KW_F64, data_of(packed) + which, {count, m}, {2 * m, 2});
            };
            work.run(nearest, member(0), indices.get());
            store_as_ints(work, indices, member(1));
            items.store(packed, pairs);
        }
    });
}

} // namespace hmlp_detail
