#pragma once

#include <mutex>

#include "net/loop.hpp"

namespace herdless::net {

// One value that another thread gives to a coroutine.
template <typename Value>
class Mailbox {
 public:
  explicit Mailbox(Loop& loop) : arrived_(loop) {}

  // The result may be called from any thread, and may outlive the mailbox.
  std::function<void(Value)> sender() const {
    return [box = box_, wake = arrived_.notifier()](Value value) {
      const std::lock_guard lock(box->mutex);
      box->value = std::move(value);
      wake();
    };
  }

  // Returns an empty value at the deadline, or if the loop stops.
  Task<Value> receive(Time deadline = never) {
    co_await arrived_.wait(deadline);
    const std::lock_guard lock(box_->mutex);
    co_return std::move(box_->value);
  }

 private:
  struct Box {
    std::mutex mutex;
    Value value{};
  };

  Event arrived_;
  std::shared_ptr<Box> box_ = std::make_shared<Box>();
};

}  // namespace herdless::net
