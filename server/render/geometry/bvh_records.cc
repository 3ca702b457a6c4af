#include "server/render/geometry/bvh_records.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <ranges>
#include <utility>

#include <absl/container/inlined_vector.h>
#include <glm/common.hpp>
#include <tbb/parallel_for.h>

namespace kiln::render {
namespace {

using Children = absl::InlinedVector<BvhChild, kBvhWidth>;

// BvhNode.fit in kernels/render/bvh_node.slang does the same.
void Fit(BvhNode& node, std::span<const BvhChild> children) {
  constexpr uint32_t kDroppedBits = 31 - kCellSizeBits;
  Box grid;
  for (const BvhChild& child : children) grid.Include(child.box);
  const glm::uvec3 least =
      glm::floatBitsToUint(glm::max((grid.upper - grid.lower) / kGridCells, kMinCellSize));
  const glm::uvec3 sizes = (least + ((1U << kDroppedBits) - 1)) >> kDroppedBits << kDroppedBits;
  node.cell_sizes = sizes.x | (sizes.y >> kCellSizeBits) | (sizes.z >> (2 * kCellSizeBits));
  const glm::vec3 cell =
      glm::abs(glm::uintBitsToFloat(node.cell_sizes << (glm::uvec3(0, 1, 2) * kCellSizeBits)));
  node.origin = grid.lower - (2 * kCellSlack * cell);
  for (const auto [index, child] : std::views::enumerate(children)) {
    const auto shift = static_cast<uint32_t>(8 * index);
    const glm::uvec3 lower = glm::max(((child.box.lower - node.origin) / cell) - kCellSlack, 0.0F);
    const glm::uvec3 upper = glm::ceil(((child.box.upper - node.origin) / cell) + kCellSlack);
    node.x |= glm::uvec2(lower.x, upper.x) << shift;
    node.y |= glm::uvec2(lower.y, upper.y) << shift;
    node.z |= glm::uvec2(lower.z, upper.z) << shift;
  }
}

class Packer {
 public:
  explicit Packer(const Bvh& bvh) : bvh_(bvh), triangle_records_(bvh.order.size()) {
    const Box& bounds = bvh.root.box;
    records_.reserve(2 + bvh.order.size() + bvh.nodes.size());
    records_.push_back({glm::uvec4(glm::floatBitsToUint(bounds.lower), 0),
                        glm::uvec4(glm::floatBitsToUint(bounds.upper), 0)});
    records_.emplace_back();
    PackNode(bvh.root, /*record=*/1, /*level=*/0, kBvhStackSize);
  }

  BvhRecords Finish(std::span<const glm::vec3> vertices, std::span<const glm::uvec3> triangles,
                    std::span<const uint32_t> names) && {
    tbb::parallel_for(size_t{0}, bvh_.order.size(), [&](size_t i) {
      const glm::uvec3 corners = triangles[bvh_.order[i]];
      for (int axis = 0; axis < 3; ++axis) {
        const glm::vec3 along = {vertices[corners.x][axis], vertices[corners.y][axis],
                                 vertices[corners.z][axis]};
        records_[triangle_records_[i]][axis] = {glm::floatBitsToUint(along), names[bvh_.order[i]]};
      }
    });
    std::vector<uint32_t> levels = {static_cast<uint32_t>(nodes_by_level_.size() + 1)};
    for (const auto& nodes : nodes_by_level_) levels.push_back(levels.back() + nodes.size());
    levels.append_range(std::views::join(nodes_by_level_));
    return {std::move(records_), std::move(levels)};
  }

 private:
  // Opens the largest node among them until there are enough, and sorts them from large to small.
  // A ray may put off all but one, and must still have `stack` enough to go down any by twos.
  Children WideChildren(const BvhChild& parent, int stack) const {
    const auto area = [](const BvhChild& child) { return child.box.HalfArea(); };
    Children children = {parent};
    while (children.size() < kBvhWidth) {
      const auto largest = std::ranges::find_if_not(children, &BvhChild::is_leaf);
      if (largest == children.end()) break;
      Children wider = children;
      const std::array<BvhChild, 2>& pair = bvh_.nodes[largest->first];
      wider[largest - children.begin()] = pair[0];
      wider.push_back(pair[1]);
      const int height = std::ranges::max(wider, {}, &BvhChild::height).height;
      if (static_cast<int>(children.size()) + height > stack) break;
      children = std::move(wider);
      std::ranges::sort(children, std::greater(), area);
    }
    return children;
  }

  void PackNode(const BvhChild& parent, uint32_t record, uint32_t level, int stack) {
    if (level == nodes_by_level_.size()) nodes_by_level_.emplace_back();
    nodes_by_level_[level].push_back(record);
    const Children children = WideChildren(parent, stack);
    const uint32_t first = records_.size();
    BvhNode node = {.first_child = first << kCountBits};
    Fit(node, children);
    std::array<uint32_t, kBvhWidth> child_records = {};
    for (const auto [index, child] : std::views::enumerate(children)) {
      const uint32_t start = child_records[index] = records_.size();
      const uint32_t items = child.is_leaf() ? child.triangles : 0;
      node.children |= (((start - first) << kCountBits) | items) << (8 * index);
      for (uint32_t i = 0; i < items; ++i) triangle_records_[child.first + i] = start + i;
      records_.resize(start + std::max(items, 1U));
    }
    records_[record] = std::bit_cast<BvhRecord>(node);
    const int left = stack - static_cast<int>(children.size() - 1);
    for (const auto [child, start] : std::views::zip(children, child_records)) {
      if (!child.is_leaf()) PackNode(child, start, level + 1, left);
    }
  }

  const Bvh& bvh_;
  std::vector<BvhRecord> records_;
  // By the order of the leaves.
  std::vector<uint32_t> triangle_records_;
  std::vector<std::vector<uint32_t>> nodes_by_level_;
};

}  // namespace

BvhRecords PackBvh(const Bvh& bvh, std::span<const glm::vec3> vertices,
                   std::span<const glm::uvec3> triangles, std::span<const uint32_t> names) {
  return Packer(bvh).Finish(vertices, triangles, names);
}

}  // namespace kiln::render
