// Looking for shared meshes and textures, and making their keys.

#include <deque>
#include <vector>

#include "client/python/native/bindings.h"
#include "client/python/native/wrap.h"

namespace kiln::python {
namespace {

template <typename Asset>
auto PairOf(Lookup<Asset> lookup) {
  const auto own = [](auto object) { return Owned(std::move(object)); };
  return std::pair(std::move(lookup.found).transform(own), std::move(lookup.claim).transform(own));
}

template <auto Method>
auto FindAsset(const Owned<Session>& session, const nb::bytes& key) {
  const AssetKey bytes(static_cast<const std::byte*>(key.data()), key.size());
  return PairOf(Call([&] { return std::invoke(Method, *session, bytes); }));
}

nb::bytes DigestOfObjects(const nb::list& objects) {
  // Getting the GIL back can take longer than a small digest does.
  constexpr size_t kLongBytes = 1 << 20;
  std::deque<BorrowedBytes<const std::byte>> borrowed;
  std::vector<std::span<const std::byte>> parts;
  size_t size_bytes = 0;
  for (const nb::handle object : objects) {
    size_bytes += parts.emplace_back(borrowed.emplace_back(object).elements()).size();
  }
  std::optional<WithoutGil> without_gil;
  if (size_bytes > kLongBytes) without_gil.emplace();
  const Digest digest = DigestOfBytes(parts);
  without_gil.reset();
  return nb::bytes(digest.data(), digest.size());
}

}  // namespace

void BindSharing(nb::module_& module) {
  const nb::class_<Owned<KeyClaim>> claim(module, "KeyClaim");
  module.def("find_mesh", &FindAsset<&Session::FindMesh>);
  module.def("find_texture", &FindAsset<&Session::FindTexture>);
  module.def("create_shared_mesh", kWrapped<&Session::CreateSharedMesh>);
  module.def("create_shared_texture", kWrapped<&Session::CreateSharedTexture>);
  module.def("digest", &DigestOfObjects);
}

}  // namespace kiln::python
