#include "tier/fleet/origin_shares.hpp"

#include "tier/fleet/members.hpp"

namespace herdless::fleet {
namespace {

// The script keeps running sums, so a step reads the other nodes only while a new family is waiting.
constexpr std::string_view share_steps = R"lua(
local seen, parts, line, slow_line = unpack(KEYS)
local id, time = ARGV[2], now()
drop_unless(seen, 'zset')
drop_unless(parts, 'hash')
-- A removal comes first, since a script that has begun to write may go on when the server is full.
call('ZREM', seen, '')
local all = {}
local sums = {'nodes', 'held', 'wanted', 'slow', 'short_until', 'called_at'}
for i, value in ipairs(call('HMGET', parts, unpack(sums))) do all[sums[i]] = tonumber(value) or 0 end
if all.nodes ~= call('ZCARD', seen) or all.nodes == 0 then
  call('DEL', seen, parts, line, slow_line)
  for _, name in ipairs(sums) do all[name] = 0 end
end

local function subtract(node)
  local held, wanted, slow = (call('HGET', parts, 'node:' .. node) or '0 0 0'):match('(%d+) (%d+) (%d+)')
  all.nodes = all.nodes - call('ZREM', seen, node)
  all.held, all.wanted, all.slow = all.held - held, all.wanted - wanted, all.slow - slow
  call('HDEL', parts, 'node:' .. node)
end

local function remove(node)
  subtract(node)
  call('ZREM', line, node)
  call('ZREM', slow_line, node)
end

local function save()
  local fields = {}
  for i, name in ipairs(sums) do fields[2 * i - 1], fields[2 * i] = name, string.format('%d', all[name]) end
  call('HSET', parts, unpack(fields))
  call('PEXPIRE', parts, 60000)
  call('PEXPIRE', seen, 60000)
end

-- Nodes that have nothing get their slots in the order in which they asked. Returns how many are ahead.
local function queue_in(key, is_waiting)
  if not is_waiting then
    call('ZREM', key, id)
    return call('ZCARD', key)
  end
  call('ZADD', key, 'NX', time, id)
  call('PEXPIRE', key, 60000)
  return call('ZRANK', key, id)
end

function steps.leave()
  remove(id)
  save()
  return {}
end

-- A node may fill its share with slow families, unless it has quick ones. Those nodes leave a reserve, from which
-- one that is blocked takes a slot for another family.
function steps.share(_, lifetime, channel, slow_families, new_families, ...)
  local numbers = {...}
  for i, word in ipairs(numbers) do numbers[i] = tonumber(word) end
  local limit, held, wanted, most, slow, has_quick, is_all_slow = unpack(numbers)
  for _, dead in ipairs(call('ZRANGE', seen, '-inf', time - lifetime, 'BYSCORE')) do remove(dead) end
  subtract(id)
  -- A family that is new to this node is not new to the fleet if it holds slots on another node.
  local others = new_families == '' and '' or table.concat(call('HVALS', parts), ' ')
  local slow_elsewhere = new_families:gsub(' %d+', function(family) return others:find(family, 1, true) and family or '' end)
  local is_blocked = (has_quick == 1 or slow_elsewhere ~= new_families) and is_all_slow or 0
  all.nodes, all.wanted = all.nodes + 1, all.wanted + wanted
  local for_slow = limit - (limit > 1 and math.max(math.floor(limit / 8), 1) or 0)
  local whole = has_quick == 1 and limit or for_slow
  -- What nobody wants is spread evenly, so that a quiet node's miss need not wait for a slot.
  local fair = all.wanted <= whole and wanted + (whole - all.wanted) / all.nodes or whole * wanted / all.wanted
  local due = math.max(math.floor(fair), math.min(wanted, 1))
  local aim = math.ceil(fair)
  if time < all.short_until then aim = held < due and due or math.floor(fair) end

  local is_waiting = held == 0 and wanted > 0 and most > 0
  local slow_ahead = queue_in(slow_line, is_waiting and has_quick + is_blocked == 0)
  local slow_room = for_slow - all.slow - slow_ahead
  local room = has_quick == 1 and limit or math.max(slow_room, 0)
  local free = limit - all.held - queue_in(line, is_waiting and (room > 0 or is_blocked == 1))
  if is_blocked == 1 and free > slow and room <= slow + 1 then aim, room = math.max(aim, slow + 1), slow + 1 end
  local share = math.min(aim, most, room, math.max(free, held))
  if share > 0 and is_waiting then remove(id) end
  if share < math.min(due, wanted, most) then
    all.short_until = time + 150
    if time >= all.called_at + 250 then
      all.called_at = time
      call('PUBLISH', channel, '')
    end
  end
  -- The new families are about to take the slots that this step grants.
  if share > held then slow_families = slow_families .. new_families end
  held = math.max(held, share)
  if has_quick == 0 then slow = held end
  all.held, all.slow = all.held + held, all.slow + slow
  call('ZADD', seen, time, id)
  call('HSET', parts, 'node:' .. id, held .. ' ' .. wanted .. ' ' .. slow .. slow_families)
  save()
  return {share, aim, all.nodes, math.max(slow_room, 0), slow_elsewhere}
end
)lua";

constexpr Duration least_pause = 10ms;
constexpr Duration pause_while_unsettled = 25ms;
constexpr Duration pause_while_busy = 100ms;
constexpr Duration pause_while_idle = 1s;
// The other nodes need this long to notice that Redis has gone, and to reduce their shares.
constexpr Duration delay_before_rising_alone = 1s;
// The other nodes need this long to reconnect, and to report what they hold.
constexpr Duration delay_before_rising_again = 2s;
// A node that has never reached Redis assumes a fleet of this size.
constexpr size_t assumed_nodes = 8;

std::string name_of(const origin::Origin& origin) {
  std::string urls;
  for (const origin::Endpoint& replica : origin.replicas) append(urls, ' ', replica.url);
  return urls;
}

}  // namespace

