#include "call.h"

static bool succeeds(Call *call, OrtStatus *status) {
  call->status = status;
  return !status;
}

bool read_inputs(Call *call) {
  const OrtApi *api = call->api;
  size_t count;
  if (!succeeds(call, api->KernelContext_GetInputCount(call->context, &count))) return false;
  for (size_t index = 0; index < count && index < MOST_INPUTS; index++) {
    Tensor *tensor = &call->inputs[index];
    OrtValue *value = NULL;
    int type;  // The runtime has checked it against the operator's declaration.
    if (!succeeds(call, api->KernelContext_GetInput(call->context, index, &value))) return false;
    if (!value) continue;
    tensor->given = true;
    if (!succeeds(call, api->GetTensorMutableData(value, &tensor->data)) ||
        !succeeds(call, api->GetTensorElementTypeAndShapeDataReference(value, &type, &tensor->shape,
                                                                       &tensor->rank))) {
      return false;
    }
  }
  return true;
}

bool make_output(Call *call, size_t index, const int64_t *shape, size_t rank, void **data) {
  OrtValue *value = NULL;
  if (!succeeds(call,
                call->api->KernelContext_GetOutput(call->context, index, shape, rank, &value))) {
    return false;
  }
  REQUIRE(call, value, "no output may be left out");
  return succeeds(call, call->api->GetTensorMutableData(value, data));
}

void *make_scratch(Call *call, int64_t bytes) {
  if (!succeeds(call, call->api->AllocatorAlloc(call->allocator, bytes + 63, &call->scratch))) {
    return NULL;
  }
  if (!call->scratch) {
    fail(call, "memory ran out");
    return NULL;
  }
  return __builtin_align_up((char *)call->scratch, 64);
}

bool run_tasks(Call *call, void (*task)(void *job, size_t index), int64_t count, void *job) {
  if (count > 1) {
    return succeeds(call, call->api->KernelContext_ParallelFor(call->context, task, count, 0, job));
  }
  if (count == 1) task(job, 0);
  return true;
}

bool fail(Call *call, const char *reason) {
  const char *parts[] = {call->name, ": ", reason, "."};
  char message[256];
  size_t length = 0;
  for (size_t part = 0; part < COUNT_OF(parts); part++) {
    for (const char *c = parts[part]; *c && length < sizeof message - 1; c++)
      message[length++] = *c;
  }
  message[length] = 0;
  call->status = call->api->CreateStatus(ORT_INVALID_ARGUMENT, message);
  return false;
}

bool has_shape(const Tensor *tensor, const int64_t *shape, size_t rank) {
  if (!tensor->given || tensor->rank != rank) return false;
  for (size_t axis = 0; axis < rank; axis++) {
    if (tensor->shape[axis] != shape[axis]) return false;
  }
  return true;
}

int64_t element_count(const Tensor *tensor) {
  uint64_t count = 1;  // Unsigned, since an empty tensor's other dimensions may be of any size.
  for (size_t axis = 0; axis < tensor->rank; axis++) count *= tensor->shape[axis];
  return count;
}
