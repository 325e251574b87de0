// The limit of a matrix product: fused multiply-adds that wait for neither memory nor one another.

#include <immintrin.h>

#include <cstddef>

// Each function does n multiplications and as many additions, `calls` times over. Twelve sums hide the latency.
#define BARE_FMAS(name, features, Vector, fmadd)                                         \
  extern "C" __attribute__((target(features))) void name(size_t n, size_t calls) {       \
    Vector sums[12] = {}, x = {};                                                        \
    asm volatile("" : "+x"(x));                                                          \
    for (size_t turns = n * calls / (12 * sizeof x / 4); turns > 0; turns--) {           \
      _Pragma("GCC unroll 12") for (Vector& sum : sums) {                                \
        sum = fmadd(x, x, sum);                                                          \
        asm volatile("" : "+x"(sum)); /* or one sum could stand for all */               \
      }                                                                                  \
    }                                                                                    \
  }

BARE_FMAS(avx2, "avx2,fma", __m256, _mm256_fmadd_ps)
BARE_FMAS(avx512, "avx512f", __m512, _mm512_fmadd_ps)
