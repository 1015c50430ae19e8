#include "tier/fleet/redis/link.hpp"

#include <hiredis/hiredis.h>

#include "net/mailbox.hpp"

namespace herdless::fleet {
namespace {

using net::Fault;

// A large entry takes time that says nothing about the server's health.
constexpr Duration time_per_byte = 50ns;
constexpr Duration connect_timeout = 2s;

Reply convert(const redisReply& raw) {
  Reply reply{raw.type == REDIS_REPLY_ERROR, {}, {}};
  if (raw.type == REDIS_REPLY_INTEGER) reply.text = concat(raw.integer);
  if (raw.str != nullptr) reply.text.assign(raw.str, raw.len);
  for (size_t i = 0; i < raw.elements; ++i) reply.items.push_back(convert(*raw.element[i]));
  return reply;
}

}  // namespace

int64_t Reply::number(size_t index) const {
  return static_cast<int64_t>(
      std::min<uint64_t>(http::parse_decimal((*this)[index]).value_or(0), uint64_t{1} << 42U));
}

std::string encode_command(const Words& words) {
  std::string text = concat('*', words.size(), "\r\n");
  for (const std::string_view word : words) append(text, '$', word.size(), "\r\n", word, "\r\n");
  return text;
}

Link::Link(const LinkContext& context, Done on_message)
    : context_(context), on_message_(std::move(on_message)), reader_(redisReaderCreate(), redisReaderFree) {}

Task<> Link::open(Address& address, bool is_sentinel) {
  co_await connect(address);
  if (!failure_.empty()) co_return;
  context_.loop.spawn(keep_reading(shared_from_this()));
  context_.loop.spawn(keep_writing(shared_from_this()));
  const Server& server = *settings_.server;
  if (const std::string command = auth_command(); !command.empty()) {
    const Reply reply = co_await call(command);
    // Only the first word is logged, since a server may quote the command that it refuses.
    if (reply.failed && !is_sentinel)
      fail(concat("the user or password was refused (", http::before(reply.text, ' '), ')'));
  }
  if (server.database != 0 && !is_sentinel) {
    const std::string command = encode_command({"SELECT", concat(server.database)});
    const Reply reply = co_await call(command);
    if (reply.failed) fail(reply.text);
  }
  is_open_ = true;
}

Task<> Link::send_last(Address& address, std::string commands) {
  co_await connect(address);
  commands.insert(0, auth_command() + encode_command({"SELECT", concat(settings_.server->database)}));
  const net::Outgoing data{commands, {}, {}};
  if (failure_.empty()) co_await stream_->write(data, settings_.timeout);
}

std::string Link::auth_command() const {
  const Server& server = *settings_.server;
  if (!server.user.empty()) return encode_command({"AUTH", server.user, server.password});
  return server.password.empty() ? "" : encode_command({"AUTH", server.password});
}

Task<> Link::connect(Address& server) {
  origin::AddressBook& book = server.book;
  const Time give_up = net::now() + connect_timeout;
  const std::vector<net::Address> addresses = co_await book.addresses(context_.loop, give_up);
  for (const net::Address& address : addresses) {
    stream_.emplace(net::Socket(context_.loop));
    const Fault fault = co_await stream_->connect(address, give_up);
    if (fault != Fault::none) {
      book.report_unreachable(address);
      continue;
    }
    if (!context_.tls) co_return;
    const std::string& name = settings_.tls_name.empty() ? server.endpoint.host : settings_.tls_name;
    Task<std::string> handshake = stream_->start_tls(context_.tls->client_session(name), give_up);
    const std::string problem = co_await handshake;
    has_reached_tls_ = problem.empty() || problem.find("alert") != std::string::npos;
    if (!problem.empty()) fail(concat("TLS: ", problem, "; see fleet.ca_file and fleet.tls_name"));
    co_return;
  }
  fail("it cannot be reached");
}

void Link::send(const std::string& command, Done done) {
  if (!failure_.empty()) return done({true, failure_, {}});
  unsent_ += command;
  bytes_queued_ += command.size();
  pending_.push_back({std::move(done), net::now(), bytes_read_ + bytes_answered_, bytes_queued_});
  has_work_.notifier()();
}

Task<Reply> Link::call(std::string command) {
  net::Mailbox<Reply> mailbox(context_.loop);
  send(command, mailbox.sender());
  Reply reply = co_await mailbox.receive();
  co_return reply;
}

void Link::fail(const std::string& why) {
  if (!failure_.empty()) return;
  failure_ = why.empty() ? "it failed" : why;
  // In TLS 1.3 a server refuses a client only after the client has finished its handshake.
  if (has_reached_tls_ && bytes_read_ == 0)
    failure_ +=
        "; if it has tls-auth-clients, fleet.cert and fleet.key must be of an authority that it trusts";
  if (stream_) stream_->shut_down();
  has_work_.notifier()();
  on_message_({true, failure_, {}});
  for (const Pending& pending : std::exchange(pending_, {})) pending.done({true, failure_, {}});
}

Time Link::deadline() const {
  if (pending_.empty()) return net::never;
  const Pending& oldest = pending_.front();
  return oldest.sent_at + settings_.timeout +
         time_per_byte * static_cast<int64_t>(bytes_read_ + oldest.queued_through - oldest.traffic_before);
}

Task<> Link::keep_writing(std::shared_ptr<Link> self) {
  while (self->failure_.empty()) {
    const net::Wake wake = co_await self->has_work_.wait(self->deadline());
    // If this process was paused, the reply may have arrived in time.
    if (net::now() >= self->deadline()) self->read_replies();
    if (wake == net::Wake::cancelled || net::now() >= self->deadline())
      self->fail("no answer within fleet.timeout");
    const std::string bytes = std::exchange(self->unsent_, {});
    const net::Outgoing data{bytes, {}, {}};
    const Fault fault = co_await self->stream_->write(data, self->settings_.timeout);
    if (fault != Fault::none) self->fail("it takes no commands");
  }
}

Task<> Link::keep_reading(std::shared_ptr<Link> self) {
  while (self->failure_.empty()) {
    const net::Wake wake = co_await self->stream_->readable(net::never);
    if (wake == net::Wake::cancelled) break;
    self->read_replies();
  }
}

void Link::read_replies() {
  std::array<char, 65536> block;
  const net::Stream::Read read = stream_->try_read(block);
  if (read.fault == Fault::again) return;
  if (read.fault != Fault::none) return fail("it closed the connection");
  bytes_read_ += read.size;
  redisReaderFeed(reader_.get(), block.data(), read.size);
  while (failure_.empty()) {
    void* raw = nullptr;
    if (redisReaderGetReply(reader_.get(), &raw) != REDIS_OK)
      return fail("it does not speak the Redis protocol");
    const std::unique_ptr<void, void (*)(void*)> owner(raw, freeReplyObject);
    if (raw == nullptr) return;
    take(convert(*static_cast<redisReply*>(raw)));
  }
}

void Link::take(Reply reply) {
  if (reply[0] == "message") return on_message_(std::move(reply));
  if (pending_.empty()) return fail(reply.failed ? reply.text : "it answered what was not asked");
  const Pending answered = std::move(pending_.front());
  pending_.pop_front();
  bytes_answered_ = answered.queued_through;
  answered.done(std::move(reply));
}

}  // namespace herdless::fleet
