// Causal attention with grouped queries, over the int8 cache.
//
// The cache is taken in chunks that begin at multiples of CHUNK. Each chunk gives a query a partial
// softmax, and a query's partials are merged from the first to the last. The bits are therefore the
// same whether one thread goes through the chunks, as in a prefill, or many share them out.
#include "cache.h"

enum {
  CHUNK = DEPTH,
  BATCH = 12,               // The queries whose scores are held at once.
  BAND = 48,                // The most queries in a task.
  FEW_QUERIES = 2 * BAND,   // Up to this many for a KV head, the chunks are shared out.
  PREPARED_IN_A_TASK = 16,  // Tokens.
};

typedef struct {
  const Path *path;
  const float *qkv;
  float *y;
  Cache keys, values;
  HeadFormat query_format, key_format;         // With the rotary tables' rows for position 0.
  float query_gains[DEPTH], key_gains[DEPTH];  // Once they are balanced.
  float score_scale;
  int64_t tokens, past, heads, group;

  // The queries of a KV head are its group's heads for the first token, then for the next.
  int64_t query_count;
  Piece *queries;  // [KV heads][query_count]
  float *query_scales;
  Partial *partials;  // [KV heads][chunks][query_count], where the chunks are shared out.
  int64_t chunks, bands;
} Attention;

// Some consecutive queries of one KV head.
typedef struct {
  int64_t head, first;
  int count;
} Queries;

static void turn_head(const Attention *a, HeadFormat format, const float *head, int64_t token,
                      float *turned) {
  if (format.cosines) {
    format.cosines += (a->past + token) * format.pairs;
    format.sines += (a->past + token) * format.pairs;
  }
  a->path->turn_head(head, &format, turned);
}

// Stores a token's key and value, and quantises its queries.
static void prepare_token(const Attention *a, int64_t head, int64_t token) {
  int size = a->keys.size;
  const float *row = a->qkv + token * (a->heads + 2 * a->keys.heads) * size;
  const float *key = row + (a->heads + head) * size, *value = key + a->keys.heads * size;
  _Alignas(64) float turned[DEPTH];
  uint8_t entry[DEPTH + sizeof(float)];

  turn_head(a, a->key_format, key, token, turned);
  a->path->encode_entry(turned, size, entry);
  store_entry(&a->keys, head, a->past + token, entry);
  a->path->encode_entry(value, size, entry);
  store_entry(&a->values, head, a->past + token, entry);

  RowFormat format = {.width = size, .block = size};
  for (int64_t member = 0; member < a->group; member++) {
    int64_t index = head * a->query_count + token * a->group + member;
    turn_head(a, a->query_format, row + (head * a->group + member) * size, token, turned);
    float scale = a->path->encode_row(turned, &format, &a->queries[index], 0);
    a->query_scales[index] = scale * a->score_scale;
  }
}

static void prepare_tokens(void *job, size_t task) {
  const Attention *a = job;
  int64_t first = task * PREPARED_IN_A_TASK, end = smaller(first + PREPARED_IN_A_TASK, a->tokens);
  for (int64_t head = 0; head < a->keys.heads; head++) {
    for (int64_t token = first; token < end; token++) prepare_token(a, head, token);
  }
}

// How many positions of a chunk a query attends to. It is not positive for a later chunk.
static int64_t seen_by(const Attention *a, int64_t query, int64_t chunk) {
  return smaller(CHUNK, a->past + query / a->group + 1 - chunk * CHUNK);
}

