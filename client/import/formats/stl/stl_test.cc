#include "client/import/formats/stl/stl.h"

#include <absl/strings/ascii.h>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "client/import/formats/parsing/test_models.h"

namespace kiln::testing {
namespace {

constexpr std::string_view kText =
    "solid left arm\nfacet normal 1 0 0\nouter loop\nvertex 1 0 0\nvertex 0 2 0\nvertex 0 0 3\n"
    "endloop\nendfacet\nendsolid left arm\n";

// The same triangle, moved along X, for each of `spare`.
std::string Binary(std::string title, const std::vector<uint16_t>& spare = {0}) {
  title.resize(80);
  std::string bytes = title + BytesOf<uint32_t>(spare.size());
  for (float x = 0; const uint16_t bits : spare) {
    bytes += BytesOf(std::array<float, 12>{0, 0, 0, x + 1, 0, 0, x, 2, 0, x, 0, 3}) + BytesOf(bits);
    x += 5;
  }
  return bytes;
}

absl::StatusOr<ModelFile> Read(std::string_view bytes) {
  return ReadHere(ReadStl, WriteFile("a.stl", bytes));
}

TEST_CASE("an STL file is the same triangle however it was written") {
  const std::string text(kText);
  std::vector<std::string> files = AsSaved(text);
  files.append_range(std::vector{
      "\n " + text, absl::AsciiStrToUpper(text), Replaced(text, "endsolid left arm\n", ""),
      Replaced(text, "\n", " "), Replaced(text, "end", "end "), text + "Saved by a program\n",
      Replaced(text, "normal 1 0 0", "normal -1.#IND nan 0"), Replaced(text, " 2 ", " +2,0e0 "),
      Binary("exported"), Binary("solid with a facet"), Binary("solid with a facet") + "\r\n",
      Binary("padded") + std::string(100, '\0'), Binary("uncounted").replace(80, 1, 1, '\0')});
  const std::string bytes = GENERATE_REF(from_range(files));
  CAPTURE(bytes);
  const ModelFile model = Ok(Read(bytes));
  CheckCorners(model, {1, 0, 0, 0, 2, 0, 0, 0, 3});
  CHECK((model.meshes[0].normals.empty() && model.meshes[0].colors.empty()));
  CHECK_FALSE(model.meshes[0].color);
  CHECK(model.warnings.empty());
}

TEST_CASE("each solid is a node") {
  const ModelFile model = Ok(Read(Replaced(kText, "left", "right") + std::string(kText)));
  REQUIRE(model.nodes.size() == 3);
  CHECK(model.nodes[1].name == "right arm");
  CHECK(model.nodes[2].name == "left arm");
}

TEST_CASE("an STL file's colours are read as VisCAM and Magics write them") {
  const std::string magics = "COLOR=\x01\xBD\xFF\xFF";
  const auto [title, spare] = GENERATE_REF(table<std::string, std::vector<uint16_t>>({
      {"", {0xFC00, 0x8000 | (23 << 5) | 31}},
      {magics, {0x001F, 0x8000}},
  }));
  const MeshData mesh = Ok(Read(Binary(title, spare))).meshes.at(0);
  CheckNear(mesh.colors.at(0), {1, 0, 0});
  CheckNear(mesh.colors.at(5), {0, 0.509, 1});

  CheckNear(Ok(Read(Binary(magics, {0, 0}))).meshes.at(0).color.value(), {0, 0.509, 1});
  CHECK(Ok(Read(Binary("padded with spaces", {0x2020}))).meshes.at(0).color == std::nullopt);
}

TEST_CASE("a bad STL file is refused, with the cause") {
  const auto [bytes, cause] = GENERATE(table<std::string, std::string>({
      {std::string(kText.substr(0, 75)), "cut short"},
      {Replaced(kText, "0 2 0", "0 two 0"), "line 5: 'two' is not a number"},
      {Replaced(kText, "vertex 0 2 0", ""), "2 vertices"},
      {Binary("solid facet", {0, 0}).substr(0, 150), "150 bytes, but a binary file that counts 2"},
      {Binary("", {0, 0}).replace(80, 1, 1, '\1'), "counts 1 triangles, but its size is that of 2"},
      {"solid part\nendsolid part\n", "no triangles"},
  }));
  CheckFails(Read(bytes), absl::StatusCode::kInvalidArgument, {cause});
}

}  // namespace
}  // namespace kiln::testing
