/* Takes the place of the mingw-w64 functions that would change our results: its fma and fmaf round
 * more than once, and its pow multiplies whole powers out in doubles. */
#include <immintrin.h>
#include <math.h>

#include "base/windows/soft_fma.h"

__attribute__((target("fma"))) static double hardware_fma(double a, double b, double c) {
    return _mm_cvtsd_f64(_mm_fmadd_sd(_mm_set_sd(a), _mm_set_sd(b), _mm_set_sd(c)));
}

__attribute__((target("fma"))) static float hardware_fmaf(float a, float b, float c) {
    return _mm_cvtss_f32(_mm_fmadd_ss(_mm_set_ss(a), _mm_set_ss(b), _mm_set_ss(c)));
}

double fma(double a, double b, double c) {
    return __builtin_cpu_supports("fma") ? hardware_fma(a, b, c) : kw_soft_fma(a, b, c);
}

float fmaf(float a, float b, float c) {
    return __builtin_cpu_supports("fma") ? hardware_fmaf(a, b, c) : kw_soft_fmaf(a, b, c);
}

/* Even in long doubles, multiplying out loses as many last bits as the exponent has. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
double pow(double base, double exponent) {
    if (fabs(exponent) <= 1024 || !isfinite(exponent) || !isnormal(base))
        return (double)powl(base, exponent);
    return (double)(powl(copysign(1, base), exponent) * exp2l(exponent * log2l(fabs(base))));
}
