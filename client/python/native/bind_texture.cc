// Textures, their samplers, and the commands that work on them.

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "client/cpp/session.h"
#include "client/python/native/bindings.h"
#include "client/python/native/borrowed_bytes.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

// Their members have the names that Python's callers write.
void BindTextureEnums(nb::module_& module) {
  nb::enum_<ChannelType>(module, "ChannelType")
      .value("unorm8", ChannelType::kUnorm8)
      .value("srgb8", ChannelType::kSrgb8)
      .value("float16", ChannelType::kFloat16)
      .value("float32", ChannelType::kFloat32)
      .value("uint8", ChannelType::kUint8)
      .value("int8", ChannelType::kInt8)
      .value("uint32", ChannelType::kUint32)
      .value("int32", ChannelType::kInt32);
  nb::enum_<Sampler::Filter>(module, "Filter")
      .value("linear", Sampler::Filter::kLinear)
      .value("nearest", Sampler::Filter::kNearest);
  nb::enum_<Sampler::Address>(module, "Address")
      .value("repeat", Sampler::Address::kRepeat)
      .value("clamp", Sampler::Address::kClamp)
      .value("mirror", Sampler::Address::kMirror)
      .value("border", Sampler::Address::kBorder);
}

void BindTextureCommands(nb::module_& module) {
  using InSession = const Owned<Session>&;
  module.def(
      "create_texture",
      [](InSession session, uint32_t width, uint32_t height, uint32_t depth, uint32_t layers,
         uint32_t levels, ChannelType type, uint32_t channels, bool software_sampling,
         const std::string& label) {
        return Create([&] {
          return session->CreateTexture(
              {width, height, depth, layers, levels, type, channels, software_sampling, label});
        });
      },
      "session"_a, "width"_a, "height"_a, "depth"_a, "layers"_a, "levels"_a, "channel_type"_a,
      "channels"_a, "software_sampling"_a, "label"_a);
  module.def(
      "copy_to_texture",
      [](InSession session, const Owned<Texture>& texture, uint32_t level,
         std::optional<uint32_t> layer, const Owned<Buffer>& buffer, uint64_t offset,
         const Owned<Stream>* stream, bool timed, const std::string& label, bool completes_write) {
        return Call([&] {
          return session->CopyToTexture(*buffer, *texture, {level, layer, offset},
                                        {StreamOf(stream), timed, label, completes_write});
        });
      },
      "session"_a, "texture"_a, "level"_a, "layer"_a.none(), "buffer"_a, "offset"_a,
      "stream"_a.none(), "timed"_a, "label"_a, "completes_write"_a);
  module.def(
      "copy_from_texture",
      [](InSession session, const Owned<Texture>& texture, uint32_t level,
         std::optional<uint32_t> layer, const Owned<Buffer>& buffer, uint64_t offset,
         const Owned<Stream>* stream, bool timed, const std::string& label) {
        return Call([&] {
          return session->CopyFromTexture(*texture, *buffer, {level, layer, offset},
                                          {StreamOf(stream), timed, label});
        });
      },
      "session"_a, "texture"_a, "level"_a, "layer"_a.none(), "buffer"_a, "offset"_a,
      "stream"_a.none(), "timed"_a, "label"_a);
  module.def(
      "generate_mips",
      [](InSession session, const Owned<Texture>& texture, const Owned<Stream>* stream, bool timed,
         const std::string& label) {
        return Call(
            [&] { return session->GenerateMips(*texture, {StreamOf(stream), timed, label}); });
      },
      "session"_a, "texture"_a, "stream"_a.none(), "timed"_a, "label"_a);
}

}  // namespace

void BindTexture(nb::module_& module) {
  BindTextureEnums(module);

  using Filter = Sampler::Filter;
  nb::class_<Sampler>(module, "Sampler")
      .def(
          "__init__",
          [](Sampler* self, std::optional<Filter> filter, std::optional<Filter> mip_filter,
             const std::array<Sampler::Address, 3>& address) {
            new (self) Sampler{filter.value_or(Filter::kDefault),
                               mip_filter.value_or(Filter::kDefault), address};
          },
          "texel_filter"_a.none(), "mip_filter"_a.none(), "address"_a);

  using Self = const Owned<Texture>&;
  nb::class_<Owned<Texture>>(module, "Texture")
      .def_prop_ro("levels", [](Self self) { return self->options().levels; })
      .def_prop_ro("uses_sampler_hardware", [](Self self) { return self->uses_sampler_hardware(); })
      .def("argument", [](Self self) -> Argument { return *self; })
      .def(
          "sampled",
          [](Self self, const Sampler& sampler, uint32_t level) -> Argument {
            return self->Sampled(sampler, level);
          },
          "sampler"_a, "level"_a)
      .def(
          "read",
          [](Self self, nb::handle out, uint32_t level, std::optional<uint32_t> layer,
             const Owned<Stream>* stream) {
            const BorrowedBytes<std::byte> bytes(out);
            Call([&] {
              return self->ReadBytes(bytes.elements(), {level, layer}, StreamOf(stream));
            });
          },
          "out"_a, "level"_a, "layer"_a.none(), "stream"_a.none());

  BindTextureCommands(module);
}

}  // namespace kiln::python
