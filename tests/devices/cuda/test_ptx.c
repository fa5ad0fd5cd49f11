/* Generated PTX must assemble. This needs ptxas, but no GPU. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cuda/formulas/map_code.h"
#include "devices/cuda/formulas/pairs_code.h"
#include "devices/cuda/kernels.h"
#include "support/harness.h"

enum { ROOM = 1024, TYPES = 7 };

typedef struct {
    kw_program program;
    kw_instruction code[ROOM];
    int32_t last; /* the latest number */
} builder;

static int32_t add(builder *to, kw_op op, int32_t a, int32_t b, int32_t c, uint64_t immediate) {
    assert_in_range(to->program.count, 0, ROOM - 1);
    to->code[to->program.count] = (kw_instruction){(int32_t)op, {a, b, c}, immediate};
    if (!kw_ops[op].gives_mask && op != KW_OP_RARE)
        to->last = to->program.outputs[0] = to->program.count;
    return to->program.count++;
}

/* Starts with the sum of some inputs. */
static void start(builder *to, kw_type type, int32_t inputs) {
    to->program = (kw_program){type, 0, to->code, 1, {0}, inputs, 1, 1, 1};
    add(to, KW_OP_INPUT, 0, 0, 0, 0);
    for (int32_t i = 1; i < inputs; i++) {
        const int32_t sum = to->last;
        add(to, KW_OP_ADD, sum, add(to, KW_OP_INPUT, 0, 0, 0, (uint64_t)i), 0, 0);
    }
}

static void add_pair(builder *to, kw_op op) {
    const int32_t row = to->last, column = add(to, KW_OP_COLUMN, 0, 0, 0, 0);
    const int32_t both = add(to, KW_OP_SUB, row, column, 0, 0);
    add(to, op, both, add(to, KW_OP_FOLD, 0, 0, 0, 0), 0, 0);
}

static void add_chain(builder *to, int32_t length) {
    for (int32_t i = 0; i < length; i++)
        add(to, KW_OP_MUL, to->last, 0, 0, 0);
}

static void add_region(builder *to) {
    const int32_t usual = to->last, mask = add(to, KW_OP_LESS, usual, 0, 0, 0);
    add(to, KW_OP_RARE, mask, 0, 0, (uint64_t)to->program.count + 2);
    add(to, KW_OP_PATCH, mask, add(to, KW_OP_NEG, usual, 0, 0, 0), usual, 0);
}

static void add_every_primitive(builder *to) {
    const int32_t first = to->last;
    const int32_t constant = add(to, KW_OP_CONSTANT, 0, 0, 0, kw_number_bits(to->program.type, -2));
    add(to, KW_OP_FMA, first, constant, add(to, KW_OP_SCALAR, 0, 0, 0, 0), 0);
    for (kw_op op = KW_OP_LOOKUP; op <= KW_OP_SHIFT_RIGHT; op++)
        if (op != KW_OP_FAST_EXP2 || to->program.type == KW_F32)
            add(to, op, to->last, first, constant, op >= KW_OP_SHIFT_LEFT);
    add(to, KW_OP_MIN, to->last, constant, 0, 1);
    add(to, KW_OP_MAX, to->last, constant, 0, 1);
    for (kw_op op = KW_OP_LESS; op <= KW_OP_EITHER; op++) {
        const int32_t end = to->program.count;
        add(to, op, op < KW_OP_BOTH ? to->last : end - 1, op < KW_OP_BOTH ? first : end - 3, 0, 0);
    }
    add(to, KW_OP_SELECT, to->program.count - 1, to->last, first, 0);
    add_region(to);
}

/* ptxas runs the same compiler as the driver, and prints its complaints. */
static void assemble(kw_splice splice) {
    kw_text ptx = {0}, listing = {0};
    kw_splice_kernel(&splice, &ptx);
    kw_splice_describe(&splice, &listing);
    assert_null(strstr(ptx.data, "//@"));
    assert_non_null(strstr(listing.data, ".reg"));
    assert_true(listing.length < ptx.length);

    FILE *file = fopen("spliced.ptx", "w");
    assert_non_null(file);
    assert_true(fputs(ptx.data, file) >= 0 && fclose(file) == 0);
    char command[1024];
    (void)snprintf(command, sizeof command,
                   "\"%s\" --warning-as-error -arch=sm_%d%s -o spliced.cubin spliced.ptx", KW_PTXAS,
                   splice.capability, strstr(ptx.data, "wgmma") ? "a" : "");
    assert_int_equal(system(command), 0); // NOLINT(cert-env33-c)
    assert_true(remove("spliced.ptx") == 0 && remove("spliced.cubin") == 0);
    kw_text_free(&ptx);
    kw_text_free(&listing);
}

