#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <cuda.h>

#include "backends/gpu/call.h"
#include "backends/registry.h"
#include "base/status.h"

namespace kiln::backends {

// The one place where CUDA's results become errors. Work that is unfinished is UNAVAILABLE.
absl::Status CudaStatus(const char* call, CUresult result);

// CUDA's Driver API, as backends/gpu takes it. The types come from cuda.h, and the symbols from the
// installed driver. They are spelled out, so that those of CUDA 12 are used.
//
// A call is a data member where every vendor's has the same parameters, and a function otherwise.
struct CudaApi {
  // Loads the driver and initialises it, once for the process.
  static absl::StatusOr<const CudaApi*> Load();

  static constexpr const Traits& kTraits = kCudaTraits;
  static constexpr std::string_view kName = "CUDA";
  static constexpr std::string_view kVisibleDevices = "CUDA_VISIBLE_DEVICES";
  // A lazily loaded module stalls the whole context at its first launch, and streams that share one
  // of the default 8 queues wait for each other.
  static constexpr std::array kWorkerEnvironment = {std::pair{"CUDA_MODULE_LOADING", "EAGER"},
                                                    std::pair{"CUDA_DEVICE_MAX_CONNECTIONS", "32"}};

  using Array = CUarray;
  using ArrayDescription = CUDA_ARRAY3D_DESCRIPTOR;
  using CaptureStatus = CUstreamCaptureStatus;
  using Context = CUcontext;
  using Copy3d = CUDA_MEMCPY3D;
  using Device = CUdevice;
  using Event = CUevent;
  using FillNode = CUDA_MEMSET_NODE_PARAMS;
  using Function = CUfunction;
  using Graph = CUgraph;
  using GraphExec = CUgraphExec;
  using GraphNode = CUgraphNode;
  using Memory = CUmemGenericAllocationHandle;
  using Mipmap = CUmipmappedArray;
  using Module = CUmodule;
  using Pointer = CUdeviceptr;
  using ResourceDescription = CUDA_RESOURCE_DESC;
  using Stream = CUstream;
  using Texture = CUtexObject;
  using TextureDescription = CUDA_TEXTURE_DESC;

  static constexpr auto kComputeUnits = CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
  static constexpr auto kIntegrated = CU_DEVICE_ATTRIBUTE_INTEGRATED;
  static constexpr auto kMaxThreadsPerGroup = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
  // What a device must have, and its name for people.
  static constexpr std::array kNeededAttributes = {
      std::pair{CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                "virtual memory management"},
      std::pair{CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
                "the export of memory as a file descriptor"}};

  static constexpr uint64_t kMaxThreadsPerAxis = uint64_t{1} << 32;
  // Whether a slab needs a reservation of addresses to itself, which ends when it is unmapped.
  static constexpr bool kReservesEachSlab = false;
  // Whether an executable graph grows with each update of a kernel's arguments.
  static constexpr bool kGraphUpdatesTakeMemory = false;
  // Whether the capture of a client's graph can hold a stream's wait for the host.
  static constexpr bool kCapturesWaits = true;

  static constexpr auto kFileDescriptorHandle = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  static constexpr auto kHostRegisterMapped = CU_MEMHOSTREGISTER_DEVICEMAP;
  static constexpr auto kNonBlockingStream = CU_STREAM_NON_BLOCKING;
  static constexpr int kLeastPriority = 0;  // Of a stream.
  static constexpr auto kNotCapturing = CU_STREAM_CAPTURE_STATUS_NONE;

  static constexpr auto kArrayMemory = CU_MEMORYTYPE_ARRAY;
  static constexpr auto kDeviceMemory = CU_MEMORYTYPE_DEVICE;
  static constexpr auto kArrayResource = CU_RESOURCE_TYPE_ARRAY;
  static constexpr auto kMipmapResource = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
  static constexpr unsigned kTextureFlags =
      CU_TRSF_NORMALIZED_COORDINATES | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
  static constexpr unsigned kIntegerTexture = CU_TRSF_READ_AS_INTEGER;
  static constexpr unsigned kSrgbTexture = CU_TRSF_SRGB;
  static constexpr unsigned kLayeredArray = CUDA_ARRAY3D_LAYERED;
  // By ChannelType, Filter and AddressMode.
  static constexpr std::array kChannelFormats = {
      CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_HALF,
      CU_AD_FORMAT_FLOAT,          CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_SIGNED_INT8,
      CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32};
  static constexpr std::array kFilters = {CU_TR_FILTER_MODE_POINT, CU_TR_FILTER_MODE_LINEAR};
  static constexpr std::array kAddressModes = {CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_CLAMP,
                                               CU_TR_ADDRESS_MODE_MIRROR,
                                               CU_TR_ADDRESS_MODE_BORDER};

