#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/status.h"
#include "client/cpp/buffer.h"
#include "client/cpp/connect_options.h"
#include "client/cpp/event.h"
#include "client/cpp/graph.h"
#include "client/cpp/kernel.h"
#include "client/cpp/rows.h"
#include "client/cpp/scene.h"
#include "client/cpp/shared_asset.h"
#include "client/cpp/stream.h"
#include "client/cpp/texture.h"
#include "proto/results.h"
#include "wire/argument_values.h"

namespace kiln {

struct FillRange {
  uint64_t offset = 0;
  // If absent, all the rest of the buffer.
  std::optional<uint64_t> size_bytes;
};

struct TextureCopyRange {
  // As in TexturePart.
  uint32_t level = 0;
  std::optional<uint32_t> layer;
  // In the buffer.
  uint64_t offset = 0;
};

// While one lives, its thread's calls do not wait for this process's own work on a GPU, and so may
// be made during the capture of a CUDA graph, of which they are no part. Use it to set up objects
// that no view, and no enqueued launch, is using. WriteFromGpu then takes its source as it finds
// it.
class BesideGpuWork {
 public:
  BesideGpuWork();
  BesideGpuWork(const BesideGpuWork&) = delete;
  BesideGpuWork& operator=(const BesideGpuWork&) = delete;
  ~BesideGpuWork();

  static bool IsWithin();

 private:
  bool was_within_;
};

// A client's place on one adapter, which owns all that it creates. Once it is closed, its handles
// only give errors. Destroying it closes it, and writes a failure to standard error; while an
// exception unwinds the stack, it aborts instead.
//
// Calls that return a Ticket do not wait for the daemon. The failure of such work is raised by the
// next wait or read.
class Session {
 public:
  explicit Session(std::shared_ptr<Connection> connection);
  Session(Session&&) noexcept = default;
  Session& operator=(Session&&) noexcept;
  ~Session();

  const Adapter& adapter() const;
  // Its public name, in the daemon's log.
  uint64_t number() const;
  // Such as "user:ada". Sessions of different tenants share no worker.
  const std::string& tenant() const;
  // Whether it has its own channel to the worker, rather than gRPC.
  bool uses_shared_memory() const;

  // If the source does not compile, DiagnosticsOf(status) has the compiler's messages.
  absl::StatusOr<Kernel> Compile(std::string_view source, const CompileOptions& options = {}) const;
  // Also reads the files that it imports and includes, from its folder.
  absl::StatusOr<Kernel> CompileFile(const std::filesystem::path& path,
                                     CompileOptions options = {}) const;
  // These compile for any architecture, such as "sm_90", "gfx942" or "cpu", or if that is empty for
  // the session's own. They fill the daemon's cache, and need no such adapter.
  absl::StatusOr<CheckKernelResponse> Check(std::string_view source, std::string_view architecture,
                                            const CompileOptions& options = {}) const;
  absl::StatusOr<CheckKernelResponse> CheckFile(const std::filesystem::path& path,
                                                std::string_view architecture,
                                                CompileOptions options = {}) const;
  // Frames may run general kernels while faster ones are compiled for them. This waits until those
  // of all the frames so far are in use.
  absl::Status WaitForKernels() const;

  // Zeroed. `label` is what errors call it.
  absl::StatusOr<Buffer> CreateBuffer(uint64_t size_bytes, std::string_view label = "") const;
  // The same, holding `data`, which every stream then finds there.
  template <PlainRange Range>
  absl::StatusOr<Buffer> CreateBufferFrom(const Range& data, std::string_view label = "") const {
    KILN_ASSIGN_OR_RETURN(
        const Buffer buffer,
        Buffer::Holding(*connection_, std::as_bytes(std::span(data)), label, Stream::ForSetup()));
    return buffer.As<std::ranges::range_value_t<Range>>();
  }
  // Zeroed too.
  absl::StatusOr<HostBuffer> CreateHostBuffer(uint64_t size_bytes,
                                              std::string_view label = "") const;
  absl::StatusOr<Texture> CreateTexture(const TextureOptions& options) const;
  // The same, with `data` as its first level, which every stream then finds there.
  absl::StatusOr<Texture> CreateTextureFrom(std::span<const std::byte> data,
                                            const TextureOptions& options) const;
  absl::StatusOr<Stream> CreateStream(std::string_view label = "") const;
  absl::StatusOr<Event> CreateEvent(const EventOptions& options = {}) const;

  absl::StatusOr<Ticket> Dispatch(const Kernel& kernel, Threads threads, const Arguments& args,
                                  const SubmitOptions& options = {}) const;
  // Between ranges that do not overlap.
  absl::StatusOr<Ticket> Copy(const Buffer& source, const Buffer& destination, CopyRange range = {},
                              const SubmitOptions& options = {}) const;
  // Between two buffers. The selection is read when the command runs, so a kernel may make it.
  absl::StatusOr<Ticket> CopyRows(const Buffer& source, const Buffer& destination,
                                  const RowCopy& rows, const SubmitOptions& options = {}) const;
  // Repeats the four bytes of `pattern`, lowest first, from the range's offset on.
  absl::StatusOr<Ticket> Fill(const Buffer& buffer, uint32_t pattern, FillRange range = {},
                              const SubmitOptions& options = {}) const;
  absl::StatusOr<Ticket> CopyToTexture(const Buffer& source, const Texture& destination,
                                       TextureCopyRange range = {},
                                       const SubmitOptions& options = {}) const;
  absl::StatusOr<Ticket> CopyFromTexture(const Texture& source, const Buffer& destination,
                                         TextureCopyRange range = {},
                                         const SubmitOptions& options = {}) const;
  // Replaces the levels that were written with means of the first, which they then follow.
  absl::StatusOr<Ticket> GenerateMips(const Texture& texture,
                                      const SubmitOptions& options = {}) const;
  // The event then stands for this place in the stream.
  absl::StatusOr<Ticket> RecordEvent(const Event& event, const SubmitOptions& options = {}) const;
  // Holds back the stream's later work, but not the caller, until the event's last record so far.
  absl::StatusOr<Ticket> WaitEvent(const Event& event, const SubmitOptions& options = {}) const;
  absl::StatusOr<Capture> BeginCapture() const;

