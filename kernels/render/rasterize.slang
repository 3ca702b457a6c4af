// Starts a pinhole camera's visibility buffer with the meshes whose triangles are not far smaller
// than pixels.
//
// A group keeps one region's z-buffer in shared memory. Its waves take batches of clusters in turn,
// and at each level hand on only what may cover a pixel, shared out so that all lanes have work: a
// lane culls a cluster, culls a triangle, finds a triangle's rows, finds a row's span, and then
// draws a pixel.

import footprint;
import mesh;
import scanlines;
import scene;
import sensor;
import view;
import visibility;
import wave;

static const uint kWaves = 8;
static const uint kMaxRegionSize = 64;
// Odd, so that the rows of a column lie in different banks.
static const uint kPitch = kMaxRegionSize + 1;

// A cluster that covers no more is tested for occlusion.
static const uint kMaxOcclusionPixels = 16;

// It is 0 where nothing was drawn, and as an integer it is larger when nearer. Its id is a slot and
// a triangle, as in the visibility buffer.
struct Fragment {
  uint64_t bits;

  static Fragment of(float inverse_depth, uint id) {
    return { uint64_t(asuint(inverse_depth)) << 32 | id };
  }
  float inverse_depth() { return asfloat(uint(bits >> 32)); }
  uint id() { return uint(bits); }
}

// Of Fragments.
groupshared uint64_t z_buffer[kMaxRegionSize * kPitch];
// The ids of triangles that wait for a full wave of their like.
groupshared uint queues[kWaves * 2 * kLanes];
groupshared uint batches_taken;

// The place of the `n`th bit that is set, from 0.
uint nth_set_bit(uint64_t mask, uint n) {
  uint below = countbits(uint(mask));
  uint word = uint(n < below ? mask : mask >> 32), place = n < below ? 0 : 32;
  if (n >= below) n -= below;
  [ForceUnroll]
  for (uint width = 16; width != 0; width /= 2) {
    below = countbits(word & ((1u << width) - 1));
    if (n < below) continue;
    n -= below;
    word >>= width;
    place += width;
  }
  return place;
}

// Half a wave of clusters leaves lanes idle, but shares a small mesh among more waves.
uint batch_shift(uint clusters) { return clusters < kWaves * kLanes ? 4 : 5; }

// Up to a wave of one mesh's clusters.
struct Batch {
  uint slot = 0;
  uint first_cluster = 0;
  // A bit for each that may be visible and has yet to be drawn, and each that crosses the near
  // plane.
  uint visible = 0;
  uint unprojected = 0;
}

// The batches of all the footprints that meet the region are numbered in a row, from near to far.
// This is where a wave is among them.
struct BatchCursor {
  // How many footprints have been looked at. The lanes have the last 32 of those.
  uint done = 0;
  uint slot = 0;
  uint first_batch = 0;
  uint end_batch = 0;
}

// Every method is for a whole wave.
struct Region {
  Sensor sensor;
  StructuredBuffer<Mesh> meshes;
  StructuredBuffer<Primitive> primitives;
  StructuredBuffer<RasterMesh> raster_meshes;
  uint first_slot;
  uint face_bits;
  uint lane;
  uint queue;
  PixelRectangle pixels;
  // From its first to the last of any region. Unlike `pixels`, this takes no register.
  float2 last_pixel;
  // Of the sample from each pixel's centre.
  float2 sample_offset;
  // Covers the rounding of a projected corner.
  float margin;

  RasterMesh mesh_in(uint slot) {
    RasterMesh mesh = raster_meshes[first_slot + slot];
    if (sensor.has(Feature.Supersampling)) {
      Transform plain = mesh.raster_from_object;
      mesh.raster_from_object.x = fma(float4(-sample_offset.x), plain.z, plain.x);
      mesh.raster_from_object.y = fma(float4(-sample_offset.y), plain.z, plain.y);
    }
    return mesh;
  }
  // The sign of the sides that are drawn, or 0 for both.
  float facing_of(RasterMesh mesh) {
    return !sensor.has(Feature.CullBackfaces) ? 0 : mesh.is_mirrored() ? -1 : 1;
  }

