// The facts of ROCm's ABI that Kiln relies on. Every build holds Kiln's declarations to them. To
// hold a release of ROCm to them, and Kiln's calls to its prototypes:
//
//   g++ -fsyntax-only -I. -I/opt/rocm/include -D__HIP_PLATFORM_AMD__ -DKILN_USE_ROCM_HEADERS
//       backends/hip/hip_abi_check.cc

#include <cstddef>
#include <string_view>

#include "backends/hip/hip_calls.h"

static_assert(hipSuccess == 0);
static_assert(hipErrorInvalidValue == 1);
static_assert(hipErrorOutOfMemory == 2);
static_assert(hipErrorInvalidConfiguration == 9);
static_assert(hipErrorNoDevice == 100);
static_assert(hipErrorInvalidDevice == 101);
static_assert(hipErrorInvalidImage == 200);
static_assert(hipErrorECCNotCorrectable == 214);
static_assert(hipErrorInvalidHandle == 400);
static_assert(hipErrorIllegalState == 401);
static_assert(hipErrorNotFound == 500);
static_assert(hipErrorNotReady == 600);
static_assert(hipErrorIllegalAddress == 700);
static_assert(hipErrorLaunchOutOfResources == 701);
static_assert(hipErrorLaunchTimeOut == 702);
static_assert(hipErrorAssert == 710);
static_assert(hipErrorLaunchFailure == 719);
static_assert(hipErrorNotSupported == 801);
static_assert(hipErrorStreamCaptureUnsupported == 900);
static_assert(hipErrorStreamCaptureInvalidated == 901);
static_assert(hipErrorStreamCaptureImplicit == 906);
static_assert(hipErrorUnknown == 999);
static_assert(hipDeviceAttributeIntegrated == 16);
static_assert(hipDeviceAttributeMaxThreadsPerBlock == 56);
static_assert(hipDeviceAttributeMultiprocessorCount == 63);
static_assert(hipDeviceAttributeWarpSize == 87);
static_assert(hipDeviceAttributeVirtualMemoryManagementSupported == 89);
static_assert(hipDeviceAttributeImageSupport == 10014);
static_assert(hipMemAccessFlagsProtReadWrite == 3);
static_assert(hipMemHandleTypePosixFileDescriptor == 1);
static_assert(hipMemAllocationTypePinned == 1);
static_assert(hipMemLocationTypeDevice == 1);
static_assert(hipMemcpyDefault == 4);
static_assert(hipMemoryTypeDevice == 2);
static_assert(hipMemoryTypeArray == 10);
static_assert(hipHostRegisterMapped == 2);
static_assert(hipStreamCaptureStatusNone == 0);
static_assert(hipStreamNonBlocking == 1);
static_assert(HIP_AD_FORMAT_UNSIGNED_INT8 == 0x01);
static_assert(HIP_AD_FORMAT_UNSIGNED_INT32 == 0x03);
static_assert(HIP_AD_FORMAT_SIGNED_INT8 == 0x08);
static_assert(HIP_AD_FORMAT_SIGNED_INT32 == 0x0a);
static_assert(HIP_AD_FORMAT_HALF == 0x10);
static_assert(HIP_AD_FORMAT_FLOAT == 0x20);
static_assert(HIP_TR_ADDRESS_MODE_WRAP == 0);
static_assert(HIP_TR_ADDRESS_MODE_CLAMP == 1);
static_assert(HIP_TR_ADDRESS_MODE_MIRROR == 2);
static_assert(HIP_TR_ADDRESS_MODE_BORDER == 3);
static_assert(HIP_TR_FILTER_MODE_POINT == 0);
static_assert(HIP_TR_FILTER_MODE_LINEAR == 1);
static_assert(HIP_RESOURCE_TYPE_ARRAY == 0);
static_assert(HIP_RESOURCE_TYPE_MIPMAPPED_ARRAY == 1);
static_assert(hipArrayLayered == 0x01);
static_assert(HIP_TRSF_READ_AS_INTEGER == 0x01);
static_assert(HIP_TRSF_NORMALIZED_COORDINATES == 0x02);
static_assert(HIP_TRSF_SRGB == 0x10);

// These three are pointers, which no constant expression can compare, so their text is compared.
#define KILN_TEXT(...) std::string_view(#__VA_ARGS__)
#define KILN_EXPANDED_TEXT(macro) KILN_TEXT(macro)
static_assert(KILN_EXPANDED_TEXT(HIP_LAUNCH_PARAM_BUFFER_POINTER) == "((void*)0x01)");
static_assert(KILN_EXPANDED_TEXT(HIP_LAUNCH_PARAM_BUFFER_SIZE) == "((void*)0x02)");
static_assert(KILN_EXPANDED_TEXT(HIP_LAUNCH_PARAM_END) == "((void*)0x03)");

