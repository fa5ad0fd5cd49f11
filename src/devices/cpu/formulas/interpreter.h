/* Runs a program an instruction at a time, on blocks that stay in cache: the oracle for generated
 * code, and what runs where there is none. */
#ifndef KW_DEVICES_CPU_FORMULAS_INTERPRETER_H
#define KW_DEVICES_CPU_FORMULAS_INTERPRETER_H

#include "devices/cpu/formulas/pass.h"

typedef struct kw_interpreter kw_interpreter;

/* One block, for `free`. NULL if memory ran out. */
kw_interpreter *kw_interpreter_create(const kw_loop *loop);

int64_t kw_interpreter_scratch(const kw_interpreter *interpreter);

void kw_interpreter_run(const kw_interpreter *interpreter, const kw_pass *pass);

#endif