  uint index_of(float2 pixel) {
    return uint((pixel.y - pixels.first.y) * kPitch + (pixel.x - pixels.first.x));
  }

  // Of surfaces that coincide, the lower instance's is kept.
  bool replaces(Fragment ours, Fragment theirs) {
    bool is_nearer = theirs.inverse_depth() <= ours.inverse_depth() * (1 - kCoincidence);
    bool is_further = !(ours.inverse_depth() > theirs.inverse_depth() * (1 - kCoincidence));
    if (is_nearer | is_further) return is_nearer;
    uint our_slot = ours.id() >> face_bits, their_slot = theirs.id() >> face_bits;
    if (our_slot == their_slot) return ours.bits > theirs.bits;
    return primitives[first_slot + our_slot].instance() <
           primitives[first_slot + their_slot].instance();
  }

  // The lanes go round together. One that spun alone could leave its wave split for good.
  [ForceInline]
  void depth_test(bool has_pixel, uint pixel_index, Fragment fragment) {
    // Nothing replaces a NaN, so a lane that holds it is done.
    static const uint64_t kDone = 0x7fc00000ull << 32;
    uint64_t held = has_pixel ? z_buffer[pixel_index] : kDone;
    for (;;) {
      bool wins = replaces(fragment, Fragment(held));
      uint64_t found = held;
      if (wins) InterlockedCompareExchange(z_buffer[pixel_index], held, fragment.bits, found);
      if (!any_lane(found != held)) return;
      held = found != held ? found : kDone;
    }
  }

  // Each lane draws the first pixel of its span, and they share out the rest.
  [ForceInline]
  void draw_spans(Span span, float row, uint id) {
    uint first_index = index_of(float2(span.first_column, row));
    depth_test(span.count != 0, first_index,
               Fragment.of(span.inverse_depth_at(span.first_column), id));
    if (!any_lane(span.count > 1)) return;
    uint rest = max(span.count, 1) - 1, end = inclusive_scan(rest, lane);
    // These two are to have a pixel's number among the rest added.
    first_index += 1 - (end - rest);
    span.first_column += 1 - float(end - rest);
    for (uint done = 0, total = shuffle(end, kLanes - 1); done < total; done += kLanes) {
      uint pixel = done + lane, owner = owner_of(pixel, end);
      Span theirs = { shuffle(span.first_column, owner), 0, shuffle(span.far_column, owner),
                      shuffle(span.far_inverse_depth, owner), shuffle(span.slope, owner) };
      depth_test(
          pixel < total, shuffle(first_index, owner) + pixel,
          Fragment.of(theirs.inverse_depth_at(theirs.first_column + pixel), shuffle(id, owner)));
    }
  }

  // A bit for each of the region's rows in which the lane's triangle may cover a pixel.
  [ForceInline]
  uint64_t rows_of(RasterTriangle triangle, bool exists) {
    ProjectedTriangle flat = triangle.project(pixels, margin);
    float2 size = flat.size();
    exists &= (size.x >= 1) & (size.y >= 1) &
              (max(triangle.a.z, max(triangle.b.z, triangle.c.z)) >= sensor.near);
    uint all_rows = wave_sum(exists ? uint(size.y) : 0);
    // The wave waits for each step of the search, and so many spans cost as much.
    static const float kSpansPerStep = 4;
    bool searches = (all_rows > kLanes) & (min(size.x, size.y) * kSpansPerStep <= all_rows) &
                    (flat.margin != 0) & flat.is_thin();
    if (!exists) return 0;
    if (searches) return flat.rows(pixels.first.y);
    return bit_range(flat.pixels.first.y - pixels.first.y, flat.pixels.last.y - pixels.first.y);
  }

