// Gives each particle's sphere its place and its size.
import arrays;
import kiln.pose;

[shader("compute")] [numthreads(128, 1, 1)]
void place_particles(uint3 id : SV_DispatchThreadID, uniform uint count,
                     uniform uint first_instance, StructuredBuffer<int> particles,
                     StructuredBuffer<float3> particle_q, StructuredBuffer<float> particle_radius,
                     RWStructuredBuffer<Pose> local_poses, RWStructuredBuffer<float3> sizes) {
  if (id.x >= particles.getCount()) return;
  var cell = CellOfThread(id.x, particles.getCount(), count);
  cell.column += first_instance;
  let particle = particles[id.x];
  if (particle == kNone) {
    local_poses[cell.In(local_poses)] = PoseAt(Nowhere());
    return;
  }
  local_poses[cell.In(local_poses)] = PoseAt(particle_q[particle]);
  sizes[cell.In(sizes)] = float3(particle_radius[particle]);
}
