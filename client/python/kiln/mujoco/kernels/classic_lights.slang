// Turns a batched model's lights and skybox into what a classic camera reads.
import batch;
import kiln.classic;
import kiln.pose;

// The lights that OpenGL would have, in each world.
struct ClassicLights {
  Worlds worlds;
  // The scene's, whose last `count` bodies are the model's lights.
  // Writable, so that a launch which binds this before it writes the poses can be repeated.
  RWStructuredBuffer<Pose> poses;
  uint count;
  RWStructuredBuffer<ClassicLight> lights;
  // The model's light that each is, or -1.
  RWStructuredBuffer<int> sources;

  uint PerWorld() { return lights.getCount() / worlds.count; }

  void Move(uint world, uint place) {
    if (sources[place] < 0) return;
    let pose = poses[(world + 1) * (poses.getCount() / worlds.count) - count + sources[place]];
    lights[place].position = pose.position;
    lights[place].direction = pose.rotate(float3(0, 0, -1));
  }
}

// `kinds` has one for each `light_type`. A light that has none still takes a place, unless
// `are_packed`. `skyboxes` has each world's setting.
[shader("compute")] [numthreads(128, 1, 1)]
void apply_lights(uint3 id : SV_DispatchThreadID, uniform ClassicLights target, uniform bool are_packed,
                 uniform float unlit_ambient, StructuredBuffer<ClassicLightKind> kinds,
                 StructuredBuffer<int> skyboxes,
                 StructuredBuffer<int> light_type, StructuredBuffer<uint8_t> light_active,
                 StructuredBuffer<uint8_t> light_castshadow, StructuredBuffer<float3> light_ambient,
                 StructuredBuffer<float3> light_diffuse, StructuredBuffer<float3> light_specular,
                 StructuredBuffer<float3> light_attenuation, StructuredBuffer<float> light_cutoff,
                 StructuredBuffer<float> light_exponent, StructuredBuffer<int> headlight_active,
                 StructuredBuffer<float3> headlight_ambient,
                 StructuredBuffer<float3> headlight_diffuse,
                 StructuredBuffer<float3> headlight_specular, uniform Check attenuation_check,
                 RWStructuredBuffer<ClassicSettings> settings) {
  let world = id.x;
  if (!target.worlds.Has(world)) return;
  var place = world * target.PerWorld();
  let end = place + target.PerWorld();
  for (uint i = place; i < end; ++i) {
    target.lights[i].kind = ClassicLightKind.None;
    target.sources[i] = -1;
  }

  let headlight = Item(world, 0, 1);
  var is_lit = headlight.In(headlight_active) != 0;
  if (is_lit) {
    ClassicLight made = {};
    made.kind = ClassicLightKind.Headlight;
    made.ambient = headlight.In(headlight_ambient);
    made.diffuse = headlight.In(headlight_diffuse);
    made.specular = headlight.In(headlight_specular);
    target.lights[place++] = made;
  }
  for (uint i = 0; i < target.count; ++i) {
    let light = Item(world, i, target.count);
    let kind = kinds[light.In(light_type)];
    attenuation_check.Require(any(light.In(light_attenuation) != 0) ||
                                  kind != ClassicLightKind.Spot,
                              world * target.count + i);
    let shines = kind != ClassicLightKind.None;
    if (light.In(light_active) == 0) continue;
    is_lit |= shines;
    if (place == end || (are_packed && !shines)) continue;
    ClassicLight made = {};
    made.kind = kind;
    made.casts_shadow = light.In(light_castshadow);
    made.ambient = light.In(light_ambient);
    made.diffuse = light.In(light_diffuse);
    made.specular = light.In(light_specular);
    made.attenuation = light.In(light_attenuation);
    made.cutoff_degrees = light.In(light_cutoff);
    made.exponent = light.In(light_exponent);
    target.lights[place] = made;
    target.sources[place] = i;
    target.Move(world, place++);
  }
  settings[world].ambient = float3(is_lit ? 0 : unlit_ambient);
  settings[world].skybox = Item(world, 0, 1).In(skyboxes);
}

[shader("compute")] [numthreads(128, 1, 1)]
void move_lights(uint3 id : SV_DispatchThreadID, uniform ClassicLights target) {
  let world = id.x / target.PerWorld();
  if (target.worlds.Has(world)) target.Move(world, id.x);
}
