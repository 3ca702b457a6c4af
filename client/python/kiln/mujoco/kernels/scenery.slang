// Poses the geoms that have bodies, and finds the fixed ones that differ in some world.
import batch;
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
  // In metres. It is negative once the geom has a body.
  float tolerance;
  // Or kNone, if it is not drawn.
  int instance;

  bool Holds(Pose other) {
    let quat = normalize(other.quat_wxyz);
    return all(abs(other.position - pose.position) <= tolerance) &&
           (all(abs(quat - pose.quat_wxyz) <= kQuatTolerance) ||
            all(abs(quat + pose.quat_wxyz) <= kQuatTolerance));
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

[shader("compute")] [numthreads(128, 1, 1)]
void clear_sparse(uint3 id : SV_DispatchThreadID, uniform Slab slab,
                  RWStructuredBuffer<SparsePose> sparse) {
  if (slab.Has(id.x / kSparsePoseColumns))
    sparse[slab.first_world * kSparsePoseColumns + id.x].instance = kNone;
}

// A thread for each row and geom. It sets the byte in `moved` of a fixed geom that is not at rest.
// Unless `sparse` is empty it moves that geom too, or fails the work if its world has no room.
[shader("compute")] [numthreads(128, 1, 1)]
void compare_geoms(uint3 id : SV_DispatchThreadID, uniform Slab slab, StructuredBuffer<Rest> rests,
                   RWStructuredBuffer<uint8_t> moved, RWStructuredBuffer<SparsePose> sparse) {
  let geom = ItemOfThread(id.x, slab.geoms);
  if (!slab.Has(geom.world)) return;
  let rest = rests[geom.index];
  if (rest.tolerance < 0) return;
  let pose = slab.PoseOf(geom.world, geom.index);
  if (!IsPlaced(pose) || rest.Holds(pose)) return;
  moved[geom.index] = 1;
  if (sparse.getCount() == 0 || rest.instance == kNone) return;

  var place = ~0u;
  let first = (slab.first_world + geom.world) * kSparsePoseColumns;
  for (uint i = first; i < first + kSparsePoseColumns && place == ~0u; ++i) {
    int before;
    InterlockedCompareExchange(sparse[i].instance, kNone, rest.instance, before);
    if (before == kNone) place = i;
  }
  sparse[place].pose = pose;
}

// Gives the bodies from `first_body` on the poses of the geoms that have these `rests`, and takes
// those out of `sparse`, which may be empty. A thread for each world and geom.
[shader("compute")] [numthreads(128, 1, 1)]
void start_bodies(uint3 id : SV_DispatchThreadID, uniform uint worlds, uniform uint first_body,
                  StructuredBuffer<Rest> rests, RWStructuredBuffer<SparsePose> sparse,
                  RWStructuredBuffer<Pose> poses) {
  let geom = ItemOfThread(id.x, Length(rests));
  if (geom.world >= worlds) return;
  let rest = rests[geom.index];
  var pose = rest.pose;
  let columns = rest.instance == kNone ? 0 : sparse.getCount() / worlds;
  for (uint i = geom.world * columns; i < (geom.world + 1) * columns; ++i) {
    if (sparse[i].instance != rest.instance) continue;
    pose = sparse[i].pose;
    sparse[i].instance = kNone;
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
