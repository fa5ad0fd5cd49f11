/* A loop, ready to run. */
#ifndef KW_DEVICES_CPU_FORMULAS_ROUTINE_H
#define KW_DEVICES_CPU_FORMULAS_ROUTINE_H

#include "devices/cpu/formulas/interpreter.h"

typedef struct kw_routine {
    kw_loop loop;
    int64_t scratch_bytes; /* that each pass needs */
    kw_interpreter *interpreter;
} kw_routine;

kw_status kw_routine_init(kw_routine *routine, const kw_loop *loop, kw_error *error);

/* Accepts a zeroed routine, or one whose `init` failed. */
void kw_routine_free(kw_routine *routine);

static inline void kw_routine_run(const kw_routine *routine, const kw_pass *pass) {
    kw_interpreter_run(routine->interpreter, pass);
}

/* Says how it runs, under the name `role`. */
void kw_routine_describe(const kw_routine *routine, const char *role, kw_text *text);

void kw_environment_fill(kw_environment *environment, const kw_program *program,
                         kw_uniforms uniforms);

#endif
