/* What only a program on Windows can see of kernweld.dll. It prints "passed", or what failed. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>
#include <xmmintrin.h>

#include "kernweld.h"

#define REQUIRE(fact) ((fact) ? (void)0 : (printf("not so: %s\n", #fact), exit(1)))

enum { COUNT = 1 << 20 };

static kw_plan *map_of(kw_context *context, const char *text, kw_array **x) {
    kw_formula *formula;
    kw_plan *plan;
    REQUIRE(!kw_array_create(context, KW_F64, 1, &(int64_t){COUNT}, x));
    REQUIRE(!kw_formula_parse(text, &formula, NULL, 0));
    REQUIRE(!kw_map_create(context, formula, KW_REDUCE_NONE, NULL, &plan));
    REQUIRE(!kw_plan_bind(plan, "x", KW_ROLE_PARAMETER, *x, NULL));
    kw_formula_destroy(formula);
    return plan;
}

/* The caller traps on everything, rounds upward and flushes to zero. */
static void the_callers_modes_change_nothing(kw_context *context, const char *text, double wanted) {
    static double found[COUNT];
    const unsigned usual = _mm_getcsr(), odd = _MM_ROUND_UP | _MM_FLUSH_ZERO_ON | 0x40;
    _mm_setcsr(odd);
    kw_array *x;
    kw_plan *plan = map_of(context, text, &x);
    REQUIRE(!kw_plan_run(plan, x, NULL) && !kw_array_read(x, KW_F64, found, COUNT));
    const unsigned after = _mm_getcsr();
    _mm_setcsr(usual);
    REQUIRE(after == odd);
    for (int i = 0; i < COUNT; i++)
        REQUIRE(found[i] == wanted);
    kw_plan_destroy(plan);
    kw_array_destroy(x);
}

static void work_goes_on_while_nobody_waits(kw_context *context) {
    kw_array *x;
    kw_plan *plan = map_of(context, "sin(x + 1)", &x);
    kw_future *future;
    for (int i = 0; i < 20; i++)
        REQUIRE(!kw_plan_run(plan, x, NULL));
    REQUIRE(!kw_future_create(context, &future));
    kw_status status;
    while ((status = kw_future_wait(future, 1)) == KW_PENDING) {
    }
    REQUIRE(status == KW_OK);
    kw_future_destroy(future);
    kw_plan_destroy(plan);
    kw_array_destroy(x);
}

static void threads_follow_affinity(void) {
    DWORD_PTR allowed, present;
    char description[200];
    REQUIRE(GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present));
    REQUIRE(SetProcessAffinityMask(GetCurrentProcess(), allowed & -allowed));
    kw_context *context;
    REQUIRE(!kw_context_create("cpu", NULL, &context, NULL, 0));
    kw_context_device(context, NULL, 0, description, sizeof description);
    REQUIRE(strstr(description, ", 1 thread"));
    kw_context_destroy(context);
}

int main(void) {
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.threads = 4;
    kw_context *context;
    REQUIRE(!kw_context_create("cpu", &options, &context, NULL, 0));
    the_callers_modes_change_nothing(context, "(x + 1) / 3", 1.0 / 3);
    the_callers_modes_change_nothing(context, "(x + 1e-300) * 1e-20 + 1 / (1 / x)", 1e-300 * 1e-20);
    work_goes_on_while_nobody_waits(context);
    kw_context_destroy(context);
    threads_follow_affinity();
    printf("passed\n");
    return 0;
}
