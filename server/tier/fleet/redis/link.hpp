#pragma once

#include <deque>

#include "net/stream.hpp"
#include "origin/address_book.hpp"
#include "tier/fleet/settings.hpp"

struct redisReader;

namespace herdless::fleet {

struct Reply {
  bool failed = true;  // an error from the server, or no reply at all; `text` says which
  std::string text;    // a number is in decimal
  std::vector<Reply> items;

  // An item past the end is empty, so a reply of the wrong shape needs no check of its own.
  std::string_view operator[](size_t index) const {
    return index < items.size() ? items[index].text : std::string_view();
  }
  int64_t number(size_t index) const;
};

using Words = std::vector<std::string_view>;
// Every word goes with its length, so no text can become a command.
std::string encode_command(const Words& words);

struct Address {
  Address(origin::Endpoint where, const origin::Resolver& resolver)
      : endpoint(std::move(where)), book(endpoint, resolver) {}

  const origin::Endpoint endpoint;
  origin::AddressBook book;
};

// What a node's links have in common. It belongs to the node's loop, and outlives them.
struct LinkContext {
  net::Loop& loop;
  const Settings& settings;
  origin::Resolver resolver;
  std::shared_ptr<const net::TlsContext> tls;
};

// One pipelined connection to Redis: hiredis's reader over our own stream. It belongs to one
// loop. Once it has failed, it stays failed.
class Link : public std::enable_shared_from_this<Link> {
 public:
  using Done = std::function<void(Reply)>;

  // `on_message` gets the messages of subscriptions, and a failed reply when the link fails.
  explicit Link(
      const LinkContext& context, Done on_message = [](const Reply&) {});

  // Connects, authenticates and selects the database. A sentinel has none, and need not know the password.
  Task<> open(Address& address, bool is_sentinel = false);
  // In place of open(): connects and writes the commands without waiting for any reply.
  Task<> send_last(Address& address, std::string commands);
  bool is_open() const { return is_open_ && failure_.empty(); }
  void send(const std::string& command, Done done);
  Task<Reply> call(std::string command);

  void fail(const std::string& why);
  const std::string& failure() const { return failure_; }

 private:
  struct Pending {
    Done done;
    Time sent_at;
    uint64_t traffic_before;  // bytes read, and bytes of commands answered, when it was sent
    uint64_t queued_through;  // bytes of commands, up to its own end
  };

  Task<> connect(Address& address);
  std::string auth_command() const;
  static Task<> keep_reading(std::shared_ptr<Link> self);
  static Task<> keep_writing(std::shared_ptr<Link> self);
  void read_replies();
  void take(Reply reply);
  Time deadline() const;

  const LinkContext& context_;
  const Settings& settings_ = context_.settings;
  Done on_message_;
  std::optional<net::Stream> stream_;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  net::Event has_work_{context_.loop};
  std::string unsent_;
  std::deque<Pending> pending_;
  uint64_t bytes_queued_ = 0;
  uint64_t bytes_answered_ = 0;
  uint64_t bytes_read_ = 0;
  std::string failure_;
  bool has_reached_tls_ = false;
  bool is_open_ = false;
};

}  // namespace herdless::fleet
