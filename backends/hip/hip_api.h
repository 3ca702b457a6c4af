#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "backends/gpu/call.h"
#include "backends/hip/hip_calls.h"
#include "backends/registry.h"
#include "base/status.h"

namespace kiln::backends {

// The one place where HIP's results become errors. Work that is unfinished is UNAVAILABLE.
absl::Status HipStatus(const char* call, hipError_t result);

// The HIP runtime of ROCm 6 and 7, as backends/gpu takes it. CudaApi explains the members.
// Compiled for AMD, not yet run on AMD hardware.
struct HipApi {
  // Loads $KILN_HIP_LIBRARY, or else libamdhip64 from the library path, and initialises it, once
  // for the process.
  static absl::StatusOr<const HipApi*> Load();

  static constexpr const Traits& kTraits = kHipTraits;
  static constexpr std::string_view kName = "HIP";
  static constexpr std::string_view kVisibleDevices = "HIP_VISIBLE_DEVICES";
  // Streams that share one of the default 4 queues wait for each other. More than a GPU has slots
  // for would be swapped in and out.
  static constexpr std::array kWorkerEnvironment = {std::pair{"GPU_MAX_HW_QUEUES", "16"}};

  using Array = hipArray_t;
  using ArrayDescription = HIP_ARRAY3D_DESCRIPTOR;
  using CaptureStatus = hipStreamCaptureStatus;
  using Context = hipCtx_t;
  using Copy3d = HIP_MEMCPY3D;
  using Device = hipDevice_t;
  using Event = hipEvent_t;
  using FillNode = hipMemsetParams;
  using Function = hipFunction_t;
  using Graph = hipGraph_t;
  using GraphExec = hipGraphExec_t;
  using GraphNode = hipGraphNode_t;
  using Memory = hipMemGenericAllocationHandle_t;
  using Mipmap = hipMipmappedArray_t;
  using Module = hipModule_t;
  using Pointer = hipDeviceptr_t;
  using ResourceDescription = HIP_RESOURCE_DESC;
  using Stream = hipStream_t;
  using Texture = hipTextureObject_t;
  using TextureDescription = HIP_TEXTURE_DESC;

  static constexpr auto kComputeUnits = hipDeviceAttributeMultiprocessorCount;
  static constexpr auto kIntegrated = hipDeviceAttributeIntegrated;
  static constexpr auto kMaxThreadsPerGroup = hipDeviceAttributeMaxThreadsPerBlock;
  static constexpr std::array kNeededAttributes = {
      std::pair{hipDeviceAttributeVirtualMemoryManagementSupported, "virtual memory management"}};

  // A launch's size is given in threads, in 32 bits.
  static constexpr uint64_t kMaxThreadsPerAxis = (uint64_t{1} << 32) - 1;
  // Up to ROCm 7.2, hipMemSetAccess compares a size with the reservation's first mappings,
  // whichever is meant (ROCm/rocm-systems#2516). 7.2 frees memory only with its reservation
  // (#4363).
  static constexpr bool kReservesEachSlab = true;
  // ROCm/rocm-systems#10713.
  static constexpr bool kGraphUpdatesTakeMemory = true;
  // Its wait for a value is documented only for signal memory, and ROCm 6 does not capture it.
  static constexpr bool kCapturesWaits = false;

  static constexpr auto kFileDescriptorHandle = hipMemHandleTypePosixFileDescriptor;
  static constexpr auto kHostRegisterMapped = hipHostRegisterMapped;
  static constexpr auto kNonBlockingStream = hipStreamNonBlocking;
  static constexpr int kLeastPriority = 1;  // Of a stream.
  static constexpr auto kNotCapturing = hipStreamCaptureStatusNone;

  static constexpr auto kArrayMemory = hipMemoryTypeArray;
  static constexpr auto kDeviceMemory = hipMemoryTypeDevice;
  static constexpr auto kArrayResource = HIP_RESOURCE_TYPE_ARRAY;
  static constexpr auto kMipmapResource = HIP_RESOURCE_TYPE_MIPMAPPED_ARRAY;
  static constexpr unsigned kTextureFlags = HIP_TRSF_NORMALIZED_COORDINATES;
  static constexpr unsigned kIntegerTexture = HIP_TRSF_READ_AS_INTEGER;
  static constexpr unsigned kSrgbTexture = HIP_TRSF_SRGB;
  static constexpr unsigned kLayeredArray = hipArrayLayered;
  static constexpr std::array kChannelFormats = {
      HIP_AD_FORMAT_UNSIGNED_INT8,  HIP_AD_FORMAT_UNSIGNED_INT8, HIP_AD_FORMAT_HALF,
      HIP_AD_FORMAT_FLOAT,          HIP_AD_FORMAT_UNSIGNED_INT8, HIP_AD_FORMAT_SIGNED_INT8,
      HIP_AD_FORMAT_UNSIGNED_INT32, HIP_AD_FORMAT_SIGNED_INT32};
  static constexpr std::array kFilters = {HIP_TR_FILTER_MODE_POINT, HIP_TR_FILTER_MODE_LINEAR};
  static constexpr std::array kAddressModes = {HIP_TR_ADDRESS_MODE_WRAP, HIP_TR_ADDRESS_MODE_CLAMP,
                                               HIP_TR_ADDRESS_MODE_MIRROR,
                                               HIP_TR_ADDRESS_MODE_BORDER};

