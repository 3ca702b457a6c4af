#include "wire/channel.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <iterator>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <google/protobuf/wrappers.pb.h>

#include "base/poll.h"
#include "tests/status_matchers.h"
#include "wire/replies.h"
#include "wire/reply_reader.h"

namespace kiln::testing {
namespace {

using google::protobuf::BytesValue;

BytesValue Holding(const std::string& text) {
  BytesValue message;
  message.set_value(text);
  return message;
}

struct Link {
  std::vector<UniqueFd> client_descriptors;
  std::optional<ChannelAnchor> anchor = Ok(ChannelAnchor::Create(client_descriptors));
  Mapping memory = Ok(Mapping::Of(client_descriptors[0]));
  Channel client = Ok(Channel::Open(Channel::Side::kClient, std::move(client_descriptors)));
  std::optional<Channel> worker = NewWorker();

  Channel NewWorker() const {
    return Ok(Channel::Open(Channel::Side::kWorker, Ok(anchor.value().WorkerDescriptors())));
  }
};

// Moves all that `from` has queued, and returns the texts that arrive.
std::vector<std::string> Deliver(Channel& from, Channel& to) {
  std::vector<std::string> texts;
  while (from.Flush() || to.has_input()) {
    if (const Channel::Message* message = Ok(to.Receive())) {
      BytesValue value;
      REQUIRE(value.ParseFromString(message->bytes));
      texts.push_back(value.value());
    }
  }
  return texts;
}

bool IsReadable(const Channel& channel) {
  return WaitForEvents(channel.socket_fd(), POLLIN, Clock::now());
}

TEST_CASE("messages of any size arrive whole and in order") {
  Link link;
  std::mt19937 random(1);
  std::vector<std::string> sent;
  for (uint64_t id = 1; id < 200; ++id) {
    std::string& text = sent.emplace_back(random() % (2U << (id % 21)), ' ');
    for (char& letter : text) letter = static_cast<char>(random());
    link.client.Queue(id, Holding(text));
  }
  CHECK((Deliver(link.client, link.worker.value()) == sent));
}

TEST_CASE("a download's reply arrives as it was, parsed or not") {
  Link link;
  ReplyReader reader(link.client);
  std::mt19937 random(1);
  // Around the sizes at which a length takes another byte, and a message another frame.
  for (const size_t size : {0, 1, 125, 128, 16'380, 16'384, 131'072, 131'073, 3'000'000}) {
    for (const bool parses : {true, false}) {
      v1::Reply sent;
      sent.mutable_download()->set_printed(std::string(random() % 3, 'p'));
      std::generate_n(std::back_inserter(*sent.mutable_download()->mutable_data()), size,
                      std::ref(random));
      QueueReply(link.worker.value(), /*id=*/size + 1, sent);
      std::string unparsed;
      std::optional<v1::Reply> received;
      while (link.worker.value().Flush()) received = reader.Next(parses ? nullptr : &unparsed);
      REQUIRE(received.value().MergeFromString(unparsed));
      sent.set_id(size + 1);
      CHECK((received.value().SerializeAsString() == sent.SerializeAsString()));
      CHECK(link.anchor.value().replies_end() == link.worker.value().queued_end());
    }
  }
}

TEST_CASE("a reply that a dead worker left half sent is dropped") {
  Link link;
  link.worker.value().Queue(1, Holding(std::string(3 << 20, 'b')));
  link.worker.value().Flush();

  Channel& successor = link.worker.emplace(link.NewWorker());
  successor.Queue(1, Holding("answer"));
  CHECK(Deliver(successor, link.client) == std::vector<std::string>{"answer"});
}

TEST_CASE("an end is woken only for what it asked") {
  Link link;
  Channel& worker = link.worker.value();
  REQUIRE(worker.PrepareToSleep({.message = true}));
  link.client.Queue(1, Holding(std::string(2 << 20, 'a')));
  link.client.Flush();
  CHECK(IsReadable(worker));
  CHECK(!worker.PrepareToSleep({.message = true}));

  REQUIRE(link.client.PrepareToSleep({.message = true}));
  Ok(worker.Receive());
  CHECK(!IsReadable(link.client));
  link.client.Flush();
  REQUIRE(link.client.PrepareToSleep({.room = true}));
  Ok(worker.Receive());
  CHECK(IsReadable(link.client));
}

TEST_CASE("the client sees the channel close only when the anchor has gone too") {
  Link link;
  std::vector<std::string> notices;
  const auto read = [&] {
    return link.client.ReadSocket(
        [&](Channel::Packet packet) { notices.emplace_back(packet.notice); });
  };
  link.worker.reset();
  CHECK(read());
  link.anchor.value().Notify(Holding("why"));
  link.anchor.reset();
  CHECK(!read());
  CHECK(notices == std::vector{Holding("why").SerializeAsString()});
}

TEST_CASE("whatever a client scribbles, the worker's end stays in bounds and comes to rest") {
  std::mt19937_64 random(2);
  int refused = 0;
  for (int round = 0; round < 200; ++round) {
    Link link;
    for (uint64_t id = 1; id < 5; ++id) link.client.Queue(id, Holding("request"));
    link.client.Flush();
    for (int i = 0; i < 8; ++i) {
      const uint64_t noise = random() >> (random() % 64);
      std::memcpy(link.memory.data() + (random() % 40 * 8), &noise, sizeof noise);
    }
    Channel& worker = link.worker.value();
    worker.Queue(1, Holding("reply"));
    worker.Flush();
    size_t frames = 0;
    while (worker.has_input() && worker.Receive().ok()) ++frames;
    REQUIRE(frames <= RingMemory::kCapacityBytes / sizeof(FrameHeader));
    refused += worker.has_input() ? 1 : 0;
  }
  CHECK(refused > 0);
}

}  // namespace
}  // namespace kiln::testing
