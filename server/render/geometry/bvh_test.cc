#include "server/render/geometry/bvh.h"

#include <bit>
#include <cmath>
#include <random>
#include <ranges>
#include <utility>
#include <vector>

#include <catch2/generators/catch_generators.hpp>
#include <glm/common.hpp>
#include <glm/geometric.hpp>
#include <glm/vector_relational.hpp>

#include "server/render/geometry/bvh_records.h"
#include "tests/status_matchers.h"

namespace kiln::render {
namespace {

using testing::CheckFails;

// What a walk through all of a BVH's records finds.
struct Survey {
  // Returns the corners below a node, which a ray reaches with up to `stack` children put off.
  std::vector<glm::vec3> Visit(uint32_t record, int stack) {
    const auto node = std::bit_cast<BvhNode>(records.at(record));
    const glm::dvec3 cell =
        glm::abs(glm::uintBitsToFloat(node.cell_sizes << (glm::uvec3(0, 1, 2) * kCellSizeBits)));
    const int children = std::max((std::bit_width(node.children) + 7) / 8, 1);
    deepest_stack = std::max(deepest_stack, stack + children - 1);
    std::vector<glm::vec3> all;
    for (uint32_t shift = 0; std::cmp_less(shift, 8 * children); shift += 8) {
      const uint32_t reference = node.first_child + ((node.children >> shift) & 0xff);
      const uint32_t first = reference >> kCountBits;
      const uint32_t items = reference - (first << kCountBits);
      std::vector<glm::vec3> corners;
      if (items == 0) corners = Visit(first, stack + children - 1);
      for (const BvhRecord& triangle : std::span(records).subspan(first, items)) {
        ++visits.at(triangle[0].w);
        for (int i = 0; i < 3; ++i) {
          corners.push_back(
              glm::uintBitsToFloat(glm::uvec3(triangle[0][i], triangle[1][i], triangle[2][i])));
        }
      }
      const glm::dvec3 lower = (glm::uvec3(node.x[0], node.y[0], node.z[0]) >> shift) & 0xffU;
      const glm::dvec3 upper = (glm::uvec3(node.x[1], node.y[1], node.z[1]) >> shift) & 0xffU;
      for (const glm::dvec3 corner : corners) {
        const glm::dvec3 place = (corner - glm::dvec3(node.origin)) / cell;
        if (glm::clamp(place, lower + kCellSlack / 2.0, upper - kCellSlack / 2.0) != place) {
          FAIL("a corner lies outside a box above it");
        }
      }
      all.append_range(corners);
    }
    return all;
  }

  std::vector<BvhRecord> records;
  // For each triangle.
  std::vector<int> visits;
  int deepest_stack = 0;
};

TEST_CASE("each triangle is in one leaf, inside every box above it, within the stack") {
  const uint32_t count = GENERATE(1, 4, 5, 20'000);
  enum class Layout : uint8_t { kScattered, kAllEqual, kEverLarger };
  const Layout layout = GENERATE(Layout::kScattered, Layout::kAllEqual, Layout::kEverLarger);
  CAPTURE(count, layout);
  std::mt19937 random(1);
  std::uniform_real_distribution<float> unit(0, 1);
  std::vector<glm::vec3> vertices;
  std::vector<glm::uvec3> triangles;
  for (uint32_t i = 0; i < count; ++i) {
    glm::vec3 place(1);
    if (layout == Layout::kScattered) place = {unit(random), unit(random), unit(random)};
    // Sizes that grow this fast make the heuristic split off a few triangles at a time.
    if (layout == Layout::kEverLarger)
      place[i % 3] = std::exp2((static_cast<float>(i % 140)) - 102);
    vertices.append_range(
        std::array{place, place * glm::vec3(1.01, 1, 1), place * glm::vec3(1, 1.01, 1)});
    triangles.emplace_back(3 * i, (3 * i) + 1, (3 * i) + 2);
  }
  const Bvh bvh = BuildBvh(testing::Ok(BoxesOf(vertices, triangles)));
  const auto names = std::ranges::to<std::vector>(std::views::iota(0U, count));
  Survey survey = {PackBvh(bvh, vertices, triangles, names).records, std::vector<int>(count)};
  survey.Visit(1, 0);
  CHECK((survey.visits == std::vector<int>(count, 1)));
  CHECK(survey.deepest_stack <= kBvhStackSize);
}

TEST_CASE("the pieces of thin triangles have less area, and hold all of their points") {
  std::mt19937 random(2);
  std::uniform_real_distribution<float> unit(0, 1);
  const auto point = [&] { return glm::vec3(unit(random), unit(random), unit(random)); };
  std::vector<glm::vec3> vertices;
  std::vector<glm::uvec3> triangles;
  for (uint32_t i = 0; i < 200; ++i) {
    const glm::vec3 tip = point();
    const float length = i % 10 == 0 ? 1 : 0.01F;
    vertices.append_range(std::array{tip, tip + (length * point()), tip + (0.001F * point())});
    triangles.emplace_back(3 * i, (3 * i) + 1, (3 * i) + 2);
  }
  const std::vector<TriangleBox> boxes = testing::Ok(BoxesOf(vertices, triangles));
  const std::vector<TriangleBox> pieces = SplitLooseBoxes(boxes, vertices, triangles);
  const auto area_of = [](const std::vector<TriangleBox>& all) {
    float sum = 0;
    for (const TriangleBox& each : all) sum += each.box.HalfArea();
    return sum;
  };
  CHECK(pieces.size() < 2 * boxes.size());
  CHECK(area_of(pieces) < area_of(boxes) / 2);
  for (uint32_t i = 0; i < 20'000; ++i) {
    const glm::uvec3 at = triangles[i % triangles.size()];
    const glm::vec3 inside = glm::mix(
        vertices[at.y], glm::mix(vertices[at.x], vertices[at.z], unit(random)), unit(random));
    const auto holds = [&](const TriangleBox& piece) {
      return piece.triangle == i % triangles.size() &&
             glm::distance(glm::clamp(inside, piece.box.lower, piece.box.upper), inside) < 1e-6F;
    };
    if (std::ranges::none_of(pieces, holds))
      FAIL("no piece holds a point of triangle " << at.x / 3);
  }
}

TEST_CASE("a broken mesh is refused, with its first fault") {
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  const std::vector<glm::vec3> vertices = {{0, 0, 0}, {1, 0, 0}, {0, std::nanf(""), 0}};
  CheckFails(BoxesOf(vertices, {}), kInvalid, {"0 triangles"});
  CheckFails(BoxesOf(vertices, {{{0, 1, 1}, {0, 1, 3}}}), kInvalid, {"triangle 1", "vertex 3"});
  CheckFails(BoxesOf(vertices, {{glm::uvec3(0, 1, 2)}}), kInvalid, {"vertex 2", "nan"});
}

}  // namespace
}  // namespace kiln::render