  static hipMemAllocationProp ExportableMemory(int ordinal) {
    return {.type = hipMemAllocationTypePinned,
            .requestedHandleType = kFileDescriptorHandle,
            .location = {.type = hipMemLocationTypeDevice, .id = ordinal}};
  }

  static hipMemAccessDesc ReadWriteAccess(int ordinal) {
    return {.location = {.type = hipMemLocationTypeDevice, .id = ordinal},
            .flags = hipMemAccessFlagsProtReadWrite};
  }

  static std::array<void*, 5> ArgumentBuffer(void* bytes, size_t* size_bytes) {
    return {HIP_LAUNCH_PARAM_BUFFER_POINTER, bytes, HIP_LAUNCH_PARAM_BUFFER_SIZE, size_bytes,
            HIP_LAUNCH_PARAM_END};
  }

  static hipKernelNodeParams KernelNode(Function function, std::array<uint32_t, 3> groups,
                                        std::array<uint32_t, 3> group_size, void** arguments) {
    return {.blockDim = {group_size[0], group_size[1], group_size[2]},
            .extra = arguments,
            .func = function,
            .gridDim = {groups[0], groups[1], groups[2]}};
  }

  absl::StatusOr<std::string> Uuid(Device device) const;
  absl::StatusOr<std::string> Architecture(Device device) const;
  absl::StatusOr<std::string> ApiVersion() const;
  std::string DriverVersion() const;
  absl::StatusOr<bool> HasTextureHardware(Device device) const;

  absl::Status CheckVersion() const;

  absl::Status Copy(Pointer destination, Pointer source, size_t size_bytes, Stream stream) const {
    return copy(destination, source, size_bytes, hipMemcpyDefault, stream);
  }

  absl::Status AddCopyNode(GraphNode* node, Graph graph, std::span<const GraphNode> after,
                           Pointer destination, Pointer source, size_t size_bytes,
                           Context /*context*/) const {
    return graph_add_copy(node, graph, after.data(), after.size(), destination, source, size_bytes,
                          hipMemcpyDefault);
  }

  absl::Status AddFillNode(GraphNode* node, Graph graph, std::span<const GraphNode> after,
                           const FillNode& fill, Context /*context*/) const {
    return graph_add_fill(node, graph, after.data(), after.size(), &fill);
  }

