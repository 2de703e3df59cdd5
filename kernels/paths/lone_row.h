// `multiply_row` for every path but the reference. Decoding multiplies one row, so each weight is
// used once, and transposing it would cost more than multiplying it. Here the weights are read in
// the order in which they lie, and the lanes are added up afterwards. Each path's file defines:
//
//   add_lanes   takes four registers. Each 16 bytes of its result, here called a quarter, hold
//               the sum of that quarter's words for each of the four.
#pragma once

#include "vectors.h"

enum {
  SIDE_BY_SIDE = 4,  // The outputs that are summed at once.
  QUARTERS = sizeof(Words) / 16,
  FETCHED_AHEAD = 4096,  // In bytes, beyond the weights of those outputs.
};
typedef uint32_t FourWords __attribute__((ext_vector_type(SIDE_BY_SIDE)));
typedef int32_t FourInts __attribute__((ext_vector_type(SIDE_BY_SIDE)));
typedef float FourFloats __attribute__((ext_vector_type(SIDE_BY_SIDE)));
typedef uint32_t Twice __attribute__((ext_vector_type(2 * LANES), aligned(2)));
typedef uint32_t FourTimes __attribute__((ext_vector_type(4 * LANES), aligned(2)));

// Adds a register of each output's weights, times the codes that belong to them, to its sums.
INLINE void add_register(Sums *sums, const uint8_t *weights, int64_t apart, const int16_t *codes,
                         const bool nibbles) {
  UNROLL for (int i = 0; i < SIDE_BY_SIDE; i++) {
    Words both = *(const Words *)(weights + i * apart);
    if (nibbles) {
      FourTimes row = *(const FourTimes *)codes;
      Words low = both & 0x0f0f0f0f, high = both >> 4 & 0x0f0f0f0f;
      add_group(&sums[i], load_columns(&low), row.even.even, row.odd.even);
      add_group(&sums[i], load_columns(&high), row.even.odd, row.odd.odd);
    } else {
      Twice row = *(const Twice *)codes;
      add_group(&sums[i], load_columns(&both), row.even, row.odd);
    }
  }
}

// The arguments after `job` are constants wherever this is inlined.
INLINE void multiply_row_as(const LoneRow *job, const int block, const bool nibbles) {
  const int block_bytes = block >> nibbles;
  // A step is a block or a register, whichever is larger.
  const int step_bytes = block_bytes > sizeof(Words) ? block_bytes : sizeof(Words);
  const int blocks_in_step = step_bytes / block_bytes, quarters = QUARTERS / blocks_in_step;
  const int64_t blocks = job->blocks, apart = blocks * block_bytes;
  uintptr_t ahead = address_after(job->codes, SIDE_BY_SIDE * apart + FETCHED_AHEAD);

  for (int output = 0; output < PANEL; output += SIDE_BY_SIDE) {
    const uint8_t *weights = job->codes + output * apart;
    const float *scales = job->scales + output * blocks;
    for (int i = 0; i < blocks; i += 64 / sizeof(FourFloats)) {
      prefetch(address_after(scales, (2 * blocks + i) * sizeof(FourFloats)));
    }
    FourFloats totals = -0.0f;  // Adding to this leaves even a zero's sign as it is.
    for (uint64_t first = 0; first < blocks; first += blocks_in_step) {
      UNROLL for (int i = 0; i < SIDE_BY_SIDE * step_bytes; i += 64, ahead += 64) prefetch(ahead);
      const Piece *piece = job->row + first * block / DEPTH;
      const int place = first * block % DEPTH;
      Sums sums[SIDE_BY_SIDE];
      UNROLL for (int i = 0; i < SIDE_BY_SIDE; i++) sums[i] = begin_sums(0);
      UNROLL for (int done = 0; done < step_bytes; done += sizeof(Words)) {
        add_register(sums, weights + done, apart, piece->codes + place + (done << nibbles),
                     nibbles);
      }
      weights += step_bytes;

      union {
        Words whole;
        FourWords parts[QUARTERS];
      } added = {
          add_lanes(end_sums(sums[0]), end_sums(sums[1]), end_sums(sums[2]), end_sums(sums[3]))};
      UNROLL for (int b = 0; b < blocks_in_step; b++, scales++) {
        FourWords sum = piece->offsets[place / block + b];
        UNROLL for (int q = 0; q < quarters; q++) sum += added.parts[b * quarters + q];
        FourFloats scale;
        UNROLL for (int i = 0; i < SIDE_BY_SIDE; i++) scale[i] = scales[i * blocks];
        FourFloats exact = __builtin_convertvector(AS(FourInts, sum), FourFloats);
        totals = __builtin_elementwise_fma(exact, scale, totals);
      }
    }
    copy_bytes(job->sums + output, &totals, sizeof totals);
  }
}

// It takes the blocks that the converter writes, now or in earlier releases.
static bool multiply_row(const LoneRow *job) {
  if ((job->blocks * job->block >> job->nibbles) % sizeof(Words)) return false;
  if (job->nibbles && job->block == 32) {
    multiply_row_as(job, 32, true);
  } else if (!job->nibbles && job->block == 32) {
    multiply_row_as(job, 32, false);
  } else if (!job->nibbles && job->block == 64) {
    multiply_row_as(job, 64, false);
  } else if (!job->nibbles && job->block == 128) {
    multiply_row_as(job, 128, false);
  } else {
    return false;
  }
  return true;
}
