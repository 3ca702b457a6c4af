// Poses the geoms that have bodies, and finds the fixed ones that differ in some world.
import batch;
import kiln.per_world;
import kiln.pose;

static const int kNone = -1;
// Of a component of a unit quaternion, which float32 rounds in each of a chain's products.
static const float kQuatTolerance = 2e-6;

// Some worlds' rows of a simulator's arrays. One of the rotations is empty.
struct Slab {
  Worlds worlds;
  uint first_world;
  uint rows;
  uint geoms;
  StructuredBuffer<float3> geom_xpos;
  StructuredBuffer<float4> geom_xquat;
  StructuredBuffer<Rotation> geom_xmat;

  bool Has(uint row) { return row < rows && worlds.Has(first_world + row); }

  Pose PoseOf(uint row, uint index) {
    let geom = Item(row, index, geoms);
    let quat = Length(geom_xquat) != 0 ? geom.In(geom_xquat) : QuatOf(geom.In(geom_xmat));
    return Pose(geom.In(geom_xpos), quat);
  }
}

bool IsPlaced(Pose pose) { return IsPlaced(pose.position, any(pose.quat_wxyz != 0)); }

// Where a geom's instance was added.
struct Rest {
  Pose pose;
  // In metres.
  float tolerance;
  // Or kNone, if it is not drawn.
  int instance;
  // Its body's place among those of geoms, or kNone.
  int column;

  bool Holds(Pose other) {
    let quat = normalize(other.quat_wxyz);
    return all(abs(other.position - pose.position) <= tolerance) &&
           (all(abs(quat - pose.quat_wxyz) <= kQuatTolerance) ||
            all(abs(quat + pose.quat_wxyz) <= kQuatTolerance));
  }
}

// Where a stream puts the fixed geoms that have moved: the scene's `sparse_poses`, or its
// `local_poses`. The other is empty.
struct Room {
  RWStructuredBuffer<SparsePose> sparse;
  RWStructuredBuffer<Pose> whole;

  // It fails the work if the world has no place left.
  void Put(Worlds worlds, uint world, int instance, Pose pose) {
    if (whole.getCount() != 0) whole[worlds.Place(whole, world, instance)] = pose;
    if (sparse.getCount() == 0) return;
    var place = ~0u;
    let first = world * kSparsePoseColumns;
    for (uint i = first; i < first + kSparsePoseColumns && place == ~0u; ++i) {
      int before;
      InterlockedCompareExchange(sparse[i].instance, kNone, instance, before);
      if (before == kNone) place = i;
    }
    sparse[place].pose = pose;
  }
}

// A thread for each row, and each column of `poses` from `first_body` on.
[shader("compute")] [numthreads(128, 1, 1)]
void pose_geoms(uint3 id : SV_DispatchThreadID, uniform Slab slab, uniform uint first_body,
                StructuredBuffer<int> geoms_of_bodies, RWStructuredBuffer<Pose> poses) {
  let body = ItemOfThread(id.x, poses.getCount() / slab.worlds.count - first_body);
  if (!slab.Has(body.world) || geoms_of_bodies[body.index] == kNone) return;
  let pose = slab.PoseOf(body.world, geoms_of_bodies[body.index]);
  let place = slab.worlds.Place(poses, slab.first_world + body.world, first_body + body.index);
  poses[IfWorkedOut(IsPlaced(pose), place)] = pose;
}

// A thread for each row, and each sparse pose; or if the room is whole, each geom.
[shader("compute")] [numthreads(128, 1, 1)]
void clear_room(uint3 id : SV_DispatchThreadID, uniform Slab slab, StructuredBuffer<Rest> rests,
                uniform Room room) {
  let is_whole = room.whole.getCount() != 0;
  let item = ItemOfThread(id.x, is_whole ? slab.geoms : kSparsePoseColumns);
  if (!slab.Has(item.world)) return;
  let world = slab.first_world + item.world;
  if (!is_whole) {
    room.sparse[slab.worlds.Place(room.sparse, world, item.index)].instance = kNone;
  } else if (rests[item.index].column == kNone && rests[item.index].instance != kNone) {
    let as_added = float4(asfloat(kAsAdded));
    room.Put(slab.worlds, world, rests[item.index].instance, Pose(as_added.xyz, as_added));
  }
}

