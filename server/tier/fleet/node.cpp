#include "tier/fleet/node.hpp"

#include "net/mailbox.hpp"
#include "observe/log.hpp"
#include "tier/fleet/purge_steps.hpp"
#include "tier/purge_room.hpp"

namespace herdless::fleet {
namespace {

constexpr Duration heartbeat = 1s;
constexpr Duration rejoin_pause = 250ms;
constexpr size_t purges_per_call = 500;
// The old process of an upgrade waits only a little longer than this.
constexpr Duration longest_start = 20s;
constexpr Duration longest_wait_for_others = 1s;
constexpr Duration longest_wait_for_count = 100ms;

const Script& purge_script() {
  static const Script script(purge_steps);
  return script;
}

std::shared_ptr<const net::TlsContext> tls_for(const Settings& settings) {
  if (!settings.server->secure) return nullptr;
  std::optional<net::Certificate> own;
  if (!settings.identity.cert.empty())
    own.emplace(settings.identity, net::Certificate::Texts::of(settings.identity));
  return net::TlsContext::for_client(settings.ca_file, true, own ? &*own : nullptr);
}

}  // namespace

uint64_t random_id() {
  thread_local std::mt19937_64 engine = [] {
    std::random_device source;
    std::seed_seq seed{source(), source(), source(), source()};
    return std::mt19937_64(seed);
  }();
  return engine() >> 1U | 1U;
}

Node::Node(Settings settings, cache::PurgeLog& log, cache::Purger& purger, Host host)
    : settings_(std::move(settings)),
      log_(log),
      memory_(purger.store().memory()),
      host_(std::move(host)),
      purges_(log, purger, id_, host_.clock),
      context_{loop_, settings_, host_.resolver, tls_for(settings_)} {}

void Node::start() {
  const std::future<void> tried = first_try_->get_future();
  loop_.post([this] {
    loop_.spawn(router_.run());
    loop_.spawn(stay_joined());
    loop_.spawn(shares_.run());
  });
  thread_ = std::thread([this] { loop_.run(); });
  // Pages on disk should meet the purges that they missed before anyone is served.
  const Time deadline = net::now() + longest_start;
  for (uint64_t read = 0; tried.wait_for(1s) != std::future_status::ready && net::now() < deadline;) {
    if (std::exchange(read, purges_.position().number) == read) break;
  }
}

Node::~Node() {
  log_.set_fleet(cache::PurgeLog::Fleet::left);
  const auto left = std::make_shared<std::promise<void>>();
  loop_.post([this, left] { loop_.spawn(leave(left)); });
  left->get_future().wait_for(1s);
  loop_.stop();
  if (thread_.joinable()) thread_.join();
  if (log_.has_unsent(UINT64_MAX))
    observe::log_warning("fleet stop", "fleet: stopping with purges that Redis has not confirmed");
}

// Releases that were sent earlier have arrived by the time that these commands are answered.
Task<> Node::leave(std::shared_ptr<std::promise<void>> done) {
  has_left_ = true;
  // A frozen Redis carries out what is waiting on its socket when it thaws, even if this node has gone.
  std::string commands = encode_command({"SCRIPT", "LOAD", purge_script().text});
  const auto add = [&](const PurgeRelay::Words& batch) { commands += exchange_command(batch, false).text; };
  const PurgeRelay::Words words = purges_.unsent(purges_per_call / 2, add);
  add(words);
  Shard* const owner = router_.owner_of(home_slot_);
  const std::shared_ptr<Shard> home = owner != nullptr ? owner->shared_from_this() : nullptr;
  const std::shared_ptr<Link> link = std::make_shared<Link>(context_);
  if (home && !words.empty()) co_await link->send_last(home->address(), std::move(commands));
  for (bool is_answered = joined_; is_answered && log_.has_unsent(UINT64_MAX);)
    is_answered = co_await exchange_purges();
  shares_.leave();
  co_await members_.leave();
  done->set_value();
}

Task<> Node::stay_joined() {
  Time next_beat;
  for (net::Wake wake = net::Wake::ready; wake != net::Wake::cancelled && !has_left_;) {
    // The node subscribes before it reads the log, so that no purge falls between the two.
    if (!messages_ || !messages_->is_open()) co_await subscribe();
    bool has_log = messages_ && messages_->is_open();
    if (has_log) has_log = co_await exchange_purges();
    if (!has_log) note_outage();
    const bool is_back = has_log && !joined_.exchange(messages_->is_open());
    if (is_back) log_.set_fleet(cache::PurgeLog::Fleet::reachable);
    if (!has_left_ && (is_back || net::now() >= next_beat)) {
      next_beat = net::now() + heartbeat;
      if (messages_ && messages_->is_open()) messages_->send(encode_command({"PING"}), [](const Reply&) {});
      members_.describe(host_.describe());
      if (has_log) co_await members_.beat();
    }
    if (first_try_ && router_.has_been_tried() && (joined_ || !router_.is_usable(home_slot_)))
      std::exchange(first_try_, std::nullopt)->set_value();
    wake = co_await attention_.wait(joined_ ? next_beat : net::now() + rejoin_pause);
  }
}

Task<> Node::subscribe() {
  // A cluster carries each message to all its nodes, so any will do.
  std::shared_ptr<Shard> shard = router_.connected_shard(home_slot_);
  if (!shard) co_return;
  messages_from_ = std::move(shard);
  messages_ = std::make_shared<Link>(context_, [this](const Reply& message) { take_message(message); });
  co_await messages_->open(messages_from_->address());
  const std::array channels{channel_, purge_channel_, members_.question_channel(),
                            members_.answer_channel(id_), shares_.channel()};
  for (const std::string& name : channels) {
    const std::string command = encode_command({"SUBSCRIBE", name});
    const Reply reply = co_await messages_->call(command);
    if (reply.failed && messages_->is_open())
      observe::log_warning("fleet", "fleet: " + reply.text.substr(0, 200));
    if (reply.failed) messages_->fail(reply.text);
  }
}

Command Node::exchange_command(std::span<const std::string> own_purges, bool reads) {
  const std::string start = settings_.home_key("");
  const PurgeRelay::Position from = reads ? purges_.position() : PurgeRelay::Position();
  std::vector<std::string> arguments{"exchange_purges",
                                     from.epoch,
                                     concat(from.number),
                                     purges_.last_item(),
                                     concat(id_, '-', ++epochs_offered_),
                                     purge_channel_,
                                     concat(reads ? purges_per_call : 0)};
  arguments.insert(arguments.end(), own_purges.begin(), own_purges.end());
  return Command::step(purge_script(), {start + "state", start + "log", start + "merged", start + "names"},
                       {arguments.begin(), arguments.end()});
}

Task<bool> Node::exchange_purges() {
  for (bool has_more = true; has_more;) {
    Command command = exchange_command(purges_.unsent(purges_per_call / 2), true);
    const Reply reply = co_await router_.call(std::move(command));
    if (reply.items.size() != 6) {
      if (router_.is_usable(home_slot_)) observe::log_warning("fleet", "fleet: " + reply.text.substr(0, 200));
      co_return false;
    }
    const auto last = static_cast<uint64_t>(reply.number(1));
    purges_.take_summary({{std::string(reply[0]), last},
                          reply.number(2),
                          static_cast<uint64_t>(reply.number(3)),
                          reply.number(4)});
    const Reply& items = reply.items[5];
    for (size_t i = 0; i + 1 < items.items.size(); i += 2)
      purges_.take_item(static_cast<uint64_t>(items.number(i + 1)), items[i]);
    has_more = items.items.size() == 2 * purges_per_call;
    if (!has_more) purges_.reach(last);
    wake_watchers(purge_channel_);
    // This node's own purges are confirmed only after all earlier ones have been read. Until then they must
    // not hold up the log, or the reading would wait for itself.
    using Fleet = cache::PurgeLog::Fleet;
    if (joined_) log_.set_fleet(has_more ? Fleet::unreachable : Fleet::reachable);
    // The wait is short, since the purges that are still unread are not in force here.
    if (has_more) co_await tier::wait_for_purge_room(loop_, log_, host_.clock, 250ms);
  }
  if (log_.has_unsent(UINT64_MAX)) wake_();
  co_return true;
}

void Node::note_change() {
  // Another master may have another log, whose messages must not be taken before it has been compared.
  const Shard* home = router_.owner_of(home_slot_);
  if (home != nullptr && !home->is_connected()) home = nullptr;
  const bool has_moved = std::exchange(home_, home) != home;
  if (has_moved) note_outage();
  if (has_moved && home != nullptr) catches_up_by_ = net::now() + settings_.timeout;
  // The node prefers to listen to the shard with the log, so that losing another shard loses no message.
  if (messages_ && (messages_from_->is_retired() || !messages_from_->is_connected() ||
                    (home != nullptr && messages_from_.get() != home)))
    messages_->fail("it was lost");
  wake_();
  shares_.waker()();
  wake_watchers(std::nullopt);
}

void Node::note_outage() {
  members_.note_outage();
  if (joined_) log_lost_at_ = net::now();
  if (!joined_.exchange(false)) return;
  log_.set_fleet(cache::PurgeLog::Fleet::unreachable);
  catches_up_by_ = net::now() + settings_.timeout;
  wake_watchers(std::nullopt);
}

Task<> Node::await_catching_up(net::Loop& loop) const {
  for (bool running = true;
       running && !joined_ && router_.is_usable(home_slot_) && net::now() < catches_up_by_.load();)
    running = co_await net::sleep_for(loop, 1ms);
}

cache::Overtaken Node::purged_since(const PurgeRelay::Position& stamp, const cache::Record& record) const {
  const cache::Traits page = record.answer.traits(record.key);
  const Time began = record.freshness.fetch_began();
  if (joined_ || began < log_lost_at_.load()) return purges_.since(stamp, page);
  // Stamps mean nothing while the log is away, so the render is checked by its time, as a local one would be.
  const auto came_later = [&](const cache::PurgeLog::Item& item) {
    return began < item.at + settings_.timeout;
  };
  return log_.effect_on(page, 0, Time::min(), came_later).strength;
}

bool Node::coordinates(std::string_view key) const {
  // If the log can be read, no entry is trusted until the node has read it.
  return router_.is_usable(slot_of(key)) && (joined_ || !router_.is_usable(home_slot_));
}

void Node::take_message(const Reply& message) {
  if (message.failed) {
    if (joined_) wake_();
    return note_outage();
  }
  std::string_view text = message[2];
  if (message[1] == channel_) return wake_watchers(text);
  if (message[1] == members_.question_channel()) return members_.take_question(text);
  if (message[1] == members_.answer_channel(id_)) return members_.take_answer(text);
  if (message[1] == shares_.channel()) return shares_.waker()();
  const std::string_view epoch = http::take_until(text, ' ');
  const uint64_t number = http::parse_decimal(http::take_until(text, ' ')).value_or(0);
  const PurgeRelay::Position own = purges_.position();
  // While the log has no room, the purge stays in Redis and is read from there in a batch.
  if (!joined_ || epoch != own.epoch || number > own.number + 1 || !log_.has_room(now())) return wake_();
  purges_.take_item(number, text);
  wake_watchers(purge_channel_);
}

void Node::answer(std::string_view question, Members::Respond respond) {
  if (!question.starts_with("purged ")) return host_.answer(question, std::move(respond));
  http::take_until(question, ' ');
  const std::string id(http::take_until(question, ' '));
  loop_.spawn(answer_when_purged(PurgeRelay::Position::from_stamp(question), id, std::move(respond)));
}

Task<> Node::answer_when_purged(PurgeRelay::Position position, std::string id, Members::Respond respond) {
  const Time asked_at = net::now();
  for (bool running = true; running && net::now() < asked_at + longest_wait_for_others;) {
    const std::optional<size_t> count = purges_.count_of(id);
    // A purge is in force once it is in the log. Only the count waits for the sweep.
    const bool is_in_force = joined_ && purges_.position().has_reached(position);
    if (is_in_force && (count || net::now() >= asked_at + longest_wait_for_count))
      co_return respond(concat(count.value_or(0)));
    if (!is_in_force) wake_();
    running = co_await net::sleep_for(loop_, is_in_force ? 1ms : 5ms);
  }
}

Task<bool> Node::deliver_purges(net::Loop& loop, uint64_t number) {
  co_await await_catching_up(loop);
  net::Event log_grew(loop);
  const Watch watching = watch_purges(log_grew.notifier());
  const Time deadline = net::now() + 2 * settings_.timeout;
  for (net::Wake wake = net::Wake::ready; wake == net::Wake::ready && joined_ && log_.has_unsent(number);) {
    wake = co_await log_grew.wait(deadline);
    co_await await_catching_up(loop);
  }
  co_return !log_.has_unsent(number);
}

Task<tier::Receipt> Node::confirm_purges(net::Loop& loop, uint64_t number) {
  tier::Receipt receipt;
  const bool are_delivered = co_await deliver_purges(loop, number);
  if (!are_delivered) {
    receipt.delay = "purged on this node; the others follow when Redis is back";
    co_return receipt;
  }
  const std::string question = concat("purged ", purges_.id_of_own(number), ' ', purges_.position().stamp());
  const Duration patience = std::min(2 * settings_.timeout + longest_wait_for_count, longest_wait_for_others);
  const Answers answers = co_await ask_others(loop, question, patience);
  for (const auto& [node, count] : answers.by_node)
    receipt.entries_elsewhere += http::parse_decimal(count).value_or(0);
  if (!answers.is_whole)
    receipt.delay = "not every node has confirmed it; those follow when they hear from Redis";
  co_return receipt;
}

Task<Answers> Node::run_here(net::Loop& loop, std::function<Task<Answers>()> work) {
  net::Mailbox<Answers> mailbox(loop);
  loop_.post([this, work, deliver = mailbox.sender()] { loop_.spawn(send_result(work(), deliver)); });
  Answers answers = co_await mailbox.receive();
  co_return answers;
}

Task<Reply> Node::call(net::Loop& loop, Command command) {
  net::Mailbox<Reply> mailbox(loop);
  post(std::move(command), mailbox.sender());
  Reply reply = co_await mailbox.receive();
  co_return reply;
}

void Node::post(Command command, Link::Done done) {
  loop_.post([this, command = std::move(command), done = std::move(done)]() mutable {
    loop_.spawn(send_result(router_.call(std::move(command)), std::move(done)));
  });
}

Node::Watch Node::watch(const std::string& lease, std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  return {nullptr, [this, watcher = watchers_.emplace(lease, std::move(wake))](void*) {
            const std::lock_guard erasing(mutex_);
            watchers_.erase(watcher);
          }};
}

void Node::wake_watchers(std::optional<std::string_view> lease) {
  const std::lock_guard lock(mutex_);
  auto [watcher, end] = lease ? watchers_.equal_range(*lease) : std::pair(watchers_.begin(), watchers_.end());
  for (; watcher != end; ++watcher) watcher->second();
}

}  // namespace herdless::fleet
