module kiln_pose;

import kiln.attributes;

// A position and a rotation, as a scene's and a sensor's buffers hold them: 7 floats. The
// quaternion is stored in two parts, since Slang would put 4 bytes of padding before a float4.
public struct Pose {
  public float3 position;
  [HostName("quat_wxyz")]
  [Default("1")]
  public float w;
  [HostName("quat_wxyz")]
  public float3 xyz;

  public __init(float3 position, float w, float3 xyz) {
    this.position = position;
    this.w = w;
    this.xyz = xyz;
  }

  public __init(float3 position, float4 quat_wxyz) {
    this = Pose(position, quat_wxyz.x, quat_wxyz.yzw);
  }

  public property float4 quat_wxyz {
    get { return float4(w, xyz); }
    set { this = Pose(position, newValue); }
  }

  // As in the renderer, the quaternion may have any length but 0.
  public float3 rotate(float3 v) {
    return v + 2 / (w * w + dot(xyz, xyz)) * cross(xyz, cross(xyz, v) + w * v);
  }

  // From the pose's own frame to the one that it is in.
  public float3 transform(float3 point) { return position + rotate(point); }
}

// Takes the place of an instance's local pose in one world. An index that names none does nothing.
public struct SparsePose {
  [Default("-1")]
  public int instance;
  public Pose pose;
}

// Of a scene's `sparse_poses`.
public static const uint kSparsePoseColumns = 16;
