// How the kernels beside this file read Newton's arrays, and write a scene's.
import kiln.pose;

// In a table of Newton's indices, where a world has nothing.
public static const int kNone = -1;

// A scene draws nothing that is placed there, and a sensor there sees nothing.
public float3 Nowhere() { return float3(asfloat(0x7fc00000u)); }

// Warp's. Its quaternion ends with w.
public struct Transform {
  public float3 position;
  public float3 xyz;
  public float w;

  public Pose ToPose() { return Pose(position, w, xyz); }
}

public Pose PoseAt(float3 position) { return Pose(position, 1, float3(0)); }

// A place in a table that has a row for each world.
public struct Cell {
  public uint world;
  public uint column;
  public uint worlds;

  // Where it is in one of the scene's buffers, which may have more columns.
  public uint In<T>(RWStructuredBuffer<T> buffer) {
    return world * (buffer.getCount() / worlds) + column;
  }
}

public Cell CellOfThread(uint thread, uint cells, uint columns) {
  return { thread / columns, thread % columns, cells / columns };
}
