// The calls of ROCm 6 and 7 that Kiln makes. Nothing links to them: HipApi takes their types.

#pragma once

// hip_abi_check.cc can put ROCm's own header here. A call that differs from it is then an error.
#ifdef KILN_USE_ROCM_HEADERS
#include <hip/hip_runtime_api.h>
#else
#include "backends/hip/hip_types.h"
#endif

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const char* hipGetErrorName(hipError_t error);
const char* hipGetErrorString(hipError_t error);
hipError_t hipInit(unsigned flags);
hipError_t hipRuntimeGetVersion(int* version);
hipError_t hipDriverGetVersion(int* version);

hipError_t hipGetDeviceCount(int* count);
hipError_t hipDeviceGet(hipDevice_t* device, int ordinal);
hipError_t hipDeviceGetName(char* name, int capacity, hipDevice_t device);
hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device);
hipError_t hipDeviceGetPCIBusId(char* pci_id, int capacity, int device);
hipError_t hipDeviceTotalMem(size_t* size_bytes, hipDevice_t device);
hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device);
hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600* properties, int device);
hipError_t hipDevicePrimaryCtxRetain(hipCtx_t* context, hipDevice_t device);
hipError_t hipCtxSetCurrent(hipCtx_t context);
hipError_t hipCtxGetCurrent(hipCtx_t* context);
hipError_t hipDeviceSynchronize();

hipError_t hipMemGetInfo(size_t* free_bytes, size_t* total_bytes);
hipError_t hipMemAddressReserve(void** address, size_t size_bytes, size_t alignment, void* wanted,
                                unsigned long long flags);
hipError_t hipMemAddressFree(void* address, size_t size_bytes);
hipError_t hipMemCreate(hipMemGenericAllocationHandle_t* memory, size_t size_bytes,
                        const hipMemAllocationProp* properties, unsigned long long flags);
hipError_t hipMemRelease(hipMemGenericAllocationHandle_t memory);
hipError_t hipMemExportToShareableHandle(void* fd, hipMemGenericAllocationHandle_t memory,
                                         hipMemAllocationHandleType type, unsigned long long flags);
hipError_t hipMemImportFromShareableHandle(hipMemGenericAllocationHandle_t* memory, void* fd,
                                           hipMemAllocationHandleType type);
hipError_t hipMemMap(void* address, size_t size_bytes, size_t offset,
                     hipMemGenericAllocationHandle_t memory, unsigned long long flags);
hipError_t hipMemUnmap(void* address, size_t size_bytes);
hipError_t hipMemSetAccess(void* address, size_t size_bytes, const hipMemAccessDesc* access,
                           size_t count);
hipError_t hipHostRegister(void* host, size_t size_bytes, unsigned flags);
hipError_t hipHostUnregister(void* host);
hipError_t hipHostGetDevicePointer(void** address, void* host, unsigned flags);

hipError_t hipArray3DCreate(hipArray_t* array, const HIP_ARRAY3D_DESCRIPTOR* description);
hipError_t hipArrayDestroy(hipArray_t array);
hipError_t hipMipmappedArrayCreate(hipMipmappedArray_t* mipmap, HIP_ARRAY3D_DESCRIPTOR* description,
                                   unsigned levels);
hipError_t hipMipmappedArrayGetLevel(hipArray_t* array, hipMipmappedArray_t mipmap, unsigned level);
hipError_t hipMipmappedArrayDestroy(hipMipmappedArray_t mipmap);
hipError_t hipTexObjectCreate(hipTextureObject_t* texture, const HIP_RESOURCE_DESC* resource,
                              const HIP_TEXTURE_DESC* sampling, const HIP_RESOURCE_VIEW_DESC* view);
hipError_t hipTexObjectDestroy(hipTextureObject_t texture);

hipError_t hipModuleLoadData(hipModule_t* module, const void* code);
hipError_t hipModuleUnload(hipModule_t module);
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name);

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags);
hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority);
hipError_t hipStreamDestroy(hipStream_t stream);
hipError_t hipStreamQuery(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status);
hipError_t hipMemcpyAsync(void* destination, const void* source, size_t size_bytes,
                          hipMemcpyKind kind, hipStream_t stream);
hipError_t hipDrvMemcpy3DAsync(const HIP_MEMCPY3D* copy, hipStream_t stream);
hipError_t hipMemsetD8Async(hipDeviceptr_t destination, unsigned char value, size_t count,
                            hipStream_t stream);
hipError_t hipMemsetD32Async(hipDeviceptr_t destination, int value, size_t count,
                             hipStream_t stream);
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned groups_x, unsigned groups_y,
                                 unsigned groups_z, unsigned size_x, unsigned size_y,
                                 unsigned size_z, unsigned shared_bytes, hipStream_t stream,
                                 void** parameters, void** extra);
hipError_t hipLaunchHostFunc(hipStream_t stream, void (*function)(void*), void* argument);
hipError_t hipStreamWriteValue64(hipStream_t stream, void* destination, uint64_t value,
                                 unsigned flags);

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags);
hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t* node, hipGraph_t graph,
                                   const hipGraphNode_t* after, size_t after_count,
                                   void* destination, const void* source, size_t size_bytes,
                                   hipMemcpyKind kind);
hipError_t hipDrvGraphAddMemcpyNode(hipGraphNode_t* node, hipGraph_t graph,
                                    const hipGraphNode_t* after, size_t after_count,
                                    const HIP_MEMCPY3D* copy, hipCtx_t context);
hipError_t hipGraphAddMemsetNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* after, size_t after_count,
                                 const hipMemsetParams* fill);
hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* after, size_t after_count,
                                 const hipKernelNodeParams* launch);
hipError_t hipGraphAddEventRecordNode(hipGraphNode_t* node, hipGraph_t graph,
                                      const hipGraphNode_t* after, size_t after_count,
                                      hipEvent_t event);
hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           const hipKernelNodeParams* launch);
hipError_t hipGraphExecEventRecordNodeSetEvent(hipGraphExec_t executable, hipGraphNode_t node,
                                               hipEvent_t event);
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long flags);
hipError_t hipGraphDestroy(hipGraph_t graph);
hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream);
hipError_t hipGraphExecDestroy(hipGraphExec_t executable);

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream);
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end);

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
