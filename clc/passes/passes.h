/* The passes, in the order in which to_dxil.c first runs them. */
#ifndef CLC_PASSES_PASSES_H
#define CLC_PASSES_PASSES_H

#include "kernel.h"

/* Ends the job unless each value's definition dominates its uses. Before any phis exist. */
void ir_check_dominance(ir_program *ir);

/* Gives each loop one way in and one way back. Before any phis exist. */
void ir_make_reducible(ir_program *ir);

/* Turns private variables that are only accessed at known offsets into slots. False if none is. */
bool ir_promote_variables(ir_program *ir);

/* Turns slots into phis. */
void ir_build_ssa(ir_program *ir);

/* Folds what it can, drops what is unused, and joins blocks that always follow each other. */
void ir_simplify(ir_program *ir);

/* Replaces loads from constants at known offsets. False if there are none. */
bool clc_read_tables(clc_kernel *kernel);

/* Numbers the views and samplers, and does the samplers' work where Direct3D cannot. */
void clc_lower_images(clc_kernel *kernel);

/* Lists the calls of printf, and makes each write a record. */
void clc_lower_prints(clc_kernel *kernel);

/* Embeds each constant in the code, or gives it a UAV if its address is needed. */
void clc_place_tables(clc_kernel *kernel);

/* Works round a driver whose compare-and-exchange in local memory is broken. */
void clc_guard_exchanges(clc_kernel *kernel);

/* Leaves only accesses to whole words, of a known buffer. Their offsets count bytes in a buffer and
 * words elsewhere. */
void clc_lower_memory(clc_kernel *kernel);

/* Does the work on 8 and 16 bits in 32. */
void ir_widen_small(ir_program *ir);

/* Does the work on 64 bits in pairs of 32. */
void ir_split_longs(ir_program *ir);

/* Joins accesses to neighbouring words of a buffer. */
void ir_join_accesses(ir_program *ir);

/* Works round a driver that loses values which are used after their loops. */
void ir_leave_loops_by_headers(ir_program *ir);

/* Branches on conditions in place of their negations. */
void ir_turn_branches(ir_program *ir);

/* Gives each endless loop a way out that is never taken, as the validator demands. */
void ir_open_endless_loops(ir_program *ir);

#endif
