#include "client/cpp/buffer.h"

#include <algorithm>
#include <deque>
#include <utility>

#include <absl/cleanup/cleanup.h>

#include "base/text.h"
#include "client/cpp/connection.h"

namespace kiln {
namespace {

constexpr uint64_t kChunkBytes = 1 << 20;
// Enough to keep the device, the worker and the link all busy.
constexpr size_t kChunksInFlight = 8;

}  // namespace

Buffer::Buffer(SharedHandle handle, uint64_t size_bytes, std::string_view label)
    : handle_(std::move(handle)), size_bytes_(size_bytes), name_(ObjectName("buffer", label)) {}

absl::Status Buffer::WriteBytes(std::span<const std::byte> data,
                                const TransferOptions& options) const {
  Connection& connection = *handle_->connection();
  KILN_RETURN_IF_ERROR(connection.CheckNotCapturing("a write"));
  // Checked here too, so that a write that is too long changes nothing.
  KILN_RETURN_IF_ERROR(ByteRange::Within(bounds(), options.offset, data.size(), "write").status());
  for (uint64_t sent = 0; sent < data.size(); sent += kChunkBytes) {
    v1::Request request;
    request.set_one_way(true);
    v1::UploadRequest& upload = *request.mutable_upload();
    upload.set_buffer(handle());
    upload.set_offset(options.offset + sent);
    upload.set_stream(options.stream.handle());
    upload.set_data(std::string_view(reinterpret_cast<const char*>(&data[sent]),
                                     std::min(kChunkBytes, data.size() - sent)));
    KILN_RETURN_IF_ERROR(connection.Send(std::move(request)).status());
  }
  return absl::OkStatus();
}

absl::Status Buffer::ReadBytes(std::span<std::byte> data, const TransferOptions& options) const {
  Connection& connection = *handle_->connection();
  KILN_RETURN_IF_ERROR(connection.CheckNotCapturing("a read"));
  KILN_RETURN_IF_ERROR(ByteRange::Within(bounds(), options.offset, data.size(), "read").status());

  std::deque<uint64_t> calls;
  const absl::Cleanup abandon = [&] {
    for (const uint64_t id : calls) connection.Abandon(id);
  };
  const auto part = [&](uint64_t chunk) {
    const std::span rest = data.subspan(chunk * kChunkBytes);
    return rest.first(std::min(kChunkBytes, rest.size()));
  };
  // Even a read of nothing waits for its stream, and raises what failed.
  const uint64_t chunks = std::max<uint64_t>(DivideRoundingUp(data.size(), kChunkBytes), 1);
  for (uint64_t received = 0; received < chunks; ++received) {
    for (uint64_t next = received + calls.size(); next < chunks && calls.size() < kChunksInFlight;
         ++next) {
      v1::Request request;
      v1::DownloadRequest& download = *request.mutable_download();
      download.set_buffer(handle());
      download.set_offset(options.offset + (next * kChunkBytes));
      download.set_size_bytes(part(next).size());
      download.set_stream(options.stream.handle());
      KILN_ASSIGN_OR_RETURN(const uint64_t id, connection.Send(std::move(request)));
      calls.push_back(id);
    }
    KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection.Await(calls.front()));
    calls.pop_front();
    const std::span bytes = std::as_bytes(std::span(reply.download().data()));
    if (bytes.size() != part(received).size()) {
      return Internal("the daemon sent {} bytes for {}", bytes.size(), part(received).size());
    }
    std::ranges::copy(bytes, part(received).begin());
  }
  return absl::OkStatus();
}

}  // namespace kiln
