#pragma once

#include <future>
#include <thread>

#include "tier/fleet/members.hpp"
#include "tier/fleet/origin_shares.hpp"
#include "tier/fleet/purge_relay.hpp"
#include "tier/tier.hpp"

namespace herdless::fleet {

// Returns a number for a node or a lease, which is never 0 and fits in 63 bits.
uint64_t random_id();

// What a node needs from the rest of its process. The functions are called on the node's thread.
struct Host {
  std::function<std::string()> describe;  // for the list of nodes
  Members::Responder answer;
  std::function<OriginShares::Origins()> origins;
  origin::Resolver resolver;
  Clock clock;
};

// This process as a member of the fleet. A thread of its own holds the connections, and rejoins whenever they
// fail. Thread-safe; a `loop` is the caller's.
class Node final : public tier::Tier {
 public:
  struct Counts {
    std::atomic<uint64_t> found{0};      // entries taken from Redis
    std::atomic<uint64_t> published{0};  // entries sent to it
    std::atomic<uint64_t> waits{0};      // flights that waited for another node's render
    std::atomic<uint64_t> fallbacks{0};  // flights that went on without Redis
    std::atomic<uint64_t> lost_leases{0};
  };
  using Watch = std::shared_ptr<void>;

  Node(Settings settings, cache::PurgeLog& log, cache::Purger& purger, Host host);
  ~Node() override;

  // Returns when the node has read the purges that it missed, or has failed to reach Redis.
  void start();
  void note_new_origins() const { shares_.waker()(); }

  std::unique_ptr<tier::Claim> claim(const tier::Caller& caller, cache::Fill& fill) override;
  // A purge that Redis cannot take now is sent when it can.
  void follow_purges(bool is_own) override {
    if (is_own) wake_();
  }
  // Waits until every live node has the purges.
  Task<tier::Receipt> confirm_purges(net::Loop& loop, uint64_t number) override;
  // Waits until Redis has them, and returns false if that takes too long.
  Task<bool> deliver_purges(net::Loop& loop, uint64_t number);

  const std::string& id() const { return id_; }
  Task<Answers> list_nodes(net::Loop& loop) {
    return run_here(loop, [this] { return members_.list(); });
  }
  // Each other node's Host::answer gets the question.
  Task<Answers> ask_others(net::Loop& loop, std::string question, Duration patience) {
    return run_here(loop, std::bind_front(&Members::ask, &members_, std::move(question), patience));
  }

  const Settings& settings() const { return settings_; }
  bool is_up() const { return joined_ && router_.is_healthy(); }
  // Waits briefly while the node reads the log again, after the log's slot moved or a connection was lost.
  Task<> await_catching_up(net::Loop& loop) const;
  // Whether Redis can be asked about this key. If not, nobody should wait for it.
  bool coordinates(std::string_view key) const;
  // Checks a shared entry against the purges after its stamp.
  cache::Overtaken purged_since(const PurgeRelay::Position& stamp, const cache::Record& record) const;
  const PurgeRelay& purges() const { return purges_; }
  const std::string& channel() const { return channel_; }
  cache::Memory& memory() const { return memory_; }
  Time now() const { return host_.clock(); }
  cache::Reservation reservation(cache::Purpose purpose) const {
    return {memory_.transit(), "fleet", purpose};
  }

  // Both end within the timeout, or a second while a slot moves. `done` is called on the node's thread.
  Task<Reply> call(net::Loop& loop, Command command);
  void post(Command command, Link::Done done = nullptr);

  // `wake` is called when that lease ends, and when a master is lost, for as long as the result is kept.
  Watch watch(const std::string& lease, std::function<void()> wake);
  Watch watch_purges(std::function<void()> wake) { return watch(purge_channel_, std::move(wake)); }

  Counts counts;

 private:
  // Starts the task on the node's thread, and gives its result on the caller's.
  Task<Answers> run_here(net::Loop& loop, std::function<Task<Answers>()> work);
  Task<> stay_joined();
  Task<> subscribe();
  Command exchange_command(std::span<const std::string> own_purges, bool reads);
  Task<bool> exchange_purges();
  Task<> leave(std::shared_ptr<std::promise<void>> done);
  void note_change();
  void note_outage();
  void take_message(const Reply& message);
  void answer(std::string_view question, Members::Respond respond);
  Task<> answer_when_purged(PurgeRelay::Position position, std::string id, Members::Respond respond);
  void wake_watchers(std::optional<std::string_view> lease);

  const Settings settings_;
  cache::PurgeLog& log_;
  cache::Memory& memory_;
  const Host host_;
  const std::string id_ = concat(random_id());
  const std::string channel_ = concat(settings_.prefix, "node:", id_);
  const std::string purge_channel_ = settings_.channel("purges");
  const size_t home_slot_ = slot_of(settings_.home_key(""));
  PurgeRelay purges_;
  std::atomic<bool> joined_{false};  // The node is subscribed, and has read the log to its end.

  std::atomic<Time> log_lost_at_{net::now()};
  std::atomic<Time> catches_up_by_{Time()};

  net::Loop loop_;  // The members down to `wake_` belong to this loop.
  LinkContext context_;
  Router router_{context_, [this] { note_change(); }};
  Members members_{context_, router_, id_, std::bind_front(&Node::answer, this)};
  OriginShares shares_{context_, router_, id_, host_.origins, host_.clock};
  net::Event attention_{loop_};
  const Shard* home_ = nullptr;  // only compared
  std::shared_ptr<Shard> messages_from_;
  std::shared_ptr<Link> messages_;
  uint64_t epochs_offered_ = 0;
  bool has_left_ = false;
  std::optional<std::promise<void>> first_try_{std::in_place};
  const std::function<void()> wake_ = attention_.notifier();

  std::mutex mutex_;  // guards `watchers_`
  std::multimap<std::string, std::function<void()>, std::less<>> watchers_;
  std::thread thread_;
};

}  // namespace herdless::fleet
