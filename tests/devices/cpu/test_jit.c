/* Generated code equals the interpreter bit for bit, and that equals the primitives' definition. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "devices/cpu/cpu.h"
#include "devices/cpu/formulas/routine.h"
#include "devices/cpu/programs.h"
#include "runtime/context.h"

enum {
    ROWS = 16,
    ROW_BYTES = 4096, /* of a stream, or of the output */
    TABLE_COUNT = 3
};

/* What passes read. */
typedef struct scene {
    kw_environment environment;
    char *numbers;
    const char *splats[MOST_LEAVES], *streams[MOST_LEAVES];
} scene;

static void set_scene(scene *self, kw_type type) {
    enum { LINES = 2 * MOST_LEAVES + 1 };
    self->numbers = allocate(LINES, ROW_BYTES);
    fill_numbers(&(random_state){1}, type, self->numbers, LINES * ROW_BYTES / kw_type_size(type));
    for (int k = 0; k < MOST_LEAVES; k++) {
        self->splats[k] = self->numbers + k * ROW_BYTES;
        self->streams[k] = self->numbers + (MOST_LEAVES + k) * ROW_BYTES + 8; /* not aligned */
    }
    for (int k = 0; k < SCALARS; k++)
        self->environment.scalars[k] = kw_number_bits(type, 0.7 * k - 0.3);
    for (int k = 0; k < TABLES; k++)
        self->environment.tables[k] = (kw_table){self->splats[k], k * TABLE_COUNT};
}

static const kw_isa *isa_in_turn(void) {
    kw_context *context = open_device(NULL);
    const kw_isa *isa = ((kw_cpu *)context->device)->isa;
    kw_context_destroy(context);
    return isa;
}

static char *scratch_of(int64_t bytes) {
    return aligned_alloc(64, (size_t)kw_round_up(bytes, 64));
}

static kw_pass random_pass(random_state *random, const kw_loop *loop, const scene *data) {
    const int64_t width = kw_loop_width(loop);
    const int64_t lanes = width / kw_type_size(loop->program->type);
    kw_pass pass = {.environment = &data->environment,
                    .rows = 1,
                    .splats = data->splats,
                    .streams = data->streams,
                    .folds = data->numbers + 64,
                    .out_pitch = ROW_BYTES};
    if (loop->shape == KW_SHAPE_TILE) {
        pass.rows +=
            random_below(random, 2) ? KW_TILE_ROWS - 1 : random_below(random, KW_TILE_ROWS);
        pass.count = 1 + random_below(random, 5);
        pass.cells = (kw_rows){data->splats[1], 200};
        pass.panel = data->streams[0];
        pass.out_pitch = width;
        return pass;
    }
    pass.count = 1 + random_below(random, 5 * lanes);
    if (loop->shape == KW_SHAPE_MAP) return pass;
    pass.rows += random_below(random, ROWS);
    pass.first_row = random_below(random, 9);
    pass.first_column = lanes * random_below(random, 3);
    if (loop->collect != KW_COLLECT_EACH) pass.out_pitch = kw_loop_totals_pitch(loop);
    return pass;
}

/* Each total starts as 1.5 in f32, and about 0.125 in f64. */
static char *new_output(void) {
    float *out = allocate(ROWS, ROW_BYTES);
    for (int64_t i = 0; i < ROWS * ROW_BYTES / 4; i++)
        out[i] = 1.5F;
    return (char *)out;
}

/* A row's lanes past the count may hold anything, up to a whole tile's width. */
static void clear_spare_lanes(const kw_loop *loop, const kw_pass *pass) {
    if (loop->shape == KW_SHAPE_TILE || loop->collect != KW_COLLECT_EACH) return;
    const int64_t bytes = pass->count * kw_type_size(loop->program->type);
    for (int64_t i = 0; i < pass->rows; i++)
        memset(pass->out + i * pass->out_pitch + bytes, 0,
               (size_t)(kw_round_up(bytes, kw_loop_width(loop)) - bytes));
}

/* Returns the output, for `free`. */
static char *interpret(const kw_loop *loop, kw_pass pass) {
    kw_interpreter *interpreter = kw_interpreter_create(loop);
    pass.scratch = scratch_of(kw_interpreter_scratch(interpreter));
    pass.out = new_output();
    kw_interpreter_run(interpreter, &pass);
    clear_spare_lanes(loop, &pass);
    free(pass.scratch);
    free(interpreter);
    return pass.out;
}

