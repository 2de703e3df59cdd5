// Stands in for the runtime where Python cannot go: under the sanitisers, and under emulation.
// It runs every operator on many shapes, and prints each path's name with a hash of its results.
// Each tensor is allocated at its exact size, so that the address sanitiser sees any overrun.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../kernels/ort_api.h"

OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base);
const char *earmark_path_name(int index);
int earmark_use_path(const char *name);

struct OrtValue {
  void *data;
  size_t bytes, rank;
  int64_t shape[4];
};

struct OrtKernelContext {
  const OrtCustomOp *op;
  OrtValue **inputs;
  size_t input_count;
  OrtValue *outputs[3];
};

static const OrtCustomOp *operators[8];
static OrtValue values[64];  // Those of one case.
static size_t operator_count, value_count;
static uint64_t seed, hash;

static int random_below(int limit) {
  seed = seed * 6364136223846793005u + 1442695040888963407u;
  return (seed >> 33) % limit;
}

static OrtValue *new_value(int type, const int64_t *shape, size_t rank) {
  OrtValue *value = &values[value_count++];
  *value = (OrtValue){.bytes = type == ONNX_INT64 ? 8 : type == ONNX_FLOAT ? 4 : 1, .rank = rank};
  for (size_t axis = 0; axis < rank; axis++) value->bytes *= value->shape[axis] = shape[axis];
  value->data = malloc(value->bytes);
  return value;
}

static OrtValue *filled(OrtValue *value, int type) {
  for (size_t i = 0; i < value->bytes / (type == ONNX_FLOAT ? 4 : 1); i++) {
    if (type == ONNX_FLOAT) {
      ((float *)value->data)[i] = (random_below(20001) - 10000) / 8192.0f;
    } else {
      ((uint8_t *)value->data)[i] = random_below(256);
    }
  }
  return value;
}

#define LIST(...) (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__}))
#define RANDOM(type, ...) filled(new_value(type, LIST(__VA_ARGS__)), type)
#define FLOATS(...) RANDOM(ONNX_FLOAT, __VA_ARGS__)
#define MAYBE(value) (random_below(2) ? (value) : NULL)

static OrtValue *integers(const int64_t *numbers, size_t count) {
  OrtValue *value = new_value(ONNX_INT64, LIST(count));
  memcpy(value->data, numbers, value->bytes);
  return value;
}

// The runtime's functions. A status is its message, and a kernel's information is its `kind`.

static OrtStatus *create_status(int code, const char *message) {
  return (OrtStatus *)strdup(message);
}
static void release_status(OrtStatus *status) { free(status); }
static OrtStatus *create_domain(const char *name, OrtCustomOpDomain **domain) {
  *domain = NULL;
  return NULL;
}
static OrtStatus *add_operator(OrtCustomOpDomain *domain, const OrtCustomOp *op) {
  operators[operator_count++] = op;
  return NULL;
}
static OrtStatus *add_domain(OrtSessionOptions *options, OrtCustomOpDomain *domain) { return NULL; }
static OrtStatus *get_allocator(OrtAllocator **allocator) { return NULL; }
static OrtStatus *allocate(OrtAllocator *allocator, size_t bytes, void **memory) {
  *memory = malloc(bytes);
  return NULL;
}
static OrtStatus *release(OrtAllocator *allocator, void *memory) {
  free(memory);
  return NULL;
}
static OrtStatus *get_float(const OrtKernelInfo *info, const char *name, float *value) {
  return create_status(0, "no such attribute");
}
static OrtStatus *get_integer(const OrtKernelInfo *info, const char *name, int64_t *value) {
  *value = *(const int *)info;
  return NULL;
}
static OrtStatus *get_data(OrtValue *value, void **data) {
  *data = value->data;
  return NULL;
}
static OrtStatus *get_shape(OrtValue *value, int *type, const int64_t **shape, size_t *rank) {
  *shape = value->shape;
  *rank = value->rank;
  return NULL;
}
static OrtStatus *count_inputs(OrtKernelContext *context, size_t *count) {
  *count = context->input_count;
  return NULL;
}
static OrtStatus *get_input(OrtKernelContext *context, size_t index, OrtValue **value) {
  *value = context->inputs[index];
  return NULL;
}
static OrtStatus *get_output(OrtKernelContext *context, size_t index, const int64_t *shape,
                             size_t rank, OrtValue **value) {
  int type = context->op->GetOutputType(context->op, index);
  if (!context->outputs[index]) context->outputs[index] = new_value(type, shape, rank);
  *value = context->outputs[index];
  return NULL;
}
// Tasks may run in any order, so these run backwards.
static OrtStatus *parallel_for(OrtKernelContext *context, void (*task)(void *, size_t),
                               size_t count, size_t batches, void *job) {
  while (count) task(job, --count);
  return NULL;
}

static const OrtApi *get_api(uint32_t version) {
  static OrtApi api;
  api.CreateStatus = create_status;
  api.ReleaseStatus = release_status;
  api.CreateCustomOpDomain = create_domain;
  api.CustomOpDomain_Add = add_operator;
  api.AddCustomOpDomain = add_domain;
  api.GetAllocatorWithDefaultOptions = get_allocator;
  api.AllocatorAlloc = allocate;
  api.AllocatorFree = release;
  api.KernelInfoGetAttribute_float = get_float;
  api.KernelInfoGetAttribute_int64 = get_integer;
  api.GetTensorMutableData = get_data;
  api.GetTensorElementTypeAndShapeDataReference = get_shape;
  api.KernelContext_GetInputCount = count_inputs;
  api.KernelContext_GetInput = get_input;
  api.KernelContext_GetOutput = get_output;
  api.KernelContext_ParallelFor = parallel_for;
  return &api;
}