  // Draws `count` triangles of the wave's queue, from `start` on.
  [ForceInline]
  void draw_queued(uint start, uint count) {
    sync_wave();
    uint id = queues[queue + start + min(lane, count - 1)];
    sync_wave();
    RasterMesh mesh = mesh_in(id >> face_bits);
    let lanes = meshes[mesh.mesh()].cluster_lanes;
    uint face = id & ((1u << face_bits) - 1), cluster = face & ~(kClusterLanes - 1);
    ClusterLane own = lanes[face];
    Transform to_raster = mesh.raster_from_object;
    RasterTriangle triangle = {
      to_raster.apply_point(lanes[cluster + own.vertex_lane(0)].position.xyz),
      to_raster.apply_point(lanes[cluster + own.vertex_lane(1)].position.xyz),
      to_raster.apply_point(lanes[cluster + own.vertex_lane(2)].position.xyz)
    };
    float facing = facing_of(mesh);

    uint64_t rows = rows_of(triangle, lane < count);
    uint end = inclusive_scan(countbits(uint(rows)) + countbits(uint(rows >> 32)), lane);
    for (uint done = 0, total = shuffle(end, kLanes - 1); done < total; done += kLanes) {
      uint owner = owner_of(done + lane, end);
      uint64_t their_rows =
          uint64_t(shuffle(uint(rows >> 32), owner)) << 32 | shuffle(uint(rows), owner);
      float row = pixels.first.y + nth_set_bit(their_rows, shuffle(end, owner) - 1 - (done + lane));
      RasterTriangle theirs = { shuffle(triangle.a, owner), shuffle(triangle.b, owner),
                                shuffle(triangle.c, owner) };
      Span span = theirs.span(row, pixels, sensor.near, shuffle(facing, owner));
      if (done + lane >= total) span.count = 0;
      draw_spans(span, row, shuffle(id, owner));
    }
  }

  // Whether the cluster may show in some pixel. One that crosses the near plane has no rectangle.
  bool may_be_visible(ClusterBounds bounds, Transform raster_from_object, float3 eye,
                      out bool crosses_near) {
    float3 half_extents = bounds.half_extents.xyz;
    float2 first = pixels.first, last = pixels.last;
    float near = sensor.near;
    float3 centre = raster_from_object.apply_point(bounds.centre.xyz);
    float half_depth = fused_dot(abs(raster_from_object.z.xyz), half_extents);
    float nearest = centre.z - half_depth;
    crosses_near = nearest < near;
    if (sensor.has(Feature.CullBackfaces)) {
      // The normal cone test: Shirman and Abi-Ezzi, "The Cone of Normals" (1993).
      float3 axis = bounds.cone_axis(), from_eye = bounds.centre.xyz - eye;
      float radius = length(half_extents);
      if (dot(from_eye, axis) - fused_dot(abs(axis), half_extents) >
          bounds.cone_sine() * (length(from_eye) + radius))
        return false;
    }
    // Each side of the region is a plane through the eye.
    float2 pivot = crosses_near ? (first + last) / 2 : centre.xy / centre.z;
    float2 extent = float2(
        fused_dot(abs(raster_from_object.x.xyz - pivot.x * raster_from_object.z.xyz), half_extents),
        fused_dot(abs(raster_from_object.y.xyz - pivot.y * raster_from_object.z.xyz),
                  half_extents));
    if (crosses_near) {
      float farthest = centre.z + half_depth;
      return farthest >= near &&
             all(abs(centre.xy - pivot * centre.z) - extent <= (last - pivot + 1) * farthest);
    }
    extent /= nearest;
    float2 from = ceil(max(pivot - extent - margin, first)),
           to = floor(min(pivot + extent + margin, last));
    if ((from.x > to.x) | (from.y > to.y)) return false;
    uint2 size = uint2(to - from) + 1;
    if (size.x * size.y > kMaxOcclusionPixels) return true;
    uint occluding = asuint((1 + 4 * kCoincidence) / nearest);
    uint pixel_index = index_of(from);
    for (uint i = 0, x = 0; i < size.x * size.y; ++i) {
      if (asuint(Fragment(z_buffer[pixel_index + x]).inverse_depth()) <= occluding) return true;
      if (++x == size.x) {
        x = 0;
        pixel_index += kPitch;
      }
    }
    return false;
  }

