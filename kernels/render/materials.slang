// Materials: as they are in one world, and as they are at one point, with their maps sampled.

import interaction;
import scene;
import texture_table;
import view;

// Less than this share of the light shows in no colour of 8 bits.
static const float kMinTransmittance = 1.0 / 4096;

extension MapUvs {
  uint uv_set() { return asuint(to_u.w); }
  float2 apply_vector(float2 duv) { return { dot(to_u.xy, duv), dot(to_v.xy, duv) }; }
  float2 apply_point(float2 uv) { return apply_vector(uv) + float2(to_u.z, to_v.z); }
}

// A material as it is in one world.
struct ResolvedMaterial {
  MaterialParameters parameters;
  Shading shading;
  AlphaMode alpha_mode;
  uint maps;
  uint first_texture;
  uint maps_with_uvs;

  bool has(Map map) { return (maps >> uint(map) & 1) != 0; }
  bool has_own_uvs(Map map) { return (maps_with_uvs >> uint(map) & 1) != 0; }
  bool has_maps() { return maps != 0; }
  bool has_map_alpha() { return (maps & kMapAlphaBit) != 0; }
  bool has_cube_map() { return (maps & kCubeMapBit) != 0; }
  // The index of the material whose maps it shows.
  uint maps_of() { return first_texture / uint(Map.Count); }
  uint texture(Map map) { return first_texture + uint(map); }
  TexCoord tex_coord(float2 uv) { return { uv * parameters.uv_scale + parameters.uv_offset }; }

  // The alpha test.
  bool cuts_out(float alpha) {
    return alpha_mode != AlphaMode.Opaque && parameters.alpha_cutoff > 0 &&
           alpha < parameters.alpha_cutoff;
  }
  // Of a point that is not cut out.
  float opacity(float alpha) {
    bool blends = alpha_mode == AlphaMode.Blend ||
                  (alpha_mode == AlphaMode.Auto && !(parameters.alpha_cutoff > 0));
    return blends && alpha < 1 ? max(alpha, 0) : 1;
  }
  // No point of it has less.
  float min_alpha() { return has_map_alpha() ? 0 : parameters.base_color.a; }
}

struct MaterialTable {
  StructuredBuffer<Material> table;
  PerWorld<MaterialParameters> parameters;

  bool contains(uint index) {
    return index < table.getCount() && table[index].shading != Shading.None;
  }

  // A material with nothing but the base colour's map of the one at `index`, which may be any
  // number.
  ResolvedMaterial color_map(float index) {
    ResolvedMaterial material = {};
    if (!(index >= 0 && index < table.getCount())) return material;
    material.maps =
        table[uint(index)].maps & (1 << uint(Map.BaseColor) | kMapAlphaBit | kCubeMapBit);
    material.first_texture = uint(index) * uint(Map.Count);
    return material;
  }

  // `index` is a material's, or kNoMaterial.
  [ForceInline]
  ResolvedMaterial resolve(Features features, uint world, uint index) {
    ResolvedMaterial material = {};
    material.parameters.base_color = float4(1);
    if (!features.has(Feature.Materials) || index == kNoMaterial) return material;
    material.shading = table[index].shading;
    material.alpha_mode = table[index].alpha_mode;
    uint maps_of = index;
    material.parameters = table[index].parameters;
    if (features.has(Feature.MaterialsByWorld)) {
      material.parameters = parameters.get(world, index, material.parameters);
      if (!(material.parameters.maps >= 0 && material.parameters.maps < table.getCount()))
        return material;
      maps_of = uint(material.parameters.maps);
    }
    if (features.has(Feature.ColorMaps) || features.has(Feature.DetailMaps))
      material.maps = table[maps_of].maps;
    if (features.has(Feature.MapUvs)) material.maps_with_uvs = table[maps_of].maps_with_uvs;
    material.first_texture = maps_of * uint(Map.Count);
    return material;
  }

  MapUvs uvs_of(ResolvedMaterial material, Map map) {
    return table[material.maps_of()].map_uvs[uint(map)];
  }

  // The map that multiplies a surface's `lobe` means something else to another shading.
  bool has_lobe_map(Features features, ResolvedMaterial material) {
    return material.has(Map.MetallicRoughness) &&
           (!features.has(Feature.MaterialsByWorld) ||
            table[material.maps_of()].shading == material.shading);
  }