static uint64_t bits_at(kw_type type, const void *numbers, int64_t at) {
    return type == KW_F64 ? ((const uint64_t *)numbers)[at] : ((const uint32_t *)numbers)[at];
}

static uint64_t defined_value(const kw_program *program, const scene *data, int64_t lane,
                              uint64_t *values) {
    const kw_type type = program->type;
    for (int32_t k = 0; k < program->count; k++) {
        const kw_instruction *at = &program->code[k];
        const uint64_t from[] = {values[at->operands[0]], values[at->operands[1]],
                                 values[at->operands[2]]};
        const double a = kw_number_value(type, from[0]);
        switch (at->op) {
        case KW_OP_CONSTANT: values[k] = at->immediate; break;
        case KW_OP_SCALAR: values[k] = data->environment.scalars[at->immediate]; break;
        case KW_OP_INPUT: values[k] = bits_at(type, data->streams[at->immediate], lane); break;
        case KW_OP_LOOKUP: {
            const kw_table *table = &data->environment.tables[at->immediate];
            values[k] =
                a >= 0 && a < (double)table->count ? bits_at(type, table->data, (int64_t)a) : 0;
            break;
        }
        default: values[k] = kw_op_evaluate(type, (kw_op)at->op, at->immediate, from);
        }
    }
    return values[program->outputs[0]];
}

static void the_interpreter_follows_the_definition(void **state) {
    const scene *scenes = *state;
    const kw_isa *isa = isa_in_turn();
    for (uint64_t seed = 0; seed < 200; seed++) {
        random_state random = {seed << 32};
        const kw_type type = seed % 2 ? KW_F32 : KW_F64;
        const kw_program program = random_program(
            &random, (program_wish){type, KW_SHAPE_MAP, 1 + (int32_t)seed / 4, 8, 1, false});
        const kw_loop loop = {isa, &program, KW_SHAPE_MAP, KW_COLLECT_EACH};
        const kw_pass pass = random_pass(&random, &loop, &scenes[type]);
        char *out = interpret(&loop, pass);
        uint64_t *values = allocate(program.count, sizeof *values);
        for (int64_t lane = 0; lane < pass.count; lane++)
            if (bits_at(type, out, lane) != defined_value(&program, &scenes[type], lane, values))
                fail_msg("seed %d, lane %d", (int)seed, (int)lane);
        free(values);
        free(out);
        free((void *)program.code);
    }
}

static void fast_exp2_keeps_its_bound(void **state) {
    (void)state;
    enum { COUNT = 1 << 20 };
    static const kw_instruction code[] = {{KW_OP_INPUT, {0}, 0}, {KW_OP_FAST_EXP2, {0}, 0}};
    const kw_program program = {KW_F32, 2, code, 1, {1}, .input_count = 1};
    float *in = allocate(2 * COUNT, sizeof(float));
    float *out = in + COUNT;
    random_state random = {2};
    for (int64_t i = 0; i < COUNT; i++)
        in[i] = (float)((2 * random_uniform(&random) - 1) * (i % 2 ? 1 : 140));
    memcpy(in, (float[]){NAN, INFINITY, -INFINITY, 0, 128, -1e-30F, -126}, 7 * sizeof(float));
    kw_routine routine;
    assert_int_equal(
        kw_routine_init(&routine,
                        &(kw_loop){isa_in_turn(), &program, KW_SHAPE_MAP, KW_COLLECT_EACH},
                        &(kw_error){0}),
        KW_OK);
    const kw_pass pass = {.scratch = scratch_of(routine.scratch_bytes),
                          .environment = &(kw_environment){0},
                          .rows = 1,
                          .count = COUNT,
                          .streams = (const char *[]){(char *)in},
                          .out = (char *)out};
    kw_routine_run(&routine, &pass);
    assert_true(isnan(out[0]) && out[3] == 1);
    for (int64_t i = 1; i < COUNT; i++) {
        const double wanted = in[i] >= 128 ? INFINITY : exp2((double)in[i]);
        if (out[i] != wanted && !(wanted < 0x1p-126 && out[i] == 0) &&
            !(fabs(out[i] - wanted) <= 0x1p-22 * wanted))
            fail_msg("2^%a is %a", in[i], out[i]);
    }
    kw_routine_free(&routine);
    free(pass.scratch);
    free(in);
}

