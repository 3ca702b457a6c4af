// A scene's values in one world, and the vocabulary that every step of a frame shares.

__exported import features;
__exported import geometry;
__exported import layout;

// The poses of a scene's first `count` bodies. The others', and kNoBody's, are the identity.
struct Bodies {
  StructuredBuffer<Pose> poses;  // [worlds, count]
  uint count;

  Pose pose_of(uint world, int body) {
    if (uint(body) >= count) return Pose(float3(0), 1, float3(0));
    Pose pose = poses[uint64_t(world) * count + body];
    return { pose.position, pose.rotation.normalized() };
  }
}

// A buffer of [worlds, columns], through which something differs between worlds. It has no columns
// if the client has not asked for it, and may have fewer than there are things.
struct PerWorld<T> {
  StructuredBuffer<T> values;
  uint columns;

  [ForceInline]
  T get(uint world, uint column, T added) {
    if (column >= columns) return added;
    T value = values[uint64_t(world) * columns + column];
    if (sizeof(T) < sizeof(uint)) return value;
    typealias Words = uint[(sizeof(T) + 3) / 4];
    var words = reinterpret<Words>(value);
    let added_words = reinterpret<Words>(added);
    [ForceUnroll]
    for (int i = 0; i < words.getCount(); ++i) {
      if (words[i] == kAsAdded) words[i] = added_words[i];
    }
    return reinterpret<T>(words);
  }
}
