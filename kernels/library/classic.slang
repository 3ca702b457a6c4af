// What a classic camera draws from, beside its scene. Names and meanings follow MuJoCo's mjvGeom,
// mjvLight and mjVisual. docs/classic.md has the rules.
module kiln_classic;

import kiln.attributes;

// An element of a scene's `classic_surfaces`: 16 floats.
public struct ClassicSurface {
  [Default("1, 1, 1, 1")]
  public float4 rgba;
  public float emission;
  public float specular;
  // From 0 to 1, for exponents up to 128.
  public float shininess;
  public float reflectance;
  public float2 texture_repeat;
  // Unless this is 0, the texture repeats by the metre, and not by the object.
  public float is_texture_uniform;
  // The index of the material whose `base_color_map` it shows, or -1.
  [Default("-1")]
  public float texture;
  // Half extents or radii, as in `scene.sizes`. A plane is endless along one that is 0, and its
  // third is half the side of a cell; or 0, for as many cells as a box's face has.
  public float3 size;
  // What blends is sorted by its distance less this.
  public float bounding_radius;
}

// A line lies along Z. Its size is its width in pixels, nothing, and its half length.
public enum ClassicShape : uint { None, Plane, Box, Ellipsoid, Capsule, Cylinder, Cone, Mesh, Line }

// A shape that is no instance of the scene, and that only classic cameras see.
public struct ClassicGeom {
  public ClassicShape shape;
  // Its index in the scene.
  public uint mesh;
  public int label;
  [Default("1")]
  public uint16_t casts_shadow;
  // Its back is seen even with `cull_backfaces`.
  public uint16_t is_two_sided;
  public float3 position;
  // To the world, row by row. It may scale and shear.
  [Default("1, 0, 0, 0, 1, 0, 0, 0, 1")]
  public float matrix[9];
  public ClassicSurface surface;
}

// A headlight shines along the camera's axis, and casts no shadow.
public enum ClassicLightKind : uint { None, Directional, Spot, Headlight }

// In the world's frame. A directional light's shadow starts at its position.
public struct ClassicLight {
  public ClassicLightKind kind;
  public uint casts_shadow;
  public float3 position;
  [Default("0, 0, -1")]
  public float3 direction;
  public float3 ambient;
  [Default("1, 1, 1")]
  public float3 diffuse;
  public float3 specular;
  [Default("1, 0, 0")]
  public float3 attenuation;
  // Over 90, it shines in all directions.
  [Default("45")]
  public float cutoff_degrees;
  public float exponent;
}

// What becomes of a surface whose alpha is under 0.995, and of a plane that is seen from behind.
public enum ClassicBlending : uint { Alpha, Additive, Opaque }

public struct ClassicSettings {
  // Light that comes from no source.
  public float3 ambient;
  // There is no fog unless it ends beyond its start.
  public float3 fog_color;
  public float fog_start;
  public float fog_end;
  // The index of the material whose `base_color_map` is the skybox, or -1.
  [Default("-1")]
  public int skybox;
  // Unless this is 0, the outputs other than `color` leave out what blends, and `depth` and `range`
  // have the skybox and its haze, as after OpenGL's pass for colour.
  public uint has_color_pass_depth;
  // The share of the way to the horizon that is hazy, over the first endless plane.
  public float haze;
  [Default("1, 1, 1")]
  public float3 haze_color;
  // How finely shapes are divided: around their axis, along it, and along a box's edge.
  [Default("28")]
  public uint slices;
  [Default("16")]
  public uint stacks;
  [Default("4")]
  public uint quads;
  // The texels along a shadow map's side.
  [Default("4096")]
  public uint shadow_size;
  // Half the width of a directional light's map, and the share of a spot's cone that its map has.
  [Default("1")]
  public float shadow_clip;
  [Default("0.6")]
  public float shadow_scale;
  // Unless this is 0, shadows have no bias, and with `cull_backfaces` only backs cast them.
  public uint backs_cast_shadows;
  // Unless this is 0, 2D textures follow a shape's UVs. Otherwise they are projected along Z.
  [Default("1")]
  public uint shapes_have_uvs;
  // Unless this is 0, `color` is the mean of four samples.
  [Default("1")]
  public uint is_multisampled;
  [Default("1")]
  public uint shows_reflections;
  public uint is_wireframe;
  // Of a wireframe, in pixels.
  [Default("1")]
  public float line_width;
  public ClassicBlending blending;
}
