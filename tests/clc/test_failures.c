/* Each failure gives NULL and one message that names its cause, and leaves no file behind. Under
 * the sanitizers, none may leak. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clc_compiler.h"

#include <cmocka.h>

typedef struct fixture {
    struct clc_context *context;
    struct clc_logger logger;
    char folder[32], message[4096];
    int messages;
} fixture;

static const char PLAIN[] = "kernel void k(global float *a) { *a = exp(*a); }";

static void keep_message(void *state, const char *message) {
    fixture *self = state;
    (void)snprintf(self->message, sizeof self->message, "%s", message);
    self->messages++;
}

static int set_up(void **state) {
    fixture *self = *state = calloc(1, sizeof *self);
    if (!self) return 1;
    *self = (fixture){.logger = {self, keep_message, NULL}, .folder = "/tmp/clc-test-XXXXXX"};
    self->context = clc_context_new(NULL, NULL);
    return !mkdtemp(self->folder) || setenv("TMPDIR", self->folder, 1);
}

/* Only an empty folder can be removed. */
static int tear_down(void **state) {
    fixture *self = *state;
    const int status = rmdir(self->folder);
    clc_free_context(self->context);
    free(self);
    return status;
}

static fixture *ready(void **state) {
    fixture *self = *state;
    if (!self->context) skip();
    return self;
}

static void expect_refusal(fixture *self, const void *result, const char *cause) {
    assert_null(result);
    assert_int_equal(self->messages, 1);
    if (!strstr(self->message, cause)) fail_msg("\"%s\" lacks \"%s\"", self->message, cause);
    self->messages = 0;
}

static struct clc_object *compile(fixture *self, const char *source) {
    return clc_compile(self->context, &(struct clc_compile_args){.source = {"my.cl", source}},
                       &self->logger);
}

/* Frees the inputs. `second` may be NULL. */
static struct clc_object *link_up(fixture *self, struct clc_object *first,
                                  struct clc_object *second) {
    assert_non_null(first);
    const struct clc_linker_args args = {(const struct clc_object *[]){first, second},
                                         second ? 2 : 1, 0};
    struct clc_object *linked = clc_link(self->context, &args, &self->logger);
    clc_free_object(first);
    clc_free_object(second);
    return linked;
}

static void expect_no_dxil(fixture *self, const char *source,
                           const struct clc_runtime_kernel_conf *conf, const char *cause) {
    struct clc_object *linked = link_up(self, compile(self, source), NULL);
    assert_non_null(linked);
    expect_refusal(self, clc_to_dxil(self->context, linked, "k", conf, &self->logger), cause);
    clc_free_object(linked);
}

static void syntax_errors_name_their_file_and_line(void **state) {
    fixture *self = ready(state);
    expect_refusal(self, compile(self, "\nkernel void k() { int x = ; }"), "my.cl:2:27: error");
    struct clc_named_value headers[] = {{"a.h", "#include \"deep/b.h\"\n"},
                                        {"deep/b.h", "\n\nint y = nothing;"}};
    struct clc_compile_args args = {headers, 2, .source = {"my.cl", "#include \"a.h\"\n"}};
    expect_refusal(self, clc_compile(NULL, &args, &self->logger), "deep/b.h:3:");
    assert_null(clc_compile(NULL, &args, NULL));
    assert_null(clc_compile(NULL, &args, &(struct clc_logger){0}));

    headers[1].value = "\xEF\xBB\xBF#warning dropped\n";
    struct clc_object *object = clc_compile(NULL, &args, &self->logger);
    assert_true(object && self->messages == 0);
    clc_free_object(object);
    headers[1].name = "deep/../../../b.h";
    expect_refusal(self, clc_compile(NULL, &args, &self->logger), "must be a relative path");
    expect_refusal(self, compile(self, NULL), "no source");
}

static void options_reach_clang_without_a_shell(void **state) {
    fixture *self = ready(state);
    const char *const options[] = {"-O2", "-DTEXT=a b; $c `d`"};
    const struct clc_compile_args args = {.source = {"my.cl", "int TEXT"}, options, 2};
    expect_refusal(self, clc_compile(NULL, &args, &self->logger), "a b; $c `d`");
}

static void linking_names_the_symbol(void **state) {
    fixture *self = ready(state);
    const char *user = "int helper(int); kernel void k(global int *a) { *a = helper(1); }";
    expect_refusal(self, link_up(self, compile(self, user), NULL), "helper");
    struct clc_object *other = compile(self, "float helper(float x) { return x; }");
    expect_refusal(self, link_up(self, compile(self, user), other), "helper");
    other = compile(self, PLAIN);
    expect_refusal(self, link_up(self, compile(self, PLAIN), other),
                   "\"k\" is defined more than once");
    expect_refusal(self, clc_link(NULL, &(struct clc_linker_args){0}, &self->logger), "no objects");
}

