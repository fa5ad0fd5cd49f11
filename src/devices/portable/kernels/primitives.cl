/* The primitives of formula/program.h.
 *
 * Compilers of HLSL, and the drivers below them, reorder and fuse arithmetic, and vkd3d ignores
 * `precise`. So there a number is kept as its bits, and every result passes through an xor with a
 * zero that no compiler can see. vkd3d also walks all paths through the arms of each `?:`, which in
 * a long program takes for ever. So numbers are chosen by masks, and a program's RESULT passes
 * through a branch, where that walk stops. */
#if REAL_BITS == 64
#define pattern ulong
#define PATTERN_OF as_ulong
#define FROM_PATTERN as_double
#else
#define pattern uint
#define PATTERN_OF WORD_OF
#define FROM_PATTERN FLOAT_OF
#endif

#if OPENCL
#define number real
#define NUMBER(value) (value)
#define REAL(a) (a)
#define BITS(a) PATTERN_OF(a)
#define OF_BITS(bits) FROM_PATTERN((pattern)(bits))
#define op_constant(bits) OF_BITS(bits)
#define op_round(a) rint(a)
#define op_fmin(a, b) fmin(a, b)
#define op_fmax(a, b) fmax(a, b)
#define op_neg(a) (-(a))
#define op_abs(a) fabs(a)
#define op_select(a, b, c) ((a) ? (b) : (c))
#define RESULT(a) (a)
#else
#define number uint
#define NUMBER(value) (WORD_OF(value) ^ job.zero)
#define REAL(a) FLOAT_OF(a)
#define BITS(a) (a)
#define OF_BITS(bits) (bits)
#define op_constant(bits) (bits ^ job.zero)
#define op_round(a) NUMBER(round(REAL(a)))
#define op_fmin(a, b) op_min(a, b)
#define op_fmax(a, b) op_max(a, b)
#define op_neg(a) ((a) ^ (0x80000000U ^ job.zero))
#define op_abs(a) ((a) & (0x7FFFFFFFU ^ job.zero))

uint op_select(bool a, uint b, uint c) {
    return c ^ ((b ^ c) & (job.zero - (uint)a));
}

float RESULT(uint a) {
    uint passed = 0;
    [branch] if (job.zero == 0) passed = a;
    return REAL(passed);
}
#endif

#define op_add(a, b) NUMBER(REAL(a) + REAL(b))
#define op_sub(a, b) NUMBER(REAL(a) - REAL(b))
#define op_mul(a, b) NUMBER(REAL(a) * REAL(b))
#define op_fnma(a, b, c) op_fma(op_neg(a), b, c)
#define op_floor(a) NUMBER(floor(REAL(a)))
#define op_min(a, b) op_select(op_less(a, b), a, b)
#define op_max(a, b) op_select(op_less(b, a), a, b)
#define op_and(a, b) OF_BITS(BITS(a) & BITS(b))
#define op_or(a, b) OF_BITS(BITS(a) | BITS(b))
#define op_xor(a, b) OF_BITS(BITS(a) ^ BITS(b))
#define op_integer_add(a, b) OF_BITS(BITS(a) + BITS(b))
#define op_integer_sub(a, b) OF_BITS(BITS(a) - BITS(b))
#define op_shift_left(a, k) OF_BITS(BITS(a) << (k))
#define op_shift_right(a, k) OF_BITS(BITS(a) >> (k))
#define op_less(a, b) (REAL(a) < REAL(b))
#define op_less_equal(a, b) (REAL(a) <= REAL(b))
#define op_equal(a, b) (REAL(a) == REAL(b))
#define op_not_equal(a, b) (REAL(a) != REAL(b))
#define op_both(a, b) ((a) && (b))
#define op_either(a, b) ((a) || (b))

#if NVIDIA
FUNCTION float op_fast_exp2(float a) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(a));
    return power;
}
#endif

#if REAL_BITS == 32
FUNCTION bool is_finite(number a) {
    return exponent_of(REAL(a)) != 255;
}

/* What rounding took from `sum`, which is a + b. */
FUNCTION number lost_in_sum(SCOPE number a, number b, number sum) {
    const number b_taken = op_sub(sum, a);
    return op_add(op_sub(a, op_sub(sum, b_taken)), op_sub(b, b_taken));
}
#endif

#if FUSES
#define op_fma(a, b, c) NUMBER(MULTIPLY_ADD(REAL(a), REAL(b), REAL(c)))
#else
/* The exact product from halves of 12 bits, and the exact sum. What both lost is added last, so the
 * result is wrong only within 2^-24 of a unit from a tie, or if the product leaves f32's range. */
FUNCTION number multiplied_and_added(SCOPE number a, number b, number c) {
    const number a_high = OF_BITS(BITS(a) & 0xFFFFF000U), a_low = op_sub(a, a_high);
    const number b_high = OF_BITS(BITS(b) & 0xFFFFF000U), b_low = op_sub(b, b_high);
    const number product = op_mul(a, b), sum = op_add(product, c);
    number lost = op_sub(op_mul(a_high, b_high), product);
    lost = NUMBER(MULTIPLY_ADD(REAL(a_high), REAL(b_low), REAL(lost))); /* exact, fused or not */
    lost = NUMBER(MULTIPLY_ADD(REAL(a_low), REAL(b_high), REAL(lost)));
    lost = NUMBER(MULTIPLY_ADD(REAL(a_low), REAL(b_low), REAL(lost)));
    lost = op_add(lost, lost_in_sum(PASS product, c, sum));
    return op_select(is_finite(lost) && REAL(lost) != 0, op_add(sum, lost), sum);
}
#define op_fma(a, b, c) multiplied_and_added(PASS a, b, c)
#endif

#if REAL_BITS == 64 || defined(EXACT_DIVISION)
#define op_div(a, b) ((a) / (b))
#define op_sqrt(a) sqrt(a)
#else
/* The hardware's quotients and roots are some units off. One step of Newton's method makes those
 * that f32 can hold exact, and rounds nearly all others correctly. */
FUNCTION number corrected(SCOPE number guess, number miss, number slope) {
    const number change = NUMBER(REAL(miss) / REAL(slope));
    return op_select(is_finite(change) && REAL(change) != 0, op_add(guess, change), guess);
}

FUNCTION number divided(SCOPE number a, number b) {
    const number guess = NUMBER(REAL(a) / REAL(b));
    return corrected(PASS guess, op_fnma(guess, b, a), b);
}

FUNCTION number root_of(SCOPE number a) {
    const number guess = NUMBER(sqrt(REAL(a)));
    return corrected(PASS guess, op_fnma(guess, guess, a), op_add(guess, guess));
}
#define op_div(a, b) divided(PASS a, b)
#define op_sqrt(a) root_of(PASS a)
#endif
