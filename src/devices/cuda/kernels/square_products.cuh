/* Products of squares in registers by a matrix in shared memory: by wgmma on Hopper, and otherwise
 * by mma.sync. */
#ifndef KW_DEVICES_CUDA_KERNELS_SQUARE_PRODUCTS_CUH
#define KW_DEVICES_CUDA_KERNELS_SQUARE_PRODUCTS_CUH

#include "devices/cuda/kernels/squares.cuh"

/* Made of quarters. A quarter's lines run along the depth; or, if TURNED, along the breadth. */
template <bool TURNED>
struct RightOperand {
    unsigned address;
    unsigned deeper, broader; /* bytes to the next quarter, each way */
    unsigned next;            /* bytes to the next square of the depth */
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* The warps that must make each product together, with one right operand. */
constexpr int TEAM = KW_WARPGROUP;

/* Lets products see the thread's writes to shared memory, once a barrier has followed. */
KW_DEVICE void publish() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

template <bool TURNED, int BREADTH>
KW_DEVICE void start_product(Floats (&sums)[BREADTH], const Halves &left, uint64_t right) {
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
#define WGMMA(columns, names, rest, ...)                                                           \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 {" names "}, " rest \
:__VA_ARGS__                                                                                       \
                 : "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]), \
                   "l"(right), "n"(int(TURNED)))
    if constexpr (BREADTH == 1)
        WGMMA(16, TO_7, "{%8, %9, %10, %11}, %12, 1, 1, 1, %13;", ONE(0));
    else if constexpr (BREADTH == 2)
        WGMMA(32, TO_15, "{%16, %17, %18, %19}, %20, 1, 1, 1, %21;", ONE(0), ONE(1));
    else if constexpr (BREADTH == 4)
        WGMMA(64, TO_31, "{%32, %33, %34, %35}, %36, 1, 1, 1, %37;", FOUR(0));
    else
        WGMMA(128, TO_63, "{%64, %65, %66, %67}, %68, 1, 1, 1, %69;", FOUR(0), FOUR(4));
#undef WGMMA
#undef TO_63
#undef TO_31
#undef TO_15
#undef TO_7
#undef FOUR
#undef ONE
#undef HALF
}

/* Keeps the compiler from moving work on the sums past this point. */
template <int BREADTH>
KW_DEVICE void pin(Floats (&sums)[BREADTH]) {
#pragma unroll
    for (Floats &square : sums)
        square.each([](float &sum, int, int) { asm volatile("" : "+f"(sum)::"memory"); });
}

/* sums += left[0] to left[DEPTH - 1], times `right`. */
template <int DEPTH, int BREADTH, bool TURNED>
KW_DEVICE void multiply(Floats (&sums)[BREADTH], const Halves *left, RightOperand<TURNED> right) {
    /* A descriptor counts in chunks, and this one names no swizzle. */
    const unsigned low = (right.address & 0x3FFFF) / 16 | right.deeper / 16 << 16;
    const uint64_t high = uint64_t(right.broader / 16) << 32;
    pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int from = 0; from < DEPTH; from++)
        start_product<TURNED>(sums, left[from], high | (low + from * (right.next / 16)));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin(sums);
}

#else

constexpr int TEAM = 1;

KW_DEVICE void publish() {}

template <int DEPTH, int BREADTH, bool TURNED>
KW_DEVICE void multiply(Floats (&sums)[BREADTH], const Halves *left, RightOperand<TURNED> right) {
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
template <int MOST, int BREADTH, bool TURNED>
KW_DEVICE void multiply(Floats (&sums)[BREADTH], const Halves (&left)[MOST], int depth,
                        RightOperand<TURNED> right) {
    with_count<MOST>(depth,
                     [&](auto count) { multiply<decltype(count)::VALUE>(sums, left, right); });
}

#endif
