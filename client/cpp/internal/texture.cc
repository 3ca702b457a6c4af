#include "client/cpp/texture.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "client/cpp/internal/option_fields.h"
#include "client/cpp/internal/scene_messages.h"
#include "client/cpp/session.h"

namespace kiln {

struct Texture::State {
  // Takes over the handle.
  State(Connection& connection, v1::CreateTextureResponse response, TextureOptions asked,
        bool shared)
      : handle(connection.Adopt(response.texture())),
        options(std::move(asked)),
        name(ObjectName("texture", options.label)),
        made(std::move(response)),
        is_shared(shared) {
    options.levels = made.level_bytes_size();
  }

  SharedHandle handle;
  TextureOptions options;
  std::string name;
  v1::CreateTextureResponse made;
  bool is_shared;
};

namespace {

const Dtype& ChannelDtype(ChannelType type, const Dtype& elements) {
  using enum ChannelType;
  if (type == kFloat32) return DtypeOf<float>();
  if (type == kUint32 || type == kInt32) return DtypeOf<uint32_t>();
  if (type != kFloat16) return DtypeOf<uint8_t>();
  // C++20 has no half, so programs keep its bits in 16-bit integers.
  const bool as_bits =
      elements.runs_size() == 1 && elements.runs(0).scalar() == v1::Type::SCALAR_UINT16;
  return as_bits ? DtypeOf<uint16_t>() : DtypeOf<_Float16>();
}

// All but its levels.
TextureOptions OptionsIn(const v1::CreateTextureRequest& request) {
  TextureOptions options = {.width = request.width(),
                            .height = request.height(),
                            .depth = request.depth(),
                            .layers = request.layers(),
                            .software_sampling = request.software_sampling(),
                            .label = request.label(),
                            .bilinear_levels = request.bilinear_levels()};
  if (request.channel_type() != v1::CHANNEL_TYPE_UNSPECIFIED) {
    options.channel_type = static_cast<ChannelType>(request.channel_type());
  }
  if (request.channels() != 0) options.channels = request.channels();
  return options;
}

}  // namespace

absl::StatusOr<Texture> Session::CreateTexture(const TextureOptions& options) const {
  v1::Request request;
  KILN_RETURN_IF_ERROR(SetOptions(options, *request.mutable_create_texture()));
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  return Texture(std::make_shared<Texture::State>(*connection_, reply.create_texture(), options,
                                                  /*shared=*/false));
}

absl::StatusOr<Lookup<Texture>> Session::FindTexture(AssetKey key) const {
  v1::Request request;
  KILN_ASSIGN_OR_RETURN(*request.mutable_find_texture()->mutable_key(), CheckKey(key));
  request.mutable_find_texture()->set_claim(true);
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  const v1::FindTextureResponse& answer = reply.find_texture();
  if (!answer.has_found())
    return Lookup<Texture>{.claim = KeyClaim(connection_->Adopt(answer.claim()))};
  return Lookup<Texture>{
      .found = Texture(std::make_shared<Texture::State>(
          *connection_, answer.found(), OptionsIn(answer.options()), /*shared=*/true))};
}

absl::StatusOr<Texture> Session::CreateSharedTexture(AssetKey key, std::span<const std::byte> data,
                                                     const TextureOptions& options) const {
  v1::Request request;
  v1::CreateTextureRequest& wanted = *request.mutable_create_texture();
  KILN_RETURN_IF_ERROR(SetOptions(options, wanted));
  KILN_ASSIGN_OR_RETURN(*wanted.mutable_key(), CheckKey(key));
  std::shared_ptr<Texture::State> state;
  {
    Uploads uploads(*connection_, options.label);
    wanted.set_data(uploads.Add(data));
    KILN_ASSIGN_OR_RETURN(const v1::Reply reply, uploads.Call(std::move(request)));
    state = std::make_shared<Texture::State>(*connection_, reply.create_texture(), options,
                                             /*shared=*/true);
  }
  KILN_RETURN_IF_ERROR(TrimMemory().status());
  return Texture(std::move(state));
}

uint64_t Texture::handle() const { return state_->handle->value(); }

const TextureOptions& Texture::options() const { return state_->options; }

bool Texture::uses_sampler_hardware() const { return state_->made.hardware_sampling(); }

bool Texture::is_shared() const { return state_->is_shared; }

absl::Status Texture::CheckWritable() const {
  return is_shared() ? InvalidArgument("{} is shared, so nothing can write it", state_->name)
                     : absl::OkStatus();
}

absl::StatusOr<uint64_t> Texture::SizeBytesOf(const TexturePart& part) const {
  if (part.level >= options().levels) {
    return OutOfRange("{} has no level {}; its last is {}", state_->name, part.level,
                      options().levels - 1);
  }
  const uint64_t level_bytes = state_->made.level_bytes(static_cast<int>(part.level));
  if (!part.layer) return level_bytes;
  const uint32_t layers = std::max({options().layers, options().depth >> part.level, 1U});
  if (*part.layer < layers) return level_bytes / layers;
  return OutOfRange("level {} of {} has no layer {}; its last is {}", part.level, state_->name,
                    *part.layer, layers - 1);
}

absl::Status Texture::CheckHolds(const ArrayType& type) const {
  const Dtype& elements = type.dtype();
  if (IsBytes(elements)) return absl::OkStatus();
  const ArrayType texels(ChannelDtype(options().channel_type, elements),
                         {options().height, options().width, options().channels});
  const absl::Status status = texels.CheckFits(elements);
  return status.ok() ? status : InContext(state_->name, status);
}

absl::Status Texture::WriteBytes(std::span<const std::byte> data, const TexturePart& part,
                                 const Stream& stream) const {
  KILN_RETURN_IF_ERROR(CheckWritable());
  KILN_ASSIGN_OR_RETURN(const Buffer buffer, BufferFor("write", data.size(), part));
  KILN_RETURN_IF_ERROR(buffer.WriteBytes(data, {.stream = stream}));
  return SubmitCopy(buffer.connection(), Direction::kToTexture, part, buffer, 0,
                    {.stream = stream, .completes_write = true})
      .status();
}

absl::Status Texture::ReadBytes(std::span<std::byte> data, const TexturePart& part,
                                const Stream& stream) const {
  KILN_ASSIGN_OR_RETURN(const Buffer buffer, BufferFor("read", data.size(), part));
  KILN_RETURN_IF_ERROR(
      SubmitCopy(buffer.connection(), Direction::kFromTexture, part, buffer, 0, {.stream = stream})
          .status());
  return buffer.ReadBytes(data, {.stream = stream});
}

absl::StatusOr<Buffer> Texture::BufferFor(std::string_view action, uint64_t size_bytes,
                                          const TexturePart& part) const {
  Connection& connection = *state_->handle->connection();
  KILN_RETURN_IF_ERROR(connection.CheckNotCapturing(Format("a {}", action)));
  KILN_ASSIGN_OR_RETURN(const uint64_t part_bytes, SizeBytesOf(part));
  if (size_bytes != part_bytes) {
    return InvalidArgument("a {} of {} bytes does not fit {}level {} of {} ({} bytes)", action,
                           size_bytes, part.layer ? "a layer of " : "", part.level, state_->name,
                           part_bytes);
  }
  return connection.CreateBuffer(size_bytes, options().label);
}

absl::StatusOr<Ticket> Texture::SubmitCopy(Connection& connection, Direction direction,
                                           const TexturePart& part, const Buffer& buffer,
                                           uint64_t offset, const SubmitOptions& options) const {
  KILN_ASSIGN_OR_RETURN(const uint64_t size_bytes, SizeBytesOf(part));
  KILN_RETURN_IF_ERROR(ByteRange::Within(buffer.bounds(), offset, size_bytes, "copy").status());
  if (buffer.type() != nullptr) KILN_RETURN_IF_ERROR(CheckHolds(*buffer.type()));
  const bool to_texture = direction == Direction::kToTexture;
  if (to_texture) KILN_RETURN_IF_ERROR(CheckWritable());
  v1::Command command;
  v1::Command::TextureCopy& copy =
      to_texture ? *command.mutable_copy_to_texture() : *command.mutable_copy_from_texture();
  copy.set_texture(handle());
  copy.set_level(part.level);
  if (part.layer) copy.set_layer(*part.layer);
  copy.set_buffer(buffer.handle());
  copy.set_offset(offset);
  Effects effects;
  connection.NoteUse(effects, buffer.handle(), {.reads = to_texture, .writes = !to_texture}, offset,
                     size_bytes);
  return connection.Submit(std::move(command), options, effects);
}

}  // namespace kiln
