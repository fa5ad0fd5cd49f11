#include "devices/cpu/formulas/routine.h"

#include <stdlib.h>

kw_status kw_routine_init(kw_routine *routine, const kw_loop *loop, kw_error *error) {
    *routine = (kw_routine){.loop = *loop, .interpreter = kw_interpreter_create(loop)};
    if (!routine->interpreter)
        return kw_fail(error, KW_NO_MEMORY, "out of memory for a formula of %d instructions",
                       loop->program->count);
    routine->scratch_bytes = kw_interpreter_scratch(routine->interpreter);
    return KW_OK;
}

void kw_routine_free(kw_routine *routine) {
    free(routine->interpreter);
}

void kw_routine_describe(const kw_routine *routine, const char *role, kw_text *text) {
    kw_text_add(text, "%s: interpreted, with %s\n", role, routine->loop.isa->description);
}

void kw_environment_fill(kw_environment *environment, const kw_program *program,
                         kw_uniforms uniforms) {
    for (int32_t k = 0; k < program->scalar_count; k++)
        environment->scalars[k] = kw_number_bits(program->type, uniforms.scalars[k]);
    for (int32_t k = 0; k < program->table_count; k++)
        environment->tables[k] = uniforms.tables[k];
}
