// Registers of 512 bits, for both AVX-512 paths.
#pragma once

#include "vectors.h"

enum { LANES = 16, WORDS_AT_ONCE = 8 };
typedef uint32_t Words __attribute__((ext_vector_type(LANES), aligned(1)));

// Rows i and i + 8 share a register, and each half is then transposed as 8 by 8.
INLINE void load_transposed(const uint8_t *from, int64_t row_bytes, Words *out) {
  __m512i rows[8], pairs[8], fours[8];
  UNROLL for (int i = 0; i < 8; i++) {
    __m256i low = _mm256_loadu_si256((const void *)(from + i * row_bytes));
    __m256i high = _mm256_loadu_si256((const void *)(from + (i + 8) * row_bytes));
    rows[i] = _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
    __asm__("" : "+v"(rows[i]));  // This stops the compiler from choosing slower shuffles.
  }
  UNROLL for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm512_unpacklo_epi32(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm512_unpackhi_epi32(rows[i], rows[i + 1]);
  }
  UNROLL for (int i = 0; i < 8; i += 2) {
    int first = i / 4 * 4 + i / 2 % 2;
    fours[i] = _mm512_unpacklo_epi64(pairs[first], pairs[first + 2]);
    fours[i + 1] = _mm512_unpackhi_epi64(pairs[first], pairs[first + 2]);
    __asm__("" : "+v"(fours[i]), "+v"(fours[i + 1]));
  }
  UNROLL for (int i = 0; i < 4; i++) {
    out[i] = AS(Words, SHUFFLE(fours[i], fours[i + 4], 0, 1, 8, 9, 4, 5, 12, 13));
    out[i + 4] = AS(Words, SHUFFLE(fours[i], fours[i + 4], 2, 3, 10, 11, 6, 7, 14, 15));
  }
}

INLINE __m512i add_pairs(Words a, Words b) {
  return _mm512_add_epi32(_mm512_unpacklo_epi32(AS(__m512i, a), AS(__m512i, b)),
                          _mm512_unpackhi_epi32(AS(__m512i, a), AS(__m512i, b)));
}

INLINE Words add_lanes(Words a, Words b, Words c, Words d) {
  __m512i first = add_pairs(a, b), second = add_pairs(c, d);
  return AS(Words, _mm512_add_epi32(_mm512_unpacklo_epi64(first, second),
                                    _mm512_unpackhi_epi64(first, second)));
}
