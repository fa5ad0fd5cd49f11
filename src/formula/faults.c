#include "formula/faults.h"

#include <math.h>

static kw_id or_infinity(kw_terms *terms, kw_id fault) {
    return fault ? fault : kw_term_number(terms, INFINITY);
}

static kw_id choice(kw_terms *terms, kw_id condition, kw_id a, kw_id b) {
    if (!a && !b) return 0;
    return kw_term_make(terms, KW_TERM_WHERE, condition, or_infinity(terms, a),
                        or_infinity(terms, b));
}

static kw_id joint(kw_terms *terms, kw_id a, kw_id b) {
    if (!a || !b || a == b) return a ? a : b;
    return kw_term_binary(terms, KW_TERM_MIN, a, b);
}

kw_id kw_fault_of_index(kw_terms *terms, kw_id index, int64_t count, kw_id within) {
    double known;
    if (kw_term_is_number(terms, index, &known) && known >= 0 && known < (double)count)
        return within;
    const kw_id fits = kw_term_both(
        terms, kw_term_binary(terms, KW_TERM_LESS_EQUAL, kw_term_number(terms, 0), index),
        kw_term_binary(terms, KW_TERM_LESS, index, kw_term_count(terms, count)));
    /* An index too large for f32 must not pass for infinity either. */
    const kw_id is_plain =
        kw_term_binary(terms, KW_TERM_LESS, index, kw_term_number(terms, 0x1p63));
    return choice(terms, fits, within,
                  choice(terms, is_plain, index, kw_term_number(terms, -INFINITY)));
}

kw_id kw_fault_of(kw_terms *terms, kw_term_op op, const kw_id operands[3], const kw_id faults[3]) {
    switch (op) {
    case KW_TERM_WHERE:
        return joint(terms, faults[0], choice(terms, operands[0], faults[1], faults[2]));
    case KW_TERM_AND: return joint(terms, faults[0], choice(terms, operands[0], faults[1], 0));
    case KW_TERM_OR: return joint(terms, faults[0], choice(terms, operands[0], 0, faults[1]));
    case KW_TERM_INDEX: {
        const kw_id within = faults[0] ? kw_term_binary(terms, op, faults[0], operands[1]) : 0;
        const int64_t count = kw_term(terms, operands[0]).width;
        return joint(terms, faults[1], kw_fault_of_index(terms, operands[1], count, within));
    }
    default: return joint(terms, faults[0], joint(terms, faults[1], faults[2]));
    }
}
