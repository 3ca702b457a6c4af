// Turns a simulator's frames into a scene's poses.
import batch;
import kiln.pose;

// The first bodies are the geoms, the cameras and the lights. One of the geoms' rotations is empty.
// New data is all zeros, which pass only for what the scene does not use.
[shader("compute")] [numthreads(128, 1, 1)]
void pose(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint geoms,
          uniform uint cameras, uniform uint lights, uniform bool uses_cameras,
          uniform bool uses_lights, StructuredBuffer<float3> geom_xpos,
          StructuredBuffer<float4> geom_xquat, StructuredBuffer<Rotation> geom_xmat,
          StructuredBuffer<float3> cam_xpos, StructuredBuffer<Rotation> cam_xmat,
          StructuredBuffer<float3> light_xpos, StructuredBuffer<float3> light_xdir,
          RWStructuredBuffer<Pose> poses) {
  let body = ItemOfThread(id.x, geoms + cameras + lights);
  if (!worlds.Has(body.world)) return;
  float3 position;
  float4 quat;
  var is_used = true;
  if (body.index < geoms) {
    let geom = Item(body.world, body.index, geoms);
    position = geom.In(geom_xpos);
    quat = Length(geom_xquat) != 0 ? geom.In(geom_xquat) : QuatOf(geom.In(geom_xmat));
  } else if (body.index < geoms + cameras) {
    let camera = Item(body.world, body.index - geoms, cameras);
    position = camera.In(cam_xpos);
    quat = QuatOf(camera.In(cam_xmat));
    is_used = uses_cameras;
  } else {
    let light = Item(body.world, body.index - geoms - cameras, lights);
    let direction = light.In(light_xdir);
    position = light.In(light_xpos);
    quat = any(direction != 0) ? QuatAlong(direction) : float4(0);
    is_used = uses_lights;
  }
  let place = worlds.Place(poses, body.world, body.index);
  poses[IfWorkedOut(IsPlaced(position, any(quat != 0)) || !is_used, place)] = Pose(position, quat);
}

// MuJoCo's mjtCamLight.
enum Mode { Fixed, Track, TrackCom, TargetBody, TargetBodyCom }

// Works out where the lights are, for a simulator that does not.
[shader("compute")] [numthreads(128, 1, 1)]
void place_lights(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint bodies,
                  uniform uint lights,
                  StructuredBuffer<Mode> light_mode, StructuredBuffer<int> light_bodyid,
                  StructuredBuffer<int> light_targetbodyid, StructuredBuffer<float3> light_pos,
                  StructuredBuffer<float3> light_dir, StructuredBuffer<float3> light_pos0,
                  StructuredBuffer<float3> light_poscom0, StructuredBuffer<float3> light_dir0,
                  StructuredBuffer<float3> xpos, StructuredBuffer<Rotation> xmat,
                  StructuredBuffer<float3> subtree_com, RWStructuredBuffer<float3> light_xpos,
                  RWStructuredBuffer<float3> light_xdir) {
  let light = ItemOfThread(id.x, lights);
  if (!worlds.Has(light.world)) return;
  // An id that is out of range is about to be refused by name, which a failure here would hide.
  let body = Item(light.world, min(uint(light.In(light_bodyid)), bodies - 1), bodies);
  let target = Item(light.world, light.In(light_targetbodyid), bodies);
  let mode = light.In(light_mode);

  var position = body.In(xpos) + body.In(xmat).Turn(light.In(light_pos));
  var direction = body.In(xmat).Turn(light.In(light_dir));
  if (mode == Mode.Track || mode == Mode.TrackCom) {
    position = mode == Mode.Track ? body.In(xpos) + light.In(light_pos0)
                                  : body.In(subtree_com) + light.In(light_poscom0);
    direction = light.In(light_dir0);
  } else if (mode != Mode.Fixed && target.index < bodies) {
    direction = (mode == Mode.TargetBody ? target.In(xpos) : target.In(subtree_com)) - position;
  }
  light_xpos[id.x] = position;
  light_xdir[id.x] = direction;
}
