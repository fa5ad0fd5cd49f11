/* Seeded random programs of every primitive, whose outputs depend on each bit of each value. */
#ifndef KW_TESTS_DEVICES_CPU_PROGRAMS_H
#define KW_TESTS_DEVICES_CPU_PROGRAMS_H

#include "devices/cpu/formulas/pass.h"
#include "support/harness.h"

enum { MOST_LEAVES = 40, SCALARS = 3, TABLES = 2 }; /* inputs and columns, each */

typedef struct program_wish {
    kw_type type;
    kw_shape shape;
    int32_t length; /* roughly, in operations */
    int32_t reach;  /* operands are among the last so many values: it sets how many live at once */
    int32_t outputs;
    bool fast_exp2;
} program_wish;

/* No output is NaN, so outputs can be compared as bytes. The caller frees `code`. */
kw_program random_program(random_state *random, program_wish wish);

/* Mostly normal numbers, and now and then one of the odd ones. */
void fill_numbers(random_state *random, kw_type type, char *to, int64_t count);

#endif
