// Vectors of 16 lanes, which the compiler maps to whatever registers a path has. Every path uses
// the same width for floats, so that sums across lanes round alike.
#pragma once

#include "../path.h"

// They may lie anywhere in an array of their elements.
typedef float Floats __attribute__((ext_vector_type(STEP), aligned(4)));
typedef int32_t Ints __attribute__((ext_vector_type(STEP), aligned(4)));
typedef uint32_t Bits __attribute__((ext_vector_type(STEP), aligned(4)));
typedef int16_t Shorts __attribute__((ext_vector_type(STEP), aligned(2)));
typedef uint8_t Bytes __attribute__((ext_vector_type(STEP), aligned(1)));

// Unlike a cast of a value, these keep the bits.
#define AS(type, value) __builtin_bit_cast(type, value)
#define AT(pointer) (*(Floats *)(pointer))
#define SHUFFLE __builtin_shufflevector
