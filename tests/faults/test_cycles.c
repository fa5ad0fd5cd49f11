/* Creating and destroying a handle 100,000 times leaves as much in use as doing so once. */
#include "faults/handles.h"
#include "faults/sweep.h"

/* AddressSanitizer is slower, and sees a single leak. */
enum { CYCLES = COUNTS_ALLOCATIONS ? 100000 : 500, USED_EVERY = 100 };

typedef struct footprint {
    int64_t allocations, bytes, descriptors;
} footprint;

static handles shared;

static footprint measure(void) {
    footprint now = {.descriptors = count_entries("/proc/self/fd")};
    expect_ok(shared.context, kw_context_wait(shared.context));
    kw_context_memory(shared.context, &now.bytes, NULL);
    if (COUNTS_ALLOCATIONS) now.allocations = live_allocations();
    return now;
}

/* Each makes a handle, and if `uses`, puts it to work too. */
static void cycle_context(bool uses) {
    if (uses) {
        handles own = open_handles(2);
        expect_ok(own.context, use_handles(&own, USE_PLAN, &(double){0}));
        close_handles(&own);
    } else {
        kw_context_destroy(open_cpu(2));
    }
}

static void cycle_array(bool uses) {
    kw_array_destroy(matrix_of(shared.context, KW_F32, 1, 2, uses ? (double[]){1, 2} : NULL));
}

static void try_out(const handles *own, usage how, bool uses) {
    if (uses) expect_ok(shared.context, use_handles(own, how, &(double){0}));
}

static void cycle_plan(bool uses) {
    handles own = shared;
    assert_int_equal(kw_formula_parse("x * x", &own.formula, NULL, 0), KW_OK);
    expect_ok(own.context,
              kw_map_create(own.context, own.formula, KW_REDUCE_NONE, NULL, &own.plan));
    expect_ok(own.context, kw_plan_bind(own.plan, "x", KW_ROLE_PARAMETER, own.points, NULL));
    try_out(&own, USE_PLAN, uses);
    kw_plan_destroy(own.plan);
    kw_formula_destroy(own.formula);
}

static void cycle_index(bool uses) {
    handles own = shared;
    kw_index_options options;
    kw_index_options_init(&options, sizeof options);
    if (!uses) options.method = KW_METHOD_PLAIN;
    expect_ok(own.context, kw_index_create(own.context, own.points, &options, &own.index));
    try_out(&own, USE_INDEX, uses);
    kw_index_destroy(own.index);
}

static void cycle_net(bool uses) {
    handles own = shared;
    expect_ok(own.context, kw_net_create(own.context, uses ? "dense 32 sin" : "dense 1", 1,
                                         (int64_t[]){32}, NULL, &own.net));
    try_out(&own, USE_NET, uses);
    kw_net_destroy(own.net);
}

static void memory_stays_flat(void **state) {
    void (*const cycle)(bool uses) = *(void (*const *)(bool)) * state;
    shared = open_handles(1);
    cycle(true); /* fills the context's caches */
    const footprint before = measure();
    for (int i = 1; i <= CYCLES; i++)
        cycle(i % USED_EVERY == 0);
    const footprint after = measure();
    assert_int_equal(after.allocations, before.allocations);
    assert_int_equal(after.bytes, before.bytes);
    assert_int_equal(after.descriptors, before.descriptors);
    close_handles(&shared);
    assert_int_equal(live_threads(), 0);
}

int main(void) {
    static void (*cycles[])(bool uses) = {cycle_context, cycle_array, cycle_plan, cycle_index,
                                          cycle_net};
    static const char *const names[] = {"contexts", "arrays", "plans", "indexes", "networks"};
    struct CMUnitTest tests[COUNT_OF(cycles)];
    for (int i = 0; i < COUNT_OF(cycles); i++)
        tests[i] = (struct CMUnitTest){names[i], memory_stays_flat, .initial_state = &cycles[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
