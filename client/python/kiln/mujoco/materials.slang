// What geoms and flexes share.
import batch;

// A row of `material_parameters`.
public struct Material {
  public float4 base_color;
  public float2 uv_scale;
  public float2 uv_offset;
  public float specular;
  public float shininess;
  public float glow;
  public float maps;
  public float others[8];
}

static const float4 kUnsetRgba = float4(0.5, 0.5, 0.5, 1);

// An id of -1 names nothing, and here nor does one that is out of range.
public bool Exists(Item material) { return material.index < material.count; }

// A colour that was set wins over the material's.
public float4 ColorOf(float4 own, Item material, StructuredBuffer<float4> mat_rgba) {
  return Exists(material) && all(own == kUnsetRgba) ? material.In(mat_rgba) : own;
}
