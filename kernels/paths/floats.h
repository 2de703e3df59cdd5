// The steps that work on floats, which all paths share. Each path's file first defines:
//
//   fused(a, b, c)   a * b + c on Floats, rounded once
//   arrange(codes)   Shorts, in the form in which its `multiply` reads them
//   COLUMN_SHIFT     what its `multiply` subtracts from each column's code
#pragma once

#include "vectors.h"

// A row's largest code. It splits into two signed bytes, and DEPTH products with a column's codes
// fit 32 bits.
enum { ROW_REACH = 127 * 256, ENTRY_REACH = 127 };

// Adding this to a small float rounds it to an integer, which is then in the sum's low bits.
#define ROUNDER 0x1.8p23f

// Folds a vector's halves together until one lane is left.
#define FOLD(combine, v)                                                                \
  (v = combine(v, SHUFFLE(v, v, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7)), \
   v = combine(v, SHUFFLE(v, v, 4, 5, 6, 7, 0, 1, 2, 3, 12, 13, 14, 15, 8, 9, 10, 11)), \
   v = combine(v, SHUFFLE(v, v, 2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13)), \
   v = combine(v, SHUFFLE(v, v, 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14)), v[0])

INLINE Floats add(Floats a, Floats b) { return a + b; }
INLINE float total(Floats v) { return FOLD(add, v); }

// Gives `b` if either is NaN.
INLINE Floats larger(Floats a, Floats b) { return a > b ? a : b; }
INLINE float largest(Floats v) { return FOLD(larger, v); }

// Magnitudes are compared as integers, so that a NaN wins and reaches the result through the scale.
INLINE Bits widest(Bits so_far, Floats v) {
  return __builtin_elementwise_max(so_far, AS(Bits, v) & 0x7fffffff);
}

INLINE float scale_for(Bits widest, int reach) {
  float magnitude = AS(float, __builtin_reduce_max(widest));
  return (magnitude < 1e-20f ? 1e-20f : magnitude) / reach;
}

// The nearest integers to `v * factor`.
INLINE Bits rounded(Floats v, float factor) {
  return AS(Bits, fused(v, factor, ROUNDER)) - AS(uint32_t, ROUNDER);
}

// Two to the power of x, for x up to 64, within 4 parts in a million. Below -64 it stays level.
INLINE Floats power_of_two(Floats x) {
  x = larger(-64.0f, x);
  Floats biased = x + (ROUNDER + 127), rest = x - (biased - (ROUNDER + 127));
  Floats series = fused(rest, 0.00966636f, 0.05592203f);
  series = fused(series, rest, 0.2402235f);
  series = fused(series, rest, 0.6931210f);
  series = fused(series, rest, 1.0f);
  return series * AS(Floats, AS(Bits, biased) << 23);
}

INLINE float norm_factor(const float *x, int64_t width, float epsilon) {
  Floats squares = 0;
  for (int64_t i = 0; i < width; i += STEP) squares = fused(AT(x + i), AT(x + i), squares);
  return 1 / __builtin_sqrtf(total(squares) / width + epsilon);
}

