// How the kernels beside this file read a simulator's arrays.

public uint Length<T>(StructuredBuffer<T> buffer) {
  uint length, stride;
  buffer.GetDimensions(length, stride);
  return length;
}

// The worlds that an update is for.
public struct Worlds {
  public uint count;
  // A byte for each world, or empty for all.
  public StructuredBuffer<uint8_t> mask;

  public bool Has(uint world) { return world < count && (Length(mask) == 0 || mask[world] != 0); }

  // Where a world has a column of one of the scene's per-world buffers.
  public uint Place<T>(RWStructuredBuffer<T> buffer, uint world, uint column) {
    return world * (buffer.getCount() / count) + column;
  }
}

// One of a world's `count` geoms, lights or the like.
public struct Item {
  public uint world;
  public uint index;
  public uint count;

  // Its value in an array with a row for each world, or one for all.
  public T In<T>(StructuredBuffer<T> array) {
    return array[Length(array) == count ? index : world * count + index];
  }
}

public Item ItemOfThread(uint thread, uint count) { return {thread / count, thread % count, count}; }

// As MuJoCo stores one.
public struct Rotation {
  public float3 rows[3];

  public float3 Turn(float3 v) { return float3(dot(rows[0], v), dot(rows[1], v), dot(rows[2], v)); }
}

// The quaternion is w, x, y, z. One of zeros, as in new data, gives zeros.
public Rotation RotationOf(float4 quat) {
  float w = quat.x, x = quat.y, y = quat.z, z = quat.w;
  return {{float3(w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)),
           float3(2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)),
           float3(2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z)}};
}

// Builds on a component of the quaternion that is far from 0, so that no angle loses digits.
public float4 QuatOf(Rotation rotation) {
  float3 a = rotation.rows[0], b = rotation.rows[1], c = rotation.rows[2];
  if (all(a == 0)) return float4(0);
  if (c.z < 0) {
    if (a.x > b.y) return normalize(float4(c.y - b.z, 1 + a.x - b.y - c.z, a.y + b.x, a.z + c.x));
    return normalize(float4(a.z - c.x, a.y + b.x, 1 - a.x + b.y - c.z, b.z + c.y));
  }
  if (a.x < -b.y) return normalize(float4(b.x - a.y, a.z + c.x, b.z + c.y, 1 - a.x - b.y + c.z));
  return normalize(float4(1 + a.x + b.y + c.z, c.y - b.z, a.z - c.x, b.x - a.y));
}

public float3 UnitOrZero(float3 v) { return any(v != 0) ? normalize(v) : v; }

// Turns -Z to `direction`. One that points up is first turned over, about X, to keep its digits.
public float4 QuatAlong(float3 direction) {
  let d = normalize(direction);
  return normalize(d.z <= 0 ? float4(1 - d.z, d.y, -d.x, 0) : float4(d.y, 1 + d.z, 0, -d.x));
}

// A test of values, whose first failure the host raises at its next wait.
public struct Check {
  // Each check's is 0, or the complement of the least index that failed it.
  public RWStructuredBuffer<uint> failures;
  public uint slot;

  public void Require(bool holds, uint index) {
    if (!holds) InterlockedMax(failures[slot], ~index);
  }
}

// An index that is out of bounds unless the data's kinematics have been worked out. That fails the
// work, so arrays on a GPU are checked at every step with no wait and no transfer.
public uint IfWorkedOut(bool is_worked_out, uint index) { return is_worked_out ? index : ~0u; }

// Whether a frame is not that of new data, which is all zeros. A world that has diverged may have
// zeros for its rotations too, but not for their positions.
public bool IsPlaced(float3 position, bool has_rotation) {
  return has_rotation || !all(position == 0);
}
