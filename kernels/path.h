// A path is the inner loops of the operators, compiled for one set of instructions.
//
// Multiplying is done on a tile: rows of 16-bit codes times a panel of 32 columns of 8-bit codes.
// The columns are weights, keys or values. The sum over a block is an exact integer, and blocks are
// added as floats in a fixed order. So a result cannot depend on how rows are grouped, or on the
// path.
#pragma once

#include "common.h"

enum {
  PANEL = 32,   // The columns of a tile.
  GROUP = 4,    // This many consecutive codes of one column lie together, as a 32-bit word.
  DEPTH = 256,  // The most codes that a tile takes from a row.
  STEP = 16,    // Widths, blocks and head sizes are multiples of this.
  BYTE_ZERO = 128,
  NIBBLE_ZERO = 8,
  TRANSPOSED_WORDS = 8,  // `transpose` reads and writes up to the next multiple of this.
};

// Up to DEPTH quantised values of a row. Each path has its own order for the codes in a group.
typedef struct {
  _Alignas(64) int16_t codes[DEPTH];
  // What each block's sum starts from, which cancels the columns' zero point.
  int32_t offsets[DEPTH / STEP];
} Piece;

// Memory that will be needed soon. One core draws far more from several places at once than from
// one, so a region is cut into STREAMS equal parts, which are fetched side by side.
enum { STREAMS = 8 };
typedef struct {
  uintptr_t address;  // In the first part.
  int64_t part_bytes;
} Ahead;

// The place in a region of `bytes` at which `done` of them have been fetched.
INLINE Ahead ahead_in(uintptr_t region, uint64_t bytes, uint64_t done) {
  return (Ahead){region + done / STREAMS, bytes / STREAMS};
}

// Fetches `bytes` more, which is at most a cache line from each part.
INLINE void fetch_ahead(Ahead *ahead, unsigned bytes) {
  UNROLL for (int i = 0; i < STREAMS; i++) prefetch(ahead->address + i * ahead->part_bytes);
  ahead->address += bytes / STREAMS;
}

typedef struct {
  const Piece *rows;
  int row_count;
  const uint8_t *columns;  // [group][PANEL][GROUP]
  int64_t group_bytes;     // From one group of the panel to the next.
  const float *scales;     // [blocks][PANEL]
  int blocks, block;
  float *sums;       // [row][PANEL]
  int64_t sums_row;  // From one row of `sums` to the next, in floats.
  bool adds;         // Whether the result is added to `sums`, or replaces them.
  Ahead ahead;
  int ahead_bytes;  // How much is fetched for each STEP of depth.
} Tile;

// One row, times the weights of PANEL outputs as the model's file holds them.
typedef struct {
  const Piece *row;
  const uint8_t *codes;
  const float *scales;
  int64_t blocks;  // Of one output.
  int block;
  bool nibbles;
  float *sums;  // [PANEL]
} LoneRow;

// How the rows of a product are prepared.
typedef struct {
  int64_t width;
  const float *gains;  // NULL for no norm.
  float epsilon;
  int block;
  bool nibbles;
} RowFormat;

// What is done to a query or a key before it is quantised. Each pointer may be NULL.
typedef struct {
  int size;
  const float *gains;
  float epsilon;
  const float *cosines, *sines;  // The row for the token's position.
  int pairs;
} HeadFormat;

// One query's attention over some of the positions. The result would be `values * scale / sum`.
typedef struct {
  _Alignas(64) float values[DEPTH];
  float scale;
  float top;  // The largest score, as a power of two.
  float sum;  // Of the weights, each divided by that power.
} Partial;

typedef struct {
  const char *name;

  // Turns PANEL rows of 32-bit words, `row_bytes` apart, into [words][PANEL]. With `nibbles`, a
  // word becomes two: its low nibbles and then its high ones. It fetches half as many bytes as it
  // reads, from `ahead` on.
  void (*transpose)(const uint8_t *from, int64_t row_bytes, int words, bool nibbles, void *to,
                    Ahead ahead);
  void (*multiply)(const Tile *tile);
  // Gives the same bits as those two, sooner. It returns false for a shape that it does not take.
  bool (*multiply_row)(const LoneRow *job);

  // Quantises a row into pieces that are `step` apart, and returns its scale.
  float (*encode_row)(const float *row, const RowFormat *format, Piece *pieces, int64_t step);
  // These finish PANEL outputs of a row. The biases and the residual may be NULL.
  void (*finish)(const float *sums, float scale, const float *bias, const float *residual,
                 float *out);
  void (*finish_gated)(const float *gate, const float *up, float scale, const float *gate_bias,
                       const float *up_bias, float *out);

  // Normalises and rotates a query or key, and then spreads its outliers with a Hadamard
  // transform. That multiplies their dot products by `hadamard_size`.
  void (*turn_head)(const float *head, const HeadFormat *format, float *turned);
  // Writes a cache entry: `size` codes and then their scale.
  void (*encode_entry)(const float *head, int size, uint8_t *entry);
  // Takes the softmax of `seen` scores times `scale`, as powers of two, and overwrites the scores.
  // It writes `span` weights for the values' codes, and all of `partial` but its values.
  void (*weigh)(float *scores, int seen, int span, float scale, const float *value_scales,
                Piece *weights, Partial *partial);
  void (*merge)(Partial *whole, const Partial *part, int size, bool first);
} Path;

// The largest power of two that divides a head's size.
INLINE int hadamard_size(int size) { return size & -size; }

#define LOG2_E 1.44269504f

extern const Path reference_path, avx2_path, avx_vnni_path, avx512_path, avx512_vnni_path,
    neon_dot_path;

const Path *current_path(void);
