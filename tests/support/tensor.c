#include "support/tensor.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static int64_t size_of(kw_type type) {
    return type == KW_F64 ? 8 : type == KW_F32 ? 4 : 2;
}

static int64_t count_of(const tensor *self) {
    return self->shape[0] * self->shape[1] * self->shape[2] * self->shape[3];
}

static void index_of(const tensor *self, int64_t element, int64_t index[AXES]) {
    for (int axis = AXES - 1; axis >= 0; element /= self->shape[axis--])
        index[axis] = element % self->shape[axis];
}

static void lay_out(tensor *self, random_state *random, layout order, const int64_t shape[AXES]) {
    int axes[AXES] = {3, 2, 1, 0}; /* innermost first */
    for (int i = 0; i < AXES; i++) {
        const int64_t other = order == SCATTERED           ? random_below(random, i + 1)
                              : order == COLUMNS && i == 1 ? 0
                                                           : i;
        const int moved = axes[i];
        axes[i] = axes[other];
        axes[other] = moved;
    }
    self->first = order == DENSE ? 0 : 1;
    int64_t stride = 1;
    for (int i = 0; i < AXES; i++) {
        const int axis = axes[i];
        self->shape[axis] = shape[axis] == ABSENT ? 1 : shape[axis];
        if (self->shape[axis] <= 1) continue;
        if (order == SCATTERED && random_below(random, 4) == 0) stride *= 2;
        const bool reversed = order == SCATTERED && random_below(random, 3) == 0;
        self->strides[axis] = reversed ? -stride : stride;
        if (reversed) self->first += (shape[axis] - 1) * stride;
        stride = stride * shape[axis] + (order == DENSE ? 0 : random_below(random, 4));
    }
    self->span = stride + 2;
}

/* Each has as many bits as the type holds, or fewer. */
static double random_value(random_state *random, kw_type type, filling values) {
    if (values == INTEGERS) return (double)random_below(random, 5) - 2;
    const double scale = type == KW_F64 ? 0x1p53 : type == KW_F32 ? 0x1p24 : 0x1p11;
    return (double)(int64_t)((2 * random_uniform(random) - 1) * scale) / scale;
}

static void fill(tensor *self, random_state *random, filling values) {
    self->cells = allocate(self->span, sizeof(double));
    for (int64_t i = 0; i < self->span; i++)
        self->cells[i] = NAN;
    for (int64_t i = 0; i < count_of(self) && values != NANS; i += self->shape[3]) {
        int64_t at[AXES];
        index_of(self, i, at);
        for (int64_t j = 0; j < self->shape[3]; j++)
            self->cells[place_of(self, at[0], at[1], at[2], j)] =
                random_value(random, self->type, values);
    }
}

tensor make_tensor(kw_context *context, random_state *random, kw_type type, layout order,
                   filling values, const int64_t shape[AXES]) {
    tensor self = {.type = type};
    lay_out(&self, random, order, shape);
    fill(&self, random, values);
    if (order == ON_HOST) {
        self.host = allocate(self.span, size_of(type));
        expect_ok(context,
                  kw_array_wrap(context, type, 1, &self.span, NULL, self.host, 0, &self.storage));
    } else {
        expect_ok(context, kw_array_create(context, type, 1, &self.span, &self.storage));
    }
    expect_ok(context, kw_array_write(self.storage, KW_F64, self.cells, self.span));

    int32_t rank = 0;
    int64_t extents[AXES];
    int64_t strides[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        extents[rank] = shape[axis];
        strides[rank] = self.strides[axis];
        rank += shape[axis] != ABSENT;
    }
    char *data = (char *)kw_array_data(self.storage) + self.first * size_of(type);
    expect_ok(context, kw_array_wrap(context, type, rank, extents, strides, data,
                                     self.host ? 0 : KW_WRAP_DEVICE, &self.array));
    return self;
}

void free_tensor(tensor *self) {
    kw_array_destroy(self->array);
    kw_array_destroy(self->storage);
    free(self->host);
    free(self->cells);
}

double *read_storage(kw_context *context, const tensor *self) {
    double *cells = allocate(self->span, sizeof(double));
    expect_ok(context, kw_context_wait(context));
    expect_ok(context, kw_array_read(self->storage, KW_F64, cells, self->span));
    return cells;
}

double rounding_error(kw_type sums, int64_t steps, double magnitude) {
    return (double)steps * (sums == KW_F64 ? DBL_EPSILON : FLT_EPSILON) * magnitude;
}

static double storing_error(kw_type type, double magnitude) {
    if (type == KW_F16) return fmax(0x1p-11 * magnitude, 0x1p-25);
    return type == KW_F32 ? 0x1p-24 * magnitude : 0;
}

void expect_elements(kw_context *context, const tensor *result, reference_function *reference,
                     const void *problem, int64_t samples, const char *label) {
    double *cells = read_storage(context, result);
    const int64_t count = count_of(result);
    random_state random = {1};
    for (int64_t i = 0; i < (samples ? samples + (1 << AXES) : count); i++) {
        int64_t at[AXES];
        index_of(result, samples ? random_below(&random, count) : i, at);
        for (int axis = 0; axis < AXES && samples && i < 1 << AXES; axis++)
            at[axis] = i >> axis & 1 ? result->shape[axis] - 1 : 0;
        const expected want = reference(problem, at);
        const double got = cells[place_of(result, at[0], at[1], at[2], at[3])];
        const double bound =
            want.error + storing_error(result->type, fabs(want.value) + want.error);
        if (!(fabs(got - want.value) <= bound))
            fail_msg("%s: (%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64
                     ") is %.17g, but must be %.17g within %g",
                     label, at[0], at[1], at[2], at[3], got, want.value, bound);
    }
    int64_t written = 0;
    for (int64_t i = 0; i < result->span; i++)
        written += !isnan(cells[i]);
    if (written != count)
        fail_msg("%s: %" PRId64 " numbers were written, not %" PRId64, label, written, count);
    free(cells);
}
