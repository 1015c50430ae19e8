#pragma once

#include <map>

#include "tier/upgrade/sibling.hpp"

namespace herdless::upgrade {

// The old process, as the new one sees it. A flight waits for a page that it is still rendering.
class Predecessor final : public Sibling {
 public:
  // Takes ownership of the socket. Throws if the old process does not answer.
  Predecessor(int socket, cache::Store& store, cache::Purger& purger,
              std::shared_ptr<const policy::Routes> routes);
  ~Predecessor() override { leave(); }

  // Blocks until its pages are here, or it has gone. `released` is called once the disk is free.
  void take_pages(std::function<void()> released);
  void tell_serving() { channel_->post(Kind::serving); }
  bool has_gone() const { return has_gone_; }
  void leave();

  std::unique_ptr<tier::Claim> claim(const tier::Caller& caller, cache::Fill& fill) override;

 private:
  class Claim;

  void take(const Message& message) override;
  void take_entry(std::string_view text);
  // Returns false if the old process is not rendering that page.
  bool call_when_rendered(const std::string& key, std::function<void()> wake);

  std::shared_ptr<Channel> channel_;
  std::shared_ptr<const policy::Routes> routes_;
  std::function<void()> on_released_;
  std::atomic<bool> has_gone_{false};
  std::atomic<bool> is_leaving_{false};
  std::mutex mutex_;                                                     // guards the next two
  std::map<std::string, std::vector<std::function<void()>>> rendering_;  // with the flights that wait
  bool has_pages_ = false;
  std::condition_variable copied_;
};

}  // namespace herdless::upgrade
