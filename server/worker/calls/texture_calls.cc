// The calls that make and find textures.

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "server/runtime/texture.h"
#include "server/worker/calls/calls.h"
#include "server/worker/calls/kernel_loading.h"
#include "server/worker/calls/new_buffer.h"
#include "server/worker/calls/sharing.h"
#include "server/worker/session/session.h"

namespace kiln::worker {
namespace {

using backends::ChannelType;
using backends::ImageShape;

// What all sampler hardware takes.
constexpr uint32_t kMaxTextureSide = 16384;
constexpr uint32_t kMaxTextureDepth = 2048;

absl::StatusOr<ChannelType> FromProto(v1::ChannelType type) {
  switch (type) {
    case v1::CHANNEL_TYPE_UNSPECIFIED:
    case v1::CHANNEL_TYPE_UNORM8:
      return ChannelType::kUnorm8;
    case v1::CHANNEL_TYPE_SRGB8:
      return ChannelType::kSrgb8;
    case v1::CHANNEL_TYPE_FLOAT16:
      return ChannelType::kHalf;
    case v1::CHANNEL_TYPE_FLOAT32:
      return ChannelType::kFloat;
    case v1::CHANNEL_TYPE_UINT8:
      return ChannelType::kUint8;
    case v1::CHANNEL_TYPE_INT8:
      return ChannelType::kInt8;
    case v1::CHANNEL_TYPE_UINT32:
      return ChannelType::kUint32;
    case v1::CHANNEL_TYPE_INT32:
      return ChannelType::kInt32;
    default:
      return InvalidArgument("{} is no channel type", std::to_underlying(type));
  }
}

absl::StatusOr<backends::ImageDescription> DescribeImage(const v1::CreateTextureRequest& request) {
  const uint32_t width = request.width();
  const uint32_t height = request.height();
  if (std::min(width, height) == 0 || std::max(width, height) > kMaxTextureSide) {
    return InvalidArgument("its size is {} x {}, and each side must be from 1 to {}", width, height,
                           kMaxTextureSide);
  }
  if (request.depth() != 0 && request.layers() != 0) {
    return InvalidArgument("it has a depth of {} and {} layers, but there are no arrays of 3D",
                           request.depth(), request.layers());
  }
  const uint32_t depth = std::max({request.depth(), request.layers(), 1U});
  if (depth > kMaxTextureDepth) {
    return InvalidArgument("{} slices or layers exceed the limit of {}", depth, kMaxTextureDepth);
  }

  backends::ImageDescription image = {.size = {width, height, depth}};
  if (request.depth() != 0) image.shape = ImageShape::k3d;
  if (request.layers() != 0) image.shape = ImageShape::k2dArray;
  KILN_ASSIGN_OR_RETURN(image.type, FromProto(request.channel_type()));
  if (request.channels() != 0) image.channels = request.channels();
  if (!std::has_single_bit(image.channels) || image.channels > 4) {
    return InvalidArgument("it has {} channels, and must have 1, 2 or 4", image.channels);
  }
  const uint32_t all_levels = std::bit_width(std::max({width, height, request.depth()}));
  if (request.has_levels()) image.levels = request.levels() == 0 ? all_levels : request.levels();
  if (image.levels > all_levels) {
    return InvalidArgument("{} levels exceed the {} that its size allows", image.levels,
                           all_levels);
  }
  return image;
}

// All but its buffer and its kernel.
absl::StatusOr<runtime::Texture::Options> OptionsFor(const v1::CreateTextureRequest& request) {
  runtime::Texture::Options options = {.name = ObjectName("texture", request.label()),
                                       .software_sampling = request.software_sampling(),
                                       .bilinear_levels = request.bilinear_levels()};
  KILN_ASSIGN_OR_RETURN(options.image, DescribeImage(request));
  return options;
}

absl::StatusOr<std::shared_ptr<runtime::Texture>> WritableTexture(
    Workspace& workspace, const v1::CreateTextureRequest& request, runtime::SharedBuffer texels) {
  KILN_ASSIGN_OR_RETURN(runtime::Texture::Options options, OptionsFor(request));
  options.texels = std::move(texels);
  if (options.image.levels > 1) options.mip_kernel = workspace.kernels().Get(runtime::MipKernel());
  return runtime::Texture::Create(workspace.device(), std::move(options));
}

absl::StatusOr<std::shared_ptr<runtime::Texture>> BuildTexture(internal::Description& description,
                                                               const Resolver& objects,
                                                               Object& object) {
  Workspace& workspace = objects.workspace();
  const v1::CreateTextureRequest& request = description.texture().request();
  object.label = request.label();
  if (!description.has_shared()) {
    KILN_ASSIGN_OR_RETURN(auto texels,
                          objects.Find<const runtime::Buffer>(description.texture().texels()));
    return WritableTexture(workspace, request, std::move(texels));
  }
  KILN_ASSIGN_OR_RETURN(auto* asset, workspace.asset_holds().Hold(description, object));
  if (asset->texture == nullptr) {
    KILN_ASSIGN_OR_RETURN(runtime::Texture::Options options, OptionsFor(request));
    options.texels = asset->buffer;
    KILN_ASSIGN_OR_RETURN(asset->texture,
                          runtime::Texture::Create(workspace.device(), std::move(options)));
    asset->is_stale = asset->texture->has_hardware_copy();
  }
  return asset->texture->Share();
}

absl::Status RestoreTexture(Restoration& restoration, const KeptEntry& kept,
                            internal::Description& description) {
  KILN_ASSIGN_OR_RETURN(const SharedObject object, restoration.RestoreObject(kept, description));
  object->As<runtime::Texture>()->RefreshAll(restoration.work());
  return absl::OkStatus();
}

Task<SharedObject> MakeOwnTexture(Call& call, const v1::CreateTextureRequest& request,
                                  const backends::ImageDescription& image) {
  Workspace& workspace = call.workspace();
  if (request.data() != 0) {
    co_return InvalidArgument("only a shared texture takes data: submit a copy_to_texture");
  }
  // Any kernel that writes it will need this one.
  if (image.levels > 1) co_await LoadBuiltins(call, {runtime::MipKernel()}, /*keeps_order=*/false);
  const NewBuffer texels =
      co_await NewBuffer::Make(workspace, runtime::Texture::BufferBytes(image), "texels");
  internal::Description description;
  *description.mutable_texture()->mutable_request() = request;
  description.mutable_texture()->set_texels(texels.object->key());
  const SharedObject object =
      co_await call.objects().Make(std::move(description), {&texels.object, 1});

  runtime::CommandList list(workspace.device());
  list.Fill(texels.span, 0);
  object->As<runtime::Texture>()->RefreshAll(list);
  co_await call.Run(workspace.streams().setup_stream(), std::move(list));
  co_return object;
}

// The sessions that were restored with it may not have refreshed it yet, or may have ended first.
Task<> RefreshIfStale(Call& call, SharedAsset& asset) {
  if (!asset.is_stale) co_return;
  runtime::CommandList list(call.workspace().device());
  asset.texture->RefreshAll(list);
  co_await call.Run(call.workspace().streams().setup_stream(), std::move(list));
  asset.is_stale = false;
}

absl::StatusOr<runtime::BufferSpan> CheckData(const v1::CreateTextureRequest& request,
                                              const backends::ImageDescription& image,
                                              const Resolver& objects) {
  if (request.data() == 0) return InvalidArgument("it is shared, and so needs its data");
  KILN_ASSIGN_OR_RETURN(auto data, objects.Find<const runtime::Buffer>(request.data()));
  KILN_RETURN_IF_ERROR(data->CheckHolds(DtypeOfChannel(image.type)));
  if (data->size_bytes() == LevelBytes(image, 0)) return runtime::BufferSpan::All(std::move(data));
  return InvalidArgument("its data has {} bytes, but its first level has {}", data->size_bytes(),
                         LevelBytes(image, 0));
}

Task<SharedObject> MakeSharedTexture(Call& call, const v1::CreateTextureRequest& request,
                                     const backends::ImageDescription& image) {
  Workspace& workspace = call.workspace();
  const std::string name = co_await workspace.asset_holds().NameOf("texture", request.key());
  const runtime::BufferSpan data = co_await CheckData(request, image, call.objects());
  if (const Lookup earlier = co_await FindBeforeMaking(call, name); earlier.asset != nullptr) {
    co_await RefreshIfStale(call, *earlier.asset);
    co_return earlier.object;
  }
  if (image.levels > 1) co_await LoadBuiltins(call, {runtime::MipKernel()}, /*keeps_order=*/true);
  runtime::Stream* stream = co_await call.FindStream(0);
  AssetHolds::Draft draft =
      co_await workspace.asset_holds().StartDraft(runtime::Texture::BufferBytes(image), "texels");
  const auto texture = co_await WritableTexture(workspace, request, draft.buffer);

  runtime::CommandList list(workspace.device());
  list.Fill(runtime::BufferSpan::All(draft.buffer), 0);
  co_await list.Copy(data, *texture->TexelsOf(0, std::nullopt));
  co_await texture->AfterWrite(0, std::nullopt, list);
  co_await call.Run(*stream, std::move(list));
  // The buffer may lack what failed work should have put there.
  co_await call.session().tickets().Raise(call.id());

  SharedAsset asset = {.texture = texture->Share()};
  v1::CreateTextureRequest& options = *asset.description.mutable_texture()->mutable_request() =
      request;
  options.clear_session();
  options.clear_data();
  co_return FinishDraft(call, name, std::move(draft), std::move(asset));
}

v1::CreateTextureResponse PublishTexture(Call& call, const SharedObject& object) {
  const auto texture = object->As<runtime::Texture>();
  v1::CreateTextureResponse response;
  response.set_texture(call.Publish(object));
  for (uint32_t level = 0; level < texture->image().levels; ++level) {
    response.add_level_bytes(LevelBytes(texture->image(), level));
  }
  response.set_hardware_sampling(texture->has_hardware_copy());
  return response;
}

Task<v1::CreateTextureResponse> CreateTexture(Call& call, const v1::CreateTextureRequest& request) {
  co_await CheckLabel(request.label());
  call.set_subject(ObjectName("texture", request.label()));
  const backends::ImageDescription image = co_await DescribeImage(request);
  const auto make = request.key().empty() ? MakeOwnTexture : MakeSharedTexture;
  const SharedObject object = co_await make(call, request, image);
  // A key that was taken gives the earlier texture, which the response has no way to describe.
  const backends::ImageDescription& made = object->As<runtime::Texture>()->image();
  const auto format = [](const auto& of) {
    return std::tie(of.size, of.shape, of.type, of.channels, of.levels);
  };
  if (format(made) != format(image)) {
    co_return InvalidArgument("its key is that of {}, which has another shape or format",
                              object->As<runtime::Texture>()->name());
  }
  co_return PublishTexture(call, object);
}

Task<v1::FindTextureResponse> FindTexture(Call& call, const v1::FindTextureRequest& request) {
  const std::string name = co_await call.workspace().asset_holds().NameOf("texture", request.key());
  const Lookup lookup = co_await FindShared(call, name, request.claim());
  v1::FindTextureResponse response;
  if (lookup.asset != nullptr) {
    co_await RefreshIfStale(call, *lookup.asset);
    *response.mutable_found() = PublishTexture(call, lookup.object);
    *response.mutable_options() = lookup.asset->description.texture().request();
  }
  if (lookup.claim != nullptr) response.set_claim(call.Publish(lookup.claim));
  co_return response;
}

}  // namespace

void AddTextureCalls(Registry& registry) {
  registry.calls.Add(CreateTexture);
  registry.calls.Add(FindTexture);
  registry.kinds.Add(internal::Description::kTexture, "texture", BuildTexture);
  registry.kinds.restorers[internal::Description::kTexture] = RestoreTexture;
}

}  // namespace kiln::worker
