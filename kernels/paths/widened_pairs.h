// Multiplying for x86 processors without VNNI. The columns' codes are widened to 16 bits and
// multiplied in pairs. The path defines `multiply_pairs(columns, row)`.
#pragma once

#include "vectors.h"

enum { COLUMN_SHIFT = 0 };

typedef struct {
  Words even, odd;
} Columns;
typedef Words Sums;

// A group becomes a word of its even codes and a word of its odd ones.
INLINE Shorts arrange(Shorts codes) {
  return SHUFFLE(codes, codes, 0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15);
}

INLINE Columns load_columns(const Words *from) {
  typedef uint16_t Halves __attribute__((ext_vector_type(2 * LANES)));
  Halves both = AS(Halves, *from);
  return (Columns){AS(Words, both & 0xff), AS(Words, both >> 8)};
}

INLINE Sums begin_sums(uint32_t offset) { return offset; }

INLINE void add_group(Sums *sums, Columns columns, Words even, Words odd) {
  *sums += multiply_pairs(columns.even, even) + multiply_pairs(columns.odd, odd);
  __asm__("" : "+v"(*sums));  // Or the compiler reorders the additions, and runs out of registers.
}

INLINE Words end_sums(Sums sums) { return sums; }
