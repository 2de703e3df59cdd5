// One run of an operator: its inputs, outputs, scratch memory and threads.
#pragma once

#include "ort_api.h"
#include "path.h"

enum { MOST_INPUTS = 8, MOST_RANK = 4 };

typedef struct {
  bool given;  // False for an optional input that was left out.
  void *data;
  size_t rank;
  const int64_t *shape;
} Tensor;

typedef struct {
  float epsilon;
  float scale;   // 0 if it was not given.
  int64_t kind;  // -1 if it was not given.
} Attributes;

typedef struct {
  Tensor inputs[MOST_INPUTS];
  Attributes attributes;
  const Path *path;

  const char *name;
  const OrtApi *api;
  OrtKernelContext *context;
  OrtAllocator *allocator;
  void *scratch;
  OrtStatus *status;  // The first error.
} Call;

// Each of these returns false or NULL after an error, which it leaves in `call->status`.
bool read_inputs(Call *call);
bool make_output(Call *call, size_t index, const int64_t *shape, size_t rank, void **data);
// Memory on a 64-byte boundary that lasts until the call ends. A call may ask once.
void *make_scratch(Call *call, int64_t bytes);
bool run_tasks(Call *call, void (*task)(void *job, size_t index), int64_t count, void *job);
bool fail(Call *call, const char *reason);

#define REQUIRE(call, condition, reason)         \
  do {                                           \
    if (!(condition)) return fail(call, reason); \
  } while (0)

// Whether a tensor is [size], or was left out.
INLINE bool is_absent_or_vector(const Tensor *tensor, int64_t size) {
  return !tensor->given || (tensor->rank == 1 && tensor->shape[0] == size);
}

bool has_shape(const Tensor *tensor, const int64_t *shape, size_t rank);
int64_t element_count(const Tensor *tensor);

// The operators.
bool run_product(Call *call);
bool run_gated_product(Call *call);
bool run_attention(Call *call);
bool run_read_cache(Call *call);
bool run_write_cache(Call *call);
