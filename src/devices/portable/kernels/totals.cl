/* Reductions. A thread takes up to RUN terms in `real`, and then adds that run to a total: an f64,
 * or without one a float and what rounding has taken from it. A total is two words of `totals`. */
#define RUN 256U

/* The values of COLLECT, as in devices/collect.h. */
#define EACH 0
#define SUM 1
#define MIN 2
#define MAX 3
#define SMALLEST 4

#if COLLECT == SUM
#define NEUTRAL 0
#define JOINED(so_far, term) ((so_far) + (term))
#elif COLLECT == MAX
#define NEUTRAL (-FLOAT_INFINITY)
#define JOINED(so_far, term) ((term) > (so_far) ? (term) : (so_far))
#else
#define NEUTRAL FLOAT_INFINITY
#define JOINED(so_far, term) ((term) < (so_far) ? (term) : (so_far))
#endif

#if COLLECT != EACH && COLLECT != SMALLEST
#if HAS_F64
#define total double
#define TOTAL_OF(value) ((double)(value))
#define VALUE_OF(whole) (whole)
#define WORDS_OF_TOTAL(whole) as_uint2(whole)
#define TOTAL_OF_WORDS(words) as_double(words)

FUNCTION total joined(SCOPE total so_far, total more) {
    return JOINED(so_far, more);
}
#else
#define total uint2
#define TOTAL_OF(value) VECTOR(uint2)(WORD_OF((float)(value)), 0U)
#define VALUE_OF(whole) FLOAT_OF((whole).x)
#define WORDS_OF_TOTAL(whole) (whole)
#define TOTAL_OF_WORDS(words) (words)

FUNCTION total joined(SCOPE total so_far, total more) {
#if COLLECT == SUM
    const number a = OF_BITS(so_far.x), b = OF_BITS(more.x), sum = op_add(a, b);
    const number lost =
        op_add(lost_in_sum(PASS a, b, sum), op_add(OF_BITS(so_far.y), OF_BITS(more.y)));
    const number nearer = op_add(sum, lost);
    return is_finite(nearer)
               ? VECTOR(uint2)(BITS(nearer), BITS(op_sub(lost, op_sub(nearer, sum))))
               : VECTOR(uint2)(BITS(sum), 0U);
#else
    return TOTAL_OF(JOINED(VALUE_OF(so_far), VALUE_OF(more)));
#endif
}
#endif

FUNCTION total total_at(SCOPE uint i) {
    return TOTAL_OF_WORDS(VECTOR(uint2)(load_totals(2 * i), load_totals(2 * i + 1)));
}

FUNCTION void set_total(SCOPE uint i, total whole) {
    const uint2 words = WORDS_OF_TOTAL(whole);
    store_totals(2 * i, words.x);
    store_totals(2 * i + 1, words.y);
}
#endif