  // A lane holds a vertex, and a triangle that names three lanes. Whether that may cover a pixel.
  bool may_cover(ClusterLane own, Transform raster_from_object, float facing) {
    float3 vertex = raster_from_object.apply_point(own.position.xyz);
    float2 pixel = fma(vertex.xy, float2(1 / vertex.z), -pixels.first);
    float2 a = shuffle(pixel, own.shuffle_lane(0)), b = shuffle(pixel, own.shuffle_lane(1)),
           c = shuffle(pixel, own.shuffle_lane(2));
    float2 lower = min(a, min(b, c)), upper = max(a, max(b, c));
    float2 to = floor(min(upper + margin, last_pixel)), room = to - max(lower - margin, 0);
    // Most small triangles have one pixel in their rectangle, and miss it.
    a -= to;
    b -= to;
    c -= to;
    float3 edges = float3(a.x * b.y - a.y * b.x, b.x * c.y - b.y * c.x, c.x * a.y - c.y * a.x);
    float error_bound = margin * (upper.x - lower.x + upper.y - lower.y);
    bool misses = (max(room.x, room.y) < 1) &
                  (min(max_component(edges), -min_component(edges)) > error_bound);
    bool is_back = (edges.x + edges.y + edges.z) * facing > error_bound;
    return (min(room.x, room.y) >= 0) & !misses & !is_back;
  }

  // Queues the triangles of the batch's next clusters, until a wave of them waits.
  [ForceInline]
  void queue_triangles(inout Batch batch, inout uint queued) {
    RasterMesh mesh = mesh_in(batch.slot);
    let lanes = meshes[mesh.mesh()].cluster_lanes;
    float facing = facing_of(mesh);
    uint first_face = batch.first_cluster * kLanes + lane;
    // Each cluster is fetched while the one before is culled.
    uint next = firstbithigh(batch.visible);
    ClusterLane fetched = lanes[first_face + next * kLanes];
    do {
      uint face = first_face + next * kLanes, bit = 1u << next;
      ClusterLane own = fetched;
      batch.visible ^= bit;
      next = firstbithigh(batch.visible | 1);
      fetched = lanes[first_face + next * kLanes];
      bool covers =
          may_cover(own, mesh.raster_from_object, facing) | ((batch.unprojected & bit) != 0);
      covers = select(own.has_triangle(), covers, false);
      uint covering = ballot(covers);
      if (covers) queues[queue + queued + rank_in(covering, lane)] = batch.slot << face_bits | face;
      queued += countbits(covering);
    } while ((batch.visible != 0) & (queued < kLanes));
  }

  // Gives the region's next batch that has a visible cluster, or else one that has none.
  [ForceInline]
  Batch take_batch(StructuredBuffer<Footprint> footprints, uint start, uint count,
                   inout BatchCursor cursor) {
    Batch batch = {};
    while (batch.visible == 0) {
      uint number = 0;
      if (lane == 0) InterlockedAdd(batches_taken, 1, number);
      number = from_first_lane(number);
      uint later = ballot(number < cursor.end_batch);
      for (; later == 0; later = ballot(number < cursor.end_batch)) {
        if (cursor.done >= count) return batch;
        Footprint footprint = footprints[start + min(cursor.done + lane, count - 1)];
        cursor.slot = footprint.slot();
        uint batches = 0;
        if (cursor.done + lane < count &&
            footprint.overlaps(CellRange(uint2(pixels.first), uint2(pixels.last)))) {
          uint clusters =
              meshes[raster_meshes[first_slot + cursor.slot].mesh()].clusters.getCount();
          batches = ((clusters - 1) >> batch_shift(clusters)) + 1;
        }
        cursor.end_batch = shuffle(cursor.end_batch, kLanes - 1) + inclusive_scan(batches, lane);
        cursor.first_batch = cursor.end_batch - batches;
        cursor.done += kLanes;
      }
      uint owner = firstbitlow(later);
      batch.slot = shuffle(cursor.slot, owner);
      RasterMesh mesh = mesh_in(batch.slot);
      let clusters = meshes[mesh.mesh()].clusters;
      uint shift = batch_shift(clusters.getCount());
      batch.first_cluster = (number - shuffle(cursor.first_batch, owner)) << shift;

      bool crosses_near = false;
      bool is_visible = lane >> shift == 0 && batch.first_cluster + lane < clusters.getCount() &&
                        may_be_visible(clusters[batch.first_cluster + lane],
                                       mesh.raster_from_object, mesh.eye(), crosses_near);
      batch.visible = ballot(is_visible);
      batch.unprojected = ballot(crosses_near);
    }
    return batch;
  }

