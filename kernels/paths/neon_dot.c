// The path for Arm's NEON with dot products, as in Apple's M1 and every Snapdragon for PCs.
#ifdef __aarch64__
#include <arm_neon.h>

#include "../path.h"

#pragma clang attribute push(__attribute__((target("dotprod"))), apply_to = function)
#include "vectors.h"

// The instruction wants both sides signed, so the columns lose 128.
enum { LANES = 4, WORDS_AT_ONCE = 4, TILE_ROWS = 3, TILE_REGISTERS = 4, COLUMN_SHIFT = 128 };
typedef uint32_t Words __attribute__((ext_vector_type(LANES), aligned(1)));

INLINE void load_transposed(const uint8_t *from, int64_t row_bytes, Words *out) {
  Words rows[4];
  UNROLL for (int i = 0; i < 4; i++) rows[i] = *(const Words *)(from + i * row_bytes);
  Words low01 = SHUFFLE(rows[0], rows[1], 0, 4, 1, 5),
        high01 = SHUFFLE(rows[0], rows[1], 2, 6, 3, 7);
  Words low23 = SHUFFLE(rows[2], rows[3], 0, 4, 1, 5),
        high23 = SHUFFLE(rows[2], rows[3], 2, 6, 3, 7);
  out[0] = SHUFFLE(low01, low23, 0, 1, 4, 5);
  out[1] = SHUFFLE(low01, low23, 2, 3, 6, 7);
  out[2] = SHUFFLE(high01, high23, 0, 1, 4, 5);
  out[3] = SHUFFLE(high01, high23, 2, 3, 6, 7);
}

INLINE Words dot(Words sums, Words columns, Words row) {
  return AS(Words, vdotq_s32(AS(int32x4_t, sums), AS(int8x16_t, columns), AS(int8x16_t, row)));
}

INLINE Words add_lanes(Words a, Words b, Words c, Words d) {
  return vpaddq_u32(vpaddq_u32(a, b), vpaddq_u32(c, d));
}

#include "split_bytes.h"
#include "tile.h"
#include "lone_row.h"
#include "floats.h"
#pragma clang attribute pop

const Path neon_dot_path = PATH_NAMED("neon-dot");
#endif
