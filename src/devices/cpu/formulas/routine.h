/* A loop, ready to run: as generated code where that can be had, and otherwise interpreted. */
#ifndef KW_DEVICES_CPU_FORMULAS_ROUTINE_H
#define KW_DEVICES_CPU_FORMULAS_ROUTINE_H

#include "devices/cpu/formulas/interpreter.h"
#include "devices/cpu/jit/jit.h"

typedef struct kw_routine {
    kw_loop loop;
    int64_t scratch_bytes; /* that each pass needs */
    kw_generated code;
    kw_interpreter *interpreter; /* NULL if there is code */
} kw_routine;

kw_status kw_routine_init(kw_routine *routine, const kw_loop *loop, kw_error *error);

/* Accepts a zeroed routine, or one whose `init` failed. */
void kw_routine_free(kw_routine *routine);

static inline void kw_routine_run(const kw_routine *routine, const kw_pass *pass) {
    if (routine->interpreter)
        kw_interpreter_run(routine->interpreter, pass);
    else
        routine->code.run(pass);
}

/* Says how it runs, under the name `role`. */
void kw_routine_describe(const kw_routine *routine, const char *role, kw_text *text);

void kw_environment_fill(kw_environment *environment, const kw_program *program,
                         kw_uniforms uniforms);

#endif
