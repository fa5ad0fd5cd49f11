#include "devices/cpu/formulas/routine.h"

#include <inttypes.h>
#include <stdlib.h>

kw_status kw_routine_init(kw_routine *routine, const kw_loop *loop, kw_error *error) {
    *routine = (kw_routine){.loop = *loop};
    if (loop->isa->machine) routine->code = kw_jit_generate(loop, KW_NATIVE_CONVENTION);
    routine->scratch_bytes = routine->code.scratch_bytes;
    if (routine->code.memory) return KW_OK;

    routine->interpreter = kw_interpreter_create(loop);
    if (!routine->interpreter)
        return kw_fail(error, KW_NO_MEMORY, "out of memory for a formula of %d instructions",
                       loop->program->count);
    routine->scratch_bytes = kw_interpreter_scratch(routine->interpreter);
    return KW_OK;
}

void kw_routine_free(kw_routine *routine) {
    kw_jit_free(&routine->code);
    free(routine->interpreter);
}

void kw_routine_describe(const kw_routine *routine, const char *role, kw_text *text) {
    const kw_isa *isa = routine->loop.isa;
    if (routine->interpreter) {
        kw_text_add(text, "%s: interpreted, with %s%s\n", role, isa->description,
                    isa->machine ? "; the system gave no executable memory" : "");
        return;
    }
    kw_text_add(text, "%s: %" PRId64 " bytes of code and constants, for %s\n", role,
                routine->code.bytes, isa->description);
    kw_jit_list(&routine->loop, KW_NATIVE_CONVENTION, text);
}

void kw_environment_fill(kw_environment *environment, const kw_program *program,
                         kw_uniforms uniforms) {
    for (int32_t k = 0; k < program->scalar_count; k++)
        environment->scalars[k] = kw_number_bits(program->type, uniforms.scalars[k]);
    for (int32_t k = 0; k < program->table_count; k++)
        environment->tables[k] = uniforms.tables[k];
}