#if defined(__x86_64__)
#define WITH_MACHINES "cpu:avx"
#define LAST_CONVENTION KW_WIN64
enum { KEPT_WORDS = 8 + 2 * 10 }; /* rbx, rbp, r12 to r15; then Win64's rsi, rdi, xmm6 to xmm15 */

/* Calls `code` with rcx and those registers set, and stores what the latter hold afterwards. */
void call_with_registers(void (*code)(const kw_pass *), uint64_t rcx, uint64_t *kept);
__asm__(".intel_syntax noprefix\n.pushsection .text\ncall_with_registers:\n"
        ".irp r,rbx,rbp,r12,r13,r14,r15,rdx\n push \\r\n.endr\n"
        "mov rax, rdi\n mov rcx, rsi\n"
        ".irp r,rbx,rbp,r12,r13,r14,r15,rsi,rdi\n mov \\r, [rdx]\n add rdx, 8\n.endr\n"
        ".irp n,6,7,8,9,10,11,12,13,14,15\n movups xmm\\n, [rdx]\n add rdx, 16\n.endr\n"
        "sub rsp, 32\n call rax\n add rsp, 32\n pop rdx\n"
        ".irp r,rbx,rbp,r12,r13,r14,r15,rsi,rdi\n mov [rdx], \\r\n add rdx, 8\n.endr\n"
        ".irp n,6,7,8,9,10,11,12,13,14,15\n movups [rdx], xmm\\n\n add rdx, 16\n.endr\n"
        ".irp r,r15,r14,r13,r12,rbp,rbx\n pop \\r\n.endr\n"
        "ret\n.popsection\n.att_syntax\n");

static void call_and_check_registers(const kw_generated *code, kw_convention convention,
                                     const kw_pass *pass) {
    enum { RDI = 7, SYSTEM_V_WORDS = 6 };
    uint64_t before[KEPT_WORDS];
    uint64_t after[KEPT_WORDS];
    for (uint64_t i = 0; i < KEPT_WORDS; i++)
        before[i] = (i + 1) * 0x0123456789ABCDEFU;
    const bool win64 = convention == KW_WIN64;
    if (!win64) before[RDI] = (uintptr_t)pass;
    memcpy(after, before, sizeof after);
    call_with_registers(code->run, win64 ? (uintptr_t)pass : 0, after);
    assert_memory_equal(before, after, (win64 ? KEPT_WORDS : SYSTEM_V_WORDS) * sizeof(uint64_t));
}

/* GCC can merge two calls that differ only in their convention. */
__attribute__((noinline)) static void call_as_win64(const kw_generated *code, const kw_pass *pass) {
    void(__attribute__((ms_abi)) * run)(const kw_pass *);
    memcpy(&run, &code->run, sizeof run);
    run(pass);
}

static void call(const kw_generated *code, kw_convention convention, const kw_pass *pass) {
    if (convention == KW_WIN64)
        call_as_win64(code, pass);
    else
        code->run(pass);
}
#elif defined(__aarch64__) && defined(__linux__)
#define WITH_MACHINES "cpu:neon"
#define LAST_CONVENTION KW_SYSTEM_V
enum { KEPT_WORDS = 10 + 8 }; /* x19 to x28, and d8 to d15 */

/* Swaps those registers with `kept`, calls `code`, and swaps them back. */
void call_with_registers(const kw_pass *pass, void (*code)(const kw_pass *), uint64_t *kept);
__asm__(".pushsection .text\n.balign 4\n.macro swap_kept\n"
        ".irp n,19,20,21,22,23,24,25,26,27,28\n ldr x9, [x2]\n str x\\n, [x2], 8\n"
        " mov x\\n, x9\n.endr\n"
        ".irp n,8,9,10,11,12,13,14,15\n ldr x9, [x2]\n str d\\n, [x2], 8\n fmov d\\n, x9\n.endr\n"
        ".endm\ncall_with_registers:\n stp x2, x30, [sp, -16]!\n swap_kept\n blr x1\n"
        " ldp x2, x30, [sp], 16\n swap_kept\n ret\n.popsection\n");

