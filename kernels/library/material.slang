// How surfaces look. kiln.v1.Material says what each value means.
module kiln_material;

import kiln.attributes;

// An element of a scene's `material_parameters`: 20 floats.
public struct MaterialParameters {
  [Default("1, 1, 1, 1")]
  [Range(0, 1)]
  public float4 base_color;
  [Default("1, 1")]
  [Range(-1e12, 1e12)]
  public float2 uv_scale;
  [Range(-1e12, 1e12)]
  public float2 uv_offset;
  [Range(0, 1e12)]
  [ReadBy("BlinnPhong")]
  public float specular;
  [Range(0, 1e12)]
  [ReadBy("BlinnPhong")]
  public float shininess;
  [Range(0, 1e12)]
  [ReadBy("MetallicRoughness, BlinnPhong")]
  public float glow;
  // The index of the material whose maps it shows: at first its own.
  public float maps;
  [Range(0, 1e12)]
  [ReadBy("MetallicRoughness, BlinnPhong")]
  public float3 emissive;
  [Default("1")]
  [Range(-1e12, 1e12)]
  [ReadBy("MetallicRoughness, BlinnPhong")]
  public float normal_scale;
  [Range(0, 1)]
  [ReadBy("MetallicRoughness")]
  public float metallic;
  [Default("1")]
  [Range(0, 1)]
  [ReadBy("MetallicRoughness")]
  public float roughness;
  [Range(0, 1)]
  public float alpha_cutoff;
  [Default("1")]
  [Range(0, 1)]
  [ReadBy("MetallicRoughness, BlinnPhong")]
  public float occlusion_strength;
}

public enum Shading : uint { None, MetallicRoughness, BlinnPhong, Unlit }

public enum AlphaMode : uint { Auto, Opaque, Mask, Blend }

// A material's textures are in a row of the scene's, in this order.
public enum Map : uint { BaseColor, MetallicRoughness, Normal, Emissive, Occlusion, Count }

// How many channels each of them may have, in the same order.
struct MapChannels {
  [Range(3, 4)]
  uint base_color_map;
  [Range(3, 4)]
  [ReadBy("MetallicRoughness, BlinnPhong")]
  uint metallic_roughness_map;
  [Range(3, 4)]
  [ReadBy("MetallicRoughness, BlinnPhong")]
  uint normal_map;
  [Range(3, 4)]
  [ReadBy("MetallicRoughness, BlinnPhong")]
  uint emissive_map;
  [Range(1, 4)]
  [ReadBy("MetallicRoughness, BlinnPhong")]
  uint occlusion_map;
}
