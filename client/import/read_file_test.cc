// What passes between a client and its reader, and what happens when that goes wrong.

#include "client/import/read_file.h"

#include <catch2/generators/catch_generators.hpp>

#include "client/import/reader/test_files.h"
#include "tests/doubles/scoped_variable.h"
#include "tests/status_matchers.h"

namespace kiln {
namespace {

// Puts a shell script in the reader's place.
testing::ScopedVariable FakeReader(std::string_view commands) {
  const auto script = testing::WriteFile("fake/kiln-reader", absl::StrCat("#!/bin/sh\n", commands));
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  return {"KILN_DAEMON", (script.parent_path() / "kilnd").c_str()};
}

TEST_CASE("a model comes back whole, and its maps still share their image") {
  const testing::GltfSquare square = {
      .material = R"("normalTexture": {"index": 0}, "occlusionTexture": {"index": 0})",
      .images = {testing::DataUri("image/png", testing::Png(2, testing::FourColors()))}};
  const ModelFile model =
      testing::Ok(ReadModelFile(testing::WriteFile("Whole.GLTF", square.Text())));
  CHECK(model.bounds.min == Vec3{-1, 0, -1});
  CHECK(model.meshes.at(0).triangles.size() == 2);
  const MaterialData& material = model.materials.at(0);
  CHECK(material.options.label == "paint");
  CHECK(material.normal_map->image->pixels == testing::FourColors());
  CHECK(material.normal_map->image == material.occlusion_map->image);
}

TEST_CASE("a file that is no model is refused by name, with the cause") {
  testing::CheckFails(ReadModelFile("nowhere/robot.glb"), absl::StatusCode::kNotFound,
                      {"nowhere/robot.glb", "No such file"});
  const auto [name, bytes, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"empty.obj", "", "is empty"},
      {"other.fbx", "x", "'.fbx' is not one of"},
      {"pointer.glb", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
  }));
  testing::CheckFails(ReadModelFile(testing::WriteFile(name, bytes)),
                      absl::StatusCode::kInvalidArgument, {name, cause});
}

TEST_CASE("a reader's death is an error that names the file") {
  const auto [commands, cause] = GENERATE(table<std::string, std::string>({
      {"ulimit -c 0; kill -SEGV $$", "SIGSEGV"},
      {"ulimit -c 0; kill -XCPU $$", "more time"},
      {"exit 3", "more memory"},
      {"printf '\\001' >&3", "exited with status 0"},
  }));
  const auto fake = FakeReader(commands);
  testing::CheckFails(ReadModelFile("robot.glb"), absl::StatusCode::kInvalidArgument,
                      {"robot.glb", cause});
}

TEST_CASE("an interruption ends a load that would go on") {
  const auto fake = FakeReader("exec sleep 60");
  int checks = 0;
  const auto check = [&] {
    return ++checks < 4 ? absl::OkStatus() : absl::CancelledError("enough");
  };
  testing::CheckFails(ReadModelFile("robot.glb", {.check_interrupt = check}),
                      absl::StatusCode::kCancelled, {"enough"});
  CHECK(checks == 4);
}

}  // namespace
}  // namespace kiln
