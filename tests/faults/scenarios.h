/* Short programs that between them make every kind of call of libkernweld. */
#ifndef KW_TESTS_FAULTS_SCENARIOS_H
#define KW_TESTS_FAULTS_SCENARIOS_H

#include "faults/trial.h"

/* It ends with one that has no name. */
extern const scenario scenarios[];

/* The options of a context that suits `script`. */
kw_context_options options_for(const scenario *script, int32_t threads);

#endif
