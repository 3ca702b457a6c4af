#include "server/render/tree.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <utility>

#include <glm/common.hpp>
#include <glm/vector_relational.hpp>
#include <tbb/parallel_invoke.h>

namespace kiln::render {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kBins = 32;
// What visiting a node costs, where testing a triangle costs 1.
constexpr float kNodeCost = 1.5F;
constexpr size_t kLeastParallelTriangles = 4096;
// Boxes grow by this fraction of their largest coordinate.
constexpr float kPadding = 0x1p-19F;

struct Box {
  glm::vec3 lower = glm::vec3(kInfinity);
  glm::vec3 upper = glm::vec3(-kInfinity);

  void Include(const Box& other) {
    lower = glm::min(lower, other.lower);
    upper = glm::max(upper, other.upper);
  }
  glm::vec3 centre() const { return (lower + upper) / 2.0F; }
  float HalfArea() const {
    const glm::vec3 size = upper - lower;
    return (size.x * size.y) + (size.y * size.z) + (size.z * size.x);
  }
};

struct Item {
  Box box;
  uint32_t triangle = 0;
};

// Sorts centres into equal bins along one axis.
struct Binning {
  int axis = 0;
  float start = 0;
  float bins_per_unit = 0;
  int count = 0;

  int BinOf(const Item& item) const {
    return std::min(static_cast<int>((item.box.centre()[axis] - start) * bins_per_unit), count - 1);
  }
};

struct Split {
  Binning binning;
  int first_right_bin = 0;
  // Each side's half area times its triangles.
  float cost = kInfinity;
};

Split BestSplitAlong(const Binning& binning, std::span<const Item> items) {
  struct Bin {
    Box box;
    uint32_t count = 0;

    void Include(const Bin& other) {
      box.Include(other.box);
      count += other.count;
    }
    float Cost() const {
      return count == 0 ? kInfinity : box.HalfArea() * static_cast<float>(count);
    }
  };
  std::array<Bin, kBins> bins;
  for (const Item& item : items) bins[binning.BinOf(item)].Include({item.box, 1});

  std::array<float, kBins> right_costs = {};
  Bin right;
  for (int i = binning.count - 1; i > 0; --i) {
    right.Include(bins[i]);
    right_costs[i] = right.Cost();
  }
  Split best;
  Bin left;
  for (int i = 1; i < binning.count; ++i) {
    left.Include(bins[i - 1]);
    if (const float cost = left.Cost() + right_costs[i]; cost < best.cost)
      best = {binning, i, cost};
  }
  return best;
}

Split BestSplit(std::span<const Item> items) {
  Box centres;
  for (const Item& item : items) centres.Include({item.box.centre(), item.box.centre()});
  const int count = static_cast<int>(std::min<size_t>(2 * items.size(), kBins));
  Split best;
  for (int axis = 0; axis < 3; ++axis) {
    const float scale = static_cast<float>(count) / (centres.upper[axis] - centres.lower[axis]);
    if (scale == kInfinity) continue;
    const Split split = BestSplitAlong({axis, centres.lower[axis], scale, count}, items);
    if (split.cost < best.cost) best = split;
  }
  return best;
}

class Builder {
 public:
  // A tree has fewer nodes than triangles.
  explicit Builder(std::span<Item> items) : items_(items), nodes_(items.size()) {}

  // Reorders the items into the leaves' order.
  Tree Build() && {
    const TreeChild root = Subtree(items_, 0);
    if ((root.reference & kLeafBit) != 0) {
      // Kernels start at a node. No ray enters a box that is inside out.
      nodes_[node_count_++] = {root,
                               {.reference = kLeafBit, .half_extents = glm::vec3(-kInfinity)}};
    }
    nodes_.resize(node_count_);
    return {.bounds = {root.centre, root.half_extents}, .nodes = std::move(nodes_)};
  }

