/* Products of squares in registers, or of a matrix in shared memory, by another there: by wgmma on
 * Hopper, and otherwise by mma.sync. */
#ifndef KW_DEVICES_CUDA_KERNELS_SQUARE_PRODUCTS_CUH
#define KW_DEVICES_CUDA_KERNELS_SQUARE_PRODUCTS_CUH

#include "devices/cuda/kernels/squares.cuh"
#include "devices/cuda/kernels/wgmma.cuh"

/* Made of quarters. A quarter's lines run along the depth; or, if TURNED, along the breadth. */
template <bool TURNED>
struct SharedOperand {
    unsigned address;
    unsigned deeper, broader; /* bytes to the next quarter, each way */
    unsigned next;            /* bytes to the next square of the depth */
};

constexpr unsigned ONES = 0x3C003C00; /* two, in f16 */

#ifdef KW_HAS_WGMMA

/* The warps that must make each product together, with one right operand. */
constexpr int TEAM = KW_WARPGROUP;

using wgmma::publish;

/* A descriptor counts in chunks, and this one names no swizzle. */
template <bool TURNED>
KW_DEVICE uint64_t describe(SharedOperand<TURNED> matrix, int square) {
    const unsigned low = (matrix.address & 0x3FFFF) / 16 | matrix.deeper / 16 << 16;
    return uint64_t(matrix.broader / 16) << 32 | (low + square * (matrix.next / 16));
}

/* An instruction names each of its sums. */
#define HALF(s, c)                                                                                 \
    "+f"(sums[s].rows[0][c]), "+f"(sums[s].rows[0][c + 1]), "+f"(sums[s].rows[1][c]),              \
        "+f"(sums[s].rows[1][c + 1])
