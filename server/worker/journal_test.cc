#include "server/worker/journal.h"

#include <memory>
#include <vector>

#include <sys/socket.h>

#include "tests/status_matchers.h"

namespace kiln::worker {
namespace {

using testing::Ok;

TEST_CASE("the front hears of a transaction's changes in one message, at its end") {
  auto [worker_end, front_end] = Ok(SocketPair(SOCK_STREAM));
  MessageSocket to_front(std::move(worker_end));
  MessageSocket front(std::move(front_end));
  Journal journal(to_front, /*session=*/1, /*last_key=*/0);
  internal::ToFront message;
  std::vector<UniqueFd> descriptors;
  std::unique_ptr<Journal::Entry> kept;
  {
    const Journal::Transaction transaction(journal);
    kept = journal.Keep({});
    journal.Keep({}).reset();
    CHECK(!Ok(front.TryReceive(message, descriptors)));
  }
  REQUIRE(Ok(front.TryReceive(message, descriptors)));
  const auto& changes = message.batch().changes();
  REQUIRE(changes.size() == 3);
  CHECK(changes[0].keep().key() == kept->key());
  CHECK(changes[2].forget().key() == changes[1].keep().key());
}

}  // namespace
}  // namespace kiln::worker
