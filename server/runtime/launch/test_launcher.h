// Compiles and runs kernels straight on a driver, for tests of what lies between a client's
// arguments and a kernel.

#pragma once

#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include <catch2/catch_message.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "backends/test_adapter.h"
#include "server/compile/test_compiler.h"
#include "server/runtime/device.h"
#include "server/runtime/launch/dispatch.h"
#include "tests/status_matchers.h"

namespace kiln::runtime {

using compile::testing::SourceOf;
using testing::CheckFails;
using testing::Ok;
using enum absl::StatusCode;

// All that it makes lives as long as it does.
class TestLauncher {
 public:
  // Skips the test if the back end has no adapter here.
  explicit TestLauncher(const backends::Backend& backend) : device_(Open(backend), {}) {}
  ~TestLauncher() { driver().DestroyStream(stream_); }

  backends::Driver& driver() { return device_.driver(); }
  const PinnedPool::Memory& pinned() const { return *pinned_; }

  std::shared_ptr<const Kernel> Load(const v1::KernelSource& source) {
    // Shared, so that their children stay warm. Statics would outlive OpenSSL.
    thread_local std::map<std::string, compile::Compiler> compilers;
    const compile::Target target = {driver().info().backend, driver().info().architecture};
    compile::Compiler& compiler =
        compilers.try_emplace(target.backend, compile::testing::OptionsFor(target)).first->second;
    return Ok(device_.kernels().Load(*Ok(compile::testing::Compile(compiler, source)).kernel));
  }

  template <typename T>
  BufferHandle AddBuffer(const std::vector<T>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    buffers_.push_back(Ok(Buffer::Create(*pool_, bytes.size(), "data")));
    std::ranges::copy(bytes, staging_->bytes.begin());
    Run(backends::Copy{buffers_.back()->address(), staging_->address, bytes.size()});
    return BufferHandle{buffers_.size() - 1};
  }

  TextureHandle AddTexture(std::shared_ptr<Texels> texture) {
    textures_.push_back(std::move(texture));
    return TextureHandle{textures_.size() - 1};
  }

  const SharedBuffer& buffer(BufferHandle handle) const {
    return buffers_.at(std::to_underlying(handle));
  }

  template <typename T>
  std::vector<T> Read(BufferHandle handle) {
    const uint64_t size = buffer(handle)->size_bytes();
    Run(backends::Copy{staging_->address, buffer(handle)->address(), size});
    std::vector<T> values(size / sizeof(T));
    std::memcpy(values.data(), staging_->bytes.data(), size);
    return values;
  }

  absl::StatusOr<Dispatch> Bind(std::shared_ptr<const Kernel> kernel, uint64_t threads,
                                std::string_view packed) {
    return Dispatch::Create(
        std::move(kernel), {threads, 1, 1}, packed,
        [&](BufferHandle handle) { return buffer(handle); },
        [&](TextureHandle handle) { return textures_.at(std::to_underlying(handle)); });
  }

  absl::StatusOr<Dispatch> Prepare(std::shared_ptr<const Kernel> kernel, uint64_t threads,
                                   const Arguments& arguments) {
    KILN_ASSIGN_OR_RETURN(const std::string packed, PackArguments(kernel->signature, arguments));
    return Bind(std::move(kernel), threads, packed);
  }

  // These return when the work has run.
  void Run(Dispatch dispatch) {
    const backends::LaunchHeader header = {.overrun_address = overrun_->address};
    std::memcpy(dispatch.launch.arguments.data(), &header, sizeof header);
    Run(dispatch.launch);
    CHECK(overrun_->word() == 0);
  }

  void Run(const backends::Operation& operation) {
    Ok(driver().Enqueue(stream_, operation));
    const uint64_t next = timeline_->word() + 1;
    Ok(driver().Enqueue(stream_, backends::Signal{timeline_->address, next}));
    while (timeline_->word() != next) {
      Ok(driver().CheckStream(stream_));
      std::this_thread::yield();
    }
  }

 private:
  static std::unique_ptr<backends::Driver> Open(const backends::Backend& backend) {
    RequireAdapters(backend, 1);
    return Ok(backend.open(0));
  }

  Device device_;
  const std::shared_ptr<SlabPool> pool_ = Ok(SlabPool::Create(device_.device_heap(), {}));
  const backends::StreamId stream_ = Ok(driver().CreateStream(/*urgency=*/0));
  const PinnedPool::Block timeline_ = Ok(device_.timelines().Take());
  const PinnedPool::Block overrun_ = Ok(device_.overruns().Take());
  const PinnedPool::Block staging_ = Ok(device_.staging().Take());
  const PinnedPool::Block pinned_ = Ok(device_.staging().Take());
  std::vector<SharedBuffer> buffers_;
  std::vector<std::shared_ptr<Texels>> textures_;
};

}  // namespace kiln::runtime

// Runs the rest of the test case once for each back end.
#define WITH_EVERY_BACKEND(launcher)                                            \
  const ::kiln::backends::Backend backend =                                     \
      GENERATE(::kiln::backends::CpuBackend(), ::kiln::backends::CudaBackend(), \
               ::kiln::backends::HipBackend());                                 \
  CAPTURE(backend.name);                                                        \
  ::kiln::runtime::TestLauncher launcher(backend)
