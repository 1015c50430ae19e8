#pragma once

#include <map>

#include "tier/upgrade/sibling.hpp"

namespace herdless::upgrade {

// The new process, as the old one sees it. It gets every page, and then each page stored later.
class Successor final : public Sibling {
 public:
  using Sibling::Sibling;
  ~Successor() override { leave(); }

  // Takes ownership of the socket. Blocks until the new process serves, or else returns what went wrong.
  std::string hand_over(int socket);
  void tell_disk_released() { channel_->post(Kind::released); }
  // Call this once nothing more will be stored here.
  void leave();

  // This only tells the new process that the page is being rendered.
  std::unique_ptr<tier::Claim> claim(const tier::Caller& caller, cache::Fill& fill) override;

 private:
  struct Watch {
    uint64_t sent_serial = 0;
    Time head_awaited_at = net::now();
    bool is_awaited = true;  // by the new process
  };

  void take(const Message& message) override;

  // These two return false if the new process has gone.
  bool send_pages(Time stored_from);
  bool send_entry(std::string_view key, const cache::Entry& entry);
  void watch(std::string_view key);
  void send_new_renders();
  void stop();

  std::shared_ptr<Channel> channel_;
  Time began_;
  std::atomic<bool> is_watching_{false};
  std::mutex mutex_;  // guards the next two, and `channel_` against flights
  std::map<std::string, Watch> rendering_;
  std::optional<Kind> answer_;  // `serving` or `gone`
  std::condition_variable answered_;
  std::jthread watcher_;
};

}  // namespace herdless::upgrade
