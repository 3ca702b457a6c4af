// A client sends, reads and scribbles on its channel in any order, while workers come and go. A
// worker's end must stay in bounds, and take no request twice. Until the first scribble, what
// arrives must also be all that was sent, and a new worker must inherit just what the last left
// open.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <absl/log/absl_check.h>
#include <google/protobuf/wrappers.pb.h>
#include <sys/socket.h>

#include "proto/wire_limits.h"
#include "server/control/request_log.h"
#include "tests/fuzz/choices.h"
#include "wire/channel.h"

namespace kiln::fuzz {
namespace {

class ChannelTrial {
 public:
  explicit ChannelTrial(Choices& choices) : choices_(choices) {}

  void Step() {
    switch (choices_.Below(8)) {
      case 0:
        return Send(client_, requests_, ++last_request_);
      case 1:
        return Send(worker_->channel, replies_, ++last_reply_);
      case 2:
        return TakeRequests();
      case 3:
        return TakeReplies();
      case 4:
        return ReplaceWorker();
      case 5:
        return Sleep();
      default:
        return Scribble();
    }
  }

 private:
  using Sent = std::map<uint64_t, std::string>;

  struct Worker {
    Channel channel;
    RequestLog log;
    std::vector<RequestLog::Hold> open = log.Inherit(channel);
  };

  std::unique_ptr<Worker> NewWorker() const {
    // NOLINTNEXTLINE(modernize-make-unique): its members are made in place.
    return std::unique_ptr<Worker>(new Worker{
        Channel::Open(Channel::Side::kWorker, anchor_.WorkerDescriptors().value()).value(),
        RequestLog::Open(log_).value()});
  }

  // The next finds the log as the last left it, which lets go of nothing as it dies.
  void ReplaceWorker() {
    RequestLog::Open(log_).value().Conclude({.points = {}});
    const Worker& last = *dead_.emplace_back(std::exchange(worker_, NewWorker()));
    ABSL_CHECK_EQ(worker_->open.size(), last.open.size());
    for (const RequestLog::Hold& entry : worker_->open) {
      ABSL_CHECK(scribbled_ || entry->bytes() == requests_.at(entry->id));
    }
  }

  void Send(Channel& from, Sent& sent, uint64_t id) {
    google::protobuf::BytesValue message;
    // Past the ring's size, but in all little enough to keep the fuzzer quick.
    const size_t size = std::min(size_t{choices_.Any<uint8_t>()} << choices_.Below(14), budget_);
    budget_ -= size;
    message.mutable_value()->assign(size, static_cast<char>(id));
    sent[id] = message.SerializeAsString();
    from.Send(id, message);
  }

  void TakeRequests() {
    client_.Flush();
    auto& [channel, log, open] = *worker_;
    for (size_t frames = choices_.Below(32); frames > 0 && channel.has_input(); --frames) {
      const absl::StatusOr<RequestLog::Hold> taken = log.Receive(channel);
      ABSL_CHECK(taken.ok() || scribbled_) << taken.status();
      if (!taken.ok()) return;
      if (!*taken) continue;
      const uint64_t id = (*taken)->id;
      ABSL_CHECK(scribbled_ ? id > last_taken_ : id == last_taken_ + 1);
      last_taken_ = id;
      ABSL_CHECK_LE((*taken)->bytes().size(), kMaxChannelMessageBytes);
      ABSL_CHECK(scribbled_ || (*taken)->bytes() == requests_.at(id));
      if (choices_.Below(2) == 0) open.push_back(*taken);
      channel.PostVerdict(id, Channel::Ending::kSucceeded);
      channel.SetFinished(id);
    }
  }

  void TakeReplies() {
    worker_->channel.Flush();
    for (size_t frames = choices_.Below(32); frames > 0 && client_.has_input(); --frames) {
      const absl::StatusOr<const Channel::Message*> message = client_.Receive();
      ABSL_CHECK(message.ok() || scribbled_) << message.status();
      if (scribbled_ || *message == nullptr) continue;
      ABSL_CHECK((*message)->bytes == replies_.at((*message)->id));
    }
  }

  void Sleep() {
    const std::string_view packet = choices_.Bytes(choices_.Below(12));
    send(client_.socket_fd(), packet.data(), packet.size(), MSG_DONTWAIT);
    worker_->channel.ReadSocket([](Channel::Packet /*packet*/) {});
    worker_->channel.PrepareToSleep({.message = true, .room = true});
  }

  // The positions and the first frames are at the start of each half of the memory.
  void Scribble() {
    scribbled_ = true;
    const size_t half = choices_.Below(3) * (sizeof(RingMemory) + 64);
    const size_t offset = half + (choices_.Below(2) == 0 ? choices_.Below(64) * 4
                                                         : choices_.Below(sizeof(RingMemory)));
    const std::string_view bytes = choices_.Bytes(1 + choices_.Below(16));
    if (offset + bytes.size() > memory_.size_bytes()) return;
    bytes.copy(reinterpret_cast<char*>(memory_.data() + offset), bytes.size());
  }

  Choices& choices_;
  std::vector<UniqueFd> descriptors_;
  ChannelAnchor anchor_ = ChannelAnchor::Create(descriptors_).value();
  Mapping memory_ = Mapping::Of(descriptors_[0]).value();
  Channel client_ = Channel::Open(Channel::Side::kClient, std::move(descriptors_)).value();
  const UniqueFd log_ = RequestLog::CreateMemory().value();
  std::vector<std::unique_ptr<Worker>> dead_;
  std::unique_ptr<Worker> worker_ = NewWorker();
  Sent requests_;
  Sent replies_;
  size_t budget_ = 3 << 20;
  uint64_t last_request_ = 0;
  uint64_t last_reply_ = 0;
  uint64_t last_taken_ = 0;
  bool scribbled_ = false;
};

}  // namespace
}  // namespace kiln::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  kiln::fuzz::Choices choices(data, size);
  for (kiln::fuzz::ChannelTrial trial(choices); !choices.empty();) trial.Step();
  return 0;
}
