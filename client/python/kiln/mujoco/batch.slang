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
