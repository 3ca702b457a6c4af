// Which pixels of a region a triangle covers. Its vertices are in raster space: the column and the
// row, each times the depth; and the depth.

import scene;

// The pixels of one row that a triangle covers.
struct Span {
  float first_column = 0;
  uint count = 0;
  // The inverse depth along it, from the end where that is least, so that the terms have one sign.
  float far_column = 0;
  float far_inverse_depth = 0;
  float slope = 0;

  float inverse_depth_at(float column) {
    return fma(column - far_column, slope, far_inverse_depth);
  }
}

// Where an edge meets a row: the column times the depth, and the depth. Each end is those two, with
// its height over the row between them. The end above goes first, so both triangles of an edge get
// the very same point, and no pixel falls between them.
float2 edge_crossing(float3 above, float3 below) {
  float t = above.y / (above.y - below.y);
  return fma(float2(t), below.xz - above.xz, above.xz);
}

// Bits `first` to `last` of a word. Both are whole numbers from 0 to 63.
uint64_t bit_range(float first, float last) {
  return (~0ull << uint(first)) & (~0ull >> (63 - uint(last)));
}

// Whole numbers, inclusive.
struct PixelRectangle {
  float2 first;
  float2 last;

  PixelRectangle transposed() { return { first.yx, last.yx }; }
}

// A triangle in front of the eye, in pixels. Long thin ones cross many rows and cover few pixels,
// which `rows` finds far more cheaply than their spans would.
struct ProjectedTriangle {
  float2 a, b, c;
  // How far rounding may move a point of it.
  float margin;
  // Those of its bounds, in the region.
  PixelRectangle pixels;

  float2 size() { return pixels.last - pixels.first + 1; }
  // Whether it has less than a pixel's area for each row.
  bool is_thin() {
    return abs((b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x)) < 2 * size().y;
  }

  // A bit for each row, from `top` on, in which it may cover a pixel. It takes a step for each row
  // or column, whichever are fewer.
  uint64_t rows(float top) {
    bool by_columns = size().x < size().y;
    PixelRectangle range = by_columns ? pixels : pixels.transposed();
    float2 low = by_columns ? a : a.yx, middle = by_columns ? b : b.yx,
           high = by_columns ? c : c.yx;
    order(low, middle);
    order(middle, high);
    order(low, middle);
    float long_slope = slope(low, high), low_slope = slope(low, middle),
          high_slope = slope(middle, high);
    uint64_t mask = 0;
    for (float x = range.first.x; x <= range.last.x; ++x) {
      float short_slope = x < middle.x ? low_slope : high_slope;
      float on_long = fma(long_slope, x - low.x, low.y);
      float on_short = fma(short_slope, x - middle.x, middle.y);
      // So close to the middle vertex, either edge may be the one that counts.
      float error = abs(x - middle.x) <= 2 * margin
                        ? kInfinity
                        : margin * (2 + abs(long_slope) + abs(short_slope));
      float from = ceil(max(min(on_long, on_short) - error, range.first.y));
      float to = min(max(on_long, on_short) + error, range.last.y);
      if (from <= to) mask |= bit_range((by_columns ? from : x) - top, (by_columns ? to : x) - top);
    }
    return mask;
  }

  static void order(inout float2 first, inout float2 second) {
    float2 lower = first.x < second.x ? first : second;
    second = first.x < second.x ? second : first;
    first = lower;
  }
  float slope(float2 from, float2 to) { return (to.y - from.y) / max(to.x - from.x, margin); }
}

struct RasterTriangle {
  float3 a, b, c;

  // One that comes near the eye's plane gets the whole region, and no margin. `margin` is that of a
  // vertex in the picture.
  ProjectedTriangle project(PixelRectangle region, float margin) {
    static const float kMostMargin = 0.25;
    float3 depths = float3(a.z, b.z, c.z), inverse = 1 / depths;
    ProjectedTriangle flat = { a.xy * inverse.x, b.xy * inverse.y, c.xy * inverse.z, 0, region };
    float2 lower = min(flat.a, min(flat.b, flat.c)), upper = max(flat.a, max(flat.b, flat.c));
    float2 reach = max(-lower, upper);
    margin = (margin + max(reach.x, reach.y) / (1 << 20)) * max_component(depths) *
             max_component(inverse);
    if (min_component(depths) > 0 && margin < kMostMargin) {
      flat.margin = margin;
      flat.pixels = { max(ceil(lower - margin), region.first),
                      min(floor(upper + margin), region.last) };
    }
    return flat;
  }

  // The row's plane through the eye cuts the triangle in a line, which is all that need be clipped.
  // `facing` is the sign of the sides that are drawn, or 0 for both. No product here may be fused
  // with a sum, or two triangles could disagree on their edge.
  Span span(float row, PixelRectangle region, float near, float facing) {
    float3 a = this.a, b = this.b, c = this.c;
    a.y = fma(-row, a.z, a.y);
    b.y = fma(-row, b.z, b.y);
    c.y = fma(-row, c.z, c.y);
    bool a_above = a.y < 0, b_above = b.y < 0, c_above = c.y < 0;
    if ((a_above == b_above) & (b_above == c_above)) return {};
    bool ab_falls = a_above & !b_above, bc_falls = b_above & !c_above;
    bool ab_rises = b_above & !a_above, bc_rises = c_above & !b_above;
    float2 falling = edge_crossing(ab_falls   ? a
                                   : bc_falls ? b
                                              : c,
                                   ab_falls   ? b
                                   : bc_falls ? c
                                              : a);
    float2 rising = edge_crossing(ab_rises ? b : bc_rises ? c : a, ab_rises ? a : bc_rises ? b : c);

    bool rising_is_further = rising.y > falling.y;
    float2 far_end = rising_is_further ? rising : falling,
           near_end = rising_is_further ? falling : rising;
    if (near_end.y < near) {
      if (far_end.y < near) return {};
      float share = (near - near_end.y) / (far_end.y - near_end.y);
      near_end = float2(fma(share, far_end.x - near_end.x, near_end.x), near);
    }
    float far_inverse = 1 / far_end.y, near_inverse = 1 / near_end.y;
    float far_column = rounded_product(far_end.x, far_inverse);
    float near_column = rounded_product(near_end.x, near_inverse);
    // Seen from the front, the falling edge is on the left.
    if ((rising_is_further ? facing : -facing) * (far_column - near_column) < 0) return {};

    float first = max(ceil(min(far_column, near_column)), region.first.x);
    float end = min(ceil(max(far_column, near_column)), region.last.x + 1);
    if (!(first < end)) return {};
    return { first, uint(end - first), far_column, far_inverse,
             (near_inverse - far_inverse) / (near_column - far_column) };
  }
}
