#pragma once

#include "tier/fleet/redis/command.hpp"

namespace herdless::fleet {

// One master, which is kept connected and is tested with a write each second. It belongs to the node's loop.
class Shard : public std::enable_shared_from_this<Shard> {
 public:
  // `changed` is called when is_usable() or is_connected() may have changed.
  Shard(const LinkContext& context, origin::Endpoint endpoint, std::function<void()> changed)
      : context_(context), address_(std::move(endpoint), context.resolver), changed_(std::move(changed)) {}
  static Task<> keep_connected(std::shared_ptr<Shard> self);
  void retire() { is_retired_ = true; }
  bool is_retired() const { return is_retired_; }

  Address& address() { return address_; }
  bool has_been_tried() const { return has_been_tried_; }
  bool is_connected() const { return has_been_tried_ && is_master_ && quick_->is_open(); }
  // A server that is full is connected, and still takes purges.
  bool is_usable() const { return is_connected() && trouble_.empty(); }
  const std::string& trouble() const { return trouble_; }

  // The key of the test write, which lies in one of this master's slots.
  std::string probe_key;

  // `is_asking` sends ASKING first, for a slot that is migrating to this master.
  Task<Reply> call(std::string command, Lane lane, bool is_asking);

 private:
  Task<> connect();
  void note_reply(const Reply& reply);
  void set_trouble(std::string trouble);

  const LinkContext& context_;
  Address address_;
  std::function<void()> changed_;
  net::Event attention_{context_.loop};
  std::shared_ptr<Link> quick_;
  std::shared_ptr<Link> bulk_;  // opened when it is first needed
  std::string trouble_;
  bool has_been_tried_ = false;
  bool is_master_ = false;
  bool is_misnamed_ = false;
  bool is_retired_ = false;
};

}  // namespace herdless::fleet
