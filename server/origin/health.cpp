#include "origin/health.hpp"

#include <utility>

#include "observe/log.hpp"

namespace herdless::origin {
namespace {

constexpr int failures_to_take_out = 3;
constexpr Duration first_pause = 500ms;
constexpr Duration longest_pause = 4s;
// With no replica left, every moment of a pause may lengthen an outage.
constexpr Duration pause_with_all_down = 200ms;
constexpr Duration check_interval = 1s;

}  // namespace

std::string_view Health::Replica::state(Time now) const {
  constexpr Duration long_silence = 5s;
  constexpr Duration errors_are_current = 10s;
  constexpr uint32_t last_three = 7;
  if (failures > 0 || (down && was_unreachable)) return "unreachable";
  const bool had_errors = down || (latest & last_three) == last_three;
  if (had_errors && now < answered_at + errors_are_current) return "failing";
  if (outstanding > 0 && now > awaited_since + long_silence) return "silent";
  // Only a request could show whether the errors have ended, and we send none that nobody asked for.
  if (had_errors) return "unknown";
  return heard_at == Time::min() ? "untried" : "up";
}

Health::Health(const std::vector<Endpoint>& replicas) : blame_(replicas.size()) {
  for (const Endpoint& replica : replicas) replicas_.emplace_back().url = replica.url;
}

std::optional<size_t> Health::choose(Time now) {
  std::optional<size_t> best;
  for (size_t step = 0; step < replicas_.size(); ++step) {
    const size_t index = (turn_ + step) % replicas_.size();
    Replica& replica = replicas_[index];
    if (replica.down && now >= replica.probe_at && (replica.outstanding == 0 || all_down())) {
      // A probe that hangs must not keep the next from finding the origin back.
      if (all_down()) replica.probe_at = now + pause_with_all_down;
      best = index;
      break;
    }
    const auto gained = static_cast<size_t>(std::max<int64_t>((now - replica.back_at) / 250ms, 0));
    const bool has_room =
        !replica.down && replica.outstanding - std::min(replica.outstanding, gained) < replica.allowance;
    if (has_room && (!best || replica.outstanding < replicas_[*best].outstanding)) best = index;
  }
  if (!best) return best;
  turn_ = *best + 1;
  if (replicas_[*best].outstanding++ == 0) replicas_[*best].awaited_since = now;
  return best;
}

std::optional<size_t> Health::choose_other(const std::vector<size_t>& tried) {
  std::optional<size_t> best;
  for (size_t index = 0; index < replicas_.size(); ++index) {
    if (replicas_[index].down || std::ranges::count(tried, index) > 0) continue;
    if (!best || replicas_[index].outstanding < replicas_[*best].outstanding) best = index;
  }
  if (best) ++replicas_[*best].outstanding;
  return best;
}

void Health::report(size_t index, Event event, size_t family, Time now) {
  Replica& replica = replicas_[index];
  replica.tried_at = now;
  if (event == Event::unreachable) {
    if (++replica.failures >= failures_to_take_out || replica.down) take_out(replica, true, now);
    return;
  }
  if (event != Event::failed) replica.heard_at = now;
  if (event != Event::connected) {
    replica.awaited_since = replica.answered_at = now;
    replica.latest = replica.latest << 1U | (event == Event::failed ? 1U : 0U);
    blame_.note(index, family, event == Event::failed);
  }
  // The last replica stays in use for as long as it connects: errors on some pages must not take down the
  // rest.
  const bool is_last = std::ranges::count(replicas_, false, &Replica::down) == (replica.down ? 0 : 1);
  if (event == Event::failed && !is_last &&
      (replica.down ? !blame_.others_fail_too(index) : blame_.fails_where_others_succeed(index)))
    return take_out(replica, false, now);
  if (event == Event::connected && replica.down && !replica.was_unreachable && !is_last) return;
  replica.failures = 0;
  if (std::exchange(replica.down, false)) {
    replica.allowance = 1;
    replica.back_at = now;
    observe::log_info("origin " + replica.url + " is back");
  }
  if (event != Event::connected && replica.allowance < SIZE_MAX) ++replica.allowance;
  if (event == Event::answered) replica.pause = {};
}

bool Health::begin_check(size_t index, Time now) {
  Replica& replica = replicas_[index];
  if (replica.check_began_at || now < replica.tried_at + check_interval) return false;
  replica.check_began_at = now;
  return true;
}

void Health::end_check(size_t index, std::optional<Event> result, Time now) {
  Replica& replica = replicas_[index];
  const Time began_at = std::exchange(replica.check_began_at, std::nullopt).value_or(now);
  // A replica with a full backlog ignores a new connection, but goes on answering the requests that it has.
  const bool is_only_busy = result == Event::unreachable && replica.heard_at > began_at;
  if (result && !is_only_busy) report(index, *result, 0, now);
}

void Health::take_out(Replica& replica, bool unreachable, Time now) {
  replica.was_unreachable = unreachable;
  // Requests that were already under way say nothing new.
  if (replica.down && now < replica.probe_at) return;
  if (!std::exchange(replica.down, true)) observe::log_error("origin " + replica.url + " is down");
  replica.pause = std::clamp(2 * replica.pause, first_pause, longest_pause);
  replica.probe_at = now + replica.pause;
  if (!all_down()) return;
  for (Replica& each : replicas_) each.probe_at = std::min(each.probe_at, now + pause_with_all_down);
}

}  // namespace herdless::origin
