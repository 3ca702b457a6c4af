// Methods of textures that every kernel sees, which outrank those of Slang's core module.
// Those go straight to NVIDIA's hardware, give 0 for layers and levels, and ignore Gather's
// offset. These call textures.h on every target. Subscripts cannot be outranked, so that header
// also takes the place of what Slang calls to load and store.

#define OVERRIDE [OverloadRank(1)] [ForceInline]
#define PARAMETERS T : ITexelElement, let sampleCount : int, let format : int
#define ANY_SHAPE Shape : __ITextureShape, let isArray : int
#define TEXTURE(access, isCombined) \
  _Texture<T, Shape, isArray, 0, sampleCount, access, 0, isCombined, format>
#define KIND Shape.flavor, isArray
#define RANK (Shape.dimensions + isArray)

#define GET_DIMENSIONS(N)                                                                         \
  OVERRIDE void GetDimensions(out N x) { x = N(__size(KIND, 0).x); }                              \
  OVERRIDE void GetDimensions(out N x, out N y) {                                                 \
    let size = vector<N, 4>(__size(KIND, 0));                                                     \
    x = size.x; y = size.y;                                                                       \
  }                                                                                               \
  OVERRIDE void GetDimensions(out N x, out N y, out N z) {                                        \
    let size = vector<N, 4>(__size(KIND, 0));                                                     \
    x = size.x; y = size.y; z = size.z;                                                           \
  }                                                                                               \
  OVERRIDE void GetDimensions(uint level, out N x, out N y, out N levels) {                       \
    let size = vector<N, 4>(__size(KIND, level));                                                 \
    x = size.x; y = size.y; levels = size.w;                                                      \
  }                                                                                               \
  OVERRIDE void GetDimensions(uint level, out N x, out N y, out N z, out N levels) {              \
    let size = vector<N, 4>(__size(KIND, level));                                                 \
    x = size.x; y = size.y; z = size.z; levels = size.w;                                          \
  }

__generic<PARAMETERS, ANY_SHAPE, let access : int, let isCombined : int>
extension TEXTURE(access, isCombined) {
  int4 __size(int flavor, int array, uint level) {
    __intrinsic_asm "kiln::texture::Dimensions({$0, $1, $2}, $3)";
  }
  [__readNone] T __sample<Location>(int flavor, int array, Location at, float level) {
    __intrinsic_asm "kiln::texture::Sample<$TR>({$0, $1, $2}, $3, $4)";
  }
  [__readNone] vector<T.Element, 4> __gather<Location>(int flavor, int array, Location at,
                                                       int2 offset, int channel) {
    __intrinsic_asm "kiln::texture::Gather<$TR>({$0, $1, $2}, $3, $4, $5)";
  }

  GET_DIMENSIONS(float)
  GET_DIMENSIONS(int)
  GET_DIMENSIONS(uint)
}

// These have as many parameters as the form for three sizes, which they must outrank too.
#define GET_DIMENSIONS_1D(N)                                                                      \
  [OverloadRank(2)] [ForceInline] void GetDimensions(uint level, out N x, out N levels) {         \
    let size = vector<N, 4>(__size(__Shape1D.flavor, 0, level));                                  \
    x = size.x; levels = size.w;                                                                  \
  }

__generic<PARAMETERS, let access : int, let isCombined : int>
extension _Texture<T, __Shape1D, 0, 0, sampleCount, access, 0, isCombined, format> {
  GET_DIMENSIONS_1D(float)
  GET_DIMENSIONS_1D(int)
  GET_DIMENSIONS_1D(uint)
}

// SAMPLER is the parameter that a combined texture lacks.
#define GATHER(name, channel)                                                                     \
  OVERRIDE vector<T.Element, 4> name(SAMPLER vector<float, RANK> at) {                            \
    return __gather(KIND, at, int2(0), channel);                                                  \
  }                                                                                               \
  OVERRIDE vector<T.Element, 4> name(SAMPLER vector<float, RANK> at,                              \
                                     vector<int, Shape.planeDimensions> offset) {                 \
    return __gather(KIND, at, __vectorReshape<2>(offset), channel);                               \
  }
#define SAMPLING                                                                                  \
  OVERRIDE T Sample(SAMPLER vector<float, RANK> at) { return __sample(KIND, at, 0); }             \
  OVERRIDE T SampleLevel(SAMPLER vector<float, RANK> at, float level) {                           \
    return __sample(KIND, at, level);                                                             \
  }                                                                                               \
  GATHER(Gather, 0) GATHER(GatherRed, 0) GATHER(GatherGreen, 1) GATHER(GatherBlue, 2)             \
  GATHER(GatherAlpha, 3)

#define SAMPLER SamplerState unused,
__generic<PARAMETERS, ANY_SHAPE>
extension TEXTURE(0, 0) { SAMPLING }

#undef SAMPLER
#define SAMPLER
__generic<PARAMETERS, ANY_SHAPE>
extension TEXTURE(0, 1) { SAMPLING }