Command OriginShares::step(const OriginShare& state, const Words& arguments) const {
  static const Script script(share_steps);
  const auto key = [&](const char* kind) { return context_.settings.home_key(kind + state.name); };
  return Command::step(script, {key("sharers"), key("shares"), key("line"), key("slow-line")}, arguments);
}

// An origin that a reload has replaced is kept for as long as requests use it.
void OriginShares::note_origins() {
  std::erase_if(shares_, [](const OriginShare& each) { return each.origin.expired(); });
  for (const auto& origin : origins_()) {
    if (std::ranges::none_of(shares_, [&](const OriginShare& each) { return each.origin.lock() == origin; }))
      shares_.push_back({origin, name_of(*origin), concat(id_, '-', ++origins_seen_)});
  }
}

Task<> OriginShares::run() {
  for (bool running = limit_ != 0; running && !has_left_;) {
    Duration pause = pause_while_idle;
    note_origins();
    for (OriginShare& state : shares_) {
      if (!router_.has_been_tried()) break;
      const Duration own = co_await settle(state);
      pause = std::min(pause, own);
    }
    const Time settled_at = net::now();
    co_await attention_.wait(settled_at + pause);
    running = co_await net::sleep_for(context_.loop, settled_at + least_pause - net::now());
  }
}

Task<Duration> OriginShares::settle(OriginShare& state) {
  const std::shared_ptr<origin::Origin> kept = state.origin.lock();
  if (!kept) co_return pause_while_idle;
  origin::Origin& origin = *kept;
  const origin::Admission::Demand demand = origin.admission.demand(clock_());
  const size_t share = demand.share, active = demand.active, wanted = demand.wanted;
  const size_t held = std::max(share, active);
  const bool may_rise = !state.lost_at && net::now() >= state.back_at + delay_before_rising_again;
  const bool has_quick = demand.has_quick_waiting || demand.slow < active;
  Command command = step(state, {"share", state.id, concat(Members::lifetime / 1ms), channel(),
                                 demand.slow_families, demand.new_families, concat(limit_), concat(held),
                                 concat(wanted), concat(may_rise ? limit_ : held), concat(demand.slow),
                                 has_quick ? "1" : "0", demand.slow == active ? "1" : "0"});
  const Reply reply = co_await router_.call(std::move(command));
  if (has_left_) co_return pause_while_idle;
  if (reply.failed) {
    origin.admission.set_share({part_without_redis(state, share)}, wake_, clock_());
    co_return pause_while_busy;
  }
  if (std::exchange(state.lost_at, std::nullopt)) state.back_at = net::now();
  const auto granted = static_cast<size_t>(reply.number(0));
  const auto aim = static_cast<size_t>(reply.number(1));
  // Right after an outage, some nodes have not reconnected yet.
  state.nodes = std::max(static_cast<size_t>(reply.number(2)), may_rise ? 0 : state.nodes);
  origin.admission.set_share({granted, static_cast<size_t>(reply.number(3)), std::string(reply[4])}, wake_,
                             clock_());
  if (granted < share) co_return 0s;
  if (granted < active || granted < std::min(aim, wanted) || (granted == 0 && wanted > 0))
    co_return pause_while_unsettled;
  co_return wanted > 0 || granted < aim - std::min<size_t>(aim, 1) ? pause_while_busy : pause_while_idle;
}

size_t OriginShares::part_without_redis(OriginShare& state, size_t share) const {
  if (!state.lost_at) state.lost_at = net::now();
  const size_t part = std::max<size_t>(limit_ / (state.nodes > 0 ? state.nodes : assumed_nodes), 1);
  const bool may_rise = state.nodes == 0 || net::now() >= *state.lost_at + delay_before_rising_alone;
  return may_rise ? part : std::min(part, share);
}

void OriginShares::leave() {
  has_left_ = true;
  for (const OriginShare& state : shares_)
    context_.loop.spawn(send_result(router_.call(step(state, {"leave", state.id}))));
}

}  // namespace herdless::fleet
