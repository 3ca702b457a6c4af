#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <absl/functional/any_invocable.h>

struct event;
struct event_base;

namespace kiln {

// Runs callbacks on one thread, over libevent. Only Post may be called from others.
class EventLoop {
 public:
  using Duration = std::chrono::microseconds;

  // Keeps a callback registered, and may be destroyed by that callback. An empty one does nothing.
  class Watch {
   public:
    Watch() = default;

   private:
    friend EventLoop;
    struct State;
    std::shared_ptr<State> state_;
  };

  EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop();

  // These call back for as long as the condition holds. Destroy the Watch before closing `fd`.
  [[nodiscard]] Watch WhileReadable(int fd, std::function<void()> callback);
  [[nodiscard]] Watch WhileWritable(int fd, std::function<void()> callback);
  [[nodiscard]] Watch OnSignal(int signal, std::function<void()> callback);
  // Calls back once.
  [[nodiscard]] Watch After(Duration delay, std::function<void()> callback);

  // Tasks run in the order in which they were posted.
  void Post(absl::AnyInvocable<void() &&> task);

  // Runs the callbacks that are due. If there are none, waits for one, for at most `timeout`.
  void RunOnce(std::optional<Duration> timeout = std::nullopt);

 private:
  Watch Register(int fd, short events, std::function<void()> callback);
  void RunPosted();

  std::unique_ptr<event_base, void (*)(event_base*)> base_;
  Watch wake_up_;
  Watch timeout_;
  std::mutex mutex_;
  std::vector<absl::AnyInvocable<void() &&>> posted_;
};

}  // namespace kiln
