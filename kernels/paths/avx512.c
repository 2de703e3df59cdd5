// The path for AVX-512 without VNNI, as in Intel's Skylake servers.
#ifdef __x86_64__
#include <immintrin.h>

#include "../path.h"

#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl"))), \
                             apply_to = function)
#include "x86_512.h"

enum { TILE_ROWS = 6, TILE_REGISTERS = 2 };

INLINE Words multiply_pairs(Words columns, Words row) {
  return AS(Words, _mm512_madd_epi16(AS(__m512i, columns), AS(__m512i, row)));
}

#include "widened_pairs.h"
#include "tile.h"
#include "lone_row.h"
#include "floats.h"
#pragma clang attribute pop

const Path avx512_path = PATH_NAMED("avx512");
#endif
