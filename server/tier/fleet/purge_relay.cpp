#include "tier/fleet/purge_relay.hpp"

#include "observe/log.hpp"

namespace herdless::fleet {
namespace {

using cache::Purge;

constexpr std::string_view item_version = "1";
// A purge that arrives late spares the pages whose fetch began at least this long after it was made.
constexpr Duration clock_slack = 1s;

// After Redis has lost its log, each node takes this long to send its own purges again.
constexpr Duration time_to_send_again = 3s;
constexpr size_t epochs_remembered = 8;
constexpr size_t counts_remembered = 1024;

// This stands for purges that could have covered any page. Removing every page would cause a stampede.
Purge soft_purge_of_all() {
  return {Purge::Scope::all, "", true};
}

uint64_t take_number(std::string_view& text) {
  return http::parse_decimal(http::take_until(text, ' ')).value_or(UINT64_MAX);
}

}  // namespace

PurgeRelay::Position PurgeRelay::Position::from_stamp(std::string_view stamp) {
  const std::string_view epoch = http::take_until(stamp, ' ');
  return {std::string(epoch), http::parse_decimal(stamp).value_or(0)};
}

PurgeRelay::PurgeRelay(cache::PurgeLog& log, cache::Purger& purger, std::string node_id, Clock clock)
    : log_(log),
      purger_(purger),
      own_id_prefix_(std::move(node_id) + "-p"),
      clock_(std::move(clock)),
      applied_before_(Position::from_stamp(http::before(log_.bookmark(), '\n'))) {
  log_.set_fleet(cache::PurgeLog::Fleet::unreachable);
  log_.restore_unsent(clock_());
}

PurgeRelay::Position PurgeRelay::position() const {
  const std::lock_guard lock(mutex_);
  return position_;
}

cache::Overtaken PurgeRelay::since(const Position& stamp, const cache::Traits& page) const {
  const std::lock_guard lock(mutex_);
  std::optional<uint64_t> place;
  if (stamp.epoch == position_.epoch)
    place = first_place_ + std::min(stamp.number, position_.number + UINT32_MAX);
  for (const FormerEpoch& former : former_epochs_) {
    if (!place && stamp.epoch == former.reached.epoch && clock_() >= former.trusted_from)
      place = former.first_place + std::min(stamp.number, former.reached.number);
  }
  // A page from before a gap may have been purged in it, and this node may even have confirmed that purge.
  return place && *place >= end_of_gap_ ? log_.since_place(*place, page) : cache::Overtaken::hard;
}

std::optional<size_t> PurgeRelay::count_of(std::string_view id) const {
  const auto found =
      std::find_if(counts_.begin(), counts_.end(), [&](const auto& each) { return each.first == id; });
  const int64_t count = found != counts_.end() ? found->second->load() : 0;
  return count >= 0 ? std::optional<size_t>(count) : std::nullopt;
}

PurgeRelay::Words PurgeRelay::unsent(size_t most, const std::function<void(const Words&)>& take_batch) const {
  Words words;
  log_.for_each_unsent(take_batch ? SIZE_MAX : most, [&](const cache::PurgeLog::Item& item) {
    if (words.size() == 2 * most) take_batch(std::exchange(words, {}));
    words.push_back(concat(std::max<int64_t>((clock_() - item.own_at) / 1ms, 0)));
    words.push_back(concat(item_version, ' ', own_id_prefix_, item.own_number, ' ', item.order.encode()));
  });
  return words;
}

void PurgeRelay::take_summary(const Summary& summary) {
  if (log_.take_overflow())
    observe::log_warning("fleet: too many purges came while Redis was away, so all nodes refresh all pages");
  server_time_ = summary.now;
  server_time_read_at_ = clock_();
  if (summary.last.epoch != position_.epoch) {
    if (!summary.last.has_reached(applied_before_)) applied_before_ = {};
    // Redis has lost the log, perhaps before every node had read it, so each node sends its own purges again.
    log_.mark_all_unsent();
    const std::lock_guard lock(mutex_);
    last_item_ = {};
    if (!position_.epoch.empty())
      former_epochs_.push_front({position_, first_place_, clock_() + time_to_send_again});
    if (former_epochs_.size() > epochs_remembered) former_epochs_.pop_back();
    first_place_ = std::max(first_place_ + position_.number + 1, end_of_gap_.load());
    position_ = {summary.last.epoch, 0};
  }
  const uint64_t forgotten = summary.forgotten_through;
  if (forgotten <= position_.number || first_place_ + forgotten <= end_of_gap_) return;
  end_of_gap_ = first_place_ + forgotten;
  if (forgotten > applied_before_.number)
    observe::log_warning("fleet log",
                         "fleet: this node has missed purges that Redis no longer has, so it purges "
                         "softly the pages that are older than those");
  apply(soft_purge_of_all(), forgotten, summary.forgotten_at, concat(position_.stamp(), ' ', forgotten));
}

void PurgeRelay::take_item(uint64_t number, std::string_view text) {
  if (number <= position_.number) return;
  last_item_ = {number, std::string(text)};
  const auto made_at = static_cast<int64_t>(std::min(take_number(text), uint64_t{1} << 42U));
  const std::string_view version = http::take_until(text, ' ');
  const std::string_view id = http::take_until(text, ' ');
  const Purge order = version == item_version ? Purge::decode(text) : soft_purge_of_all();
  if (id.starts_with(own_id_prefix_)) {
    // The position moves first, so that a render after the confirmation gets a stamp after the purge.
    reach(number);
    log_.confirm(order, http::parse_decimal(id.substr(own_id_prefix_.size())).value_or(0),
                 first_place_ + number);
  } else {
    apply(order, number, made_at, id);
    reach(number);
  }
}

void PurgeRelay::reach(uint64_t number) {
  {
    const std::lock_guard lock(mutex_);
    position_.number = std::max(position_.number, number);
  }
  if (position_.number >= applied_before_.number) log_.set_bookmark(position_.stamp());
}

void PurgeRelay::apply(Purge order, uint64_t number, int64_t made_at, std::string_view id) {
  const Time now = clock_();
  const Time made = server_time_read_at_ - std::chrono::milliseconds(server_time_ - made_at);
  if (made < now - clock_slack) order.spare_from = made + clock_slack;
  if (number <= applied_before_.number) order.spare_from = Purge::spare_all;
  const auto count = counts_.emplace_front(id, std::make_shared<std::atomic<int64_t>>(-1)).second;
  if (counts_.size() > counts_remembered) counts_.pop_back();
  const cache::PurgeLog::InFleet where{first_place_ + number, std::hash<std::string_view>()(id)};
  std::list<cache::Sweep> sweep;
  sweep.emplace_back(purger_.store(), std::move(order), now, where);
  purger_.finish_foreign(std::move(sweep),
                         [count](size_t entries) { *count = static_cast<int64_t>(entries); });
}

}  // namespace herdless::fleet