  [ForceInline]
  void draw_all(StructuredBuffer<Footprint> footprints, uint start, uint count) {
    BatchCursor cursor = {};
    Batch batch = {};
    uint queued = 0;
    for (bool has_more = true; has_more;) {
      if (batch.visible == 0) batch = take_batch(footprints, start, count, cursor);
      has_more = batch.visible != 0;
      if (has_more) queue_triangles(batch, queued);
      if (queued >= (has_more ? kLanes : 1)) {
        uint drawn = min(queued, kLanes);
        queued -= drawn;
        draw_queued(queued, drawn);
      }
    }
  }
}

// Groups are a world, a column of regions, and a row of them for each sample.
[shader("compute")]
[numthreads(1, kWaves* kLanes, 1)]
void rasterize(uint3 group: SV_GroupID, uint3 thread: SV_GroupThreadID, uniform Sensor sensor,
               uniform FootprintLists lists, uniform uint2 region_size, uniform float2 last_pixel,
               uniform float margin, uniform VisibilityBuffer visibility,
               StructuredBuffer<uint> counts, StructuredBuffer<Footprint> sorted,
               StructuredBuffer<Mesh> meshes, StructuredBuffer<Primitive> primitives,
               StructuredBuffer<RasterMesh> raster_meshes) {
  uint world = group.x, sample = group.z % sensor.samples();
  uint count = counts[lists.rasterized_count_index(world)];
  if (count == 0) return;
  uint2 corner = uint2(group.y, group.z / sensor.samples()) * region_size;
  uint2 size = min(region_size, sensor.size - corner);
  for (uint pixel_index = thread.y; pixel_index < size.y * kPitch; pixel_index += kWaves * kLanes)
    z_buffer[pixel_index] = 0;
  if (thread.y == 0) batches_taken = 0;
  GroupMemoryBarrierWithGroupSync();

  uint lane = thread.y % kLanes, wave = from_first_lane(thread.y / kLanes);
  uint face_bits = visibility.face_bits.x;
  Region region = { sensor,
                    meshes,
                    primitives,
                    raster_meshes,
                    world * lists.slots,
                    face_bits,
                    lane,
                    wave * 2 * kLanes,
                    PixelRectangle(float2(corner), float2(corner + size - 1)),
                    last_pixel,
                    sensor.sample_offset(sample),
                    margin };
  region.draw_all(sorted, (world + 1) * lists.capacity - count, count);
  GroupMemoryBarrierWithGroupSync();

  uint picture = world * sensor.samples() + sample;
  for (uint row = wave; row < size.y; row += kWaves) {
    for (uint column = lane; column < size.x; column += kLanes) {
      let fragment = Fragment(z_buffer[row * kPitch + column]);
      float depth = 1 / fragment.inverse_depth();
      Hit hit = {};
      if (depth < sensor.far)
        hit = { fragment.id() >> face_bits, fragment.id() & ((1u << face_bits) - 1) };
      visibility.store(sensor.features, sensor.index_of(picture, corner + uint2(column, row)), hit,
                       depth);
    }
  }
}
