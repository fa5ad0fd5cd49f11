/* warriordml_check LIBRARY: runs the tests on the device that WarriorDML opens, and reports as
 * cmocka does. If there is none, it prints the stage that failed, and exits with 77. */
#include <stdio.h>

#include "base/sizes.h"
#include "client.h"

enum { SKIPPED = 77 };

static const struct {
    const char *name;
    void (*run)(DmlHandle ctx);
} tests[] = {{"buffers", check_buffers},   {"functions", check_functions},
             {"limits", check_limits},     {"refusals", check_refusals},
             {"networks", check_networks}, {"threads", check_threads}};

int main(int count, char **values) {
    REQUIRE(count == 2);
    load_library(values[1]);
    int stage = -1;
    const DmlHandle ctx = dml.Init(&stage);
    if (!ctx) {
        printf("DML_Init failed at stage %d\n", stage);
        REQUIRE(!dml.Init(NULL));
        return stage == DML_NO_FACTORY || stage == DML_NO_ADAPTER ? SKIPPED : 1;
    }
    REQUIRE(stage == DML_OK);
    for (int i = 0; i < KW_COUNT_OF(tests); i++) {
        printf("[ RUN      ] %s\n", tests[i].name);
        (void)fflush(stdout);
        tests[i].run(ctx);
        REQUIRE(dml.GetLastError(ctx) == DML_OK);
        printf("[       OK ] %s\n", tests[i].name);
    }
    dml.Shutdown(ctx);
    return 0;
}
