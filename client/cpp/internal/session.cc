#include "client/cpp/session.h"

#include <cstdio>
#include <exception>
#include <utility>

#include "client/cpp/internal/connection.h"
#include "client/cpp/internal/option_fields.h"

namespace kiln {

BesideGpuWork::BesideGpuWork() : was_within_(std::exchange(ViewFence::is_bypassed, true)) {}

BesideGpuWork::~BesideGpuWork() { ViewFence::is_bypassed = was_within_; }

bool BesideGpuWork::IsWithin() { return ViewFence::is_bypassed; }

Session::Session(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

Session& Session::operator=(Session&& other) noexcept {
  std::swap(connection_, other.connection_);
  return *this;
}

Session::~Session() {
  if (connection_ == nullptr) return;
  if (std::uncaught_exceptions() != 0) {
    Abort();
  } else if (const absl::Status status = Close(); !status.ok()) {
    std::fputs(Format("kiln: session {} failed: {}\n", number(), status.message()).c_str(), stderr);
  }
}

const Adapter& Session::adapter() const { return connection_->adapter(); }

uint64_t Session::number() const { return connection_->session().number(); }

const std::string& Session::tenant() const { return connection_->session().tenant(); }

bool Session::uses_shared_memory() const { return connection_->link().uses_shared_memory(); }

absl::StatusOr<Buffer> Session::CreateBuffer(uint64_t size_bytes, std::string_view label) const {
  return connection_->CreateBuffer(size_bytes, label);
}

absl::StatusOr<HostBuffer> Session::CreateHostBuffer(uint64_t size_bytes,
                                                     std::string_view label) const {
  return HostBuffer::Create(*connection_, size_bytes, label);
}

absl::StatusOr<Texture> Session::CreateTextureFrom(std::span<const std::byte> data,
                                                   const TextureOptions& options) const {
  KILN_ASSIGN_OR_RETURN(Texture texture, CreateTexture(options));
  KILN_RETURN_IF_ERROR(texture.WriteBytes(data, {}, Stream::ForSetup()));
  KILN_RETURN_IF_ERROR(FinishSetup());
  return texture;
}

absl::Status Session::FinishSetup() const { return connection_->FinishSetup(); }

absl::StatusOr<Event> Session::CreateEvent(const EventOptions& options) const {
  v1::Request request;
  KILN_RETURN_IF_ERROR(SetOptions(options, *request.mutable_create_event()));
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  return Event(connection_->Adopt(reply.create_event().event()));
}

absl::StatusOr<Stream> Session::CreateStream(std::string_view label) const {
  KILN_RETURN_IF_ERROR(CheckText("a label", label));
  v1::Request request;
  request.mutable_create_stream()->set_label(label);
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  return Stream(connection_->Adopt(reply.create_stream().stream()));
}

absl::StatusOr<Ticket> Session::Dispatch(const Kernel& kernel, Threads threads,
                                         const Arguments& args,
                                         const SubmitOptions& options) const {
  v1::Command command;
  v1::Command::Dispatch& dispatch = *command.mutable_dispatch();
  dispatch.set_kernel(kernel.handle());
  for (const uint64_t size : {threads.x, threads.y, threads.z}) dispatch.add_threads(size);
  const v1::Signature& signature = kernel.wire_signature().message;
  KILN_ASSIGN_OR_RETURN(*dispatch.mutable_packed_args(), PackArguments(signature, args));
  Effects effects;
  connection_->NoteUses(effects, signature, dispatch.packed_args());
  absl::StatusOr<Ticket> ticket = connection_->Submit(std::move(command), options, effects);
  if (!options.label.empty() && ticket.ok() && ticket->number() == 0) {
    connection_->NoteCaptured({options.label, kernel, args});
  }
  return ticket;
}

absl::StatusOr<Ticket> Session::Copy(const Buffer& source, const Buffer& destination,
                                     CopyRange range, const SubmitOptions& options) const {
  KILN_ASSIGN_OR_RETURN(const uint64_t size_bytes, CheckCopy(source, destination, range));
  return connection_->Copy(source.handle(), range.source_offset, destination.handle(),
                           range.destination_offset, size_bytes, options);
}

absl::StatusOr<Ticket> Session::Fill(const Buffer& buffer, uint32_t pattern, FillRange range,
                                     const SubmitOptions& options) const {
  KILN_ASSIGN_OR_RETURN(const ByteRange bytes,
                        ByteRange::Within(buffer.bounds(), range.offset, range.size_bytes, "fill"));
  v1::Command command;
  v1::Command::Fill& fill = *command.mutable_fill();
  fill.set_buffer(buffer.handle());
  fill.set_offset(bytes.offset());
  fill.set_size_bytes(bytes.size());
  fill.set_pattern(pattern);
  Effects effects;
  connection_->NoteUse(effects, buffer.handle(), {.writes = true}, bytes.offset(), bytes.size());
  return connection_->Submit(std::move(command), options, effects);
}

absl::StatusOr<Ticket> Session::CopyToTexture(const Buffer& source, const Texture& destination,
                                              TextureCopyRange range,
                                              const SubmitOptions& options) const {
  return destination.SubmitCopy(*connection_, Texture::Direction::kToTexture,
                                {range.level, range.layer}, source, range.offset, options);
}

absl::StatusOr<Ticket> Session::CopyFromTexture(const Texture& source, const Buffer& destination,
                                                TextureCopyRange range,
                                                const SubmitOptions& options) const {
  return source.SubmitCopy(*connection_, Texture::Direction::kFromTexture,
                           {range.level, range.layer}, destination, range.offset, options);
}

absl::StatusOr<Ticket> Session::GenerateMips(const Texture& texture,
                                             const SubmitOptions& options) const {
  KILN_RETURN_IF_ERROR(texture.CheckWritable());
  v1::Command command;
  command.mutable_generate_mips()->set_texture(texture.handle());
  return connection_->Submit(std::move(command), options);
}

absl::StatusOr<Ticket> Session::RecordEvent(const Event& event,
                                            const SubmitOptions& options) const {
  v1::Command command;
  command.mutable_record_event()->set_event(event.handle());
  return connection_->Submit(std::move(command), options);
}

absl::StatusOr<Ticket> Session::WaitEvent(const Event& event, const SubmitOptions& options) const {
  v1::Command command;
  command.mutable_wait_event()->set_event(event.handle());
  return connection_->Submit(std::move(command), options);
}

absl::StatusOr<Capture> Session::BeginCapture() const {
  KILN_RETURN_IF_ERROR(connection_->BeginCapture());
  return Capture(connection_);
}

absl::Status Session::Wait() const { return connection_->Wait().status(); }

absl::Status Session::HoldGpuStream(void* gpu_stream) const {
  return connection_->HoldGpuStream(gpu_stream);
}

absl::Status Session::CheckEnqueued() const { return connection_->CheckEnqueued(); }

absl::StatusOr<bool> Session::IsCapturing(void* gpu_stream) const {
  if (!uses_shared_memory() || adapter().buffers_on_host) return false;
  KILN_ASSIGN_OR_RETURN(const backends::ClientGpu* gpu, connection_->OpenGpu());
  return gpu->IsCapturing(gpu_stream);
}

absl::StatusOr<ResumeSessionResponse> Session::Resume() const {
  KILN_ASSIGN_OR_RETURN(const v1::ResumeSessionResponse response, connection_->link().Resume());
  return FromProto(response);
}

absl::StatusOr<GetMemoryResponse> Session::GetMemory() const {
  v1::Request request;
  request.mutable_get_memory();
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  return FromProto(reply.get_memory());
}

absl::Status Session::KeepMemory(uint64_t keep_bytes, Heap heap) const {
  v1::Request request;
  request.mutable_keep_memory()->set_heap(static_cast<v1::Heap>(heap));
  request.mutable_keep_memory()->set_keep_bytes(keep_bytes);
  return connection_->Call(std::move(request)).status();
}

absl::StatusOr<uint64_t> Session::TrimMemory() const {
  KILN_RETURN_IF_ERROR(connection_->link().CheckNotForked());
  connection_->DropSpareExports();
  v1::Request request;
  request.mutable_trim_memory();
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  return reply.trim_memory().freed_bytes();
}

absl::StatusOr<GetStatisticsResponse> Session::GetStatistics() const {
  v1::Request request;
  request.mutable_get_statistics();
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  return FromProto(reply.get_statistics());
}

absl::Status Session::Conclude() const { return connection_->Conclude(); }

absl::Status Session::Close() {
  absl::Status status = Conclude();
  Abort();
  return status;
}

void Session::Abort() { connection_->Abort(); }

}  // namespace kiln
