// The AVX-VNNI path with plain C for its one special instruction, which qemu and many processors
// lack. It is linked in place of the AVX2 path.
#include <immintrin.h>

__attribute__((target("avx2"), noinline)) static __m256i dot_bytes(__m256i sums, __m256i columns,
                                                                   __m256i row) {
  __v8su result = (__v8su)sums;
  for (int i = 0; i < 32; i++) result[i / 4] += ((__v32qu)columns)[i] * ((__v32qs)row)[i];
  return (__m256i)result;
}

#undef _mm256_dpbusd_avx_epi32
#define _mm256_dpbusd_avx_epi32 dot_bytes
#define avx_vnni_path avx2_path
#include "../../kernels/paths/avx_vnni.c"
