// `transpose` and `multiply` for every path but the reference. Each path's file first defines:
//
//   Words, LANES       a register of 32-bit words, and how many it holds
//   load_transposed    reads WORDS_AT_ONCE words from each of LANES rows
//   TILE_ROWS, TILE_REGISTERS   the rows, and the registers of columns, that are summed at once
//
// and includes split_bytes.h or widened_pairs.h, for the multiplying itself.
#pragma once

#include "vectors.h"

typedef float Reals __attribute__((ext_vector_type(LANES), aligned(4)));
typedef int32_t Signed __attribute__((ext_vector_type(LANES)));

INLINE Floats fused(Floats a, Floats b, Floats c) { return __builtin_elementwise_fma(a, b, c); }

INLINE void transpose_as(const uint8_t *from, int64_t row_bytes, int words, bool nibbles, Words *to,
                         Ahead ahead) {
  enum { ACROSS = PANEL / LANES, FETCHED = STREAMS * 64 };
  unsigned read = 0;
  for (int part = 0; part < ACROSS; part++) {
    const uint8_t *rows = from + part * LANES * row_bytes;
    for (int word = 0; word < words; word += WORDS_AT_ONCE) {
      if (read % (2 * FETCHED) == 0) fetch_ahead(&ahead, FETCHED);
      read += WORDS_AT_ONCE * sizeof(Words);
      Words turned[WORDS_AT_ONCE];
      load_transposed(rows + word * 4, row_bytes, turned);
      UNROLL for (int i = 0; i < WORDS_AT_ONCE; i++) {
        if (nibbles) {
          to[(2 * (word + i)) * ACROSS + part] = turned[i] & 0x0f0f0f0f;
          to[(2 * (word + i) + 1) * ACROSS + part] = turned[i] >> 4 & 0x0f0f0f0f;
        } else {
          to[(word + i) * ACROSS + part] = turned[i];
        }
      }
    }
  }
}

static void transpose(const uint8_t *from, int64_t row_bytes, int words, bool nibbles, void *to,
                      Ahead ahead) {
  if (nibbles) {
    transpose_as(from, row_bytes, words, true, to, ahead);
  } else {
    transpose_as(from, row_bytes, words, false, to, ahead);
  }
}

// Adds one group of each row, times that of each column, to the sums.
INLINE void add_groups(Sums sums[][PANEL / LANES], const int16_t *codes, const int count,
                       const Words *columns, const int registers) {
  Columns loaded[PANEL / LANES];
  UNROLL for (int c = 0; c < registers; c++) loaded[c] = load_columns(columns + c);
  UNROLL for (int r = 0; r < count; r++) {
    const uint32_t *group = (const uint32_t *)((const char *)codes + r * sizeof(Piece));
    UNROLL for (int c = 0; c < registers; c++) {
      add_group(&sums[r][c], loaded[c], (Words)group[0], (Words)group[1]);
    }
  }
}

// Multiplies `count` rows by `registers` registers of columns. Both are constants wherever this is
// inlined, so that the loops over them unroll and the sums stay in registers.
INLINE void multiply_part(const Tile *tile, int first_row, const int count, int first_column,
                          const int registers) {
  const Piece *rows = tile->rows + first_row;
  const uint8_t *columns = tile->columns + first_column * GROUP;
  const float *scales = tile->scales + first_column;
  float *out = tile->sums + first_row * tile->sums_row + first_column;
  const int64_t group_bytes = tile->group_bytes, sums_row = tile->sums_row;
  const int blocks = tile->blocks, block_size = tile->block;
  const int16_t *codes = rows->codes;
  bool adds = tile->adds;
  Ahead ahead = tile->ahead;
  const unsigned ahead_bytes = first_row || first_column ? 0 : tile->ahead_bytes;

  for (int block = 0; block < blocks; block++, scales += PANEL, adds = true) {
    Sums sums[TILE_ROWS][PANEL / LANES];
    UNROLL for (int r = 0; r < count; r++) {
      UNROLL for (int c = 0; c < registers; c++) sums[r][c] = begin_sums(rows[r].offsets[block]);
    }
    const int16_t *end = codes + block_size;
    do {
      if (ahead_bytes) fetch_ahead(&ahead, ahead_bytes);
      UNROLL for (int i = 0; i < STEP / GROUP; i++, columns += group_bytes, codes += GROUP) {
        add_groups(sums, codes, count, (const Words *)columns, registers);
      }
    } while (codes < end);

    Reals scale[PANEL / LANES];
    UNROLL for (int c = 0; c < registers; c++) scale[c] = ((const Reals *)scales)[c];
    float *row = out;
    UNROLL for (int r = 0; r < count; r++, row += sums_row) {
      UNROLL for (int c = 0; c < registers; c++) {
        Reals sum = __builtin_convertvector(AS(Signed, end_sums(sums[r][c])), Reals);
        Reals *to = (Reals *)row + c;
        *to = adds ? __builtin_elementwise_fma(sum, scale[c], *to) : sum * scale[c];
      }
    }
  }
}

INLINE void multiply_rows(const Tile *tile, int first_row, const int count) {
  // A lone row has registers to spare, and needs more sums under way to keep the processor busy.
  const int registers = count == 1 && 4 * LANES <= PANEL ? 4 : TILE_REGISTERS;
  for (int column = 0; column < PANEL; column += registers * LANES) {
    multiply_part(tile, first_row, count, column, registers);
  }
}

static void multiply(const Tile *tile) {
  int row = 0;
  for (; row + TILE_ROWS <= tile->row_count; row += TILE_ROWS) multiply_rows(tile, row, TILE_ROWS);
  UNROLL for (int count = 1; count < TILE_ROWS; count++) {
    if (count == tile->row_count - row) multiply_rows(tile, row, count);
  }
}
