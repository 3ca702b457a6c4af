// Streams, with their copies, fills and events.

#include <future>
#include <thread>

#include <absl/base/no_destructor.h>

#include "tests/doubles/fake_hip.h"

namespace kiln::fake_hip {
namespace {

using backends::DeviceAddress;

struct Stream : Object {
  void Wait() const {
    while (!progress->Reached(progress->issued)) {
      RefuseIfContextIsLost();
      std::this_thread::yield();
    }
  }

  backends::StreamId id = {};
  std::shared_ptr<Progress> progress = std::make_shared<Progress>();
};

// The last of the host functions, which run in turn. Coarser than HIP: every stream waits for them,
// and in the caller.
std::shared_future<void>& LastHostFunction() {
  static absl::NoDestructor<std::shared_future<void>> last;
  return *last;
}

void WaitForHostFunctions() {
  if (LastHostFunction().valid()) LastHostFunction().wait();
}

hipStream_t NewStream() {
  const auto created = std::make_shared<Stream>();
  created->id = Check(Engine().CreateStream(/*urgency=*/0));
  hipStream_t stream = nullptr;
  Publish(&stream, created);
  return stream;
}

// Each device has a null stream, which only clients use.
hipStream_t OrNullStream(hipStream_t stream) {
  static absl::NoDestructor<std::map<int, hipStream_t>> by_device;
  if (stream != nullptr) return stream;
  hipStream_t& own = (*by_device)[CurrentDevice()];
  if (own == nullptr) own = NewStream();
  return own;
}

struct Event : Object {
  backends::TimestampId timestamp = {};
};

}  // namespace

Work CopyWork(void* destination, const void* source, size_t size_bytes, hipMemcpyKind kind) {
  const backends::Copy copy = {std::bit_cast<DeviceAddress>(destination),
                               std::bit_cast<DeviceAddress>(source), size_bytes};
  Require(kind == hipMemcpyDefault, "the addresses must decide the direction");
  Require(
      copy.destination + size_bytes <= copy.source || copy.source + size_bytes <= copy.destination,
      "the ranges must not overlap");
  Work work = {copy};
  for (const void* end : {static_cast<const void*>(destination), source}) {
    if (!IsOrdinaryHostMemory(end)) work.uses.push_back(MemoryAt(end, size_bytes));
  }
  return work;
}

Work FillWork(const hipMemsetParams& fill) {
  const auto address = std::bit_cast<DeviceAddress>(fill.dst);
  Require((fill.elementSize == 1 || fill.elementSize == 4) && address % fill.elementSize == 0 &&
              fill.width > 0 && fill.height == 1,
          "a fill must be one row of aligned bytes or words");
  return {backends::Fill{address, fill.width, fill.elementSize, fill.value},
          {MemoryAt(fill.dst, fill.width * fill.elementSize)}};
}

Work RecordWork(hipEvent_t event) {
  const std::shared_ptr<Event> found = Find<Event>(event);
  return {backends::RecordTimestamp{found->timestamp}, {found}};
}

void Submit(hipStream_t stream, const Work& work) {
  const std::shared_ptr<Stream> target = Find<Stream>(stream);
  Require(target->device == CurrentDevice(), "the stream must be of the current device");
  for (const auto& object : work.uses) {
    Require(!object->retired, "all that the work uses must still exist", hipErrorIllegalState);
  }
  WaitForHostFunctions();
  Progress& progress = *target->progress;
  Check(Engine().Enqueue(target->id, work.operation));
  Check(Engine().Enqueue(
      target->id,
      backends::Signal{std::bit_cast<DeviceAddress>(&progress.reached), ++progress.issued}));
  for (const auto& object : work.uses) object->last_uses[target->progress] = progress.issued;
}

extern "C" {

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return Serve(__func__, [&] {
    Require(flags == hipStreamNonBlocking, "a stream must not wait for the null stream");
    Require(stream != nullptr, "there must be a place for the handle");
    *stream = NewStream();
  });
}

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int /*priority*/) {
  return hipStreamCreateWithFlags(stream, flags);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  return Serve(__func__, [&] { Engine().DestroyStream(Withdraw<Stream>(stream)->id); });
}

