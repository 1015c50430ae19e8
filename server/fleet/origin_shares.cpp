#include "fleet/origin_shares.hpp"

#include "fleet/members.hpp"

namespace herdless::fleet {
namespace {

// A step costs the same however many nodes there are, since the sums are kept.
constexpr std::string_view share_steps = R"lua(
local seen, parts = unpack(KEYS)
local id, time = ARGV[2], now()
drop_unless(seen, 'zset')
drop_unless(parts, 'hash')
-- A removal comes first, since a script that has begun to write may go on when the server is full.
call('ZREM', seen, '')
local nodes, all_held, all_wanted, short_until, called_at =
  unpack(call('HMGET', parts, 'nodes', 'held', 'wanted', 'short_until', 'called_at'))
nodes, all_held, all_wanted = tonumber(nodes) or 0, tonumber(all_held) or 0, tonumber(all_wanted) or 0
short_until, called_at = tonumber(short_until) or 0, tonumber(called_at) or 0
if nodes ~= call('ZCARD', seen) then
  call('DEL', seen, parts)
  nodes, all_held, all_wanted = 0, 0, 0
end

local function strike(node)
  local held, wanted = (call('HGET', parts, 'node:' .. node) or '0 0'):match('(%d+) (%d+)')
  nodes, all_held, all_wanted = nodes - call('ZREM', seen, node), all_held - held, all_wanted - wanted
  call('HDEL', parts, 'node:' .. node)
end

local function save()
  call('HSET', parts, 'nodes', nodes, 'held', all_held, 'wanted', all_wanted,
       'short_until', string.format('%d', short_until), 'called_at', string.format('%d', called_at))
  call('PEXPIRE', parts, 60000)
  call('PEXPIRE', seen, 60000)
end

function steps.leave()
  strike(id)
  save()
  return {}
end

function steps.share(_, lifetime, channel, limit, held, wanted, most)
  limit, held, wanted = tonumber(limit), tonumber(held), tonumber(wanted)
  for _, dead in ipairs(call('ZRANGE', seen, '-inf', time - lifetime, 'BYSCORE')) do strike(dead) end
  strike(id)
  nodes, all_wanted = nodes + 1, all_wanted + wanted
  -- What nobody wants is spread evenly, so that a quiet node's miss need not wait for a slot.
  local fair = all_wanted <= limit and wanted + (limit - all_wanted) / nodes or limit * wanted / all_wanted
  local due = math.max(math.floor(fair), math.min(wanted, 1))
  local aim = math.ceil(fair)
  if time < short_until then aim = held < due and due or math.floor(fair) end
  local share = math.min(aim, tonumber(most), math.max(limit - all_held, held))
  if share < math.min(due, wanted, tonumber(most)) then
    short_until = time + 150
    if time >= called_at + 250 then
      called_at = time
      call('PUBLISH', channel, '')
    end
  end
  held = math.max(held, share)
  all_held = all_held + held
  call('ZADD', seen, time, id)
  call('HSET', parts, 'node:' .. id, held .. ' ' .. wanted)
  save()
  return {share, aim, nodes}
end
)lua";

constexpr Duration least_pause = 10ms;
constexpr Duration pause_while_unsettled = 25ms;
constexpr Duration pause_while_busy = 100ms;
constexpr Duration pause_while_idle = 1s;
// For the others to notice that Redis has gone, and to fall to their parts.
constexpr Duration delay_before_rising_alone = 1s;
// For the others to come back, and to say what they hold.
constexpr Duration delay_before_rising_again = 2s;
// Of a fleet that this node has never seen.
constexpr size_t assumed_nodes = 8;

std::string name_of(const origin::Origin& origin) {
  std::string urls;
  for (const origin::Endpoint& replica : origin.replicas) append(urls, ' ', replica.url);
  return urls;
}

}  // namespace

OriginShares::OriginShares(const Dialler& dialler, Router& router, std::string id,
                           std::function<Origins()> origins, Clock clock)
    : dialler_(dialler),
      router_(router),
      id_(std::move(id)),
      channel_(concat(dialler.settings.prefix, "shares:", dialler.settings.server->database)),
      origins_(std::move(origins)),
      clock_(std::move(clock)) {}

Command OriginShares::step(const origin::Origin& origin, const Words& arguments) const {
  static const Script script(share_steps);
  const std::string start = dialler_.settings.prefix + "{purges}:", name = name_of(origin);
  return Command::step(script, {concat(start, "sharers", name), concat(start, "shares", name)}, arguments);
}

Task<> OriginShares::run() {
  for (bool running = limit_ != 0; running && !has_left_;) {
    Duration pause = pause_while_idle;
    const Origins origins = router_.has_been_tried() ? origins_() : Origins();
    for (const auto& origin : origins) {
      const Duration own = co_await settle(*origin);
      pause = std::min(pause, own);
    }
    const Time settled_at = net::now();
    co_await attention_.wait(settled_at + pause);
    running = co_await net::sleep_for(dialler_.loop, settled_at + least_pause - net::now());
  }
}

Task<Duration> OriginShares::settle(origin::Origin& origin) {
  Standing& standing = standings_[name_of(origin)];
  const auto [share, active, wanted] = origin.admission.demand();
  const size_t held = std::max(share, active);
  const bool may_rise = !standing.lost_at && net::now() >= standing.back_at + delay_before_rising_again;
  Command command = step(origin, {"share", id_, concat(Members::lifetime / 1ms), channel_, concat(limit_),
                                  concat(held), concat(wanted), concat(may_rise ? limit_ : held)});
  const Reply reply = co_await router_.call(std::move(command));
  if (has_left_) co_return pause_while_idle;
  if (reply.failed) {
    origin.admission.set_share(part_without_redis(standing, share), wake_, clock_());
    co_return pause_while_busy;
  }
  if (std::exchange(standing.lost_at, std::nullopt)) standing.back_at = net::now();
  const auto granted = static_cast<size_t>(reply.number(0));
  const auto aim = static_cast<size_t>(reply.number(1));
  // Right after an outage, not all are back.
  standing.nodes = std::max(static_cast<size_t>(reply.number(2)), may_rise ? 0 : standing.nodes);
  origin.admission.set_share(granted, wake_, clock_());
  if (granted < share) co_return 0s;
  if (granted < active || granted < std::min(aim, wanted) || (granted == 0 && wanted > 0))
    co_return pause_while_unsettled;
  co_return wanted > 0 || granted < aim - std::min<size_t>(aim, 1) ? pause_while_busy : pause_while_idle;
}

size_t OriginShares::part_without_redis(Standing& standing, size_t share) const {
  if (!standing.lost_at) standing.lost_at = net::now();
  const size_t part = std::max<size_t>(limit_ / (standing.nodes > 0 ? standing.nodes : assumed_nodes), 1);
  const bool may_rise = standing.nodes == 0 || net::now() >= *standing.lost_at + delay_before_rising_alone;
  return may_rise ? part : std::min(part, share);
}

Task<> OriginShares::leave() {
  has_left_ = true;
  const Origins origins = limit_ != 0 ? origins_() : Origins();
  for (const auto& origin : origins) {
    Command command = step(*origin, {"leave", id_});
    co_await router_.call(std::move(command));
  }
}

}  // namespace herdless::fleet
