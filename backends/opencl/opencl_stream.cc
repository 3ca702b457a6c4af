#include "backends/opencl/opencl_stream.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/host/host_driver.h"
#include "base/byte_range.h"

namespace kiln::backends {
namespace {

constexpr size_t kArgumentAlignment = 16;
constexpr uint64_t kMostStagedForFill = 4096;

// Negative if its command failed.
cl_int StateOf(const Owned<cl_event>& event) {
  cl_int state = CL_COMPLETE;
  const cl_int code = Opencl().clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                              sizeof state, &state, nullptr);
  return code != CL_SUCCESS ? code : state;
}

DeviceAddress AddressOf(std::span<std::byte> bytes) {
  return reinterpret_cast<DeviceAddress>(bytes.data());
}

}  // namespace

absl::StatusOr<std::unique_ptr<OpenclStream>> OpenclStream::Create(const OpenclContext& context) {
  KILN_ASSIGN_OR_RETURN(Owned<cl_command_queue> queue, context.CreateQueue());
  return std::unique_ptr<OpenclStream>(new OpenclStream(context, std::move(queue)));
}

OpenclStream::~OpenclStream() {
  Opencl().clFinish(queue_.get());
  for (const Page& page : pages_) context_.Unpin(*page.bytes);
}

absl::Status OpenclStream::Enqueue(const Operation& operation) {
  return std::visit([this](const auto& alternative) { return this->Run(alternative); }, operation);
}

absl::Status OpenclStream::Check() const {
  const cl_int state = last_signal_ != nullptr ? StateOf(last_signal_) : CL_COMPLETE;
  if (state >= 0) return absl::OkStatus();
  return Aborted("the device's work failed with OpenCL's error {}", state);
}

absl::StatusOr<std::span<std::byte>> OpenclStream::Stage(size_t size_bytes) {
  const size_t taken_bytes = RoundUp(size_bytes, kArgumentAlignment);
  if (taken_bytes > room_.size()) KILN_RETURN_IF_ERROR(TurnPage());
  return std::exchange(room_, room_.subspan(taken_bytes)).first(size_bytes);
}

absl::Status OpenclStream::TurnPage() {
  if (!pages_.empty()) KILN_RETURN_IF_ERROR(Mark(pages_.back().last_use));
  Page page = {.bytes = nullptr};
  if (!pages_.empty() && StateOf(pages_.front().last_use) == CL_COMPLETE) {
    page = std::move(pages_.front());
    pages_.pop_front();
  } else {
    page = Page();
    KILN_RETURN_IF_ERROR(context_.Pin(*page.bytes));
  }
  room_ = *pages_.emplace_back(std::move(page)).bytes;
  return absl::OkStatus();
}

absl::Status OpenclStream::Mark(Owned<cl_event>& event) {
  return KILN_OPENCL(clEnqueueMarkerWithWaitList, queue_.get(), 0, nullptr, std::out_ptr(event));
}

absl::Status OpenclStream::Run(const Copy& copy, cl_event* event) {
  if (copy.size_bytes == 0) return absl::OkStatus();
  return KILN_OPENCL(clEnqueueSVMMemcpy, queue_.get(), CL_FALSE, HostPointer(copy.destination),
                     HostPointer(copy.source), copy.size_bytes, 0, nullptr, event);
}

// It copies a few elements, and then doubles them.
absl::Status OpenclStream::Run(const Fill& fill) {
  const uint64_t size_bytes = fill.count * fill.element_bytes;
  KILN_ASSIGN_OR_RETURN(const std::span<std::byte> first,
                        Stage(std::min(size_bytes, kMostStagedForFill)));
  const auto element = std::bit_cast<std::array<std::byte, sizeof fill.value>>(fill.value);
  for (size_t i = 0; i < first.size(); ++i) first[i] = element[i & (fill.element_bytes - 1)];
  KILN_RETURN_IF_ERROR(Run(Copy{fill.destination, AddressOf(first), first.size()}));
  for (uint64_t done = first.size(); done < size_bytes; done *= 2) {
    KILN_RETURN_IF_ERROR(
        Run(Copy{fill.destination + done, fill.destination, std::min(done, size_bytes - done)}));
  }
  return absl::OkStatus();
}

absl::Status OpenclStream::Run(const Launch& launch) {
  KILN_ASSIGN_OR_RETURN(const std::span<std::byte> block, Stage(launch.arguments.size()));
  std::ranges::copy(launch.arguments, block.begin());
  auto* kernel = std::bit_cast<cl_kernel>(launch.kernel);
  KILN_RETURN_IF_ERROR(KILN_OPENCL(clSetKernelArgSVMPointer, kernel, 0, block.data()));
  // Groups are flat: see kernels/prelude/spirv_threads.h.
  const auto [x, y, z] = launch.group_size;
  const std::array<size_t, 3> group = {size_t{x} * y * z, 1, 1};
  const std::array<size_t, 3> all = {group[0] * launch.groups[0], launch.groups[1],
                                     launch.groups[2]};
  return KILN_OPENCL(clEnqueueNDRangeKernel, queue_.get(), kernel, all.size(), nullptr, all.data(),
                     group.data(), 0, nullptr, nullptr);
}

absl::Status OpenclStream::Run(const LaunchGraph& launch) {
  for (const Operation& operation : *ObjectOf<OpenclGraph>(launch.graph)) {
    KILN_RETURN_IF_ERROR(Enqueue(operation));
  }
  return absl::OkStatus();
}

// All that is waited for ends with one, so only this needs to flush.
absl::Status OpenclStream::Run(const Signal& signal) {
  KILN_ASSIGN_OR_RETURN(const std::span<std::byte> value, Stage(sizeof signal.value));
  std::memcpy(value.data(), &signal.value, value.size());
  KILN_RETURN_IF_ERROR(
      Run(Copy{signal.destination, AddressOf(value), value.size()}, std::out_ptr(last_signal_)));
  return KILN_OPENCL(clFlush, queue_.get());
}

absl::Status OpenclStream::Run(const RecordTimestamp& record) {
  return Mark(*ObjectOf<OpenclTimestamp>(record.timestamp));
}

absl::Status OpenclStream::Run(const CopyToImage& /*copy*/) {
  return Unimplemented("OpenCL has no texture hardware");
}

}  // namespace kiln::backends
