#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "kiln/v1/device.pb.h"
#include "wire/channel.h"

namespace kiln {

// Reads the client's end of a channel. The worker's replies, the front's notices and the channel's
// own end all come out as replies, in the order in which they took effect.
class ReplyReader {
 public:
  explicit ReplyReader(Channel& channel) : channel_(channel) {}

  // Does not block. With `unparsed`, a reply of the worker's goes there as it came, and the result
  // holds only its id.
  std::optional<v1::Reply> Next(std::string* unparsed = nullptr);

  // Call this when the channel's socket is readable. Returns false once that has closed.
  bool ReadSocket();

  // What came with the reply to `id`, which Next has just given. Empty if it was lost.
  UniqueFd TakeDescriptor(uint64_t id);

 private:
  Channel& channel_;
  std::deque<v1::Reply> notices_;
  std::map<uint64_t, UniqueFd> descriptors_;
};

}  // namespace kiln