  // Whether a ray may pass through some of its points: where they are cut out, and for a shadow
  // where they blend.
  [ForceInline]
  bool has_alpha(Features features, uint world, uint index, bool is_shadow) {
    bool blends = is_shadow && features.has(Feature.Blending);
    if (!features.has(Feature.CutOuts) && !blends) return false;
    let material = resolve(features, world, index);
    float least = material.min_alpha();
    return material.cuts_out(least) || (blends && material.opacity(least) < 1);
  }
}

// All that shading needs to know of a point, in view space.
struct Surface {
  // These two have length 1, and are on the side that the ray came from.
  float3 geometric_normal;
  float3 shading_normal;
  float3 albedo;
  float3 emission;
  float opacity;
  // The share of ambient light that does not reach it.
  float occlusion;
  Shading shading;
  // The shadings share these registers.
  float2 lobe;

  float metallic() { return lobe.x; }
  float roughness() { return lobe.y; }
  float specular() { return lobe.x; }
  float shininess() { return lobe.y; }

  // What it shows before any light shines on it directly.
  float3 emitted_and_ambient(float3 ambient) {
    return emission + albedo * ambient * (1 - occlusion);
  }
}

// Takes a normal map's normal out of tangent space. The frame comes from how the point and the UV
// change across the picture, so a mesh needs no tangents.
float3 apply_normal_map(float3 mapped, float3 n, float3 dpdx, float3 dpdy, TexCoord at) {
  float determinant = at.duvdx.x * at.duvdy.y - at.duvdx.y * at.duvdy.x;
  float3 dpdu = (dpdx * at.duvdy.y - dpdy * at.duvdx.y) / determinant;
  float3 dpdv = (dpdy * at.duvdx.x - dpdx * at.duvdy.x) / determinant;
  float3 tangent = normalize(dpdu - n * dot(n, dpdu));
  float3 bitangent = cross(n, tangent);
  if (dot(bitangent, dpdv) > 0) bitangent = -bitangent;  // The map's Y is up, and v runs down.
  return safe_normalize(mapped.x * tangent + mapped.y * bitangent + mapped.z * n, n);
}

// What the maps at a point may be sampled at.
struct UvSets {
  // For those that have no UVs of their own, with the material's scale and offset.
  TexCoord common;
  // For the others, as the mesh gives them.
  TexCoord first = { float2(0) };
  TexCoord second = { float2(0) };
}

struct Assets {
  StructuredBuffer<Mesh> meshes;
  MaterialTable materials;
  TextureTable textures;

  // From its map's first level, since this is for rays that have no differentials.
  [ForceInline]
  float alpha_at(Features features, uint world, Primitive primitive, ResolvedMaterial material,
                 uint face, float3 p) {
    float alpha = material.parameters.base_color.a;
    if (material.has_map_alpha()) {
      bool has_own_uvs = material.has_own_uvs(Map.BaseColor);
      MapUvs own = {};
      if (has_own_uvs) own = materials.uvs_of(material, Map.BaseColor);
      float2 uv =
          interaction_at(features, meshes, world, primitive, face, p, true, own.uv_set()).uv;
      if (has_own_uvs) uv = own.apply_point(uv);
      alpha *= textures.sample(material.texture(Map.BaseColor), material.tex_coord(uv), false).a;
    }
    return alpha;
  }

  [ForceInline]
  TexCoord tex_coord(ResolvedMaterial material, Map map, UvSets sets) {
    if (!material.has_own_uvs(map)) return sets.common;
    MapUvs own = materials.uvs_of(material, map);
    TexCoord given = sets.first;
    if (own.uv_set() == 1) given = sets.second;
    TexCoord at = material.tex_coord(own.apply_point(given.uv));
    at.duvdx = own.apply_vector(given.duvdx) * material.parameters.uv_scale;
    at.duvdy = own.apply_vector(given.duvdy) * material.parameters.uv_scale;
    return at;
  }

  [ForceInline]
  float4 sample(ResolvedMaterial material, Map map, UvSets sets, bool mipmaps) {
    return textures.sample(material.texture(map), tex_coord(material, map, sets), mipmaps);
  }

