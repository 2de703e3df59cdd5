// Puts entries into the cache and takes them out. ReadCache and WriteCache do only that.
#include "cache.h"

bool open_cache(Call *call, const Tensor *tensor, Kind kind, Cache *cache) {
  const int64_t *shape = tensor->shape;
  REQUIRE(call, tensor->rank == 4 && shape[0] == 1 && element_count(tensor) > 0,
          "a cache must be [1, heads, capacity, head size + 4], and not empty");
  int64_t size = shape[3] - (int64_t)sizeof(float);
  REQUIRE(call, size >= STEP && size <= DEPTH && size % STEP == 0,
          "the head size must be a multiple of 16, up to 256");
  REQUIRE(call, shape[2] % PANEL == 0, "the cache's capacity must be a multiple of 32");
  *cache = (Cache){kind, tensor->data, .heads = shape[1], .capacity = shape[2], .size = size};
  return true;
}

bool move_to_output(Call *call, size_t index, Cache *cache) {
  int64_t shape[] = {1, cache->heads, cache->capacity, entry_bytes(cache)};
  void *output;
  if (!make_output(call, index, shape, 4, &output)) return false;
  if (output != cache->data) copy_bytes(output, cache->data, shape[1] * shape[2] * shape[3]);
  cache->data = output;
  return true;
}

// The first code of an entry. A key goes on a group at a time, and a value a byte at a time.
static uint8_t *first_code(const Cache *cache, int64_t head, int64_t position) {
  uint8_t *codes = codes_at(cache, head, position / PANEL * PANEL);
  int within = position % PANEL;
  if (cache->kind == KEYS) return codes + within * GROUP;
  return codes + within / GROUP * GROUP * cache->size + within % GROUP;
}

void store_entry(const Cache *cache, int64_t head, int64_t position, const uint8_t *entry) {
  uint8_t *codes = first_code(cache, head, position);
  int size = cache->size;
  if (cache->kind == KEYS) {
    for (int i = 0; i < size; i += GROUP) copy_bytes(codes + i * PANEL, entry + i, GROUP);
  } else {
    for (int i = 0; i < size; i++) codes[i * GROUP] = entry[i];
  }
  copy_bytes(scales_at(cache, head, position), entry + size, sizeof(float));
}

static void load_entry(const Cache *cache, int64_t head, int64_t position, uint8_t *entry) {
  const uint8_t *codes = first_code(cache, head, position);
  int size = cache->size;
  if (cache->kind == KEYS) {
    for (int i = 0; i < size; i += GROUP) copy_bytes(entry + i, codes + i * PANEL, GROUP);
  } else {
    for (int i = 0; i < size; i++) entry[i] = codes[i * GROUP];
  }
  copy_bytes(entry + size, scales_at(cache, head, position), sizeof(float));
}

typedef struct {
  Cache cache;
  uint8_t *entries;  // [heads][count]
  int64_t start, count;
  bool writes;
} Transfer;

static void transfer_head(void *job, size_t head) {
  const Transfer *t = job;
  for (int64_t i = 0; i < t->count; i++) {
    uint8_t *entry = t->entries + (head * t->count + i) * entry_bytes(&t->cache);
    if (t->writes) {
      store_entry(&t->cache, head, t->start + i, entry);
    } else {
      load_entry(&t->cache, head, t->start + i, entry);
    }
  }
}

static bool open_first_input(Call *call, Cache *cache) {
  int64_t kind = call->attributes.kind;
  REQUIRE(call, kind == KEYS || kind == VALUES, "kind must be 0 for keys or 1 for values");
  return open_cache(call, &call->inputs[0], kind, cache);
}

bool run_read_cache(Call *call) {
  Transfer t = {.writes = false};
  if (!open_first_input(call, &t.cache)) return false;
  REQUIRE(call, has_shape(&call->inputs[1], (int64_t[]){2}, 1), "the span must be [start, end]");
  const int64_t *span = call->inputs[1].data;
  REQUIRE(call, 0 <= span[0] && span[0] <= span[1] && span[1] <= t.cache.capacity,
          "the span must lie within the cache");
  t.start = span[0];
  t.count = span[1] - span[0];
  int64_t shape[] = {1, t.cache.heads, t.count, entry_bytes(&t.cache)};
  return make_output(call, 0, shape, 4, (void **)&t.entries) &&
         run_tasks(call, transfer_head, t.count ? t.cache.heads : 0, &t);
}

bool run_write_cache(Call *call) {
  const Tensor *entries = &call->inputs[1], *start = &call->inputs[2];
  Transfer t = {.entries = entries->data, .writes = true};
  if (!open_first_input(call, &t.cache)) return false;
  t.count = entries->rank == 4 ? entries->shape[2] : 0;
  int64_t shape[] = {1, t.cache.heads, t.count, entry_bytes(&t.cache)};
  REQUIRE(call, has_shape(entries, shape, 4),
          "the entries must be [1, heads, count, head size + 4]");
  REQUIRE(call, start->given && element_count(start) == 1, "the start must be one number");
  t.start = *(const int64_t *)start->data;
  REQUIRE(call, 0 <= t.start && t.start <= t.cache.capacity - t.count,
          "the entries must fit within the cache");
  return move_to_output(call, 0, &t.cache) && run_tasks(call, transfer_head, t.cache.heads, &t);
}
