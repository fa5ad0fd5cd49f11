/* Lets the kernels compile as OpenCL C, HLSL, CUDA and C. A GPU gets this file, job.h, layers.h and
 * entry.h as one text, so none of them includes another.
 *
 * HLSL evaluates both sides of ?:, && and ||, and checks no bounds: every index must be valid
 * whichever way a condition goes. */
#if defined(__OPENCL_VERSION__)
#pragma OPENCL FP_CONTRACT OFF
#define FUNCTION static
#define BUFFER __global float *
#define BITS_OF as_uint

#elif defined(__CUDACC__)
typedef unsigned uint;
#define FUNCTION static __device__
#define BUFFER float *
#define BITS_OF __float_as_uint

#elif defined(__STDC_VERSION__)
#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef unsigned uint;
#define FUNCTION static inline
#define BUFFER float *
#define exp expf
#define sqrt sqrtf

static inline uint BITS_OF(float value) {
    uint bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#else
#define HLSL
#define FUNCTION
#define BUFFER RWStructuredBuffer<float>
#define BITS_OF asuint
#endif
