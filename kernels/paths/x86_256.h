// Registers of 256 bits, for AVX2 and AVX-VNNI.
#pragma once

#include "vectors.h"

enum { LANES = 8, WORDS_AT_ONCE = 4 };
typedef uint32_t Words __attribute__((ext_vector_type(LANES), aligned(1)));

// Rows i and i + 4 share a register, and each half is then transposed as 4 by 4.
INLINE void load_transposed(const uint8_t *from, int64_t row_bytes, Words *out) {
  __m256i rows[4];
  UNROLL for (int i = 0; i < 4; i++) {
    rows[i] = _mm256_loadu2_m128i((const void *)(from + (i + 4) * row_bytes),
                                  (const void *)(from + i * row_bytes));
    __asm__("" : "+x"(rows[i]));  // This stops the compiler from choosing slower shuffles.
  }
  __m256i low01 = _mm256_unpacklo_epi32(rows[0], rows[1]);
  __m256i low23 = _mm256_unpacklo_epi32(rows[2], rows[3]);
  __m256i high01 = _mm256_unpackhi_epi32(rows[0], rows[1]);
  __m256i high23 = _mm256_unpackhi_epi32(rows[2], rows[3]);
  out[0] = AS(Words, _mm256_unpacklo_epi64(low01, low23));
  out[1] = AS(Words, _mm256_unpackhi_epi64(low01, low23));
  out[2] = AS(Words, _mm256_unpacklo_epi64(high01, high23));
  out[3] = AS(Words, _mm256_unpackhi_epi64(high01, high23));
}

INLINE Words add_lanes(Words a, Words b, Words c, Words d) {
  __m256i first = _mm256_hadd_epi32(AS(__m256i, a), AS(__m256i, b));
  return AS(Words, _mm256_hadd_epi32(first, _mm256_hadd_epi32(AS(__m256i, c), AS(__m256i, d))));
}