  Symbols symbols;

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is declared.
#define KILN_HIP_CALL(member, symbol, ...) \
  Call<decltype(symbol), HipStatus> member { symbols, #symbol, __VA_ARGS__ }
  // NOLINTEND(bugprone-macro-parentheses)
  KILN_HIP_CALL(init, hipInit);
  KILN_HIP_CALL(runtime_version, hipRuntimeGetVersion);
  KILN_HIP_CALL(driver_version, hipDriverGetVersion);

  KILN_HIP_CALL(device_count, hipGetDeviceCount);
  KILN_HIP_CALL(device_get, hipDeviceGet);
  KILN_HIP_CALL(device_name, hipDeviceGetName);
  KILN_HIP_CALL(device_uuid, hipDeviceGetUuid);
  KILN_HIP_CALL(device_pci_id, hipDeviceGetPCIBusId);
  KILN_HIP_CALL(device_memory, hipDeviceTotalMem);
  KILN_HIP_CALL(device_attribute, hipDeviceGetAttribute);
  KILN_HIP_CALL(device_properties, hipGetDevicePropertiesR0600);
  KILN_HIP_CALL(primary_context_retain, hipDevicePrimaryCtxRetain);
  KILN_HIP_CALL(context_set_current, hipCtxSetCurrent);
  KILN_HIP_CALL(context_get_current, hipCtxGetCurrent);
  // hipCtxSynchronize is exported, but not implemented.
  KILN_HIP_CALL(context_synchronize, hipDeviceSynchronize);

  KILN_HIP_CALL(memory_info, hipMemGetInfo);
  KILN_HIP_CALL(address_reserve, hipMemAddressReserve);
  KILN_HIP_CALL(address_free, hipMemAddressFree);
  KILN_HIP_CALL(memory_create, hipMemCreate);
  KILN_HIP_CALL(memory_release, hipMemRelease);
  KILN_HIP_CALL(memory_export, hipMemExportToShareableHandle);
  KILN_HIP_CALL(memory_import, hipMemImportFromShareableHandle);
  KILN_HIP_CALL(memory_map, hipMemMap);
  KILN_HIP_CALL(memory_unmap, hipMemUnmap);
  KILN_HIP_CALL(memory_set_access, hipMemSetAccess);
  KILN_HIP_CALL(host_register, hipHostRegister);
  KILN_HIP_CALL(host_unregister, hipHostUnregister);
  KILN_HIP_CALL(host_device_pointer, hipHostGetDevicePointer);

  KILN_HIP_CALL(array_create, hipArray3DCreate, Need::kOptional);
  KILN_HIP_CALL(array_destroy, hipArrayDestroy, Need::kOptional);
  KILN_HIP_CALL(mipmap_create, hipMipmappedArrayCreate, Need::kOptional);
  KILN_HIP_CALL(mipmap_level, hipMipmappedArrayGetLevel, Need::kOptional);
  KILN_HIP_CALL(mipmap_destroy, hipMipmappedArrayDestroy, Need::kOptional);
  KILN_HIP_CALL(texture_create, hipTexObjectCreate, Need::kOptional);
  KILN_HIP_CALL(texture_destroy, hipTexObjectDestroy, Need::kOptional);

  KILN_HIP_CALL(module_load, hipModuleLoadData);
  KILN_HIP_CALL(module_unload, hipModuleUnload);
  KILN_HIP_CALL(module_function, hipModuleGetFunction);

  KILN_HIP_CALL(stream_create, hipStreamCreateWithFlags);
  KILN_HIP_CALL(stream_create_with_priority, hipStreamCreateWithPriority);
  KILN_HIP_CALL(stream_destroy, hipStreamDestroy);
  KILN_HIP_CALL(stream_query, hipStreamQuery);
  KILN_HIP_CALL(stream_synchronize, hipStreamSynchronize);
  KILN_HIP_CALL(capture_status, hipStreamIsCapturing);
  KILN_HIP_CALL(copy, hipMemcpyAsync);
  KILN_HIP_CALL(copy_3d, hipDrvMemcpy3DAsync, Need::kOptional);
  KILN_HIP_CALL(fill_8, hipMemsetD8Async);
  KILN_HIP_CALL(fill_32, hipMemsetD32Async);
  KILN_HIP_CALL(launch, hipModuleLaunchKernel);
  KILN_HIP_CALL(launch_host_function, hipLaunchHostFunc);
  KILN_HIP_CALL(write_value_64, hipStreamWriteValue64);

  KILN_HIP_CALL(graph_create, hipGraphCreate);
  KILN_HIP_CALL(graph_add_copy, hipGraphAddMemcpyNode1D);
  KILN_HIP_CALL(graph_add_copy_3d, hipDrvGraphAddMemcpyNode, Need::kOptional);
  KILN_HIP_CALL(graph_add_fill, hipGraphAddMemsetNode);
  KILN_HIP_CALL(graph_add_kernel, hipGraphAddKernelNode);
  KILN_HIP_CALL(graph_add_event, hipGraphAddEventRecordNode);
  KILN_HIP_CALL(graph_set_kernel, hipGraphExecKernelNodeSetParams, Need::kOptional);
  KILN_HIP_CALL(graph_set_event, hipGraphExecEventRecordNodeSetEvent, Need::kOptional);
  KILN_HIP_CALL(graph_instantiate, hipGraphInstantiateWithFlags);
  KILN_HIP_CALL(graph_destroy, hipGraphDestroy);
  KILN_HIP_CALL(graph_launch, hipGraphLaunch);
  KILN_HIP_CALL(graph_exec_destroy, hipGraphExecDestroy);

  KILN_HIP_CALL(event_create, hipEventCreateWithFlags);
  KILN_HIP_CALL(event_destroy, hipEventDestroy);
  KILN_HIP_CALL(event_record, hipEventRecord);
  KILN_HIP_CALL(event_elapsed, hipEventElapsedTime);
#undef KILN_HIP_CALL
};

}  // namespace kiln::backends