  static CUmemAllocationProp ExportableMemory(int ordinal) {
    return {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
            .requestedHandleTypes = kFileDescriptorHandle,
            .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal}};
  }

  static CUmemAccessDesc ReadWriteAccess(int ordinal) {
    return {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal},
            .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  }

  // The last argument of `launch` and KernelNode.
  static std::array<void*, 5> ArgumentBuffer(void* bytes, size_t* size_bytes) {
    return {CU_LAUNCH_PARAM_BUFFER_POINTER, bytes, CU_LAUNCH_PARAM_BUFFER_SIZE, size_bytes,
            CU_LAUNCH_PARAM_END};
  }

  static CUDA_KERNEL_NODE_PARAMS KernelNode(Function function, std::array<uint32_t, 3> groups,
                                            std::array<uint32_t, 3> group_size, void** arguments) {
    return {.func = function,
            .gridDimX = groups[0],
            .gridDimY = groups[1],
            .gridDimZ = groups[2],
            .blockDimX = group_size[0],
            .blockDimY = group_size[1],
            .blockDimZ = group_size[2],
            .extra = arguments};
  }

  // These are AdapterInfo's fields.
  absl::StatusOr<std::string> Uuid(Device device) const;
  absl::StatusOr<std::string> Architecture(Device device) const;
  absl::StatusOr<std::string> ApiVersion() const;
  std::string DriverVersion() const;
  static absl::StatusOr<bool> HasTextureHardware(Device /*device*/) { return true; }

  // Fails if this version of the driver is unfit to map slabs. Any that has the symbols is fit.
  static absl::Status CheckVersion() { return absl::OkStatus(); }

  absl::Status Copy(Pointer destination, Pointer source, size_t size_bytes, Stream stream) const {
    return copy(destination, source, size_bytes, stream);
  }

