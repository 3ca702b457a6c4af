#include "server/control/request_log.h"

#include <memory>
#include <random>
#include <string>
#include <vector>

#include <google/protobuf/wrappers.pb.h>

#include "tests/status_matchers.h"

namespace kiln::testing {
namespace {

using Hold = RequestLog::Hold;
using Stage = Progress::Stage;

// A session's channel and log, whose workers die without letting go of anything.
class Link {
 public:
  struct Worker {
    Channel channel;
    RequestLog log;
    std::vector<Hold> open = log.Inherit(channel);
  };

  Worker& worker() { return *workers_.back(); }

  // Returns the request's bytes.
  std::string Send(uint64_t id, std::string text = "text") {
    google::protobuf::BytesValue message;
    message.set_value(std::move(text));
    client_.Queue(id, message);
    return message.SerializeAsString();
  }

  // Returns whether there was one.
  bool TakeFrame() {
    client_.Flush();
    if (!worker().channel.has_input()) return false;
    if (Hold whole = Ok(worker().log.Receive(worker().channel))) worker().open.push_back(whole);
    return true;
  }

  // Takes a request whose work lies between two points of a timeline.
  void Issue(uint64_t id, uint32_t timeline, uint64_t start_point, uint64_t end_point) {
    Send(id);
    TakeFrame();
    Progress& work = worker().open.back()->progress;
    work.timeline = timeline;
    work.start_point = start_point;
    work.end_point = end_point;
    work.Reach(Stage::kIssued);
  }

  void ReplaceWorker(const RequestLog::Aftermath& aftermath) {
    Ok(RequestLog::Open(memory_)).Conclude(aftermath);
    workers_.push_back(NewWorker());
  }

  // A letter for each open entry: over, begun, or neither.
  std::string Stages() {
    std::string letters;
    for (const Hold& entry : worker().open)
      letters += entry->is_over() ? 'o' : entry->was_begun ? 'b' : '-';
    return letters;
  }

  Link() { workers_.push_back(NewWorker()); }

 private:
  std::unique_ptr<Worker> NewWorker() const {
    // NOLINTNEXTLINE(modernize-make-unique): its members are made in place.
    return std::unique_ptr<Worker>(
        new Worker{Ok(Channel::Open(Channel::Side::kWorker, Ok(anchor_.WorkerDescriptors()))),
                   Ok(RequestLog::Open(memory_))});
  }

  std::vector<UniqueFd> descriptors_;
  ChannelAnchor anchor_ = Ok(ChannelAnchor::Create(descriptors_));
  Channel client_ = Ok(Channel::Open(Channel::Side::kClient, std::move(descriptors_)));
  UniqueFd memory_ = Ok(RequestLog::CreateMemory());
  std::vector<std::unique_ptr<Worker>> workers_;
};

TEST_CASE("whenever workers die, the last has each request once, whole and in order") {
  Link link;
  std::mt19937 random(1);
  std::vector<std::string> sent;
  for (uint64_t id = 1; id < 70; ++id) {
    std::string text(random() % (2U << (id % 21)), ' ');
    for (char& letter : text) letter = static_cast<char>(random());
    sent.push_back(link.Send(id, std::move(text)));
  }
  while (link.TakeFrame()) {
    if (random() % 3 == 0) link.ReplaceWorker({.points = {}});
  }
  std::vector<std::string> taken;
  for (const Hold& entry : link.worker().open) taken.emplace_back(entry->bytes());
  CHECK((taken == sent));
}

TEST_CASE("a frame that was kept and not yet passed is not taken again") {
  Link link;
  const std::string sent = link.Send(1, std::string(300'000, 'a'));
  link.TakeFrame();
  const uint64_t before = link.worker().channel.input_position();
  link.TakeFrame();
  link.worker().channel.MoveInputTo(before);
  link.ReplaceWorker({.points = {}});
  while (link.TakeFrame()) {
  }
  CHECK((link.worker().open.at(0)->bytes() == sent));
}

TEST_CASE("a stream's last point tells what had run, what had begun, and what had not") {
  Link link;
  link.Issue(1, /*timeline=*/0, 0, 2);
  link.Issue(2, /*timeline=*/0, 2, 4);
  link.Issue(3, /*timeline=*/0, 4, 6);
  link.Issue(4, /*timeline=*/1, 0, 2);
  SECTION("as a rule") {
    link.ReplaceWorker({.points = {.reached = {3, 2}}});
    CHECK(link.Stages() == "ob-o");
    link.ReplaceWorker({.points = {}});
    CHECK(link.Stages() == "ob-o");
  }
  SECTION("where a failed check would go unreported") {
    link.ReplaceWorker({.points = {.reached = {3, 2}, .has_overruns = true}});
    CHECK(link.Stages() == "bb-b");
  }
  SECTION("after work that has more to say") {
    link.worker().open[0]->progress.end_point = 0;
    link.ReplaceWorker({.points = {.reached = {4, 2}}});
    CHECK(link.Stages() == "bbbo");
  }
}

TEST_CASE("a request whose reply has left stays only for its work") {
  Link link;
  for (uint64_t id = 1; id <= 3; ++id) {
    link.Send(id);
    link.TakeFrame();
    link.worker().open.back()->reply_end = 100 * id;
  }
  link.worker().open[1]->progress.Reach(Stage::kQueued);
  link.ReplaceWorker({.points = {}, .replies_end = 299});
  // The next worker's replies pass the place where the third would have ended.
  link.ReplaceWorker({.points = {}, .replies_end = 1000});
  const std::vector<Hold>& open = link.worker().open;
  REQUIRE(open.size() == 2);
  CHECK((open[0]->id == 2 && open[0]->was_answered));
  CHECK((open[1]->id == 3 && !open[1]->was_answered && open[1]->was_repeated));
}

TEST_CASE("a request whose id does not rise is dropped") {
  Link link;
  for (const uint64_t id : {5, 5, 4, 6}) link.Send(id);
  while (link.TakeFrame()) {
  }
  CHECK(link.worker().open.size() == 2);
  CHECK(link.worker().log.last_id() == 6);
}

}  // namespace
}  // namespace kiln::testing
