/* The few things that compilers spell differently. Valid in C and in CUDA. */
#ifndef KW_BASE_COMPILER_H
#define KW_BASE_COMPILER_H

/* Marks a definition that the host and the CUDA kernels share. */
#if defined(__CUDACC__)
#define KW_SHARED static inline __host__ __device__
#else
#define KW_SHARED static inline
#endif

#if defined(_MSC_VER)
#define KW_INLINE static __forceinline
#define KW_NOINLINE static __declspec(noinline)
#define KW_UNROLL
#define KW_PRINTF(text, first)
#define KW_PREFETCH(address) ((void)(address))
#else
/* For a kernel template: its constant arguments must fold at each call. */
#if defined(KW_FUZZING) /* whose checks in every copy take Clang minutes to compile */
#define KW_INLINE static inline
#else
#define KW_INLINE static inline __attribute__((always_inline))
#endif
/* For a rare path of such a template, which needs only one copy. */
#define KW_NOINLINE static __attribute__((noinline, unused))
/* For a loop over registers. */
#if defined(KW_FUZZING)
#define KW_UNROLL
#elif defined(__clang__)
#define KW_UNROLL _Pragma("clang loop unroll(full)")
#else
#define KW_UNROLL _Pragma("GCC unroll 16")
#endif
#if defined(__MINGW32__) && !defined(__clang__) /* where plain `printf` means Microsoft's old one  \
                                                 */
#define KW_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define KW_PRINTF(text, first) __attribute__((format(printf, text, first)))
#endif
#define KW_PREFETCH(address) __builtin_prefetch(address)
#endif

#endif