static void call_and_check_registers(const kw_generated *code, kw_convention convention,
                                     const kw_pass *pass) {
    (void)convention;
    uint64_t kept[KEPT_WORDS];
    for (uint64_t i = 0; i < KEPT_WORDS; i++)
        kept[i] = (i + 1) * 0x0123456789ABCDEFU;
    call_with_registers(pass, code->run, kept);
    for (uint64_t i = 0; i < KEPT_WORDS; i++)
        assert_int_equal(kept[i], (i + 1) * 0x0123456789ABCDEFU);
}

static void call(const kw_generated *code, kw_convention convention, const kw_pass *pass) {
    (void)convention;
    code->run(pass);
}
#endif

#if defined(WITH_MACHINES)
/* Runs the code in each convention, as a compiler calls it and with registers watched.
 * Returns the size of its scratch. */
static int64_t check_code(const kw_loop *loop, kw_pass pass, uint64_t seed) {
    enum { GUARD = 64 };
    char *wanted = interpret(loop, pass);
    int64_t scratch_bytes = 0;
    for (kw_convention convention = KW_SYSTEM_V; convention <= LAST_CONVENTION; convention++) {
        const kw_generated code = kw_jit_generate(loop, convention);
        assert_non_null(code.memory);
        scratch_bytes = code.scratch_bytes;
        pass.scratch = memset(scratch_of(scratch_bytes + GUARD), -1, (size_t)scratch_bytes + GUARD);
        for (int watched = 0; watched < 2; watched++) {
            pass.out = new_output();
            (watched ? call_and_check_registers : call)(&code, convention, &pass);
            clear_spare_lanes(loop, &pass);
            if (memcmp(pass.out, wanted, (size_t)ROWS * ROW_BYTES) != 0)
                fail_msg("seed %d", (int)seed);
            free(pass.out);
        }
        for (int i = 0; i < GUARD; i++)
            assert_int_equal((uint8_t)pass.scratch[scratch_bytes + i], 255);
        free(pass.scratch);
        kw_jit_free(&code);
    }
    free(wanted);
    return scratch_bytes;
}

static int64_t check_random_loop(const kw_isa *isa, const scene *scenes, uint64_t seed,
                                 int32_t length, int32_t reach) {
    static const int32_t outputs[] = {1, 1, 1, 2, 3, KW_MOST_OUTPUTS};
    random_state random = {seed << 32};
    const kw_type type = random_below(&random, 2) ? KW_F32 : KW_F64;
    const kw_shape shape = (kw_shape)(seed % 3);
    const kw_collect collect =
        shape == KW_SHAPE_PAIRS ? (kw_collect)random_below(&random, 3) : KW_COLLECT_EACH;
    const int32_t output_count = collect == KW_COLLECT_EACH ? 1 : RANDOM_CHOICE(&random, outputs);
    const kw_program program = random_program(
        &random, (program_wish){type, shape, length, reach, output_count, type == KW_F32});
    const kw_loop loop = {isa, &program, shape, collect};
    const int64_t scratch_bytes =
        check_code(&loop, random_pass(&random, &loop, &scenes[type]), seed);
    free((void *)program.code);
    return scratch_bytes;
}

static void random_programs_equal_the_interpreter(void **state) {
    static const int32_t lengths[] = {0, 1, 2, 3, 5, 8, 20, 60, 200};
    static const int32_t reaches[] = {1, 2, 3, 6, 15, 60, 2};
    const kw_isa *isa = isa_in_turn();
    const uint64_t seeds = test_rounds(1500);
    for (uint64_t seed = 0; seed < seeds; seed++)
        check_random_loop(isa, *state, seed, lengths[seed / 3 % COUNT_OF(lengths)],
                          reaches[seed % COUNT_OF(reaches)]);
}

