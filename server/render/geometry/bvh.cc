#include "server/render/geometry/bvh.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <span>
#include <utility>

#include <glm/common.hpp>
#include <tbb/parallel_invoke.h>

namespace kiln::render {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kBins = 32;
// What visiting a node costs, where testing a triangle costs 1.
constexpr float kNodeCost = 1;
constexpr size_t kLeastParallelTriangles = 4096;

Box Padded(const Box& box) {
  const glm::vec3 reach = glm::max(glm::abs(box.lower), glm::abs(box.upper));
  const float padding = kPadding * std::max({reach.x, reach.y, reach.z});
  return {box.lower - padding, box.upper + padding};
}

// Sorts centres into equal bins along one axis.
struct Binning {
  int axis = 0;
  float start = 0;
  float bins_per_unit = 0;
  int count = 0;

  int BinOf(const TriangleBox& item) const {
    return std::min(static_cast<int>((item.box.centre()[axis] - start) * bins_per_unit), count - 1);
  }
};

struct Split {
  Binning binning;
  int first_right_bin = 0;
  // Each side's half area times its triangles.
  float cost = kInfinity;
};

Split BestSplitAlong(const Binning& binning, std::span<const TriangleBox> items) {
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
  for (const TriangleBox& item : items) bins[binning.BinOf(item)].Include({item.box, 1});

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

Split BestSplit(std::span<const TriangleBox> items) {
  Box centres;
  for (const TriangleBox& item : items) centres.Include({item.box.centre(), item.box.centre()});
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
  // A BVH has fewer nodes than triangles.
  Builder(std::span<TriangleBox> items, std::stop_token stop)
      : items_(items), stop_(std::move(stop)), nodes_(items.size()) {}

  // Reorders the items into the leaves' order.
  Bvh Build() && {
    const BvhChild root = Subtree(items_, 0);
    nodes_.resize(node_count_);
    return {.root = root, .nodes = std::move(nodes_)};
  }

 private:
  BvhChild Subtree(std::span<TriangleBox> items, int depth) {
    if (items.size() >= kLeastParallelTriangles && stop_.stop_requested()) return {};
    Box box;
    for (const TriangleBox& item : items) box.Include(item.box);
    BvhChild child = {.box = Padded(box), .triangles = static_cast<uint32_t>(items.size())};

    const size_t left_count = Partition(items, box, depth);
    if (left_count == 0) {
      child.first = items.data() - items_.data();
      return child;
    }
    child.first = node_count_++;
    std::array<BvhChild, 2>& node = nodes_[child.first];
    const auto left = [&] { node[0] = Subtree(items.first(left_count), depth + 1); };
    const auto right = [&] { node[1] = Subtree(items.subspan(left_count), depth + 1); };
    if (items.size() >= kLeastParallelTriangles) {
      tbb::parallel_invoke(left, right);
    } else {
      left();
      right();
    }
    child.height = 1 + std::max(node[0].height, node[1].height);
    return child;
  }

  // Returns how many items now belong to the left child, or 0 if they should all be one leaf.
  static size_t Partition(std::span<TriangleBox> items, const Box& box, int depth) {
    // Halving is the last resort: for equal centres, and where it alone keeps within the depth.
    const bool has_depth_to_spare = depth + std::bit_width(items.size()) < kBvhStackSize;
    const Split split = has_depth_to_spare && items.size() > 1 ? BestSplit(items) : Split();
    const float gain =
        (box.HalfArea() * (static_cast<float>(items.size()) - kNodeCost)) - split.cost;
    if (items.size() <= kMaxLeafTriangles && gain <= 0) return 0;
    if (split.cost == kInfinity) return items.size() / 2;
    const auto goes_left = [&](const TriangleBox& item) {
      return split.binning.BinOf(item) < split.first_right_bin;
    };
    return std::ranges::partition(items, goes_left).begin() - items.begin();
  }

  std::span<TriangleBox> items_;
  std::stop_token stop_;
  std::vector<std::array<BvhChild, 2>> nodes_;
  std::atomic<uint32_t> node_count_ = 0;
};

}  // namespace

Bvh BuildBvh(std::vector<TriangleBox> boxes, const std::stop_token& stop) {
  Bvh bvh = Builder(boxes, stop).Build();
  bvh.order.reserve(boxes.size());
  for (const TriangleBox& box : boxes) bvh.order.push_back(box.triangle);
  return bvh;
}

}  // namespace kiln::render
