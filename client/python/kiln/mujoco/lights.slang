// Turns a batched model's lights into a scene's per-world buffer.
import batch;

// A row of `lights`.
struct Light {
  float3 position;
  float3 direction;
  float3 color;
  float3 specular_color;
  float3 attenuation;
  float inner_degrees;
  float outer_degrees;
  float exponent;
  float shadow;
  float unused;
}

// `indices` has each of the model's lights' index in the scene, or -1.
[shader("compute")] [numthreads(128, 1, 1)]
void vary_lights(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint room,
                 uniform float shadow, uniform float3 base_ambient, uniform uint ambient_index,
                 StructuredBuffer<int> indices, StructuredBuffer<uint8_t> light_active,
                 StructuredBuffer<uint8_t> light_castshadow, StructuredBuffer<float3> light_ambient,
                 StructuredBuffer<float3> light_diffuse, StructuredBuffer<float3> light_specular,
                 StructuredBuffer<float3> light_attenuation, StructuredBuffer<float> light_cutoff,
                 StructuredBuffer<float> light_exponent, RWStructuredBuffer<Light> lights) {
  let world = id.x;
  if (!worlds.Has(world)) return;
  var ambient = base_ambient;
  for (uint i = 0; i < Length(indices); ++i) {
    let light = Item(world, i, Length(indices));
    let is_active = light.In(light_active) != 0;
    if (is_active) ambient += light.In(light_ambient);
    if (indices[i] < 0) continue;

    var made = lights[world * room + indices[i]];
    made.color = is_active ? light.In(light_diffuse) : float3(0);
    made.specular_color = is_active ? light.In(light_specular) : float3(0);
    made.attenuation = light.In(light_attenuation);
    made.inner_degrees = light.In(light_cutoff);
    made.outer_degrees = made.inner_degrees;
    made.exponent = light.In(light_exponent);
    made.shadow = is_active && light.In(light_castshadow) != 0 ? shadow : 0;
    lights[world * room + indices[i]] = made;
  }
  lights[world * room + ambient_index].color = ambient;
}