 private:
  TreeChild Subtree(std::span<Item> items, int depth) {
    Box box;
    for (const Item& item : items) box.Include(item.box);
    const Bounds bounds = PaddedBounds(box.lower, box.upper);
    TreeChild child = {.centre = bounds.centre, .half_extents = bounds.half_extents, .triangles = static_cast<uint32_t>(items.size())};

    const size_t left_count = Partition(items, box, depth);
    if (left_count == 0) {
      child.reference = kLeafBit | (items.data() - items_.data()) << 2 | (items.size() - 1);
      return child;
    }
    child.reference = node_count_++;
    TreeNode& node = nodes_[child.reference];
    const auto left = [&] { node[0] = Subtree(items.first(left_count), depth + 1); };
    const auto right = [&] { node[1] = Subtree(items.subspan(left_count), depth + 1); };
    if (items.size() >= kLeastParallelTriangles) {
      tbb::parallel_invoke(left, right);
    } else {
      left();
      right();
    }
    return child;
  }

  // Returns how many items now belong to the left child, or 0 if they should all be one leaf.
  static size_t Partition(std::span<Item> items, const Box& box, int depth) {
    // Halving is the last resort: for equal centres, and where it alone keeps within the depth.
    const bool has_depth_to_spare = depth + std::bit_width(items.size()) < kMaxTreeDepth;
    const Split split = has_depth_to_spare && items.size() > 1 ? BestSplit(items) : Split();
    const float gain =
        (box.HalfArea() * (static_cast<float>(items.size()) - kNodeCost)) - split.cost;
    if (items.size() <= kMaxLeafTriangles && gain <= 0) return 0;
    if (split.cost == kInfinity) return items.size() / 2;
    const auto goes_left = [&](const Item& item) {
      return split.binning.BinOf(item) < split.first_right_bin;
    };
    return std::ranges::partition(items, goes_left).begin() - items.begin();
  }

  std::span<Item> items_;
  std::vector<TreeNode> nodes_;
  std::atomic<uint32_t> node_count_ = 0;
};

absl::StatusOr<std::vector<Item>> ItemsOf(std::span<const glm::vec3> vertices,
                                          std::span<const glm::uvec3> triangles) {
  std::vector<Item> items(triangles.size());
  for (uint32_t i = 0; i < items.size(); ++i) {
    items[i].triangle = i;
    for (const uint32_t index : {triangles[i].x, triangles[i].y, triangles[i].z}) {
      if (index >= vertices.size()) {
        return InvalidArgument("triangle {} names vertex {}, but there are {}", i, index,
                               vertices.size());
      }
      const glm::vec3 vertex = vertices[index];
      if (!glm::all(glm::lessThanEqual(glm::abs(vertex), glm::vec3(kMaxCoordinate)))) {
        return InvalidArgument("vertex {} is ({}, {}, {}); coordinates must be within {} of 0",
                               index, vertex.x, vertex.y, vertex.z, kMaxCoordinate);
      }
      items[i].box.Include({vertex, vertex});
    }
  }
  return items;
}

}  // namespace

Bounds PaddedBounds(glm::vec3 lower, glm::vec3 upper) {
  const glm::vec3 reach = glm::max(glm::abs(lower), glm::abs(upper));
  return {(lower + upper) / 2.0F,
          ((upper - lower) / 2.0F) + (kPadding * std::max({reach.x, reach.y, reach.z}))};
}

absl::StatusOr<Tree> BuildTree(std::span<const glm::vec3> vertices,
                               std::span<const glm::uvec3> triangles) {
  if (triangles.empty() || triangles.size() > kMaxTriangles) {
    return InvalidArgument("there are {} triangles, and must be from 1 to {}", triangles.size(),
                           kMaxTriangles);
  }
  KILN_ASSIGN_OR_RETURN(std::vector<Item> items, ItemsOf(vertices, triangles));
  Tree tree = Builder(items).Build();
  tree.order.reserve(items.size());
  for (const Item& item : items) tree.order.push_back(item.triangle);
  return tree;
}

}  // namespace kiln::render
