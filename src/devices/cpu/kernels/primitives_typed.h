/* The body of primitives.c, included once for each type: NUMBER is that type and WORD holds its
 * bits, while TYPED and MATHS give our functions and libm's their suffixes. */
#define LANES (VECTOR_BYTES / KW_SIZE_OF(NUMBER))

KW_INLINE NUMBER TYPED(number)(WORD bits) {
    NUMBER value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KW_INLINE WORD TYPED(bits)(NUMBER value) {
    WORD bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

KW_INLINE WORD TYPED(load)(const char *from, int64_t lane) {
    WORD bits;
    memcpy(&bits, from + lane * KW_SIZE_OF(WORD), sizeof bits);
    return bits;
}

KW_INLINE void TYPED(store)(char *to, int64_t lane, WORD bits) {
    memcpy(to + lane * KW_SIZE_OF(WORD), &bits, sizeof bits);
}

/* kw_op_evaluate, in a form that vectorises. */
KW_INLINE WORD TYPED(evaluate)(kw_op op, int shift, const kw_table *table, WORD x, WORD y, WORD z) {
    const WORD all = ~(WORD)0;
    const NUMBER a = TYPED(number)(x);
    const NUMBER b = TYPED(number)(y);
    const NUMBER c = TYPED(number)(z);
    switch (op) {
    case KW_OP_LOOKUP:
        return a >= 0 && a < (NUMBER)table->count ? TYPED(load)(table->data, (int64_t)a) : 0;
    case KW_OP_NEG: return x ^ ~(all >> 1);
    case KW_OP_ABS: return x & all >> 1;
    case KW_OP_ADD: return TYPED(bits)(a + b);
    case KW_OP_SUB: return TYPED(bits)(a - b);
    case KW_OP_MUL: return TYPED(bits)(a * b);
    case KW_OP_DIV: return TYPED(bits)(a / b);
    case KW_OP_FMA: return TYPED(bits)(MATHS(fma)(a, b, c));
    case KW_OP_FNMA: return TYPED(bits)(MATHS(fma)(-a, b, c));
    case KW_OP_SQRT: return TYPED(bits)(MATHS(sqrt)(a));
    case KW_OP_ROUND: return TYPED(bits)(MATHS(rint)(a));
    case KW_OP_FLOOR: return TYPED(bits)(MATHS(floor)(a));
    case KW_OP_MIN: return a < b ? x : y;
    case KW_OP_MAX: return a > b ? x : y;
    case KW_OP_FAST_EXP2: return TYPED(bits)(fast_exp2((float)a));
    case KW_OP_AND: return x & y;
    case KW_OP_OR: return x | y;
    case KW_OP_XOR: return x ^ y;
    case KW_OP_INTEGER_ADD: return x + y;
    case KW_OP_INTEGER_SUB: return x - y;
    case KW_OP_SHIFT_LEFT: return x << shift;
    case KW_OP_SHIFT_RIGHT: return x >> shift;
    case KW_OP_LESS: return a < b ? all : 0;
    case KW_OP_LESS_EQUAL: return a <= b ? all : 0;
    case KW_OP_EQUAL: return a == b ? all : 0;
    case KW_OP_NOT_EQUAL: return a != b ? all : 0;
    default: return (x & y) | (~x & z);
    }
}

KW_INLINE void TYPED(apply_to_vector)(kw_op op, int shift, const kw_table *table, char *restrict to,
                                      const char *a, const char *b, const char *c) {
    EACH_LANE for (int64_t lane = 0; lane < LANES; lane++) {
        const WORD result = TYPED(evaluate)(op, shift, table, TYPED(load)(a, lane),
                                            TYPED(load)(b, lane), TYPED(load)(c, lane));
        TYPED(store)(to, lane, result);
    }
}

KW_INLINE void TYPED(apply_to_block)(kw_op op, int shift, const kw_table *table, kw_extent block,
                                     const kw_lanes operands[3], char *to, int64_t pitch) {
    const kw_lanes a = operands[0];
    const kw_lanes b = operands[1];
    const kw_lanes c = operands[2];
    for (int64_t i = 0; i < block.rows; i++) {
        for (int64_t v = 0; v * LANES < block.count; v++) {
            TYPED(apply_to_vector)
            (op, shift, table, to + i * pitch + v * VECTOR_BYTES, a.data + i * a.pitch + v * a.step,
             b.data + i * b.pitch + v * b.step, c.data + i * c.pitch + v * c.step);
        }
    }
}

static void TYPED(apply)(const kw_instruction *instruction, const kw_table *tables, kw_extent block,
                         const kw_lanes operands[3], char *to, int64_t pitch) {
    const int k = (int)instruction->immediate;
    const kw_table *table = instruction->op == KW_OP_LOOKUP ? &tables[k] : NULL;
#define APPLY(op) TYPED(apply_to_block)(op, k, table, block, operands, to, pitch)
    switch (instruction->op) {
    case KW_OP_LOOKUP: APPLY(KW_OP_LOOKUP); break;
    case KW_OP_NEG: APPLY(KW_OP_NEG); break;
    case KW_OP_ABS: APPLY(KW_OP_ABS); break;
    case KW_OP_ADD: APPLY(KW_OP_ADD); break;
    case KW_OP_SUB: APPLY(KW_OP_SUB); break;
    case KW_OP_MUL: APPLY(KW_OP_MUL); break;
    case KW_OP_DIV: APPLY(KW_OP_DIV); break;
    case KW_OP_FMA: APPLY(KW_OP_FMA); break;
    case KW_OP_FNMA: APPLY(KW_OP_FNMA); break;
    case KW_OP_SQRT: APPLY(KW_OP_SQRT); break;
    case KW_OP_ROUND: APPLY(KW_OP_ROUND); break;
    case KW_OP_FLOOR: APPLY(KW_OP_FLOOR); break;
    case KW_OP_MIN: APPLY(KW_OP_MIN); break;
    case KW_OP_MAX: APPLY(KW_OP_MAX); break;
    case KW_OP_FAST_EXP2: APPLY(KW_OP_FAST_EXP2); break;
    case KW_OP_BOTH:
    case KW_OP_AND: APPLY(KW_OP_AND); break;
    case KW_OP_EITHER:
    case KW_OP_OR: APPLY(KW_OP_OR); break;
    case KW_OP_XOR: APPLY(KW_OP_XOR); break;
    case KW_OP_INTEGER_ADD: APPLY(KW_OP_INTEGER_ADD); break;
    case KW_OP_INTEGER_SUB: APPLY(KW_OP_INTEGER_SUB); break;
    case KW_OP_SHIFT_LEFT: APPLY(KW_OP_SHIFT_LEFT); break;
    case KW_OP_SHIFT_RIGHT: APPLY(KW_OP_SHIFT_RIGHT); break;
    case KW_OP_LESS: APPLY(KW_OP_LESS); break;
    case KW_OP_LESS_EQUAL: APPLY(KW_OP_LESS_EQUAL); break;
    case KW_OP_EQUAL: APPLY(KW_OP_EQUAL); break;
    case KW_OP_NOT_EQUAL: APPLY(KW_OP_NOT_EQUAL); break;
    default: APPLY(KW_OP_SELECT);
    }
#undef APPLY
}

static void TYPED(splat)(char *to, uint64_t bits, int64_t vectors) {
    for (; vectors > 0; vectors--, to += VECTOR_BYTES) {
        EACH_LANE for (int64_t lane = 0; lane < LANES; lane++) {
            TYPED(store)(to, lane, (WORD)bits);
        }
    }
}

static bool TYPED(any)(kw_extent block, kw_lanes mask) {
    WORD found = 0;
    for (int64_t i = 0; i < block.rows; i++) {
        for (int64_t v = 0; v * LANES < block.count; v++) {
            EACH_LANE for (int64_t lane = 0; lane < LANES; lane++) {
                found |= TYPED(load)(mask.data + i * mask.pitch + v * mask.step, lane);
            }
        }
    }
    return found;
}

KW_INLINE void TYPED(collect_vector)(kw_op op, int64_t lanes, char *restrict totals, const char *a,
                                     const char *b) {
    EACH_LANE for (int64_t lane = 0; lane < lanes; lane++) {
        const WORD total = TYPED(load)(totals, lane);
        const WORD second = op == KW_OP_FMA ? TYPED(load)(b, lane) : total;
        const WORD result = TYPED(evaluate)(op, 0, NULL, TYPED(load)(a, lane), second, total);
        TYPED(store)(totals, lane, result);
    }
}

KW_INLINE void TYPED(collect_block)(kw_op op, kw_extent block, kw_lanes a, kw_lanes b, char *totals,
                                    int64_t pitch) {
    for (int64_t i = 0; i < block.rows; i++, totals += pitch) {
        const char *x = a.data + i * a.pitch;
        const char *y = b.data + i * b.pitch;
        for (int64_t v = 0; v < block.count / LANES; v++, x += a.step, y += b.step)
            TYPED(collect_vector)(op, LANES, totals, x, y);
        TYPED(collect_vector)(op, block.count % LANES, totals, x, y);
    }
}

static void TYPED(collect)(kw_op op, kw_extent block, const kw_lanes operands[2], char *totals,
                           int64_t pitch) {
    const kw_lanes a = operands[0];
    switch (op) {
    case KW_OP_ADD: TYPED(collect_block)(KW_OP_ADD, block, a, a, totals, pitch); break;
    case KW_OP_MIN: TYPED(collect_block)(KW_OP_MIN, block, a, a, totals, pitch); break;
    default: TYPED(collect_block)(KW_OP_FMA, block, a, operands[1], totals, pitch);
    }
}

KW_INLINE double TYPED(reduce_as)(kw_collect collect, double total, const NUMBER *values,
                                  int64_t count) {
    enum { WAYS = 32 }; /* on every instruction set, so that they agree */
    int64_t at = 0;
    if (count >= 2 * WAYS) {
        double ways[WAYS];
        for (int way = 0; way < WAYS; way++)
            ways[way] = kw_collect_start(collect);
        for (; at + WAYS <= count; at += WAYS)
            for (int way = 0; way < WAYS; way++)
                ways[way] = kw_collect_step(collect, ways[way], values[at + way]);
        for (int way = 0; way < WAYS; way++)
            total = kw_collect_step(collect, total, ways[way]);
    }
    for (; at < count; at++)
        total = kw_collect_step(collect, total, values[at]);
    return total;
}

static double TYPED(reduce)(kw_collect collect, double total, const char *values, int64_t count) {
    const NUMBER *numbers = (const NUMBER *)values;
    switch (collect) {
    case KW_COLLECT_SUM: return TYPED(reduce_as)(KW_COLLECT_SUM, total, numbers, count);
    case KW_COLLECT_MIN: return TYPED(reduce_as)(KW_COLLECT_MIN, total, numbers, count);
    default: return TYPED(reduce_as)(KW_COLLECT_MAX, total, numbers, count);
    }
}

static int64_t TYPED(find)(const char *values, int64_t first, int64_t count, double limit) {
    const NUMBER *numbers = (const NUMBER *)values;
    const NUMBER most = (NUMBER)limit;
    const vec bound = sizeof most == 8 ? vec_splat64(&most) : vec_splat32(&most);
    const int64_t lanes = VEC_BYTES / KW_SIZE_OF(NUMBER);
    for (; first + lanes <= count; first += lanes) {
        const vec some = vec_load(numbers + first);
        uint64_t mask = sizeof most == 8 ? f64_not_above(some, bound) : f32_not_below(bound, some);
        while (mask) { /* which has NaN's lanes too */
            const int64_t at = first + kw_pop_bit(&mask);
            if (numbers[at] <= most) return at;
        }
    }
    while (first < count && !(numbers[first] <= most))
        first++;
    return first;
}

static const kw_primitives TYPED(table) = {VECTOR_BYTES,   TYPED(splat),  TYPED(apply), TYPED(any),
                                           TYPED(collect), TYPED(reduce), TYPED(find)};

#undef LANES
#undef NUMBER
#undef WORD
#undef TYPED
#undef MATHS
