// Reads damaged copies of the files in client/import/program/seeds. A reader may refuse one, but
// must stay in bounds and be quick, and what it does give must be as ModelFile promises.
//
// An input's first byte chooses a seed, and the rest takes its place. It is read as an image,
// and every seed of the same stem as a model, so that an OBJ finds its damaged MTL.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <ranges>
#include <string>
#include <vector>

#include <absl/log/absl_check.h>

#include "base/environment.h"
#include "client/import/formats/images/decode.h"
#include "client/import/program/formats.h"
#include "client/import/reader/named_file.h"

namespace kiln::fuzz {
namespace {

namespace fs = std::filesystem;

void WriteBytes(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

void CheckPromises(const ModelFile& model) {
  for (const auto [index, node] : std::views::enumerate(model.nodes)) {
    ABSL_CHECK(index == 0 ? !node.parent : node.parent < index);
    for (const uint32_t mesh : node.meshes) ABSL_CHECK_LT(mesh, model.meshes.size());
  }
  for (const MeshData& mesh : model.meshes) {
    ABSL_CHECK(!mesh.material || mesh.material < model.materials.size());
    for (const uint32_t index : mesh.triangles | std::views::join)
      ABSL_CHECK_LT(index, mesh.vertices.size());
    for (const float value : mesh.vertices | std::views::join) ABSL_CHECK(std::isfinite(value));
    for (const float value : mesh.uvs | std::views::join) ABSL_CHECK(std::isfinite(value));
    for (const float value : mesh.colors | std::views::join) ABSL_CHECK(value >= 0 && value <= 1);
  }
  for (const MaterialData& material : model.materials) {
    for (const auto member : kMaterialMaps) {
      if (!(material.*member)) continue;
      const Image& image = *(material.*member)->image;
      ABSL_CHECK(!image.pixels.empty() &&
                 image.pixels.size() == uint64_t{image.width} * image.height);
    }
  }
}

// A scratch copy of the seeds, and libFuzzer's corpus of them.
class Seeds {
 public:
  Seeds() {
    std::string pattern = fs::temp_directory_path() / "kiln-seeds-XXXXXX";
    ABSL_CHECK(mkdtemp(pattern.data()) != nullptr);
    folder_ = pattern;
    corpus_ = folder_ / "corpus";
    fs::create_directory(corpus_);
    LoadContext context;
    for (const fs::path& seed : fs::directory_iterator(EnvironmentValue("KILN_SEEDS"))) {
      files_.emplace_back(folder_ / seed.filename(), ReadWholeFile(seed, context).value());
    }
    std::ranges::sort(files_);
    ABSL_CHECK_LE(files_.size(), 256U);
    for (const auto& [index, file] : std::views::enumerate(files_)) {
      WriteBytes(file.first, file.second);
      WriteBytes(corpus_ / file.first.filename(), static_cast<char>(index) + file.second);
    }
  }
  Seeds(const Seeds&) = delete;
  Seeds& operator=(const Seeds&) = delete;
  ~Seeds() { fs::remove_all(folder_); }

  const fs::path& corpus() const { return corpus_; }

  void Try(uint8_t choice, std::string_view bytes) const {
    const auto& [damaged, original] = files_[choice % files_.size()];
    WriteBytes(damaged, bytes);
    LoadContext image_context;
    DecodeImage(bytes, image_context).IgnoreError();
    for (const fs::path& path : files_ | std::views::keys) {
      if (path.stem() != damaged.stem()) continue;
      LoadContext context({.allow_losses = true});
      if (const auto model = ReadAnyModel(path, context); model.ok()) CheckPromises(*model);
    }
    WriteBytes(damaged, original);
  }

 private:
  fs::path folder_;
  fs::path corpus_;
  std::vector<std::pair<fs::path, std::string>> files_;
};

const Seeds& TheSeeds() {
  static const Seeds kSeeds;
  return kSeeds;
}

}  // namespace
}  // namespace kiln::fuzz

// It adds the corpus to the arguments, unless they name inputs of their own.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  static std::vector<char*> arguments(*argv, *argv + *argc);
  static std::string corpus = kiln::fuzz::TheSeeds().corpus();
  if (std::all_of(*argv + 1, *argv + *argc, [](const char* each) { return *each == '-'; })) {
    arguments.push_back(corpus.data());
    *argc = static_cast<int>(arguments.size());
    *argv = arguments.data();
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) {
    kiln::fuzz::TheSeeds().Try(data[0], {reinterpret_cast<const char*>(data) + 1, size - 1});
  }
  return 0;
}
