#include "origin/health.hpp"

#include <algorithm>
#include <utility>

#include "observe/log.hpp"

namespace herdless::origin {
namespace {

constexpr int failures_to_take_out = 3;
constexpr Duration first_pause = 500ms;
constexpr Duration longest_pause = 4s;

bool is_due_for_probe(const Health::Replica& replica, Time now) {
  return replica.down && now >= replica.probe_at;
}

}  // namespace

Health::Health(const std::vector<std::string>& urls) {
  for (const std::string& url : urls) replicas_.emplace_back().url = url;
}

std::optional<size_t> Health::choose(Time now) {
  std::optional<size_t> best;
  for (size_t step = 0; step < replicas_.size(); ++step) {
    const size_t index = (turn_ + step) % replicas_.size();
    Replica& replica = replicas_[index];
    if (is_due_for_probe(replica, now) && replica.outstanding == 0) {
      best = index;
      break;
    }
    const bool has_room =
        !replica.down &&
        replica.outstanding -
                std::min<size_t>(replica.outstanding, std::max<int64_t>((now - replica.back_at) / 250ms, 0)) <
            replica.allowance;
    if (has_room && (!best || replica.outstanding < replicas_[*best].outstanding)) best = index;
  }
  if (!best) return best;
  turn_ = *best + 1;
  ++replicas_[*best].outstanding;
  return best;
}

std::optional<size_t> Health::choose_other(const std::vector<size_t>& tried) {
  std::optional<size_t> best;
  for (size_t index = 0; index < replicas_.size(); ++index) {
    if (replicas_[index].down || std::find(tried.begin(), tried.end(), index) != tried.end()) continue;
    if (!best || replicas_[index].outstanding < replicas_[*best].outstanding) best = index;
  }
  if (best) ++replicas_[*best].outstanding;
  return best;
}

void Health::report(size_t index, Event event, Time now) {
  Replica& replica = replicas_[index];
  // The last one stays in for as long as it connects: errors on some pages must not take down the rest.
  const bool is_last = std::all_of(replicas_.begin(), replicas_.end(),
                                   [&](const Replica& other) { return other.down || &other == &replica; });
  if (event == Event::unreachable || (event == Event::failed && !is_last)) {
    if (++replica.failures >= failures_to_take_out) take_out(replica, event == Event::unreachable, now);
    return;
  }
  if (event == Event::connected && !(replica.down && (replica.was_unreachable || is_last))) return;
  replica.failures = 0;
  if (std::exchange(replica.down, false)) {
    replica.allowance = 1;
    replica.back_at = now;
    observe::log_info("origin " + replica.url + " is back");
  }
  if (event != Event::connected && replica.allowance < SIZE_MAX) ++replica.allowance;
  if (event == Event::answered) replica.pause = {};
}

void Health::take_out(Replica& replica, bool unreachable, Time now) {
  replica.was_unreachable = unreachable;
  // Requests that were already under way say nothing new.
  if (replica.down && now < replica.probe_at) return;
  if (!std::exchange(replica.down, true)) observe::log_error("origin " + replica.url + " is down");
  replica.pause = std::clamp(2 * replica.pause, first_pause, longest_pause);
  replica.probe_at = now + replica.pause;
}

bool Health::all_down() const {
  return std::all_of(replicas_.begin(), replicas_.end(), [](const Replica& replica) { return replica.down; });
}

}  // namespace herdless::origin