// Gives a partial to each of up to BATCH queries. Those that come before the chunk get no weight.
static void attend_chunk(const Attention *a, Queries q, int64_t chunk, Partial *partials) {
  static const float ones[PANEL] = {[0 ... PANEL - 1] = 1};
  int size = a->keys.size;
  int64_t start = chunk * CHUNK, index = q.head * a->query_count + q.first;
  int64_t most_seen = seen_by(a, q.first + q.count - 1, chunk);
  int span = most_seen > 0 ? round_up(most_seen, PANEL) : 0;
  const uint8_t *keys = codes_at(&a->keys, q.head, start);
  const uint8_t *values = codes_at(&a->values, q.head, start);
  const float *key_scales = scales_at(&a->keys, q.head, start);
  const float *value_scales = scales_at(&a->values, q.head, start);
  _Alignas(64) float scores[BATCH][CHUNK];
  Piece weights[BATCH];

  // The values are fetched while the keys are multiplied, and the next keys during the values.
  Tile scoring = {
      .rows = a->queries + index,
      .row_count = q.count,
      .group_bytes = PANEL * GROUP,
      .blocks = 1,
      .block = size,
      .sums_row = CHUNK,
      .ahead_bytes = PANEL * STEP,
  };
  for (int position = 0; position < span; position += PANEL) {
    scoring.columns = keys + position * size;
    scoring.scales = key_scales + position;
    scoring.sums = scores[0] + position;
    scoring.ahead = ahead_in((uintptr_t)values, span * size, position * size);
    for (int line = 0; line < PANEL * 4; line += 64) {
      prefetch(address_after(value_scales + position, line));
      prefetch(address_after(key_scales + position, CHUNK * 4 + line));
    }
    a->path->multiply(&scoring);
  }

  for (int i = 0; i < q.count; i++) {
    int64_t seen = seen_by(a, q.first + i, chunk);
    if (seen > 0) {
      a->path->weigh(scores[i], seen, span, a->query_scales[index + i], value_scales, &weights[i],
                     &partials[i]);
    } else {
      fill_bytes(&weights[i], 0, sizeof(Piece));
    }
  }

  // Where the size is no multiple of PANEL, the last panel reads on into the next group or into the
  // scales. Those columns' sums are never used.
  Tile summing = {
      .rows = weights,
      .row_count = q.count,
      .group_bytes = size * GROUP,
      .scales = ones,
      .blocks = 1,
      .block = span,
      .sums_row = sizeof(Partial) / sizeof(float),
      .ahead_bytes = PANEL * STEP,
  };
  for (int dimension = 0; span && dimension < size; dimension += PANEL) {
    summing.columns = values + dimension * GROUP;
    summing.sums = partials->values + dimension;
    summing.ahead = ahead_in(address_after(keys, CHUNK * size), CHUNK * size, CHUNK * dimension);
    a->path->multiply(&summing);
  }
}

static Queries batch_of(Queries band, int offset) {
  return (Queries){band.head, band.first + offset, smaller(BATCH, band.count - offset)};
}

static Queries band_of(const Attention *a, int64_t index) {
  int64_t first = index % a->bands * BAND;
  return (Queries){index / a->bands, first, smaller(BAND, a->query_count - first)};
}

static Partial *shared_partials(const Attention *a, Queries q, int64_t chunk) {
  return a->partials + (q.head * a->chunks + chunk) * a->query_count + q.first;
}

static void attend_one_chunk(void *job, size_t task) {
  const Attention *a = job;
  Queries band = band_of(a, task / a->chunks);
  int64_t chunk = task % a->chunks;
  for (int offset = 0; offset < band.count; offset += BATCH) {
    Queries batch = batch_of(band, offset);
    attend_chunk(a, batch, chunk, shared_partials(a, batch, chunk));
  }
}

// Merges a band's partials and writes its output. It computes them too, unless they were shared
// out.
static void attend_band(void *job, size_t task) {
  const Attention *a = job;
  int size = a->keys.size;
  Queries band = band_of(a, task);
  Partial wholes[BAND], computed[BATCH];
  for (int64_t chunk = 0; seen_by(a, band.first + band.count - 1, chunk) > 0; chunk++) {
    for (int offset = 0; offset < band.count; offset += BATCH) {
      Queries batch = batch_of(band, offset);
      const Partial *parts = a->partials ? shared_partials(a, batch, chunk) : computed;
      if (!a->partials) attend_chunk(a, batch, chunk, computed);
      for (int i = 0; i < batch.count; i++) {
        if (seen_by(a, batch.first + i, chunk) <= 0) continue;
        a->path->merge(&wholes[offset + i], &parts[i], size, chunk == 0);
      }
    }
  }
  for (int i = 0; i < band.count; i++) {
    int64_t token = (band.first + i) / a->group, member = (band.first + i) % a->group;
    float *y = a->y + (token * a->heads + band.head * a->group + member) * size;
    float factor = 1 / wholes[i].sum;
    for (int d = 0; d < size; d++) y[d] = wholes[i].values[d] * factor;
  }
}

// A key's dimensions share one scale, so a few huge gains would leave the others no precision.
// This moves gain from the keys to the queries, or back, until the two are level. The scores stay
// the same, as long as dimensions that rotate together are moved alike.
static void balance_gains(Attention *a) {
  const float *query = a->query_format.gains, *key = a->key_format.gains;
  const float least = 1e-8f;  // Gains may be zero.
  int pairs = a->key_format.pairs;
  for (int i = 0; i < a->keys.size; i++) {
    int partner = i < pairs ? i + pairs : i < 2 * pairs ? i - pairs : i;
    float key_square = key[i] * key[i] + key[partner] * key[partner] + least;
    float query_square = query[i] * query[i] + query[partner] * query[partner] + least;
    float moved = __builtin_sqrtf(__builtin_sqrtf(key_square / query_square));
    a->query_gains[i] = query[i] * moved;
    a->key_gains[i] = key[i] / moved;
  }
  a->query_format.gains = a->query_gains;
  a->key_format.gains = a->key_gains;
}