// Runs an operator, adds its first output to the hash, and returns that output.
static OrtValue *run(const char *name, int kind, OrtKernelContext context) {
  for (size_t i = 0; i < operator_count; i++) {
    if (!strcmp(operators[i]->GetName(operators[i]), name)) context.op = operators[i];
  }
  void *kernel;
  context.op->CreateKernelV2(context.op, get_api(0), (const OrtKernelInfo *)&kind, &kernel);
  OrtStatus *status = context.op->KernelComputeV2(kernel, &context);
  context.op->KernelDestroy(kernel);
  if (status) {
    fprintf(stderr, "%s\n", (const char *)status);
    exit(1);
  }
  OrtValue *output = context.outputs[0];
  for (size_t i = 0; i < output->bytes; i++) {
    hash = (hash ^ ((uint8_t *)output->data)[i]) * 1099511628211u;
  }
  return output;
}

#define INPUTS(inputs) \
  (OrtKernelContext) { NULL, inputs, COUNT_OF(inputs) }

static void try_products(int rows, int outputs, int blocks, int block, int bits) {
  int width = blocks * block;
  OrtValue *x = FLOATS(rows, width), *gains = MAYBE(FLOATS(width)), *bias = MAYBE(FLOATS(outputs));
  OrtValue *codes = RANDOM(ONNX_UINT8, outputs, blocks, block * bits / 8);
  OrtValue *scales = FLOATS(outputs, blocks), *residual = MAYBE(FLOATS(rows, outputs));
  OrtValue *plain[] = {x, codes, scales, bias, gains, residual};
  run("Product", 0, INPUTS(plain));
  OrtValue *gated[] = {x, codes, scales, codes, scales, bias, NULL, gains};
  run("GatedProduct", 0, INPUTS(gated));
}

// Fills a cache in three slices, saving and restoring the second. It starts as random bytes.
static void try_attention(int kv_heads, int group, int size, int first, int second) {
  int ends[] = {0, first, first + second, first + second + 1}, capacity = round_up(ends[3], 32);
  OrtValue *caches[2], *cosines = MAYBE(FLOATS(ends[3], size / 2)), *gains = MAYBE(FLOATS(size));
  OrtValue *sines = cosines ? FLOATS(ends[3], size / 2) : NULL;
  for (int kind = 0; kind < 2; kind++) {
    caches[kind] = RANDOM(ONNX_INT8, 1, kv_heads, capacity, size + 4);
  }
  for (int slice = 1; slice <= 3; slice++) {
    OrtValue *qkv = FLOATS(1, ends[slice] - ends[slice - 1], kv_heads * (group + 2) * size);
    OrtValue *length = integers(LIST(ends[slice]));
    OrtValue *inputs[] = {qkv, caches[0], caches[1], length, cosines, sines, gains, gains};
    run("Attention", 0, (OrtKernelContext){NULL, inputs, 8, {NULL, caches[0], caches[1]}});
    for (int kind = 0; slice == 2 && kind < 2; kind++) {
      OrtValue *read[] = {caches[kind], integers(LIST(ends[1], ends[2]))};
      OrtValue *entries = run("ReadCache", kind, INPUTS(read));
      OrtValue *write[] = {caches[kind], entries, integers(LIST(ends[1]))};
      caches[kind] = run("WriteCache", kind, INPUTS(write));
    }
  }
}

static void free_values(void) {
  while (value_count) free(values[--value_count].data);
}

static void try_everything(void) {
  for (int i = 0; i < 40; i++) {
    int outputs = 1 + random_below(70), blocks = 1 + random_below(20 >> i % 5);
    try_products(i % 14, outputs, blocks, 16 << i % 5, i / 5 % 2 ? 4 : 8);
    free_values();
  }
  for (int block = 32; block <= 128; block *= 2) try_products(1, 64, 384 / block, block, 8);
  try_products(1, 64, 12, 32, 4);    // These four are lone rows, which have their own routine.
  try_products(100, 70, 7, 256, 8);  // Several bands, and several panels in a task.
  free_values();
  const int layers[][5] = {{1, 1, 16, 520, 23},
                           {1, 3, 32, 250, 40},
                           {2, 7, 80, 20, 11},
                           {1, 2, 128, 0, 33},
                           {1, 1, 256, 30, 1}};
  for (size_t i = 0; i < COUNT_OF(layers); i++) {
    try_attention(layers[i][0], layers[i][1], layers[i][2], layers[i][3], layers[i][4]);
    free_values();
  }
}

int main(void) {
  RegisterCustomOps(NULL, &(OrtApiBase){get_api});
  const char *path;
  for (int index = 0; (path = earmark_path_name(index)); index++) {
    earmark_use_path(path);
    seed = hash = 1;
    try_everything();
    printf("%s %016llx\n", path, (unsigned long long)hash);
  }
}
