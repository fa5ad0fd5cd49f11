/* Finds bad indices ahead of the work. A term's fault is a term that broadcasts to it: infinity
 * where all is well, and else an index out of range that reaches its value. 0 stands for no fault.
 */
#ifndef KW_FORMULA_FAULTS_H
#define KW_FORMULA_FAULTS_H

#include "formula/terms.h"

/* Of using the whole number `index` on `count` entries. `within` is the fault of the entry. */
kw_id kw_fault_of_index(kw_terms *terms, kw_id index, int64_t count, kw_id within);

/* Of an elementwise operation or KW_TERM_INDEX, from its operands and their faults. */
kw_id kw_fault_of(kw_terms *terms, kw_term_op op, const kw_id operands[3], const kw_id faults[3]);

#endif
