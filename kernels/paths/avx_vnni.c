// The path for VNNI on 256 bits, as in Intel's Alder Lake.
#ifdef __x86_64__
#include <immintrin.h>

#include "../path.h"

#pragma clang attribute push(__attribute__((target("avx2,fma,avxvnni"))), apply_to = function)
#include "x86_256.h"

enum { TILE_ROWS = 3, TILE_REGISTERS = 2, COLUMN_SHIFT = 0 };

INLINE Words dot(Words sums, Words columns, Words row) {
  return AS(Words,
            _mm256_dpbusd_avx_epi32(AS(__m256i, sums), AS(__m256i, columns), AS(__m256i, row)));
}

#include "split_bytes.h"
#include "tile.h"
#include "lone_row.h"
#include "floats.h"
#pragma clang attribute pop

const Path avx_vnni_path = PATH_NAMED("avx-vnni");
#endif