/* Only the shortest steps get a whole tile's rows at once, and no random program is so short. */
static void short_steps_equal_the_interpreter(void **state) {
    const scene *scenes = *state;
    const kw_isa *isa = isa_in_turn();
    for (uint64_t seed = 0; seed < 300; seed++) {
        static const kw_op ops[] = {KW_OP_ADD, KW_OP_SUB,  KW_OP_MUL, KW_OP_DIV,
                                    KW_OP_FMA, KW_OP_FNMA, KW_OP_MIN, KW_OP_MAX};
        random_state random = {seed << 32};
        const kw_type type = seed % 2 ? KW_F32 : KW_F64;
        const int32_t other = (int32_t)random_below(&random, 4);
        const kw_op op = RANDOM_CHOICE(&random, ops);
        const kw_instruction code[] = {{KW_OP_FOLD, {0}, 0},
                                       {KW_OP_INPUT, {0}, 0},
                                       {KW_OP_COLUMN, {0}, 0},
                                       {KW_OP_SCALAR, {0}, 1},
                                       {op, {1, 2, kw_ops[op].operands > 2 ? other : 0}, 0},
                                       {RANDOM_CHOICE(&random, ops), {4, 0, other}, 0},
                                       {KW_OP_MIN, {5, 3}, 0}};
        const kw_program program = {type, COUNT_OF(code), code, 1, {6}, 1, 1, SCALARS, 0};
        const kw_loop loop = {isa, &program, KW_SHAPE_TILE, KW_COLLECT_EACH};
        check_code(&loop, random_pass(&random, &loop, &scenes[type]), seed);
    }
}

static void long_programs_spill_many_pages(void **state) {
    const kw_isa *isa = isa_in_turn();
    for (uint64_t seed = 0; seed < 3; seed++)
        assert_true(check_random_loop(isa, *state, seed, 8000, 8000) > 65536);
}

/* This stands in for the C library's, so as to see what the generator asks for, and refuse it. */
static bool denies_execution;
static int executable_requests;

int mprotect(void *addr, size_t len, int prot) {
    if (prot & PROT_EXEC) {
        assert_false(prot & PROT_WRITE);
        executable_requests++;
        if (denies_execution) return -1;
    }
    return (int)syscall(SYS_mprotect, addr, len, prot);
}

/* Drivers that were loaded to list the devices may have made some. */
static int mappings_writable_and_executable(void) {
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, " rwx") != NULL;
    (void)fclose(maps);
    return count;
}

static void denied_memory_falls_back_to_the_interpreter(void **state) {
    const scene *scenes = *state;
    random_state random = {3};
    const kw_program program =
        random_program(&random, (program_wish){KW_F32, KW_SHAPE_MAP, 20, 4, 1, false});
    const kw_loop loop = {isa_in_turn(), &program, KW_SHAPE_MAP, KW_COLLECT_EACH};
    kw_pass pass = random_pass(&random, &loop, &scenes[KW_F32]);
    char *wanted = interpret(&loop, pass);
    const int of_others = mappings_writable_and_executable();
    for (int denied = 0; denied < 2; denied++) {
        kw_routine routine;
        denies_execution = denied;
        executable_requests = 0;
        assert_int_equal(kw_routine_init(&routine, &loop, &(kw_error){0}), KW_OK);
        denies_execution = false;
        assert_int_equal(executable_requests, 1);
        assert_int_equal(mappings_writable_and_executable(), of_others);

        pass.scratch = scratch_of(routine.scratch_bytes);
        pass.out = new_output();
        kw_routine_run(&routine, &pass);
        assert_memory_equal(pass.out, wanted, (size_t)pass.count * sizeof(float));
        kw_text text = {0};
        kw_routine_describe(&routine, "loop", &text);
        assert_non_null(strstr(text.data, denied ? "loop: interpreted" : "    ret\n"));
        kw_text_free(&text);
        free(pass.out);
        free(pass.scratch);
        kw_routine_free(&routine);
    }
    free(wanted);
    free((void *)program.code);
}
#endif

int main(void) {
    static scene scenes[2];
    set_scene(&scenes[KW_F64], KW_F64);
    set_scene(&scenes[KW_F32], KW_F32);
    const struct CMUnitTest everywhere[] = {
        cmocka_unit_test_prestate(the_interpreter_follows_the_definition, scenes),
        cmocka_unit_test(fast_exp2_keeps_its_bound)};
    int failed = run_on_each_named("interpreter", everywhere, COUNT_OF(everywhere), "cpu");
#if defined(WITH_MACHINES)
    const struct CMUnitTest generated[] = {
        cmocka_unit_test_prestate(random_programs_equal_the_interpreter, scenes),
        cmocka_unit_test_prestate(short_steps_equal_the_interpreter, scenes),
        cmocka_unit_test_prestate(long_programs_spill_many_pages, scenes),
        cmocka_unit_test_prestate(denied_memory_falls_back_to_the_interpreter, scenes)};
    failed |= run_on_each_named("generated code", generated, COUNT_OF(generated), WITH_MACHINES);
#endif
    return failed;
}
