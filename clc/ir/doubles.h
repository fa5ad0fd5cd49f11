/* Doubles are refused, but `x * 0.5` makes one. Such work is done in floats where that gives the
 * very same result. */
#ifndef CLC_IR_DOUBLES_H
#define CLC_IR_DOUBLES_H

#include "ir/ir.h"

bool ir_works_on_doubles(const ir_value *value);

/* An equal of an operation on floats that needs no doubles, or NULL. */
ir_value *ir_fold_doubles(ir_program *ir, const ir_value *value);

#endif
