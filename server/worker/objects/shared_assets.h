#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "base/event_loop.h"
#include "kiln/internal/description.pb.h"
#include "kiln/internal/limits.pb.h"
#include "server/control/meter_board.h"
#include "server/runtime/texture.h"

namespace kiln::worker {

// The content of a mesh or a texture that sessions share. It never changes.
struct SharedAsset {
  const std::string& name() const { return description.shared().name(); }

  // Each session makes an object of its own from this.
  internal::Description description;
  runtime::SharedBuffer buffer;
  // Of a texture. After a restart, its hardware copy is stale until some session has refreshed it.
  std::shared_ptr<const runtime::Texture> texture;
  bool is_stale = false;
};

// An adapter's shared assets, by name, and the pool that they lie in. Those that no session uses
// are a cache. The front knows nothing of all this: each session's journal has what that session
// uses, from which the next worker puts it back. It belongs to the executor's thread, and must
// outlive all that it gives.
class SharedAssets {
 public:
  // An asset is in use while one of these lives.
  using Use = std::shared_ptr<SharedAsset>;

  // All must outlive it.
  SharedAssets(runtime::Device& device, EventLoop& loop, const internal::Limits& limits,
               AdapterMeters& meters);
  SharedAssets(const SharedAssets&) = delete;
  SharedAssets& operator=(const SharedAssets&) = delete;
  ~SharedAssets();

  // Null if there is none.
  Use Find(const std::string& name);
  // If the name is taken, this gives the one that has it.
  Use Add(SharedAsset asset);

  // The first call makes it, at `address` if that is free. No client may map its slabs, which are
  // not zeroed and hold several callers' assets.
  absl::StatusOr<runtime::SlabPool*> Pool(backends::DeviceAddress address);

  // While a result lives, some session may yet put back assets. So names and blocks that look free
  // may not be, and must not be given out.
  std::shared_ptr<void> NoteRestoring() const { return restoring_; }
  bool is_restoring() const { return restoring_.use_count() > 1; }

  // Says that a session is making an asset, until the result ends or a few seconds have passed.
  std::shared_ptr<void> Claim(const std::string& name, uint64_t session);
  bool IsClaimedByAnother(const std::string& name, uint64_t session) const;

 private:
  struct Entry;

  struct Unused {
    Entry* entry = nullptr;
    Deadline expiry;
  };

  struct Entry {
    SharedAsset asset;
    std::weak_ptr<SharedAsset> use;
    std::list<Unused>::iterator place;  // While it has no use.
  };

  struct Claimant {
    uint64_t session = 0;
    Deadline expiry;
    std::weak_ptr<void> token;
  };

  Use StartUsing(Entry& entry);
  void RemoveFromUnused(const Entry& entry);
  void DropOldest();
  // Drops what is past either limit, and sets the timer for the rest.
  void Sweep();

  runtime::Device& device_;
  EventLoop& loop_;
  const internal::Limits& limits_;
  Meter& pooled_bytes_;
  std::unique_ptr<runtime::SlabPool> pool_;
  std::map<std::string, Entry> entries_;
  // The oldest first.
  std::list<Unused> unused_;
  uint64_t unused_bytes_ = 0;
  EventLoop::Watch timer_;
  std::map<std::string, Claimant> claimants_;
  std::shared_ptr<void> restoring_ = std::make_shared<bool>();
};

}  // namespace kiln::worker
