#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <string>
#include <string_view>

#include <cuda.h>

#include "backends/gpu/call.h"
#include "base/status.h"

namespace kiln::backends {

// The one place where CUDA's results become errors. Work that is merely unfinished is OK.
absl::Status CudaStatus(const char* call, CUresult result);

// CUDA's Driver API, as GpuDriver takes it. The types come from cuda.h, and the symbols from the
// installed driver. They are spelled out, so that those of CUDA 12 are used.
struct CudaApi {
  // Loads the driver and initialises it, once for the process.
  static absl::StatusOr<const CudaApi*> Load();

  static constexpr std::string_view kBackend = "cuda";
  static constexpr std::string_view kName = "CUDA";
  static constexpr std::string_view kVisibleDevices = "CUDA_VISIBLE_DEVICES";

  using CaptureStatus = CUstreamCaptureStatus;
  using Context = CUcontext;
  using Device = CUdevice;
  using Event = CUevent;
  using Function = CUfunction;
  using Graph = CUgraph;
  using GraphExec = CUgraphExec;
  using Memory = CUmemGenericAllocationHandle;
  using Module = CUmodule;
  using Pointer = CUdeviceptr;
  using Stream = CUstream;

  static constexpr auto kFileDescriptorHandle = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  static constexpr auto kHostRegisterMapped = CU_MEMHOSTREGISTER_DEVICEMAP;
  static constexpr auto kNonBlockingStream = CU_STREAM_NON_BLOCKING;
  static constexpr auto kThreadLocalCapture = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;

  static CUmemAllocationProp ExportableMemory(int ordinal) {
    return {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
            .requestedHandleTypes = kFileDescriptorHandle,
            .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal}};
  }

  static CUmemAccessDesc ReadWriteAccess(int ordinal) {
    return {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal},
            .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  }

  // The last argument of `launch`.
  static std::array<void*, 5> ArgumentBuffer(void* bytes, size_t* size_bytes) {
    return {CU_LAUNCH_PARAM_BUFFER_POINTER, bytes, CU_LAUNCH_PARAM_BUFFER_SIZE, size_bytes,
            CU_LAUNCH_PARAM_END};
  }

  // As nvidia-smi prints it.
  absl::StatusOr<std::string> Uuid(Device device) const;

  absl::Status ImportMemory(Memory* memory, int fd) const {
    return memory_import(memory, std::bit_cast<void*>(intptr_t{fd}), kFileDescriptorHandle);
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
  KILN_CUDA_CALL(context_push, cuCtxPushCurrent_v2);
  KILN_CUDA_CALL(context_pop, cuCtxPopCurrent_v2);
  KILN_CUDA_CALL(context_synchronize, cuCtxSynchronize);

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

  KILN_CUDA_CALL(module_load, cuModuleLoadData);
  KILN_CUDA_CALL(module_unload, cuModuleUnload);
  KILN_CUDA_CALL(module_function, cuModuleGetFunction);

  KILN_CUDA_CALL(stream_create, cuStreamCreate);
  KILN_CUDA_CALL(stream_destroy, cuStreamDestroy_v2);
  KILN_CUDA_CALL(stream_query, cuStreamQuery);
  KILN_CUDA_CALL(stream_synchronize, cuStreamSynchronize);
  KILN_CUDA_CALL(copy, cuMemcpyAsync);
  KILN_CUDA_CALL(fill_8, cuMemsetD8Async);
  KILN_CUDA_CALL(fill_32, cuMemsetD32Async);
  KILN_CUDA_CALL(launch, cuLaunchKernel);
  KILN_CUDA_CALL(write_value_64, cuStreamWriteValue64_v2);

  KILN_CUDA_CALL(capture_status, cuStreamIsCapturing);
  KILN_CUDA_CALL(capture_begin, cuStreamBeginCapture_v2);
  KILN_CUDA_CALL(capture_end, cuStreamEndCapture);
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
