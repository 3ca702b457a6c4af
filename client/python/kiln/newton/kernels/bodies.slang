// Gives each of a scene's bodies its pose.
import arrays;
import kiln.pose;

[shader("compute")] [numthreads(128, 1, 1)]
void place_bodies(uint3 id : SV_DispatchThreadID, StructuredBuffer<int> bodies,
                  StructuredBuffer<Transform> body_q, RWStructuredBuffer<Pose> poses) {
  if (id.x >= bodies.getCount()) return;
  let body = bodies[id.x];
  if (body == kNone) poses[id.x] = PoseAt(Nowhere());
  else poses[id.x] = body_q[body].ToPose();
}