#define ONE(s) HALF(s, 0), HALF(s, 2)
#define FOUR(s) ONE(s), ONE(s + 1), ONE(s + 2), ONE(s + 3)
#define TO_7 "%0, %1, %2, %3, %4, %5, %6, %7"
#define TO_15 TO_7 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define TO_31                                                                                      \
    TO_15 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define TO_63                                                                                      \
    TO_31 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"       \
          ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(columns) "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 {"

template <bool TURNED, bool ADDS, int BREADTH>
KW_DEVICE void start_product(Floats (&sums)[BREADTH], const Halves &left, uint64_t right) {
#define START(text, ...)                                                                           \
    asm volatile(text:__VA_ARGS__                                                                  \
                 : "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]), \
                   "l"(right), "n"(int(TURNED)), "n"(int(ADDS)))
    if constexpr (BREADTH == 1)
        START(WGMMA(16) TO_7 "}, {%8, %9, %10, %11}, %12, %14, 1, 1, %13;", ONE(0));
    else if constexpr (BREADTH == 2)
        START(WGMMA(32) TO_15 "}, {%16, %17, %18, %19}, %20, %22, 1, 1, %21;", ONE(0), ONE(1));
    else if constexpr (BREADTH == 4)
        START(WGMMA(64) TO_31 "}, {%32, %33, %34, %35}, %36, %38, 1, 1, %37;", FOUR(0));
    else
        START(WGMMA(128) TO_63 "}, {%64, %65, %66, %67}, %68, %70, 1, 1, %69;", FOUR(0), FOUR(4));
#undef START
}

/* Both operands are turned, and the right one is half a square broader than the sums. */
template <int BREADTH>
KW_DEVICE void start_product(Floats (&sums)[BREADTH], float (&beside)[2][2], uint64_t left,
                             uint64_t right) {
#define START(text, ...)                                                                           \
    asm volatile(text ", 1, 1, 1, 1, 1;"                                                           \
                 : __VA_ARGS__, "+f"(beside[0][0]), "+f"(beside[0][1]), "+f"(beside[1][0]),        \
                   "+f"(beside[1][1])                                                              \
                 : "l"(left), "l"(right))
    if constexpr (BREADTH == 1)
        START(WGMMA(24) TO_7 ", %8, %9, %10, %11}, %12, %13", ONE(0));
    else if constexpr (BREADTH == 2)
        START(WGMMA(40) TO_15 ", %16, %17, %18, %19}, %20, %21", ONE(0), ONE(1));
    else if constexpr (BREADTH == 4)
        START(WGMMA(72) TO_31 ", %32, %33, %34, %35}, %36, %37", FOUR(0));
    else
        START(WGMMA(136) TO_63 ", %64, %65, %66, %67}, %68, %69", FOUR(0), FOUR(4));
#undef START
}

#undef WGMMA
#undef TO_63
#undef TO_31
#undef TO_15
#undef TO_7
#undef FOUR
#undef ONE
#undef HALF

template <int BREADTH>
KW_DEVICE void pin(Floats (&sums)[BREADTH]) {
    each_value(sums, [](float &sum, auto...) { wgmma::pin(sum); });
}

KW_DEVICE void pin(float (&sums)[2][2]) {
#pragma unroll
    for (int i = 0; i < 4; i++)
        wgmma::pin(sums[i / 2][i % 2]);
}

/* sums += left[0] to left[DEPTH - 1], times `right`; or if AFRESH, sums = that. */
template <int DEPTH, bool AFRESH, int BREADTH, bool TURNED>
KW_DEVICE void multiply_squares(Floats (&sums)[BREADTH], const Halves *left,
                                SharedOperand<TURNED> right) {
    pin(sums);
    wgmma::open_group();
    start_product<TURNED, !AFRESH>(sums, left[0], describe(right, 0));
#pragma unroll
    for (int from = 1; from < DEPTH; from++)
        start_product<TURNED, true>(sums, left[from], describe(right, from));
    wgmma::close_group();
    wgmma::wait<0>();
    pin(sums);
}

/* Starts sums += the transpose of `left`, times `right`, over `depth` squares: a positive multiple
 * of TEAM. Warp w of the team has square w of the breadth of `left`. If half a square of ones
 * follows `right`, then beside[r][0] takes the sum of row tensor_row(r) of that transpose. */
template <int BREADTH>
KW_DEVICE void start_shared(Floats (&sums)[BREADTH], float (&beside)[2][2],
                            SharedOperand<true> left, int depth, SharedOperand<true> right) {
    pin(sums), pin(beside);
    int first = 0;
#pragma unroll 1
    do {
        wgmma::open_group();
#pragma unroll
        for (int from = first; from < first + TEAM; from++)
            start_product(sums, beside, describe(left, from), describe(right, from));
        wgmma::close_group();
    } while ((first += TEAM) < depth);
}

template <int BREADTH>
KW_DEVICE void await_shared(Floats (&sums)[BREADTH], float (&beside)[2][2]) {
    wgmma::wait<0>();
    pin(sums), pin(beside);
}

#else

constexpr int TEAM = 1;

KW_DEVICE void publish() {}

template <int DEPTH, bool AFRESH, int BREADTH, bool TURNED>
KW_DEVICE void multiply_squares(Floats (&sums)[BREADTH], const Halves *left,
                                SharedOperand<TURNED> right) {
    if constexpr (AFRESH) clear(sums);
    const unsigned line = right.address + lane() / 8 % 2 * right.deeper +
                          lane() / 16 * right.broader + lane() % 8 * KW_CHUNK_BYTES;
#pragma unroll
    for (int at = 0; at < DEPTH * BREADTH; at++) {
        const int from = at / BREADTH, to = at % BREADTH;
        unsigned words[4];
        tensor::load_square<TURNED>(words, line + from * right.next + 2 * to * right.broader);
        tensor::mma(&sums[to].rows[0][0], &sums[to].rows[1][0], left[from].words, &words[0]);
        tensor::mma(&sums[to].rows[0][2], &sums[to].rows[1][2], left[from].words, &words[2]);
    }
}

template <int BREADTH>
KW_DEVICE void start_shared(Floats (&sums)[BREADTH], float (&beside)[2][2],
                            SharedOperand<true> left, int depth, SharedOperand<true> right) {
    const unsigned ones[2] = {ONES, ONES};
#pragma unroll 1
    for (int from = 0; from < depth; from++, right.address += right.next) {
        const Halves square = Halves::load_transposed(left.address + from * left.next);
        multiply_squares<1, false>(sums, &square, right);
        tensor::mma(beside[0], beside[1], square.words, ones);
    }
}

template <int BREADTH>
KW_DEVICE void await_shared(Floats (&)[BREADTH], float (&)[2][2]) {}

#endif

template <int N>
struct Count {
    static constexpr int VALUE = N;
};

/* Calls visit(Count<count>), for a power of two up to MOST: registers need constant indices. */
template <int MOST, class Visit>
KW_DEVICE void with_count(int count, Visit visit) {
    if (MOST == 1 || count == MOST)
        visit(Count<MOST>());
    else if constexpr (MOST > 1)
        with_count<MOST / 2>(count, visit);
}

/* The same product, for the first `depth` squares of `left`. */
template <bool AFRESH = false, int MOST, int BREADTH, bool TURNED>
KW_DEVICE void multiply(Floats (&sums)[BREADTH], const Halves (&left)[MOST], int depth,
                        SharedOperand<TURNED> right) {
    with_count<MOST>(depth, [&](auto count) {
        multiply_squares<decltype(count)::VALUE, AFRESH>(sums, left, right);
    });
}

#endif