  absl::Status AddCopyNode(GraphNode* node, Graph graph, std::span<const GraphNode> after,
                           Pointer destination, Pointer source, size_t size_bytes,
                           Context context) const {
    const Copy3d row = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                        .srcDevice = source,
                        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                        .dstDevice = destination,
                        .WidthInBytes = size_bytes,
                        .Height = 1,
                        .Depth = 1};
    return graph_add_copy_3d(node, graph, after.data(), after.size(), &row, context);
  }

  absl::Status AddFillNode(GraphNode* node, Graph graph, std::span<const GraphNode> after,
                           const FillNode& fill, Context context) const {
    return graph_add_fill(node, graph, after.data(), after.size(), &fill, context);
  }

  Symbols symbols;

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is declared.
#define KILN_CUDA_CALL(member, symbol) \
  Call<decltype(symbol), CudaStatus> member { symbols, #symbol }
  // NOLINTEND(bugprone-macro-parentheses)
  KILN_CUDA_CALL(init, cuInit);
  KILN_CUDA_CALL(driver_version, cuDriverGetVersion);

  KILN_CUDA_CALL(device_count, cuDeviceGetCount);
  KILN_CUDA_CALL(device_get, cuDeviceGet);
  KILN_CUDA_CALL(device_name, cuDeviceGetName);
  KILN_CUDA_CALL(device_uuid, cuDeviceGetUuid_v2);
  KILN_CUDA_CALL(device_pci_id, cuDeviceGetPCIBusId);
  KILN_CUDA_CALL(device_memory, cuDeviceTotalMem_v2);
  KILN_CUDA_CALL(device_attribute, cuDeviceGetAttribute);
  KILN_CUDA_CALL(primary_context_retain, cuDevicePrimaryCtxRetain);
  KILN_CUDA_CALL(context_set_current, cuCtxSetCurrent);
  KILN_CUDA_CALL(context_get_current, cuCtxGetCurrent);
  KILN_CUDA_CALL(context_synchronize, cuCtxSynchronize);

  KILN_CUDA_CALL(memory_info, cuMemGetInfo_v2);
  KILN_CUDA_CALL(address_reserve, cuMemAddressReserve);
  KILN_CUDA_CALL(address_free, cuMemAddressFree);
  KILN_CUDA_CALL(memory_create, cuMemCreate);
  KILN_CUDA_CALL(memory_release, cuMemRelease);
  KILN_CUDA_CALL(memory_export, cuMemExportToShareableHandle);
  KILN_CUDA_CALL(memory_import, cuMemImportFromShareableHandle);
  KILN_CUDA_CALL(memory_map, cuMemMap);
  KILN_CUDA_CALL(memory_unmap, cuMemUnmap);
  KILN_CUDA_CALL(memory_set_access, cuMemSetAccess);
  KILN_CUDA_CALL(host_register, cuMemHostRegister_v2);
  KILN_CUDA_CALL(host_unregister, cuMemHostUnregister);
  KILN_CUDA_CALL(host_device_pointer, cuMemHostGetDevicePointer_v2);

  KILN_CUDA_CALL(array_create, cuArray3DCreate_v2);
  KILN_CUDA_CALL(array_destroy, cuArrayDestroy);
  KILN_CUDA_CALL(mipmap_create, cuMipmappedArrayCreate);
  KILN_CUDA_CALL(mipmap_level, cuMipmappedArrayGetLevel);
  KILN_CUDA_CALL(mipmap_destroy, cuMipmappedArrayDestroy);
  KILN_CUDA_CALL(texture_create, cuTexObjectCreate);
  KILN_CUDA_CALL(texture_destroy, cuTexObjectDestroy);

  KILN_CUDA_CALL(module_load, cuModuleLoadData);
  KILN_CUDA_CALL(module_unload, cuModuleUnload);
  KILN_CUDA_CALL(module_function, cuModuleGetFunction);

  KILN_CUDA_CALL(stream_create, cuStreamCreate);
  KILN_CUDA_CALL(stream_create_with_priority, cuStreamCreateWithPriority);
  KILN_CUDA_CALL(stream_destroy, cuStreamDestroy_v2);
  KILN_CUDA_CALL(stream_query, cuStreamQuery);
  KILN_CUDA_CALL(stream_synchronize, cuStreamSynchronize);
  KILN_CUDA_CALL(capture_status, cuStreamIsCapturing);
  KILN_CUDA_CALL(copy, cuMemcpyAsync);
  KILN_CUDA_CALL(copy_3d, cuMemcpy3DAsync_v2);
  KILN_CUDA_CALL(fill_8, cuMemsetD8Async);
  KILN_CUDA_CALL(fill_32, cuMemsetD32Async);
  KILN_CUDA_CALL(launch, cuLaunchKernel);
  KILN_CUDA_CALL(write_value_32, cuStreamWriteValue32_v2);
  KILN_CUDA_CALL(write_value_64, cuStreamWriteValue64_v2);
  KILN_CUDA_CALL(wait_value_64, cuStreamWaitValue64_v2);
  KILN_CUDA_CALL(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
  // CUDA 13's header declares only a later version, which drivers before 12.3 lack.
  Call<CUresult(Stream, CaptureStatus*, cuuint64_t*, Graph*, const GraphNode**, size_t*),
       CudaStatus>
      capture_info{symbols, "cuStreamGetCaptureInfo_v2"};
  KILN_CUDA_CALL(user_object_create, cuUserObjectCreate);
  KILN_CUDA_CALL(graph_retain_user_object, cuGraphRetainUserObject);

  KILN_CUDA_CALL(graph_create, cuGraphCreate);
  KILN_CUDA_CALL(graph_add_copy_3d, cuGraphAddMemcpyNode);
  KILN_CUDA_CALL(graph_add_fill, cuGraphAddMemsetNode);
  KILN_CUDA_CALL(graph_add_kernel, cuGraphAddKernelNode_v2);
  KILN_CUDA_CALL(graph_add_event, cuGraphAddEventRecordNode);
  KILN_CUDA_CALL(graph_set_kernel, cuGraphExecKernelNodeSetParams_v2);
  KILN_CUDA_CALL(graph_set_event, cuGraphExecEventRecordNodeSetEvent);
  KILN_CUDA_CALL(graph_instantiate, cuGraphInstantiateWithFlags);
  KILN_CUDA_CALL(graph_destroy, cuGraphDestroy);
  KILN_CUDA_CALL(graph_launch, cuGraphLaunch);
  KILN_CUDA_CALL(graph_exec_destroy, cuGraphExecDestroy);

  KILN_CUDA_CALL(event_create, cuEventCreate);
  KILN_CUDA_CALL(event_destroy, cuEventDestroy_v2);
  KILN_CUDA_CALL(event_record, cuEventRecord);
  KILN_CUDA_CALL(event_elapsed, cuEventElapsedTime);
#undef KILN_CUDA_CALL
};

}  // namespace kiln::backends
