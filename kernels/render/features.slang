// What a frame has to do. server/render/features.h has the same list, and explains it.

enum Feature : uint {
  Color,
  Albedo,
  Depth,
  Range,
  Normal,
  Instance,
  Label,
  Points,
  Intensity,

  Lidar,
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
  FlatTiles,
  Rasterizing,

  Planes,
  Boxes,
  Ellipsoids,
  Capsules,
  Cylinders,
  Meshes,
  VertexNormals,
  VertexColors,

  Materials,
  MaterialsByWorld,
  MetallicRoughness,
  BlinnPhong,
  Unlit,
  ColorMaps,
  DetailMaps,
  CutOuts,
  Blending,

  LocalLights,
  Shadows,
  SkyMap,
}

// A kernel that is compiled with FEATURES does just those. Without, it asks its arguments.
struct Features {
  uint64_t bits;

  [ForceInline]
  bool has(Feature feature) {
#ifdef FEATURES
    return (uint64_t(FEATURES) >> uint(feature) & 1) != 0;
#else
    return (bits >> uint(feature) & 1) != 0;
#endif
  }
}
