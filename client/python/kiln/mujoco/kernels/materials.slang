// MuJoCo's materials, as Kiln's Blinn-Phong ones.
import batch;
import kiln.material;

public static const float4 kUnsetRgba = float4(0.5, 0.5, 0.5, 1);
// The specular and the shininess of what has no material.
public static const float kPlainGloss = 0.5;
static const float kExponentOfFullShininess = 128;

// An id of -1 names nothing, and nor does one that is out of range, until that is refused.
public bool Exists(Item material) { return material.index < material.count; }

// A colour that was set wins over the material's.
public float4 ColorOf(float4 own, Item material, StructuredBuffer<float4> mat_rgba) {
  return Exists(material) && all(own == kUnsetRgba) ? material.In(mat_rgba) : own;
}

// Makes it opaque, with no texture transform. The defaults are for what has no material.
public void SetSurface(inout MaterialParameters material, float4 rgba, float specular = kPlainGloss,
                       float shininess = kPlainGloss, float emission = 0) {
  material.base_color = float4(rgba.rgb, 1);
  material.specular = shininess > 0 ? specular : 0;
  material.shininess = shininess * kExponentOfFullShininess;
  material.glow = emission;
  material.uv_scale = float2(1);
  material.uv_offset = float2(0);
}