// A thread for each row and geom. A fixed geom that is not at rest gets its byte in `moved` set,
// and a place in the room, if there is a room.
[shader("compute")] [numthreads(128, 1, 1)]
void compare_geoms(uint3 id : SV_DispatchThreadID, uniform Slab slab, StructuredBuffer<Rest> rests,
                   RWStructuredBuffer<uint8_t> moved, uniform Room room) {
  let geom = ItemOfThread(id.x, slab.geoms);
  if (!slab.Has(geom.world)) return;
  let rest = rests[geom.index];
  if (rest.column != kNone) return;
  let pose = slab.PoseOf(geom.world, geom.index);
  if (!IsPlaced(pose) || rest.Holds(pose)) return;
  moved[geom.index] = 1;
  if (rest.instance != kNone)
    room.Put(slab.worlds, slab.first_world + geom.world, rest.instance, pose);
}

// These two take what gather_kernels.py has picked out. A thread for each of `gathered`.
[shader("compute")] [numthreads(128, 1, 1)]
void take_poses(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint first_body,
                StructuredBuffer<int> geoms_of_bodies, StructuredBuffer<Pose> gathered,
                RWStructuredBuffer<Pose> poses) {
  let body = ItemOfThread(id.x, Length(gathered) / worlds.count);
  if (!worlds.Has(body.world) || geoms_of_bodies[body.index] == kNone) return;
  let place = worlds.Place(poses, body.world, first_body + body.index);
  poses[IfWorkedOut(IsPlaced(gathered[id.x]), place)] = gathered[id.x];
}

[shader("compute")] [numthreads(128, 1, 1)]
void take_sparse(uint3 id : SV_DispatchThreadID, uniform Worlds worlds,
                 StructuredBuffer<uint> counts, StructuredBuffer<SparsePose> gathered,
                 RWStructuredBuffer<SparsePose> sparse) {
  let item = ItemOfThread(id.x, kSparsePoseColumns);
  if (!worlds.Has(item.world)) return;
  var taken = gathered[id.x];
  if (item.index >= counts[item.world]) taken.instance = kNone;
  sparse[counts[item.world] <= kSparsePoseColumns ? id.x : ~0u] = taken;
}

// Gives the bodies from `first_body` on the poses of the geoms that have these `rests`, and takes
// those out of the room. A thread for each world and geom.
[shader("compute")] [numthreads(128, 1, 1)]
void start_bodies(uint3 id : SV_DispatchThreadID, uniform uint worlds, uniform uint first_body,
                  StructuredBuffer<Rest> rests, uniform Room room, RWStructuredBuffer<Pose> poses) {
  let geom = ItemOfThread(id.x, Length(rests));
  if (geom.world >= worlds) return;
  let rest = rests[geom.index];
  var pose = rest.pose;
  if (rest.instance != kNone && room.whole.getCount() != 0) {
    let placed = room.whole[geom.world * (room.whole.getCount() / worlds) + rest.instance];
    if (asuint(placed.w) != kAsAdded) pose = placed;
  }
  let columns = rest.instance == kNone ? 0 : room.sparse.getCount() / worlds;
  for (uint i = geom.world * columns; i < (geom.world + 1) * columns; ++i) {
    if (room.sparse[i].instance != rest.instance) continue;
    pose = room.sparse[i].pose;
    room.sparse[i].instance = kNone;
  }
  poses[geom.world * (poses.getCount() / worlds) + first_body + geom.index] = pose;
}

// Where one of a model's fields differs from the `first` model's, for a geom or a material that is
// `watched`, these set `needs[need]`. If that is empty, they fail the work. A thread for each value.
[shader("compute")] [numthreads(128, 1, 1)]
void compare_words(uint3 id : SV_DispatchThreadID, uniform uint need, StructuredBuffer<uint> values,
                   StructuredBuffer<uint> first, StructuredBuffer<uint8_t> watched,
                   RWStructuredBuffer<uint8_t> needs) {
  if (id.x >= Length(values)) return;
  let at = id.x % Length(first);
  if (values[id.x] != first[at] && watched[at / (Length(first) / Length(watched))] != 0)
    needs[need] = 1;
}

[shader("compute")] [numthreads(128, 1, 1)]
void compare_flags(uint3 id : SV_DispatchThreadID, uniform uint need,
                   StructuredBuffer<uint8_t> values, StructuredBuffer<uint8_t> first,
                   StructuredBuffer<uint8_t> watched, RWStructuredBuffer<uint8_t> needs) {
  if (id.x >= Length(values)) return;
  let at = id.x % Length(first);
  if ((values[id.x] != 0) != (first[at] != 0) && watched[at] != 0) needs[need] = 1;
}
