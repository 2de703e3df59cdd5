// The part of ONNX Runtime's C API that we use. The runtime's wheels carry no header, but its
// table of functions only ever grows at the end, so an entry's number never changes.
#pragma once

#include "common.h"

enum { ORT_API_VERSION = 24, ORT_INVALID_ARGUMENT = 2 };
enum { ONNX_FLOAT = 1, ONNX_UINT8 = 2, ONNX_INT8 = 3, ONNX_INT64 = 7 };

typedef struct OrtStatus OrtStatus;  // NULL means success.
typedef struct OrtValue OrtValue;
typedef struct OrtKernelInfo OrtKernelInfo;
typedef struct OrtKernelContext OrtKernelContext;
typedef struct OrtAllocator OrtAllocator;
typedef struct OrtCustomOpDomain OrtCustomOpDomain;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtCustomOp OrtCustomOp;

// Declares the function at one place in the table.
#define ENTRY(number, function)    \
  struct {                         \
    void *before_##number[number]; \
    function;                      \
  }

typedef union {
  OrtStatus *(*CreateStatus)(int code, const char *message);
  ENTRY(26, OrtStatus *(*CreateCustomOpDomain)(const char *, OrtCustomOpDomain **));
  ENTRY(27, OrtStatus *(*CustomOpDomain_Add)(OrtCustomOpDomain *, const OrtCustomOp *));
  ENTRY(28, OrtStatus *(*AddCustomOpDomain)(OrtSessionOptions *, OrtCustomOpDomain *));
  ENTRY(51, OrtStatus *(*GetTensorMutableData)(OrtValue *, void **));
  ENTRY(75, OrtStatus *(*AllocatorAlloc)(OrtAllocator *, size_t, void **));
  ENTRY(76, OrtStatus *(*AllocatorFree)(OrtAllocator *, void *));
  ENTRY(78, OrtStatus *(*GetAllocatorWithDefaultOptions)(OrtAllocator **));
  ENTRY(85,
        OrtStatus *(*KernelInfoGetAttribute_float)(const OrtKernelInfo *, const char *, float *));
  ENTRY(86,
        OrtStatus *(*KernelInfoGetAttribute_int64)(const OrtKernelInfo *, const char *, int64_t *));
  ENTRY(88, OrtStatus *(*KernelContext_GetInputCount)(OrtKernelContext *, size_t *));
  ENTRY(90, OrtStatus *(*KernelContext_GetInput)(OrtKernelContext *, size_t, OrtValue **));
  ENTRY(91, OrtStatus *(*KernelContext_GetOutput)(OrtKernelContext *, size_t, const int64_t *shape,
                                                  size_t rank, OrtValue **));
  ENTRY(93, void (*ReleaseStatus)(OrtStatus *));
  ENTRY(274, OrtStatus *(*KernelContext_ParallelFor)(OrtKernelContext *, void (*)(void *, size_t),
                                                     size_t count, size_t batches, void *));
  ENTRY(414, OrtStatus *(*GetTensorElementTypeAndShapeDataReference)(OrtValue *, int *type,
                                                                     const int64_t **shape,
                                                                     size_t *rank));
} OrtApi;

typedef struct {
  const OrtApi *(*GetApi)(uint32_t version);
} OrtApiBase;

// The runtime reads only the members that `version` had. These are the members of version 16.
enum { CUSTOM_OP_VERSION = 16 };
struct OrtCustomOp {
  uint32_t version;
  void *CreateKernel;
  const char *(*GetName)(const OrtCustomOp *);
  const char *(*GetExecutionProviderType)(const OrtCustomOp *);
  int (*GetInputType)(const OrtCustomOp *, size_t);
  size_t (*GetInputTypeCount)(const OrtCustomOp *);
  int (*GetOutputType)(const OrtCustomOp *, size_t);
  size_t (*GetOutputTypeCount)(const OrtCustomOp *);
  void *KernelCompute;
  void (*KernelDestroy)(void *kernel);
  int (*GetInputCharacteristic)(const OrtCustomOp *, size_t);  // 1 means optional.
  int (*GetOutputCharacteristic)(const OrtCustomOp *, size_t);
  int (*GetInputMemoryType)(const OrtCustomOp *, size_t);
  void *for_variadic_operators[4];
  OrtStatus *(*CreateKernelV2)(const OrtCustomOp *, const OrtApi *, const OrtKernelInfo *, void **);
  OrtStatus *(*KernelComputeV2)(void *kernel, OrtKernelContext *);
};
