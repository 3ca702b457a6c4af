// MuJoCo's materials, as classic cameras take them.
import batch;
import kiln.classic;
import kiln.per_world;
import materials;

// A batched model's `count` materials. Each has `roles` ids in `mat_texid`.
public struct Materials {
  uint count;
  uint textures;
  uint roles;
  uint rgb_role;
  // A row has the index of a scene's material that shows no texture, and then of one for each.
  StructuredBuffer<float> maps;
  StructuredBuffer<float4> mat_rgba;
  StructuredBuffer<int> mat_texid;
  StructuredBuffer<float2> mat_texrepeat;
  StructuredBuffer<uint8_t> mat_texuniform;
  StructuredBuffer<float> mat_emission;
  StructuredBuffer<float> mat_specular;
  StructuredBuffer<float> mat_shininess;
  StructuredBuffer<float> mat_reflectance;

  // The scene's material that shows a texture. For an id of -1, it shows none.
  public float Showing(uint world, int texture) {
    return Item(world, uint(texture) < textures ? texture + 1 : 0, textures + 1).In(maps);
  }

  // Of what has this colour and this material. It has no size.
  public ClassicSurface SurfaceOf(uint world, float4 rgba, int matid) {
    let material = Item(world, matid, count);
    ClassicSurface surface = {};
    surface.rgba = ColorOf(rgba, material, mat_rgba);
    surface.specular = surface.shininess = kPlainGloss;
    surface.texture = Showing(world, -1);
    if (!Exists(material)) return surface;
    surface.emission = material.In(mat_emission);
    surface.specular = material.In(mat_specular);
    surface.shininess = material.In(mat_shininess);
    surface.reflectance = material.In(mat_reflectance);
    surface.texture_repeat = material.In(mat_texrepeat);
    surface.is_texture_uniform = material.In(mat_texuniform) != 0 ? 1 : 0;
    let layer = Item(world, matid * roles + rgb_role, count * roles);
    surface.texture = Showing(world, layer.In(mat_texid));
    return surface;
  }
}

// An instance's row of `classic_surfaces`. It leaves to the instance's material all that
// `SetSurface` can say there, so that a material which the user chooses replaces that much.
public ClassicSurface BeyondMaterial(ClassicSurface surface) {
  let as_added = asfloat(kAsAdded);
  var row = surface;
  row.rgba = float4(float3(as_added), surface.rgba.a < 1 ? surface.rgba.a : as_added);
  row.emission = row.shininess = row.texture = as_added;
  if (surface.shininess > 0) row.specular = as_added;
  if (any(surface.texture_repeat != 0)) row.texture_repeat = float2(as_added);
  return row;
}
