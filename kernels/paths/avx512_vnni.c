// The path for AVX-512 with VNNI, as in Intel's Ice Lake and AMD's Zen 4.
#ifdef __x86_64__
#include <immintrin.h>

#include "../path.h"

#pragma clang attribute push( \
    __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni"))), apply_to = function)
#include "x86_512.h"

enum { TILE_ROWS = 6, TILE_REGISTERS = 2, COLUMN_SHIFT = 0 };

INLINE Words dot(Words sums, Words columns, Words row) {
  return AS(Words, _mm512_dpbusd_epi32(AS(__m512i, sums), AS(__m512i, columns), AS(__m512i, row)));
}

#include "split_bytes.h"
#include "tile.h"
#include "lone_row.h"
#include "floats.h"
#pragma clang attribute pop

const Path avx512_vnni_path = PATH_NAMED("avx512-vnni");
#endif
