// The types and constants of ROCm 6 and 7 that Kiln uses, under ROCm's own names. They are declared
// here so that building needs no ROCm. hip_abi_check.cc holds them to ROCm's headers.

#pragma once

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN: the names, the enums' sizes and the arrays are ROCm's.

using hipDevice_t = int;
using hipDeviceptr_t = void*;
using hipArray_t = struct hipArray*;
using hipCtx_t = struct ihipCtx_t*;
using hipEvent_t = struct ihipEvent_t*;
using hipFunction_t = struct ihipModuleSymbol_t*;
using hipGraph_t = struct ihipGraph*;
using hipGraphExec_t = struct hipGraphExec*;
using hipGraphNode_t = struct hipGraphNode*;
using hipMemGenericAllocationHandle_t = struct ihipMemGenericAllocationHandle*;
using hipMipmappedArray_t = struct hipMipmappedArray*;
using hipModule_t = struct ihipModule_t*;
using hipStream_t = struct ihipStream_t*;
using hipTextureObject_t = struct __hip_texture*;

enum hipError_t : int {
  hipSuccess = 0,
  hipErrorInvalidValue = 1,
  hipErrorOutOfMemory = 2,
  hipErrorInvalidConfiguration = 9,
  hipErrorNoDevice = 100,
  hipErrorInvalidDevice = 101,
  hipErrorInvalidImage = 200,
  hipErrorECCNotCorrectable = 214,
  hipErrorInvalidHandle = 400,
  hipErrorIllegalState = 401,
  hipErrorNotFound = 500,
  hipErrorNotReady = 600,
  hipErrorIllegalAddress = 700,
  hipErrorLaunchOutOfResources = 701,
  hipErrorLaunchTimeOut = 702,
  hipErrorAssert = 710,
  hipErrorLaunchFailure = 719,
  hipErrorNotSupported = 801,
  hipErrorStreamCaptureUnsupported = 900,
  hipErrorStreamCaptureInvalidated = 901,
  hipErrorStreamCaptureImplicit = 906,
  hipErrorUnknown = 999,
};

// Devices.

enum hipDeviceAttribute_t : int {
  hipDeviceAttributeIntegrated = 16,
  hipDeviceAttributeMaxThreadsPerBlock = 56,
  hipDeviceAttributeMultiprocessorCount = 63,
  hipDeviceAttributeWarpSize = 87,
  hipDeviceAttributeVirtualMemoryManagementSupported = 89,
  hipDeviceAttributeImageSupport = 10014,
};

struct hipUUID {
  char bytes[16];
};

struct alignas(8) hipDeviceProp_tR0600 {
  char unused_before[1160];
  char gcnArchName[256];
  char unused_after[56];
};

// Memory.

enum hipMemAccessFlags : int { hipMemAccessFlagsProtReadWrite = 3 };
enum hipMemAllocationHandleType : int { hipMemHandleTypePosixFileDescriptor = 1 };
enum hipMemAllocationType : int { hipMemAllocationTypePinned = 1 };
enum hipMemLocationType : int { hipMemLocationTypeDevice = 1 };
enum hipMemcpyKind : int { hipMemcpyDefault = 4 };
enum hipMemoryType : int { hipMemoryTypeDevice = 2, hipMemoryTypeArray = 10 };
inline constexpr unsigned hipHostRegisterMapped = 2;

struct hipMemLocation {
  hipMemLocationType type;
  int id;
};

struct hipMemAllocationProp {
  hipMemAllocationType type;
  hipMemAllocationHandleType requestedHandleType;
  hipMemLocation location;
  void* win32HandleMetaData;
  uint32_t allocFlags;
};

struct hipMemAccessDesc {
  hipMemLocation location;
  hipMemAccessFlags flags;
};

// Streams and graphs.

enum hipStreamCaptureStatus : int { hipStreamCaptureStatusNone = 0 };
inline constexpr unsigned hipStreamNonBlocking = 1;
#define HIP_LAUNCH_PARAM_BUFFER_POINTER ((void*)0x01)
#define HIP_LAUNCH_PARAM_BUFFER_SIZE ((void*)0x02)
#define HIP_LAUNCH_PARAM_END ((void*)0x03)

struct dim3 {
  uint32_t x, y, z;
};

struct hipKernelNodeParams {
  dim3 blockDim;
  void** extra;
  void* func;
  dim3 gridDim;
  void** kernelParams;
  unsigned sharedMemBytes;
};

struct hipMemsetParams {
  void* dst;
  unsigned elementSize;
  size_t height;
  size_t pitch;
  unsigned value;
  size_t width;
};

// Textures.

enum hipArray_Format : int {
  HIP_AD_FORMAT_UNSIGNED_INT8 = 0x01,
  HIP_AD_FORMAT_UNSIGNED_INT32 = 0x03,
  HIP_AD_FORMAT_SIGNED_INT8 = 0x08,
  HIP_AD_FORMAT_SIGNED_INT32 = 0x0a,
  HIP_AD_FORMAT_HALF = 0x10,
  HIP_AD_FORMAT_FLOAT = 0x20,
};
enum HIPaddress_mode : int {
  HIP_TR_ADDRESS_MODE_WRAP = 0,
  HIP_TR_ADDRESS_MODE_CLAMP = 1,
  HIP_TR_ADDRESS_MODE_MIRROR = 2,
  HIP_TR_ADDRESS_MODE_BORDER = 3,
};
enum HIPfilter_mode : int { HIP_TR_FILTER_MODE_POINT = 0, HIP_TR_FILTER_MODE_LINEAR = 1 };
enum HIPresourcetype : int { HIP_RESOURCE_TYPE_ARRAY = 0, HIP_RESOURCE_TYPE_MIPMAPPED_ARRAY = 1 };
inline constexpr unsigned hipArrayLayered = 0x01;
inline constexpr unsigned HIP_TRSF_READ_AS_INTEGER = 0x01;
inline constexpr unsigned HIP_TRSF_NORMALIZED_COORDINATES = 0x02;
inline constexpr unsigned HIP_TRSF_SRGB = 0x10;

struct HIP_ARRAY3D_DESCRIPTOR {
  size_t Width, Height, Depth;
  hipArray_Format Format;
  unsigned NumChannels;
  unsigned Flags;
};

struct HIP_MEMCPY3D {
  size_t srcXInBytes, srcY, srcZ, srcLOD;
  hipMemoryType srcMemoryType;
  const void* srcHost;
  hipDeviceptr_t srcDevice;
  hipArray_t srcArray;
  size_t srcPitch, srcHeight;
  size_t dstXInBytes, dstY, dstZ, dstLOD;
  hipMemoryType dstMemoryType;
  void* dstHost;
  hipDeviceptr_t dstDevice;
  hipArray_t dstArray;
  size_t dstPitch, dstHeight;
  size_t WidthInBytes, Height, Depth;
};

struct HIP_RESOURCE_DESC {
  HIPresourcetype resType;
  union {
    int reserved[32];
    struct {
      hipArray_t hArray;
    } array;
    struct {
      hipMipmappedArray_t hMipmappedArray;
    } mipmap;
  } res;
  unsigned flags;
};

struct HIP_RESOURCE_VIEW_DESC;

struct HIP_TEXTURE_DESC {
  HIPaddress_mode addressMode[3];
  HIPfilter_mode filterMode;
  unsigned flags;
  unsigned maxAnisotropy;
  HIPfilter_mode mipmapFilterMode;
  float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
  float borderColor[4];
  int reserved[12];
};

// NOLINTEND