  // Waits for all that has been submitted, on every stream, or enqueued.
  absl::Status Wait() const;
  // Returns the failure of an enqueued launch that no call has returned yet, or the end of the
  // session. It waits for nothing, so a loop that only replays a CUDA graph can ask at each step.
  absl::Status CheckEnqueued() const;
  // Whether a CUDA graph's capture would hold what Graph::Enqueue gives that stream now.
  absl::StatusOr<bool> IsCapturing(void* gpu_stream) const;
  // Has one of this process's GPU streams do that waiting, and returns at once: what is then queued
  // on it may use the session's views. A session with no view on a GPU waits here instead.
  //
  // `gpu_stream` is a cudaStream_t or hipStream_t of the views' GPU. If the work fails, the stream
  // goes on with every bit set in the viewed outputs of its frames, and the session's next
  // submission, transfer or wait returns the failure.
  absl::Status HoldGpuStream(void* gpu_stream) const;
  // If its worker dies while the session has unfinished work, the session keeps its objects, but
  // its submissions, transfers and waits fail with ABORTED until this call. It sends lost writes
  // again, and gives the tickets of the rest.
  absl::StatusOr<ResumeSessionResponse> Resume() const;

  absl::StatusOr<Mesh> CreateMesh(std::span<const Vec3> vertices,
                                  std::span<const Triangle> triangles,
                                  std::string_view label = "") const;
  absl::StatusOr<Mesh> CreateMesh(const MeshArrays& arrays, std::string_view label = "") const;
  // Far faster than making many small meshes one by one. Those share memory, up to 256 at a time,
  // which is freed when the last of them goes.
  absl::StatusOr<std::vector<Mesh>> CreateMeshes(std::span<const MeshArrays> all,
                                                 std::string_view label = "") const;
  // Each frame reads `vertices`, which are Vec3 [worlds, n], anew. It is fastest near the first
  // world's present shape. `rest` has no vertices and no normals, which the mesh works out.
  absl::StatusOr<Mesh> CreateDeformableMesh(const Buffer& vertices, uint32_t worlds,
                                            const MeshArrays& rest,
                                            std::string_view label = "") const;
  // A grid over X and Y from -1 to 1, with smooth normals and UVs. `heights` is each point's Z, row
  // by row, from X = Y = -1 on.
  absl::StatusOr<Mesh> CreateHeightField(std::span<const float> heights, uint32_t rows,
                                         uint32_t columns, std::string_view label = "") const;
  absl::StatusOr<Material> CreateMaterial(const MaterialOptions& options = {}) const;
  absl::StatusOr<Scene> CreateScene(const SceneOptions& options) const;

  // The caller's sessions on an adapter hold one copy of each shared mesh and texture, which
  // outlives them for a while. Look for one, and make it if it is missing.
  absl::StatusOr<Lookup<Mesh>> FindMesh(AssetKey key) const;
  absl::StatusOr<Lookup<Texture>> FindTexture(AssetKey key) const;
  // If the key is taken, these give what has it. They end with a TrimMemory, since the data has
  // passed through the session's pool. Nothing can write the texture, whose first level is `data`.
  absl::StatusOr<Mesh> CreateSharedMesh(AssetKey key, const MeshArrays& arrays,
                                        std::string_view label = "") const;
  absl::StatusOr<Texture> CreateSharedTexture(AssetKey key, std::span<const std::byte> data,
                                              const TextureOptions& options) const;

  absl::StatusOr<GetMemoryResponse> GetMemory() const;
  // Sets how many bytes of empty slabs a pool keeps for the session's next buffers.
  absl::Status KeepMemory(uint64_t keep_bytes, Heap heap = HEAP_DEVICE) const;
  // Gives back all empty slabs, this once, and returns their size.
  absl::StatusOr<uint64_t> TrimMemory() const;
  absl::StatusOr<GetStatisticsResponse> GetStatistics() const;

  // Waits for all work, passes on what it printed, and returns a failure that no other call has.
  // The session is closed even then.
  absl::Status Close();
  // Closes it at once, and drops the work that has not started. Calls under way on other threads
  // fail.
  void Abort();

  // The rest are not for users. This is Close, but for closing.
  absl::Status Conclude() const;
  // Waits for what was written on Stream::ForSetup.
  absl::Status FinishSetup() const;

 private:
  std::shared_ptr<Connection> connection_;
};

// Opens a session. UNAVAILABLE if no daemon is there.
absl::StatusOr<Session> Connect(const ConnectOptions& options = {});

}  // namespace kiln
