// The path for any processor, in plain loops. It defines the bits that the others must give.
#include "vectors.h"

enum { COLUMN_SHIFT = 0 };

// Gives a * b + c, rounded once, without the instruction for it. The product is exact as a double.
// An inexact sum is moved to the neighbour whose last bit is odd, which then rounds correctly.
static float fused_one(float a, float b, float c) {
  double product = (double)a * b, sum = product + c;
  double from_c = sum - product, error = (product - (sum - from_c)) + (c - from_c);
  uint64_t bits = AS(uint64_t, sum);
  if ((error < 0 || error > 0) && bits % 2 == 0) bits += (error > 0) == (sum > 0) ? 1 : -1;
  return AS(double, bits);
}

static Floats fused(Floats a, Floats b, Floats c) {
  for (int i = 0; i < STEP; i++) c[i] = fused_one(a[i], b[i], c[i]);
  return c;
}

INLINE Shorts arrange(Shorts codes) { return codes; }

static void transpose(const uint8_t *from, int64_t row_bytes, int words, bool nibbles, void *to,
                      Ahead ahead) {
  uint8_t (*panel)[PANEL][GROUP] = to;
  for (int column = 0; column < PANEL; column++) {
    for (int word = 0; word < words; word++) {
      for (int i = 0; i < GROUP; i++) {
        uint8_t byte = from[column * row_bytes + word * GROUP + i];
        if (nibbles) {
          panel[2 * word][column][i] = byte & 15;
          panel[2 * word + 1][column][i] = byte >> 4;
        } else {
          panel[word][column][i] = byte;
        }
      }
    }
  }
}

static void multiply(const Tile *tile) {
  for (int row = 0; row < tile->row_count; row++) {
    const Piece *piece = &tile->rows[row];
    for (int column = 0; column < PANEL; column++) {
      float *out = tile->sums + row * tile->sums_row + column;
      for (int block = 0; block < tile->blocks; block++) {
        int64_t sum = piece->offsets[block];
        for (int k = block * tile->block; k < (block + 1) * tile->block; k += GROUP) {
          const uint8_t *codes = tile->columns + k / GROUP * tile->group_bytes + column * GROUP;
          for (int i = 0; i < GROUP; i++) sum += piece->codes[k + i] * codes[i];
        }
        float scale = tile->scales[block * PANEL + column];
        *out = tile->adds || block ? fused_one(sum, scale, *out) : sum * scale;
      }
    }
  }
}

// A lone row goes through `multiply` too, so that the other paths are compared with that.
static bool multiply_row(const LoneRow *job) { return false; }

#include "floats.h"

const Path reference_path = PATH_NAMED("reference");
