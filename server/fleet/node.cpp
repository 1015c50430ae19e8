#include "fleet/node.hpp"

#include <openssl/sha.h>

#include "fleet/claim.hpp"
#include "fleet/script.hpp"
#include "observe/log.hpp"

namespace herdless::fleet {
namespace {

constexpr Duration heartbeat = 1s;
constexpr Duration rejoin_pause = 250ms;
constexpr Duration rest_after_error = 1s;
constexpr size_t purges_per_reply = 500;

std::string random_id() {
  std::random_device source;
  return concat(uint64_t{source()} << 32U | source());
}

// The name by which Redis knows a script.
const std::string& script_digest() {
  static const std::string digest = [] {
    constexpr std::string_view digits = "0123456789abcdef";
    std::array<unsigned char, SHA_DIGEST_LENGTH> bytes{};
    SHA1(reinterpret_cast<const unsigned char*>(script.data()), script.size(), bytes.data());
    std::string hex;
    for (const unsigned char byte : bytes) append(hex, digits[byte >> 4U], digits[byte & 15U]);
    return hex;
  }();
  return digest;
}

}  // namespace

Node::Node(Settings settings, const origin::Resolver& resolver, cache::PurgeLog& log, cache::Purger& purger,
           Clock clock)
    : settings_(std::move(settings)),
      log_(log),
      tls_(settings_.server->secure ? net::TlsContext::for_client(settings_.ca_file) : nullptr),
      id_(random_id()),
      channel_(concat(settings_.prefix, "node:", id_)),
      // Channels are shared by all of a server's databases.
      purge_channel_(concat(settings_.prefix, "purges:", settings_.server->database)),
      book_(settings_.server->endpoint, resolver),
      purges_(log, purger, id_, std::move(clock)) {}

void Node::start() {
  const std::future<void> tried = first_try_->get_future();
  loop_.post([this] { loop_.spawn(stay_joined()); });
  thread_ = std::thread([this] { loop_.run(); });
  // Pages from a snapshot should meet the purges that they missed before anyone is served.
  tried.wait_for(1s);
}

Node::~Node() {
  // A last round trip sees the releases and purges that are on their way out.
  const auto flushed = std::make_shared<std::promise<void>>();
  loop_.post([this, flushed] {
    if (!joined_) return flushed->set_value();
    commands_->send(exchange_command(), [flushed](const Reply&) { flushed->set_value(); });
  });
  flushed->get_future().wait_for(1s);
  joined_ = false;
  loop_.stop();
  if (thread_.joinable()) thread_.join();
}

Task<> Node::stay_joined() {
  const std::string& url = settings_.server->endpoint.url;
  const std::string ping = encode_command({"PING"});
  for (bool running = true; running;) {
    co_await join();
    if (joined_) observe::log_info("fleet: joined through " + url);
    if (first_try_) std::exchange(first_try_, std::nullopt)->set_value();
    for (Time next_ping = net::now() + heartbeat; joined_;) {
      last_failure_.clear();
      const net::Wake wake = co_await attention_.wait(next_ping);
      if (wake == net::Wake::cancelled) co_return;
      if (net::now() >= next_ping) {
        messages_->send(ping, [](const Reply&) {});
        next_ping = net::now() + heartbeat;
      }
      co_await exchange_purges();
    }
    const std::string failure = commands_->failure().empty() ? messages_->failure() : commands_->failure();
    commands_->fail(failure);
    messages_->fail(failure);
    running = co_await net::sleep_for(loop_, 0s);
    if (running && std::exchange(last_failure_, failure) != failure) {
      observe::log_error(
          concat("fleet: ", url, ": ", failure, "; this node goes on alone, and keeps trying"));
    }
    if (running) running = co_await net::sleep_for(loop_, rejoin_pause);
  }
}

Task<> Node::join() {
  const Link::Done on_message = [this](const Reply& message) { take_message(message); };
  commands_ = std::make_shared<Link>(loop_, settings_, on_message);
  messages_ = std::make_shared<Link>(loop_, settings_, on_message);
  co_await commands_->open(book_, tls_.get());
  if (!commands_->failure().empty()) co_return;
  co_await messages_->open(book_, tls_.get());
  if (!messages_->failure().empty()) co_return;
  const auto require = [link = commands_](const Reply& reply) {
    if (reply.failed) link->fail(reply.text);
  };
  messages_->send(encode_command({"SUBSCRIBE", channel_}), require);
  commands_->send(encode_command({"SCRIPT", "LOAD", script}), require);
  // Subscribed before the log is read, so that no purge falls between the two.
  const std::string subscribe = encode_command({"SUBSCRIBE", purge_channel_});
  const Reply subscribed = co_await messages_->call(subscribe);
  require(subscribed);
  co_await exchange_purges();
  joined_ = commands_->failure().empty() && messages_->failure().empty();
}

Task<> Node::exchange_purges() {
  for (bool has_more = true; has_more;) {
    const std::string command = exchange_command();
    const Reply reply = co_await commands_->call(command);
    if (reply.items.size() != 6) co_return commands_->fail(reply.text);
    const auto last = static_cast<uint64_t>(reply.number(1));
    purges_.take_summary({{std::string(reply[0]), last},
                          reply.number(2),
                          static_cast<uint64_t>(reply.number(3)),
                          reply.number(4)});
    const Reply& items = reply.items[5];
    for (size_t i = 0; i + 1 < items.items.size(); i += 2)
      purges_.take_item(static_cast<uint64_t>(items.number(i + 1)), items[i]);
    has_more = items.items.size() == 2 * purges_per_reply;
    if (!has_more) purges_.reach(last);
    wake_watchers(purge_channel_);
  }
  if (log_.awaits_fleet(UINT64_MAX)) wake_();
}

void Node::take_message(const Reply& message) {
  if (message.failed) {
    if (joined_.exchange(false)) wake_();
    return wake_watchers(std::nullopt);
  }
  if (message[1] != purge_channel_) return wake_watchers(message[2]);
  std::string_view text = message[2];
  const std::string_view epoch = http::take_until(text, ' ');
  const uint64_t number = http::parse_decimal(http::take_until(text, ' ')).value_or(0);
  const PurgeRelay::Position own = purges_.position();
  if (epoch != own.epoch || number > own.number + 1) return wake_();
  purges_.take_item(number, text);
  wake_watchers(purge_channel_);
}

std::unique_ptr<tier::Claim> Node::claim(const tier::Caller& caller, cache::Fill& fill) {
  return std::make_unique<Claim>(*this, caller, fill);
}

void Node::follow_purges(bool is_own) {
  if (is_own) wake_();
}

Task<tier::Receipt> Node::confirm_purges(net::Loop& loop, uint64_t number) {
  net::Event log_grew(loop);
  const auto seat = watch_purges(log_grew.notifier());
  const Time deadline = net::now() + 2 * settings_.timeout;
  for (net::Wake wake = net::Wake::ready; wake == net::Wake::ready && joined_ && log_.awaits_fleet(number);) {
    wake = co_await log_grew.wait(deadline);
  }
  unwatch(seat);
  tier::Receipt receipt;
  if (log_.awaits_fleet(number)) receipt.delay = "purged on this node; the others follow when Redis is back";
  co_return receipt;
}

void Node::run_step(const Words& keys, const Words& arguments, Link::Done done) {
  loop_.post([this, command = step_command(keys, arguments), done = std::move(done)] {
    const auto answer = [this, done](Reply reply) {
      if (reply.failed) note_error(reply.text);
      if (done) done(std::move(reply));
    };
    joined_ ? commands_->send(command, answer) : answer({});
  });
}

// A server that is full or read-only answers at once, but there is no use in asking it for every miss.
void Node::note_error(const std::string& text) {
  if (!joined_) return;
  if (text.starts_with("NOSCRIPT") || text.starts_with("READONLY")) return commands_->fail(text);
  resting_until_ = net::now() + rest_after_error;
  observe::log_warning("fleet", concat("fleet: ", settings_.server->endpoint.url, ": ", text.substr(0, 200),
                                       "; this node goes on alone"));
}

Node::Waiters::iterator Node::watch(const std::string& lease, std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  return watchers_.emplace(lease, std::move(wake));
}

void Node::unwatch(Waiters::iterator seat) {
  const std::lock_guard lock(mutex_);
  watchers_.erase(seat);
}

void Node::wake_watchers(std::optional<std::string_view> lease) {
  const std::lock_guard lock(mutex_);
  auto [watcher, end] = lease ? watchers_.equal_range(*lease) : std::pair(watchers_.begin(), watchers_.end());
  for (; watcher != end; ++watcher) watcher->second();
}

std::string Node::step_command(const Words& keys, const Words& arguments) const {
  const std::string key_count = concat(keys.size());
  Words words{"EVALSHA", script_digest(), key_count};
  words.insert(words.end(), keys.begin(), keys.end());
  words.insert(words.end(), arguments.begin(), arguments.end());
  return encode_command(words);
}

std::string Node::exchange_command() {
  const PurgeRelay::Position own = purges_.position();
  const std::string number = concat(own.number);
  const std::string new_epoch = new_token();
  const std::string most = concat(purges_per_reply);
  const std::vector<std::string> unsent = purges_.unsent();
  Words arguments{"exchange_purges", own.epoch, number, new_epoch, purge_channel_, most};
  arguments.insert(arguments.end(), unsent.begin(), unsent.end());
  const std::string start = settings_.prefix + "{purges}:";
  return step_command({start + "state", start + "log", start + "merged", start + "names"}, arguments);
}

}  // namespace herdless::fleet