static void maps_assemble(void **state) {
    (void)state;
    if (!*KW_PTXAS) skip();
    enum { MANY = 40 }; /* at the highest rank, more words than a parameter holds */
    static builder made;
    kw_map_port ports[MANY];
    for (int i = 0; i < MANY; i++)
        ports[i] = (kw_map_port){i % TYPES, i % 3};
    for (int i = 0; i < 8; i++) {
        start(&made, i % 2 ? KW_F64 : KW_F32, i < 6 ? TYPES : MANY);
        add_every_primitive(&made);
        add_chain(&made, i / 2 == 1 ? 400 : 0);
        const kw_map_recipe recipe = {&made.program, (kw_collect)(i / 2), ports, {i % 3, 0}};
        assemble(kw_map_splice(&recipe, i < 6 ? 1 + i % 3 : KW_MAX_RANK, i % 3 ? 90 : 75));
    }
}

static void pairwise_kernels_assemble(void **state) {
    (void)state;
    if (!*KW_PTXAS) skip();
    enum { NO_STEP, SHORT_STEP, RARE_STEP, DISTANCE, STEPS };
    static const kw_pairs_template templates[] = {KW_PAIRS_DIRECT, KW_PAIRS_STEPS, KW_PAIRS_DIRECT,
                                                  KW_PAIRS_PRODUCTS};
    static const kw_collect collects[] = {KW_COLLECT_EACH, KW_COLLECT_SUM, KW_COLLECT_MIN,
                                          KW_COLLECT_SMALLEST};
    static builder step, finish;
    for (int i = 0; i < STEPS * COUNT_OF(collects); i++) {
        const int kind = i % STEPS, round = i / STEPS;
        const kw_type type = kind != DISTANCE && (round + kind) % 2 ? KW_F64 : KW_F32;
        start(&step, type, 1);
        add_pair(&step, KW_OP_ADD);
        if (kind == RARE_STEP) add_region(&step);
        start(&finish, type, 2);
        add_pair(&finish, KW_OP_MUL);
        if (round == kind) add_every_primitive(&finish);
        if (round == (kind + 1) % STEPS) add_region(&finish);
        if (round == (kind + 2) % STEPS) add_chain(&finish, 100);
        if (collects[round] == KW_COLLECT_SUM) finish.program.output_count = KW_MOST_OUTPUTS;

        const kw_pairwise_recipe recipe = {kind == NO_STEP ? NULL : &step.program, 0,
                                           kind == DISTANCE ? KW_STEP_SQDIST : KW_STEP_GENERAL,
                                           &finish.program, collects[round]};
        assert_int_equal(kw_pairs_template_of(&recipe), templates[kind]);
        assemble(kw_pairs_splice(&recipe, templates[kind], round < 2 ? 90 : 75));
    }
    start(&finish, KW_F32, 2);
    add(&finish, KW_OP_MUL, 0, add(&finish, KW_OP_COLUMN, 0, 0, 0, 0), 0, 0);
    const kw_pairwise_recipe sum = {.finish = &finish.program, .collect = KW_COLLECT_SUM};
    assert_int_equal(kw_pairs_template_for_many(&sum), KW_PAIRS_STAGED);
    assemble(kw_pairs_splice(&sum, KW_PAIRS_STAGED, 75));
    start(&step, KW_F32, 1);
    add_pair(&step, KW_OP_MIN);
    const kw_pairwise_recipe semiring = {.step = &step.program, .finish = &finish.program};
    assert_int_equal(kw_pairs_template_for_many(&semiring), KW_PAIRS_UNROLLED);
    assemble(kw_pairs_splice(&semiring, KW_PAIRS_UNROLLED, 90));
}

/* A short finish is unrolled, and one that is long or has a rare region is not. */
static void hoppers_kernels_assemble(void **state) {
    (void)state;
    if (!*KW_PTXAS || !kw_cuda_built.has_wgmma) skip();
    static const kw_collect collects[] = {KW_COLLECT_EACH,     KW_COLLECT_SUM, KW_COLLECT_MIN,
                                          KW_COLLECT_SMALLEST, KW_COLLECT_SUM, KW_COLLECT_EACH};
    static builder step, finish;
    start(&step, KW_F32, 1);
    add_pair(&step, KW_OP_ADD);
    for (int i = 0; i < COUNT_OF(collects); i++) {
        start(&finish, KW_F32, 2);
        add_pair(&finish, KW_OP_MUL);
        if (i == 4) add_every_primitive(&finish), finish.program.output_count = KW_MOST_OUTPUTS;
        if (i == 5) add_chain(&finish, 100);
        const kw_pairwise_recipe recipe = {&step.program, 0, i % 2 ? KW_STEP_SQDIST : KW_STEP_DOT,
                                           &finish.program, collects[i]};
        const kw_splice splice = kw_pairs_splice(&recipe, KW_PAIRS_HOPPER, 90);
        assert_string_equal(splice.settings[0].name, "unrolls");
        assert_int_equal(splice.settings[0].value, i < 4);
        assemble(splice);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(maps_assemble),
                                       cmocka_unit_test(pairwise_kernels_assemble),
                                       cmocka_unit_test(hoppers_kernels_assemble)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