// Writes the codes of `x * gains * factor`. The gains may be NULL.
INLINE void encode_piece(const float *x, const float *gains, float factor, int count, int block,
                         bool nibbles, Piece *piece) {
  uint32_t zero_point = nibbles ? NIBBLE_ZERO : BYTE_ZERO;
  int32_t *offset = piece->offsets;
  for (int start = 0; start < count; start += block) {
    Bits sums = 0;
    for (int i = start; i < start + block; i += STEP) {
      Bits codes = rounded(gains ? AT(x + i) * AT(gains + i) : AT(x + i), factor);
      sums += codes;
      // A word of nibbles becomes a group of the even codes and a group of the odd ones.
      if (nibbles)
        codes = SHUFFLE(codes, codes, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
      *(Shorts *)(piece->codes + i) = arrange(__builtin_convertvector(codes, Shorts));
    }
    *offset++ = (COLUMN_SHIFT - zero_point) * __builtin_reduce_add(sums);
  }
}

// A whole row shares one scale. With 16 bits, its error is still far below that of the weights.
static float encode_row(const float *row, const RowFormat *format, Piece *pieces, int64_t step) {
  const float *gains = format->gains;
  int64_t width = format->width;
  Bits magnitudes = 0;
  for (int64_t i = 0; i < width; i += STEP) {
    magnitudes = widest(magnitudes, gains ? AT(row + i) * AT(gains + i) : AT(row + i));
  }
  float scale = scale_for(magnitudes, ROW_REACH);
  for (int64_t i = 0; i < width; i += DEPTH) {
    encode_piece(row + i, gains ? gains + i : NULL, 1 / scale, smaller(DEPTH, width - i),
                 format->block, format->nibbles, pieces + i / DEPTH * step);
  }
  return gains ? scale * norm_factor(row, width, format->epsilon) : scale;
}

INLINE Floats scaled(const float *sums, float scale, const float *bias, int i) {
  return bias ? fused(AT(sums + i), scale, AT(bias + i)) : AT(sums + i) * scale;
}

static void finish(const float *sums, float scale, const float *bias, const float *residual,
                   float *out) {
  for (int i = 0; i < PANEL; i += STEP) {
    Floats y = scaled(sums, scale, bias, i);
    AT(out + i) = residual ? y + AT(residual + i) : y;
  }
}

static void finish_gated(const float *gate, const float *up, float scale, const float *gate_bias,
                         const float *up_bias, float *out) {
  for (int i = 0; i < PANEL; i += STEP) {
    Floats g = scaled(gate, scale, gate_bias, i);
    Floats silu = g / (1 + power_of_two(-larger(-64.0f, g * LOG2_E)));
    AT(out + i) = silu * scaled(up, scale, up_bias, i);
  }
}

// The Hadamard transform of 16 values.
INLINE Floats mix_lanes(Floats v) {
  const Ints lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  v = SHUFFLE(v, v, 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14) +
      ((lanes & 1) != 0 ? -v : v);
  v = SHUFFLE(v, v, 2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13) +
      ((lanes & 2) != 0 ? -v : v);
  v = SHUFFLE(v, v, 4, 5, 6, 7, 0, 1, 2, 3, 12, 13, 14, 15, 8, 9, 10, 11) +
      ((lanes & 4) != 0 ? -v : v);
  v = SHUFFLE(v, v, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7) +
      ((lanes & 8) != 0 ? -v : v);
  return v;
}

static void turn_head(const float *head, const HeadFormat *format, float *restrict turned) {
  int size = format->size, pairs = format->pairs;
  const float *gains = format->gains;
  float factor = gains ? norm_factor(head, size, format->epsilon) : 1;
  for (int i = 0; i < size; i += STEP) {
    AT(turned + i) = gains ? AT(head + i) * factor * AT(gains + i) : AT(head + i);
  }
#pragma clang loop interleave(disable)
  for (int i = 0; i < pairs; i++) {
    float first = turned[i], second = turned[pairs + i];
    turned[i] = first * format->cosines[i] - second * format->sines[i];
    turned[pairs + i] = second * format->cosines[i] + first * format->sines[i];
  }
  for (int i = 0; i < size; i += STEP) AT(turned + i) = mix_lanes(AT(turned + i));
  for (int distance = STEP; distance < hadamard_size(size); distance *= 2) {
    for (int i = 0; i < size; i += STEP) {
      if (i & distance) continue;
      Floats first = AT(turned + i), second = AT(turned + i + distance);
      AT(turned + i) = first + second;
      AT(turned + i + distance) = first - second;
    }
  }
}

static void encode_entry(const float *head, int size, uint8_t *entry) {
  Bits magnitudes = 0;
  for (int i = 0; i < size; i += STEP) magnitudes = widest(magnitudes, AT(head + i));
  float scale = scale_for(magnitudes, ENTRY_REACH);
  for (int i = 0; i < size; i += STEP) {
    *(Bytes *)(entry + i) =
        __builtin_convertvector(rounded(AT(head + i), 1 / scale) + BYTE_ZERO, Bytes);
  }
  copy_bytes(entry + size, &scale, sizeof scale);
}

static void weigh(float *scores, int seen, int span, float scale, const float *value_scales,
                  Piece *weights, Partial *partial) {
  // The cache may hold anything beyond what is seen, so those scores and scales are replaced.
  int count = round_up(seen, STEP);
  float padded[DEPTH];
  if (seen < count) {
    for (int i = 0; i < count; i++) padded[i] = i < seen ? value_scales[i] : 0;
    for (int i = seen; i < count; i++) scores[i] = -__builtin_inff();
    value_scales = padded;
  }

  Floats tops = AT(scores);
  for (int i = STEP; i < count; i += STEP) tops = larger(tops, AT(scores + i));
  float top = largest(tops);
  Floats sums = 0;
  Bits magnitudes = 0;
  for (int i = 0; i < count; i += STEP) {
    Floats weight = power_of_two((AT(scores + i) - top) * scale);
    sums += weight;
    AT(scores + i) = weight * AT(value_scales + i);
    magnitudes = widest(magnitudes, AT(scores + i));
  }
  partial->top = top * scale;
  partial->sum = total(sums);
  partial->scale = scale_for(magnitudes, ROW_REACH);
  encode_piece(scores, NULL, 1 / partial->scale, count, count, false, weights);
  for (int i = count; i < span; i += STEP) *(Shorts *)(weights->codes + i) = 0;
}

// The whole's values are kept with their scale applied.
static void merge(Partial *whole, const Partial *part, int size, bool first) {
  if (first) {
    whole->top = part->top;
    whole->sum = part->sum;
    for (int i = 0; i < size; i += STEP) AT(whole->values + i) = AT(part->values + i) * part->scale;
    return;
  }
  bool rises = part->top > whole->top;
  float fall = power_of_two(-__builtin_fabsf(part->top - whole->top))[0];
  float old_factor = rises ? fall : 1, new_factor = rises ? 1 : fall;
  if (rises) whole->top = part->top;
  whole->sum = whole->sum * old_factor + part->sum * new_factor;
  float scale = part->scale * new_factor;
  for (int i = 0; i < size; i += STEP) {
    AT(whole->values + i) = fused(AT(part->values + i), scale, AT(whole->values + i) * old_factor);
  }
}

#define PATH_NAMED(name)                                                    \
  {name,         transpose, multiply,     multiply_row, encode_row, finish, \
   finish_gated, turn_head, encode_entry, weigh,        merge}
