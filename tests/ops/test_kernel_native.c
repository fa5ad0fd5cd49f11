/* Users' own kernels in the devices' native forms: C on a CPU, and PTX on CUDA. */

#include "kernweld_kernel.h"
#include "support/harness.h"

enum { WIDTH = 12, HEIGHT = 10, DEPTH = 6, COUNT = WIDTH * HEIGHT * DEPTH };

/* Both add `step` times its number, from 1, to each thread's own element. */
static void KW_CALL mark_in_c(void *const *arguments, const int64_t *first, const int64_t *end) {
    int32_t *cells = arguments[0];
    const int32_t step = *(const int32_t *)arguments[1];
    for (int64_t z = first[2]; z < end[2]; z++)
        for (int64_t y = first[1]; y < end[1]; y++)
            for (int64_t x = first[0]; x < end[0]; x++) {
                const int32_t at = (int32_t)((z * HEIGHT + y) * WIDTH + x);
                cells[at] += step * (at + 1);
            }
}

static const char MARK_IN_PTX[] =
    ".version 6.3\n.target sm_75\n.address_size 64\n"
    ".visible .entry mark(.param .u64 cells, .param .u32 step) {\n"
    "  .reg .u32 a, b, c, x, y, z; .reg .u64 p;\n"
    "  mov.u32 a, %ctaid.x; mov.u32 b, %ntid.x; mov.u32 c, %tid.x; mad.lo.u32 x, a, b, c;\n"
    "  mov.u32 a, %ctaid.y; mov.u32 b, %ntid.y; mov.u32 c, %tid.y; mad.lo.u32 y, a, b, c;\n"
    "  mov.u32 a, %ctaid.z; mov.u32 b, %ntid.z; mov.u32 c, %tid.z; mad.lo.u32 z, a, b, c;\n"
    "  mad.lo.u32 a, z, 10, y; mad.lo.u32 a, a, 12, x;\n"
    "  ld.param.u64 p, [cells]; mad.wide.u32 p, a, 4, p; ld.param.u32 b, [step];\n"
    "  add.u32 a, a, 1; ld.u32 c, [p]; mad.lo.u32 c, a, b, c; st.u32 [p], c; ret;\n"
    "}\n";

static const int64_t ALL[] = {WIDTH, HEIGHT, DEPTH}, GROUP[] = {4, 5, 2};

typedef struct bench {
    kw_context *context;
    kw_kernel *kernel;
    kw_array *cells;
} bench;

static bench set_up(void) {
    bench self = {.context = open_with_threads(3)};
    const kw_c_function function = mark_in_c;
    expect_ok(self.context,
              is_cpu(self.context)
                  ? kw_kernel_create(self.context, KW_C_FUNCTION, &function, sizeof function, "",
                                     NULL, &self.kernel)
                  : kw_kernel_create(self.context, KW_PTX, MARK_IN_PTX, sizeof MARK_IN_PTX - 1,
                                     "mark", NULL, &self.kernel));
    self.cells = matrix_of(self.context, KW_I32, 1, COUNT, NULL);
    expect_ok(self.context, kw_kernel_bind(self.kernel, 0, self.cells, KW_KERNEL_WRITES));
    expect_ok(self.context, kw_kernel_set(self.kernel, 1, &(int32_t){1}, 4));
    return self;
}

/* Elements from `first` on must hold `steps` times their number, and the rest 0. */
static void check_and_tear_down(bench self, int first, int steps) {
    int32_t cells[COUNT];
    expect_ok(self.context, kw_array_read(self.cells, KW_I32, cells, COUNT));
    for (int at = 0; at < COUNT; at++)
        assert_int_equal(cells[at], at < first ? 0 : steps * (at + 1));
    kw_array_destroy(self.cells);
    kw_kernel_destroy(self.kernel);
    kw_context_destroy(self.context);
}