  // At the ray's end. It reads only the maps that are `wanted`, as in Material.maps.
  [ForceInline]
  Surface surface_at(Features features, uint world, Primitive primitive, uint face, Ray ray,
                     RayDifferentials differentials, uint wanted) {
    ResolvedMaterial material = materials.resolve(features, world, primitive.material());
    material.maps &= wanted;
    MaterialParameters parameters = material.parameters;
    let hit =
        interaction_at(features, meshes, world, primitive, face, ray.end(), material.has_maps());
    Transform object_from_view = primitive.object_from_view;

    float3 n =
        safe_normalize(object_from_view.apply_inverse_normal(hit.geometric_normal), -ray.direction);
    float side = dot(n, ray.direction) > 0 ? -1 : 1;
    n *= side;
    Surface surface = { n, n, primitive.color() * parameters.base_color.rgb * hit.color,
                        parameters.emissive };
    if (features.has(Feature.VertexNormals))
      surface.shading_normal =
          safe_normalize(object_from_view.apply_inverse_normal(hit.shading_normal) * side, n);
    surface.shading = material.shading;
    surface.lobe = material.shading == Shading.BlinnPhong
                       ? float2(parameters.specular, parameters.shininess)
                       : float2(parameters.metallic, parameters.roughness);
    float alpha = parameters.base_color.a;
    if (material.has_maps()) {
      bool mipmaps = features.has(Feature.Mipmaps);
      bool has_normal_map = features.has(Feature.DetailMaps) && !features.has(Feature.Lidar) &&
                            material.has(Map.Normal);
      TexCoord at = material.tex_coord(hit.uv);
      float3 dpdx = transfer(ray, differentials.dx, n), dpdy = transfer(ray, differentials.dy, n);
      if (mipmaps || has_normal_map) {
        at.duvdx = hit.duv(object_from_view.apply_vector(dpdx)) * parameters.uv_scale;
        at.duvdy = hit.duv(object_from_view.apply_vector(dpdy)) * parameters.uv_scale;
      }
      UvSets sets = { at };
      if (material.maps_with_uvs != 0) {
        float3 dx = object_from_view.apply_vector(dpdx), dy = object_from_view.apply_vector(dpdy);
        let second = interaction_at(features, meshes, world, primitive, face, ray.end(), true, 1);
        sets.first = { hit.uv, hit.duv(dx), hit.duv(dy) };
        sets.second = { second.uv, second.duv(dx), second.duv(dy) };
      }
      if (features.has(Feature.CubeMaps) && material.has_cube_map()) {
        CubeCoord toward = { hit.point.p, object_from_view.apply_vector(dpdx),
                             object_from_view.apply_vector(dpdy) };
        surface.albedo *= textures.sample(material.texture(Map.BaseColor), toward, mipmaps).rgb;
      } else if (material.has(Map.BaseColor)) {
        float4 texel = sample(material, Map.BaseColor, sets, mipmaps);
        surface.albedo *= texel.rgb;
        if (material.has_map_alpha()) alpha *= texel.a;
      }
      if (features.has(Feature.DetailMaps)) {
        if (material.has(Map.Emissive))
          surface.emission *= sample(material, Map.Emissive, sets, mipmaps).rgb;
        if (materials.has_lobe_map(features, material))
          surface.lobe *= sample(material, Map.MetallicRoughness, sets, mipmaps).bg;
        if (material.has(Map.Occlusion)) {
          float reaching = sample(material, Map.Occlusion, sets, mipmaps).r;
          surface.occlusion = saturate(parameters.occlusion_strength * (1 - reaching));
        }
        if (has_normal_map) {
          float3 mapped = sample(material, Map.Normal, sets, mipmaps).xyz * 2 - 1;
          mapped.xy *= parameters.normal_scale;
          surface.shading_normal = apply_normal_map(mapped, surface.shading_normal, dpdx, dpdy,
                                                    tex_coord(material, Map.Normal, sets));
        }
      }
    }
    surface.emission += parameters.glow * surface.albedo;
    surface.opacity = features.has(Feature.Blending) ? material.opacity(alpha) : 1;
    return surface;
  }
}
