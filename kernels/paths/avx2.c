// The path for AVX2 with FMA, as in Intel's Haswell and AMD's first Zen.
#ifdef __x86_64__
#include <immintrin.h>

#include "../path.h"

#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#include "x86_256.h"

enum { TILE_ROWS = 4, TILE_REGISTERS = 2 };

INLINE Words multiply_pairs(Words columns, Words row) {
  return AS(Words, _mm256_madd_epi16(AS(__m256i, columns), AS(__m256i, row)));
}

#include "widened_pairs.h"
#include "tile.h"
#include "lone_row.h"
#include "floats.h"
#pragma clang attribute pop

const Path avx2_path = PATH_NAMED("avx2");
#endif
