// The int8 cache. Its codes lie as the columns of a tile, so attention reads them in place.
//
// For scores, a column is a position: keys are [position / PANEL][dimension / GROUP][PANEL][GROUP].
// For the weighted sum it is a dimension: values are [position / GROUP][dimension][GROUP].
// Each head's codes are followed by a scale for each position.
#pragma once

#include "call.h"

typedef enum { KEYS, VALUES } Kind;

typedef struct {
  Kind kind;
  uint8_t *data;
  int64_t heads, capacity;
  int size;
} Cache;

// An entry is one head of one token: its codes, and then its scale.
INLINE int64_t entry_bytes(const Cache *cache) { return cache->size + sizeof(float); }

// The codes from `position` on, which is a multiple of PANEL.
INLINE uint8_t *codes_at(const Cache *cache, int64_t head, int64_t position) {
  return cache->data + head * cache->capacity * entry_bytes(cache) + position * cache->size;
}

INLINE float *scales_at(const Cache *cache, int64_t head, int64_t position) {
  return (float *)codes_at(cache, head, cache->capacity) + position;
}

// Checks a tensor's shape, and describes it as a cache.
bool open_cache(Call *call, const Tensor *tensor, Kind kind, Cache *cache);
// Makes `cache` the output at `index`. Nothing is copied if the two already share their buffer.
bool move_to_output(Call *call, size_t index, Cache *cache);
void store_entry(const Cache *cache, int64_t head, int64_t position, const uint8_t *entry);