static_assert(sizeof(hipDevice_t) == 4);
static_assert(sizeof(hipDeviceptr_t) == 8);
static_assert(sizeof(hipMemGenericAllocationHandle_t) == 8);
static_assert(sizeof(hipTextureObject_t) == 8);

static_assert(sizeof(hipUUID) == 16);
static_assert(offsetof(hipUUID, bytes) == 0);

static_assert(sizeof(hipDeviceProp_tR0600) == 1472);
static_assert(offsetof(hipDeviceProp_tR0600, gcnArchName) == 1160);

static_assert(sizeof(hipMemLocation) == 8);
static_assert(offsetof(hipMemLocation, type) == 0);
static_assert(offsetof(hipMemLocation, id) == 4);

static_assert(sizeof(hipMemAllocationProp) == 32);
static_assert(offsetof(hipMemAllocationProp, type) == 0);
static_assert(offsetof(hipMemAllocationProp, requestedHandleType) == 4);
static_assert(offsetof(hipMemAllocationProp, location) == 8);

static_assert(sizeof(hipMemAccessDesc) == 12);
static_assert(offsetof(hipMemAccessDesc, location) == 0);
static_assert(offsetof(hipMemAccessDesc, flags) == 8);

static_assert(sizeof(dim3) == 12);
static_assert(offsetof(dim3, x) == 0);
static_assert(offsetof(dim3, y) == 4);
static_assert(offsetof(dim3, z) == 8);

static_assert(sizeof(hipKernelNodeParams) == 64);
static_assert(offsetof(hipKernelNodeParams, blockDim) == 0);
static_assert(offsetof(hipKernelNodeParams, extra) == 16);
static_assert(offsetof(hipKernelNodeParams, func) == 24);
static_assert(offsetof(hipKernelNodeParams, gridDim) == 32);
static_assert(offsetof(hipKernelNodeParams, kernelParams) == 48);
static_assert(offsetof(hipKernelNodeParams, sharedMemBytes) == 56);

static_assert(sizeof(hipMemsetParams) == 48);
static_assert(offsetof(hipMemsetParams, dst) == 0);
static_assert(offsetof(hipMemsetParams, elementSize) == 8);
static_assert(offsetof(hipMemsetParams, height) == 16);
static_assert(offsetof(hipMemsetParams, pitch) == 24);
static_assert(offsetof(hipMemsetParams, value) == 32);
static_assert(offsetof(hipMemsetParams, width) == 40);

static_assert(sizeof(HIP_ARRAY3D_DESCRIPTOR) == 40);
static_assert(offsetof(HIP_ARRAY3D_DESCRIPTOR, Width) == 0);
static_assert(offsetof(HIP_ARRAY3D_DESCRIPTOR, Height) == 8);
static_assert(offsetof(HIP_ARRAY3D_DESCRIPTOR, Depth) == 16);
static_assert(offsetof(HIP_ARRAY3D_DESCRIPTOR, Format) == 24);
static_assert(offsetof(HIP_ARRAY3D_DESCRIPTOR, NumChannels) == 28);
static_assert(offsetof(HIP_ARRAY3D_DESCRIPTOR, Flags) == 32);

static_assert(sizeof(HIP_MEMCPY3D) == 184);
static_assert(offsetof(HIP_MEMCPY3D, srcMemoryType) == 32);
static_assert(offsetof(HIP_MEMCPY3D, srcDevice) == 48);
static_assert(offsetof(HIP_MEMCPY3D, srcPitch) == 64);
static_assert(offsetof(HIP_MEMCPY3D, srcHeight) == 72);
static_assert(offsetof(HIP_MEMCPY3D, dstMemoryType) == 112);
static_assert(offsetof(HIP_MEMCPY3D, dstArray) == 136);
static_assert(offsetof(HIP_MEMCPY3D, WidthInBytes) == 160);
static_assert(offsetof(HIP_MEMCPY3D, Height) == 168);
static_assert(offsetof(HIP_MEMCPY3D, Depth) == 176);

static_assert(sizeof(HIP_RESOURCE_DESC) == 144);
static_assert(offsetof(HIP_RESOURCE_DESC, resType) == 0);
static_assert(offsetof(HIP_RESOURCE_DESC, res.array.hArray) == 8);
static_assert(offsetof(HIP_RESOURCE_DESC, res.mipmap.hMipmappedArray) == 8);

static_assert(sizeof(HIP_TEXTURE_DESC) == 104);
static_assert(offsetof(HIP_TEXTURE_DESC, addressMode) == 0);
static_assert(offsetof(HIP_TEXTURE_DESC, filterMode) == 12);
static_assert(offsetof(HIP_TEXTURE_DESC, flags) == 16);
static_assert(offsetof(HIP_TEXTURE_DESC, maxAnisotropy) == 20);
static_assert(offsetof(HIP_TEXTURE_DESC, mipmapFilterMode) == 24);
static_assert(offsetof(HIP_TEXTURE_DESC, maxMipmapLevelClamp) == 36);
