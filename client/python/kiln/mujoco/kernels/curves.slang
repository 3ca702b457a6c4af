// The curves of a string: where it is wrapped around a solid, and where it hangs slack.
import batch;

public static const float kPi = 3.14159265;
// Rounding could make an arc of next to no angle go all the way around.
static const float kAngleOfRounding = 1e-3;

// On a sphere it is part of a great circle, and on a cylinder part of a helix.
public struct Arc {
  float3 start;
  // From the axis to the start, that a quarter turn further, and how far it climbs along the axis.
  float3 outward;
  float3 onward;
  float3 climb;
  public float angle;

  // The string comes straight from `before`. A sphere's `axis` is zero.
  public __init(float3 before, float3 start, float3 end, float3 centre, float3 axis) {
    this.start = start;
    let turning = cross(start - centre, start - before);
    let normal = any(axis != 0) ? axis * sign(dot(axis, turning)) : UnitOrZero(turning);
    outward = start - centre - dot(start - centre, normal) * normal;
    onward = cross(normal, outward);
    climb = dot(end - start, normal) * normal;
    angle = atan2(dot(end - start, onward), dot(end - centre, outward));
    if (angle < 0) angle = angle > -kAngleOfRounding ? 0 : angle + 2 * kPi;
  }

  // At this share of its length.
  public float3 At(float share) {
    return start + (cos(share * angle) - 1) * outward + sin(share * angle) * onward + share * climb;
  }
}

// sinh(z) / z - 1. Near 0 the series keeps the digits that the quotient would lose.
float Surplus(float z) {
  let s = z * z;
  return z < 0.5 ? s / 6 * (1 + s / 20 * (1 + s / 42)) : sinh(z) / z - 1;
}

public struct Catenary {
  float3 start;
  // From the start to below or above the end, and of length 1 against gravity.
  float3 across;
  float3 up;
  float rise;
  float string_length;
  // The span over twice the radius at the lowest point.
  float depth;

  // `string_length` is at least the distance between the ends.
  public __init(float3 start, float3 end, float3 up, float string_length) {
    this.start = start;
    this.up = up;
    this.string_length = string_length;
    rise = dot(end - start, up);
    across = end - start - rise * up;
    let surplus = sqrt(string_length * string_length - rise * rise) / length(across) - 1;
    // Bisection, from a depth beyond that of any string which is not steep.
    depth = 4;
    for (var step = 2.0; step > 1e-7; step /= 2) depth += Surplus(depth) < surplus ? step : -step;
  }

  // If so, MuJoCo draws it as two straight pieces that meet at its `Bead`.
  public bool IsSteep() { return string_length > 100 * length(across); }

  // Where a weight that slides on it would rest.
  public float3 Bead() {
    let height = sqrt(max(string_length * string_length - dot(across, across), 0));
    let drop = (height - rise) / 2;
    return start + (height > 0 ? drop / height : 0) * across - drop * up;
  }

  // At this share of the way across.
  public float3 At(float share) {
    let tilt = log((string_length + rise) / (string_length - rise)) / 2;
    let height = sinh(depth * share) * sinh(depth * (share - 1) + tilt) / depth;
    return start + share * across + height * length(across) * up;
  }
}
