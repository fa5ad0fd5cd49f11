/* The AMX tile gives AVX-512's sums: on the processor, and on a stand-in for its instructions. */
#include "devices/cpu/amx_stand_in.h"
#include "devices/cpu/cpu.h"
#include "runtime/context.h"
#include "support/harness.h"

#define kw_amx_tile tile_on_stand_in
#include "devices/cpu/kernels/amx.c" /* NOLINT(bugprone-suspicious-include) */

static void *random_bytes(random_state *random, int64_t count, int64_t limit) {
    uint8_t *bytes = malloc((size_t)count); /* no larger, so that the sanitizers see any excess */
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)random_below(random, limit);
    return bytes;
}

static void check_tile(const kw_tile *tile) {
    const int64_t heights[] = {1, 15, 16, 17, 32, 47, 48, tile->height};
    const int64_t depths[] = {1, 7, 8, 15, 16, 17, 24, 32, 33, 92};
    random_state random = {1};
    for (int64_t trial = 0; trial < 2 * COUNT_OF(heights) * COUNT_OF(depths); trial++) {
        const int64_t rows = heights[trial / 2 % COUNT_OF(heights)];
        const int64_t cells = depths[trial / 2 / COUNT_OF(heights)];
        const int64_t pitch = CELL_BYTES * (cells + trial % 3);
        char *a = random_bytes(&random, rows * pitch, 256);
        char *panel = random_bytes(&random, cells * ROW_BYTES, 256);
        char *sums = random_bytes(&random, rows * ROW_BYTES, 100);
        char *wanted = memcpy(allocate(rows, ROW_BYTES), sums, (size_t)(rows * ROW_BYTES));
        tile->run(rows, cells, (kw_rows){a, pitch}, panel, sums, trial % 2);
        for (int64_t i = 0; i < rows; i++)
            kw_tiles_avx512.bytes[KW_FOLD_PRODUCT].run(1, cells, (kw_rows){a + i * pitch, pitch},
                                                       panel, wanted + i * ROW_BYTES, trial % 2);
        assert_memory_equal(sums, wanted, (size_t)(rows * ROW_BYTES));
        free(a);
        free(panel);
        free(sums);
        free(wanted);
    }
}

static const kw_isa *isa_named(const char *device) {
    kw_context *context = NULL;
    if (kw_context_create(device, NULL, &context, NULL, 0)) skip();
    const kw_isa *isa = ((kw_cpu *)context->device)->isa;
    kw_context_destroy(context);
    return isa;
}

static void sums_are_right_on_the_stand_in(void **state) {
    (void)state;
    isa_named("cpu:avx512");
    check_tile(&tile_on_stand_in);
    assert_int_equal(stand_in.palette, 0);
}

static void sums_are_right_on_the_processor(void **state) {
    (void)state;
    check_tile(isa_named("cpu:amx")->screen_tile);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sums_are_right_on_the_stand_in),
                                       cmocka_unit_test(sums_are_right_on_the_processor)};
    return cmocka_run_group_tests_name("amx", tests, NULL, NULL);
}
