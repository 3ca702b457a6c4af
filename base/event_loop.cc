#include "base/event_loop.h"

#include <utility>

#include <absl/log/absl_check.h>
#include <absl/time/time.h>
#include <event2/event.h>
#include <event2/thread.h>

namespace kiln {

struct EventLoop::Watch::State {
  std::shared_ptr<const std::function<void()>> callback;
  std::unique_ptr<event, void (*)(event*)> registration = {nullptr, event_free};

  void Arm(std::optional<Duration> delay) const {
    const timeval time = absl::ToTimeval(absl::FromChrono(delay.value_or(Duration::zero())));
    ABSL_CHECK_EQ(event_add(registration.get(), delay ? &time : nullptr), 0);
  }
};

namespace {

event_base* NewBase() {
  ABSL_CHECK_EQ(evthread_use_pthreads(), 0);
  const std::unique_ptr<event_config, void (*)(event_config*)> config(event_config_new(),
                                                                      event_config_free);
  // Without this, timers round up to milliseconds.
  event_config_set_flag(config.get(), EVENT_BASE_FLAG_PRECISE_TIMER);
  event_base* base = event_base_new_with_config(config.get());
  ABSL_CHECK(base != nullptr);
  return base;
}

}  // namespace

EventLoop::EventLoop()
    : base_(NewBase(), event_base_free),
      wake_up_(Register(-1, 0, [this] { RunPosted(); })),
      timeout_(Register(-1, 0, [] {})) {}

EventLoop::~EventLoop() = default;

EventLoop::Watch EventLoop::Register(int fd, short events, std::function<void()> callback) {
  const auto dispatch = [](int, short, void* state) {
    // The copy keeps the callback alive, should it destroy its own Watch.
    const auto alive = static_cast<Watch::State*>(state)->callback;
    (*alive)();
  };
  Watch watch;
  watch.state_ = std::make_shared<Watch::State>();
  watch.state_->callback = std::make_shared<const std::function<void()>>(std::move(callback));
  watch.state_->registration.reset(
      event_new(base_.get(), fd, events, dispatch, watch.state_.get()));
  if (events != 0) watch.state_->Arm(std::nullopt);
  return watch;
}

EventLoop::Watch EventLoop::WhileReadable(int fd, std::function<void()> callback) {
  return Register(fd, EV_READ | EV_PERSIST, std::move(callback));
}

EventLoop::Watch EventLoop::WhileWritable(int fd, std::function<void()> callback) {
  return Register(fd, EV_WRITE | EV_PERSIST, std::move(callback));
}

EventLoop::Watch EventLoop::OnSignal(int signal, std::function<void()> callback) {
  return Register(signal, EV_SIGNAL | EV_PERSIST, std::move(callback));
}

EventLoop::Watch EventLoop::After(Duration delay, std::function<void()> callback) {
  Watch watch = Register(-1, 0, std::move(callback));
  watch.state_->Arm(delay);
  return watch;
}

void EventLoop::Post(absl::AnyInvocable<void() &&> task) {
  const std::scoped_lock lock(mutex_);
  posted_.push_back(std::move(task));
  event_active(wake_up_.state_->registration.get(), 0, 0);
}

void EventLoop::RunPosted() {
  std::vector<absl::AnyInvocable<void() &&>> tasks;
  {
    const std::scoped_lock lock(mutex_);
    tasks.swap(posted_);
  }
  for (auto& task : tasks) std::move(task)();
}

void EventLoop::RunOnce(std::optional<Duration> timeout) {
  if (timeout == Duration::zero()) {
    event_base_loop(base_.get(), EVLOOP_ONCE | EVLOOP_NONBLOCK);
    return;
  }
  if (timeout) timeout_.state_->Arm(timeout);
  event_base_loop(base_.get(), EVLOOP_ONCE | EVLOOP_NO_EXIT_ON_EMPTY);
  event_del(timeout_.state_->registration.get());
}

}  // namespace kiln
