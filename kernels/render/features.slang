// What a frame has to do.

import layout;

// Something that costs nothing in a kernel compiled without it. So does each Shape.
enum Feature : uint {
  // The outputs.
  Color,
  Albedo,
  Depth,
  Range,
  Normal,
  Instance,
  Label,
  Points,
  Intensity,

  // Of the sensor.
  Lidar,
  Classic,  // It has the passes in classic/.
  Orthographic,
  RadialTangential,
  Fisheye,
  FourChannels,
  Srgb,
  Supersampling,
  Mipmaps,
  CullBackfaces,
  Noise,
  Sweep,
  RayOrigins,
  RayQueries,  // A lidar whose rays differ between worlds. It has RayOrigins too.
  FlatTiles,   // The picture is lower than a tile.

  // Of the frame's passes.
  Rasterizing,
  Refilling,       // `trace` finds the first hits.
  ShadowMasks,     // `shadow` finds their shadows.
  FinalDistances,  // Its distances are the output for depth, or a lidar's for range, as they stand.
  WideHits,        // A hit's primitive and face take a word each.
  FixedTree,

  // Of the meshes.
  VertexNormals,
  VertexColors,

  // Of the materials.
  Materials,
  MaterialsByWorld,  // The scene has `material_parameters`.
  MetallicRoughness,
  BlinnPhong,
  Unlit,
  ColorMaps,
  CubeMaps,    // Some of those are cubes.
  DetailMaps,  // All but those of the base colour.
  MapUvs,      // Some map has a `uv_set` or a `uv_transform`.
  CutOuts,
  Blending,

  // Of the lights.
  LocalLights,
  Shadows,
  SkyMap,

  Count,
}

static const uint kFeatureWords = (uint(Shape.Count) + uint(Feature.Count) + 63) / 64;

// A bit for each Shape, and then for each Feature. A kernel that is compiled with FEATURES, a list
// of these words, does just those. Without, it asks its arguments.
struct Features {
  uint64_t words[kFeatureWords];

  [ForceInline]
  bool has(Shape shape) { return has_bit(uint(shape)); }
  [ForceInline]
  bool has(Feature feature) { return has_bit(uint(Shape.Count) + uint(feature)); }

  [ForceInline]
  bool has_bit(uint bit) {
#ifdef FEATURES
    uint64_t words[kFeatureWords] = { FEATURES };
#endif
    return (words[bit / 64] >> bit % 64 & 1) != 0;
  }
}
