// Multiplying for processors that have a dot product of four bytes. A row's code is split into
// 256 * high + low, and the two bytes are summed apart. The path defines `dot(sums, columns, row)`
// and COLUMN_SHIFT.
#pragma once

#include "vectors.h"

typedef Words Columns;
typedef struct {
  Words low, high;
} Sums;

// A group becomes a word of its low bytes and a word of its high bytes, all signed.
INLINE Shorts arrange(Shorts codes) {
  typedef uint16_t Unsigned __attribute__((ext_vector_type(STEP)));
  typedef uint8_t Halves __attribute__((ext_vector_type(2 * STEP)));
  Halves h = AS(Halves, (AS(Unsigned, codes) + 128) ^ 128);
  return AS(Shorts, SHUFFLE(h, h, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15, 16, 18, 20,
                            22, 17, 19, 21, 23, 24, 26, 28, 30, 25, 27, 29, 31));
}

INLINE Columns load_columns(const Words *from) { return *from ^ COLUMN_SHIFT * 0x01010101u; }

INLINE Sums begin_sums(uint32_t offset) { return (Sums){(Words)offset, (Words)0}; }

INLINE void add_group(Sums *sums, Columns columns, Words low, Words high) {
  sums->low = dot(sums->low, columns, low);
  sums->high = dot(sums->high, columns, high);
}

INLINE Words end_sums(Sums sums) { return sums.low + (sums.high << 8); }
