/* The dialect: what OpenCL C 1.2 and HLSL have in common, and a spelling for the rest. It has no
 * pointers, no integers but uint and int, and f64 only if HAS_F64. HLSL evaluates both sides of
 * `&&` and `?:`, so only an `if` guards a load. Every loop is UNROLLED, ROLLED or PIPELINED.
 *
 * source.c puts a call's settings ahead of this file, and gives each kernel:
 *
 *     job.NAME                      a count (a uint) or a number of the call
 *     NAME_list, NAME_dot(p)        a list of counts, as an initialiser and times p.at[]
 *     load_NAME(i), load4_NAME(i)   element i of an array; four from i, which is aligned to them
 *     store_NAME(i, value)          for floating-point numbers and words
 *     count_NAME(i, before)         adds 1 to a word, atomically
 *
 * A function that uses any of them, or the group's shared `board`, starts its parameters with SCOPE,
 * and its callers start their arguments with PASS. A kernel is the function
 * `work(SCOPE uint group, uint thread)`, which GROUP threads of each group run. */
#define GROUP 256U

#if OPENCL
#pragma OPENCL FP_CONTRACT OFF
#if HAS_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define FUNCTION static __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define PIPELINED _Pragma("unroll 4")
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define FLOAT_OF(word) as_float(word)
#define WORD_OF(value) as_uint(value)
#define HIGHEST_BIT(word) (31 - clz(word))
#define MAGNITUDE fabs
#define MULTIPLY_ADD fma
#define VECTOR(type) (type)
#define DECLARE_BOARD
#define board ((local real *)board_memory)
#define LOAD4_BOARD(i) (*(local real4 *)(board + (i)))
#else
#define FUNCTION
#define UNROLLED [unroll]
#define ROLLED [loop]
#define PIPELINED [loop]
#define BARRIER GroupMemoryBarrierWithGroupSync()
#define FLOAT_OF(word) asfloat(word)
#define WORD_OF(value) asuint(value)
#define HIGHEST_BIT(word) firstbithigh(word)
#define MAGNITUDE abs
#define MULTIPLY_ADD mad
#define VECTOR(type) type
#define DECLARE_BOARD groupshared real board[BOARD_SIZE];
#define LOAD4_BOARD(i) real4(board[i], board[(i) + 1], board[(i) + 2], board[(i) + 3])
#endif

#if REAL_BITS == 64
#define real double
#define real4 double4
#else
#define real float
#define real4 float4
#endif

#define FLOAT_INFINITY FLOAT_OF(0x7F800000U)

/* By the bits, which no compiler's assumptions about NaN can change. */
FUNCTION uint exponent_of(float value) {
    return WORD_OF(value) >> 23 & 0xFFU;
}

#include "elements.cl"