// Works out the sizes from the inputs, and checks them.
static bool measure(Call *call, Attention *a) {
  enum { QKV, PAST_KEYS, PAST_VALUES, LENGTH, COSINES, SINES, QUERY_GAINS, KEY_GAINS };
  const Tensor *in = call->inputs, *qkv = &in[QKV], *cosines = &in[COSINES];
  if (!open_cache(call, &in[PAST_KEYS], KEYS, &a->keys)) return false;
  REQUIRE(call, has_shape(&in[PAST_VALUES], in[PAST_KEYS].shape, 4),
          "the keys and the values must have the same shape");
  if (!open_cache(call, &in[PAST_VALUES], VALUES, &a->values)) return false;
  int size = a->keys.size;

  REQUIRE(call, qkv->rank == 3 && qkv->shape[0] == 1, "qkv must be [1, tokens, width]");
  a->qkv = qkv->data;
  a->tokens = qkv->shape[1];
  a->heads = qkv->shape[2] / size - 2 * a->keys.heads;
  REQUIRE(call, qkv->shape[2] % size == 0 && a->heads > 0 && a->heads % a->keys.heads == 0,
          "qkv must hold a key, a value and the same number of queries for each KV head");
  a->group = a->heads / a->keys.heads;

  REQUIRE(call, in[LENGTH].given && element_count(&in[LENGTH]) == 1,
          "the length must be one number");
  int64_t length = *(const int64_t *)in[LENGTH].data;
  REQUIRE(call, a->tokens <= length && length <= a->keys.capacity,
          "the length must count the new tokens, and be within the cache's capacity");
  a->past = length - a->tokens;

  HeadFormat format = {.size = size, .epsilon = call->attributes.epsilon};
  if (cosines->given || in[SINES].given) {
    REQUIRE(call, cosines->rank == 2 && has_shape(&in[SINES], cosines->shape, 2),
            "the cosines and the sines must both be [positions, pairs]");
    REQUIRE(call, cosines->shape[1] > 0 && cosines->shape[1] <= size / 2,
            "the rotary tables must be at most half as wide as a head, and not empty");
    REQUIRE(call, length <= cosines->shape[0], "the rotary tables have too few positions");
    format.cosines = cosines->data;
    format.sines = in[SINES].data;
    format.pairs = cosines->shape[1];
  }
  REQUIRE(call,
          is_absent_or_vector(&in[QUERY_GAINS], size) && is_absent_or_vector(&in[KEY_GAINS], size),
          "the gains must be as wide as a head");
  a->query_format = a->key_format = format;
  a->query_format.gains = in[QUERY_GAINS].data;
  a->key_format.gains = in[KEY_GAINS].data;

  float scale = call->attributes.scale;
  REQUIRE(call, scale >= 0, "the scale must be positive");
  a->score_scale = (scale ? scale : 1 / __builtin_sqrtf(size)) * LOG2_E / hadamard_size(size);
  return true;
}

bool run_attention(Call *call) {
  Attention a = {.path = call->path};
  if (!measure(call, &a)) return false;
  int64_t shape[] = {1, a.tokens, a.heads * a.keys.size};
  if (!make_output(call, 0, shape, 3, (void **)&a.y) || !move_to_output(call, 1, &a.keys) ||
      !move_to_output(call, 2, &a.values)) {
    return false;
  }
  if (a.tokens == 0) return true;
  if (a.query_format.gains && a.key_format.gains) balance_gains(&a);

  a.query_count = a.tokens * a.group;
  a.bands = divide_up(a.query_count, BAND);
  a.chunks = divide_up(a.past + a.tokens, CHUNK);
  bool shares_chunks = a.query_count <= FEW_QUERIES && a.chunks > 1;
  int64_t queries = a.tokens * a.heads, partials = shares_chunks ? queries * a.chunks : 0;
  Partial *scratch =
      make_scratch(call, partials * sizeof(Partial) + queries * (sizeof(Piece) + sizeof(float)));
  if (!scratch) return false;
  a.partials = shares_chunks ? scratch : NULL;
  a.queries = (Piece *)(scratch + partials);
  a.query_scales = (float *)(a.queries + queries);

  int64_t bands = a.keys.heads * a.bands;
  return run_tasks(call, prepare_tokens, divide_up(a.tokens, PREPARED_IN_A_TASK), &a) &&
         run_tasks(call, attend_one_chunk, shares_chunks ? bands * a.chunks : 0, &a) &&
         run_tasks(call, attend_band, bands, &a);
}