static void each_thread_runs_once_with_its_launchs_values(void **state) {
    (void)state;
    const bench self = set_up();
    expect_ok(self.context, kw_kernel_launch(self.kernel, 3, ALL, GROUP, NULL));
    expect_ok(self.context, kw_kernel_set(self.kernel, 1, &(int32_t){10}, 4));
    expect_ok(self.context,
              kw_kernel_launch(self.kernel, 1, &(int64_t){COUNT}, &(int64_t){8}, NULL));
    check_and_tear_down(self, 0, 11);
}

static void a_cpu_chooses_groups_and_takes_offsets(void **state) {
    (void)state;
    const bench self = set_up();
    const int first = WIDTH * HEIGHT;
    expect_ok(self.context, kw_kernel_launch(self.kernel, 3, (int64_t[]){WIDTH, HEIGHT, DEPTH - 1},
                                             NULL, (int64_t[]){0, 0, 1}));
    if (!is_cpu(self.context)) {
        expect_failure(self.context, kw_context_wait(self.context), KW_INVALID, "needs a group");
        expect_ok(self.context, kw_array_write(self.cells, KW_I32, (int32_t[COUNT]){0}, COUNT));
        check_and_tear_down(self, 0, 0);
        return;
    }
    expect_ok(self.context,
              kw_kernel_launch(self.kernel, 1, &(int64_t){COUNT - first}, NULL, &(int64_t){first}));
    check_and_tear_down(self, first, 2);
}

static void expect_launch_to_fail(bench self, const int64_t *group, kw_status status,
                                  const char *words) {
    expect_ok(self.context, kw_kernel_launch(self.kernel, 3, group, group, NULL));
    expect_failure(self.context, kw_context_wait(self.context), status, words);
    expect_ok(self.context, kw_array_write(self.cells, KW_I32, (int32_t[COUNT]){0}, COUNT));
}

static void bad_code_and_arguments_are_refused(void **state) {
    (void)state;
    const bench self = set_up();
    kw_context *context = self.context;
    kw_kernel *none = NULL;
    const kw_language own = is_cpu(context) ? KW_C_FUNCTION : KW_PTX;
    expect_failure(context, kw_kernel_create(context, KW_HLSL, "x", 1, "x", NULL, &none),
                   KW_UNSUPPORTED, "takes kernels in");
    expect_failure(context, kw_kernel_create(context, own, MARK_IN_PTX, 70, "mark", NULL, &none),
                   KW_INVALID, is_cpu(context) ? "kw_c_function" : "does not load");
    if (!is_cpu(context)) {
        expect_failure(
            context,
            kw_kernel_create(context, own, MARK_IN_PTX, sizeof MARK_IN_PTX, "x", NULL, &none),
            KW_INVALID, "no kernel \"x\"");
        expect_launch_to_fail(self, (int64_t[]){64, 32, 1}, KW_LIMIT, "1024 threads");
        expect_ok(context, kw_kernel_set(self.kernel, 1, &(int64_t){1}, 8));
        expect_launch_to_fail(self, GROUP, KW_INVALID, "has 8 bytes, but the kernel takes 4");
        expect_ok(context, kw_kernel_bind(self.kernel, 1, NULL, KW_KERNEL_READS));
        expect_launch_to_fail(self, GROUP, KW_INVALID, "has 0 bytes, but the kernel takes 4");
    }
    expect_ok(context, kw_kernel_set(self.kernel, 1, NULL, 4));
    expect_launch_to_fail(self, GROUP, KW_INVALID, "local memory");
    check_and_tear_down(self, 0, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_thread_runs_once_with_its_launchs_values),
        cmocka_unit_test(a_cpu_chooses_groups_and_takes_offsets),
        cmocka_unit_test(bad_code_and_arguments_are_refused),
    };
    return run_on_each_named("native kernels", tests, COUNT_OF(tests), "cpu") |
           run_on_each_named("native kernels", tests, COUNT_OF(tests), "cuda");
}
