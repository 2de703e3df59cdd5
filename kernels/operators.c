// Declares the operators to the runtime. README.md describes their inputs and outputs.
#include "call.h"

typedef struct {
  OrtCustomOp functions;  // This comes first, so that a pointer to it is one to the operator.
  const char *name;
  bool (*run)(Call *call);
  int inputs[MOST_INPUTS + 1], outputs[MOST_INPUTS + 1];  // Types, and then a zero.
  size_t required_inputs;
} Operator;

// One node of one session. A process may hold two copies of the runtime, so each keeps its API.
typedef struct {
  const Operator *operator;
  const OrtApi *api;
  OrtAllocator *allocator;
  Attributes attributes;
} Kernel;

static void ignore(const OrtApi *api, OrtStatus *status) {
  if (status) api->ReleaseStatus(status);
}

static OrtStatus *create_kernel(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *info,
                                void **created) {
  Kernel kernel = {(const Operator *)op, api, .attributes = {.epsilon = 1e-6f, .kind = -1}};
  // An attribute that the node lacks gives an error, and keeps its default.
  ignore(api, api->KernelInfoGetAttribute_float(info, "epsilon", &kernel.attributes.epsilon));
  ignore(api, api->KernelInfoGetAttribute_float(info, "scale", &kernel.attributes.scale));
  ignore(api, api->KernelInfoGetAttribute_int64(info, "kind", &kernel.attributes.kind));
  OrtStatus *status = api->GetAllocatorWithDefaultOptions(&kernel.allocator);
  if (!status) status = api->AllocatorAlloc(kernel.allocator, sizeof kernel, created);
  if (!status) *(Kernel *)*created = kernel;
  return status;
}

static void destroy_kernel(void *created) {
  const Kernel *kernel = created;
  if (!kernel) return;
  const OrtApi *api = kernel->api;
  ignore(api, api->AllocatorFree(kernel->allocator, created));
}

static OrtStatus *compute(void *created, OrtKernelContext *context) {
  const Kernel *kernel = created;
  Call call = {
      .attributes = kernel->attributes,
      .path = current_path(),
      .name = kernel->operator->name,
      .api = kernel->api,
      .context = context,
      .allocator = kernel->allocator,
  };
  if (read_inputs(&call)) kernel->operator->run(&call);
  if (call.scratch) ignore(call.api, call.api->AllocatorFree(call.allocator, call.scratch));
  return call.status;
}

static size_t count_types(const int *types) {
  size_t count = 0;
  while (types[count]) count++;
  return count;
}

static const Operator *as_operator(const OrtCustomOp *op) { return (const Operator *)op; }
static const char *name(const OrtCustomOp *op) { return as_operator(op)->name; }
static const char *cpu_provider(const OrtCustomOp *op) { return NULL; }
static int input_type(const OrtCustomOp *op, size_t i) { return as_operator(op)->inputs[i]; }
static int output_type(const OrtCustomOp *op, size_t i) { return as_operator(op)->outputs[i]; }
static size_t input_count(const OrtCustomOp *op) { return count_types(as_operator(op)->inputs); }
static size_t output_count(const OrtCustomOp *op) { return count_types(as_operator(op)->outputs); }
static int is_optional(const OrtCustomOp *op, size_t i) {
  return i >= as_operator(op)->required_inputs;
}
static int by_default(const OrtCustomOp *op, size_t i) { return 0; }

#define FUNCTIONS                               \
  {                                             \
      .version = CUSTOM_OP_VERSION,             \
      .GetName = name,                          \
      .GetExecutionProviderType = cpu_provider, \
      .GetInputType = input_type,               \
      .GetInputTypeCount = input_count,         \
      .GetOutputType = output_type,             \
      .GetOutputTypeCount = output_count,       \
      .GetInputCharacteristic = is_optional,    \
      .GetOutputCharacteristic = by_default,    \
      .GetInputMemoryType = by_default,         \
      .CreateKernelV2 = create_kernel,          \
      .KernelComputeV2 = compute,               \
      .KernelDestroy = destroy_kernel,          \
  }

enum { F32 = ONNX_FLOAT, U8 = ONNX_UINT8, I8 = ONNX_INT8, I64 = ONNX_INT64 };

static const Operator operators[] = {
    {FUNCTIONS, "Product", run_product, {F32, U8, F32, F32, F32, F32}, {F32}, 3},
    {FUNCTIONS,
     "GatedProduct",
     run_gated_product,
     {F32, U8, F32, U8, F32, F32, F32, F32},
     {F32},
     5},
    {FUNCTIONS,
     "Attention",
     run_attention,
     {F32, I8, I8, I64, F32, F32, F32, F32},
     {F32, I8, I8},
     4},
    {FUNCTIONS, "ReadCache", run_read_cache, {I8, I64}, {I8}, 2},
    {FUNCTIONS, "WriteCache", run_write_cache, {I8, I8, I64}, {I8}, 3},
};

EXPORT OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
  const OrtApi *api = base->GetApi(ORT_API_VERSION);
  if (!api) {
    return base->GetApi(1)->CreateStatus(ORT_INVALID_ARGUMENT,
                                         "Earmark's kernels need ONNX Runtime 1.24 or later.");
  }
  // The domain must outlive the session, and nothing tells us when that ends. It is a few bytes.
  OrtCustomOpDomain *domain;
  OrtStatus *status = api->CreateCustomOpDomain("earmark", &domain);
  for (size_t i = 0; !status && i < COUNT_OF(operators); i++) {
    status = api->CustomOpDomain_Add(domain, &operators[i].functions);
  }
  return status ? status : api->AddCustomOpDomain(options, domain);
}