static void kernels_that_cannot_be_dxil(void **state) {
    fixture *self = ready(state);
    static const char *const CASES[][2] = {
        {"kernel void other() {}", "no kernel \"k\""},
        {"int odd(int); int even(int n) { return n ? odd(n - 1) : 1; } int odd(int n) { return "
         "even(n); }"
         "kernel void k(global int *a) { *a = even(*a); }",
         "\"even\" is recursive"},
        {"kernel void k(global float *a) { *a *= 0.1; }", "computes with doubles"},
        {"kernel void k(global double *a) { *a = sin(*a); }", "computes with doubles"},
        {"#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
         "kernel void k(global long *a) { atom_inc(a); }",
         "64-bit atomics"},
        {"kernel void k(constant char *a) { printf(\"%s\", a); }", "not a constant string"},
        {"kernel void k(global int *a) { local int b[8193]; b[*a] = 1; }", "32772 bytes of local"}};
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++)
        expect_no_dxil(self, CASES[i][0], NULL, CASES[i][1]);

    struct clc_runtime_kernel_conf conf = {.local_size = {64, 32}};
    expect_no_dxil(self, PLAIN, &conf, "64 x 32 x 1");
    expect_no_dxil(self, "__attribute__((reqd_work_group_size(64, 2, 1))) kernel void k() {}",
                   &conf, "on axis 1 is 32, but the kernel \"k\" requires 2");
    conf =
        (struct clc_runtime_kernel_conf){.args = &(struct clc_runtime_arg_info){.localptr = {0}}};
    expect_no_dxil(self, "kernel void k(local int *a) {}", &conf, "0 bytes");

    struct clc_object *unlinked = compile(self, PLAIN);
    expect_refusal(self, clc_to_dxil(self->context, unlinked, "k", NULL, &self->logger),
                   "not linked");
    clc_free_object(unlinked);
}

static void missing_tools_are_named(void **state) {
    fixture *self = ready(state);
    const char *variables[] = {"KERNWELD_CLANG", "KERNWELD_LLVM_SPIRV"};
    for (int i = 0; i < 2; i++) {
        setenv(variables[i], "/absent/tool", 1);
        const void *object = compile(self, PLAIN);
        unsetenv(variables[i]);
        expect_refusal(self, object,
                       i ? "Install llvm-spirv"
                         : "cannot run /absent/tool: No such file or directory. Install Clang");
    }
    setenv("KERNWELD_LIBCLC", "/absent/file", 1);
    const void *context = clc_context_new(&self->logger, NULL);
    unsetenv("KERNWELD_LIBCLC");
    expect_refusal(self, context, "Install libclc");
}

/* Each word in turn is changed, which must give DXIL or a message. */
static void damaged_spirv(void **state) {
    fixture *self = ready(state);
    struct clc_object *linked = link_up(
        self,
        compile(self, "kernel void k(global int *a) { for (int i = 0; i < *a; i++) a[i] = i; }"),
        NULL);
    assert_non_null(linked);
    for (size_t i = 0; i < linked->spvbin.size / 4; i++) {
        linked->spvbin.data[i] ^= 1 + i % 7;
        struct clc_dxil_object *dxil = clc_to_dxil(self->context, linked, "k", NULL, &self->logger);
        assert_int_equal(self->messages, !dxil);
        self->messages = 0;
        clc_free_dxil_object(dxil);
        linked->spvbin.data[i] ^= 1 + i % 7;
    }
    linked->spvbin.size -= 4;
    expect_refusal(self, clc_to_dxil(self->context, linked, "k", NULL, &self->logger), "damaged");
    expect_refusal(self, link_up(self, linked, NULL), "damaged");
}

static void a_context_survives_as_a_blob_unless_that_is_damaged(void **state) {
    fixture *self = ready(state);
    struct clc_context *original = clc_context_new(NULL, &(struct clc_context_options){1});
    void *blob;
    size_t size;
    clc_context_serialize(original, &blob, &size);
    clc_free_context(original);
    struct clc_context *copy = clc_context_deserialize(blob, size);
    assert_non_null(copy);
    assert_null(clc_context_deserialize(blob, size - 4));
    assert_null(clc_context_deserialize(blob, 3));
    assert_null(clc_context_deserialize(NULL, size));
    for (size_t at = 1; at < size; at *= 3) {
        ((char *)blob)[at] ^= 1;
        assert_null(clc_context_deserialize(blob, size));
        ((char *)blob)[at] ^= 1;
    }
    clc_context_free_serialized(blob);

    struct clc_object *linked = link_up(self, compile(self, PLAIN), NULL);
    struct clc_dxil_object *a = clc_to_dxil(copy, linked, "k", NULL, NULL);
    struct clc_dxil_object *b = clc_to_dxil(self->context, linked, "k", NULL, NULL);
    assert_true(a && b && a->binary.size == b->binary.size &&
                memcmp(a->binary.data, b->binary.data, a->binary.size) == 0);
    clc_free_dxil_object(a);
    clc_free_dxil_object(b);
    clc_free_object(linked);
    clc_free_context(copy);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {CASE(syntax_errors_name_their_file_and_line),
                                       CASE(options_reach_clang_without_a_shell),
                                       CASE(linking_names_the_symbol),
                                       CASE(kernels_that_cannot_be_dxil),
                                       CASE(missing_tools_are_named),
                                       CASE(damaged_spirv),
                                       CASE(a_context_survives_as_a_blob_unless_that_is_damaged)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