hipError_t hipStreamQuery(hipStream_t stream) {
  return Serve(__func__, [&] {
    Progress& progress = *Find<Stream>(stream)->progress;
    if (!progress.Reached(progress.issued)) Refuse(hipErrorNotReady);
  });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return Serve(__func__, [&] {
    WaitForHostFunctions();
    Find<Stream>(stream)->Wait();
    FreeDestroyedExecutables();
  });
}

hipError_t hipDeviceSynchronize() {
  return Serve(__func__, [&] {
    WaitForHostFunctions();
    for (const auto& [handle, object] : Objects()) {
      const auto* stream = dynamic_cast<const Stream*>(object.get());
      if (stream != nullptr && stream->device == CurrentDevice()) stream->Wait();
    }
    FreeDestroyedExecutables();
  });
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return Serve(__func__, [&] {
    if (stream != nullptr) Find<Stream>(stream);
    *status = hipStreamCaptureStatusNone;
  });
}

hipError_t hipMemcpyAsync(void* destination, const void* source, size_t size_bytes,
                          hipMemcpyKind kind, hipStream_t stream) {
  return Serve(__func__, [&] {
    stream = OrNullStream(stream);
    Submit(stream, CopyWork(destination, source, size_bytes, kind));
    if (IsOrdinaryHostMemory(destination) || IsOrdinaryHostMemory(source))
      Find<Stream>(stream)->Wait();
  });
}

hipError_t hipMemsetD8Async(hipDeviceptr_t destination, unsigned char value, size_t count,
                            hipStream_t stream) {
  return Serve(__func__, [&] {
    Submit(
        stream,
        FillWork(
            {.dst = destination, .elementSize = 1, .height = 1, .value = value, .width = count}));
  });
}

hipError_t hipMemsetD32Async(hipDeviceptr_t destination, int value, size_t count,
                             hipStream_t stream) {
  return Serve(__func__, [&] {
    Submit(stream, FillWork({.dst = destination,
                             .elementSize = 4,
                             .height = 1,
                             .value = static_cast<unsigned>(value),
                             .width = count}));
  });
}

hipError_t hipLaunchHostFunc(hipStream_t stream, void (*function)(void*), void* argument) {
  return Serve(__func__, [&] {
    Find<Stream>(OrNullStream(stream))->Wait();
    LastHostFunction() = std::async(std::launch::async, [=, earlier = LastHostFunction()] mutable {
      if (earlier.valid()) std::exchange(earlier, {}).wait();
      function(argument);
    });
  });
}

hipError_t hipStreamWriteValue64(hipStream_t stream, void* destination, uint64_t value,
                                 unsigned flags) {
  return Serve(__func__, [&] {
    const auto address = std::bit_cast<DeviceAddress>(destination);
    Require(flags == 0 && address % sizeof value == 0, "the word must be aligned, with no flags");
    MemoryAt(destination, sizeof value);
    // This is no use of the memory, since whoever sees the value may free it at once.
    Submit(stream, {backends::Signal{address, value}});
  });
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return Serve(__func__, [&] {
    Require(flags == 0, "an event must keep time");
    const auto created = std::make_shared<Event>();
    created->timestamp = Check(Engine().CreateTimestamp());
    Publish(event, created);
  });
}

hipError_t hipEventDestroy(hipEvent_t event) {
  return Serve(__func__, [&] { Engine().DestroyTimestamp(Withdraw<Event>(event)->timestamp); });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return Serve(__func__, [&] { Submit(stream, RecordWork(event)); });
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  return Serve(__func__, [&] {
    const std::array events = {Find<Event>(start), Find<Event>(end)};
    for (const auto& event : events) {
      Require(!event->last_uses.empty(), "the events must have been recorded",
              hipErrorInvalidHandle);
      if (event->InUse()) Refuse(hipErrorNotReady);
    }
    const auto elapsed_ns =
        static_cast<int64_t>(Check(Engine().ElapsedNs(events[0]->timestamp, events[1]->timestamp)));
    *milliseconds = static_cast<float>(elapsed_ns) / 1e6F;
  });
}

}  // extern "C"
}  // namespace kiln::fake_hip
